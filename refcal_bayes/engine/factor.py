"""The Cholesky factor of a sum of small dense blocks and a diagonal, by the multifrontal method.

All its work is on dense matrices. SciPy's sparse LU takes ten times as long where the blocks are wide.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.jit import kernel


class Block(NamedTuple):
    places: Ints  # its rows and its columns in the whole, rising
    matrix: Floats


class Panel(NamedTuple):
    """One tier's rows of the upper factor."""

    own: slice
    later: Ints  # the columns after its own that it reaches
    root: Floats  # (own, own)
    across: Floats  # (own, later)
    inverse_root: Floats


def factored(blocks: Sequence[Block], diagonal: Floats, tier_start: Ints) -> list[Panel]:
    """A block waits for the tier of its first place. What is left of a tier's blocks becomes a new one."""
    tier_of = np.repeat(np.arange(len(tier_start) - 1), np.diff(tier_start))
    waiting: dict[int, list[Block]] = {tier: [] for tier in range(len(tier_start) - 1)}
    for block in blocks:
        waiting[tier_of[block.places[0]]].append(block)
    panels = []
    for tier, (first, last) in enumerate(pairwise(tier_start)):
        size, prior = last - first, Block(np.arange(first, last), np.diag(diagonal[first:last]))
        places, matrix = _summed([prior, *waiting.pop(tier)])
        root = np.linalg.cholesky(matrix[:size, :size], upper=True)
        inverse_root = np.linalg.inv(root)
        across = inverse_root.T @ matrix[:size, size:]
        panels.append(Panel(slice(first, last), places[size:], root, across, inverse_root))
        if len(places) > size:
            left = across.T @ across
            np.subtract(matrix[size:, size:], left, out=left)
            waiting[tier_of[places[size]]].append(Block(places[size:], left))
    return panels


def _summed(blocks: Sequence[Block]) -> Block:
    places = np.flatnonzero(np.bincount(np.concatenate([block.places for block in blocks])))
    total = np.zeros((len(places), len(places)))
    for block in blocks:
        _add(np.searchsorted(places, block.places).astype(np.uint32), block.matrix, total)
    return Block(places, total)


@kernel
def _add(at: Ints, part: Floats, total: Floats) -> None:
    for row in range(len(at)):
        for column in range(len(at)):
            total[at[row], at[column]] += part[row, column]


def solved_forwards(panels: Sequence[Panel], right: Floats) -> Floats:
    """x, where the factor's transpose times x is `right`."""
    x = right.copy()
    for panel in panels:
        x[panel.own] = panel.inverse_root.T @ x[panel.own]
        x[panel.later] -= panel.across.T @ x[panel.own]
    return x


def solved_backwards(panels: Sequence[Panel], right: Floats) -> Floats:
    """x, where the factor times x is `right`."""
    x = right.copy()
    for panel in reversed(panels):
        x[panel.own] = panel.inverse_root @ (x[panel.own] - panel.across @ x[panel.later])
    return x


def pivots(panels: Sequence[Panel]) -> Floats:
    """The factor's diagonal."""
    return np.concatenate([panel.root.diagonal() for panel in panels])
