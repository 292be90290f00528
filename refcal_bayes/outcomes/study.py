"""The paired representation that everything else uses: each call beside its baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Array, Bools, Floats, Ints, filled, ratio, sum_by
from refcal_bayes.outcomes.declared import Declared
from refcal_bayes.outcomes.kinds import Kind, kind_of
from refcal_bayes.outcomes.table import BASELINE, FACTOR, FORMAT, IGNORE, POOL, REPEAT, columns_of
from refcal_bayes.outcomes.tracks import Track

BASELINE_RUNS = "(baseline runs)"
FAILURE, RECOVERY = 0, 1
DIRECTIONS = ("new_failure", "recovery")
_BY_CHANCE = _NEGLIGIBLE_SHARE = 0.01


def always_wrong(calls: Array, flips: Array, direction: Ints) -> Bools:
    """(pair, condition): it was asked, and no call was right."""
    return np.asarray((calls > 0) & (flips == (direction == FAILURE)[:, None] * calls))


@dataclass(frozen=True, eq=False)
class Study:
    """Outcomes as counts for each model-item *pair* and each condition other than the baseline.

    A *flip* is an outcome that differs from the pair's baseline. A *stratum* is a benchmark, or its
    part in one domain and at one level of each factor. A *cell* is one model on one stratum. Pairs
    are sorted by cell, and items by benchmark.

    A baseline score between 0 and 1 is partly right and partly wrong. Its pair then appears in both
    directions, and each counts its calls and flips with its weight.
    """

    table: pd.DataFrame
    declared: Declared
    models: tuple[str, ...]
    strata: pd.DataFrame  # name, benchmark, domain and the factors
    arms: tuple[str, ...]  # the factors that split the design, and not the items
    items: pd.DataFrame  # benchmark, domain, item_id, and any cluster and groupings
    item_cluster: Ints  # without clusters, each item is its own
    baseline: str
    conditions: tuple[str, ...]
    families: tuple[str, ...]
    tracks: tuple[Track, ...]
    cell_model: Ints
    cell_stratum: Ints
    pair_cell: Ints
    pair_item: Ints
    pair_direction: Ints  # FAILURE if the baseline is correct, else RECOVERY
    pair_weight: Floats
    calls: Array  # (pair, condition)
    flips: Array
    unedited_calls: Array  # those of `calls` whose prompt was the baseline's after all
    unedited_flips: Array
    moved: Array | None  # (edited or not, pair, condition), for scores: the calls that flip at all
    ruined: Array | None  # and those that flip wholly
    unscored: int  # calls without a verdict
    unpaired: int  # calls with a verdict but no baseline to pair with
    past_failure: int  # calls after a wrong answer, in a track that stops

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
        return [name for name in self.table["condition"].unique() if name not in (self.baseline, *self.conditions)]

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

    @cached_property
    def kind(self) -> Kind:
        return kind_of(self.table)

    @property
    def factors(self) -> list[str]:
        return columns_of(self.strata, FACTOR)

    @cached_property
    def is_step(self) -> Bools:
        return np.isin(np.arange(len(self.conditions)), [step for track in self.tracks for step in track.steps])

    @cached_property
    def pools(self) -> dict[str, Bools]:
        """The sets of conditions whose means are reported, by name: the two background families and each track."""
        families = {f"({family})": self.in_family(family) for family in (REPEAT, FORMAT) if family in self.families}
        positions = np.arange(len(self.conditions))
        return families | {track.mean_name: np.isin(positions, track.steps) for track in self.tracks}

    @cached_property
    def expectations(self) -> dict[str, str]:
        """The conditions, and the means of whole tracks, that are not meant to be ignored."""
        if "expect" not in self.table:
            return {}
        stated = dict(self.table[["condition", "expect"]].drop_duplicates().to_numpy().tolist())
        for track in self.tracks:
            if len(own := {stated[self.conditions[step]] for step in track.steps}) == 1:
                stated[track.mean_name] = own.pop()
        return {name: expectation for name, expectation in stated.items() if expectation != IGNORE}

    def with_track_means(self, names: Sequence[str] | None) -> list[str]:
        """Users may call the mean of a track by the track's own name."""
        means = {track.name: track.mean_name for track in self.tracks if track.name not in self.conditions}
        return [means.get(name, name) for name in ([names] if isinstance(names, str) else names or ())]

    def expecting(self, expectation: str) -> Bools:
        own = [self.expectations.get(name, IGNORE) == expectation for name in self.conditions]
        return ~self.in_family(REPEAT, FORMAT) & np.array(own, bool)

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
        """(cell, condition): there is a paired call, or a track had stopped for every item by then."""
        run = np.asarray(self.totals(self.calls).sum(axis=0) > 0)
        for track in self.tracks:
            run[:, track.steps] |= track.stops & run[:, track.steps[:1]]
        return run

    @cached_property
    def left_out(self) -> Bools:
        """(direction, cell, condition): none of these items was asked, as when only right answers are perturbed.

        One or two items can lack their calls by chance, and so few would hardly move accuracy.
        """
        asked, items = self.totals((self.calls > 0) * self.pair_weight[:, None]), self.baseline_counts[..., None]
        for track in self.tracks:
            if track.stops:
                asked[:, :, track.steps] = asked[:, :, track.steps].max(axis=2, keepdims=True)
        chance = (1 - filled(ratio(asked, items))[::-1]).clip(0) ** items
        return np.asarray((asked == 0) & (chance < _BY_CHANCE) & (items > _NEGLIGIBLE_SHARE * items.sum(axis=0)))

    @cached_property
    def is_first_side(self) -> Bools:
        """(pair,): true once for each model and item, also where a score has put it in both directions."""
        return np.asarray((self.pair_direction == FAILURE) | (self.pair_weight == 1))

    @cached_property
    def is_due(self) -> Bools:
        """(pair, condition): a call was to be expected. A track may end early, but should have no gaps."""
        due = np.tile(self.is_first_side[:, None], len(self.conditions))
        due &= (self.calls > 0) | ~np.char.startswith(np.array(self.conditions, str), POOL)
        for track in self.tracks:
            backwards = track.steps[::-1]
            due[:, backwards] &= np.logical_or.accumulate(self.calls[:, backwards] > 0, axis=1)
        return due

    @cached_property
    def baseline_counts(self) -> Floats:
        """(direction, cell): the numbers of items right and wrong at baseline."""
        return self.totals(self.pair_weight[:, None])[..., 0]

    def totals(self, per_pair: Array) -> Floats:
        """Sum a (pair, column) array to (direction, cell, column)."""
        group = self.pair_direction * self.n_cells + self.pair_cell
        return sum_by(group, per_pair, 2 * self.n_cells).reshape(2, self.n_cells, per_pair.shape[1])
