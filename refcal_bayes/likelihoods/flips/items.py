"""What the posterior says of each model-item pair, once its integrated-out fragility is recovered."""

import numpy as np
import xarray as xr

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.jit import kernel
from refcal_bayes.likelihoods.flips.collapsed import Collapsed
from refcal_bayes.likelihoods.flips.patterns import FLIP
from refcal_bayes.likelihoods.flips.products import node_posteriors
from refcal_bayes.measures.rates import family_mean
from refcal_bayes.measures.summary import INTERVAL, quantiles
from refcal_bayes.outcomes.outcome import FAILURE
from refcal_bayes.outcomes.table import PERTURBATION

STATISTICS = ("mean", "lower", "upper")
_PARTS = 16  # are sorted one after another, so that their copies stay small


def recover_items(collapsed: Collapsed, rows: Floats, rng: np.random.Generator) -> xr.Dataset:
    """Three quantities, each NaN where it does not apply.

    - `fragility`: the pair's rank among its cell's items with the same baseline outcome, given all its calls.
    - `background_risk`: its chance of a flip under the reference, given its repeats and formats alone.
    - `excess_fraction`, of a new failure: 1 less that risk over the risk under the perturbation.

    Means are exact over fragility. Intervals take one stratified value of it for each draw.
    """
    study, prompts, membership = collapsed.study, collapsed.prompts, collapsed.membership
    example = np.unique(membership.pair_pattern, return_index=True)[1]
    subgroup, every_pattern = membership.pair_subgroup[example], np.arange(len(example))
    is_reference = study.design.in_family(str(study.design.reference))
    perturbations = np.flatnonzero(prompts.in_family(PERTURBATION))
    was_right = study.pair_direction[example] == FAILURE
    has_failed = (prompts.flips[example][:, perturbations] > 0) & was_right[:, None]
    failed_pattern, failed_column = np.nonzero(has_failed)
    failed_curve = subgroup[failed_pattern] * len(perturbations) + failed_column

    def for_draw(draw: Floats, level: float) -> Floats:
        curves = collapsed.curves(draw)
        rank = curves.weights.cumsum(axis=1) - curves.weights / 2
        background = family_mean(collapsed.risks(curves), is_reference)
        risk = curves.chances[membership.subgroup_group[:, None], perturbations, FLIP]
        fraction = (1 - background[:, None] / risk).reshape(-1, rank.shape[1])
        given_all = node_posteriors(*curves, collapsed.patterns)
        # Any outcome under a perturbation is then certain, and says nothing.
        curves.chances[:, perturbations] = 1
        curves.lines[:, perturbations] = 0
        given_references = node_posteriors(*curves, collapsed.patterns)
        return np.hstack(
            [
                _expect(given_all, every_pattern, rank, subgroup, level),
                _expect(given_references, every_pattern, background, subgroup, level),
                _expect(given_all, failed_pattern, fraction, failed_curve, level),
            ]
        )

    levels = (rng.permutation(len(rows)) + 0.5) / len(rows)
    means = np.zeros(2 * len(example) + len(failed_pattern))
    samples = np.empty((len(rows), len(means)), np.float32)
    for draw, level in enumerate(levels):
        mean, samples[draw] = for_draw(rows[draw], level)
        means += mean / len(rows)
    limits = np.hstack([quantiles(some.copy(), INTERVAL) for some in np.array_split(samples.T, _PARTS)])
    summary = np.column_stack([means, *limits]).astype(np.float32)
    fragility, background_risk, fractions = np.split(summary, [len(example), 2 * len(example)])
    excess_fraction = np.full((*has_failed.shape, len(STATISTICS)), np.nan, np.float32)
    excess_fraction[has_failed] = fractions
    by_pattern = xr.Dataset(
        {
            "fragility": (("pair", "statistic"), fragility),
            "background_risk": (("pair", "statistic"), background_risk),
            "excess_fraction": (("pair", "perturbation", "statistic"), excess_fraction),
        },
        {"statistic": np.array(STATISTICS, object)},
    )
    return by_pattern.isel(pair=membership.pair_pattern)


@kernel
def _expect(masses: Floats, mass_row: Ints, curves: Floats, curve_row: Ints, level: float) -> Floats:
    """The mean of a curve over the nodes, and its value where the mass passes `level`, between nodes."""
    result, last = np.zeros((2, len(mass_row)), np.float32), masses.shape[1] - 1
    for index in range(len(mass_row)):
        mass, curve = masses[mass_row[index]], curves[curve_row[index]]
        mean, node, below = 0.0, 0, 0.0
        for k in range(last + 1):
            mean += mass[k] * curve[k]
        while node < last and below + mass[node] < level:
            below += mass[node]
            node += 1
        offset = (level - below) / mass[node] - 0.5
        neighbour = min(node + 1, last) if offset > 0 else max(node - 1, 0)
        result[0, index] = mean
        result[1, index] = curve[node] + abs(offset) * (curve[neighbour] - curve[node])
    return result
