"""The likelihood of flips outside tracks. `models/README.md` derives it under "Item level"."""

from collections.abc import Mapping
from functools import cached_property, partial

import numpy as np
import xarray as xr
from scipy import sparse

from refcal_bayes.arrays import Array, Floats, Ints
from refcal_bayes.engine.posterior import BoundKernel
from refcal_bayes.likelihoods import axes
from refcal_bayes.likelihoods.flips import simulation
from refcal_bayes.likelihoods.flips.anchors import Anchors, anchored_likelihood, anchors_of
from refcal_bayes.likelihoods.flips.collapsed import Collapsed
from refcal_bayes.likelihoods.flips.items import recover_items
from refcal_bayes.likelihoods.flips.kernel import flip_likelihood
from refcal_bayes.likelihoods.flips.patterns import BUMP_CENTRES, collapse, has_several_runs, orientations
from refcal_bayes.likelihoods.interface import Algebra, Likelihood, Named, equal_shares
from refcal_bayes.likelihoods.layout import Layout, block, out_of_reach
from refcal_bayes.likelihoods.tallies import Tallies, binary_tallies, by_direction
from refcal_bayes.outcomes.outcome import DIRECTIONS, RECOVERY
from refcal_bayes.term import Term

_TYPICAL_LOADING = -1.3  # before `loading_of`, which makes it about 2.6


