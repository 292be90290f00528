"""From the clean table to a study, in which each call stands beside its baseline."""

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Array, Bools, Ints
from refcal_bayes.errors import InputError
from refcal_bayes.outcomes.clusters import cluster_numbers, refuse_too_few
from refcal_bayes.outcomes.design import BASELINE_RUNS, Declared, Design
from refcal_bayes.outcomes.outcome import FAILURE, RECOVERY
from refcal_bayes.outcomes.settling import settle_design
from refcal_bayes.outcomes.study import Changes, Study, always_wrong
from refcal_bayes.outcomes.table import (
    BASELINE,
    FACTOR,
    GROUPING,
    columns_of,
    is_unedited,
    number_groups,
    of_each_item,
    pair_key,
)
from refcal_bayes.outcomes.tracks import past_failure

MOST_CELL_CONDITIONS = 100_000
MOST_PAIR_CONDITIONS = 200_000_000


def baseline_rows(table: pd.DataFrame, is_answered: Bools | pd.Series) -> Ints:
    """For each row, the position of its baseline, or -1. That is the first baseline run that is answered."""
    return _first_of_pair(table, (table["family"] == BASELINE) & is_answered)


def _first_of_pair(table: pd.DataFrame, among: Bools | pd.Series) -> Ints:
    pair = table.groupby(pair_key(table), observed=True).ngroup().to_numpy()
    candidates = np.flatnonzero(among)[::-1]
    first = np.full(pair.max() + 1, -1)
    first[pair[candidates]] = candidates
    return first[pair]


def make_study(table: pd.DataFrame, declared: Declared) -> Study:
    """Settle the design of these calls, and pair them."""
    baseline_row, is_paired = _find_baselines(table, declared)
    study = _paired(table, settle_design(table, declared, is_paired), baseline_row, is_paired)
    refuse_too_few(study.items, study.item_cluster)
    return study


def pair_calls(table: pd.DataFrame, design: Design) -> Study:
    """Pair calls whose design is settled."""
    return _paired(table, design, *_find_baselines(table, design))


def _find_baselines(table: pd.DataFrame, declared: Declared) -> tuple[Ints, Bools]:
    """Each row's baseline, and whether the row is a call to pair with it. An imaginary one borrows a row's labels."""
    has_value = table["value"].notna().to_numpy()
    if not declared.has_baseline:
        return _first_of_pair(table, has_value), has_value
    baseline_row = baseline_rows(table, has_value)
    if (baseline_row < 0).all():
        raise InputError("No baseline call of these models and benchmarks has a verdict.")
    return baseline_row, has_value & (baseline_row >= 0) & (baseline_row != np.arange(len(table)))


