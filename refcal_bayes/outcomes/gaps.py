"""Calls that should have a verdict and have none: rows that are empty, and rows that are absent."""

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Bools, Floats, Ints, filled, ratio, sum_by
from refcal_bayes.errors import InputError, listed
from refcal_bayes.outcomes.design import Declared
from refcal_bayes.outcomes.table import BASELINE, FEATURE, columns_of, number_groups, pair_key, tidied

_BY_CHANCE = 0.001
_STRAYS = 0.1  # of the share that the other side of the baseline lacks
_OUTAGE = (
    r"rate.?limit|^\W*(?:http\W*)?(?:429|50[0234])\b|api\w*(?:error|timeout)|connection|overloaded|quota|unavailable"
)
_OF_A_CONDITION = ["condition", "family", "track", "dose", "expect"]


def due_calls(table: pd.DataFrame, declared: Declared) -> pd.DataFrame:
    """The calls that should have a verdict. Those that have no row get one, and are marked `absent`.

    A track may end early, and an item gets only some formats of the pool. And a design may leave out one side of the
    baseline, or ask wrong items less often.
    """
    pair, pair_row = number_groups(table, pair_key(table))
    condition, condition_row = number_groups(table, ["condition"])
    shape = (len(pair_row), len(condition_row))
    rows, verdicts = (
        np.bincount(pair * shape[1] + condition, weights, np.prod(shape)).reshape(shape).astype(float)
        for weights in (None, table["value"].notna())
    )
    if (verdicts == rows.max(axis=0)).all():
        return table.assign(absent=False)

    pairs, conditions = table.iloc[pair_row], table.iloc[condition_row]
    due = rows if declared.sampled else np.maximum(rows, _usual_rows(rows, pairs, conditions, declared.rotated))
    is_baseline = (table["family"] == BASELINE).to_numpy()
    baseline = table["value"][is_baseline].groupby(pair[is_baseline]).first().reindex(range(shape[0])).to_numpy()
    sides = np.stack([baseline >= 0.5, baseline < 0.5])
    model = number_groups(pairs, ["model"])[0]
    never_asked = _follow_the_baseline(due - verdicts, due, sides, model, may_be_thinned=False)
    not_sent = never_asked | _follow_the_baseline(due - rows, due, sides, model, may_be_thinned=True)

    absent = ((due - rows) * ~not_sent).astype(int)
    own_pair, own_condition = (index.repeat(absent[absent > 0]) for index in np.nonzero(absent))
    added = _blank_rows(pairs.iloc[own_pair], conditions.iloc[own_condition])
    kept = table[~never_asked[pair, condition]].assign(absent=False)
    return pd.concat([kept, added.assign(absent=True)], ignore_index=True)


def failed_calls(errors: pd.Series, verdicts: pd.Series, missing: str | None) -> pd.Series:
    """The rows that were marked wrong though the call itself failed. Only the user can say what they are."""
    failed = errors.str.contains(_OUTAGE, case=False) & (verdicts == 0)
    if failed.any() and not missing:
        raise InputError(
            f"{failed.sum():,} calls are marked wrong, but their `error` says that the call failed: "
            f"{listed(errors[failed].unique(), 3)}. Pass --missing random to leave them out, or --missing wrong."
        )
    return failed


def missing_counts(table: pd.DataFrame, declared: Declared) -> pd.DataFrame:
    """For each model and condition, the `calls` that were due and how many are `empty` or `absent`."""
    due = due_calls(table, declared)
    labels = ["model", "condition", "family"]
    counts = due[labels].assign(calls=1, empty=due["value"].isna() & ~due["absent"], absent=due["absent"])
    return counts.groupby(labels, observed=True).sum().reset_index()


def missing_as_wrong(table: pd.DataFrame, declared: Declared) -> pd.DataFrame:
    """Every missing call gets the verdict wrong. A similarity means nothing without its baseline, which stays."""
    due = due_calls(table, declared)
    levels = pd.Index([""], dtype="str").union(due["prompt_hash"].cat.categories, sort=False)
    hashes = due["prompt_hash"].cat.set_categories(levels).mask(due.pop("absent"), "")
    is_missing = due["value"].isna() & ((due["family"] != BASELINE) | declared.outcome.has_accuracy)
    value = due["value"].mask(is_missing, 0.0)
    return tidied(due.assign(prompt_hash=hashes, value=value, counted_wrong=1.0 * is_missing))


def _usual_rows(rows: Floats, pairs: pd.DataFrame, conditions: pd.DataFrame, rotated: tuple[str, ...]) -> Floats:
    """(pair, condition): as many runs as most items of that model and benchmark got, if it was put to any."""
    cell = number_groups(pairs, [name for name in pair_key(pairs) if name != "item_id"])[0]
    usual = pd.DataFrame(rows).where(rows > 0).groupby(cell).median().fillna(0).to_numpy().astype(int)
    usual[:, (conditions["family"] == BASELINE).to_numpy()] = 1
    usual[:, conditions["condition"].isin(rotated).to_numpy()] = 0
    if "track" in conditions:
        usual[:, (conditions["track"] != "").to_numpy()] = 0
    return np.asarray(usual[cell])


def _follow_the_baseline(lacking: Floats, due: Floats, sides: Bools, model: Ints, may_be_thinned: bool) -> Bools:
    """(pair, condition): this side of the baseline lacks all its calls, while the other has nearly all.

    If the wrong side `may_be_thinned`, it need only lack far more than chance explains. The right side may not,
    since that is just how refusals hide new failures.
    """
    lacks, asked = (
        np.stack([sum_by(model, calls * side[:, None], model.max() + 1) for side in sides]) for calls in (lacking, due)
    )
    share = filled(ratio(lacks, asked))
    is_one_sided = (asked[::-1] > 0) & (share[::-1] < _STRAYS * share)
    is_beyond_chance = (asked / asked.sum(axis=0).clip(1)) ** (lacks - lacks[::-1]).clip(0) < _BY_CHANCE
    if may_be_thinned:
        by_design = is_one_sided & ((share == 1) | (is_beyond_chance & np.array([False, True])[:, None, None]))
    else:
        by_design = is_one_sided & (share == 1) & is_beyond_chance
    return np.asarray((by_design[:, model] & sides[..., None]).any(axis=0))


def _blank_rows(pairs: pd.DataFrame, conditions: pd.DataFrame) -> pd.DataFrame:
    """For each of these items, a call under that condition of which nothing is known."""
    labels = {str(name): column.array for name, column in conditions.filter(_OF_A_CONDITION).items()}
    return pairs.assign(**labels, **dict.fromkeys(["value", "applied", *columns_of(pairs, FEATURE)], np.nan))
