"""How to multiply out the chances of all patterns, at a cost that follows their flips and not their calls.

A pattern's chance is a product over its calls. Most calls are steady, so it is written as a product of *factors*: the
chance that a whole *batch* of calls is steady, and a *correction* for each call that is not. Calls that most of a
group's pairs lack are in no batch, and each is a correction for the pairs that have it. Patterns are sorted, and so
share their leading factors with the one before.
"""

from typing import NamedTuple

import numpy as np

from refcal_bayes.arrays import Bools, Ints

STEADY, FLIP, ABSENT = 0, 1, 2
BATCH = 12  # calls whose chances are multiplied together, few enough not to underflow


class Recipes(NamedTuple):
    """A group's table of factors has its batches and then its corrections.

    Its table of products has the subgroup's weights, then `depth` unfinished products, then one for each pattern.
    """

    correction_start: Ints  # first correction of each group
    corrections: Ints  # (correction, 3): a call, its outcome, and how many earlier runs of its prompt had the same
    user_start: Ints  # of each correction in `users`
    users: Ints  # the patterns that have it, counted within the group
    operation_start: Ints  # first operation of each subgroup
    operations: Ints  # (operation, 3): rows of a new product, and of the product and the factor that make it
    room: Ints  # `depth`, and the most rows in a table of products and in one of factors


def recipes_for(
    outcomes: Ints, matches: Ints, is_usual: Bools, needs_correction: Bools, group: Ints, subgroup_start: Ints
) -> Recipes:
    """`is_usual` is (group, call), `group` is by pattern, and the other tables are (pattern, call)."""
    n_groups, n_batches = len(is_usual), -(-outcomes.shape[1] // BATCH)
    in_group = np.arange(len(group)) - np.searchsorted(group, group)

    pattern, call = np.nonzero(needs_correction)
    kinds = (group[pattern], call, outcomes[pattern, call], matches[pattern, call])
    sizes = (n_groups, outcomes.shape[1], 3, int(matches.max()) + 1)
    keys, correction = np.unique(np.ravel_multi_index(kinds, sizes), return_inverse=True)
    corrected_group, *corrections = np.unravel_index(keys, sizes)
    correction_start = np.searchsorted(corrected_group, np.arange(n_groups + 1))
    factor = np.zeros(outcomes.shape, np.int32)
    factor[pattern, call] = n_batches + correction - correction_start[group[pattern]]

    owner, place, factors = _new_factors(outcomes, factor, is_usual[group], subgroup_start)
    depth = place.max() + 1
    before = _last_at_place_before(place)
    # A product that no later pattern builds on is made in its pattern's own row, which stays in the processor's cache.
    is_shared = np.isin(np.arange(len(place)), before[(place > 0) & (owner[before] != owner)])
    is_last = np.diff(owner, append=len(group)) > 0
    product = 1 + np.where(is_shared & ~is_last, place, depth + in_group[owner])
    extended = np.where(place > 0, product[before], 0)
    return Recipes(
        correction_start=correction_start,
        corrections=np.column_stack(corrections),
        user_start=np.r_[0, np.bincount(correction).cumsum()].astype(np.uint64),
        users=in_group[pattern[np.argsort(correction, kind="stable")]].astype(np.uint32),
        operation_start=np.searchsorted(owner, subgroup_start).astype(np.uint64),
        operations=np.column_stack([product, extended, factors]).astype(np.uint32),
        room=np.array([depth, product.max() + 1, n_batches + np.diff(correction_start).max()]),
    )


def _new_factors(outcomes: Ints, factor: Ints, is_usual: Bools, subgroup_start: Ints) -> tuple[Ints, Ints, Ints]:
    """Those that a pattern does not share with the one before: the pattern, their place in it, and their row."""
    call = np.arange(outcomes.shape[1])
    batch_start = call[::BATCH]
    batch_is_needed = np.logical_or.reduceat(is_usual, batch_start, axis=1) | (batch_start == 0)
    # Every possible factor, in order: each batch stands before its calls.
    is_needed = np.insert(factor > 0, batch_start, batch_is_needed, axis=1)
    factor = np.insert(factor, batch_start, batch_start // BATCH, axis=1)
    first_call = np.insert(call, batch_start, batch_start)

    shared_calls = np.logical_and.accumulate(outcomes == np.roll(outcomes, 1, axis=0), axis=1).sum(axis=1)
    shared_calls[subgroup_start[:-1]] = 0
    place = is_needed.cumsum(axis=1, dtype=np.int32) - 1
    is_new = is_needed & ((first_call >= shared_calls[:, None]) | (place == place[:, -1:]))
    return np.nonzero(is_new)[0], place[is_new].astype(int), factor[is_new]


def _last_at_place_before(place: Ints) -> Ints:
    """For each operation, the latest earlier one whose place is one less."""
    keys = place * len(place) + np.arange(len(place))
    order = np.argsort(keys)
    return order[np.searchsorted(keys[order], keys - len(place)) - 1]
