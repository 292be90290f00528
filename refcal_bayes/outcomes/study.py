"""The paired representation that everything else uses: each call beside its baseline."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Bools, Floats, Ints, sum_by
from refcal_bayes.errors import InputError
from refcal_bayes.outcomes.table import (
    BASELINE,
    FAMILIES,
    FORMAT,
    PAIR,
    PERTURBATION,
    REPEAT,
    same_prompt_as_baseline,
)

BASELINE_RUNS = "(baseline runs)"
FAILURE, RECOVERY = 0, 1
DIRECTIONS = ("new_failure", "recovery")
MOST_CELL_CONDITIONS = 100_000


@dataclass(frozen=True, eq=False)
class Study:
    """Outcomes as counts for each model-item *pair* and each condition other than the baseline.

    A *flip* is an outcome that differs from the pair's baseline. A *stratum* is a benchmark, or
    one domain of a benchmark that has several. A *cell* is one model on one stratum. Pairs are
    sorted by cell, and items by stratum.
    """

    table: pd.DataFrame
    models: tuple[str, ...]
    strata: pd.DataFrame  # name, benchmark, domain
    item_ids: tuple[str, ...]
    baseline: str
    conditions: tuple[str, ...]
    families: tuple[str, ...]
    cell_model: Ints
    cell_stratum: Ints
    pair_cell: Ints
    pair_item: Ints
    pair_direction: Ints  # FAILURE if the baseline is correct, else RECOVERY
    calls: Ints  # (pair, condition)
    flips: Ints
    unedited_calls: Ints  # those of `calls` whose prompt was the baseline's after all
    unedited_flips: Ints
    unscored: int  # calls without a verdict
    unpaired: int  # calls with a verdict but no baseline to pair with

    @property
    def n_cells(self) -> int:
        return len(self.cell_model)

    @property
    def benchmarks(self) -> tuple[str, ...]:
        return tuple(self.strata["benchmark"].unique())

    def in_family(self, *families: str) -> Bools:
        return np.array([family in families for family in self.families], bool)

    def names_in(self, *families: str) -> list[str]:
        return [name for name, keep in zip(self.conditions, self.in_family(*families), strict=True) if keep]

    @property
    def reference(self) -> str | None:
        """The family that perturbations are held against: formats, failing that repeats."""
        return next((family for family in (FORMAT, REPEAT) if family in self.families), None)

    @cached_property
    def partial(self) -> Ints:
        """The conditions that left some prompts unedited."""
        return np.flatnonzero(self.unedited_calls.any(axis=0))

    @cached_property
    def left_unedited(self) -> Bools:
        """(pair, partial condition): the edit is known to have done nothing to this item."""
        return np.asarray(((self.unedited_calls == self.calls) & (self.calls > 0))[:, self.partial])

    @cached_property
    def was_run(self) -> Bools:
        """(cell, condition): there is at least one paired call."""
        return np.asarray(self.totals(self.calls).sum(axis=0) > 0)

    @cached_property
    def baseline_counts(self) -> Floats:
        """(direction, cell): the numbers of items right and wrong at baseline."""
        return self.totals(np.ones((len(self.pair_cell), 1)))[..., 0]

    def totals(self, per_pair: Ints | Floats) -> Floats:
        """Sum a (pair, column) array to (direction, cell, column)."""
        group = self.pair_direction * self.n_cells + self.pair_cell
        return sum_by(group, per_pair, 2 * self.n_cells).reshape(2, self.n_cells, per_pair.shape[1])


def pair_calls(table: pd.DataFrame) -> Study:
    """Pair the calls of a clean table with their baselines."""
    scored = table.assign(unedited=_unedited(table), domain=_item_domains(table))[table["correct"].notna()]
    pair = scored.groupby(PAIR, observed=True).ngroup().to_numpy()

    # The table is sorted by run, so a pair's baseline is its first run that has a verdict.
    is_baseline = (scored["family"] == BASELINE).to_numpy()
    leads = np.flatnonzero(is_baseline)[np.unique(pair[is_baseline], return_index=True)[1]]
    pairs = scored.iloc[leads].assign(pair=pair[leads]).sort_values(["model", "benchmark", "domain", "item_id"])
    position = np.full(pair.max() + 1, -1)
    position[pairs["pair"]] = np.arange(len(pairs))
    follows = position[pair] >= 0
    follows[leads] = False
    others, row_pair = scored[follows], position[pair[follows]]

    conditions, families, row_condition = _conditions(others)
    model, models = _levels(pairs, ["model"])
    stratum, strata = _levels(pairs, ["benchmark", "domain"])
    cell, cells = _levels(pd.DataFrame({"model": model, "stratum": stratum}), ["model", "stratum"])
    item, items = _levels(pairs, ["benchmark", "domain", "item_id"])
    if len(cells) * len(conditions) > MOST_CELL_CONDITIONS:
        raise InputError(
            f"{len(cells):,} model-benchmark cells times {len(conditions)} conditions is past the limit of "
            f"{MOST_CELL_CONDITIONS:,}. Choose fewer with --models or --benchmarks."
        )

    def count(rows: Bools) -> Ints:
        slot = (row_pair * len(conditions) + row_condition)[rows]
        counts = np.bincount(slot, minlength=len(pairs) * len(conditions))
        return counts.reshape(len(pairs), len(conditions)).astype(np.int32)

    baseline_correct = pairs["correct"].to_numpy()
    flipped = others["correct"].to_numpy() != baseline_correct[row_pair]
    unedited = others["unedited"].to_numpy()
    return Study(
        table=table,
        models=tuple(models["model"]),
        strata=_named(strata.astype(str)),
        item_ids=tuple(items["item_id"]),
        baseline=pairs["condition"].iloc[0],
        conditions=conditions,
        families=families,
        cell_model=cells["model"].to_numpy(),
        cell_stratum=cells["stratum"].to_numpy(),
        pair_cell=cell,
        pair_item=item,
        pair_direction=np.where(baseline_correct == 1, FAILURE, RECOVERY),
        calls=count(np.ones(len(others), bool)),
        flips=count(flipped),
        unedited_calls=count(unedited),
        unedited_flips=count(unedited & flipped),
        unscored=len(table) - len(scored),
        unpaired=len(scored) - len(pairs) - len(others),
    )


def _unedited(table: pd.DataFrame) -> pd.Series:
    """Where `applied` is not stated the prompt hashes tell; without them an edit counts as applied."""
    applied = table["applied"].fillna(1 - same_prompt_as_baseline(table))
    return table["family"].isin([FORMAT, PERTURBATION]) & (applied == 0)


def _item_domains(table: pd.DataFrame) -> pd.Categorical:
    """An item's domain holds for all its rows, also those that leave it empty ("" sorts first)."""
    codes = table["domain"].cat.codes.groupby([table["benchmark"], table["item_id"]], observed=True)
    return pd.Categorical.from_codes(codes.transform("max").to_numpy(), table["domain"].cat.categories)


def _conditions(others: pd.DataFrame) -> tuple[tuple[str, ...], tuple[str, ...], Ints]:
    """Names and families in family order, and each row's index. Further baseline runs are repeats."""
    index, levels = _levels(others, ["family", "condition"])
    rerun = (levels["family"] == FAMILIES[0]).to_numpy()
    names = np.where(rerun, BASELINE_RUNS, levels["condition"].to_numpy(object))
    return tuple(names), tuple(np.where(rerun, REPEAT, levels["family"].to_numpy(object))), index


def _levels(frame: pd.DataFrame, columns: list[str]) -> tuple[Ints, pd.DataFrame]:
    index = frame.groupby(columns, observed=True).ngroup().to_numpy()
    return index, frame[columns].iloc[np.unique(index, return_index=True)[1]].reset_index(drop=True)


def _named(strata: pd.DataFrame) -> pd.DataFrame:
    split = strata.duplicated("benchmark", keep=False)
    return strata.assign(name=strata["benchmark"].mask(split, strata["benchmark"] + " / " + strata["domain"]))
