"""Calls that should have a verdict and have none: rows that are empty, and rows that are absent."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Bools, Ints, sum_by
from refcal_bayes.outcomes.kinds import DRIFT, kind_of
from refcal_bayes.outcomes.table import BASELINE, FEATURE, columns_of, number_groups, pair_key, tidied

_BY_CHANCE = 0.001
_OF_A_CONDITION = ["condition", "family", "track", "dose", "expect"]


@dataclass(frozen=True, eq=False)
class Absences:
    """One entry for each call that has no row, though its model was run under that condition on that benchmark."""

    pair_row: Ints  # a row of the same model and item
    condition_row: Ints  # a row of the same condition


def absences(table: pd.DataFrame) -> Absences:
    """A track may end early, and a design may ask less of the items that were right, or wrong, at baseline."""
    key = pair_key(table)
    pair, pair_row = number_groups(table, key)
    condition, condition_row = number_groups(table, ["condition"])
    present = np.zeros((len(pair_row), len(condition_row)), bool)
    present[pair, condition] = True
    if "track" in table:
        present[:, (table["track"] != "").to_numpy()[condition_row]] = True
    if present.all():
        return Absences(np.empty(0, int), np.empty(0, int))

    pairs = table.iloc[pair_row]
    cell = number_groups(pairs, [name for name in key if name != "item_id"])[0]
    due = (sum_by(cell, present, cell.max() + 1) > 0)[cell]
    is_baseline = (table["family"] == BASELINE).to_numpy()
    due[:, is_baseline[condition_row]] = True
    first_verdicts = table["correct"][is_baseline].groupby(pair[is_baseline]).first()
    baseline = first_verdicts.reindex(range(len(pair_row))).to_numpy()
    absent = due & ~present
    absent &= ~_follow_the_baseline(absent, due, baseline, number_groups(pairs, ["model"])[0])
    own_pair, own_condition = np.nonzero(absent)
    return Absences(pair_row[own_pair], condition_row[own_condition])


def missing_counts(table: pd.DataFrame, sampled: bool) -> pd.DataFrame:
    """For each model and condition, the `calls` that were due and how many are `empty` or `absent`."""
    labels = table[["model", "condition", "family"]]
    calls = [labels.assign(calls=1, empty=table["correct"].isna(), absent=False)]
    if not sampled:
        calls.append(_rows_of(absences(table), labels).assign(calls=1, empty=False, absent=True))
    return pd.concat(calls).groupby(list(labels), observed=True).sum().reset_index()


def missing_as_wrong(table: pd.DataFrame, sampled: bool) -> pd.DataFrame:
    """Every missing call gets the verdict wrong. A similarity means nothing without its baseline, which stays."""
    if not sampled:
        added = _rows_of(absences(table), table)
        blank = dict.fromkeys(["correct", "applied", *columns_of(table, FEATURE)], np.nan)
        table = table.assign(prompt_hash=_with_empty_level(table["prompt_hash"]))
        no_hash = pd.Categorical([""] * len(added), table["prompt_hash"].cat.categories)
        table = pd.concat([table, added.assign(prompt_hash=no_hash, **blank)], ignore_index=True)
    is_missing = table["correct"].isna() & ~((table["family"] == BASELINE) & (kind_of(table) is DRIFT))
    return tidied(table.assign(correct=table["correct"].mask(is_missing, 0.0), counted_wrong=1.0 * is_missing))


def _follow_the_baseline(absent: Bools, due: Bools, baseline: np.ndarray, model: Ints) -> Bools:
    """(pair, condition): a model's absences all lie on one side of the baseline, and not by chance."""
    sides = [(baseline >= 0.5)[:, None], (baseline < 0.5)[:, None]]
    lacking, asked = (
        np.stack([sum_by(model, calls & side, model.max() + 1) for side in sides]) for calls in (absent, due)
    )
    chance = (asked / asked.sum(axis=0).clip(1)) ** lacking
    by_design = (lacking[::-1] == 0) & (asked[::-1] > 0) & ((lacking == asked) | (chance < _BY_CHANCE))
    return np.asarray((by_design[0, model] & sides[0]) | (by_design[1, model] & sides[1]))


def _rows_of(absent: Absences, table: pd.DataFrame) -> pd.DataFrame:
    of_condition = table[table.columns.intersection(_OF_A_CONDITION)].iloc[absent.condition_row]
    return table.iloc[absent.pair_row].assign(**{str(name): own.array for name, own in of_condition.items()})


def _with_empty_level(column: pd.Series) -> pd.Series:
    return column.cat.set_categories(pd.Index([""], dtype="str").union(column.cat.categories, sort=False))
