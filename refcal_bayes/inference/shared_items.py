"""How far the items that happened to be drawn move all models of a benchmark together."""

import numpy as np

from refcal_bayes.arrays import Floats, filled, logistic, ratio, smoothed_log_odds, sum_by
from refcal_bayes.inference.patterns import Prompts
from refcal_bayes.outcomes.study import FAILURE, Study

# A direction is dropped if it would add less than this to the variance of a rate pooled over models.
_NEGLIGIBLE = 0.05


def shared_item_factors(study: Study, prompts: Prompts) -> dict[int, Floats]:
    """For each stratum with several models, F such that F F' is the shared effect's covariance.

    Rows are log-odds: each prompt's new failures, each prompt's recoveries, then baseline accuracy.
    The covariance is that between different models' residuals on the same item.
    """
    right = (study.pair_direction == FAILURE)[:, None]
    trials = np.hstack([prompts.calls * right, prompts.calls * ~right, np.ones_like(right)])
    events = np.hstack([prompts.flips * right, prompts.flips * ~right, right])
    cell_trials, cell_events = (sum_by(study.pair_cell, counts, study.n_cells) for counts in (trials, events))
    residuals = events - trials * filled(ratio(cell_events, cell_trials))[study.pair_cell]
    rate = logistic(smoothed_log_odds(cell_events, cell_trials))
    information = cell_trials * rate * (1 - rate)

    factors = {}
    for stratum in np.flatnonzero(np.bincount(study.cell_stratum) > 1):
        pairs = study.cell_stratum[study.pair_cell] == stratum
        unit = filled(ratio(1, np.sqrt(information[study.cell_stratum == stratum].sum(axis=0))))
        own, item = residuals[pairs] * unit, study.pair_item[pairs] - study.pair_item[pairs].min()
        together = sum_by(item, own, item.max() + 1)
        variances, directions = np.linalg.eigh(together.T @ together - own.T @ own)
        kept = variances > _NEGLIGIBLE
        factors[int(stratum)] = unit[:, None] * directions[:, kept] * np.sqrt(variances[kept])
    return factors
