"""The tables that only some designs have: doses, expectations, factors, agreement, features and scores."""

from typing import Any

import pandas as pd

from refcal_bayes.measures.roles import ADAPTING, headline, main_conditions, net_measure
from refcal_bayes.outcomes.table import ALL, ALL_PROMPTS
from refcal_bayes.outcomes.units import NO_VALUE
from refcal_bayes.reporting.console import TextTable
from refcal_bayes.reporting.directions import shown_reading
from refcal_bayes.reporting.lookup import Lookup
from refcal_bayes.reporting.tables import interval_note
from refcal_bayes.reporting.trials import trials_table
from refcal_bayes.reporting.wording import condition_name, group_name, points, with_interval
from refcal_bayes.results.fit import Fit

NAMES = (
    *("doses", "thresholds", "selective_robustness", "contrasts", "model_agreement", "flip_predictors", "scores"),
    "consistency",
)
STOPPED_NOTE = (
    "A track that stops at the first failure gives the share failed by each step. That has no single reference, "
    "since an answer has had several chances to fail."
)


def design_tables(lookup: Lookup) -> dict[str, TextTable]:
    makers = (_doses, _thresholds, _selective_robustness, _contrasts, _agreement, _predictors, _scores, trials_table)
    tables = {name: make(lookup) for name, make in zip(NAMES, makers, strict=True)}
    return {name: table for name, table in tables.items() if table.rows}


def _records(table: pd.DataFrame, **wanted: str) -> list[dict[Any, Any]]:
    return [row for row in table.to_dict("records") if all(row[name] == value for name, value in wanted.items())]


def _models(lookup: Lookup) -> list[str]:
    return [ALL, *lookup.study.models] if len(lookup.study.models) > 1 else [ALL]


def _doses(lookup: Lookup) -> TextTable:
    study, beyond = lookup.study, headline(lookup.study)
    names = list(filter(None, [net_measure(study), study.outcome.named("new_failure"), "step_change", beyond]))
    rows = [
        [
            track.name + " (failed by)" * track.stops,
            f"{dose:g}",
            shown_reading(lookup, study.design.conditions[step]),
            *(lookup.text(study.design.conditions[step], name) for name in names),
        ]
        for track in study.design.tracks
        for step, dose in zip(track.steps, track.doses, strict=True)
    ]
    note = (
        f"{interval_note(lookup.result)} The first step's change is from the {'background' if beyond else 'baseline'}."
    )
    note += f" {STOPPED_NOTE}" * any(track.stops for track in study.design.tracks)
    header = ["Track", "Dose", "Reading", *map(lookup.study.words.label, names)]
    return TextTable("Dose response, pooled", header, rows, (1, *range(3, len(header))), note)


def dose_text(row: dict[Any, Any]) -> str:
    dose, lower, upper = ("none" if pd.isna(row[name]) else f"{row[name]:g}" for name in ("dose", "lower", "upper"))
    return f"{dose} [{lower}, {upper}]"


def _thresholds(lookup: Lookup) -> TextTable:
    result, models = lookup.result, _models(lookup)
    found = [row for row in _records(result.dose_thresholds, benchmark=ALL) if row["model"] in models]
    rows = [
        [row["track"], group_name(row["model"], "model"), dose_text(row), f"{row['p_reached']:.2f}"] for row in found
    ]
    title = f"The first dose to add {points(result.spec.analysis.margin)} points"
    title = title if headline(lookup.study) else f"{title.replace('add', 'reach')}, background included"
    note = "Median and 95% interval over the tested doses. “None” lies beyond the last."
    if headline(lookup.study) and any(track.stops for track in lookup.study.design.tracks):
        note += " Where a track stops, step k is held against k independent background calls, which errs late."
    return TextTable(title, ["Track", "Model", "Dose", "P(reached)"], rows, (2, 3), note)


def _selective_robustness(lookup: Lookup) -> TextTable:
    rows = [
        [group_name(model, "model"), lookup.text(ADAPTING, "selective_robustness", model)]
        for model in _models(lookup)
        if lookup.row(ADAPTING, "selective_robustness", model)
    ]
    note = f"{interval_note(lookup.result)} Changes under edits that matter, less those under edits to be ignored."
    return TextTable("Selective robustness", ["Model", "Difference"], rows, (1,), note)


