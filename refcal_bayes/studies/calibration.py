"""Fits simulated studies with known rates, and scores the posterior and the bootstrap against them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from refcal_bayes.errors import chosen
from refcal_bayes.fitting import fit_study
from refcal_bayes.outcomes.cleaning import clean_table
from refcal_bayes.outcomes.columns import Layout
from refcal_bayes.outcomes.pairing import pair_calls
from refcal_bayes.outcomes.table import ALL
from refcal_bayes.simulation.mechanisms import MECHANISMS
from refcal_bayes.simulation.scenarios import SCENARIOS
from refcal_bayes.simulation.simulate import simulate
from refcal_bayes.spec import Spec, SpecSource, load_spec
from refcal_bayes.studies.runner import LOCAL, Runner, task_seed
from refcal_bayes.studies.scoring import Calibration, score, scored_rows


@dataclass(frozen=True)
class SimulatedStudy:
    scenario: str
    number: int
    spec: Spec

    def run(self) -> pd.DataFrame:
        seed = task_seed(self.spec.analysis.seed, self.scenario, self.number)
        mechanism = list(MECHANISMS)[self.number % len(MECHANISMS)]
        simulation = simulate(self.scenario, mechanism=mechanism, seed=seed)
        table = clean_table(simulation.outcomes, Layout(SCENARIOS[self.scenario].outcome))
        fit = fit_study(pair_calls(table), load_spec(self.spec, seed=seed))
        rows = scored_rows(fit, simulation.truth.assign(truth_variance=0.0))
        if len(simulation.contrasts):
            contrasts = fit.contrasts.query("measure == 'new_failure'").merge(simulation.contrasts)
            labels: dict[str, Any] = {"measure": "arm_contrast", "benchmark": ALL, "n": 1, "truth_variance": 0.0}
            contrasts = contrasts.assign(**labels, failed_checks=rows["failed_checks"].iloc[0])
            rows = pd.concat([rows, contrasts[contrasts.columns.intersection(rows.columns)]], ignore_index=True)
        return rows.assign(scenario=self.scenario, study=self.number, mechanism=mechanism)


def calibrate(
    scenarios: Sequence[str] | None = None, *, studies: int = 20, spec: SpecSource = None, runner: Runner = LOCAL
) -> Calibration:
    """Fit `studies` simulations of each scenario (by default of all), taking the mechanisms in turn."""
    spec = load_spec(spec)
    names = chosen("scenario", scenarios, list(SCENARIOS))
    tasks = [SimulatedStudy(name, number, spec) for name in names for number in range(studies)]
    return score(pd.concat(runner.run("Fitting simulated studies", tasks), ignore_index=True), spec.analysis.rope)
