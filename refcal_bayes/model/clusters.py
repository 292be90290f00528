"""How far the rates on the clusters that happened to be drawn may lie from those on all clusters.

The likelihood describes new items from these very clusters. The distance to new clusters is added to its draws.
Sampling it with the effects would let the priors trade it against them, and move rates away from the data.
"""

import numpy as np

from refcal_bayes.arrays import Floats, filled, ratio, sum_by
from refcal_bayes.likelihoods.tallies import Covariance, Tallies, without_noise
from refcal_bayes.outcomes.clusters import widening
from refcal_bayes.outcomes.study import Study


def cluster_covariances(study: Study, tallies: Tallies) -> list[Covariance]:
    """One for each benchmark: that between the residuals of different items in one cluster."""
    covariances = []
    inverse_sd = filled(ratio(1, np.sqrt(tallies.information * tallies.dispersion)))
    to_log_odds = filled(ratio(1, inverse_sd * tallies.information))
    for benchmark in range(len(study.benchmarks)):
        cells = np.flatnonzero(study.cell_benchmark == benchmark)
        pairs = np.flatnonzero(study.cell_benchmark[tallies.cell] == benchmark)
        items, item = np.unique(tallies.item[pairs], return_inverse=True)
        clusters, cluster = np.unique(study.item_cluster[items], return_inverse=True)
        if len(clusters) == len(items):
            continue
        item_and_cell = item * len(cells) + np.searchsorted(cells, tallies.cell[pairs])
        standardised = tallies.residuals[pairs] * inverse_sd[tallies.cell[pairs]]
        by_item = sum_by(item_and_cell, standardised, len(items) * len(cells)).reshape(len(items), -1)
        by_cluster = np.sqrt(widening(cluster)) * sum_by(cluster, by_item, len(clusters))
        root = to_log_odds[cells].reshape(-1, 1) * _excess_spread(by_cluster, by_item)
        covariances.append(Covariance(tallies.positions[cells].ravel(), root))
    return covariances


def _excess_spread(by_cluster: Floats, by_item: Floats) -> Floats:
    """A root of the clusters' sum of squares and products less the items', as nearly as a covariance can be."""
    _, sizes, basis = np.linalg.svd(by_cluster, full_matrices=False)
    along_basis = by_item @ basis.T
    variances, directions = np.linalg.eigh(np.diag(sizes**2) - along_basis.T @ along_basis)
    total = np.square(by_cluster).sum() - np.square(by_item).sum()
    lowered = without_noise(variances, total)
    return np.asarray(basis.T @ directions[:, lowered > 0] * np.sqrt(lowered[lowered > 0]))