def _paired(table: pd.DataFrame, design: Design, baseline_row: Ints, is_paired: Bools) -> Study:
    values = table["value"].to_numpy()
    stratum_key = ["benchmark", "domain", *columns_of(table, FACTOR)]
    item_key = ["item_id", *table.columns.intersection(["cluster"]), *columns_of(table, GROUPING)]
    baseline_values = values if design.has_baseline else np.ones(len(table))
    pairs = _pairs(table.assign(value=baseline_values), baseline_row == np.arange(len(table)), stratum_key, item_key)
    direction = pairs["direction"].to_numpy()
    weight = pairs["weight"].to_numpy()
    model, models = _levels(pairs, ["model"])
    stratum, strata = _levels(pairs, stratum_key)
    cell, cells = _levels(pd.DataFrame({"model": model, "stratum": stratum}), ["model", "stratum"])
    item, items = _levels(pairs, ["benchmark", "domain", *item_key])
    n_conditions = len(design.conditions)
    _refuse_oversize(len(cells), len(pairs), n_conditions)

    # Each call counts for every side that its baseline has: one, unless that is a score between 0 and 1.
    pair_of_baseline = np.full((len(table), 2), -1, np.int32)
    pair_of_baseline[pairs.index, direction] = np.arange(len(pairs))
    call, side = np.nonzero(pair_of_baseline[baseline_row[is_paired]] >= 0)
    row = np.flatnonzero(is_paired)[call]
    pair = pair_of_baseline[baseline_row[row], side].astype(int)
    condition = _condition_positions(table, design)[row]

    fall = baseline_values[baseline_row[row]] - values[row]
    change = np.maximum(np.where(side == FAILURE, fall, -fall), 0)
    size = weight[pair]
    # "Failed by this step" counts every call, whether or not its step had anything to edit.
    stopping_steps = [step for track in design.tracks if track.stops for step in track.steps]
    unedited = is_unedited(table).to_numpy()[row] & ~np.isin(condition, stopping_steps)
    slot = pair * n_conditions + condition

    def total(amounts: Array, among: Bools | slice = slice(None)) -> Array:
        sums = np.bincount(slot[among], amounts[among], len(pairs) * n_conditions)
        return sums.reshape(len(pairs), n_conditions).astype(np.int32 if design.outcome.is_binary else float)

    def count_by_edit(happened: Bools) -> Array:
        return np.stack([total(size, happened & ~unedited), total(size, happened & unedited)])

    calls, flips = total(size), total(change)
    is_past = past_failure(design.tracks, always_wrong(calls, flips, direction))
    return Study(
        design=design,
        table=table,
        models=tuple(models["model"]),
        strata=_named(strata.astype(str)),
        items=items,
        item_cluster=cluster_numbers(items),
        cell_model=cells["model"].to_numpy(),
        cell_stratum=cells["stratum"].to_numpy(),
        pair_cell=cell,
        pair_item=item,
        pair_direction=direction,
        pair_weight=weight,
        pair_of_call=np.where(baseline_row >= 0, pair_of_baseline.max(axis=1)[baseline_row], -1),
        calls=calls * ~is_past,
        flips=flips * ~is_past,
        unedited_calls=total(size, unedited),
        unedited_flips=total(change, unedited),
        changes=None if design.outcome.is_binary else Changes(count_by_edit(change > 0), count_by_edit(change >= size)),
        unscored=int(np.isnan(values).sum()),
        unpaired=int(((baseline_row < 0) & ~np.isnan(values)).sum()),
        past_failure=int(calls[is_past].sum()),
    )


def _pairs(table: pd.DataFrame, is_baseline: Bools, stratum_key: list[str], item_key: list[str]) -> pd.DataFrame:
    """A row for each side of each baseline, with its `direction` and `weight`. The index is the baseline's row."""
    labels = table.assign(domain=of_each_item(table, "domain")).loc[is_baseline, ["model", *stratum_key, *item_key]]
    value = table["value"].to_numpy()[is_baseline]
    weights = {FAILURE: value, RECOVERY: 1 - value}
    sides = [labels.assign(direction=side, weight=weight)[weight > 0] for side, weight in weights.items()]
    return pd.concat(sides).sort_values(["model", *stratum_key, "item_id", "direction"])


def _condition_positions(table: pd.DataFrame, design: Design) -> Ints:
    """Each row's position among the design's conditions. Further baseline runs are repeats."""
    positions = {name: position for position, name in enumerate(design.conditions)}
    by_code = np.array([positions.get(name, -1) for name in table["condition"].cat.categories])
    return np.where(
        table["family"] == BASELINE, positions.get(BASELINE_RUNS, -1), by_code[table["condition"].cat.codes]
    )


def _refuse_oversize(cells: int, pairs: int, conditions: int) -> None:
    for count, what, limit in (
        (cells, "model-benchmark cells", MOST_CELL_CONDITIONS),
        (pairs, "model-item pairs", MOST_PAIR_CONDITIONS),
    ):
        if count * conditions > limit:
            raise InputError(
                f"{count:,} {what} times {conditions} conditions is past the limit of {limit:,}. "
                "Choose fewer with --models or --benchmarks."
            )


def _levels(frame: pd.DataFrame, columns: list[str]) -> tuple[Ints, pd.DataFrame]:
    index, example = number_groups(frame, columns)
    return index, frame[columns].iloc[example].reset_index(drop=True)


def _named(strata: pd.DataFrame) -> pd.DataFrame:
    """A benchmark's name, followed by whatever splits it."""
    name = strata["benchmark"]
    for column in strata.columns[1:]:
        splits = strata.groupby("benchmark")[column].transform("nunique") > 1
        name = name.mask(splits, name + " / " + strata[column])
    return strata.assign(name=name)
