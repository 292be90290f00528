"""The flips as the kernel sees them: pairs with the same calls and flips, collapsed to one pattern."""

from typing import NamedTuple

import numpy as np

from refcal_bayes.arrays import Array, Bools, Floats, Ints, filled, ratio, sum_by
from refcal_bayes.lanes import WIDTH
from refcal_bayes.likelihoods.prompts import Prompts
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import REPEAT

STEADY, FLIP, ABSENT = 0, 1, 2
# The columns of `Patterns.counts`. The shared operations are the leading ones that equal the previous pattern's.
PAIRS, UNUSUAL_CALLS, FIRST_OPERATION, N_OPERATIONS, SHARED_OPERATIONS = range(5)

LOWEST_NODE, HIGHEST_NODE = -4.0, 4.5
BUMP_CENTRES = np.array([-0.5, 0.5, 1.5, 2.5])
BUMP_WIDTH = 0.6
_CLEARLY = 3.0  # standard errors
BATCH = 12  # calls whose chances are multiplied together, few enough not to underflow


class Patterns(NamedTuple):
    """A *group* is one direction in one cell, and has one row of parameters.

    Its pairs fall into *subgroups* by which edits left them untouched, and those of a subgroup into patterns.

    A pattern's chance is a product over its calls. Most calls are steady, so the product is built by *operations*: one
    multiplies by the chance that a whole batch of calls is steady, and further ones correct the calls that are not.
    Calls that most of the group's pairs lack are in no batch, and each is an operation of the pairs that have it.
    """

    nodes: Floats  # (2 + bumps, node): fragility, its log normal density, then the shape basis
    group_start: Ints  # first subgroup of each group
    subgroup_start: Ints  # first pattern of each subgroup
    subgroups: Floats  # (subgroup, 1 + partial edit): its share of the group, then the centred indicators of edits
    calls: Ints  # (call, 2): its prompt, and how many runs of that prompt come before it
    outcomes: Ints  # (pattern, call): STEADY, FLIP or ABSENT
    earlier_matches: Ints  # (pattern, call): how many of those earlier runs had the same outcome
    operations: Ints  # of one pattern after another: the number of a call to correct, or -1 less that of a batch
    counts: Ints  # (pattern, 5): see PAIRS and the names beside it
    group_calls: Floats  # (group, prompt)
    group_flips: Floats
    is_usual: Bools  # (group, call): most pairs have it
    orientation: Floats  # (group, prompt): the sign of its loading


class Membership(NamedTuple):
    pair_pattern: Ints
    pair_subgroup: Ints
    subgroup_group: Ints
    subgroup_edited: Bools  # (subgroup, partial edit)


def shape_basis(fragility: Floats) -> Floats:
    """Bumps that reweight the fragility distribution. The last stays level past its centre."""
    distance = (fragility - BUMP_CENTRES[:, None]) / BUMP_WIDTH
    distance[-1] = np.minimum(distance[-1], 0)
    return np.exp(-0.5 * distance**2)


def quadrature_nodes(calls_an_item: int) -> Floats:
    """An even grid. More calls pin an item's fragility more tightly, and too coarse a grid then makes false modes."""
    blocks = 1 if calls_an_item <= 16 else np.clip(np.ceil(np.sqrt(calls_an_item) / 4), 4, 6)
    fragility = np.linspace(LOWEST_NODE, HIGHEST_NODE, WIDTH * int(blocks))
    return np.vstack([fragility, -0.5 * fragility**2, shape_basis(fragility)])


def has_several_runs(prompts: Prompts) -> bool:
    """Some edit was run several times, and its runs share whatever that wording does to an item."""
    return bool((prompts.calls[:, ~prompts.in_family(REPEAT)] > 1).any())


