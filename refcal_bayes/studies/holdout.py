"""Fits a real table on some of its items, and judges the estimates on the others."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from refcal_bayes.errors import InputError
from refcal_bayes.fitting import fit_study
from refcal_bayes.measures.summary import KEY, by_benchmark, summarise_data
from refcal_bayes.outcomes.clusters import cluster_numbers
from refcal_bayes.outcomes.columns import Outcomes
from refcal_bayes.outcomes.design import Declared
from refcal_bayes.outcomes.layout import TableOptions
from refcal_bayes.outcomes.loading import read_outcomes
from refcal_bayes.outcomes.pairing import make_study
from refcal_bayes.outcomes.table import number_groups, tidied
from refcal_bayes.spec import Spec, SpecSource, load_spec
from refcal_bayes.studies.runner import LOCAL, Runner, Table, task_seed
from refcal_bayes.studies.scoring import Calibration, score, scored_rows

_LEAST_ITEMS = 8


@dataclass(frozen=True)
class Split:
    outcomes: Table
    declared: Declared
    fraction: float
    number: int
    spec: Spec

    def run(self) -> pd.DataFrame:
        table = self.outcomes.frame
        seed = task_seed(self.spec.analysis.seed, "split", self.number)
        item, example = number_groups(table, ["benchmark", "item_id"])
        cluster = cluster_numbers(table.iloc[example])[item]
        luck = pd.Series(np.random.default_rng(seed).permutation(int(cluster.max()) + 1)[cluster], dtype=float)
        place = luck.groupby(table["benchmark"], observed=True).rank(method="dense", pct=True)
        fitted, held_out = (
            make_study(tidied(table[part]), self.declared) for part in (place <= self.fraction, place > self.fraction)
        )

        spec = load_spec(self.spec, seed=seed)
        truth = by_benchmark(summarise_data(held_out, spec.analysis), ["observed", "boot_sd"])
        truth = truth[KEY].assign(truth=truth["observed"], truth_variance=truth["boot_sd"] ** 2)
        return scored_rows(fit_study(fitted, spec), truth).assign(scenario="held-out", study=self.number)


def calibrate_held_out(
    outcomes: Outcomes,
    *,
    fraction: float = 0.25,
    splits: int = 20,
    spec: SpecSource = None,
    runner: Runner = LOCAL,
    **layout: Unpack[TableOptions],
) -> Calibration:
    """Fit on a fraction of each benchmark's items, `splits` times over, and judge on the rest.

    The two parts are independent samples of items, so the held-out rates are a noisy truth. A cluster stays whole.
    """
    spec = load_spec(spec)
    study = read_outcomes(outcomes, **layout)
    if not 0 < fraction < 1:
        raise InputError(f"The fraction to fit on must lie between 0 and 1, not {fraction}.")
    counts = pd.Series(study.item_cluster).groupby(study.items["benchmark"], observed=True).nunique()
    count, noun = (counts.min(), "clusters") if study.is_clustered else (counts.max(), "items")
    if count * min(fraction, 1 - fraction) < _LEAST_ITEMS:
        raise InputError(f"{count} {noun} are too few to split at {fraction:g}: each part needs {_LEAST_ITEMS}.")
    shared = Table.of(study.table)
    tasks = [Split(shared, study.design, fraction, number, spec) for number in range(splits)]
    return score(pd.concat(runner.run("Fitting parts of the table", tasks), ignore_index=True), spec.analysis.rope)
