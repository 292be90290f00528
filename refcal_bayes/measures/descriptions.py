"""What the data say without a model: how often models agree, what goes with a flip, and the spread of scores."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Floats, ratio, sum_by
from refcal_bayes.measures.observed import once, resampled, weighted_sums
from refcal_bayes.measures.summary import INTERVAL, quantiles
from refcal_bayes.outcomes.clusters import cluster_numbers
from refcal_bayes.outcomes.pairing import baseline_rows
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import (
    ALL,
    BASELINE,
    FEATURE,
    FORMAT,
    PERTURBATION,
    REPEAT,
    call_key,
    columns_of,
    is_unedited,
    pair_key,
)
from refcal_bayes.spec import Analysis

ACROSS = "(across)"
_ITEM = ["benchmark", "item_id"]


def model_agreement(study: Study, settings: Analysis) -> pd.DataFrame:
    """The share of item-condition pairs on which all models are right or all wrong, beside that under repeats.

    A pair counts if every model of its arm has a verdict. Across arms, each model in each arm is one voice.
    """
    if not study.outcome.is_binary or len(study.models) < 2 or not (study.design.tracks or study.design.arms):
        return pd.DataFrame()
    calls = _with_carried_failures(study)
    voice = calls.groupby(["model", *study.design.arms], observed=True).ngroup()
    calls = calls.assign(track=_groups(calls), voice=voice)
    parts = [(ALL, calls)]
    if study.design.arms:
        arms = calls.groupby(list(study.design.arms), observed=True)
        parts = [(" / ".join(map(str, levels)), arm_calls) for levels, arm_calls in arms]
        parts.append((ACROSS, calls))
    rows = []
    for arm, arm_calls in parts:
        if arm_calls["voice"].nunique() < 2:
            continue
        item = [*_ITEM, *arm_calls.columns.intersection(["cluster"])]
        votes = arm_calls.groupby([*item, "track", "condition", "run"], observed=True)["value"].agg(["size", "sum"])
        votes = votes.reset_index().merge(
            arm_calls.groupby("benchmark", observed=True)["voice"].nunique().reset_index()
        )
        votes = votes[(votes["size"] == votes["voice"]) & (votes["voice"] > 1)]
        if votes.empty:
            continue
        names = list(votes["track"].unique())
        values = np.column_stack([votes["sum"] % votes["size"] == 0, np.ones(len(votes))])
        sums = _clustered_sums(votes, pd.Index(names).get_indexer(pd.Index(votes["track"])), values, settings)
        share = ratio(sums[:, 0], sums[:, 1])
        reference = share[names.index(f"({REPEAT})")] if f"({REPEAT})" in names else np.nan * share[0]
        labels = {"arm": arm, "track": names, "models": arm_calls["voice"].nunique(), "n": sums[:, 1, 0].astype(int)}
        rows.append(pd.DataFrame(labels | _interval("agreement", share) | _interval("less_repeats", share - reference)))
    if not rows:
        return pd.DataFrame()
    table = pd.concat(rows, ignore_index=True)
    return table.sort_values(["arm", "track"], key=lambda names: names == ACROSS if names.name == "arm" else names)


def flip_predictors(study: Study, settings: Analysis) -> pd.DataFrame:
    """Cohen's d of each feature between the perturbed answers that flipped, either way, and those that did not."""
    if (
        not study.outcome.is_binary
        or not study.design.has_baseline
        or not (features := columns_of(study.table, FEATURE))
    ):
        return pd.DataFrame()
    table = study.table
    lead = baseline_rows(study.table, study.table["value"].notna())
    calls = table.assign(flipped=table["value"] != table["value"].to_numpy()[lead])
    calls = calls[(lead >= 0) & table["value"].notna() & (table["family"] == PERTURBATION) & ~is_unedited(table)]
    rows = []
    for feature in features:
        measured = calls.dropna(subset=feature)
        if measured.empty:
            continue
        group, names = pd.factorize(_groups(measured))
        powers = (measured[feature] - measured[feature].mean()).to_numpy()[:, None] ** np.arange(3)
        flipped = measured["flipped"].to_numpy()[:, None]
        sums = _clustered_sums(measured, group, np.hstack([powers * flipped, powers * ~flipped]), settings)
        sums = np.concatenate([sums.sum(axis=0, keepdims=True), sums])
        counts = {"flipped": sums[:, 0, 0].astype(int), "unflipped": sums[:, 3, 0].astype(int)}
        labels = {"feature": feature.removeprefix(FEATURE), "track": [ALL, *names]}
        rows.append(pd.DataFrame(labels | counts | _interval("cohens_d", _cohens_d(*sums.swapaxes(0, 1)))))
    return pd.concat(rows, ignore_index=True) if rows else pd.DataFrame()


