"""Splits the error of many prompts' means into that of their common level, and the rest.

A hard draw of items lowers all prompts at once. Left in a likelihood of summaries, that error would be judged by the
prompts' many differences, which say nothing of it, and the level would be biased. So it is added after sampling.
"""

import numpy as np

from refcal_bayes.arrays import Floats, filled, ratio
from refcal_bayes.likelihoods.scores.summaries import Summaries
from refcal_bayes.likelihoods.tallies import Covariance, Tallies, with_fixed_signs
from refcal_bayes.outcomes.study import Study

_KEPT = 0.05  # of that variance stays in the likelihood, which would otherwise be singular


def without_common_level(summaries: Summaries) -> Summaries:
    rest = beyond_common_level(summaries, _KEPT)
    return summaries._replace(precision=np.linalg.inv(rest).reshape(summaries.precision.shape))


def beyond_common_level(summaries: Summaries, kept: float) -> Floats:
    """(cell, statistic, statistic): the correlations, with only this share of the common level's part."""
    correlation, loading = _common_level(summaries)
    return np.asarray(correlation - (1 - kept) * loading[:, :, None] * loading[:, None, :])


def common_level_covariances(study: Study, tallies: Tallies, summaries: Summaries) -> list[Covariance]:
    """One for each benchmark, whose cells move together as far as they find the same items hard."""
    _, loading = _common_level(summaries)
    covariances = []
    for benchmark in range(len(study.benchmarks)):
        cells = np.flatnonzero(study.cell_benchmark == benchmark)
        pairs = np.flatnonzero(np.isin(tallies.cell, cells))
        items, item = np.unique(tallies.item[pairs], return_inverse=True)
        by_item = np.zeros((len(cells), len(items)))
        by_item[np.searchsorted(cells, tallies.cell[pairs]), item] = tallies.residuals[pairs].sum(axis=1)
        products = by_item @ by_item.T
        inverse_sd = filled(ratio(1, np.sqrt(products.diagonal())))
        correlation = np.where(np.eye(len(cells)), 1, products * np.outer(inverse_sd, inverse_sd))
        variances, vectors = np.linalg.eigh(correlation)
        between_cells = with_fixed_signs(vectors) * np.sqrt(variances.clip(0))
        root = (np.sqrt(1 - _KEPT) * loading * summaries.log_odds_sd)[cells, :, None] * between_cells[:, None, :]
        covariances.append(Covariance(tallies.positions[cells].ravel(), root.reshape(-1, len(cells))))
    return covariances


def _common_level(summaries: Summaries) -> tuple[Floats, Floats]:
    """For each cell: the correlations, and each mean's loading on the common level."""
    mean, size, precision = summaries
    correlation = np.linalg.inv(precision.reshape(*mean.shape, -1))
    sd = filled(np.sqrt(ratio(mean * (1 - mean), size)))
    covariance = np.matvec(correlation, sd)
    loading = filled(ratio(covariance, np.sqrt(np.vecdot(sd, covariance))[:, None]))
    return correlation, loading
