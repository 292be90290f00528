"""Any outcomes become the one clean table, or an error that lists their faults."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from refcal_bayes.errors import InputError, chosen
from refcal_bayes.outcomes.clusters import groupings
from refcal_bayes.outcomes.columns import (
    OTHER,
    Outcomes,
    gather_text,
    refuse_oversize,
)
from refcal_bayes.outcomes.faults import Faults
from refcal_bayes.outcomes.gaps import failed_calls
from refcal_bayes.outcomes.labels import read_labels
from refcal_bayes.outcomes.layout import Layout
from refcal_bayes.outcomes.meaning import outcome_of
from refcal_bayes.outcomes.outcome import UNBOUNDED, Outcome
from refcal_bayes.outcomes.stopping import refuse_gaps
from refcal_bayes.outcomes.table import (
    BASELINE,
    FACTOR,
    FAMILIES,
    FEATURE,
    GROUPING,
    columns_of,
    in_call_order,
    of_each_item,
    pair_key,
    tidied,
)
from refcal_bayes.outcomes.value_faults import value_faults
from refcal_bayes.outcomes.values import as_text, in_order, numbers
from refcal_bayes.outcomes.versions import as_changes

_ROUNDING = 1e-6  # by which a computed score may miss 0 or 1


def clean_table(outcomes: Outcomes, layout: Layout) -> tuple[pd.DataFrame, Outcome]:
    """The calls, and what their `value` is."""
    column = layout.outcome_column
    if column in UNBOUNDED:
        raise InputError(f"{column} has no upper bound, so it is only described. Choose a score between 0 and 1.")
    text = select(gather_text(outcomes, layout), layout.models, layout.benchmarks)
    refuse_oversize(text)
    row_labels = text.index
    text = text.reset_index(drop=True)
    table = read_labels(text, layout)
    table.insert(table.columns.get_loc("applied"), "value", _values(text, layout))  # type: ignore[arg-type]
    outcome = outcome_of(table["value"], layout)
    table = _without(table, layout)
    text = text.loc[table.index]
    faults = Faults(text, table, row_labels)
    _refuse(faults.found(value_faults(faults, outcome, layout.source_of("correct")), outcome.has_accuracy))
    table = table.assign(value=outcome.inner(table["value"]), **_clusters(table, text, layout))
    if layout.baseline_model:
        table = as_changes(table, layout.baseline_model)
    return tidied(table if outcome.has_accuracy else _with_implied_baselines(table)), outcome


def clean_labels(calls: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """The same for calls that have no value yet. The index holds each call's position in the given frame."""
    text = gather_text(calls.reset_index(drop=True), layout, has_values=False)
    refuse_oversize(text)
    table = read_labels(text.reset_index(drop=True), layout)
    positions = text.index
    text = text.reset_index(drop=True)
    _refuse(Faults(text, table, calls.index[positions]).found())
    return in_call_order(table.assign(**_clusters(table, text, layout)).set_axis(positions))


def _refuse(faults: list[str]) -> None:
    if faults:
        raise InputError("\n".join(faults))


def select(table: pd.DataFrame, models: Sequence[str] | None, benchmarks: Sequence[str] | None) -> pd.DataFrame:
    keep = np.ones(len(table), bool)
    for column, names in (("model", models), ("benchmark", benchmarks)):
        if names:
            keep &= table[column].isin(chosen(column, names, list(table[column].unique()))).to_numpy()
    if not keep.any():
        raise InputError("No row has both one of the chosen models and one of the chosen benchmarks.")
    return table[keep]


def _without(table: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    if not layout.without:
        return table
    dropped = table["condition"].isin(chosen("condition", layout.without, list(table["condition"].unique())))
    refuse_gaps(table, dropped, layout.stopping)
    return table[~dropped]


def _clusters(table: pd.DataFrame, text: pd.DataFrame, layout: Layout) -> dict[str, pd.Categorical]:
    """The clusters that were named. Failing those, the further columns that could name some, for the checks."""
    if "cluster" in table:
        return {"cluster": of_each_item(table, "cluster")}
    names = [] if layout.ignores_clusters else [name.removeprefix(OTHER) for name in columns_of(text, OTHER)]
    unused = {name: text[OTHER + name] for name in names if not {FACTOR + name, FEATURE + name} & set(table)}
    return {GROUPING + name: levels for name, levels in groupings(table, unused)}


def _values(text: pd.DataFrame, layout: Layout) -> pd.Series:
    values = pd.Series(numbers(text["correct"], is_rating=bool(layout.scale)))
    if layout.outcome_column != "correct" or layout.outcome_kind:
        values = values.mask(values.abs() < _ROUNDING, 0.0).mask((values - 1).abs() < _ROUNDING, 1.0)
    if OTHER + "error" in text:
        as_if_wrong = values.mask(values.notna(), 0) if layout.better or layout.scale else values
        values = values.mask(failed_calls(text[OTHER + "error"], as_if_wrong, layout.missing))
    return values


def _with_implied_baselines(table: pd.DataFrame) -> pd.DataFrame:
    """A response is identical to itself, so a table of similarities may leave out the baseline's rows."""
    is_baseline = table["family"] == BASELINE
    pair = table.groupby(pair_key(table), observed=True).ngroup()
    lacking = ~pair.isin(pair[is_baseline & table["value"].notna()]) & pair.isin(pair[table["value"].notna()])
    name = table["condition"][is_baseline].iloc[0] if is_baseline.any() else BASELINE
    added = table[lacking & ~pair.duplicated()].assign(condition=name, family=BASELINE, value=1.0, applied=0.0)
    blank: dict[str, Any] = {"prompt_hash": "", "run": "", "track": "", "dose": np.nan} | dict.fromkeys(
        columns_of(table, FEATURE), np.nan
    )
    added = added.assign(**{column: value for column, value in blank.items() if column in table})
    whole = pd.concat([table[~(lacking & is_baseline)], added], ignore_index=True)
    texts = {
        name: in_order(pd.Series(as_text(whole[name])))
        for name in ("condition", *blank)
        if whole.dtypes.get(name) in (object, "str")
    }
    return whole.assign(family=pd.Categorical(whole["family"], FAMILIES), **texts)
