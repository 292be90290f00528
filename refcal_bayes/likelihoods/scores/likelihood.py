"""The likelihood of scores. A change is none, total or partial, so there is real mass at both ends.

For the terms, each part of a change in each direction counts as a direction. `models/README.md` derives it under
"Scores".
"""

from collections.abc import Mapping
from functools import cached_property
from typing import cast

import numpy as np
import xarray as xr
from scipy import sparse

from refcal_bayes.arrays import Array, Floats, Ints, filled, ratio
from refcal_bayes.engine.posterior import BoundKernel
from refcal_bayes.errors import InputError
from refcal_bayes.likelihoods import axes
from refcal_bayes.likelihoods.interface import WITH_XARRAY, Algebra, Likelihood, Named
from refcal_bayes.likelihoods.layout import Layout, block
from refcal_bayes.likelihoods.scores.common_level import common_level_covariances, without_common_level
from refcal_bayes.likelihoods.scores.kernel import score_likelihood
from refcal_bayes.likelihoods.scores.kinds import MOST_KINDS, kinds_of_prompts
from refcal_bayes.likelihoods.scores.summaries import Summaries, parts_of, summarise_scores, tally_scores
from refcal_bayes.likelihoods.tallies import Covariance, Tallies
from refcal_bayes.outcomes.outcome import FAILURE
from refcal_bayes.term import Target, Term

_TYPICAL = {"any": 0.0, "total": -1.5, "partial": -1.0, "mean": -1.0, "moved": -1.0}
_KINDS = [f"kind_{number + 1}" for number in range(MOST_KINDS)]  # targets that only these terms have


