"""Fits simulated studies with known rates, and scores the posterior and the bootstrap against them."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from refcal_bayes.analysis.compare import differences
from refcal_bayes.errors import chosen
from refcal_bayes.fitting import fit_study
from refcal_bayes.measures.readings import read, with_companions
from refcal_bayes.measures.roles import reading_measure
from refcal_bayes.outcomes.loading import read_outcomes
from refcal_bayes.outcomes.table import ALL
from refcal_bayes.results.fit import Fit
from refcal_bayes.simulation.mechanisms import MECHANISMS
from refcal_bayes.simulation.scenarios import SCENARIOS
from refcal_bayes.simulation.simulate import Simulation, simulate
from refcal_bayes.spec import Spec, SpecSource, load_spec
from refcal_bayes.studies.claims import DIFFERENCE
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
        study = read_outcomes(simulation.outcomes, **SCENARIOS[self.scenario].options)
        fit = fit_study(study, load_spec(self.spec, seed=seed))
        rows = scored_rows(fit, _with_true_readings(fit, simulation.truth).assign(truth_variance=0.0))
        further = [_arm_contrasts(fit, simulation), _model_differences(fit, simulation)]
        checks = {name: rows[name].iloc[0] for name in ("failed_checks", "warned_checks")}
        further = [table.assign(**checks, n=1, truth_variance=0.0) for table in further if len(table)]
        rows = pd.concat(
            [rows, *(table[table.columns.intersection(rows.columns)] for table in further)], ignore_index=True
        )
        return rows.assign(scenario=self.scenario, study=self.number, mechanism=mechanism)


def _with_true_readings(fit: Fit, truth: pd.DataFrame) -> pd.DataFrame:
    """What an endless study would read."""
    exact = truth.assign(factor=ALL, level=ALL, sd=1.0, **dict.fromkeys(["mean", "lower", "upper"], truth["truth"]))
    rows = with_companions(fit.study, exact, reading_measure(fit.study))
    return truth.assign(true_reading=read(rows, fit.rule), true_net=rows["net_mean"])


def _arm_contrasts(fit: Fit, simulation: Simulation) -> pd.DataFrame:
    if simulation.contrasts.empty:
        return pd.DataFrame()
    contrasts = fit.contrasts.query("measure == 'new_failure'").merge(simulation.contrasts)
    return contrasts.assign(measure="arm_contrast", benchmark=ALL)


def _model_differences(fit: Fit, simulation: Simulation) -> pd.DataFrame:
    """Of two models on one benchmark, where the truth is a plain difference."""
    if len(fit.study.models) != 2 or fit.study.n_cells != 2:
        return pd.DataFrame()
    rows = differences(fit, fit.study.models).query("benchmark == @ALL")
    truth = simulation.truth[
        (simulation.truth["benchmark"] == ALL) & (simulation.truth["measure"] == rows["measure"].iloc[0])
    ]
    first, second = (truth[truth["model"] == model].set_index("condition")["truth"] for model in fit.study.models)
    return rows.assign(measure=DIFFERENCE, truth=rows["condition"].map(first - second))


def calibrate(
    scenarios: Sequence[str] | None = None, *, studies: int = 20, spec: SpecSource = None, runner: Runner = LOCAL
) -> Calibration:
    """Fit `studies` simulations of each scenario (by default of all), taking the mechanisms in turn."""
    spec = load_spec(spec)
    names = chosen("scenario", scenarios, list(SCENARIOS))
    tasks = [SimulatedStudy(name, number, spec) for name in names for number in range(studies)]
    return score(pd.concat(runner.run("Fitting simulated studies", tasks), ignore_index=True), spec.analysis.rope)
