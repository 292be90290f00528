"""Totals: baseline accuracy, and each family's rates and headline, over all its conditions and all cells.

Pooling has nothing to draw these towards, so the posterior must give what the bootstrap does.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Floats, ratio
from refcal_bayes.measures.definitions import measures
from refcal_bayes.measures.measure import Measure
from refcal_bayes.measures.observed import observed_rates
from refcal_bayes.measures.rates import Rates
from refcal_bayes.measures.roles import headline
from refcal_bayes.measures.summary import mean_and_sd
from refcal_bayes.outcomes.outcome import DIRECTIONS
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL_PROMPTS


def observed_totals(study: Study, resampled: Rates, edited_items_only: bool) -> pd.DataFrame:
    rows = []
    for family, seen in _by_family(study, measures(study, observed_rates(study), edited_items_only)):
        is_level = family in (study.design.baseline, ALL_PROMPTS)
        answers = seen.denominator.sum() / (1 if is_level else _calls_an_item(study, seen.conditions))
        rows.append((seen.name, family, _total(seen)[0], answers))
    totals = [_totals(study, measures(study, block, edited_items_only)) for block in resampled.in_blocks()]
    table = pd.DataFrame(rows, columns=["measure", "condition", "observed", "n"])
    is_count = (table["measure"] != headline(study)) & (study.outcome.is_binary)
    return table.assign(boot_sd=mean_and_sd(np.hstack(totals))[1], is_count=is_count)


def family_totals(study: Study, observed: pd.DataFrame, posterior: Iterable[Measure]) -> pd.DataFrame:
    mean, sd = mean_and_sd(_totals(study, posterior))
    return observed.assign(mean=mean, sd=sd)[(observed["n"] > 0) & (sd > 0)]


def _totals(study: Study, chosen: Iterable[Measure]) -> Floats:
    return np.array([_total(measure) for _, measure in _by_family(study, chosen)])


def _by_family(study: Study, chosen: Iterable[Measure]) -> Iterator[tuple[str, Measure]]:
    for measure in chosen:
        if measure.name == study.outcome.named("accuracy"):
            yield (level := study.design.baseline or ALL_PROMPTS), measure.of([level])
        elif measure.name in (*map(study.outcome.named, DIRECTIONS), headline(study)):
            for family in dict.fromkeys(study.design.families):
                if conditions := [name for name in study.design.names_in(family) if name in measure.conditions]:
                    yield f"({family})", measure.of(conditions)


def _total(measure: Measure) -> Floats:
    return ratio(measure.numerator.sum(axis=(0, 1)), measure.denominator.sum(axis=(0, 1)))


def _calls_an_item(study: Study, conditions: list[str]) -> float:
    """Under all of these together. Further conditions and runs add flips, but no items."""
    calls = study.calls[:, np.isin(study.design.conditions, conditions)] / study.pair_weight[:, None]
    return float(len(conditions) * calls.sum() / np.count_nonzero(calls))
