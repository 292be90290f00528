"""A change of variables under which the posterior is close to a standard normal.

Near its mode the posterior of the effects is normal, and factoring its precision writes each
effect as a regression on coarser ones. The sampler moves the residuals of those regressions, and
the regressions follow the scales: an effect is non-centred while its scale is small and centred
when the data dominate. Any such map leaves the posterior as it is, so a rough one costs only speed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.engine.curvature import by_effects, group_hessians
from refcal_bayes.engine.posterior import BoundKernel, Posterior, Prior, split_rows
from refcal_bayes.engine.sparse import Csr, as_csr, substitute

_ROUNDS = 10
_ROUNDS_AT_PRIOR_SCALES = 2
_PROBES = 32
_STALE, _STALE_AT_LAST = 0.3, 0.08  # the typical move, in log-odds, after which the curvature is probed again
_WEAK_LINK = 0.02
# A share of the prior's precision. Following a scale to ten times this one diverges, and a larger share mixes slowly.
_LEAST_INFORMATION = 0.01
_LONGEST_STEP = 2.0  # in log-odds
_MOST_HALVINGS = 12
_LONGEST_SCALE_STEP = 0.7


class Whitening(NamedTuple):
    """With d = information + prior precision, effects solve (d + links) effects = shift + √d white."""

    information: Floats  # what the data add to an effect's precision
    shift: Floats
    order: Ints
    links: Csr
    typical_multipliers: Floats  # the log multipliers are these plus `multiplier_root @ white`
    multiplier_root: Csr


class _Curvature(NamedTuple):
    """The likelihood's, with the effects sorted by how many others they are tied to, which is from fine to coarse.

    That order keeps the factor as sparse as a search for the best one does, and the search takes far longer.
    """

    matrix: sparse.csc_array
    order: Ints


@dataclass(frozen=True, eq=False)
class _Factor:
    """A precision, as (diagonal + links)' (diagonal + links) / diagonal. Its arrays have the effects in `order`."""

    diagonal: Floats
    links: sparse.csr_array
    order: Ints

    def variance(self, rng: np.random.Generator) -> Floats:
        """Each effect's conditional variance is exact, and what coarser effects add is sampled."""
        root, links = np.sqrt(self.diagonal), as_csr(self.links)
        white = rng.standard_normal((_PROBES, len(root)))
        samples, backwards = root * white, np.arange(len(root), dtype=np.uint32)[::-1].copy()
        for sample in samples:
            substitute(links, self.diagonal, backwards, sample)
        inherited = samples - white / root
        return self.unsorted(1 / self.diagonal + np.square(inherited).mean(axis=0))

    def unsorted(self, values: Floats) -> Floats:
        return values[np.argsort(self.order)]


def whiten(posterior: Posterior) -> Whitening:
    """Alternate Newton steps on the effects and on their scales, then read off the factored precision."""
    prior, rng = posterior.prior, np.random.default_rng(0)
    effects: Floats = np.zeros(len(prior.log_median))
    variance: Floats = np.zeros(len(effects))
    log_multipliers: Floats = np.zeros(len(prior.spread))
    probed_at, curvature = effects, _curvature(effects, posterior)
    for finished in range(_ROUNDS):
        if np.std(posterior.matrix @ (effects - probed_at)) > (_STALE if finished < _ROUNDS - 1 else _STALE_AT_LAST):
            probed_at, curvature = effects, _curvature(effects, posterior)
        inverse_variance = prior.scales(log_multipliers) ** -2
        expected_square = inverse_variance * (effects**2 + variance)
        prior_weight = np.where(prior.is_heavy_tailed, (prior.tail_df + 1) / (prior.tail_df + expected_square), 1.0)
        precision = prior_weight * inverse_variance
        effects, factor = _newton_step(effects, precision, curvature, posterior)
        variance = factor.variance(rng)
        slope, bend = _by_scales(log_multipliers, precision * effects**2, 1 - precision * variance, prior)
        if _ROUNDS_AT_PRIOR_SCALES <= finished < _ROUNDS - 1:
            log_multipliers += np.linalg.solve(bend, slope).clip(-_LONGEST_SCALE_STEP, _LONGEST_SCALE_STEP)

    links, diagonal = factor.links.tocoo(), factor.unsorted(factor.diagonal)
    row, column = factor.order[links.row], factor.order[links.col]
    strong = np.abs(links.data) * np.sqrt(variance[column] / diagonal[row]) > _WEAK_LINK
    kept = sparse.csr_array((links.data[strong], (row[strong], column[strong])), shape=links.shape)
    return Whitening(
        information=np.maximum(diagonal - precision, _LEAST_INFORMATION * precision),
        shift=diagonal * effects + kept @ effects,
        order=factor.order[::-1].astype(np.uint32),
        links=as_csr(kept),
        typical_multipliers=log_multipliers,
        multiplier_root=as_csr(np.linalg.inv(np.linalg.cholesky(bend, upper=True))),
    )


