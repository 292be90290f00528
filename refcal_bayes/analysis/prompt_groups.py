"""Compares two groups of conditions, each taken for a sample of the prompts that its source could have written."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Floats, ratio
from refcal_bayes.errors import InputError, chosen, listed
from refcal_bayes.measures.groups import reported_places
from refcal_bayes.measures.observed import observed_rates
from refcal_bayes.measures.population_of_prompts import population_mean, population_spread
from refcal_bayes.measures.posterior import describe_draws
from refcal_bayes.measures.prompts import where_known
from refcal_bayes.measures.roles import in_the_data
from refcal_bayes.measures.summary import describe_resamples
from refcal_bayes.outcomes.outcome import SPREAD
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL, matches
from refcal_bayes.results.fit import Fit

_LEAST_PROMPTS = 2


def members_of(noun: str, patterns: Sequence[str], known: Sequence[str]) -> list[str]:
    patterns = [patterns] if isinstance(patterns, str) else patterns
    found = [[name for name in known if matches(name, pattern)] or [pattern] for pattern in patterns]
    return chosen(noun, list(dict.fromkeys(name for names in found for name in names)), known)


def names_conditions(study: Study, groups: Mapping[str, Sequence[str]]) -> bool:
    patterns = [pattern for members in groups.values() for pattern in members]
    models, conditions = (
        sum(any(matches(name, pattern) for name in names) for pattern in patterns)
        for names in (study.models, (study.design.baseline, *study.design.conditions))
    )
    return conditions > models


def between_prompts(fit: Fit, groups: Mapping[str, Sequence[str]], measure: str | None) -> pd.DataFrame:
    if (table := group_differences(fit, groups, measure)).empty:
        raise InputError("Each group needs two conditions that were run. For single ones, use --perturbations.")
    return table[table["measure"] == SPREAD].reset_index(drop=True) if measure == SPREAD else table


def group_differences(fit: Fit, groups: Mapping[str, Sequence[str]], measure: str | None) -> pd.DataFrame:
    """The difference of the groups' means, and for the outcome's own level also that of their spreads."""
    study, places = fit.study, reported_places(fit.study)
    level = study.outcome.named("accuracy" if study.outcome.has_accuracy else "new_failure")
    posterior = fit.measure(level if measure in (None, SPREAD) else str(measure))
    known = [name for name in posterior.conditions if name in (study.design.baseline, *study.design.conditions)]
    first, second = (members_of("condition", members, known) for members in groups.values())
    if both := [name for name in first if name in second]:
        raise InputError(f"{listed(both)} cannot be in both groups.")

    data = [
        fit.measure(in_the_data(posterior.name), rates) for rates in (observed_rates(study), fit.data.resampled_rates)
    ]
    sources = [[source.of(side) for side in (first, second)] for source in (posterior, *data)]
    statistics: dict[str, Callable[[Floats, int], Floats]] = {posterior.name: population_mean}
    if posterior.name == level:
        statistics[SPREAD] = population_spread
    # Pooled over cells that lack some of the prompts, the groups would differ by their cells.
    defined = posterior.of(first + second).defined

    def rows() -> Iterator[pd.DataFrame]:
        for (model, benchmark, *_), members in zip(places.labels.to_numpy(), places.members, strict=True):
            cells = members * (defined == defined[members > 0].any(axis=0)).all(axis=1)
            values = [[where_known(side.pooled(cells[None])[0]) for side in sides] for sides in sources]
            if min(len(side) for sides in values for side in sides) < _LEAST_PROMPTS:
                continue
            for name, statistic in statistics.items():
                draws, observed, resamples = (statistic(one, 0) - statistic(other, 1) for one, other in values)
                columns = describe_draws(draws[None], name == SPREAD) | {"observed": observed}
                columns |= describe_resamples(resamples[None] * (np.nan if name == SPREAD else 1))
                columns["sd_ratio"] = ratio(columns["sd"], columns["boot_sd"])
                labels = dict(zip(("first", "second"), groups, strict=True))
                labels |= {"model": model, "benchmark": benchmark, "condition": ALL, "measure": name}
                yield pd.DataFrame(labels | columns | {"prompts": sum(map(len, values[0]))})

    return pd.concat(found, ignore_index=True) if (found := list(rows())) else pd.DataFrame()
