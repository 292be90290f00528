"""Replicated studies, and the statistics on which they are held against the real one."""

from typing import NamedTuple

import numpy as np

from refcal_bayes.arrays import Bools, Floats, Ints
from refcal_bayes.inference.model import Model
from refcal_bayes.inference.patterns import FLIP
from refcal_bayes.jit import kernel
from refcal_bayes.measures.rates import REFERENCES
from refcal_bayes.outcomes.study import FAILURE, Study


class Statistics(NamedTuple):
    flips: Ints  # (direction, cell, condition)
    items_by_flips: Ints  # (direction, count): pairs with that many flips over all their calls
    overlap: Ints  # (condition,): pairs that newly fail under it and under some repeat or format


def statistics(study: Study, flips: Ints) -> Statistics:
    most = int(study.calls.sum(axis=1).max())
    return Statistics(*_tally(flips, study.pair_direction, study.pair_cell, study.in_family(*REFERENCES), most))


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
        rng.random(len(kind) + study.calls.sum()),
    )


def replicated_statistics(model: Model, effects: Floats, rng: np.random.Generator) -> Statistics:
    """The statistics of one replicate for each draw, along a new first axis."""
    draws = model.rows(effects, these_items=True)
    each = [statistics(model.study, replicate_flips(model, rows, rng)) for rows in draws]
    return Statistics(*(np.stack(values) for values in zip(*each, strict=True)))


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
            for call in range(calls[pair, condition]):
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
