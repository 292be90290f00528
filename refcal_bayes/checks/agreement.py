"""The posterior against the item bootstrap, for estimates pooled over models, benchmarks or both."""

import numpy as np
import pandas as pd

from refcal_bayes.checks.check import Check, critical_z, name_estimate
from refcal_bayes.measures.definitions import BEYOND
from refcal_bayes.outcomes.kinds import BINARY
from refcal_bayes.outcomes.study import DIRECTIONS, Study
from refcal_bayes.outcomes.table import ALL

_LEAST_EVENTS = 20
_NARROWEST, _WIDEST = 0.65, 2.5


def compared_rows(summary: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Accuracy under the other conditions follows from these, and the data distort it where calls are missing.

    The means of tracks follow from their steps.
    """
    pooled = ((summary["benchmark"] == ALL) | (summary["model"] == ALL)) & (summary["factor"] == ALL)
    is_rate = summary["measure"].isin([*map(study.kind.named, DIRECTIONS), "identical"])
    is_rate |= summary["condition"] == study.baseline
    basic = (is_rate | summary["measure"].isin(BEYOND)) & ~summary["condition"].isin(
        [track.mean_name for track in study.tracks]
    )
    rows = summary.assign(
        is_count=is_rate & ((study.kind is BINARY) | (summary["measure"] == "identical")),
        is_pool=summary["condition"].isin(list(study.pools)),
    )
    return rows[pooled & basic & (summary["n"] > 0) & (summary["sd"] > 0)]


def location(rows: pd.DataFrame) -> Check:
    """Shrinkage moves an estimate by less than its sampling error, so a larger gap is a fault.

    Rare events make the bootstrap's standard error too small, and zero without any. The binomial
    error at the posterior's rate, and a correction of one answer, stand in for it there.
    """
    binomial = np.sqrt((rows["mean"] * (1 - rows["mean"])).where(rows["is_count"], 0) / rows["n"])
    error = np.fmax(np.fmax(rows["boot_sd"], rows["sd"]), binomial)
    gap = ((rows["mean"] - rows["observed"]).abs() - 1 / rows["n"]).clip(lower=0) / error
    worst, limit = rows.iloc[gap.argmax()], critical_z(len(rows))
    detail = f"{len(rows)} pooled estimates lie within {gap.max():.1f} standard errors of the data"
    if gap.max() <= limit:
        return Check("bootstrap_location", "pass", f"{detail} (limit {limit:.1f}).")
    return Check(
        "bootstrap_location",
        "fail",
        f"The {name_estimate(worst)} is {worst['mean']:.1%} in the posterior but {worst['observed']:.1%} in the "
        f"data, {gap.max():.1f} standard errors apart (limit {limit:.1f}). The model or its priors do not suit it.",
    )


def width(rows: pd.DataFrame) -> Check:
    """Pooling narrows an interval, but never past that of all the data it could have drawn on."""
    rows = rows[rows["benchmark"] == ALL]
    variance = rows["boot_sd"] ** 2
    events = rows["n"] ** 2 * variance  # about the count of the rarer outcome
    lenders = [rows["measure"], rows["model"] == ALL]
    available = events.where(~rows["is_pool"], 0).groupby(lenders).transform("sum")
    own_part = (events / available).clip(upper=1)

    enough = (events >= _LEAST_EVENTS) & (rows["n"] * rows["observed"].where(rows["is_count"], 1) >= _LEAST_EVENTS)
    if not enough.any():
        return Check("bootstrap_width", "unavailable", "Too few flips for the bootstrap to give a standard error.")
    rows, ratio = rows[enough], (rows["sd"] / rows["boot_sd"])[enough]
    slack = ratio / (_NARROWEST * np.sqrt(own_part[enough]))
    for faulty, position, fault in (
        (slack.min() < 1, slack.argmin(), "overconfident"),
        (ratio.max() > _WIDEST, ratio.argmax(), "too wide"),
    ):
        if faulty:
            return Check(
                "bootstrap_width",
                "fail",
                f"The posterior SD of the {name_estimate(rows.iloc[position])} is {ratio.iloc[position]:.2f} times "
                f"the bootstrap's, which pooling cannot explain. The intervals are {fault}.",
            )
    detail = f"Posterior SDs are {ratio.min():.2f} to {ratio.max():.2f} times the bootstrap's, as pooling allows."
    return Check("bootstrap_width", "pass", detail)
