"""Rates from the data alone: as observed, and under the paired bootstrap over items or clusters."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from refcal_bayes.arrays import Floats, Ints, filled, ratio
from refcal_bayes.measures.rates import REFERENCES, Rates, backgrounds
from refcal_bayes.outcomes.clusters import widening
from refcal_bayes.outcomes.outcome import FAILURE, RECOVERY
from refcal_bayes.outcomes.study import Study

_WEIGHTS_AT_ONCE = 1_000_000

type Weights = Callable[[Ints], Iterator[Floats]]
"""Given the cluster of each of a benchmark's items, yields how often each item counts, as batches of (sample, item)."""


def observed_rates(study: Study) -> Rates:
    return _rates(study, lambda: once)


def bootstrap_rates(study: Study, resamples: int, seed: int) -> Rates:
    """Resample clusters within each benchmark, keeping all of an item's models, arms and conditions together."""
    return _rates(study, lambda: resampled(resamples, seed))


def _rates(study: Study, weights: Callable[[], Weights]) -> Rates:
    rates = _weighted_rates(study, weights())
    if study.outcome.is_rating and study.design.has_baseline:
        return replace(_weighted_rates(study, weights(), of_moves=True), sizes=rates)
    return rates


def once(cluster: Ints) -> Iterator[Floats]:
    yield np.ones((1, len(cluster)), np.float32)


def resampled(resamples: int, seed: int) -> Weights:
    rng = np.random.default_rng(seed)

    def times_drawn(cluster: Ints) -> Iterator[Floats]:
        """Few clusters understate their own spread. Drawing fewer than there are makes up for that."""
        number = np.unique(cluster, return_inverse=True)[1]
        count = number.max() + 1
        batch = max(_WEIGHTS_AT_ONCE // len(cluster), 32)
        taken = max(round(count / widening(cluster)), 1)
        for start in range(0, resamples, batch):
            size = min(batch, resamples - start)
            drawn = rng.integers(count, size=(size, taken)) + count * np.arange(size)[:, None]
            times = np.bincount(drawn.ravel(), minlength=size * count).reshape(size, count).astype(np.float32)
            yield times if count == len(cluster) else times[:, number] * np.float32(count / taken)

    return times_drawn


def weighted_sums(by_item: Floats, cluster: Ints, *sources: Weights) -> Floats:
    """(..., sample) from one benchmark's (item, ...) totals: the samples of one source of weights after another."""
    flat = by_item.reshape(len(by_item), -1)
    sums = np.hstack([flat.T @ batch.T for weights in sources for batch in weights(cluster)])
    return sums.reshape(*by_item.shape[1:], -1)


def _weighted_rates(study: Study, weights: Weights, of_moves: bool = False) -> Rates:
    """Moves are shares of all ratings, and flips are shares of those that lay on their side at baseline."""
    all_flips, unedited_flips = study.moves if of_moves else (study.flips, study.unedited_flips)
    is_reference = study.design.in_family(*REFERENCES)
    on_edited = (~study.left_unedited)[:, :, None]
    counts = [
        study.pair_weight[:, None],
        study.calls,
        all_flips,
        (study.calls - study.unedited_calls)[:, study.partial],
        (all_flips - unedited_flips)[:, study.partial],
        (on_edited * study.calls[:, None, is_reference]).reshape(len(study.calls), -1),
        (on_edited * all_flips[:, None, is_reference]).reshape(len(study.calls), -1),
        study.changes.at_all.sum(axis=0) if study.changes and not study.outcome.has_accuracy else study.calls[:, :0],
    ]
    # Whole numbers are exact in single precision, which is twice as fast.
    totals = weighted_totals(study, np.hstack(counts, dtype=np.float32 if study.outcome.is_binary else float), weights)
    parts = np.split(totals, np.cumsum([count.shape[1] for count in counts])[:-1], axis=2)
    items, calls, flips, edited_calls, edited_flips, reference_calls, reference_flips, changed = parts
    if of_moves:
        calls, edited_calls, reference_calls = (part + part[::-1] for part in (calls, edited_calls, reference_calls))

    by_edit = (2, study.n_cells, len(study.partial))
    reference_rate = np.full((*by_edit, *calls.shape[2:]), np.nan)
    reference_rate[..., is_reference, :] = ratio(reference_flips, reference_calls).reshape(
        *by_edit, is_reference.sum(), totals.shape[-1]
    )
    answers, flip_rate = calls.copy(), ratio(flips, calls)
    for track in study.design.tracks:
        if track.stops:
            flip_rate[:, :, track.steps] = _product_limit(flip_rate[:, :, track.steps], answers[:, :, track.steps])
            answers[:, :, track.steps] = np.where(
                np.isnan(flip_rate[:, :, track.steps]), 0, _entered(calls, track.steps)
            )
    return Rates(
        items=items.sum(axis=(0, 2)),
        baseline_accuracy=ratio(items[FAILURE, :, 0], items.sum(axis=(0, 2))),
        answers=answers,
        flip_rate=flip_rate,
        edited_share=ratio(edited_calls, calls[:, :, study.partial]),
        edited_flip_rate=ratio(edited_flips, edited_calls),
        edited_background=backgrounds(study, reference_rate),
        identical=1 - ratio(changed[FAILURE], calls[FAILURE]) if not study.outcome.has_accuracy else None,
    )


def _entered(calls: Floats, steps: list[int]) -> Floats:
    return np.asarray(calls[:, :, steps].max(axis=2, keepdims=True))


def _product_limit(flip_rate: Floats, calls: Floats) -> Floats:
    """Kaplan and Meier's estimate, which allows for items whose track ran out before they failed."""
    wrong = np.stack([flip_rate[FAILURE], 1 - flip_rate[RECOVERY]])
    right = np.cumprod(1 - filled(wrong), axis=2)
    right[(calls == 0) & (right > 0)] = np.nan
    return np.stack([1 - right[FAILURE], right[RECOVERY]])


def weighted_totals(study: Study, per_pair: Floats, weights: Weights) -> Floats:
    """(direction, cell, column, sample): one matrix product a benchmark."""
    by_benchmark = []
    cell_benchmark = study.cell_benchmark
    for benchmark in range(len(study.benchmarks)):
        cells = np.flatnonzero(cell_benchmark == benchmark)
        pairs = np.flatnonzero(cell_benchmark[study.pair_cell] == benchmark)
        items, item = np.unique(study.pair_item[pairs], return_inverse=True)
        by_item = np.zeros((item.max() + 1, 2, len(cells), per_pair.shape[1]), per_pair.dtype)
        by_item[item, study.pair_direction[pairs], np.searchsorted(cells, study.pair_cell[pairs])] = per_pair[pairs]
        by_benchmark.append(weighted_sums(by_item, study.item_cluster[items], weights))
    position = np.argsort(np.argsort(cell_benchmark, kind="stable"))
    return np.concatenate(by_benchmark, axis=1)[:, position].astype(float)
