"""What each parameter of the likelihood is: its level on every dimension, and which terms reach it.

The parameters come in three sections, for the likelihoods of `patterns`, `chains` and `scores`.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from refcal_bayes.arrays import Array, Floats, Ints, smoothed_log_odds
from refcal_bayes.inference.chains import TRANSITIONS, steps_of
from refcal_bayes.inference.patterns import ACCURACY, BUMP_CENTRES
from refcal_bayes.inference.prompts import UNEDITED, Prompts, Tallies
from refcal_bayes.inference.scores import PARTS, directions_of
from refcal_bayes.outcomes.kinds import BINARY, DRIFT
from refcal_bayes.outcomes.study import DIRECTIONS, FAILURE, RECOVERY, Study
from refcal_bayes.outcomes.table import FACTOR, FORMAT, PERTURBATION, REPEAT
from refcal_bayes.spec import Priors

type Target = Literal[
    "flip", "background", "slope", "accuracy", "loading", "stickiness", "shape", "tilt", "step", "later", "trend"
]

_TYPICAL_LOADING = -1.3  # a loading of about 2.6
_TYPICAL_PERSISTENCE = 1.0
_TYPICAL_PARTS = np.array([0.0, -1.5, -1.0])
_CERTAIN = 30.0  # log-odds
_LEAST_SHARE, _ONSET_SHARE = 0.25, 0.5


@dataclass(frozen=True, eq=False)
class Section:
    """Each array broadcasts to the (group, parameter) shape of `offset`. A level of -1, or none given, is no level."""

    offset: Floats
    levels: dict[str, Array] = field(default_factory=dict)
    weights: dict[Target, Array] = field(default_factory=dict)


NO_SECTION = Section(np.empty((0, 0)))


def factor_dims(study: Study) -> dict[str, str]:
    """The dimension of each column that splits the strata. The benchmark needs one only if others split it."""
    dims = {column: f"factor_{column.removeprefix(FACTOR)}" for column in study.factors}
    return dims | ({"benchmark": "factor_benchmark"} if dims and len(study.benchmarks) > 1 else {})


def level_names(study: Study, prompts: Prompts) -> dict[str, list[str]]:
    families = list(dict.fromkeys(prompts.families))
    members = {
        dim: [name for name, own in zip(prompts.names, prompts.families, strict=True) if own == family]
        for dim, family in (("resend", REPEAT), ("format", FORMAT), ("perturbation", PERTURBATION))
    }
    parts = [f"{study.kind.named(side)}: {part}" for side in directions_of(study) for part in PARTS]
    return members | {
        **{dim: list(study.strata[column].unique()) for column, dim in factor_dims(study).items()},
        "direction": list(DIRECTIONS) if study.kind is BINARY else parts,
        "model": list(study.models),
        "benchmark": list(study.strata["name"]),
        "prompt": list(prompts.names),
        "family": families,
        "plural_family": [family for family in families if prompts.families.count(family) > 1],
        "bump": [f"at {centre:+}" for centre in BUMP_CENTRES],
        "partial_edit": [study.conditions[condition] for condition in study.partial],
        "transition": list(TRANSITIONS),
        "track": [track.name for track in study.tracks],
        "step": [study.conditions[step] for track in study.tracks for step in track.steps],
    }


def item_section(study: Study, prompts: Prompts, priors: Priors) -> Section:
    n_prompts, n_tilts = len(prompts.names), len(study.partial)
    widths = [n_prompts, n_prompts, n_prompts * prompts.sticky, len(BUMP_CENTRES), n_tilts]
    role = np.repeat(np.array(["flip", "loading", "stickiness", "shape", "tilt"]), widths)
    index = np.concatenate([np.arange(width) for width in widths])
    part, cell = np.divmod(np.arange(3 * study.n_cells)[:, None], study.n_cells)
    flips, prompt = part != ACCURACY, np.where(np.isin(role, ["flip", "loading", "stickiness"]), index, -1)
    is_tilt = role == "tilt"
    is_tilt[len(role) - n_tilts :] &= ~prompts.is_chained[study.partial]

    pooled = [study.totals(counts).sum(axis=1) for counts in (prompts.flips, prompts.calls)]
    share = _background_shares(study, prompts, priors, *pooled)[part % 2, prompt]
    weights = _flip_weights(study, cell, flips & (role == "flip"), share)
    weights |= {
        "accuracy": ~flips & (role == "flip") & (index == 0),
        "loading": flips & (role == "loading"),
        "stickiness": flips & (role == "stickiness"),
        "shape": flips & (role == "shape"),
        "tilt": flips & is_tilt,
    }
    levels = _cell_levels(study, cell) | _prompt_levels(study, prompts, prompt)
    levels |= {"bump": np.where(role == "shape", index, -1), "partial_edit": np.where(is_tilt, index, -1)}
    offset = _family_means(priors)[part % 2] * weights["flip"] + priors.accuracy_mean * weights["accuracy"]
    return Section(
        offset + _TYPICAL_LOADING * weights["loading"], levels | {"direction": np.where(flips, part, -1)}, weights
    )


def chain_section(study: Study, prompts: Prompts, priors: Priors) -> Section:
    """Onsets start from the reference family's rate, which anchors each curve at the background."""
    lengths = [len(track.steps) for track in study.tracks]
    transition, step = np.divmod(np.arange(2 * sum(lengths)), sum(lengths))
    track = np.repeat(np.arange(len(lengths)), lengths)[step]
    position = np.concatenate([np.arange(length) / max(length - 1, 1) for length in lengths])[step]
    direction, cell = np.divmod(np.arange(2 * study.n_cells)[:, None], study.n_cells)
    is_onset, is_later = transition == 0, position > 0

    # In a track that stops, a wrong answer stays wrong.
    stops = np.array([own.stops for own in study.tracks])[track]
    stays_failed = stops & ~is_onset & (direction == FAILURE)
    stays_wrong = stops & is_onset & is_later & (direction == RECOVERY)
    was_run = np.stack([study.was_run[:, own.steps].any(axis=1) for own in study.tracks], axis=1)[cell, track]
    free = was_run & (is_onset | is_later) & ~stays_failed & ~stays_wrong

    weights = _flip_weights(study, cell, free & is_onset, _ONSET_SHARE if study.reference else 1.0)
    weights |= {"step": free, "later": free & is_onset & is_later, "trend": free * (position - 0.5) * is_later}
    anchor = level_names(study, prompts)["family"].index(study.reference or prompts.families[0])
    levels = {"direction": direction, "family": np.where(is_onset, anchor, -1), "transition": transition}
    usual = np.where(is_onset, _family_means(priors)[direction], _TYPICAL_PERSISTENCE)
    offset = np.select([stays_failed, stays_wrong], [_CERTAIN, -_CERTAIN], usual)
    return Section(offset, _cell_levels(study, cell) | levels | {"track": track, "step": step}, weights)


