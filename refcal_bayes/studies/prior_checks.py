"""Studies drawn from the model's own prior: what it expects, and whether the sampler gets it back."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import chisquare

from refcal_bayes.arrays import Floats, logistic
from refcal_bayes.fitting import fit_study
from refcal_bayes.inference.design import Design
from refcal_bayes.inference.model import Model, prepare_model
from refcal_bayes.inference.patterns import ACCURACY
from refcal_bayes.inference.predictive import replicate_flips
from refcal_bayes.outcomes.cleaning import clean_table
from refcal_bayes.outcomes.pairing import pair_calls
from refcal_bayes.outcomes.study import FAILURE, RECOVERY, Study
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
        spec, rng = load_spec(self.spec, seed=seed, **_FROM_THE_DATA), np.random.default_rng(seed)
        model, deviations, effects = _draw_model(_skeleton(), spec, rng)
        rows = model.parameters(effects[None]).items[0]
        study = replace(model.study, flips=replicate_flips(model, rows, rng))
        fit = fit_study(study, spec)

        truth = _cell_quantities(study, *_first_cell(model, rows[..., None]))
        draws = _cell_quantities(study, fit.rates.baseline_accuracy[0], fit.rates.flip_rate[:, 0])
        for block in model.design.blocks:
            name, scales = block.term.name, block.term.scale * np.exp(deviations[block.scales])
            for stored, values in ((name, effects[block.effects]), (f"{name}_scale", scales)):
                if stored in _RANKED_TERMS:
                    variable = fit.tree["posterior"].dataset[stored]
                    truth[stored], draws[stored] = (
                        values[0],
                        variable.isel(dict.fromkeys(variable.dims[2:], 0)).to_numpy(),
                    )
        ranks = [np.mean(draws[name] < truth[name]) for name in truth]
        return pd.DataFrame({"study": self.number, "quantity": list(truth), "rank": ranks})


def check_prior(*, studies: int = 200, spec: SpecSource = None, runner: Runner = LOCAL) -> PriorCheck:
    """The prior predictive check, and simulation-based calibration over `studies` fits."""
    spec = load_spec(spec)
    ranks = runner.run("Fitting studies drawn from the prior", [PriorStudy(number, spec) for number in range(studies)])
    return PriorCheck(prior_predictive(spec), pd.concat(ranks, ignore_index=True))


def prior_predictive(spec: Spec) -> pd.DataFrame:
    model, rng = (
        prepare_model(_skeleton(), load_spec(spec, **_FROM_THE_DATA).priors),
        np.random.default_rng(spec.analysis.seed),
    )
    effects = np.array([draw_prior(model.design, rng)[1] for _ in range(_PRIOR_DRAWS)])
    quantities = _cell_quantities(model.study, *_first_cell(model, np.moveaxis(model.parameters(effects).items, 0, -1)))
    table = pd.DataFrame(quantities).quantile(list(_PERCENTILES)).T
    return table.set_axis([f"{level:.1%}" for level in _PERCENTILES], axis=1).rename_axis("quantity").reset_index()


def draw_prior(design: Design, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Written apart from the PyMC model, so that the ranks also test that model's density."""
    deviations = rng.normal(0, design.spread)
    standard = rng.standard_normal(len(design.log_median))
    standard[: design.n_heavy] = rng.standard_t(design.tail_df, design.n_heavy)
    return deviations, standard * np.exp(design.log_median + design.scale_map @ deviations)


def _skeleton() -> Study:
    return pair_calls(clean_table(simulate(models=3, benchmarks=2, items=80).outcomes))


def _draw_model(skeleton: Study, spec: Spec, rng: np.random.Generator) -> tuple[Model, Floats, Floats]:
    """Baselines come first, because the flip rates have a slope on their observed accuracy."""
    model = prepare_model(skeleton, spec.priors)
    deviations, effects = draw_prior(model.design, rng)
    accuracy = logistic(model.parameters(effects[None]).items[0, ACCURACY * skeleton.n_cells :, 0])
    direction = np.where(rng.random(len(skeleton.pair_cell)) < accuracy[skeleton.pair_cell], FAILURE, RECOVERY)
    return prepare_model(replace(skeleton, pair_direction=direction), spec.priors), deviations, effects


def _first_cell(model: Model, rows: Floats) -> tuple[Floats, Floats]:
    """Accuracy (sample) and flip rates (direction, condition, sample), from (group, parameter, sample)."""
    rates = logistic(rows[:: model.study.n_cells])
    return rates[ACCURACY, 0], rates[:ACCURACY, model.prompts.of_condition]


def _cell_quantities(study: Study, accuracy: Floats, flip_rate: Floats) -> dict[str, Floats]:
    first = {family: study.families.index(family) for family in (REPEAT, FORMAT, PERTURBATION)}
    background = flip_rate[FAILURE, study.in_family(FORMAT)].mean(axis=0)
    return {
        "baseline accuracy": accuracy,
        **{f"new_failure, {family}": flip_rate[FAILURE, index] for family, index in first.items()},
        "recovery, perturbation": flip_rate[RECOVERY, first[PERTURBATION]],
        "beyond_format": flip_rate[FAILURE, first[PERTURBATION]] - background,
    }
