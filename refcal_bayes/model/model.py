"""A study's model, and the way from its flat vector of effects to the likelihoods' parameters."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy import sparse

from refcal_bayes.arrays import Floats
from refcal_bayes.engine.posterior import Posterior, Prior, split_rows
from refcal_bayes.errors import InputError
from refcal_bayes.likelihoods.choice import likelihoods_of
from refcal_bayes.likelihoods.interface import Algebra, Likelihood, Named
from refcal_bayes.likelihoods.prompts import Prompts
from refcal_bayes.likelihoods.tallies import Covariance, joined
from refcal_bayes.model.clusters import cluster_covariances
from refcal_bayes.model.parameters import Parameters
from refcal_bayes.model.predictor import PlacedTerm, place_terms
from refcal_bayes.model.shared_items import shared_item_covariances
from refcal_bayes.model.terms import specified_terms
from refcal_bayes.outcomes.study import Study
from refcal_bayes.spec import Spec

SCALE_FACTOR_SPREAD = 0.75  # of `scale_spread`


class Slices(NamedTuple):
    """Where a term lies in the flat vectors."""

    effects: slice
    multipliers: slice


class Shifts(NamedTuple):
    """Several `Covariance`s side by side. The two parts have far fewer entries than their product."""

    loadings: sparse.csr_array  # (parameter, shift)
    roots: sparse.csr_array  # (shift, component)

    def matrix(self) -> sparse.csr_array:
        return sparse.csr_array(self.loadings @ self.roots)


@dataclass(frozen=True, eq=False)
class Model:
    """The effects are those of each term, and then the standard normal ones of the item sample.

    The multipliers of the scales are the shared factors, if a term has them, and then each term's.
    """

    study: Study
    spec: Spec
    parameters: Parameters
    terms: tuple[PlacedTerm, ...]
    items: Shifts  # the mean effect of the items that happened to be drawn
    cluster_shift: sparse.csr_array  # (parameter, component): from these clusters to all. It is added after sampling

    @property
    def likelihoods(self) -> tuple[Likelihood, ...]:
        return self.parameters.likelihoods

    @property
    def prompts(self) -> Prompts:
        return self.likelihoods[0].prompts

    @property
    def labels(self) -> dict[str, list[str]]:
        return self.parameters.labels

    @cached_property
    def n_scale_factors(self) -> int:
        are_used = any(placed.term.has_scale_factor for placed in self.terms)
        return are_used * int(np.prod([len(self.labels[dim]) for dim in self.parameters.scale_factor_dims]))

    def sliced_terms(self) -> Iterator[tuple[PlacedTerm, Slices]]:
        effects, multipliers = slice(0), slice(self.n_scale_factors)
        for placed in self.terms:
            effects = slice(effects.stop, effects.stop + len(placed.effects.codes))
            multipliers = slice(multipliers.stop, multipliers.stop + (len(placed.scales.codes) if placed.scales else 0))
            yield placed, Slices(effects, multipliers)

    @cached_property
    def term_matrix(self) -> sparse.csr_array:
        return sparse.hstack([placed.matrix for placed in self.terms], format="csr")

    @cached_property
    def item_sample(self) -> sparse.csr_array:
        """(parameter, effect)."""
        return self.items.matrix()

    @cached_property
    def posterior(self) -> Posterior:
        """What the engine samples."""
        outer = sparse.hstack([self.term_matrix, self.items.loadings], format="csr")
        inner = sparse.block_diag([sparse.eye_array(self.term_matrix.shape[1]), self.items.roots], format="csr")
        kernels = tuple(likelihood.kernel for likelihood in self.likelihoods)
        power, calls = self.spec.priors.likelihood_power, float(self.study.calls.sum())
        return Posterior(self.prior, self.parameters.offset, outer, inner, kernels, power, calls)

    @cached_property
    def prior(self) -> Prior:
        n_effects = self.term_matrix.shape[1] + self.items.roots.shape[1]
        log_median, is_heavy_tailed = np.zeros(n_effects), np.zeros(n_effects, bool)
        links, n_multipliers = [np.empty((2, 0), int)], self.n_scale_factors
        for placed, (effects, multipliers) in self.sliced_terms():
            log_median[effects] = np.log(placed.term.scale)
            is_heavy_tailed[effects] = placed.term.heavy_tailed
            effect = np.arange(effects.start, effects.stop)
            if placed.scales:
                links.append(np.array([effect, multipliers.start + placed.scale_of_effect]))
            if placed.scale_factor_of_effect is not None:
                links.append(np.array([effect, placed.scale_factor_of_effect]))
            n_multipliers = multipliers.stop
        effect, multiplier = np.hstack(links)
        scale_map = sparse.csr_array((np.ones(len(effect)), (effect, multiplier)), shape=(n_effects, n_multipliers))
        spread = np.full(n_multipliers, self.scale_spread)
        spread[: self.n_scale_factors] *= SCALE_FACTOR_SPREAD
        for placed, slices in self.sliced_terms():
            spread[slices.multipliers] *= placed.term.spread_factor
        return Prior(log_median, is_heavy_tailed, self.spec.priors.tail_df, scale_map, spread)

    @property
    def scale_spread(self) -> float:
        return float(self.spec.priors.scale_spread * self.spec.priors.prior_power**-0.5)

    def on_these_items(self, effects: Floats) -> Floats:
        """(sample, parameter), as the likelihoods see them."""
        return np.asarray((self.posterior.matrix @ effects.T).T + self.parameters.offset)

    def on_new_items(self, effects: Floats) -> Floats:
        """The same for new items from the same clusters."""
        of_terms = effects[:, : self.term_matrix.shape[1]]
        return np.asarray((self.term_matrix @ of_terms.T).T + self.parameters.offset)

    def on_new_clusters(self, effects: Floats, seed: int) -> Floats:
        """And for new clusters, if there are any. The seed fixes which, for each draw."""
        parameters = self.on_new_items(effects)
        if n_components := self.cluster_shift.shape[1]:
            shifts = np.random.default_rng([seed, 2]).standard_normal((n_components, len(effects)))
            parameters += (self.cluster_shift @ shifts).T
        return parameters

    def rows(self, parameters: Floats) -> list[tuple[Likelihood, Floats]]:
        """Each likelihood, with its (sample, group, parameter)."""
        return list(zip(self.likelihoods, split_rows(parameters, self.posterior.kernels), strict=True))

    def rates(self, blocks: Sequence[Mapping[str, Named]], algebra: Algebra) -> dict[str, Named]:
        """What `Likelihood.rates` lists, from each likelihood's blocks. `flip_rate` covers all conditions."""
        parts = [likelihood.rates(named, algebra) for likelihood, named in zip(self.likelihoods, blocks, strict=True)]
        flip_rate = algebra.concat([part["flip_rate"] for part in parts if "flip_rate" in part], "condition")
        order = np.argsort(np.concatenate([likelihood.conditions for likelihood in self.likelihoods]))
        rates = {name: rate for part in parts for name, rate in part.items()}
        return rates | {"flip_rate": flip_rate.isel(condition=order)}