def _kernels_at(effects: Floats, posterior: Posterior) -> list[tuple[BoundKernel, Floats]]:
    rows = split_rows(posterior.offset + posterior.matrix @ effects, posterior.kernels)
    return list(zip(posterior.kernels, rows, strict=True))


def _curvature(effects: Floats, posterior: Posterior) -> _Curvature:
    hessians = [group_hessians(kernel, rows) for kernel, rows in _kernels_at(effects, posterior)]
    matrix = posterior.likelihood_power * by_effects(hessians, posterior.matrix, np.exp(2 * posterior.prior.log_median))
    order = np.argsort(np.diff(matrix.indptr), kind="stable")
    return _Curvature(sparse.csc_array(matrix[order][:, order]), order)


def _newton_step(
    effects: Floats, prior_precision: Floats, curvature: _Curvature, posterior: Posterior
) -> tuple[Floats, _Factor]:
    matrix, power = posterior.matrix, posterior.likelihood_power

    def log_density(point: Floats) -> float:
        log_likelihood = sum(kernel(rows)[0].sum() for kernel, rows in _kernels_at(point, posterior))
        return float(power * log_likelihood - 0.5 * prior_precision @ point**2)

    gradients = [kernel(rows)[1] for kernel, rows in _kernels_at(effects, posterior)]
    gradient = power * (matrix.T @ np.concatenate(gradients, axis=None)) - prior_precision * effects
    precision = sparse.csc_array(curvature.matrix + sparse.diags_array(prior_precision[curvature.order]))
    factored = splu(precision, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    step = factored.solve(gradient[curvature.order])[np.argsort(curvature.order)]
    # Far from the mode a full step can land where the likelihood is flat, and never find its way back.
    step /= max(1, np.abs(matrix @ step).max() / _LONGEST_STEP)
    before = log_density(effects)
    candidates = (effects + step / 2**halvings for halvings in range(_MOST_HALVINGS))
    moved = next((point for point in candidates if log_density(point) > before), effects)

    links = sparse.csr_array(factored.U)
    diagonal = links.diagonal()
    links.setdiag(0)
    return moved, _Factor(diagonal, links, curvature.order[np.argsort(factored.perm_c)])


def _by_scales(log_multipliers: Floats, squared_size: Floats, shrinkage: Floats, prior: Prior) -> tuple[Floats, Floats]:
    """The gradient and the Fisher information of their marginal posterior.

    `shrinkage` is the share of an effect's variance that data remove.
    """
    shrinkage = np.clip(shrinkage, 0, 1)
    gradient = prior.scale_map.T @ (squared_size - shrinkage) - log_multipliers / prior.spread**2
    weight = sparse.diags_array(2 * shrinkage * np.maximum(shrinkage, squared_size.clip(max=1)))
    curvature = (prior.scale_map.T @ weight @ prior.scale_map).toarray() + np.diag(prior.spread**-2.0)
    return gradient, curvature
