"""New outcomes for the steps of tracks. `onset` and `persistence` are chances, as (..., group, step)."""

import numpy as np

from refcal_bayes.arrays import Floats, Ints, sum_by
from refcal_bayes.likelihoods.tracks.links import Links, track_columns
from refcal_bayes.outcomes.outcome import FAILURE
from refcal_bayes.outcomes.study import Study, always_wrong


def whole_tracks(study: Study, onset: Floats, persistence: Floats, rng: np.random.Generator) -> Ints:
    """(pair, step): flips of the edited calls. An item's runs go alike, since the likelihood counts it once."""
    steps, was_right = study.design.steps, study.pair_direction == FAILURE
    calls = (study.calls - study.unedited_calls)[:, steps]
    had_failed = always_wrong(study.calls, study.flips, study.pair_direction)[:, steps].cumsum(axis=1) > 0
    flips = np.zeros_like(calls)
    for track, columns in zip(study.design.tracks, track_columns(study), strict=True):
        if track.stops:  # an item that failed would otherwise have been asked on
            entered = calls[:, columns].max(axis=1, keepdims=True)
            calls[:, columns] = np.where(had_failed[:, columns], entered, calls[:, columns])
        is_flipped, goes_on = np.zeros(len(calls), bool), np.ones(len(calls), bool)
        for step in columns:
            chance = np.where(is_flipped, persistence[study.pair_group, step], onset[study.pair_group, step])
            is_flipped = rng.random(len(calls)) < chance
            flips[:, step] = calls[:, step] * (is_flipped & goes_on)
            if track.stops:
                goes_on &= is_flipped != was_right
    return flips


def next_steps(links: Links, onset: Floats, persistence: Floats, rng: np.random.Generator) -> Floats:
    """(sample, group, step): counts of flipped items, each drawn given the outcome that was seen before it."""
    group, first, last, before = links.route.T
    chance = np.tile(before.astype(float), (len(onset), 1))
    for offset in range((last - first).max(initial=0) + 1):
        step = np.minimum(first + offset, last)
        advanced = (1 - chance) * onset[:, group, step] + chance * persistence[:, group, step]
        chance = np.where(first + offset <= last, advanced, chance)
    size = links.ends.sum(axis=1)
    whole_size = np.ceil(size - 1e-9).astype(int)
    counts = rng.binomial(whole_size, chance.clip(0, 1)) * (size / whole_size)
    return sum_by(group * onset.shape[2] + last, counts.T, onset[0].size).T.reshape(onset.shape)
