"""The Cholesky factor of a sum of small dense blocks and a diagonal, by the multifrontal method.

All its work is on dense matrices. SciPy's sparse LU takes several times as long where the blocks are wide.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.jit import kernel


class Tier(NamedTuple):
    """Rows that are eliminated together. A *place* is a row or a column of the whole matrix."""

    own: slice
    places: Ints  # its own, and then the later ones that it reaches
    blocks: list[tuple[int, Ints]]  # those that begin in it, and where they lie among its places
    heir: int | None  # the first place of the tier that takes what is left
    in_heir: Ints  # where that lies among the heir's places

    @property
    def size(self) -> int:
        return int(self.own.stop - self.own.start)


class Panel(NamedTuple):
    """One tier's rows of the upper factor."""

    own: slice
    later: Ints  # the columns after its own that it reaches
    root: Floats  # (own, own)
    across: Floats  # (own, later)
    inverse_root: Floats


def tiers_of(block_places: Sequence[Ints], tier_start: Ints) -> list[Tier]:
    """The plan for factoring blocks with these places, which rise."""
    first_of = np.repeat(tier_start[:-1], np.diff(tier_start)).tolist()
    blocks: defaultdict[int, list[int]] = defaultdict(list)
    for block, places in enumerate(block_places):
        if len(places):
            blocks[first_of[places[0]]].append(block)
    tiers: dict[int, Tier] = {}
    givers: defaultdict[int | None, list[int]] = defaultdict(list)
    for first, last in pairwise(tier_start.tolist()):
        left = {giver: tiers[giver].places[tiers[giver].size :] for giver in givers[first]}
        parts = [np.arange(first, last), *left.values(), *(block_places[block] for block in blocks[first])]
        places = np.flatnonzero(np.bincount(np.concatenate(parts)))
        for giver, its_places in left.items():
            tiers[giver] = tiers[giver]._replace(in_heir=_among(places, its_places))
        heir = first_of[places[last - first]] if len(places) > last - first else None
        own_blocks = [(block, _among(places, block_places[block])) for block in blocks[first]]
        tiers[first] = Tier(slice(first, last), places, own_blocks, heir, places[:0])
        givers[heir].append(first)
    return [tiers[first] for first in _depth_first(givers)]


def _among(places: Ints, some: Ints) -> Ints:
    return np.searchsorted(places, some).astype(np.uint32)


def _depth_first(givers: Mapping[int | None, list[int]]) -> list[int]:
    """Each tier after its givers, and one branch at a time, so that few sums are open at once."""
    heirs_first, waiting = [], givers[None][::-1]
    while waiting:
        heirs_first.append(waiting.pop())
        waiting += givers[heirs_first[-1]][::-1]
    return heirs_first[::-1]


def factored(tiers: Sequence[Tier], blocks: Sequence[Floats], diagonal: Floats) -> list[Panel]:
    width = {tier.own.start: len(tier.places) for tier in tiers}
    sums: dict[int, Floats] = {}

    def sum_of(first: int) -> Floats:
        if first not in sums:
            sums[first] = np.zeros((width[first], width[first]))
        return sums[first]

    panels = []
    for tier in tiers:
        matrix, size = sum_of(tier.own.start), tier.size
        del sums[tier.own.start]
        for block, at in tier.blocks:
            _add(at, blocks[block], matrix)
        root = np.linalg.cholesky(matrix[:size, :size] + np.diag(diagonal[tier.own]), upper=True)
        inverse_root = np.linalg.inv(root)
        across = inverse_root.T @ matrix[:size, size:]
        panels.append(Panel(tier.own, tier.places[size:], root, across, inverse_root))
        if tier.heir is not None:
            left = across.T @ across
            _add(tier.in_heir, np.subtract(matrix[size:, size:], left, out=left), sum_of(tier.heir))
    return panels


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
    return np.concatenate([panel.root.diagonal() for panel in sorted(panels, key=lambda panel: panel.own.start)])
