"""Kinds of prompts: those that do well on the same items.

A draw of items can favour a whole kind, so its shift has a large error. If prompts' effects were independent, any
shift of a kind would be put down to that error, and the spread would come out too small. So kinds get effects too.
"""

import numpy as np

from refcal_bayes.arrays import Bools, Floats
from refcal_bayes.likelihoods.scores.common_level import beyond_common_level
from refcal_bayes.likelihoods.scores.summaries import Summaries
from refcal_bayes.likelihoods.tallies import with_fixed_signs

MOST_KINDS = 6
_STANDS_OUT = 1.5  # times the variance that unrelated prompts have in any direction
_LARGE_SHARE = 0.1  # of all the variance: such a kind always gets an effect
_OF_THE_SPREAD, _OF_THE_SPREAD_WITHIN = 0.6, 2.5


def kinds_of_prompts(summaries: Summaries) -> Floats:
    """(kind, cell, prompt): the shift of the log-odds by one standard error, in the directions that vary most.

    A cell that has fewer kinds has zeros.
    """
    mean, log_odds_sd = summaries.mean, summaries.log_odds_sd
    kinds = np.zeros((MOST_KINDS, *mean.shape))
    for cell, covariance in enumerate(beyond_common_level(summaries, kept=0)):
        if len(varying := np.flatnonzero(log_odds_sd[cell])) < 3:
            continue
        covariance = covariance[np.ix_(varying, varying)]
        sd = np.sqrt(covariance.diagonal().clip(1e-9))
        variances, vectors = np.linalg.eigh(covariance / np.outer(sd, sd))
        standing_out = np.flatnonzero(variances > _STANDS_OUT * len(varying) / (len(varying) - 1))[::-1][:MOST_KINDS]
        shifts = with_fixed_signs(vectors[:, standing_out]) * np.sqrt(variances[standing_out])
        in_log_odds = shifts.T * sd * log_odds_sd[cell, varying]
        in_log_odds -= in_log_odds.mean(axis=1, keepdims=True)
        is_large = variances[standing_out] > _LARGE_SHARE * len(varying)
        needed = in_log_odds[is_large | _could_hide_an_effect(in_log_odds, mean[cell, varying])]
        kinds[: len(needed), cell, varying] = needed
    return kinds


def _could_hide_an_effect(shifts: Floats, means: Floats) -> Bools:
    """The kinds whose error is large beside the spread of all prompts, or beside the spread within kinds.

    A small kind that is neither mostly just sets the strong prompts against the weak, and would narrow their intervals.
    """
    log_odds = np.log(means / (1 - means))
    within_kinds = log_odds - shifts.T @ np.linalg.lstsq(shifts.T, log_odds)[0]
    least = min(_OF_THE_SPREAD * _robust_sd(log_odds), _OF_THE_SPREAD_WITHIN * _robust_sd(within_kinds))
    return np.asarray(np.linalg.norm(shifts, axis=1) > least)


def _robust_sd(values: Floats) -> float:
    return float(np.ptp(np.quantile(values, [0.25, 0.75])) / 1.35)
