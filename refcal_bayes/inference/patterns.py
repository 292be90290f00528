"""The data as the likelihood sees it: pairs with the same calls and flips, collapsed to one pattern."""

from typing import NamedTuple

import numpy as np

from refcal_bayes.arrays import Bools, Floats, Ints, sum_by
from refcal_bayes.inference.prompts import Prompts
from refcal_bayes.outcomes.study import FAILURE, Study

STEADY, FLIP, ABSENT = 0, 1, 2
PAIRS, ABSENCES, FIRST_STEP, N_STEPS, SHARED_STEPS = range(5)  # the last are those equal to the previous pattern's
ACCURACY = 2  # the third kind of group, after the two directions of a flip

LOWEST_NODE, HIGHEST_NODE = -4.0, 4.5
BUMP_CENTRES = np.array([-0.5, 0.5, 1.5, 2.5])
BUMP_WIDTH = 0.6
BLOCK = 12  # calls whose chances are multiplied together, few enough not to underflow


class Patterns(NamedTuple):
    """Plain arrays, so that Numba and PyTensor can both take them.

    A *group* is one direction in one cell, and has one row of parameters. Its pairs fall into
    *kinds* by which edits left them untouched, and the pairs of a kind into patterns. Most calls are
    steady, so a pattern's *steps* take a whole block of calls as steady, and then mend those that are not.
    """

    nodes: Floats  # (2 + bumps, node): fragility, its log normal density, then the shape basis
    group_start: Ints  # first kind of each group
    kind_start: Ints  # first pattern of each kind
    kind_data: Floats  # (kind, 1 + partial): share of its group, then the centred edit indicators
    calls: Ints  # (call, 2): its prompt, and how many runs of that prompt come before it
    outcomes: Ints  # (pattern, call): STEADY, FLIP or ABSENT
    echoes: Ints  # (pattern, call): how many of those earlier runs had the same outcome
    steps: Ints  # of one pattern after another: a call, or the complement of a block's number
    tally: Ints  # (pattern, 5): see PAIRS and the names beside it
    group_calls: Floats  # (group, prompt)
    group_flips: Floats


NO_PATTERNS = Patterns(
    np.zeros((2, 2)),
    np.zeros(1, int),
    np.zeros(1, int),
    np.empty((0, 1)),
    np.empty((0, 2), int),
    np.empty((0, 0), np.int8),
    np.empty((0, 0), np.int32),
    np.empty(0, np.int32),
    np.empty((0, 5), int),
    np.empty((0, 0)),
    np.empty((0, 0)),
)


class Collapsed(NamedTuple):
    """Where each pair went."""

    pair_pattern: Ints = np.empty(0, int)
    pair_kind: Ints = np.empty(0, int)
    kind_group: Ints = np.empty(0, int)
    kind_edited: Bools = np.empty((0, 0), bool)  # (kind, partial)


def shape_basis(fragility: Floats) -> Floats:
    """Bumps that reweight the fragility distribution. The last stays level past its centre."""
    distance = (fragility - BUMP_CENTRES[:, None]) / BUMP_WIDTH
    distance[-1] = np.minimum(distance[-1], 0)
    return np.exp(-0.5 * distance**2)


def quadrature_nodes(most_calls: int) -> Floats:
    """An even grid. More calls pin an item's fragility more tightly, and too coarse a grid then makes false modes."""
    blocks = 1 if most_calls <= 16 else np.clip(np.ceil(np.sqrt(most_calls) / 4), 4, 6)
    count = 32 * int(blocks)  # whole SIMD blocks
    fragility = np.linspace(LOWEST_NODE, HIGHEST_NODE, count)
    return np.vstack([fragility, -0.5 * fragility**2, shape_basis(fragility)])


