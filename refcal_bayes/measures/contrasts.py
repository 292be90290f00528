"""Differences between sets of cells, taken like for like: between the levels of a factor, or between models."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Bools, Floats, Ints, filled, ratio
from refcal_bayes.measures.groups import cell_labels
from refcal_bayes.measures.measure import Measure
from refcal_bayes.measures.roles import headline
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL, FACTOR, REPEAT

_ALL_PAIRS_UP_TO = 4  # levels; with more, each is held against the first


def on_one_mix(sides: Sequence[tuple[Measure, Bools]], unit: Ints, places: Bools) -> Floats:
    """(side, place, condition, sample): each side's value in each unit, pooled with the same weights for all sides.

    Otherwise a model would look robust for having most of its correct answers on a quiet benchmark.
    A unit's weight is the harmonic mean of the sides' denominators, so one that a side lacks drops out.
    """
    members = unit == np.arange(unit.max() + 1)[:, None]
    by_unit = [(measure, 1.0 * (members & cells)) for measure, cells in sides]
    reciprocals = [ratio(1, measure.pooled_denominator(cells)) for measure, cells in by_unit]
    weight = filled(1 / np.sum(reciprocals, axis=0))
    among = 1.0 * (places @ members.T)
    totals = [np.tensordot(among, weight * filled(measure.pooled(cells)), 1) for measure, cells in by_unit]
    return ratio(np.array(totals), np.tensordot(among, weight, 1))


def level_differences(study: Study, measures: Iterable[Measure]) -> tuple[pd.DataFrame, Floats]:
    """Labels and (row, sample) values of one level less another, pooled and by model.

    Only a model and benchmark that has both levels counts, so arms are compared on the same models and items.
    """
    wanted = [*map(study.outcome.named, ("accuracy", "new_failure", "selective_robustness")), headline(study)]
    chosen = [measure for measure in measures if measure.name in wanted]
    cells = cell_labels(study)
    models = [ALL, *study.models]
    places = np.array([(cells["model"] == name) | (name == ALL) for name in models])
    labels, values = [], []
    for factor, first, second in _level_pairs(study):
        unit = cells.groupby([column for column in cells if column != factor]).ngroup().to_numpy()
        for whole in chosen:
            measure = whole.of([name for name in whole.conditions if name not in study.design.names_in(REPEAT)])
            sides = [(measure, (cells[factor] == level).to_numpy()) for level in (first, second)]
            values.append(np.concatenate(np.subtract(*on_one_mix(sides, unit, places))))
            named = {"factor": [factor.removeprefix(FACTOR)], "first": [first], "second": [second], "model": models}
            named |= {"condition": measure.conditions, "measure": [measure.name]}
            labels.append(pd.MultiIndex.from_product(list(named.values()), names=list(named)).to_frame())
    return (pd.concat(labels, ignore_index=True), np.vstack(values)) if labels else (pd.DataFrame(), np.empty((0, 1)))


def _level_pairs(study: Study) -> Iterator[tuple[str, str, str]]:
    for factor in study.factors:
        levels = [level for level in study.table[factor].cat.categories if level in set(study.strata[factor])]
        for first, second in combinations(levels, 2):
            if len(levels) <= _ALL_PAIRS_UP_TO or first == levels[0]:
                yield factor, first, second
