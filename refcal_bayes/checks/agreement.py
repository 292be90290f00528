"""The posterior against the bootstrap, for estimates pooled over models, benchmarks or both."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from refcal_bayes.arrays import ratio
from refcal_bayes.checks.check import Check, critical_z, name_estimate
from refcal_bayes.measures.roles import BEYOND
from refcal_bayes.outcomes.outcome import DIRECTIONS, FROM_MEAN
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL, ALL_PROMPTS

_LEAST_EVENTS = 20
_NARROWEST, _WIDEST = 0.65, 2.5
_NARROWEST_TOTAL, _NARROWEST_TYPICAL = 0.8, 0.89  # counting every call twice gives 0.71
_NOISE = 2.0  # over the root of the events: how far the two SDs of a total may differ by chance
_POOLED_LIMIT = 1.25  # standard errors


def compared_rows(summary: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Accuracy under the other conditions follows from these, and the data distort it where calls are missing.

    The means of tracks follow from their steps.
    """
    pooled = ((summary["benchmark"] == ALL) | (summary["model"] == ALL)) & (summary["factor"] == ALL)
    is_rate = summary["measure"].isin([*map(study.outcome.named, DIRECTIONS), "identical"])
    is_level = summary["measure"] == study.outcome.named("accuracy")
    is_rate |= is_level & ((summary["condition"] == study.design.baseline) | (not study.design.has_baseline))
    # The bootstrap of a few calls can have no spread, and only for rates does the binomial stand in for it.
    differences = [*BEYOND, *[FROM_MEAN] * (not study.design.sampled)]
    basic = (is_rate | summary["measure"].isin(differences)) & ~summary["condition"].isin(
        [track.mean_name for track in study.design.tracks]
    )
    is_move = ~is_level & study.outcome.is_rating
    rows = summary.assign(
        is_count=is_rate & (study.outcome.is_binary | (summary["measure"] == "identical") | is_move),
        is_pool=summary["condition"].isin([*study.design.pools, ALL_PROMPTS]),
    )
    return rows[pooled & basic & (summary["n"] > 0) & (summary["sd"] > 0) & summary["boot_sd"].notna()]


def location(rows: pd.DataFrame, totals: pd.DataFrame, study: Study) -> Check:
    """Shrinkage moves an estimate by less than its sampling error, so a larger gap is a fault.

    It moves a family's total hardly at all, and draws a pooled estimate only towards the rest of its family.
    Where calls are missing, the posterior rightly fills them in from the item's other calls.
    """
    run = study.was_run[study.pair_cell] & (study.is_due | study.design.sampled)
    lacking = ratio((run & (study.calls == 0)).sum(axis=0), run.sum(axis=0))
    wide = critical_z(len(rows))
    tight = min(_POOLED_LIMIT + 2 * np.sqrt(np.nanmax(lacking)), wide)

    pooled = rows[(rows["model"] == ALL) & (rows["benchmark"] == ALL) & ~rows["is_pool"]]
    family = pooled["condition"].map(dict(zip(study.design.conditions, study.design.families, strict=True))).fillna("")
    kin = pooled["observed"].groupby([pooled["measure"], family])
    nearest = pooled["mean"].clip(kin.transform("min"), kin.transform("max"))
    compared = pd.concat(
        [
            rows.assign(gap=_gap(rows, rows["observed"], rows["sd"]), limit=wide),
            pooled.assign(gap=_gap(pooled, nearest), limit=tight)[_has_enough_events(pooled)],
            totals.assign(gap=_gap(totals, totals["observed"]), limit=tight)[_has_enough_events(totals)],
        ]
    )
    worst = compared.iloc[(compared["gap"] / compared["limit"]).argmax()].dropna()
    if worst["gap"] <= worst["limit"]:
        detail = f"{len(rows)} pooled estimates agree with the data. The nearest to its limit of {worst['limit']:.2f}"
        return Check("bootstrap_location", "pass", f"{detail} standard errors is {worst['gap']:.1f} away.")
    unit = study.outcome.unit(worst["measure"])
    posterior, data = (unit.text(worst[name]) + unit.symbol for name in ("mean", "observed"))
    return Check(
        "bootstrap_location",
        "fail",
        f"The {name_estimate(worst)} is {posterior} in the posterior but {data} in the data, "
        f"{worst['gap']:.1f} standard errors apart (limit {worst['limit']:.2f}). "
        "The model or its priors do not suit it.",
    )