class Scores(Likelihood):
    name = "score_summaries"
    is_of_calls = False
    family_sd_factor = 5 / 3  # since all responses may change, or none

    @property
    def labels(self) -> dict[str, list[str]]:
        sides = map(self.study.outcome.named, self.study.design.directions)
        return {"direction": [f"{side}: {part}" for side in sides for part in parts_of(self.study)]}

    @cached_property
    def layout(self) -> Layout:
        """In the order of the tallies' statistics."""
        study, prompts, cell = self.study, self.prompts, axes.cell_axis(self.study)
        typical = xr.DataArray(
            [_TYPICAL[part] for _ in study.design.directions for part in parts_of(study)], dims="direction"
        )

        def over_all_cells(counts: Array) -> Floats:
            return np.asarray(counts.sum(axis=0)[: len(typical) * len(prompts.names)].reshape(len(typical), -1))

        events, trials = over_all_cells(self.tallies.events), over_all_cells(self.tallies.trials)
        weights = axes.flip_weights(study, axes.background_shares(study, prompts, self.priors, events, trials))
        if not study.design.has_baseline:
            kinds = kinds_of_prompts(self._summaries)
            weights |= {
                name: xr.DataArray(kind, dims=("cell", "prompt")) for name, kind in zip(_KINDS, kinds, strict=True)
            }
        by_prompt = [cell, axes.plain_axis("direction", len(typical)), axes.prompt_axis(study, prompts)]
        blocks = {"log_odds": block(by_prompt, typical, **weights)}
        if study.design.has_recoveries:
            blocks["accuracy"] = block([cell], self.priors.accuracy_mean, accuracy=1)
        return Layout(("cell",), blocks)

    def terms(self) -> list[Term]:
        return [
            Term(f"{kind}_effect", ("cell",), 1.0, (), cast(Target, kind), 1.5, heavy_tailed=True) for kind in _KINDS
        ]

    @cached_property
    def tallies(self) -> Tallies:
        return tally_scores(self.study, self.prompts)

    @cached_property
    def _summaries(self) -> Summaries:
        return summarise_scores(self.tallies, are_alike=not self.study.design.has_baseline)

    @cached_property
    def kernel(self) -> BoundKernel:
        summaries = self._summaries if self.study.design.has_baseline else without_common_level(self._summaries)
        return BoundKernel(score_likelihood, self.layout.shape, summaries)

    def later_covariances(self) -> list[Covariance]:
        has_baseline = self.study.design.has_baseline
        return [] if has_baseline else common_level_covariances(self.study, self.tallies, self._summaries)

    @property
    def conditions(self) -> Ints:
        return np.arange(len(self.study.design.conditions))

    def rates(self, parameters: Mapping[str, Named], algebra: Algebra) -> dict[str, Named]:
        chance = algebra.logistic(parameters["log_odds"])
        names = parts_of(self.study)
        first = len(names) * np.arange(len(self.study.design.directions))
        part = {name: chance.isel(direction=first + place) for place, name in enumerate(names)}
        mean = part["mean"] if "mean" in part else part["any"] * (part["total"] + (1 - part["total"]) * part["partial"])
        by_prompt = {"flip_rate": part["moved"], "size_rate": mean} if "moved" in part else {"flip_rate": mean}
        rates = {}
        for name, rate in by_prompt.items():
            rates[f"prompt_{name}"] = rate
            rates[name] = rate.isel(prompt=self.prompts.of_condition).rename(prompt="condition")
        if "accuracy" in parameters:
            rates["baseline_accuracy"] = algebra.logistic(parameters["accuracy"])
        if not self.study.outcome.has_accuracy:
            rates["prompt_change_rate"] = part["any"].isel(direction=FAILURE)
        return rates

    @property
    def observed(self) -> xr.DataArray:
        return xr.DataArray(self._summaries.mean, dims=("cell", "summary"))

    @property
    def unit_shares(self) -> sparse.csr_array:
        return sparse.eye_array(self.study.n_cells, format="csr")

    def simulate(self, rows: Floats, rng: np.random.Generator) -> Array:
        raise InputError(
            "This study's likelihood describes each cell's summaries and not single calls, so there are no calls "
            "to draw. To draw the rates alone, name them in `var_names`."
        )

    def observed_statistics(self) -> xr.Dataset:
        return xr.Dataset({"flips": (("direction", "cell", "condition"), self.study.totals(self.study.flips))})

    def replicated_statistics(self, rows: Floats, rng: np.random.Generator) -> xr.Dataset:
        """Totals of loss and gain, from beta distributions with the model's means and the data's dispersion."""
        study = self.study
        calls, changes = study.totals(study.calls), study.totals(study.flips)
        seen = filled(ratio(changes, calls))
        squares = study.totals((study.flips - study.calls * seen[study.pair_direction, study.pair_cell]) ** 2)
        beta_size = np.maximum(calls * (changes * (1 - seen) + 0.25) / (squares + 0.25) - 1, 0.1)

        n_sides = len(study.design.directions)
        rates = self.rates(self.layout.named(rows), WITH_XARRAY)
        unedited_share = filled(ratio(study.totals(study.unedited_calls), calls))[:n_sides]
        unedited = xr.DataArray(unedited_share, dims=("direction", "cell", "condition"))
        name = "size_rate" if "size_rate" in rates else "flip_rate"
        expected = (1 - unedited) * rates[name] + unedited * rates[f"prompt_{name}"].isel(prompt=-1)
        mean = np.zeros((len(rows), *calls.shape))
        mean[:, :n_sides] = expected.transpose("sample", "direction", "cell", "condition")
        mean = mean.clip(1e-9, 1 - 1e-9)
        flips = calls * rng.beta(beta_size * mean, beta_size * (1 - mean))
        return xr.Dataset({"flips": (("sample", "direction", "cell", "condition"), flips)})

    def words(self, terms: set[str]) -> str:
        parts = {
            "any": "A change of score is none, total or partial. The chance of any change, the chance that it is total "
            "and the mean partial change each have",
            "mean": "In each direction, the share of ratings that move and their mean movement each have"
            if self.study.design.has_baseline
            else "Each prompt's mean has",
        }
        text = (
            f"{parts[parts_of(self.study)[0]]} a quasi-binomial likelihood. These are joined by a normal copula, with "
            "dispersions and correlations estimated from the items."
        )
        if not self.study.design.has_baseline:
            text += " The error of their common level was added to the draws after sampling."
        return text + " Prompts that do well on the same items share further effects." * ("kind_1_effect" in terms)
