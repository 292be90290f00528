"""Dose-response curves, and the dose at which a track first adds a margin."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Floats, filled, ratio
from refcal_bayes.measures.groups import reported_groups
from refcal_bayes.measures.measure import Measure
from refcal_bayes.measures.roles import headline
from refcal_bayes.measures.summary import INTERVAL
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL
from refcal_bayes.outcomes.tracks import Track

FAILED_BY_STEP = "failed_by_step"
GROUP = ["model", "benchmark", "factor", "level"]


def dose_rows(study: Study, summary: pd.DataFrame) -> pd.DataFrame:
    """The summary's rows for the steps of tracks, with their doses, in order."""
    steps = pd.DataFrame(
        [
            (study.design.conditions[step], track.name, dose, track.stops)
            for track in study.design.tracks
            for step, dose in zip(track.steps, track.doses, strict=True)
        ],
        columns=["condition", "track", "dose", "stops"],
    )
    rows = summary.assign(group=summary.groupby(GROUP, sort=False).ngroup()).merge(steps)
    rows["order"] = rows.groupby("measure", sort=False).ngroup()
    rows["measure"] = rows["measure"].mask(rows["stops"] & (rows["measure"] == "new_failure"), FAILED_BY_STEP)
    return rows.sort_values(["group", "track", "order", "dose"], ignore_index=True)


def first_doses(study: Study, measures: Iterable[Measure], margin: float) -> tuple[pd.DataFrame, Floats]:
    """Labels, and (row, sample): the least tested dose that adds the margin, infinite if none does."""
    by_name = {measure.name: measure for measure in measures}
    groups = reported_groups(study)
    labels, doses = [], []
    for track in study.design.tracks:
        added = _added(study, track, by_name, groups.members)
        reached = added >= margin
        first = np.where(reached.any(axis=1), np.take(track.doses, reached.argmax(axis=1)), np.inf)
        doses.append(np.where(np.isnan(added).all(axis=1), np.nan, first))
        labels.append(groups.labels.assign(track=track.name, margin=margin))
    return pd.concat(labels, ignore_index=True), np.vstack(doses)


def _added(study: Study, track: Track, by_name: dict[str, Measure], members: Floats) -> Floats:
    rate = by_name[study.outcome.named("new_failure")]
    names = [study.design.conditions[step] for step in track.steps]
    if not (beyond := headline(study)):
        return rate.of(names).pooled(members)
    if not track.stops:
        return by_name[beyond].of(names).pooled(members)
    failed = rate.of(names)
    background = rate.of([f"({study.design.reference})"])
    most = most_from_background(ratio(background.numerator, background.denominator), len(names))
    weight = np.where(np.isnan(most), 0, failed.denominator)
    excess = (weight > 0) * failed.numerator - weight * filled(most)
    return Measure("", names, excess, weight, failed.defined).pooled(members)


def most_from_background(rate: Floats, steps: int) -> Floats:
    """The chance of a failure among k background calls, along axis 1. It is greatest if they are independent."""
    return 1 - (1 - rate) ** np.arange(1, steps + 1)[:, None]


def describe_doses(samples: Floats) -> dict[str, Floats]:
    """Quantiles are tested doses, and are NaN where they lie beyond the last."""
    ordered = np.sort(samples)
    count = (~np.isnan(samples)).sum(axis=1)
    described = {"p_reached": ratio(np.isfinite(samples).sum(axis=1), count)}
    for name, level in zip(("dose", "lower", "upper"), (0.5, *INTERVAL), strict=True):
        at = ordered[np.arange(len(ordered)), np.maximum(np.ceil(level * count).astype(int) - 1, 0)]
        described[name] = np.where(np.isfinite(at), at, np.nan)
    return described


def split_by_level(rows: pd.DataFrame, columns: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows by model and benchmark, and those by the levels of factors."""
    plain = rows["factor"] == ALL
    return (
        rows.loc[plain, ["model", "benchmark", *columns]].reset_index(drop=True),
        rows.loc[~plain, ["factor", "level", "model", *columns]].reset_index(drop=True),
    )
