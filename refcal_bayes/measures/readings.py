"""What an edit did, in a word: from its net effect on accuracy, and from the flips that it adds each way."""

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Array
from refcal_bayes.measures.roles import APPLIED, BEYOND, companions, reading_measure
from refcal_bayes.measures.verdicts import ADAPTS, ADDS, HARMS, HELPS, NEAR, STALE, UNCLEAR, WITHIN, Rule, verdict
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ADAPT, AMBIGUOUS
from refcal_bayes.spec import Analysis

CHURNS, NO_CHANGE = "churns", "no change"
DRIFTS, CHANGES = "adds drift", "changes answers"
FAULTS = (HARMS, DRIFTS, STALE)
STATISTICS = ["mean", "sd", "lower", "upper"]
_ROLES = ("net", "recovery")
_PLACE = ["model", "benchmark", "factor", "level", "condition"]


def with_companions(study: Study, rows: pd.DataFrame, measure: str) -> pd.DataFrame:
    """The rows of a measure, with the statistics of its companions as `net_mean`, `recovery_lower` and so on."""
    of_measure = rows[rows["measure"] == measure]
    named = companions(study, measure)
    for role in _ROLES:
        values = _beside(of_measure, rows, named.get(role, ""))
        of_measure = of_measure.join(values.add_prefix(f"{role}_"))
    return of_measure


def read(rows: pd.DataFrame, rule: Rule) -> pd.Series:
    """For rows with their companions. Nothing is read from the exact zero of an edit that never applied."""
    is_attributed = rows["measure"].str.startswith(BEYOND).to_numpy()
    added = verdict(rows["lower"].to_numpy(), rows["upper"].to_numpy(), rule.rope)
    net = _net_reading(rows, rule)
    plain = np.select(
        [
            ~is_attributed | np.isin(net, [HARMS, HELPS]),
            (added == ADDS) & (rows["recovery_lower"] > 0),
            (net == NO_CHANGE) & (rows["upper"] <= rule.rope),
        ],
        [net, CHURNS, WITHIN],
        UNCLEAR,
    )
    words = [
        _worded(reading, flips_verdict if attributed else None, rule, condition)
        for reading, flips_verdict, attributed, condition in zip(
            plain.tolist(), added.tolist(), is_attributed, rows["condition"], strict=True
        )
    ]
    is_known = np.where(is_attributed, rows["sd"] > 0, rows["net_sd"] > 0)
    return pd.Series(words, rows.index, "str").where(is_known)


def readings(study: Study, rows: pd.DataFrame, rule: Rule) -> pd.DataFrame:
    """The columns `reading` and `stands_out` for a summary. An estimate with no answers of its own gets neither."""
    informed = rows[rows["n"] > 0]
    parts = []
    for suffix in ("", APPLIED):
        judged = with_companions(study, informed, reading_measure(study) + suffix)
        reading = read(judged, rule)
        parts.append(
            pd.DataFrame({"reading": reading, "stands_out": _stands_out(judged, informed, reading, suffix, rule)})
        )
    return pd.concat(parts).reindex(rows.index)


def data_intervals(study: Study, rows: pd.DataFrame, settings: Analysis) -> pd.DataFrame:
    """The bootstrap's columns under the posterior's names, for a reading.

    A few flips, or none, leave the bootstrap far too sure. So its limits also allow for some that it has not seen.
    """
    point = rows["observed"]
    span = rows["measure"].map({name: study.outcome.unit(name).span for name in rows["measure"].unique()})
    reach = settings.unseen_flips * span / rows["n"].where(rows["n"] > 0)
    never_applied = [
        study.design.conditions[index] for index in np.flatnonzero((study.calls == study.unedited_calls).all(axis=0))
    ]
    reach = reach.mask(rows["condition"].isin(never_applied), 0)
    below, above = (np.hypot(rows[limit] - point, reach) for limit in ("boot_lower", "boot_upper"))
    return rows.assign(mean=point, sd=np.hypot(rows["boot_sd"], reach / 2), lower=point - below, upper=point + above)


def _net_reading(rows: pd.DataFrame, rule: Rule) -> Array:
    mean, lower, upper = (rows[f"net_{name}"] for name in ("mean", "lower", "upper"))
    rope = rule.net_rope
    return np.select(
        [(lower >= -rope) & (upper <= rope), (upper < 0) & (mean < -rope), (lower > 0) & (mean > rope)],
        [NO_CHANGE, *(HARMS, HELPS)[:: rule.outcome.sign]],
        UNCLEAR,
    )


def _worded(reading: str, added: str | None, rule: Rule, condition: str) -> str:
    """Where answers should change, or have no accuracy, what counts is whether more of them do."""
    expectation = rule.expectations.get(condition)
    if added and (expectation == ADAPT or not rule.outcome.has_accuracy):
        return rule.words(added, condition)
    if expectation == ADAPT:
        return {HARMS: ADAPTS, UNCLEAR: UNCLEAR}.get(reading, STALE)
    if expectation == AMBIGUOUS and (reading in (HARMS, HELPS) or added == ADDS):
        return CHANGES
    if reading == NO_CHANGE and not rule.design.has_baseline:
        return NEAR
    return dict(zip((HARMS, HELPS), rule.ways, strict=True)).get(reading, reading)


def _stands_out(judged: pd.DataFrame, rows: pd.DataFrame, reading: pd.Series, suffix: str, rule: Rule) -> pd.Series:
    """From a new format: in new failures, or for harm and help, also in accuracy."""
    flips, net = (_beside(judged, rows, f"{prefix}beyond_new_format{suffix}") for prefix in ("", "net_"))
    fewer = (flips["upper"] < 0) & (reading != rule.ways[0])
    differs = (flips["lower"] > 0) | fewer
    falls, rises = rule.ways[:: rule.outcome.sign]
    differs |= ((reading == falls) & (net["upper"] < 0)) | ((reading == rises) & (net["lower"] > 0))
    return differs.map({True: "yes", False: "no"}).where(flips["mean"].notna() & reading.notna()).astype("str")


def _beside(places: pd.DataFrame, rows: pd.DataFrame, measure: str) -> pd.DataFrame:
    """The statistics of another measure, at these places."""
    other = rows.loc[rows["measure"] == measure, [*_PLACE, *STATISTICS]]
    return places[_PLACE].merge(other, how="left")[STATISTICS].set_axis(places.index)