def main_contrasts(lookup: Lookup) -> list[dict[Any, Any]]:
    """Pooled over models: baseline accuracy, and the rates of the main conditions."""
    study, named = lookup.study, lookup.study.outcome.named
    shown = {
        (study.design.baseline or ALL_PROMPTS, named("accuracy")),
        *((name, named("new_failure")) for name in main_conditions(study)),
    }
    return [row for row in _records(lookup.result.contrasts, model=ALL) if (row["condition"], row["measure"]) in shown]


def _contrasts(lookup: Lookup) -> TextTable:
    unit = lookup.study.outcome.unit
    columns = [
        lookup.result.point_and_interval,
        *[("observed", "boot_lower", "boot_upper")] * isinstance(lookup.result, Fit),
    ]
    rows = [
        [
            f"{row['first']} less {row['second']}",
            condition_name(row["condition"]),
            lookup.study.words.label(row["measure"]),
            *(unit(row["measure"]).with_interval([row[name] for name in names], signed=True) for names in columns),
        ]
        for row in main_contrasts(lookup)
    ]
    header = ["Levels", "Condition", "Measure", "Difference", "Bootstrap"][: 3 + len(columns)]
    note = f"{interval_note(lookup.result)} Only the models that have both levels count."
    return TextTable("Contrasts between levels", header, rows, range(3, len(header)), note)


def _limits(row: dict[Any, Any], name: str) -> list[float]:
    return [row[name], row[f"{name}_lower"], row[f"{name}_upper"]]


def _agreement(lookup: Lookup) -> TextTable:
    rows = [
        [
            {ALL: NO_VALUE, "(across)": "Across arms"}.get(row["arm"], row["arm"]),
            condition_name(row["track"]),
            with_interval(_limits(row, "agreement")),
            with_interval(_limits(row, "less_repeats"), signed=True) if row["track"] != "(repeat)" else "",
        ]
        for row in _records(lookup.result.model_agreement)
    ]
    note = "The share of item-condition pairs with all models right or all wrong, with 95% bootstrap intervals."
    return TextTable("Agreement between models", ["Arm", "Track", "All agree (%)", "Less repeats"], rows, (2, 3), note)


def _predictors(lookup: Lookup) -> TextTable:
    def interval(d: float, lower: float, upper: float) -> str:
        return f"{d:+z.2f} [{lower:z.2f}, {upper:z.2f}]".replace("-", "−")

    rows = [
        [row["feature"], group_name(row["track"], "edit"), interval(*_limits(row, "cohens_d")), f"{row['flipped']:,}"]
        for row in _records(lookup.result.flip_predictors)
        if pd.notna(row["cohens_d"])
    ]
    note = (
        "Flipped less unflipped answers, with 95% bootstrap intervals. "
        "This is association: features go together with the dose and with each other."
    )
    return TextTable("What goes with a flip", ["Feature", "Edits", "Cohen's d", "Flips"], rows, (2, 3), note)


def _scores(lookup: Lookup) -> TextTable:
    return spreads_table(lookup.result.score_spreads)


def spreads_table(spreads: pd.DataFrame) -> TextTable:
    metrics = list(dict.fromkeys(spreads.get("metric", [])))
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for row in _records(spreads):
        text = f"{row['mean']:z.3f}" + f" ± {row['sd']:.3f}" * pd.notna(row["sd"]) if row["n"] else NO_VALUE
        rows.setdefault((row["model"], row["condition"]), {})[row["metric"]] = text.replace("-", "−")
    cells = [[*key, *(by_metric.get(metric, NO_VALUE) for metric in metrics)] for key, by_metric in rows.items()]
    note = "Over calls, as observed. The SD is the spread of single scores, and not the uncertainty of their mean."
    return TextTable("Scores, mean ± SD", ["Model", "Condition", *metrics], cells, range(2, 2 + len(metrics)), note)
