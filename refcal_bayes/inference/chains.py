"""The likelihood of tracks. Each step's outcome is conditioned on the one before, as a two-state Markov chain.

A group is one direction in one cell. Its row holds, for every step, the log-odds of the *onset* of a
flip in an answer that was steady, and then those of the *persistence* of one that had flipped.
"""

import math
from typing import NamedTuple

import numpy as np

from refcal_bayes.arrays import Floats, Ints, filled, logistic, ratio, sum_by
from refcal_bayes.jit import kernel
from refcal_bayes.outcomes.study import Study

TRANSITIONS = ("onset", "persistence")


class Links(NamedTuple):
    """Each link leads from an item's last known outcome, over any missing steps, to the next."""

    route: Ints  # (link, 4): group, first step, last step, and whether the answer had flipped before
    ends: Floats  # (link, 2): how many answers end steady, and how many flipped


def steps_of(study: Study) -> Ints:
    """The conditions in the order of the rows' steps."""
    return np.concatenate([track.steps for track in study.tracks])


def transitions(study: Study) -> tuple[Ints, Floats]:
    """For each pair and step, the first step of its link, and (pair, step, before, after) its weight.

    An item counts once however often it was run, and its runs change state as seldom as their shares allow.
    Where a track stops, only the runs that are still right go on, which for a recovery means flipped.
    """
    steps = steps_of(study)
    calls = (study.calls - study.unedited_calls)[:, steps]
    after, share = ratio((study.flips - study.unedited_flips)[:, steps], calls), np.ones(calls.shape)
    first, before, step = np.empty(after.shape, int), np.empty(after.shape), 0
    for track in study.tracks:
        start, state = np.full(len(after), step), np.zeros(len(after))
        if track.stops:
            own = slice(step, step + len(track.steps))
            share[:, own] = ratio(calls[:, own], calls[:, own].max(axis=1, keepdims=True))
        for _ in track.steps:
            first[:, step], before[:, step], known = start, state, ~np.isnan(after[:, step])
            start, state = (
                np.where(known, step + 1, start),
                np.where(known, study.pair_direction if track.stops else after[:, step], state),
            )
            step += 1
    both = np.minimum(before, after)
    weights = np.stack([1 - before - after + both, after - both, before - both, both], axis=-1)
    return first, filled(weights * share[..., None]).reshape(*after.shape, 2, 2)


def link_steps(study: Study, first: Ints, weights: Floats) -> Links:
    pair, step, before = np.nonzero(weights.sum(axis=-1) > 1e-9)
    group = study.pair_direction[pair] * study.n_cells + study.pair_cell[pair]
    shape = (2 * study.n_cells, first.shape[1], first.shape[1], 2)
    keys, link = np.unique(np.ravel_multi_index((group, first[pair, step], step, before), shape), return_inverse=True)
    return Links(np.column_stack(np.unravel_index(keys, shape)), sum_by(link, weights[pair, step, before], len(keys)))


NO_LINKS = Links(np.empty((0, 4), int), np.empty((0, 2)))


@kernel
def chain_likelihood(rows: Floats, route: Ints, ends: Floats) -> tuple[Floats, Floats]:
    """The log-probability of each group's links, and its gradient with respect to `rows`."""
    n_steps = rows.shape[1] // 2
    value, gradient = np.zeros(len(rows)), np.zeros(rows.shape)
    odds_against = np.exp(-rows)
    flips = 1 / (1 + odds_against)
    holds = odds_against * flips
    was_flipped, was_steady = np.empty(n_steps), np.empty(n_steps)
    for link in range(len(route)):
        group, first, last = route[link, 0], route[link, 1], route[link, 2]
        flipped, steady = float(route[link, 3]), 1.0 - route[link, 3]
        for step in range(first, last + 1):
            was_flipped[step], was_steady[step] = flipped, steady
            flipped = was_steady[step] * flips[group, step] + was_flipped[step] * flips[group, n_steps + step]
            steady = was_steady[step] * holds[group, step] + was_flipped[step] * holds[group, n_steps + step]
        value[group] += ends[link, 0] * math.log(steady) + ends[link, 1] * math.log(flipped)
        pull = ends[link, 1] / flipped - ends[link, 0] / steady
        for step in range(last, first - 1, -1):
            later = n_steps + step
            gradient[group, step] += pull * was_steady[step] * flips[group, step] * holds[group, step]
            gradient[group, later] += pull * was_flipped[step] * flips[group, later] * holds[group, later]
            pull *= flips[group, later] - flips[group, step]
    return value, gradient


def step_rates(study: Study, rows: Floats) -> Floats:
    """(direction, cell, step, draw): the chance of having flipped by each step, from (draw, group, parameter)."""
    onset, persistence = np.split(logistic(rows), 2, axis=-1)
    rates, step = np.empty_like(onset), 0
    for track in study.tracks:
        flipped = np.zeros(onset.shape[:2])
        for _ in track.steps:
            flipped = rates[..., step] = (1 - flipped) * onset[..., step] + flipped * persistence[..., step]
            step += 1
    return np.moveaxis(rates, 0, -1).reshape(2, study.n_cells, step, len(rows))


def replicate_links(links: Links, rows: Floats, rng: np.random.Generator) -> Floats:
    """(draw, group, step): new counts of flips, each given the outcomes that were seen before it."""
    onset, persistence = np.split(logistic(rows), 2, axis=-1)
    group, first, last, before = links.route.T
    flipped = np.tile(before.astype(float), (len(rows), 1))
    for offset in range((last - first).max(initial=0) + 1):
        step = np.minimum(first + offset, last)
        moved = (1 - flipped) * onset[:, group, step] + flipped * persistence[:, group, step]
        flipped = np.where(first + offset <= last, moved, flipped)
    size = links.ends.sum(axis=1)
    whole = np.ceil(size - 1e-9).astype(int)
    counts = rng.binomial(whole, flipped.clip(0, 1)) * (size / whole)
    return sum_by(group * onset.shape[2] + last, counts.T, onset[0].size).T.reshape(onset.shape)
