"""Tables as plain text cells, which the terminal, HTML and LaTeX each escape and lay out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from refcal_bayes.measures.definitions import APPLIED, headline, is_signed, main_conditions
from refcal_bayes.measures.groups import group_by
from refcal_bayes.measures.summary import KEY
from refcal_bayes.outcomes.kinds import BINARY, DRIFT, outcome_name
from refcal_bayes.outcomes.study import FAILURE, Study
from refcal_bayes.outcomes.table import ALL, FORMAT, REPEAT
from refcal_bayes.reporting.console import TextTable
from refcal_bayes.reporting.wording import (
    NO_VALUE,
    condition_name,
    group_name,
    measure_name,
    points,
    with_interval,
)
from refcal_bayes.results.fit import Fit
from refcal_bayes.results.report import Report

SHOW_APPLIED_BELOW = 0.95


class Lookup:
    """The rows of `estimates.csv` by their key. Every number in a table or a sentence comes through here."""

    def __init__(self, result: Report) -> None:
        self.result, self.study = result, result.study
        self._rows = {
            key: place for place, key in enumerate(zip(*(result.estimates[name].tolist() for name in KEY), strict=True))
        }
        self._columns = {name: column.tolist() for name, column in result.estimates.items()}

    def row(self, condition: str, measure: str, model: str = ALL, benchmark: str = ALL) -> dict[Any, Any]:
        place = self._rows.get((model, benchmark, condition, self.study.kind.named(measure)))
        return {} if place is None else {name: column[place] for name, column in self._columns.items()}

    def values(self, condition: str, measure: str, model: str = ALL, benchmark: str = ALL) -> list[float]:
        """The point estimate and the two limits."""
        row = self.row(condition, measure, model, benchmark)
        return [row.get(column, np.nan) for column in self.result.point_and_interval]

    def text(self, condition: str, measure: str, model: str = ALL, benchmark: str = ALL) -> str:
        row = self.row(condition, measure, model, benchmark)
        text = with_interval(self.values(condition, measure, model, benchmark), is_signed(measure))
        return f"({text})" if text != NO_VALUE and row["n"] == 0 else text

    def verdict(self, condition: str, measure: str, model: str = ALL, benchmark: str = ALL) -> str:
        row = self.row(condition, measure, model, benchmark)
        return "no data" if row.get("n") == 0 else verdict if isinstance(verdict := row.get("verdict"), str) else ""


def level_name(study: Study) -> str:
    return measure_name(study.kind.named("accuracy")).lower()


def rate_name(study: Study) -> str:
    return measure_name(study.kind.named("new_failure"))


def interval_note(result: Report) -> str:
    kind = "Posterior means with 95% credible" if isinstance(result, Fit) else "Observed values with 95% bootstrap"
    scope = " Edited items only." if result.spec.analysis.applied_only else ""
    return f"{kind} intervals, in percentage points.{scope}"


def shown_conditions(lookup: Lookup, conditions: Sequence[str] = ()) -> list[str]:
    """The background families, then these conditions or else the main ones."""
    families = [f"({family})" for family in (REPEAT, FORMAT) if family in lookup.study.families]
    return (
        list(dict.fromkeys([*families, *(conditions or main_conditions(lookup.study))]))
        if lookup.study.conditions
        else []
    )


def effects_table(lookup: Lookup, model: str = ALL, benchmark: str = ALL) -> TextTable:
    """Background rates on top, then each perturbation's rate, excess and verdict."""
    study, place = lookup.study, (model, benchmark)
    has_both = REPEAT in study.families and FORMAT in study.families
    beyond = headline(study) or ("beyond_repeat" if has_both else None)
    judged = bool(beyond) and isinstance(lookup.result, Fit)

    rates = [
        study.kind.named("new_failure"),
        *["identical"]
        * bool(study.kind is DRIFT and study.conditions and lookup.row(study.conditions[0], "identical")),
    ]
    stopped = {study.conditions[step] for track in study.tracks if track.stops for step in track.steps}

    def cells(label: str, condition: str, suffix: str = "") -> list[str]:
        row = [label, *(lookup.text(condition, rate + suffix, *place) for rate in rates)]
        if beyond:
            known = lookup.row(condition, beyond + suffix, *place)
            row.append(lookup.text(condition, beyond + suffix, *place) if known else "")
            row += [lookup.verdict(condition, beyond + suffix, *place) if known else ""] * judged
        return row

    rows = []
    for condition in shown_conditions(lookup):
        if lookup.row(condition, "new_failure", *place):
            share = lookup.row(condition, "applied_share", *place).get("observed", 1)
            label = condition_name(condition) + (f" ({points(share)}% applied)" if share < 1 else "")
            rows.append(cells(label + " (failed by)" * (condition in stopped), condition))
            if share < SHOW_APPLIED_BELOW and lookup.row(condition, "new_failure" + APPLIED, *place):
                rows.append(cells(f"{condition} (edited items only)", condition, APPLIED))
    names = [*rates, *([beyond] if beyond else [])]
    header = ["Condition", *map(measure_name, names), *["Verdict"] * judged]
    name = group_name(model, "model") if benchmark == ALL else benchmark
    start = f"baseline {level_name(study)} {lookup.text(study.baseline, 'accuracy', *place)}"
    title = f"{name}: {f'drift is 1 less {outcome_name(study.table)}' if study.kind is DRIFT else start}"
    return TextTable(title, header, rows, range(1, 1 + len(names)), interval_note(lookup.result))


