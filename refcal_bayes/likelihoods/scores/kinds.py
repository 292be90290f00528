"""Kinds of prompts: those that do well on the same items.

A draw of items can favour a whole kind, so its shift has a large error. If prompts' effects were independent, any
shift of a kind would be put down to that error, and the spread would come out too small. So kinds get effects too.
"""

import numpy as np

from refcal_bayes.arrays import Floats, filled, ratio
from refcal_bayes.likelihoods.scores.summaries import Summaries
from refcal_bayes.likelihoods.tallies import with_fixed_signs

MOST_KINDS = 6
_STANDS_OUT = 1.5  # times the variance that unrelated prompts have in any direction


def kinds_of_prompts(summaries: Summaries) -> Floats:
    """(kind, cell, prompt): the shift of the log-odds by one standard error, in the directions that vary most.

    `summaries` are without the common level. A cell that has fewer kinds has zeros.
    """
    mean, size, precision = summaries
    log_odds_sd = filled(ratio(1, np.sqrt(size * mean * (1 - mean))))
    kinds = np.zeros((MOST_KINDS, *mean.shape))
    for cell, covariance in enumerate(np.linalg.inv(precision.reshape(*mean.shape, -1))):
        if len(varying := np.flatnonzero(log_odds_sd[cell])) < 3:
            continue
        covariance = covariance[np.ix_(varying, varying)]
        sd = np.sqrt(covariance.diagonal())
        variances, vectors = np.linalg.eigh(covariance / np.outer(sd, sd))
        standing_out = np.flatnonzero(variances > _STANDS_OUT * len(varying) / (len(varying) - 1))[::-1][:MOST_KINDS]
        shifts = with_fixed_signs(vectors[:, standing_out]) * np.sqrt(variances[standing_out])
        kinds[: len(standing_out), cell, varying] = shifts.T * sd * log_odds_sd[cell, varying]
    return kinds
