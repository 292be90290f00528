"""How far the items that happened to be drawn move the models of a benchmark together."""

import numpy as np

from refcal_bayes.arrays import Floats, Ints, filled, logistic, ratio, smoothed_log_odds, sum_by
from refcal_bayes.inference.patterns import Prompts
from refcal_bayes.outcomes.study import FAILURE, Study

# A direction is dropped if it would add less than this to the variance of a rate pooled over models.
_NEGLIGIBLE = 0.05


def shared_item_factors(study: Study, prompts: Prompts) -> list[tuple[Ints, Floats]]:
    """Sets of cells, each with F such that F F' is the covariance of an effect that they share.

    A cell's rows of F are log-odds: each prompt's new failures, each prompt's recoveries, then baseline accuracy.
    The covariance is that between different models' residuals on the same item.
    """
    right = (study.pair_direction == FAILURE)[:, None]
    trials = np.hstack([prompts.calls * right, prompts.calls * ~right, np.ones_like(right)])
    events = np.hstack([prompts.flips * right, prompts.flips * ~right, right])
    cell_trials, cell_events = (sum_by(study.pair_cell, counts, study.n_cells) for counts in (trials, events))
    residuals = events - trials * filled(ratio(cell_events, cell_trials))[study.pair_cell]
    rate = logistic(smoothed_log_odds(cell_events, cell_trials))
    information = cell_trials * rate * (1 - rate)

    factors: list[tuple[Ints, Floats]] = []
    for stratum in np.flatnonzero(np.bincount(study.cell_stratum) > 1):
        cells = np.flatnonzero(study.cell_stratum == stratum)
        pairs = np.flatnonzero(study.cell_stratum[study.pair_cell] == stratum)
        cell, item = (
            np.searchsorted(cells, study.pair_cell[pairs]),
            study.pair_item[pairs] - study.pair_item[pairs].min(),
        )
        for loading in (np.ones(len(cells)), *_kinships(residuals[pairs], cell, item)):
            unit = filled(ratio(1, np.sqrt(loading**2 @ information[cells])))
            own = residuals[pairs] * loading[cell, None] * unit
            together = sum_by(item, own, item.max() + 1)
            variances, directions = np.linalg.eigh(together.T @ together - own.T @ own)
            kept = variances > _NEGLIGIBLE
            factors.append(
                (cells, np.kron(loading[:, None], unit[:, None] * directions[:, kept] * np.sqrt(variances[kept])))
            )
    return factors


def _kinships(residuals: Floats, cell: Ints, item: Ints) -> Floats:
    """(contrast, model): contrasts that vary more than among unrelated models, as between two model families."""
    n_cells, n_items = cell.max() + 1, item.max() + 1
    grid = np.zeros((n_cells, n_items, residuals.shape[1]), np.float32)
    grid[cell, item] = residuals * filled(ratio(1, residuals.std(axis=0)))
    flat = grid.reshape(n_cells, -1)
    products = (flat @ flat.T).astype(float)
    size = filled(ratio(1, np.sqrt(products.diagonal())))
    centring = np.eye(n_cells) - 1 / n_cells
    variances, contrasts = np.linalg.eigh(centring @ (products * np.outer(size, size)) @ centring)
    by_chance = (1 + np.sqrt(n_cells / (2 * n_items))) ** 2  # the Marchenko-Pastur edge, at two readings an item
    return np.asarray(contrasts.T[variances > by_chance])