def score_section(study: Study, prompts: Prompts, priors: Priors, tallies: Tallies) -> Section:
    n_prompts, cell = len(prompts.names), np.arange(study.n_cells)[:, None]
    direction, prompt = np.divmod(np.arange(tallies.slots.shape[1]), n_prompts)
    changes = direction < len(PARTS) * len(directions_of(study))
    direction, prompt = np.where(changes, direction, -1), np.where(changes, prompt, -1)
    pooled = [counts.sum(axis=0)[changes].reshape(-1, n_prompts) for counts in (tallies.events, tallies.trials)]
    share = _background_shares(study, prompts, priors, *pooled)[direction, prompt]
    weights = _flip_weights(study, cell, changes, share)
    weights["accuracy"] = ~changes
    offset = np.where(changes, _TYPICAL_PARTS[direction % len(PARTS)], priors.accuracy_mean) + 0.0 * cell
    levels = _cell_levels(study, cell) | _prompt_levels(study, prompts, prompt)
    return Section(offset, levels | {"direction": direction}, weights)


def flip_tallies(study: Study, prompts: Prompts, width: int, transitions: Floats | None) -> Tallies:
    """Each prompt's flips both ways, baseline accuracy, and each step's transitions. `width` is of an item row."""
    right, cell = (study.pair_direction == FAILURE)[:, None], np.arange(study.n_cells)[:, None]

    def slots(part: int, columns: int, row_width: int) -> Ints:
        return (part * study.n_cells + cell) * row_width + np.arange(columns)

    sides = list(enumerate((right, ~right)))
    columns = [
        (prompts.calls * own, prompts.flips * own, slots(side, len(prompts.names), width)) for side, own in sides
    ]
    columns.append((np.ones_like(right), right, slots(ACCURACY, 1, width)))
    if transitions is not None:
        by_slot, size = transitions.swapaxes(1, 2).reshape(len(right), -1, 2), 2 * len(steps_of(study))
        columns += [
            (by_slot.sum(axis=-1) * own, by_slot[..., 1] * own, 3 * study.n_cells * width + slots(side, size, size))
            for side, own in sides
        ]
    return Tallies(study.pair_cell, study.pair_item, *(np.hstack(own) for own in zip(*columns, strict=True)))