class Flips(Likelihood):
    name = "flips"

    @property
    def labels(self) -> dict[str, list[str]]:
        return {
            "direction": list(DIRECTIONS),
            "bump": [f"at {centre:+}" for centre in BUMP_CENTRES],
            "partial_edit": [self.study.design.conditions[condition] for condition in self.study.partial],
        }

    @cached_property
    def layout(self) -> Layout:
        """The kernel expects the blocks in this order."""
        study, prompts = self.study, self.prompts
        group = [axes.plain_axis("direction", len(DIRECTIONS)), axes.cell_axis(study)]
        by_prompt = [*group, axes.prompt_axis(study, prompts)]
        flips, calls = study.totals(prompts.flips).sum(axis=1), study.totals(prompts.calls).sum(axis=1)
        weights = axes.flip_weights(study, axes.background_shares(study, prompts, self.priors, flips, calls))
        is_tilted = xr.DataArray(~prompts.is_chained[study.partial], dims="partial_edit")

        blocks = {"log_odds": block(by_prompt, axes.family_means(self.priors), **weights)}
        blocks["loading"] = block(by_prompt, _TYPICAL_LOADING, loading=1)
        if has_several_runs(prompts):
            blocks["overdispersion"] = block(by_prompt, 0.0, overdispersion=1)
        blocks["shape"] = block([*group, axes.plain_axis("bump", len(BUMP_CENTRES))], 0.0, shape=1)
        blocks["tilt"] = block([*group, axes.plain_axis("partial_edit", len(study.partial))], 0.0, tilt=is_tilted)
        if self._is_anchored:
            is_free = xr.DataArray(self.anchors.is_anchored.reshape(2, -1), dims=("direction", "cell"))
            blocks["level_shift"] = block(group, 0.0, level_shift=is_free)
        if not study.design.has_baseline:
            blocks = {name: out_of_reach(each, each["direction"] == RECOVERY) for name, each in blocks.items()}
        return Layout(("direction", "cell"), blocks)

    def terms(self) -> list[Term]:
        places = axes.places(self.study)
        tilt_scales = {"model": 0.15, "benchmark": 0.5, "cell": 0.15}
        return [
            Term("loading_intercept", ("direction",), 0.7, target="loading"),
            *self._loading_terms(),
            Term("overdispersion_intercept", ("direction",), 2.0, target="overdispersion"),
            Term("overdispersion_condition", ("direction", "prompt"), 0.7, (), "overdispersion"),
            Term("overdispersion_model", ("model",), 1.0, (), "overdispersion"),
            Term("shape", ("direction", "bump"), 0.4, target="shape"),
            Term("level_shift", ("direction", "cell"), 1.0, target="level_shift"),
            Term("edit_tilt", ("direction", "partial_edit"), 0.7, target="tilt"),
            *(
                Term(f"{place}_tilt", ("direction", *dims, "partial_edit"), tilt_scales[place], (), "tilt")
                for place, dims in places.items()
            ),
        ]

    def _loading_terms(self) -> list[Term]:
        if self.prompts.are_many:
            # Cells then differ clearly in how their flips gather. Terms that all cells share would set them against
            # each other, and learned scales would drive loadings to their bounds. Both make several modes.
            return [
                Term("loading_cell", ("direction", "cell"), 0.3, target="loading"),
                Term("loading_cell_condition", ("direction", "cell", "prompt"), 0.4, target="loading"),
                Term("cell_shape", ("direction", "cell", "bump"), 0.3, target="shape"),
            ]
        scales = {"model": 0.2, "benchmark": 0.2, "cell": 0.15}
        return [
            Term("loading_condition", ("direction", "prompt"), 0.4, ("direction",), "loading"),
            *(
                Term(f"loading_{place}", ("direction", *dims), scales[place], (), "loading")
                for place, dims in axes.places(self.study).items()
            ),
            Term("loading_model_family", ("direction", "model", "family"), 0.15, (), "loading"),
        ]

    @cached_property
    def collapsed(self) -> Collapsed:
        return Collapsed(self.study, self.prompts, *collapse(self.study, self.prompts), self._is_anchored)

    @cached_property
    def anchors(self) -> Anchors:
        return anchors_of(self.study, self.prompts)

    @property
    def _is_anchored(self) -> bool:
        return bool(self.anchors.is_anchored.any())

    @cached_property
    def kernel(self) -> BoundKernel:
        if self._is_anchored:
            return BoundKernel(anchored_likelihood, self.layout.shape, (*self.anchors, *self.collapsed.patterns))
        return BoundKernel(flip_likelihood, self.layout.shape, self.collapsed.patterns)

    @property
    def tallies(self) -> Tallies:
        study, prompts = self.study, self.prompts
        positions = self.layout.positions["log_odds"].transpose("cell", "direction", "prompt").to_numpy()
        return binary_tallies(study, by_direction(study, prompts.calls), by_direction(study, prompts.flips), positions)

    @property
    def conditions(self) -> Ints:
        return np.flatnonzero(~self.prompts.is_chained)

    def rates(self, parameters: Mapping[str, Named], algebra: Algebra) -> dict[str, Named]:
        rate = algebra.logistic(parameters["log_odds"])
        by_condition = rate.isel(prompt=self.prompts.of_condition[self.conditions]).rename(prompt="condition")
        return {"prompt_flip_rate": rate, "flip_rate": by_condition}

    def rates_by_edit(self, rows: Floats) -> xr.Dataset:
        has_tilts = not self.prompts.is_chained[self.study.partial].all()
        return self.collapsed.rates_by_edit(rows) if has_tilts else xr.Dataset()

    @property
    def observed(self) -> xr.DataArray:
        return xr.DataArray(self.prompts.flips, dims=("pair", "prompt"))

    @property
    def unit_shares(self) -> sparse.csr_array:
        shares = [equal_shares(self.collapsed.membership.pair_pattern, len(self.collapsed.patterns.pairs))]
        if self._is_anchored:
            shares.append(equal_shares(self.study.pair_group, len(self.anchors.size)))
        return sparse.hstack(shares, format="csr")

    def simulate(self, rows: Floats, rng: np.random.Generator) -> Array:
        return simulation.new_flips(self.collapsed, self._calls_by_prompt, rows, rng)

    @cached_property
    def _calls_by_prompt(self) -> simulation.Calls:
        return simulation.calls_by_prompt(self.collapsed)

    def observed_statistics(self) -> xr.Dataset:
        if not len(self.conditions):
            return xr.Dataset()
        flips = self.study.flips * ~self.prompts.is_chained
        return simulation.statistics(self.collapsed, [lambda: flips]).isel(sample=0)

    def replicated_statistics(self, rows: Floats, rng: np.random.Generator) -> xr.Dataset:
        if not len(self.conditions):
            return xr.Dataset()
        calls = simulation.calls_by_condition(self.collapsed)
        replicates = (
            partial(simulation.new_flips, self.collapsed, calls, draw, own)
            for draw, own in zip(rows, rng.spawn(len(rows)), strict=True)
        )
        return simulation.statistics(self.collapsed, replicates)

    def item_effects(self, rows: Floats, rng: np.random.Generator) -> xr.Dataset:
        return recover_items(self.collapsed, rows, rng) if self.study.design.has_baseline else xr.Dataset()

    def words(self, terms: set[str]) -> str:
        runs = " Several runs of one prompt are beta-binomial." if "overdispersion_intercept" in terms else ""
        what, trait = "The flips in each direction", "fragility"
        if not self.study.design.has_baseline:
            what, trait = "The outcomes", "difficulty"
        text = (
            f"{what} are Bernoulli for each call, given a latent {trait} of each model-item pair, which has a learned "
            f"distribution and was integrated out by quadrature.{runs}"
        )
        if "level_shift" in terms:
            text += " Each cell's mean rate over the prompts has a quasi-binomial likelihood of its own."
        is_opposed = (orientations(self.study, self.prompts) < 0).any()
        return text + " Prompts whose outcomes clearly oppose the others' load negatively on it." * bool(is_opposed)
