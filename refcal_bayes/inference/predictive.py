"""Replicated studies, and the statistics on which they are held against the real one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from refcal_bayes.arrays import Array, Bools, Floats, Ints, filled, ratio
from refcal_bayes.inference.chains import replicate_links, steps_of, transitions
from refcal_bayes.inference.model import Model
from refcal_bayes.inference.patterns import FLIP
from refcal_bayes.inference.population import population_rates
from refcal_bayes.jit import kernel
from refcal_bayes.measures.rates import REFERENCES
from refcal_bayes.outcomes.kinds import BINARY
from refcal_bayes.outcomes.study import FAILURE


class Statistics(NamedTuple):
    """The last two are of right or wrong answers outside tracks, and are empty without any."""

    flips: Array  # (direction, cell, condition)
    items_by_flips: Ints  # (direction, count): pairs with that many flips over all their calls
    overlap: Ints  # (condition,): pairs that newly fail under it and under some repeat or format


def observed_statistics(model: Model) -> Statistics:
    """With a first axis of one sample."""
    study, none = model.study, np.empty((1, 0), int)
    if not _has_items(model):
        return Statistics(study.totals(study.flips)[None], none, none)
    _, by_count, overlap = _item_statistics(model)(study.flips * ~model.prompts.is_chained)
    return Statistics(study.totals(study.flips)[None], by_count[None], overlap[None])


def _has_items(model: Model) -> bool:
    return model.study.kind is BINARY and not model.prompts.is_chained.all()


def _item_statistics(model: Model) -> Callable[[Ints], tuple[Ints, Ints, Ints]]:
    study = model.study
    most, is_reference = int(study.calls[:, ~model.prompts.is_chained].sum(axis=1).max()), study.in_family(*REFERENCES)
    return lambda flips: _tally(flips, study.pair_direction, study.pair_cell, is_reference, most)


def replicate_flips(model: Model, rows: Floats, rng: np.random.Generator) -> Ints:
    """(pair, condition): new flips for the same calls and baselines, from one draw's parameters."""
    study, (weights, chances, stickiness) = model.study, model.curves(rows)
    kind = model.collapsed.pair_kind
    return _simulate(
        weights.cumsum(axis=1),
        np.ascontiguousarray(chances[:, :, FLIP]),
        stickiness,
        kind,
        model.collapsed.kind_group[kind],
        model.prompts.of_condition,
        study.calls,
        study.unedited_calls,
        rng.random(len(kind) + study.calls.sum(), np.float32),
    )


def replicated_statistics(model: Model, effects: Floats, rng: np.random.Generator) -> Statistics:
    """The statistics of one replicate for each draw, along a new first axis."""
    study, parameters, none = model.study, model.parameters(effects, these_items=True), np.empty((len(effects), 0), int)
    if study.kind is not BINARY:
        return Statistics(_replicate_changes(model, effects, rng), none, none)
    flips, by_count, overlap = np.zeros((len(effects), 2, study.n_cells, len(study.conditions))), none, none
    if _has_items(model):
        statistics = _item_statistics(model)
        each = [statistics(replicate_flips(model, rows, rng)) for rows in parameters.items]
        flips[:], by_count, overlap = (np.stack(values) for values in zip(*each, strict=True))
    if study.tracks:
        steps = steps_of(study)
        linked = replicate_links(model.evidence.links, parameters.chains, rng).reshape(flips[..., steps].shape)
        edited = (study.calls - study.unedited_calls)[:, steps]
        runs = filled(ratio(study.totals(edited), study.totals(transitions(study)[1].sum(axis=(2, 3)))))
        flips[..., steps] = linked * runs + study.totals(study.unedited_flips[:, steps])
    return Statistics(flips, by_count, overlap)


def _replicate_changes(model: Model, effects: Floats, rng: np.random.Generator) -> Floats:
    """Totals of loss and gain, from beta distributions with the model's means and the data's dispersion."""
    study = model.study
    calls, changes = study.totals(study.calls), study.totals(study.flips)
    seen = filled(ratio(changes, calls))
    squares = study.totals((study.flips - study.calls * seen[study.pair_direction, study.pair_cell]) ** 2)
    size = np.maximum(calls * (changes * (1 - seen) + 0.25) / (squares + 0.25) - 1, 0.1)
    rates = population_rates(model, effects, int(rng.integers(2**32)), these_items=True).flip_rate
    mean = np.moveaxis(filled(rates), -1, 0).clip(1e-9, 1 - 1e-9)
    return np.asarray(calls * rng.beta(size * mean, size * (1 - mean)))


@kernel
def _simulate(
    cumulative: Floats,
    risk: Floats,
    stickiness: Floats,
    kind: Ints,
    group: Ints,
    prompt_of: Ints,
    calls: Ints,
    unedited: Ints,
    dice: Floats,
) -> Ints:
    flips, throw = np.zeros(calls.shape, np.int32), len(calls)
    runs, flipped = np.zeros(risk.shape[1]), np.zeros(risk.shape[1])
    for pair in range(len(calls)):
        node = 0
        for prompt in range(len(runs)):
            runs[prompt] = flipped[prompt] = 0
        for k in range(cumulative.shape[1] - 1):
            node += cumulative[kind[pair], k] < dice[pair]
        for condition in range(calls.shape[1]):
            for call in range(calls[pair, condition] * (prompt_of[condition] >= 0)):
                prompt = -1 if call < unedited[pair, condition] else prompt_of[condition]
                stick = stickiness[group[pair], prompt]
                flip = (
                    dice[throw] * (1 + runs[prompt] * stick) < risk[group[pair], prompt, node] + flipped[prompt] * stick
                )
                flips[pair, condition] += flip
                flipped[prompt] += flip
                runs[prompt] += 1
                throw += 1
    return flips


@kernel
def _tally(flips: Ints, direction: Ints, cell: Ints, is_reference: Bools, most: int) -> tuple[Ints, Ints, Ints]:
    by_cell = np.zeros((2, cell[-1] + 1, flips.shape[1]), np.int32)
    by_count, overlap = np.zeros((2, most + 1), np.int32), np.zeros(flips.shape[1], np.int32)
    for pair in range(len(flips)):
        total = background = 0
        for condition in range(flips.shape[1]):
            by_cell[direction[pair], cell[pair], condition] += flips[pair, condition]
            total += flips[pair, condition]
            background += flips[pair, condition] * is_reference[condition]
        by_count[direction[pair], total] += 1
        if background and direction[pair] == FAILURE:
            for condition in range(flips.shape[1]):
                overlap[condition] += flips[pair, condition] > 0
    return by_cell, by_count, overlap
