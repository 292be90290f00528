"""A change of variables under which the posterior is close to a standard normal.

Given the scales, the posterior of the effects is nearly normal, and factoring its precision writes each
effect as a regression on coarser ones. The sampler moves the residuals of those regressions, and
the regressions follow the scales: an effect is non-centred while its scale is small and centred
when the data dominate. Any such map leaves the posterior as it is, so a rough one costs only speed.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.engine.curvature import curvature_at, structure_of
from refcal_bayes.engine.factor import Panel, factored, pivots, solved_backwards, solved_forwards
from refcal_bayes.engine.posterior import Posterior, Prior
from refcal_bayes.engine.sparse import Csr, as_csr

_ROUNDS = 10
_ROUNDS_AT_PRIOR_SCALES = 2
_PROBES, _PAIRS = 32, 8  # draws from the approximation so far: for the variances, and for a step
# In log-odds. A wider one takes rates with no flips to where the likelihood is flat, and the sampler then diverges.
_WIDEST_SCATTER = 0.7
_STALE = 0.4  # the move of any parameter, in log-odds, after which the curvature is probed again
_WEAK_LINK = 0.02
# A share of the prior's precision. Following a scale to ten times this one diverges, and a larger share mixes slowly.
_LEAST_INFORMATION = 0.01
# Where hardly anything flips, the data bound an effect on one side only, and its heavy tail is free on the other.
# Unless its precision is well above this, the whitening therefore counts on only a part of what the data add.
_FEW_EVENTS = 6.0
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


def whiten(posterior: Posterior) -> Whitening:
    """Alternate Newton steps on the effects and on their scales, then read off the factored precision."""
    prior = posterior.prior
    effects: Floats = np.zeros(len(prior.log_median))
    variance: Floats = np.zeros(len(effects))
    log_multipliers: Floats = np.zeros(len(prior.spread))
    structure = structure_of(posterior)
    order, probed_at, curvature = structure.order, effects, curvature_at(effects, posterior, structure)
    unsorted, white = np.argsort(order), np.random.default_rng(0).standard_normal((len(order), _PROBES))
    for finished in range(_ROUNDS):
        if np.abs(posterior.matrix @ (effects - probed_at)).max() > _STALE:
            curvature.clear()  # first, since it is large
            probed_at, curvature = effects, curvature_at(effects, posterior, structure)
        inverse_variance = prior.scales(log_multipliers) ** -2
        expected_square = inverse_variance * (effects**2 + variance)
        prior_weight = np.where(prior.is_heavy_tailed, (prior.tail_df + 1) / (prior.tail_df + expected_square), 1.0)
        precision = prior_weight * inverse_variance
        factor = factored(structure.tiers, curvature, precision[order])
        scatter = solved_backwards(factor, white)
        effects = _newton_step(effects, precision, factor, order, scatter[unsorted, :_PAIRS], posterior)
        variance = _variance(factor, white, scatter)[unsorted]
        slope, bend = _by_scales(log_multipliers, precision * effects**2, 1 - precision * variance, prior)
        if _ROUNDS_AT_PRIOR_SCALES <= finished < _ROUNDS - 1:
            log_multipliers += np.linalg.solve(bend, slope).clip(-_LONGEST_SCALE_STEP, _LONGEST_SCALE_STEP)

    information = pivots(factor)[unsorted] ** 2 - precision
    trust = np.where(prior.is_heavy_tailed, 1 - _FEW_EVENTS / (information + precision + _FEW_EVENTS), 1.0)
    information = np.maximum(trust * information, _LEAST_INFORMATION * precision)
    links = sparse.diags_array(trust) @ _strong_links(factor, np.sqrt(variance), order)
    return Whitening(
        information=information,
        shift=(information + precision) * effects + links @ effects,
        order=order[::-1].astype(np.uint32),
        links=as_csr(links),
        typical_multipliers=log_multipliers,
        multiplier_root=as_csr(np.linalg.inv(np.linalg.cholesky(bend, upper=True))),
    )


def _newton_step(
    effects: Floats, prior_precision: Floats, factor: list[Panel], order: Ints, scatter: Floats, posterior: Posterior
) -> Floats:
    """On the mean log density over the points `effects ± scatter`, as in variational inference.

    With many prompts the mode itself lies far from all typical draws, and the curvature there misleads.
    """
    matrix, power = posterior.matrix, posterior.likelihood_power
    offsets = (matrix @ np.hstack([scatter, -scatter])).T.clip(-_WIDEST_SCATTER, _WIDEST_SCATTER)

    def with_gradient(point: Floats) -> tuple[float, Floats]:
        around = posterior.offset + matrix @ point + offsets
        values, gradients = zip(*map(posterior.log_likelihood, around), strict=True)
        value = power * np.mean(values) - 0.5 * prior_precision @ point**2
        return value, power * (matrix.T @ np.mean(gradients, axis=0)) - prior_precision * point

    before, gradient = with_gradient(effects)
    step = solved_backwards(factor, solved_forwards(factor, gradient[order]))[np.argsort(order)]
    # Far from the mode a full step can land where the likelihood is flat, and never find its way back.
    step /= max(1, np.abs(matrix @ step).max() / _LONGEST_STEP)
    candidates = (effects + step / 2**halvings for halvings in range(_MOST_HALVINGS))
    return next((point for point in candidates if with_gradient(point)[0] > before), effects)


def _variance(factor: list[Panel], white: Floats, scatter: Floats) -> Floats:
    """Each effect's conditional variance is exact, and what coarser effects add is sampled."""
    conditional_sd = 1 / pivots(factor)
    inherited = scatter - conditional_sd[:, None] * white
    return np.asarray(conditional_sd**2 + np.square(inherited).mean(axis=1))


def _strong_links(factor: list[Panel], sd: Floats, order: Ints) -> sparse.csr_array:
    """Those by which a coarser effect moves a finer one noticeably, beside the finer one's conditional SD."""
    parts = []
    for panel in factor:
        entries, effects = np.hstack([np.triu(panel.root, 1), panel.across]), order[np.r_[panel.own, panel.later]]
        row, column = np.nonzero(np.abs(entries) * sd[effects] > _WEAK_LINK)
        parts.append((panel.root[row, row] * entries[row, column], effects[row], effects[column]))
    value, finer, coarser = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csr_array((value, (finer, coarser)), shape=(len(sd), len(sd)))


def _by_scales(log_multipliers: Floats, squared_size: Floats, shrinkage: Floats, prior: Prior) -> tuple[Floats, Floats]:
    """The gradient and the Fisher information of their marginal posterior.

    `shrinkage` is the share of an effect's variance that data remove.
    """
    shrinkage = np.clip(shrinkage, 0, 1)
    gradient = prior.scale_map.T @ (squared_size - shrinkage) - log_multipliers / prior.spread**2
    weight = sparse.diags_array(2 * shrinkage * np.maximum(shrinkage, squared_size.clip(max=1)))
    curvature = (prior.scale_map.T @ weight @ prior.scale_map).toarray() + np.diag(prior.spread**-2.0)
    return gradient, curvature
