"""The paired representation that everything else uses: a design, and each call beside its baseline."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Array, Bools, Floats, Ints, sum_by
from refcal_bayes.outcomes.design import Design
from refcal_bayes.outcomes.outcome import FAILURE, Outcome
from refcal_bayes.outcomes.settling import directions_left_out
from refcal_bayes.outcomes.table import BASELINE, FACTOR, columns_of
from refcal_bayes.outcomes.words import Words


def always_wrong(calls: Array, flips: Array, direction: Ints) -> Bools:
    """(pair, condition): it was asked, and no call was right."""
    return np.asarray((calls > 0) & (flips == (direction == FAILURE)[:, None] * calls))


@dataclass(frozen=True, eq=False)
class Changes:
    """Counts of calls by how far their scores changed. Each is (edited or unedited, pair, condition)."""

    at_all: Array
    wholly: Array  # to 0, or for a gain to 1


@dataclass(frozen=True, eq=False)
class Study:
    """The calls of a design, as a table and as counts for each model-item *pair* and each condition.

    A *flip* is an outcome that differs from the pair's baseline. A *stratum* is a benchmark, or its
    part in one domain and at one level of each factor. A *cell* is one model on one stratum. Pairs
    are sorted by cell, and items by benchmark.

    A baseline score between 0 and 1 is partly right and partly wrong. Its pair then appears in both
    directions, and each counts its calls and flips with its weight.
    """

    design: Design
    table: pd.DataFrame
    models: tuple[str, ...]
    strata: pd.DataFrame  # name, benchmark, domain and the factors
    items: pd.DataFrame  # benchmark, domain, item_id, and any cluster and groupings
    item_cluster: Ints  # without clusters, each item is one
    cell_model: Ints
    cell_stratum: Ints
    pair_cell: Ints
    pair_item: Ints
    pair_direction: Ints  # FAILURE if the baseline is correct, else RECOVERY
    pair_weight: Floats
    pair_of_call: Ints  # for each row of the table: the last pair of its baseline, or -1
    calls: Array  # (pair, condition)
    flips: Array
    unedited_calls: Array  # those of `calls` whose prompt was the baseline's after all
    unedited_flips: Array
    changes: Changes | None  # of scores. A verdict changes wholly or not at all, so `flips` says it
    unscored: int  # calls without a verdict
    unpaired: int  # calls with a verdict but no baseline to pair with
    past_failure: int  # calls after a wrong answer, in a track that stops
    stored_left_out: Bools | None = None

    @property
    def outcome(self) -> Outcome:
        return self.design.outcome

    @property
    def words(self) -> Words:
        return self.design.words

    @property
    def n_cells(self) -> int:
        return len(self.cell_model)

    @cached_property
    def item_ids(self) -> tuple[str, ...]:
        return tuple(self.items["item_id"].tolist())

    @property
    def n_clusters(self) -> int:
        return int(self.item_cluster.max()) + 1

    @property
    def is_clustered(self) -> bool:
        return self.n_clusters < len(self.items)

    @cached_property
    def lost_models(self) -> list[str]:
        """Those of the table that have no paired call, though they were put to more than the baseline."""
        paired = {self.models[model] for model in self.cell_model[self.was_run.any(axis=1)]}
        tried = self.table["model"][(self.table["family"] != BASELINE) | ~self.table["model"].isin(self.models)]
        return [name for name in tried.unique() if name not in paired]

    @cached_property
    def lost_conditions(self) -> list[str]:
        paired = (self.design.baseline, *self.design.conditions)
        return [name for name in self.table["condition"].unique() if name not in paired]

    @property
    def counted_wrong(self) -> int:
        """The missing calls that were declared to be wrong."""
        return int(self.table["counted_wrong"].sum()) if "counted_wrong" in self.table else 0

    @cached_property
    def cell_benchmark(self) -> Ints:
        return np.asarray(self.strata["benchmark"].factorize()[0][self.cell_stratum])

    @property
    def benchmarks(self) -> tuple[str, ...]:
        return tuple(self.strata["benchmark"].unique())

    @property
    def stratum_dim(self) -> str:
        """What users see the strata called: benchmarks, unless a domain or a factor splits one."""
        return "benchmark" if len(self.strata) == len(self.benchmarks) else "stratum"

    @property
    def factors(self) -> list[str]:
        return columns_of(self.strata, FACTOR)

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
        """(cell, condition): there is a paired call, or a track had stopped for every item by then."""
        run = np.asarray(self.totals(self.calls).sum(axis=0) > 0)
        for track in self.design.tracks:
            run[:, track.steps] |= track.stops & run[:, track.steps[:1]]
        return run

    @cached_property
    def left_out(self) -> Bools:
        """(direction, cell, condition): the design asked none of these items."""
        if self.stored_left_out is not None:
            return self.stored_left_out
        asked = self.totals((self.calls > 0) * self.pair_weight[:, None])
        return directions_left_out(self.design, asked, self.baseline_counts)

    @cached_property
    def is_first_side(self) -> Bools:
        """(pair,): true once for each model and item, also where a score has put it in both directions."""
        return np.asarray((self.pair_direction == FAILURE) | (self.pair_weight == 1))

    @cached_property
    def is_due(self) -> Bools:
        """(pair, condition): a call was to be expected. A track may end early, but should have no gaps."""
        is_rotated = np.isin(self.design.conditions, self.design.rotated) | self.design.sampled
        due = self.is_first_side[:, None] & ((self.calls > 0) | ~is_rotated)
        for track in self.design.tracks:
            backwards = track.steps[::-1]
            due[:, backwards] &= np.logical_or.accumulate(self.calls[:, backwards] > 0, axis=1)
        return np.asarray(due)

    @cached_property
    def moves(self) -> tuple[Floats, Floats]:
        """(pair, condition): of ratings, how many moved in the pair's direction, among all and among the unedited."""
        assert self.changes is not None
        edited, unedited = self.changes.at_all / self.pair_weight[:, None]
        return edited + unedited, unedited

    @cached_property
    def pair_group(self) -> Ints:
        """A *group* is one direction in one cell. All failures come first, and then all recoveries."""
        return np.asarray(self.pair_direction * self.n_cells + self.pair_cell)

    @cached_property
    def pairs_by_group(self) -> list[Ints]:
        order = np.argsort(self.pair_group, kind="stable")
        return np.split(order, np.searchsorted(self.pair_group[order], np.arange(1, 2 * self.n_cells)))

    @cached_property
    def baseline_counts(self) -> Floats:
        """(direction, cell): the numbers of items right and wrong at baseline."""
        return self.totals(self.pair_weight[:, None])[..., 0]

    def totals(self, per_pair: Array) -> Floats:
        """Sum a (pair, column) array to (direction, cell, column)."""
        return sum_by(self.pair_group, per_pair, 2 * self.n_cells).reshape(2, self.n_cells, per_pair.shape[1])
