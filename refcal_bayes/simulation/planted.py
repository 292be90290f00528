"""Answers with stated rates of flips, for studies in which a known effect is planted."""

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from refcal_bayes.arrays import Floats
from refcal_bayes.outcomes.table import FORMAT
from refcal_bayes.simulation.mechanisms import Luck
from refcal_bayes.simulation.scenarios import Edit, Scenario

_RESEND = 0.02  # new failures
_MOST_RECOVERIES = 0.8


def planted_rates(plan: Scenario, calls: tuple[Edit, ...], rng: np.random.Generator) -> Floats:
    """(quantity, model, call): baseline accuracy, new failures and recoveries. The background costs no accuracy."""
    odds = plan.accuracy / (1 - plan.accuracy)
    usual = expit(rng.uniform(*logit(plan.background)))
    background = np.array([usual if edit.is_edited else _RESEND for edit in calls])
    varies = np.array([edit.family == FORMAT or edit.is_format_like for edit in calls])
    spread = plan.format_spread * varies * rng.standard_normal((2, len(calls)))
    failure_rate, recovery_rate = expit(logit([background, np.minimum(background * odds, _MOST_RECOVERIES)]) + spread)

    growth = 1 + plan.model_gap * np.arange(plan.models)[:, None]
    failure_rate = failure_rate + growth * [edit.lost for edit in calls] / plan.accuracy
    recovery_rate = recovery_rate + growth * [edit.gained for edit in calls] / (1 - plan.accuracy)
    return np.stack([np.full(failure_rate.shape, plan.accuracy), failure_rate, recovery_rate])


def planted_answers(rates: Floats, luck: Luck, is_lumpy: bool) -> Floats:
    """(model, item, call). Items near the edge of a model's ability flip first: by degrees, or else all or nothing."""
    accuracy, failure_rate, recovery_rate = rates[:, :, None]
    place = ndtr(luck.difficulty)
    right = place < accuracy
    sturdiness = ndtri(np.where(right, 1 - place / accuracy, (place - accuracy) / (1 - accuracy)))
    if is_lumpy:
        resistance = np.select([ndtr(luck.harm) < 0.4, ndtr(luck.harm) < 0.7], [sturdiness, luck.churn], luck.call)
    else:
        resistance = (np.sqrt(2) * sturdiness + luck.churn + luck.call) / 2
    flips = (ndtr(resistance) < np.where(right, failure_rate, recovery_rate)) & (np.arange(rates.shape[-1]) > 0)
    return np.asarray(1.0 * (right ^ flips))