def collapse(study: Study, prompts: Prompts) -> tuple[Patterns, Collapsed]:
    most = np.maximum(prompts.calls.max(axis=0), 1)
    call_prompt = np.repeat(np.arange(len(most)), most)
    nth_call = np.concatenate([np.arange(count) for count in most])
    steady = np.where(nth_call < prompts.calls[:, call_prompt], np.int8(STEADY), np.int8(ABSENT))
    flip_rows = np.where(nth_call < prompts.flips[:, call_prompt], np.int8(FLIP), steady)

    # The baseline is a pattern of one call, for which the likelihood reduces to the binomial.
    baseline_rows = np.full_like(flip_rows, ABSENT)
    baseline_rows[:, 0] = np.where(study.pair_direction == FAILURE, FLIP, STEADY)
    outcomes = np.vstack([flip_rows, baseline_rows])
    part = np.concatenate([study.pair_direction, np.full(len(flip_rows), ACCURACY)])
    group = part * study.n_cells + np.tile(study.pair_cell, 2)
    edited = np.vstack([~study.left_unedited | prompts.is_chained[study.partial], np.ones_like(study.left_unedited)])

    kind, kind_row, kind_size = _distinct(group, edited)
    pattern, pattern_row, pattern_size = _distinct(kind, outcomes)
    kind_group, rows = group[kind_row], outcomes[pattern_row]
    n_groups = 3 * study.n_cells

    share = kind_size / np.bincount(group, minlength=n_groups)[kind_group]
    mean_edited = np.zeros((n_groups, edited.shape[1]))
    np.add.at(mean_edited, kind_group, share[:, None] * edited[kind_row])
    kind_start = np.searchsorted(kind[pattern_row], np.arange(len(kind_row) + 1))
    same_lead = np.cumprod(rows == np.roll(rows, 1, axis=0), axis=1).sum(axis=1)
    same_lead[kind_start[:-1]] = 0
    pattern_group = kind_group[kind[pattern_row]]

    def by_prompt(happened: np.ndarray) -> Floats:
        by_call = sum_by(pattern_group, happened * pattern_size[:, None], n_groups)
        return np.ascontiguousarray(sum_by(call_prompt, by_call.T, len(most)).T)

    so_far = np.cumsum(rows == FLIP, axis=1) - (rows == FLIP)
    flips_before = so_far - so_far[:, np.arange(len(nth_call)) - nth_call]
    calls = by_prompt(rows != ABSENT)
    counts = (calls > 0)[pattern_group][:, call_prompt]  # a prompt that a group never got is left out
    is_mended = (rows != STEADY) | (prompts.sticky & (flips_before > 0))
    steps, *places = _steps(counts, counts & is_mended, same_lead)
    patterns = Patterns(
        nodes=quadrature_nodes(int(prompts.calls.sum(axis=1).max())),
        group_start=np.searchsorted(kind_group, np.arange(n_groups + 1)),
        kind_start=kind_start,
        kind_data=np.column_stack([share, edited[kind_row] - mean_edited[kind_group]]),
        calls=np.column_stack([call_prompt, nth_call]),
        outcomes=rows,
        echoes=np.ascontiguousarray(nth_call - (rows == STEADY) * flips_before, np.int32),
        steps=steps,
        tally=np.column_stack([pattern_size, (counts & (rows == ABSENT)).sum(axis=1), *places]),
        group_calls=calls,
        group_flips=by_prompt(rows == FLIP),
    )
    return patterns, Collapsed(pattern[: len(flip_rows)], kind[: len(flip_rows)], kind_group, edited[kind_row])


def _steps(counts: Bools, is_mended: Bools, same_lead: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """All steps, and each pattern's FIRST_STEP, N_STEPS and SHARED_STEPS. `same_lead` is in calls."""
    call = np.arange(counts.shape[1])
    starts = call[::BLOCK]
    is_step = np.insert(is_mended, starts, np.logical_or.reduceat(counts, starts, axis=1), axis=1)
    codes = np.insert(call, starts, ~(starts // BLOCK)).astype(np.int32)
    is_shared = np.insert(call, starts, starts) < same_lead[:, None]
    sizes = is_step.sum(axis=1)
    return codes[np.nonzero(is_step)[1]], np.cumsum(sizes) - sizes, sizes, (is_step & is_shared).sum(axis=1)


def _distinct(lead: Ints, rows: np.ndarray) -> tuple[Ints, Ints, Ints]:
    """Number the distinct (lead, row) in sorted order: each one's number, a first example, and the counts."""
    keys = np.ascontiguousarray(np.hstack([lead.astype(">u4")[:, None].view(np.uint8), rows.view(np.uint8)]))
    as_bytes = keys.view(f"V{keys.shape[1]}").ravel()
    _, first, number, count = np.unique(as_bytes, return_index=True, return_inverse=True, return_counts=True)
    return number, first, count
