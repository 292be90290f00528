"""Studies drawn from the model's own prior: what it expects, and whether the sampler gets it back."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import chisquare

from refcal_bayes.arrays import Floats
from refcal_bayes.engine.posterior import Prior
from refcal_bayes.fitting import fit_study
from refcal_bayes.likelihoods.flips.likelihood import Flips
from refcal_bayes.likelihoods.flips.simulation import calls_by_condition, new_flips
from refcal_bayes.model.model import Model, prepare_model
from refcal_bayes.model.population import model_rates
from refcal_bayes.model.variables import flat_draws, variables_of
from refcal_bayes.outcomes.loading import read_outcomes
from refcal_bayes.outcomes.outcome import FAILURE, RECOVERY
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import FORMAT, PERTURBATION, REPEAT
from refcal_bayes.simulation.simulate import simulate
from refcal_bayes.spec import Spec, SpecSource, load_spec
from refcal_bayes.studies.runner import LOCAL, Runner, task_seed

RANK_BINS = 10
_PRIOR_DRAWS = 4000
_FROM_THE_DATA: dict[str, Any] = {"shared_items": False, "background_share": False}  # these have no prior to draw from
_PERCENTILES = (0.005, 0.05, 0.5, 0.95, 0.995)
_RANKED_TERMS = ("model_churn_scale", "cell_condition_scale", "baseline_slope", "loading_intercept", "shape")


@dataclass(frozen=True, eq=False)
class PriorCheck:
    predictive: pd.DataFrame  # percentiles of a cell's rates under the prior
    ranks: pd.DataFrame  # for each study and quantity, the share of posterior draws below the truth

    @property
    def summary(self) -> pd.DataFrame:
        """Ranks are uniform if the computation is right."""

        def uniformity(rank: pd.Series) -> float:
            return float(chisquare(np.histogram(rank, RANK_BINS, (0, 1))[0]).pvalue)

        def coverage(rank: pd.Series) -> float:
            return float(rank.between(0.025, 0.975).mean())

        ranks = self.ranks.groupby("quantity", sort=False)["rank"]
        return ranks.agg(studies="size", coverage=coverage, mean_rank="mean", p_uniform=uniformity).reset_index()


@dataclass(frozen=True)
class PriorStudy:
    number: int
    spec: Spec

    def run(self) -> pd.DataFrame:
        seed = task_seed(self.spec.analysis.seed, "prior", self.number)
        spec = load_spec(self.spec, seed=seed, **_FROM_THE_DATA)
        rng = np.random.default_rng(seed)
        model, log_multipliers, effects = _draw_model(_skeleton(), spec, rng)
        flips, rows = model.rows(model.on_new_items(effects[None]))[0]
        assert isinstance(flips, Flips)
        study = replace(
            model.study, flips=new_flips(flips.collapsed, calls_by_condition(flips.collapsed), rows[0], rng)
        )
        fit = fit_study(study, spec)

        truth = _cell_quantities(study, *_first_cell(model, effects[None]))
        draws = _cell_quantities(study, fit.rates.baseline_accuracy[0], fit.rates.flip_rate[:, 0])
        drawn_effects, drawn_multipliers = flat_draws(model, fit.tree["posterior"].to_dataset())
        for name, variable in variables_of(model).items():
            if name in _RANKED_TERMS:
                is_scale = variable.median is not None
                true, drawn = (log_multipliers, drawn_multipliers) if is_scale else (effects, drawn_effects)
                truth[name], draws[name] = true[variable.place.start], drawn[..., variable.place.start]
        ranks = [np.mean(draws[name] < truth[name]) for name in truth]
        return pd.DataFrame({"study": self.number, "quantity": list(truth), "rank": ranks})


def check_prior(*, studies: int = 200, spec: SpecSource = None, runner: Runner = LOCAL) -> PriorCheck:
    """The prior predictive check, and simulation-based calibration over `studies` fits."""
    spec = load_spec(spec)
    ranks = runner.run("Fitting studies drawn from the prior", [PriorStudy(number, spec) for number in range(studies)])
    return PriorCheck(prior_predictive(spec), pd.concat(ranks, ignore_index=True))


def prior_predictive(spec: Spec) -> pd.DataFrame:
    model = prepare_model(_skeleton(), load_spec(spec, **_FROM_THE_DATA))
    rng = np.random.default_rng(spec.analysis.seed)
    effects = np.array([draw_prior(model.prior, rng)[1] for _ in range(_PRIOR_DRAWS)])
    quantities = _cell_quantities(model.study, *_first_cell(model, effects))
    table = pd.DataFrame(quantities).quantile(list(_PERCENTILES)).T
    return table.set_axis([f"{level:.1%}" for level in _PERCENTILES], axis=1).rename_axis("quantity").reset_index()


def draw_prior(prior: Prior, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Log multipliers and effects. It is written apart from the density, so that the ranks also test that."""
    log_multipliers = rng.normal(0, prior.spread)
    size = len(prior.log_median)
    standard = np.where(prior.is_heavy_tailed, rng.standard_t(prior.tail_df, size), rng.standard_normal(size))
    return log_multipliers, standard * prior.scales(log_multipliers)


def _skeleton() -> Study:
    return read_outcomes(simulate(models=3, benchmarks=2, items=80).outcomes)


def _draw_model(skeleton: Study, spec: Spec, rng: np.random.Generator) -> tuple[Model, Floats, Floats]:
    """Baselines come first, because the flip rates have a slope on their observed accuracy."""
    model = prepare_model(skeleton, spec)
    log_multipliers, effects = draw_prior(model.prior, rng)
    accuracy = model_rates(model, model.on_new_items(effects[None]))["baseline_accuracy"].isel(sample=0).to_numpy()
    direction = np.where(rng.random(len(skeleton.pair_cell)) < accuracy[skeleton.pair_cell], FAILURE, RECOVERY)
    return prepare_model(replace(skeleton, pair_direction=direction), spec), log_multipliers, effects


def _first_cell(model: Model, effects: Floats) -> tuple[Floats, Floats]:
    """Its accuracy (sample) and flip rates (direction, condition, sample)."""
    rates = model_rates(model, model.on_new_items(effects))
    flip_rate = rates["flip_rate"].isel(cell=0).transpose("direction", "condition", "sample")
    return rates["baseline_accuracy"].isel(cell=0).to_numpy(), flip_rate.to_numpy()


def _cell_quantities(study: Study, accuracy: Floats, flip_rate: Floats) -> dict[str, Floats]:
    first = {family: study.design.families.index(family) for family in (REPEAT, FORMAT, PERTURBATION)}
    background = flip_rate[FAILURE, study.design.in_family(FORMAT)].mean(axis=0)
    return {
        "baseline accuracy": accuracy,
        **{f"new_failure, {family}": flip_rate[FAILURE, index] for family, index in first.items()},
        "recovery, perturbation": flip_rate[RECOVERY, first[PERTURBATION]],
        "beyond_format": flip_rate[FAILURE, first[PERTURBATION]] - background,
    }