def tallied_tracks(study: Study, tallies: Tallies) -> Ints:
    """For each statistic of `flip_tallies`, the number of its direction and track, or -1."""
    track = np.tile(np.repeat(np.arange(len(study.tracks)), [len(own.steps) for own in study.tracks]), len(TRANSITIONS))
    return np.r_[np.full(tallies.slots.shape[1] - 2 * len(track), -1), track, track + len(study.tracks)]


def _family_means(priors: Priors) -> Floats:
    return np.array([priors.new_failure_mean, priors.recovery_mean])


def _background_shares(study: Study, prompts: Prompts, priors: Priors, events: Floats, trials: Floats) -> Floats:
    """(direction, prompt). A brittle cell has more background flips, but an edit's own harm need not follow."""
    if not (study.reference and priors.background_share):
        return np.ones(events.shape)
    rate = (events + 0.5) / (trials + 1)
    is_reference = (np.array(prompts.families) == study.reference) & (np.array(prompts.names) != UNEDITED)
    share = np.clip(rate[:, is_reference].mean(axis=1, keepdims=True) / rate, _LEAST_SHARE, 1)
    return np.where(np.array(prompts.families) == PERTURBATION, share, 1.0)


def _flip_weights(study: Study, cell: Ints, is_flip: Array, share: Floats | float) -> dict[Target, Array]:
    accuracy = smoothed_log_odds(study.baseline_counts[FAILURE], study.baseline_counts.sum(axis=0))
    centred = accuracy - accuracy.mean() + np.finfo(float).tiny  # a weight of zero would mark a slot as unused
    has_slope = study.n_cells > 1 and study.kind is not DRIFT
    return {"flip": is_flip, "background": is_flip * share, "slope": centred[cell] * has_slope * is_flip}


def _cell_levels(study: Study, cell: Ints) -> dict[str, Array]:
    stratum = study.cell_stratum[cell]
    factors = {dim: study.strata[column].factorize()[0][stratum] for column, dim in factor_dims(study).items()}
    return {"model": study.cell_model[cell], "benchmark": stratum} | factors


def _prompt_levels(study: Study, prompts: Prompts, prompt: Ints) -> dict[str, Array]:
    labels = level_names(study, prompts)
    own = dict.fromkeys(["resend", "format", "perturbation", "prompt"], prompts.names)
    own |= dict.fromkeys(["family", "plural_family"], prompts.families)
    return {
        dim: np.array([labels[dim].index(name) if name in labels[dim] else -1 for name in names] + [-1])[prompt]
        for dim, names in own.items()
    }
