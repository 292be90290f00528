"""Whether one prompt loses more of its calls than the others, as an edit does that makes a model refuse."""

import math

import numpy as np
import pandas as pd

from refcal_bayes.checks.check import Check
from refcal_bayes.checks.doubts import FALSE_ALARMS, Conclusions
from refcal_bayes.errors import listed
from refcal_bayes.measures.groups import concluding_groups
from refcal_bayes.measures.roles import headline, main_measure, net_measure
from refcal_bayes.measures.summary import summarise_observed
from refcal_bayes.outcomes.design import RANDOM, WRONG, Declared
from refcal_bayes.outcomes.gaps import missing_as_wrong, missing_counts
from refcal_bayes.outcomes.pairing import make_study
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL, PROMPT, REPEAT

_NAME = "missing_calls"


def missing_calls(conclusions: Conclusions) -> Check:
    study = conclusions.study
    if study.design.missing == WRONG:
        return Check(_NAME, "pass", f"{study.counted_wrong:,} missing calls count as wrong, as declared.")
    table = _without_lost(study)
    counts = _counts(table, study.design)
    overall = counts[counts["model"] == ALL].sum(numeric_only=True)
    if not overall["missing"]:
        return Check(_NAME, "pass", "No call that was due lacks a verdict.")
    amount = f"{overall['missing']:,} of {overall['calls']:,} calls are missing"
    if study.design.missing == RANDOM:
        return Check(_NAME, "pass", f"{amount}, at random as declared.")
    if (uneven := _uneven(counts)).empty:
        return Check(_NAME, "pass", f"{amount}, and no condition lacks credibly more than the others.")
    worst = uneven.iloc[0]
    place = listed([worst["condition"]]) + f" for {listed([worst['model']])}" * (worst["model"] != ALL)
    others = [name for name in uneven["condition"].unique() if name != worst["condition"]]
    cause = (
        f"{worst['missing']:,} of {worst['calls']:,} calls ({worst['missing'] / worst['calls']:.1%}) are missing under "
        f"{place}, against {worst['elsewhere']:.1%} elsewhere{f'; more are under {listed(others, 3)}' * bool(others)}."
    )
    mend = "Pass --missing wrong if the prompt caused them, as with refusals, or --missing random if it did not."
    mend += " If the absent rows were never meant to be asked, pass --sampled." * bool(uneven["absent"].any())
    return conclusions.verdict_on(
        _NAME, _as_wrong(table, study.design), cause, "With missing calls taken as wrong", mend
    )


def missing_table(conclusions: Conclusions) -> pd.DataFrame:
    study = conclusions.study
    if not (counts := _counts(study.table, study.design))["missing"].any():
        return pd.DataFrame()
    names = dict.fromkeys(filter(None, [net_measure(study), headline(study) or main_measure(study)]))
    tables = []
    for version, column in ((study, "observed"), (_as_wrong(study.table, study.design), "if_wrong")):
        rows = summarise_observed(version, concluding_groups(version), conclusions.settings.applied_only)
        rows = rows[rows["measure"].isin(list(names))].set_index(["model", "condition", "measure"])
        tables.append(rows["observed"].rename(column))
    estimates = pd.concat(tables, axis=1).reset_index()
    return counts.drop(columns=["family", "missing"]).merge(estimates, how="left")


def _without_lost(study: Study) -> pd.DataFrame:
    """What is wholly lost has a check of its own."""
    table = study.table
    is_lost = table["model"].isin(study.lost_models) | table["condition"].isin(study.lost_conditions)
    return table if is_lost.all() else table[~is_lost]


def _as_wrong(table: pd.DataFrame, declared: Declared) -> Study:
    return make_study(missing_as_wrong(table, declared), declared)


def _counts(table: pd.DataFrame, declared: Declared) -> pd.DataFrame:
    """Pooled, and for each model if there are several."""
    counts = missing_counts(table, declared).astype({"model": str, "condition": str})
    counts["missing"] = counts["empty"] + counts["absent"]
    pooled = counts.groupby(["condition", "family"], observed=True, sort=False).sum(numeric_only=True).reset_index()
    by_model = [counts] if counts["model"].nunique() > 1 else []
    return pd.concat([pooled.assign(model=ALL)[counts.columns], *by_model], ignore_index=True)


def _uneven(counts: pd.DataFrame) -> pd.DataFrame:
    """Each condition is held against the other families, so that edits which are all refused cannot hide each other.

    A repeat sends the baseline's prompt, so the prompt cannot be why it alone is missing.
    """
    counts = counts[counts["family"] != REPEAT]
    sizes = ["missing", "calls"]
    of_model, of_family = (
        counts.groupby(key, observed=True)[sizes].transform("sum") for key in (["model"], ["model", "family"])
    )
    others = of_model - of_family.mask(counts["family"] == PROMPT, counts[sizes], axis=0)
    chance = [_chance_of_so_many(*row) for row in np.hstack([counts[sizes], others]).tolist()]
    tested = counts.assign(chance=chance, elsewhere=others["missing"] / others["calls"])
    return tested[tested["chance"] < FALSE_ALARMS / max(len(tested), 1)].sort_values("chance", kind="stable")


def _chance_of_so_many(missing: int, calls: int, other_missing: int, other_calls: int) -> float:
    """Fisher's exact test, one-sided. The terms fall off faster than geometrically, which bounds their sum."""
    if missing * other_calls <= other_missing * calls:
        return 1.0

    def log_ways(total: int, chosen: int) -> float:
        return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)

    first = log_ways(calls, missing) + log_ways(other_calls, other_missing)
    first -= log_ways(calls + other_calls, missing + other_missing)
    decay = (calls - missing) * other_missing / ((missing + 1) * (other_calls - other_missing + 1))
    return min(math.exp(first) / (1 - decay), 1.0)
