"""From the clean table to a study, in which each call stands beside its baseline."""

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Array, Bools, Ints
from refcal_bayes.errors import InputError
from refcal_bayes.outcomes.clusters import cluster_numbers, refuse_too_few
from refcal_bayes.outcomes.declared import NOTHING_DECLARED, Declared
from refcal_bayes.outcomes.kinds import BINARY, DRIFT, kind_of
from refcal_bayes.outcomes.study import BASELINE_RUNS, FAILURE, RECOVERY, Study, always_wrong
from refcal_bayes.outcomes.table import (
    BASELINE,
    FACTOR,
    GROUPING,
    REPEAT,
    arms_of,
    columns_of,
    is_unedited,
    number_groups,
    of_each_item,
    pair_key,
)
from refcal_bayes.outcomes.tracks import find_tracks, past_failure

MOST_CELL_CONDITIONS = 100_000
MOST_PAIR_CONDITIONS = 200_000_000


def baseline_rows(table: pd.DataFrame) -> Ints:
    """For each row, the position of its baseline, or -1. That is the first baseline run with a verdict."""
    pair = table.groupby(pair_key(table), observed=True).ngroup().to_numpy()
    candidates = np.flatnonzero((table["family"] == BASELINE) & table["correct"].notna())[::-1]
    lead = np.full(pair.max() + 1, -1)
    lead[pair[candidates]] = candidates
    return lead[pair]


def pair_calls(table: pd.DataFrame, declared: Declared = NOTHING_DECLARED) -> Study:
    lead, scores, is_binary = baseline_rows(table), table["correct"].to_numpy(), kind_of(table) is BINARY
    if not (is_lead := lead == np.arange(len(table))).any():
        raise InputError("No baseline call of these models and benchmarks has a verdict.")
    follows = (lead >= 0) & ~is_lead & ~np.isnan(scores)
    if kind_of(table) is DRIFT and not follows.any():
        raise InputError("No call other than the baseline's has a score, so there is no drift to estimate.")
    conditions, families, row_condition = _conditions(table.loc[follows, ["family", "condition"]])

    stratum_key = ["benchmark", "domain", *columns_of(table, FACTOR)]
    item_key = ["item_id", *table.columns.intersection(["cluster"]), *columns_of(table, GROUPING)]
    leads = table.assign(domain=of_each_item(table, "domain")).loc[is_lead, ["model", *stratum_key, *item_key]]
    shares = {FAILURE: scores[is_lead], RECOVERY: 1 - scores[is_lead]}
    pairs = pd.concat(leads.assign(direction=side, weight=share)[share > 0] for side, share in shares.items())
    pairs = pairs.sort_values(["model", *stratum_key, "item_id", "direction"])
    direction, weight = pairs["direction"].to_numpy(), pairs["weight"].to_numpy()
    model, models = _levels(pairs, ["model"])
    stratum, strata = _levels(pairs, stratum_key)
    cell, cells = _levels(pd.DataFrame({"model": model, "stratum": stratum}), ["model", "stratum"])
    item, items = _levels(pairs, ["benchmark", "domain", *item_key])
    refuse_too_few(items, item_cluster := cluster_numbers(items))
    _refuse_oversize(len(cells), len(pairs), len(conditions))

    # Each call counts for every side that its baseline has: one, unless that is a score between 0 and 1.
    position = np.full((len(table), 2), -1, np.int32)
    position[pairs.index, direction] = np.arange(len(pairs))
    call, side = np.nonzero(position[lead[follows]] >= 0)
    row = np.flatnonzero(follows)[call]
    pair = position[lead[row], side].astype(int)
    change = np.maximum((scores[lead[row]] - scores[row]) * np.where(side == FAILURE, 1, -1), 0)
    slot, size, unedited = (
        pair * len(conditions) + row_condition[call],
        weight[pair],
        is_unedited(table).to_numpy()[row],
    )

    def total(values: Array, among: Bools | slice = slice(None)) -> Array:
        sums = np.bincount(slot[among], values[among], len(pairs) * len(conditions))
        return sums.reshape(len(pairs), len(conditions)).astype(np.int32 if is_binary else float)

    def by_edit(happened: Bools) -> Array | None:
        return None if is_binary else np.stack([total(size, happened & among) for among in (~unedited, unedited)])

    calls, flips = total(size), total(change)
    tracks = find_tracks(table, conditions, declared.stops)
    past = past_failure(tracks, always_wrong(calls, flips, direction))
    # "Failed by this step" counts every call, whether or not its step had anything to edit.
    unedited &= ~np.isin(row_condition[call], [step for track in tracks if track.stops for step in track.steps])
    return Study(
        table=table,
        declared=declared,
        models=tuple(models["model"]),
        strata=_named(strata.astype(str)),
        arms=tuple(arms_of(table)),
        items=items,
        item_cluster=item_cluster,
        baseline=table["condition"][is_lead].iloc[0],
        conditions=conditions,
        families=families,
        tracks=tracks,
        cell_model=cells["model"].to_numpy(),
        cell_stratum=cells["stratum"].to_numpy(),
        pair_cell=cell,
        pair_item=item,
        pair_direction=direction,
        pair_weight=weight,
        calls=calls * ~past,
        flips=flips * ~past,
        unedited_calls=total(size, unedited),
        unedited_flips=total(change, unedited),
        moved=by_edit(change > 0),
        ruined=by_edit(change >= size),
        unscored=int(np.isnan(scores).sum()),
        unpaired=int(((lead < 0) & ~np.isnan(scores)).sum()),
        past_failure=int(calls[past].sum()),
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


def _conditions(others: pd.DataFrame) -> tuple[tuple[str, ...], tuple[str, ...], Ints]:
    """Names and families in family order, and each row's index. Further baseline runs are repeats."""
    index, levels = _levels(others, ["family", "condition"])
    rerun = (levels["family"] == BASELINE).to_numpy()
    names = np.where(rerun, BASELINE_RUNS, levels["condition"].to_numpy(object))
    return tuple(names), tuple(np.where(rerun, REPEAT, levels["family"].to_numpy(object))), index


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
