"""A change of variables under which the posterior is close to a standard normal.

Near its mode the posterior of the effects is normal, and factoring its precision writes each
effect as a regression on coarser ones. The sampler moves the residuals of those regressions, and
the regressions follow the scales: an effect is non-centred while its scale is small and centred
when the data dominate. Any such map leaves the posterior as it is, so a rough one costs only speed.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.inference.curvature import by_effects, derivatives
from refcal_bayes.inference.design import Design
from refcal_bayes.inference.model import KERNELS, Evidence
from refcal_bayes.inference.sparse import as_rows, substitute

_ROUNDS = 10
_PROBES = 32
_WEAK_LINK = 0.03
_LONGEST_STEP = 2.0  # in log-odds


class Whitening(NamedTuple):
    """With d = information + stiffness / scale², effects solve (d + links) effects = pull + √d white."""

    information: Floats
    stiffness: Floats
    pull: Floats
    order: Ints
    start: Ints
    column: Ints
    value: Floats


@dataclass(frozen=True, eq=False)
class _Normal:
    """A normal distribution whose precision is factored as (diagonal + links)' (diagonal + links) / diagonal."""

    mean: Floats
    diagonal: Floats
    links: sparse.csr_array
    order: Ints

    def variance(self, rng: np.random.Generator) -> Floats:
        """Each effect's own conditional variance is exact, and what coarser effects add is sampled."""
        root, rows = np.sqrt(self.diagonal), as_rows(self.links)
        noise = rng.standard_normal((_PROBES, len(root)))
        inherited = [substitute(root * white, self.diagonal, self.order, *rows) - white / root for white in noise]
        return np.asarray(1 / self.diagonal + np.mean(np.square(inherited), axis=0))


def whiten(design: Design, evidence: Evidence) -> Whitening:
    """Alternate Newton steps on the effects and on their scales, then read off the factored precision."""
    rng = np.random.default_rng(0)
    heavy = np.arange(len(design.log_median)) < design.n_heavy
    effects: Floats = np.zeros(len(heavy))
    variance: Floats = np.zeros(len(heavy))
    deviations: Floats = np.zeros(len(design.spread))
    for finished in range(_ROUNDS):
        prior = np.exp(-2 * (design.log_median + design.scale_map @ deviations))
        stiffness = np.where(heavy, (design.tail_df + 1) / (design.tail_df + prior * (effects**2 + variance)), 1.0)
        prior *= stiffness
        effects, normal = _newton_step(effects, prior, design, evidence)
        variance = normal.variance(rng)
        if 2 <= finished < _ROUNDS - 1:
            deviations = _scale_step(deviations, prior * effects**2, 1 - prior * variance, design)

    links = normal.links.tocoo()
    strong = np.abs(links.data) * np.sqrt(variance[links.col] / normal.diagonal[links.row]) > _WEAK_LINK
    kept = sparse.csr_array((links.data[strong], (links.row[strong], links.col[strong])), shape=links.shape)
    pull = normal.diagonal * effects + kept @ effects
    return Whitening(np.maximum(normal.diagonal - prior, 0), stiffness, pull, normal.order, *as_rows(kept))


def _newton_step(effects: Floats, prior: Floats, design: Design, evidence: Evidence) -> tuple[Floats, _Normal]:
    matrix, power = design.matrix, design.likelihood_power

    def factors_at(point: Floats) -> list[tuple[Any, Floats, Any]]:
        sections = design.sections(design.offset + matrix @ point)
        return [factor for factor in zip(KERNELS, sections, evidence, strict=True) if factor[1].size]

    def height(point: Floats) -> float:
        likelihood = sum(kernel(rows, *data)[0].sum() for kernel, rows, data in factors_at(point))
        return float(power * likelihood - 0.5 * prior @ point**2)

    gradients, hessians = zip(*(derivatives(*factor) for factor in factors_at(effects)), strict=True)
    gradient = np.concatenate(gradients, axis=None)
    precision = sparse.csc_array(power * by_effects(hessians, matrix) + sparse.diags_array(prior))
    factors = splu(precision, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    step = factors.solve(power * (matrix.T @ gradient) - prior * effects)
    # Far from the mode a full step can land where the likelihood is flat, and never find its way back.
    step /= max(1, np.abs(matrix @ step).max() / _LONGEST_STEP)
    before = height(effects)
    moved = next((point for halved in range(12) if height(point := effects + step / 2**halved) > before), effects)

    upper = sparse.csr_array(factors.U)[factors.perm_c][:, factors.perm_c]
    diagonal = upper.diagonal()
    order = np.argsort(factors.perm_c)[::-1].astype(np.uint32)
    return moved, _Normal(moved, diagonal, upper - sparse.diags_array(diagonal), order)


def _scale_step(deviations: Floats, size: Floats, learned: Floats, design: Design) -> Floats:
    """Fisher scoring of the marginal likelihood. `learned` is the part of an effect that the data fix."""
    learned, scale_map = np.clip(learned, 0, 1), design.scale_map
    gradient = scale_map.T @ (size - learned) - deviations / design.spread**2
    weight = sparse.diags_array(2 * learned * np.maximum(learned, size.clip(max=1)))
    curvature = (scale_map.T @ weight @ scale_map).toarray() + np.diag(design.spread**-2.0)
    return np.asarray(deviations + np.clip(np.linalg.solve(curvature, gradient), -0.7, 0.7))
