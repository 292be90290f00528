"""How sharply the likelihood bends, by its parameters and by the effects behind them."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.engine.factor import Tier, tiers_of
from refcal_bayes.engine.posterior import BoundKernel, Posterior
from refcal_bayes.threads import on_several_cores

_NUDGE = 1e-3


class Reach(NamedTuple):
    """The effects that move one group's parameters."""

    places: Ints  # in the order of `Structure`
    weights: Floats  # (parameter, effect)


@dataclass(frozen=True, eq=False)
class Structure:
    """The effects from fine to coarse, in tiers that move the same groups. This order keeps a factor sparse.

    Those with a fixed scale lead their tier, since an effect's scale alters the rows of all that come after it.
    """

    order: Ints
    tiers: list[Tier]
    reaches: list[Reach]


def structure_of(posterior: Posterior) -> Structure:
    widths = np.concatenate([np.full(*kernel.shape) for kernel in posterior.kernels])
    first_row = np.r_[0, widths.cumsum()]
    in_group = sparse.csr_array((np.ones(first_row[-1]), np.arange(first_row[-1]), first_row))
    moves = sparse.csr_array((in_group @ abs(posterior.matrix)).T > 0).sorted_indices()
    fingerprint = moves @ np.random.default_rng(0).random(len(widths))
    is_scale_learned = np.diff(posterior.prior.scale_map.indptr) > 0
    parameters_moved = np.diff(posterior.matrix.tocsc().indptr)
    order = np.lexsort([parameters_moved, is_scale_learned, fingerprint, moves @ widths])
    tier_start = np.r_[0, 1 + np.flatnonzero(np.diff(fingerprint[order])), len(order)]
    matrix = posterior.matrix[:, order]
    reaches = [_reach(matrix[first:last]) for first, last in pairwise(first_row)]
    return Structure(order, tiers_of([reach.places for reach in reaches], tier_start), reaches)


def _reach(rows: sparse.csr_array) -> Reach:
    places = np.unique(rows.indices)
    return Reach(places, rows[:, places].toarray())


def curvature_at(effects: Floats, posterior: Posterior, structure: Structure) -> list[Floats]:
    """Each group's negative Hessian by the effects that it has, made positive."""
    kernels = posterior.kernels_at(posterior.offset + posterior.matrix @ effects)
    roots = [root for kernel, rows in kernels for root in _hessian_roots(kernel, rows)]
    by_effects = (root @ reach.weights for root, reach in zip(roots, structure.reaches, strict=True))
    return [posterior.likelihood_power * (root.T @ root) for root in by_effects]


def _hessian_roots(kernel: BoundKernel, rows: Floats) -> Floats:
    """Groups are independent, so all are probed at once."""
    gradient = kernel(rows)[1]
    nudged = on_several_cores(partial(_nudged_gradient, kernel, rows), np.eye(rows.shape[1]))
    hessian = (gradient[:, None] - np.stack(nudged, axis=1)) / _NUDGE
    values, vectors = np.linalg.eigh(0.5 * (hessian + hessian.mT))
    return np.asarray(np.sqrt(np.maximum(values, 0))[..., None] * vectors.mT)


def _nudged_gradient(kernel: BoundKernel, rows: Floats, unit: Floats) -> Floats:
    return kernel(rows + _NUDGE * unit)[1]
