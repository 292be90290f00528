"""The true value of every measure of a simulated study."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Floats, filled, ratio
from refcal_bayes.measures.contrasts import level_differences
from refcal_bayes.measures.definitions import measures
from refcal_bayes.measures.groups import reported_groups
from refcal_bayes.measures.observed import observed_rates
from refcal_bayes.measures.rates import Rates, backgrounds
from refcal_bayes.measures.summary import by_benchmark, tabulate
from refcal_bayes.outcomes.study import Study

_BATCHES, _BATCH_ITEMS = 5, 4_000


def sampled_chances(answer: Callable[[int], Floats]) -> Floats:
    """From 20,000 fresh items, where there is no formula. `answer` gives the scores (..., item, call) of so many.

    The result is (quantity, ..., call): the baseline's mean, the rates of loss and of gain, and the share unchanged.
    """
    sums = np.zeros(())
    for _ in range(_BATCHES):
        scores = answer(_BATCH_ITEMS)
        change = scores - scores[..., :1]
        parts = (scores - change, np.maximum(-change, 0), np.maximum(change, 0), change == 0)
        sums = sums + np.array([part.mean(axis=-2) for part in parts])
    baseline, lost, gained, unchanged = sums / _BATCHES
    return np.array([baseline, lost / baseline, filled(ratio(gained, 1 - baseline)), unchanged])


def true_tables(
    study: Study, chances: Floats, calls: Sequence[str], applied: Floats
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Estimates and contrasts, from (quantity, cell, call) chances and the share of items that each call edits."""
    call = [calls.index(name) for name in study.design.conditions]
    accuracy = chances[0][:, :1]
    edited = chances[1:3, :, call, None]
    resent = chances[1:3, :, :1, None]
    share = np.broadcast_to(applied[call][:, None], edited.shape)
    flip_rate = np.where(study.was_run[..., None], share * edited + (1 - share) * resent, np.nan)
    items = study.baseline_counts.sum(axis=0)[:, None]
    asked = (
        observed_rates(study).answers.sum(axis=0) / items[:, None] if study.design.tracks else study.was_run[..., None]
    )
    rates = Rates(
        items=items,
        baseline_accuracy=accuracy,
        answers=(items * np.stack([accuracy, 1 - accuracy]))[:, :, None] * asked,
        flip_rate=flip_rate,
        edited_share=share[:, :, study.partial],
        edited_flip_rate=edited[:, :, study.partial],
        edited_background=backgrounds(study, flip_rate)[..., None, :],
        identical=chances[3][:, call, None] if not study.outcome.has_accuracy else None,
    )
    groups = reported_groups(study)
    table = tabulate(measures(study, rates), groups, lambda measure: {"truth": measure.pooled(groups.members)[..., 0]})
    labels, differences = level_differences(study, measures(study, rates))
    return by_benchmark(table, ["truth"]).round(12), labels.assign(truth=differences[:, 0])