def prepare_model(study: Study, spec: Spec, without_scales: Collection[str] = ()) -> Model:
    """`without_scales` names the terms whose priors the caller replaces."""
    if not study.design.conditions:
        raise InputError(
            "No call other than the baseline's has both a verdict and a baseline to pair with, so there are no "
            "flips to model. Add a repeat, a format or a perturbation; `report` gives baseline accuracy alone."
        )
    likelihoods = likelihoods_of(study, spec.priors_in_force)
    parameters = Parameters(likelihoods)
    terms = [
        replace(term, scale_dims=None, has_scale_factor=False) if term.name in without_scales else term
        for term in specified_terms(likelihoods, spec)
    ]
    if not (placed := place_terms(terms, parameters)):
        raise InputError("The specification drops every term, so there is nothing to estimate.")

    tallies = joined([likelihood.tallies for likelihood in likelihoods], parameters.starts)
    has_level = not likelihoods[0].later_covariances()
    of_items = shared_item_covariances(study, tallies, has_level) if spec.priors.shared_items else []
    of_clusters = cluster_covariances(study, tallies) if study.is_clustered else []
    for likelihood, start in zip(likelihoods, parameters.starts, strict=True):
        of_items += [covariance.moved(start) for covariance in likelihood.item_covariances()]
        of_clusters += [covariance.moved(start) for covariance in likelihood.later_covariances()]
    size = len(parameters.offset)
    return Model(study, spec, parameters, placed, _shifts(of_items, size), _shifts(of_clusters, size).matrix())


def _shifts(covariances: Sequence[Covariance], n_parameters: int) -> Shifts:
    loadings, roots = [sparse.coo_array((n_parameters, 0))], [sparse.coo_array((0, 0))]
    for positions, root, of_runs in covariances:
        places = (positions, np.tile(np.arange(len(root)), len(of_runs)))
        loadings.append(sparse.coo_array((np.repeat(of_runs, len(root)), places), shape=(n_parameters, len(root))))
        roots.append(sparse.coo_array(root))
    return Shifts(sparse.hstack(loadings, format="csr"), sparse.block_diag(roots, format="csr"))
