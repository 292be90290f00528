"""The flips as the kernel sees them: pairs with the same calls and flips, collapsed to one pattern."""

from typing import NamedTuple

import numpy as np

from refcal_bayes.arrays import Array, Bools, Floats, Ints, filled, ratio, sum_by
from refcal_bayes.lanes import WIDTH
from refcal_bayes.likelihoods.prompts import Prompts
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import REPEAT

STEADY, FLIP, ABSENT = 0, 1, 2

LOWEST_NODE, HIGHEST_NODE = -4.0, 4.5
BUMP_CENTRES = np.array([-0.5, 0.5, 1.5, 2.5])
BUMP_WIDTH = 0.6
_CLEARLY = 3.0  # standard errors


class Patterns(NamedTuple):
    """A *group* is one direction in one cell, and has one row of parameters.

    Its pairs fall into *subgroups* by which edits left them untouched, and those of a subgroup into patterns.

    Most calls are steady. So a pattern is written as *corrections* to that of a pair which has its group's usual calls,
    all steady, and its cost follows its flips.
    """

    nodes: Floats  # (2 + bumps, node): fragility, its log normal density, then the shape basis
    group_start: Ints  # first subgroup of each group
    subgroup_start: Ints  # first pattern of each subgroup
    subgroups: Floats  # (subgroup, 1 + partial edit): its share of the group, then the centred indicators of edits
    calls: Ints  # (call, 2): its prompt, and how many runs of that prompt come before it
    pairs: Floats  # of each pattern
    is_usual: Bools  # (group, call): most pairs have it
    was_asked: Bools  # (group, prompt)
    orientation: Floats  # (group, prompt): the sign of its loading
    correction_start: Ints  # first correction of each group
    corrections: Ints  # (correction, 3): a call, its outcome, and how many earlier runs of its prompt had the same
    user_start: Ints  # of each correction in `users`
    users: Ints  # the patterns that have it, counted within the group
    blocks: tuple[int, ...]  # of nodes. A tuple's length is compiled in, which makes the kernel a fifth faster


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
    flips_so_far = np.cumsum(outcomes == FLIP, axis=1) - (outcomes == FLIP)
    earlier_flips = flips_so_far - flips_so_far[:, np.arange(len(call_run)) - call_run]
    present = sum_by(pattern_group, pattern_size[:, None] * (outcomes != ABSENT), n_groups)
    is_usual = 2 * present > np.bincount(pattern_group, pattern_size, n_groups)[:, None]
    is_unusual = is_usual[pattern_group] == (outcomes == ABSENT)
    runs_are_linked = has_several_runs(prompts) & (outcomes != ABSENT)
    needs_correction = (outcomes == FLIP) | is_unusual | (runs_are_linked & (earlier_flips > 0))
    matches = runs_are_linked * (call_run - (outcomes == STEADY) * earlier_flips)

    nodes = quadrature_nodes(int(np.quantile(prompts.calls.sum(axis=1), 0.75)))
    patterns = Patterns(
        nodes=nodes,
        group_start=np.searchsorted(membership.subgroup_group, np.arange(n_groups + 1)),
        subgroup_start=subgroup_start,
        subgroups=_subgroups(membership, subgroup_size, n_groups),
        calls=np.column_stack([call_prompt, call_run]),
        pairs=pattern_size.astype(float),
        is_usual=is_usual,
        was_asked=study.totals(prompts.calls).reshape(n_groups, -1) > 0,
        orientation=orientations(study, prompts),
        **_corrections(outcomes, matches, needs_correction, pattern_group, n_groups),
        blocks=tuple(range(nodes.shape[1] // WIDTH)),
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


def _corrections(outcomes: Ints, matches: Ints, is_needed: Bools, group: Ints, n_groups: int) -> dict[str, Ints]:
    """Those fields of `Patterns`. `group` is by pattern, and the tables are (pattern, call)."""
    pattern, call = np.nonzero(is_needed)
    kinds = (group[pattern], call, outcomes[pattern, call], matches[pattern, call])
    sizes = (n_groups, outcomes.shape[1], 3, int(matches.max()) + 1)
    keys, correction = np.unique(np.ravel_multi_index(kinds, sizes), return_inverse=True)
    corrected_group, *distinct = np.unravel_index(keys, sizes)
    in_group = np.arange(len(group)) - np.searchsorted(group, group)
    return {
        "correction_start": np.searchsorted(corrected_group, np.arange(n_groups + 1)),
        "corrections": np.column_stack(distinct),
        "user_start": np.r_[0, np.bincount(correction).cumsum()].astype(np.uint64),
        "users": in_group[pattern[np.argsort(correction, kind="stable")]].astype(np.uint32),
    }


def _distinct(group: Ints, rows: Array) -> tuple[Ints, Ints, Ints]:
    """Number the distinct (group, row) in sorted order: each one's number, a first example, and the counts."""
    keys = np.ascontiguousarray(np.hstack([group.astype(">u4")[:, None].view(np.uint8), rows.view(np.uint8)]))
    as_bytes = keys.view(f"V{keys.shape[1]}").ravel()
    _, first, number, count = np.unique(as_bytes, return_index=True, return_inverse=True, return_counts=True)
    return number, first, count
