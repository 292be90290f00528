"""New flips for the same calls and baselines, and the statistics on which they are held against the real ones."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from refcal_bayes.arrays import Bools, Floats, Ints
from refcal_bayes.jit import kernel
from refcal_bayes.likelihoods.flips.collapsed import Collapsed
from refcal_bayes.likelihoods.flips.recipes import FLIP
from refcal_bayes.measures.rates import REFERENCES
from refcal_bayes.outcomes.outcome import FAILURE


def flips_by_prompt(collapsed: Collapsed, rows: Floats, rng: np.random.Generator) -> Ints:
    calls = collapsed.prompts.calls
    return _new_flips(collapsed, rows, rng, np.arange(calls.shape[1]), calls, np.zeros_like(calls))


def flips_by_condition(collapsed: Collapsed, rows: Floats, rng: np.random.Generator) -> Ints:
    study = collapsed.study
    return _new_flips(collapsed, rows, rng, collapsed.prompts.of_condition, study.calls, study.unedited_calls)


def _new_flips(
    collapsed: Collapsed, rows: Floats, rng: np.random.Generator, prompt_of: Ints, calls: Ints, unedited: Ints
) -> Ints:
    curves = collapsed.curves(rows)
    return _simulate(
        curves.weights.cumsum(axis=1),
        np.ascontiguousarray(curves.chances[:, :, FLIP]),
        curves.overdispersion,
        collapsed.membership.pair_subgroup,
        collapsed.study.pair_group,
        prompt_of,
        np.ascontiguousarray(calls),
        np.ascontiguousarray(unedited),
        rng.random(len(calls) + calls.sum(), np.float32),
    )


def statistics(collapsed: Collapsed, samples: Iterable[Ints]) -> xr.Dataset:
    """From (pair, condition) flips. `overlap` counts the pairs that fail under an edit and under some reference."""
    study, design = collapsed.study, collapsed.study.design
    most_flips = int(study.calls[:, ~collapsed.prompts.is_chained].sum(axis=1).max())
    is_reference = design.in_family(*REFERENCES)
    counted = [_count(flips, study.pair_direction, study.pair_cell, is_reference, most_flips) for flips in samples]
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
    prompt_of: Ints,
    calls: Ints,
    unedited: Ints,
    uniforms: Floats,
) -> Ints:
    """The first uniforms choose the pairs' nodes. Runs of one prompt are drawn from a Pólya urn."""
    flips, next_uniform = np.zeros(calls.shape, np.int32), len(calls)
    runs, flipped = np.zeros(risk.shape[1]), np.zeros(risk.shape[1])
    for pair in range(len(calls)):
        node = 0
        for k in range(cumulative_weights.shape[1] - 1):
            node += cumulative_weights[subgroup[pair], k] < uniforms[pair]
        for prompt in range(len(runs)):
            runs[prompt] = flipped[prompt] = 0
        for column in range(calls.shape[1]):
            for call in range(calls[pair, column] * (prompt_of[column] >= 0)):
                prompt = len(runs) - 1 if call < unedited[pair, column] else prompt_of[column]
                theta = overdispersion[group[pair], prompt]
                weight_of_flip = risk[group[pair], prompt, node] + flipped[prompt] * theta
                flip = uniforms[next_uniform] * (1 + runs[prompt] * theta) < weight_of_flip
                flips[pair, column] += flip
                flipped[prompt] += flip
                runs[prompt] += 1
                next_uniform += 1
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
