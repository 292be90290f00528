"""Tables as plain text cells, which the terminal, HTML and LaTeX each escape and lay out."""

from collections.abc import Sequence

import pandas as pd

from refcal_bayes.measures.groups import group_by
from refcal_bayes.measures.roles import main_conditions, net_measure
from refcal_bayes.outcomes.outcome import FAILURE
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL, ALL_PROMPTS, FORMAT, REPEAT
from refcal_bayes.reporting.console import TextTable
from refcal_bayes.reporting.directions import shown_reading
from refcal_bayes.reporting.lookup import Lookup
from refcal_bayes.reporting.wording import (
    condition_name,
    group_name,
)
from refcal_bayes.results.fit import Fit
from refcal_bayes.results.report import Report

SHOW_APPLIED_BELOW = 0.95
_MOST_COLUMNS = 5  # of intervals, across a page


def level_name(study: Study) -> str:
    label = study.words.label(study.outcome.named("accuracy"))
    return label[0].lower() + label[1:]


def rate_name(study: Study) -> str:
    return study.words.label(study.outcome.named("new_failure"))


def interval_note(result: Report) -> str:
    estimates = "Posterior means with 95% credible" if isinstance(result, Fit) else "Observed values with 95% bootstrap"
    units = "in percentage points"
    if result.study.outcome.is_rating:
        units = "in units of the scale for ratings and shifts, and else in percent"
    scope = " Edited items only." if result.spec.analysis.applied_only else ""
    allowance = "" if isinstance(result, Fit) else " Readings widen them for a few unseen flips."
    return f"{estimates} intervals, {units}.{scope}{allowance}"


def shown_conditions(lookup: Lookup, conditions: Sequence[str] = ()) -> list[str]:
    """The background families, then these conditions or else the main ones."""
    families = [f"({family})" for family in (REPEAT, FORMAT) if family in lookup.study.design.families]
    return (
        list(dict.fromkeys([*families, *(conditions or main_conditions(lookup.study))]))
        if lookup.study.design.conditions
        else []
    )


def accuracy_table(lookup: Lookup) -> TextTable:
    """A row for each condition and a column for each model, or where models are many, the other way round."""
    study = lookup.study
    conditions = [
        study.design.baseline or ALL_PROMPTS,
        *shown_conditions(lookup, [*study.design.names_in(FORMAT), *main_conditions(study)]),
    ]
    conditions = list(dict.fromkeys(conditions)) if study.outcome.has_accuracy else []
    models = [*study.models, ALL] if len(study.models) > 1 else list(study.models)
    cells = [[lookup.text(condition, "accuracy", model) for model in models] for condition in conditions]
    corner = "Condition"
    down = list(map(condition_name, conditions))
    across = [group_name(model, "model") for model in models]
    if len(models) > _MOST_COLUMNS >= len(conditions) > 0:
        corner, down, across, cells = "Model", across, down, [list(column) for column in zip(*cells, strict=True)]
    rows = [[name, *row] for name, row in zip(down, cells, strict=True)]
    if len(across) > _MOST_COLUMNS:
        rows = [
            [model, name, row[at]] for at, model in enumerate(across) for name, row in zip(down, cells, strict=True)
        ]
        header, numeric = ["Model", corner, study.words.label(study.outcome.named("accuracy"))], range(2, 3)
    else:
        header, numeric = [corner, *across], range(1, 1 + len(across))
    title = f"{study.words.label(study.outcome.named('accuracy'))} by model and condition"
    return TextTable(title, header, rows * bool(conditions), numeric, interval_note(lookup.result))


def masking_table(lookup: Lookup) -> TextTable:
    outcome = lookup.study.outcome
    names = [outcome.named(name) for name in ("new_failure", "recovery", "net_change", "masked_share")]
    names = list(dict.fromkeys([*names, str(net_measure(lookup.study))]))  # which the reading rests on
    shown = shown_conditions(lookup) if lookup.study.design.has_masking else []
    rows = [
        [condition_name(name), shown_reading(lookup, name), *(lookup.text(name, measure) for measure in names)]
        for name in shown
    ]
    meaning = lookup.study.words.masking_note
    note = f"{interval_note(lookup.result)} {meaning}{', as a posterior median' * isinstance(lookup.result, Fit)}."
    return TextTable(
        "What the net change hides",
        ["Condition", "Reading", *map(lookup.study.words.label, names)],
        rows,
        range(2, 2 + len(names)),
        note,
    )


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
    columns = {"Items": items, study.words.denominator: right, "Paired calls": calls, "Missing calls": missing}
    if not study.design.has_baseline:
        columns = {"Items": items, "Calls": calls, "Missing calls": missing}
    columns.pop("", None)
    rows = [
        [model, benchmark, *(f"{value:,.0f}" for value in row)]
        for (model, benchmark, *_), *row in zip(groups.labels.to_numpy(), *columns.values(), strict=True)
    ]
    header = ["Model", "Benchmark", *columns]
    return TextTable(
        "Denominators",
        header,
        rows,
        range(2, len(header)),
        "A call is missing where an item has no verdict under a condition.",
    )


def checks_table(checks: pd.DataFrame) -> TextTable:
    return TextTable("Checks", ["Check", "Status", "Detail"], checks.to_numpy().tolist())
