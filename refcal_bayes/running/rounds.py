"""How many items each model is to get next. The rule sees the intervals' widths, and never where they lie."""

import math

import pandas as pd

from refcal_bayes.errors import InputError
from refcal_bayes.measures.groups import group_by
from refcal_bayes.measures.readings import data_intervals
from refcal_bayes.measures.roles import main_conditions, main_measure
from refcal_bayes.measures.summary import summarise_data
from refcal_bayes.outcomes.loading import read_outcomes
from refcal_bayes.spec import Analysis

FIRST_ROUND = 100  # items
_LEAST_GROWTH, _MOST_GROWTH = 1.1, 2.0
_RESAMPLES = 1000


def widest_headline(outcomes: pd.DataFrame, **layout: str) -> float:
    """Of one model, by the bootstrap with its allowance for unseen flips. Without an interval it is infinite."""
    settings = Analysis(resamples=_RESAMPLES)
    try:
        study = read_outcomes(outcomes, **layout)  # type: ignore[arg-type]
    except InputError:  # too few clusters or verdicts, so far
        return math.inf
    rows = data_intervals(study, summarise_data(study, settings, groups=group_by(study, [])), settings)
    rows = rows[(rows["measure"] == main_measure(study)) & rows["condition"].isin(main_conditions(study))]
    widths = (rows["upper"] - rows["lower"]).fillna(math.inf)
    return float(widths.max()) if len(widths) else math.inf


def next_round(items: int, width: float, target: float) -> int:
    """The items that would give the target, within limits, since an early width is a rough guide."""
    if width <= target:
        return items
    return math.ceil(items * min(max((width / target) ** 2, _LEAST_GROWTH), _MOST_GROWTH))
