"""New flips for the same calls and baselines, and the statistics on which they are held against the real ones."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import xarray as xr

from refcal_bayes.arrays import Bools, Floats, Ints
from refcal_bayes.jit import kernel
from refcal_bayes.likelihoods.flips.collapsed import Collapsed
from refcal_bayes.likelihoods.flips.patterns import FLIP
from refcal_bayes.measures.rates import REFERENCES
from refcal_bayes.outcomes.outcome import FAILURE
from refcal_bayes.threads import on_several_cores

_UNIT = 2.0**-32


class Calls(NamedTuple):
    """Every call outside the tracks, by pair, and with a pair's runs of one prompt side by side."""

    start: Ints  # of each pair
    details: Ints  # (call, 3): the column that it is counted in, its prompt, and its run of that prompt
    n_columns: int


def calls_by_prompt(collapsed: Collapsed) -> Calls:
    calls = collapsed.prompts.calls
    prompt = np.arange(calls.shape[1])
    return _listed(calls, prompt, prompt, len(prompt))


def calls_by_condition(collapsed: Collapsed) -> Calls:
    study, prompts = collapsed.study, collapsed.prompts
    lone = np.flatnonzero(~prompts.is_chained)
    counts = np.hstack([(study.calls - study.unedited_calls)[:, lone], study.unedited_calls[:, lone]])
    prompt = np.r_[prompts.of_condition[lone], np.full(len(lone), len(prompts.names) - 1)]
    order = np.argsort(prompt, kind="stable")
    return _listed(counts.take(order, axis=1), np.tile(lone, 2)[order], prompt[order], study.calls.shape[1])


def _listed(counts: Ints, column: Ints, prompt: Ints, n_columns: int) -> Calls:
    """`counts` is (pair, kind of call), with the kinds sorted by their `prompt`."""
    start = np.r_[0, counts.sum(axis=1).cumsum()].astype(np.uint64)
    return Calls(start, _details(np.ascontiguousarray(counts), column, prompt, int(start[-1])), n_columns)


@kernel
def _details(counts: Ints, column: Ints, prompt: Ints, total: int) -> Ints:
    details, call = np.empty((total, 3), np.uint32), 0
    for pair in range(len(counts)):
        run = 0
        for kind in range(len(column)):
            run *= prompt[kind] == prompt[kind - 1]
            for _ in range(counts[pair, kind]):
                details[call, 0], details[call, 1], details[call, 2] = column[kind], prompt[kind], run
                call, run = call + 1, run + 1
    return details


def new_flips(collapsed: Collapsed, calls: Calls, rows: Floats, rng: np.random.Generator) -> Ints:
    """(pair, column)"""
    curves, subgroup = collapsed.curves(rows), collapsed.membership.pair_subgroup
    risk = np.ascontiguousarray(curves.chances[:, :, FLIP].mT)
    bits = rng.bit_generator.random_raw((len(subgroup) + len(calls.details)) // 2 + 1).view(np.uint32)
    cumulative = curves.weights.cumsum(axis=1)
    return _simulate(cumulative, risk, curves.overdispersion, subgroup, collapsed.study.pair_group, *calls, bits)


def statistics(collapsed: Collapsed, samples: Iterable[Callable[[], Ints]]) -> xr.Dataset:
    """Each sample gives (pair, condition) flips when called.

    `overlap` counts the pairs that fail under an edit and under some reference.
    """
    study, design = collapsed.study, collapsed.study.design
    most_flips = int(study.calls[:, ~collapsed.prompts.is_chained].sum(axis=1).max())
    layout = study.pair_direction, study.pair_cell, design.in_family(*REFERENCES), most_flips
    counted = on_several_cores(lambda flips: _count(flips(), *layout), samples)
    by_cell, by_count, overlap = map(np.stack, zip(*counted, strict=True))
    return xr.Dataset(
        {
            "flips": (("sample", "direction", "cell", "condition"), by_cell),
            "items_by_flips": (("sample", "direction", "flip_count"), by_count),
            "overlap": (("sample", "perturbation"), overlap[:, design.is_lone_perturbation]),
        },
        {"flip_count": np.arange(most_flips + 1)},
    )


@kernel
def _simulate(
    cumulative_weights: Floats,
    risk: Floats,
    overdispersion: Floats,
    subgroup: Ints,
    group: Ints,
    start: Ints,
    details: Ints,
    n_columns: int,
    bits: Ints,
) -> Ints:
    """The last random `bits` choose the pairs' nodes. Runs of one prompt are drawn from a Pólya urn."""
    flips = np.zeros((len(group), n_columns), np.int32)
    for pair in range(len(group)):
        weights, level, node = cumulative_weights[subgroup[pair]], bits[len(details) + pair] * _UNIT, 0
        for k in range(len(weights) - 1):
            node += weights[k] < level
        chances, thetas, flipped = risk[group[pair], node], overdispersion[group[pair]], 0
        for call in range(start[pair], start[pair + 1]):
            column, prompt, run = details[call, 0], details[call, 1], details[call, 2]
            level = bits[call] * _UNIT
            if run and thetas[prompt]:
                flip = level * (1 + run * thetas[prompt]) < chances[prompt] + flipped * thetas[prompt]
            else:
                flip, flipped = level < chances[prompt], 0
            flips[pair, column] += flip
            flipped += flip
    return flips


@kernel
def _count(flips: Ints, direction: Ints, cell: Ints, is_reference: Bools, most: int) -> tuple[Ints, Ints, Ints]:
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
