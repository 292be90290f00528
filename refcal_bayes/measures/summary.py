"""From rates to one table row for each group, condition and measure."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Floats, Ints, filled, ratio
from refcal_bayes.measures.definitions import measures
from refcal_bayes.measures.groups import Groups, reported_groups
from refcal_bayes.measures.measure import Measure
from refcal_bayes.measures.observed import bootstrap_rates, observed_rates
from refcal_bayes.measures.rates import Rates
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL
from refcal_bayes.spec import Analysis
from refcal_bayes.threads import on_several_cores

KEY = ["model", "benchmark", "condition", "measure"]
OBSERVED_COLUMNS = ["observed", "boot_lower", "boot_upper", "n"]
INTERVAL = (0.025, 0.975)

type Columns = dict[str, Floats]


def tabulate(chosen: Iterable[Measure], groups: Groups, describe: Callable[[Measure], Columns]) -> pd.DataFrame:
    """`describe` gives a measure's columns as (group, condition) arrays.

    The rows depend on the design alone, so tables from different sources line up.
    """

    def rows_of(measure: Measure) -> tuple[Ints, pd.DataFrame]:
        group, condition = np.nonzero(groups.members @ measure.defined)
        names = {"condition": np.array(measure.conditions, object)[condition], "measure": measure.name}
        columns = {name: values[group, condition] for name, values in describe(measure).items()}
        return group, pd.DataFrame(names | columns)

    places, parts = zip(*on_several_cores(rows_of, chosen), strict=True)
    group = np.concatenate(places)
    rows = groups.labels.iloc[group].reset_index(drop=True).join(pd.concat(parts, ignore_index=True))
    return rows.iloc[np.argsort(group, kind="stable")].reset_index(drop=True)


def quantiles(samples: Floats, probabilities: Iterable[float]) -> list[Floats]:
    """`np.nanquantile` along the last axis, without its Python loop over rows."""
    ordered = np.sort(samples)
    last = np.maximum((~np.isnan(ordered)).sum(axis=-1, keepdims=True) - 1, 0)

    def at(position: Floats) -> Floats:
        below, above = (np.take_along_axis(ordered, edge(position).astype(int), -1) for edge in (np.floor, np.ceil))
        return np.asarray(below + (above - below) * (position % 1))[..., 0]

    return [at(probability * last) for probability in probabilities]


def mean_and_sd(samples: Floats) -> tuple[Floats, Floats]:
    """Along the last axis, ignoring NaN."""
    count = (~np.isnan(samples)).sum(axis=-1)
    mean = ratio(filled(samples).sum(axis=-1), count)
    deviations = filled(samples - mean[..., None])
    return mean, np.sqrt(ratio(np.vecdot(deviations, deviations), np.maximum(count - 1, 0)))


def describe_resamples(samples: Floats) -> Columns:
    lower, upper = quantiles(samples, INTERVAL)
    return {"boot_lower": lower, "boot_upper": upper, "boot_sd": mean_and_sd(samples)[1]}


def summarise_observed(study: Study, groups: Groups, edited_items_only: bool = False) -> pd.DataFrame:
    return tabulate(measures(study, observed_rates(study), edited_items_only), groups, partial(_as_observed, groups))


def summarise_data(
    study: Study, settings: Analysis, rates: Rates | None = None, groups: Groups | None = None
) -> pd.DataFrame:
    """Observed values, their denominators, and the bootstrap's percentile intervals and SDs."""
    groups = groups or reported_groups(study)
    rates = rates or bootstrap_rates(study, settings.resamples, settings.seed)
    resampled = defaultdict(list)
    for block in rates.in_blocks():
        for measure in measures(study, block, settings.applied_only):
            if measure.has_bootstrap:
                resampled[measure.name].append(measure.pooled(groups.members))

    def describe(measure: Measure) -> Columns:
        unknown = np.full((len(groups.members), len(measure.conditions), 1), np.nan)
        samples = np.concatenate(resampled.pop(measure.name, [unknown]), axis=-1)
        return describe_resamples(samples) | _as_observed(groups, measure)

    return tabulate(measures(study, observed_rates(study), settings.applied_only), groups, describe)


def _as_observed(groups: Groups, measure: Measure) -> Columns:
    denominator = measure.pooled_answers(groups.members)[..., 0]
    return {
        "observed": measure.pooled(groups.members)[..., 0],
        "n": np.maximum(denominator.round(), denominator > 0).astype(int),
    }


def by_benchmark(summary: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """The rows of `estimates.csv`."""
    return summary.loc[summary["factor"] == ALL, [*KEY, *columns]].reset_index(drop=True)


def by_level(summary: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """The rows of `estimates_by_level.csv`."""
    rows = summary[summary["factor"] != ALL]
    return rows[["factor", "level", "model", "condition", "measure", *columns]].reset_index(drop=True)