def _gap(rows: pd.DataFrame, data: pd.Series, least_error: pd.Series | float = 0.0) -> pd.Series:
    """In standard errors. Rare events make the bootstrap's too small, and zero without any.

    The binomial error at the posterior's rate, and a correction of one answer, stand in for it there.
    """
    binomial = np.sqrt((rows["mean"] * (1 - rows["mean"])).where(rows["is_count"], 0) / rows["n"])
    error = np.fmax(np.fmax(rows["boot_sd"], least_error), binomial)
    return pd.Series(((rows["mean"] - data).abs() - 1 / rows["n"]).clip(lower=0) / error)


def _events(rows: pd.DataFrame) -> pd.Series:
    """About the count of the rarer outcome."""
    return (rows["n"] * rows["boot_sd"]) ** 2


def _has_enough_events(rows: pd.DataFrame, cluster_size: float = 1) -> pd.Series:
    """Flips that come in clusters say less of their own spread."""
    counted = rows["n"] * rows["observed"].where(rows["is_count"], 1)
    return (_events(rows) / cluster_size >= _LEAST_EVENTS) & (counted >= _LEAST_EVENTS)


def width(rows: pd.DataFrame, totals: pd.DataFrame, study: Study) -> Check:
    """Pooling narrows an interval, but never past that of all the data it could have drawn on."""
    cluster_size = len(study.items) / study.n_clusters
    rows = rows[rows["benchmark"] == ALL]
    totals = totals[_has_enough_events(totals, cluster_size)]
    lenders = [rows["measure"], rows["model"] == ALL]
    available = _events(rows).where(~rows["is_pool"], 0).groupby(lenders).transform("sum")
    rows = rows.assign(least=_NARROWEST * np.sqrt((_events(rows) / available).clip(upper=1)))
    parts = [rows[_has_enough_events(rows, cluster_size)], *_total_limits(totals, cluster_size)]
    if (compared := pd.concat(parts)).empty:
        return Check("bootstrap_width", "unavailable", "Too few flips for the bootstrap to give a standard error.")
    ratios = compared["sd"] / compared["boot_sd"]
    slack = ratios / compared["least"]
    for faulty, position, fault in (
        (slack.min() < 1, slack.argmin(), "overconfident"),
        (ratios.max() > _WIDEST, ratios.argmax(), "too wide"),
    ):
        if faulty:
            return Check(
                "bootstrap_width",
                "fail",
                f"The posterior SD of the {name_estimate(compared.iloc[position].dropna())} is "
                f"{ratios.iloc[position]:.2f} times the bootstrap's, which pooling cannot explain. "
                f"The intervals are {fault}.",
            )
    detail = f"Posterior SDs are {ratios.min():.2f} to {ratios.max():.2f} times the bootstrap's, as pooling allows."
    return Check("bootstrap_width", "pass", detail)


def _total_limits(totals: pd.DataFrame, cluster_size: float) -> Iterator[pd.DataFrame]:
    """Each total, and their geometric mean, with the least ratio of SDs that it may have. Few events make it noisy."""
    if totals.empty:
        return
    events = _events(totals) / cluster_size
    typical = np.exp(np.log(totals[["sd", "boot_sd"]]).mean()).to_frame().T
    for rows, count, most in (
        (totals, events, _NARROWEST_TOTAL),
        (typical.assign(measure="typical total", condition="all families"), events.sum(), _NARROWEST_TYPICAL),
    ):
        yield rows.assign(least=np.clip(1 - _NOISE / np.sqrt(count), _NARROWEST, most))
