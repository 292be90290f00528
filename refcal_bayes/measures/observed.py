"""Rates from the data alone: as observed, and under the paired bootstrap over items."""

from collections.abc import Callable, Iterator

import numpy as np

from refcal_bayes.arrays import Floats, ratio
from refcal_bayes.measures.rates import REFERENCES, Rates, backgrounds
from refcal_bayes.outcomes.study import FAILURE, Study

_WEIGHTS_AT_ONCE = 1_000_000


def observed_rates(study: Study) -> Rates:
    return _weighted_rates(study, lambda items: iter([np.ones((1, items), np.float32)]))


def bootstrap_rates(study: Study, resamples: int, seed: int) -> Rates:
    """Resample items within each benchmark, keeping all of an item's models and conditions together."""
    rng = np.random.default_rng(seed)

    def times_drawn(items: int) -> Iterator[Floats]:
        batch = max(_WEIGHTS_AT_ONCE // items, 32)
        for start in range(0, resamples, batch):
            size = min(batch, resamples - start)
            drawn = rng.integers(items, size=(size, items)) + items * np.arange(size)[:, None]
            yield np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(np.float32)

    return _weighted_rates(study, times_drawn)


def _weighted_rates(study: Study, weights: Callable[[int], Iterator[Floats]]) -> Rates:
    is_reference = study.in_family(*REFERENCES)
    on_edited = (~study.left_unedited)[:, :, None]
    counts = [
        np.ones((len(study.calls), 1)),
        study.calls,
        study.flips,
        (study.calls - study.unedited_calls)[:, study.partial],
        (study.flips - study.unedited_flips)[:, study.partial],
        (on_edited * study.calls[:, None, is_reference]).reshape(len(study.calls), -1),
        (on_edited * study.flips[:, None, is_reference]).reshape(len(study.calls), -1),
    ]
    totals = _weighted_totals(study, np.hstack(counts, dtype=np.float32), weights)
    parts = np.split(totals, np.cumsum([count.shape[1] for count in counts])[:-1], axis=2)
    items, calls, flips, edited_calls, edited_flips, reference_calls, reference_flips = parts

    by_edit = (study.n_cells, len(study.partial))
    reference_rate = np.full((*by_edit, *calls.shape[2:]), np.nan)
    reference_rate[:, :, is_reference] = ratio(reference_flips[FAILURE], reference_calls[FAILURE]).reshape(
        *by_edit, is_reference.sum(), totals.shape[-1]
    )
    return Rates(
        items=items.sum(axis=(0, 2)),
        baseline_accuracy=ratio(items[FAILURE, :, 0], items.sum(axis=(0, 2))),
        answers=calls.copy(),
        flip_rate=ratio(flips, calls),
        edited_share=ratio(edited_calls, calls[:, :, study.partial]),
        edited_flip_rate=ratio(edited_flips, edited_calls),
        edited_background=backgrounds(study, reference_rate),
    )


def _weighted_totals(study: Study, per_pair: Floats, weights: Callable[[int], Iterator[Floats]]) -> Floats:
    """(direction, cell, column, sample): one matrix product a benchmark. Counts are exact in float32."""
    by_benchmark, cell_benchmark = [], study.strata["benchmark"].factorize()[0][study.cell_stratum]
    for benchmark in range(len(study.benchmarks)):
        cells = np.flatnonzero(cell_benchmark == benchmark)
        pairs = np.flatnonzero(cell_benchmark[study.pair_cell] == benchmark)
        item = study.pair_item[pairs] - study.pair_item[pairs].min()
        by_item = np.zeros((item.max() + 1, 2, len(cells), per_pair.shape[1]), np.float32)
        by_item[item, study.pair_direction[pairs], np.searchsorted(cells, study.pair_cell[pairs])] = per_pair[pairs]
        flat = by_item.reshape(len(by_item), -1)
        sums = np.hstack([flat.T @ batch.T for batch in weights(len(by_item))])
        by_benchmark.append(sums.reshape(*by_item.shape[1:], -1))
    position = np.argsort(np.argsort(cell_benchmark, kind="stable"))
    return np.concatenate(by_benchmark, axis=1)[:, position].astype(float)
