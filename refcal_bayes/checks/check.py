"""What a check returns."""

from statistics import NormalDist
from typing import Literal, NamedTuple

import pandas as pd

from refcal_bayes.outcomes.table import ALL


class Check(NamedTuple):
    check: str
    status: Literal["pass", "warn", "fail", "unavailable"]
    detail: str


def critical_z(comparisons: int, false_alarms: float = 0.01) -> float:
    """The two-sided Bonferroni limit, so that a big study is no likelier to raise a false alarm."""
    return NormalDist().inv_cdf(1 - false_alarms / (2 * comparisons))


def name_estimate(row: pd.Series) -> str:
    places = [row[column] for column in ("model", "benchmark", "level") if row.get(column, ALL) != ALL]
    return f"{row['measure']} of {row['condition']} ({', '.join(places) or 'pooled'})"