def _cohens_d(n1: Floats, sum1: Floats, squares1: Floats, n0: Floats, sum0: Floats, squares0: Floats) -> Floats:
    within = squares1 - ratio(sum1**2, n1) + squares0 - ratio(sum0**2, n0)
    varies = (within > 1e-9 * (squares1 + squares0)) & (n1 > 1) & (n0 > 1)
    return ratio(ratio(sum1, n1) - ratio(sum0, n0), np.sqrt(ratio(within * varies, np.maximum(n1 + n0 - 2, 0))))


def score_spreads(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """The mean and SD of each score, by model and condition."""
    spreads = table.groupby(["model", "condition"], observed=True, sort=False)[list(columns)].agg(
        ["count", "mean", "std"]
    )
    long = (
        pd.DataFrame(spreads.rename_axis(columns=["metric", ""]).stack("metric"))
        .reset_index()
        .rename_axis(columns=None)
    )
    return long.rename(columns={"count": "n", "std": "sd"})


def _groups(calls: pd.DataFrame) -> pd.Series:
    """Each call's track, or for one outside any track its background family or its own condition."""
    names = calls["condition"].astype(str).mask(calls["family"] == FORMAT, f"({FORMAT})")
    names = names.mask(calls["family"] == REPEAT, f"({REPEAT})").mask(calls["family"] == BASELINE, f"({BASELINE})")
    rerun = (calls["family"] == BASELINE) & calls.duplicated([*pair_key(calls), "condition"])
    names = names.mask(rerun, f"({REPEAT})")
    return names.mask(calls["track"] != "", calls["track"].astype(str)) if "track" in calls else names


def _with_carried_failures(study: Study) -> pd.DataFrame:
    """The calls with a verdict. Where a track stops, an answer stays wrong at the later steps."""
    calls = study.table[study.table["value"].notna()]

    def carried() -> Iterator[pd.DataFrame]:
        for track in (track for track in study.design.tracks if track.stops):
            failed = calls[(calls["track"] == track.name) & (calls["value"] == 0)]
            for step, dose in zip(track.steps, track.doses, strict=True):
                yield failed[failed["dose"] < dose].assign(condition=study.design.conditions[step])

    return pd.concat([calls, *carried()], ignore_index=True).drop_duplicates(call_key(calls), keep="last")


def _clustered_sums(rows: pd.DataFrame, group: np.ndarray, values: Floats, settings: Analysis) -> Floats:
    """(group, column, sample): the sums as observed, then under resamples of the clusters within each benchmark."""
    n_groups = group.max() + 1
    weights = resampled(settings.resamples, settings.seed)
    item_codes = rows["item_id"].cat.codes.to_numpy()
    total = np.zeros(())
    for positions in rows.groupby("benchmark", observed=True).indices.values():
        items, first, item = np.unique(item_codes[positions], return_index=True, return_inverse=True)
        totals = sum_by(item * n_groups + group[positions], values[positions], len(items) * n_groups)
        by_item = totals.reshape(len(items), n_groups, -1)
        cluster = cluster_numbers(rows.take(np.asarray(positions)[first]))
        total = total + weighted_sums(by_item, cluster, once, weights)
    return total


def _interval(name: str, samples: Floats) -> dict[str, Floats]:
    lower, upper = (np.where(np.isnan(samples[:, 0]), np.nan, limit) for limit in quantiles(samples[:, 1:], INTERVAL))
    return {name: samples[:, 0], f"{name}_lower": lower, f"{name}_upper": upper}
