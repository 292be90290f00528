"""The measures of a study without a baseline, whose prompts are a sample of all that could have been written."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from refcal_bayes.arrays import Array, Floats, filled, ratio
from refcal_bayes.measures.measure import Measure
from refcal_bayes.measures.population_of_prompts import new_prompt, population_spread
from refcal_bayes.measures.rates import Rates
from refcal_bayes.outcomes.outcome import FAILURE, FROM_MEAN, NEW_PROMPT, SPREAD, Outcome
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL_PROMPTS


@dataclass(frozen=True, eq=False, kw_only=True)
class OverPrompts(Measure):
    """A statistic of the prompts' levels, taken after pooling. Its own ratio is their mean."""

    differences: Measure
    statistic: Callable[[Floats], Floats]  # from (prompt, sample) to (sample,)

    has_bootstrap: ClassVar[bool] = False  # resampling would add the noise that these are meant to be free of

    def levels(self, members: Array) -> Floats:
        """(group, prompt, sample). A prompt that only some models got is not credited with their level."""
        return np.asarray(super().pooled(members) + self.differences.pooled(members))

    def pooled(self, members: Array) -> Floats:
        return np.array([self.statistic(of_group) for of_group in map(where_known, self.levels(members))])[:, None]


def where_known(levels: Floats) -> Floats:
    """Without the prompts that were not run."""
    return levels[~np.isnan(levels).all(axis=1)]


def prompt_measures(study: Study, rates: Rates) -> Iterator[Measure]:
    outcome, names = study.outcome, list(study.design.conditions)
    answers = rates.answers[FAILURE]
    level = np.where(answers > 0, outcome.shown(1 - rates.flip_rate[FAILURE]), np.nan)
    is_known = ~np.isnan(level)
    mean = ratio(filled(level).sum(axis=1, keepdims=True), is_known.sum(axis=1, keepdims=True))
    # Items weight the cells, so that all prompts are on one mix however few calls each got.
    items, all_answers = rates.items[:, None] * ~np.isnan(mean), answers.sum(axis=1, keepdims=True)
    weight, has_two = items * is_known, study.was_run.sum(axis=1, keepdims=True) > 1

    yield Measure(
        outcome.named("accuracy"),
        [*names, ALL_PROMPTS],
        np.hstack([weight * filled(level), items * filled(mean)]),
        np.hstack([weight, items]),
        np.hstack([study.was_run, study.was_run.any(axis=1, keepdims=True)]),
        answers=np.hstack([answers, all_answers]),
    )
    differences = Measure(FROM_MEAN, names, weight * filled(level - mean), weight, study.was_run, answers=answers)
    yield differences

    for name, statistic in ((SPREAD, partial(_spread, outcome)), (NEW_PROMPT, partial(_new_prompt, outcome))):
        parts = [ALL_PROMPTS], items * filled(mean), items, has_two
        yield OverPrompts(name, *parts, answers=all_answers, differences=differences, statistic=statistic)


def _spread(outcome: Outcome, levels: Floats) -> Floats:
    return population_spread(levels).clip(max=outcome.span / 2)


def _new_prompt(outcome: Outcome, levels: Floats) -> Floats:
    return new_prompt(levels).clip(*outcome.scale)