def effects_by(lookup: Lookup, kind: str) -> TextTable:
    """The effects tables of all models, all benchmarks or all cells, in one."""
    columns = ["model", "benchmark"] if kind == "cell" else [kind]
    rows = []
    for place in group_by(lookup.study, columns).labels.to_dict("records"):
        table = effects_table(lookup, place["model"], place["benchmark"])
        rows += [[*(place[column] for column in columns), *row] for row in table.rows]
    title = f"{rate_name(lookup.study)} by {' and '.join(columns)}"
    numeric = [index + len(columns) for index in table.numeric]
    note = table.note + " Estimates in parentheses have no answers of their own." * any(
        row[numeric[0]][0] == "(" for row in rows
    )
    return TextTable(title, [*map(str.capitalize, columns), *table.header], rows, numeric, note)


def masking_table(lookup: Lookup) -> TextTable:
    kind = lookup.study.kind
    names = [kind.named(name) for name in ("new_failure", "recovery", "net_change", "masked_share")]
    shown = shown_conditions(lookup) * (kind is not DRIFT)
    rows = [[condition_name(name), *(lookup.text(name, measure) for measure in names)] for name in shown]
    meaning = (
        "New failures are a share of the answers right at baseline, recoveries of those wrong, and the net change of "
        "all. The masked share is recoveries over new failures"
        if kind is BINARY
        else "Loss is a share of the baseline's score, and gain of what that lacked. The masked share is points "
        "gained over points lost"
    )
    note = f"{interval_note(lookup.result)} {meaning}{', as a posterior median' * isinstance(lookup.result, Fit)}."
    return TextTable("What the net change hides", ["Condition", *map(measure_name, names)], rows, range(1, 5), note)


def denominators_table(result: Report) -> TextTable:
    study = result.study
    groups = group_by(study, ["model", "benchmark"])
    items, right = (
        groups.members @ counts for counts in (study.baseline_counts.sum(axis=0), study.baseline_counts[FAILURE])
    )
    calls, missing = (
        groups.members @ study.totals(counts).sum(axis=(0, 2))
        for counts in (study.calls, (study.calls == 0) & study.is_due)
    )
    counts = np.column_stack([items, right, calls, missing])
    rows = [
        [model, benchmark, *(f"{value:,.0f}" for value in row)]
        for (model, benchmark, *_), row in zip(groups.labels.to_numpy(), counts, strict=True)
    ]
    right_name = "Right at baseline" if study.kind is BINARY else "Sum of baseline scores"
    header = ["Model", "Benchmark", "Items", right_name, "Paired calls", "Missing calls"]
    return TextTable(
        "Denominators", header, rows, range(2, 6), "A call is missing where an item has no verdict under a condition."
    )


def checks_table(checks: pd.DataFrame) -> TextTable:
    return TextTable("Checks", ["Check", "Status", "Detail"], checks.to_numpy().tolist())
