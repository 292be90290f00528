"""The precision of a planned study, from a handful of rates: by formula, and by simulating and fitting."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from refcal_bayes.arrays import Floats
from refcal_bayes.outcomes.clusters import LEAST_CLUSTERS
from refcal_bayes.outcomes.loading import read_outcomes
from refcal_bayes.outcomes.table import ALL, BASELINE, FORMAT, PERTURBATION, REPEAT
from refcal_bayes.results.plan import Assumptions
from refcal_bayes.spec import Spec, load_spec
from refcal_bayes.studies.runner import task_seed

_Z = 1.959964


@dataclass(frozen=True)
class Layout:
    items: int
    repeats: int
    formats: int


def width_and_power(given: Assumptions, items: Floats, references: int, rope: float) -> tuple[Floats, Floats]:
    """The pooled effect's interval width, and the chance of the verdict `adds failures`.

    The estimate is the mean over answers of the perturbation's flip less the references' mean flip.
    """
    rate, effect = given.background, given.effect
    reference_square = rate * (1 + (references - 1) * given.overlap) / references
    variance = rate + effect + reference_square - 2 * rate * given.edit_overlap - effect**2
    answers = items * given.models * given.accuracy / (1 + (given.models - 1) * given.sharing * given.accuracy)
    answers = answers / given.design_effect
    error = np.sqrt(variance / answers)
    z = _critical_value(given, items)
    # Near zero an interval's lower limit follows the spread under no effect, which is smaller than under the effect.
    # With no effect, the perturbation's extra flips would have been spread over it and the references alike.
    null_error = np.sqrt((variance + effect**2 - effect * (references - 1) / (references + 1)) / answers)
    # The posterior behaves like a test on the square roots of the two discordant rates, which is a little keener.
    lost = max(variance + effect**2 - effect, 0) * references / (references + 1)
    null_error *= (np.sqrt(lost + effect) + np.sqrt(lost)) / np.sqrt(2 * (2 * lost + effect))
    needed = np.maximum(z * null_error, rope - z * error)
    return 2 * z * error, ndtr((effect - needed) / error)


def _critical_value(given: Assumptions, items: Floats) -> Floats:
    """Student's for the number of clusters, and endless where they are too few to fit."""
    if given.cluster_size == 1:
        return np.full(len(items), _Z)
    clusters = items / given.cluster_size
    return np.where(clusters < LEAST_CLUSTERS, np.inf, stdtrit(np.maximum(clusters - 1, 1), 0.975))


@dataclass(frozen=True)
class Trial:
    given: Assumptions
    layout: Layout
    number: int
    spec: Spec

    def run(self) -> pd.DataFrame:
        seed = task_seed(self.spec.analysis.seed, self.layout, self.number)
        from refcal_bayes.fitting import fit_conclusions  # a plan by formula needs no sampler

        table = simulate_planned(self.given, self.layout, np.random.default_rng(seed))
        rows = fit_conclusions(read_outcomes(table), load_spec(self.spec, seed=seed))
        return rows[rows["model"] == ALL]


def simulate_planned(given: Assumptions, layout: Layout, rng: np.random.Generator) -> pd.DataFrame:
    """A study with one perturbation and just these rates. Each answer has a beta-distributed background risk."""
    rate = given.background
    shape = (given.models + 1, layout.items, 1)
    correlation = np.clip((given.overlap - rate) / (1 - rate), 1e-3, 1 - 1e-3)
    risk = rng.beta(rate * (1 / correlation - 1), (1 - rate) * (1 / correlation - 1), shape)
    total = rate + given.effect
    kept = np.clip((given.edit_overlap - total) / (correlation * (1 - rate)), 0, (1 - total) / (1 - rate))
    calls = {
        **{(f"repeat_{n + 1}", REPEAT): np.minimum(risk * given.repeat_rate / rate, 1) for n in range(layout.repeats)},
        **{(f"fmt_{n + 1}", FORMAT): risk for n in range(layout.formats)},
        ("edit", PERTURBATION): total + kept * (risk - rate),
    }
    right = rng.random(shape) < given.accuracy
    # Recoveries do not enter the effect, so they get the same risks as failures.
    flips = np.concatenate([np.zeros(shape, bool), *(rng.random(shape) < chance for chance in calls.values())], axis=2)
    # The spare model is a template, which the others copy on some items. That is what correlates them.
    copies = rng.random((given.models, layout.items, 1)) < np.sqrt(given.sharing)
    correct = right[1:] ^ np.where(copies, flips[:1], flips[1:])
    # Likewise, some items of a cluster are copies of one.
    cluster = (np.arange(layout.items) // given.cluster_size).astype(int)
    if given.cluster_size > 1:
        copying = rng.random(layout.items) < np.sqrt(given.cluster_correlation)
        leaders = np.flatnonzero(copying)[np.unique(cluster[copying], return_index=True)[1]]
        correct[:, copying] = correct[:, leaders[np.searchsorted(cluster[leaders], cluster[copying])]]
    model, item, call = np.indices(correct.shape).reshape(3, -1)
    condition, family = np.array([(BASELINE, BASELINE), *calls], object)[call].T
    table = pd.DataFrame({"model": model, "item_id": item, "condition": condition, "family": family})
    return table.assign(correct=correct.ravel(), cluster=cluster[item])