def collapse(study: Study, prompts: Prompts) -> tuple[Patterns, Membership]:
    # A pair's runs of one prompt are exchangeable, so its flips are put first.
    most_runs = np.maximum(prompts.calls.max(axis=0), 1)
    call_prompt = np.repeat(np.arange(len(most_runs)), most_runs)
    call_run = np.concatenate([np.arange(count) for count in most_runs])
    by_pair = np.where(call_run < prompts.calls[:, call_prompt], np.int8(STEADY), np.int8(ABSENT))
    by_pair[call_run < prompts.flips[:, call_prompt]] = FLIP

    edited = ~study.left_unedited | prompts.is_chained[study.partial]
    pair_subgroup, subgroup_example, subgroup_size = _distinct(study.pair_group, edited)
    pair_pattern, pattern_example, pattern_size = _distinct(pair_subgroup, by_pair)
    membership = Membership(pair_pattern, pair_subgroup, study.pair_group[subgroup_example], edited[subgroup_example])
    outcomes, pattern_group = by_pair[pattern_example], study.pair_group[pattern_example]
    subgroup_start = np.searchsorted(pair_subgroup[pattern_example], np.arange(len(subgroup_size) + 1))

    n_groups = 2 * study.n_cells
    group_calls = study.totals(prompts.calls).reshape(n_groups, -1)
    flips_so_far = np.cumsum(outcomes == FLIP, axis=1) - (outcomes == FLIP)
    earlier_flips = flips_so_far - flips_so_far[:, np.arange(len(call_run)) - call_run]
    present = sum_by(pattern_group, pattern_size[:, None] * (outcomes != ABSENT), n_groups)
    is_usual = 2 * present > np.bincount(pattern_group, pattern_size, n_groups)[:, None]
    is_unusual = is_usual[pattern_group] == (outcomes == ABSENT)
    follows_flip = has_several_runs(prompts) & (earlier_flips > 0) & (outcomes != ABSENT)
    needs_correction = (outcomes == FLIP) | is_unusual | follows_flip
    shared_calls = np.cumprod(outcomes == np.roll(outcomes, 1, axis=0), axis=1).sum(axis=1)
    shared_calls[subgroup_start[:-1]] = 0
    operations, operation_counts = _operations(is_usual[pattern_group], needs_correction, shared_calls)

    patterns = Patterns(
        nodes=quadrature_nodes(int(np.quantile(prompts.calls.sum(axis=1), 0.75))),
        group_start=np.searchsorted(membership.subgroup_group, np.arange(n_groups + 1)),
        subgroup_start=subgroup_start,
        subgroups=_subgroups(membership, subgroup_size, n_groups),
        calls=np.column_stack([call_prompt, call_run]),
        outcomes=np.ascontiguousarray(outcomes),
        earlier_matches=np.ascontiguousarray(call_run - (outcomes == STEADY) * earlier_flips, np.int32),
        operations=operations,
        counts=np.column_stack([pattern_size, is_unusual.sum(axis=1), operation_counts]),
        group_calls=group_calls,
        group_flips=study.totals(prompts.flips).reshape(n_groups, -1),
        is_usual=is_usual,
        orientation=orientations(study, prompts),
    )
    return patterns, membership


def orientations(study: Study, prompts: Prompts) -> Floats:
    """-1 for a prompt that clearly flips the items which the others leave steady, as one with inverted labels does.

    A positive loading cannot express that. It would take the prompt for independent of the rest, and understate the
    error of every difference from it.
    """
    signs = np.ones((2 * study.n_cells, len(prompts.names)))
    for group, pairs in enumerate(study.pairs_by_group):
        calls, flips, sign = prompts.calls[pairs], prompts.flips[pairs], signs[group]
        residuals = filled(ratio(flips, calls) - ratio(flips.sum(axis=0), calls.sum(axis=0)))
        for _ in sign:
            signed = residuals * sign
            others = signed.sum(axis=1, keepdims=True) - signed
            products = signed * others
            by_chance = np.square(signed).sum(axis=0) * np.square(others).sum(axis=0) / max(len(pairs), 1)
            z = filled(ratio(products.sum(axis=0), np.sqrt(np.maximum(np.square(products).sum(axis=0), by_chance))))
            if z.min() > -_CLEARLY:
                break
            sign[z.argmin()] *= -1
    return signs


def _subgroups(membership: Membership, size: Ints, n_groups: int) -> Floats:
    group, edited = membership.subgroup_group, membership.subgroup_edited
    share = size / np.bincount(group, size)[group]
    mean_edited = sum_by(group, share[:, None] * edited, n_groups)
    return np.ascontiguousarray(np.column_stack([share, edited - mean_edited[group]]))


def _operations(is_usual: Bools, needs_correction: Bools, shared_calls: Ints) -> tuple[Ints, Ints]:
    """All operations, and each pattern's FIRST_OPERATION, N_OPERATIONS and SHARED_OPERATIONS."""
    call = np.arange(is_usual.shape[1])
    batch_start = call[::BATCH]
    # Every possible operation, in order: each batch stands before its calls.
    code = np.insert(call, batch_start, ~(batch_start // BATCH)).astype(np.int32)
    first_call = np.insert(call, batch_start, batch_start)
    batch_is_usual = np.logical_or.reduceat(is_usual, batch_start, axis=1)
    is_needed = np.insert(needs_correction, batch_start, batch_is_usual, axis=1)
    n_operations = is_needed.sum(axis=1)
    n_shared = (is_needed & (first_call < shared_calls[:, None])).sum(axis=1)
    counts = np.column_stack([np.cumsum(n_operations) - n_operations, n_operations, n_shared])
    return code[np.nonzero(is_needed)[1]], counts


def _distinct(group: Ints, rows: Array) -> tuple[Ints, Ints, Ints]:
    """Number the distinct (group, row) in sorted order: each one's number, a first example, and the counts."""
    keys = np.ascontiguousarray(np.hstack([group.astype(">u4")[:, None].view(np.uint8), rows.view(np.uint8)]))
    as_bytes = keys.view(f"V{keys.shape[1]}").ravel()
    _, first, number, count = np.unique(as_bytes, return_index=True, return_inverse=True, return_counts=True)
    return number, first, count
