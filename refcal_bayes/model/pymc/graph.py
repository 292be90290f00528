"""Builds the `pm.Model`: effects, the linear predictor, the rates and the observed variables."""

from collections.abc import Mapping
from typing import Any

import pymc as pm
from scipy import sparse

from refcal_bayes.errors import InputError, chosen
from refcal_bayes.model.model import Model
from refcal_bayes.model.pymc.observed import observe, times
from refcal_bayes.model.pymc.priors import add_effects
from refcal_bayes.model.pymc.rates import add_rates
from refcal_bayes.model.variables import CLUSTER_SHIFT, variables_of


class PerturbationModel(pm.Model):
    """A PyMC model that remembers what it was built from, so that its draws can be handed back."""

    source: Model
    usual_names: frozenset[str]  # of the variables that the user neither replaced nor added

    @property
    def changes(self) -> dict[str, str]:
        """The variables and potentials that the user replaced or added, each with its description."""
        changed = [each for each in (*self.basic_RVs, *self.potentials) if each.name not in self.usual_names]
        return {variable.name: variable.str_repr() for variable in changed}


def build_graph(model: Model, priors: Mapping[str, Any]) -> PerturbationModel:
    if priors:
        chosen("variable", list(priors), list(variables_of(model)))
    with PerturbationModel(model=None) as graph:
        term_effects, item_effects = add_effects(model, priors)
        on_new_items = _plus(model.parameters.offset, model.term_matrix, term_effects)
        add_rates(model, _plus(on_new_items, model.cluster_shift, _cluster_shift(model)))

        on_these_items = _plus(on_new_items, model.item_sample, item_effects)
        for likelihood, start in zip(model.likelihoods, model.parameters.starts, strict=True):
            for dim, size in likelihood.observed.sizes.items():
                graph.add_coord(dim, model.labels.get(str(dim), range(size)))
            observe(likelihood, on_these_items[start : start + likelihood.layout.size].reshape(likelihood.layout.shape))
    graph.source, graph.usual_names = model, frozenset(graph.named_vars).difference(priors)
    return graph


def as_built(graph: object) -> PerturbationModel:
    if not isinstance(graph, PerturbationModel):
        raise InputError("Pass the very model that `pymc_model` returned. Copies, as from `pm.do`, lose its study.")
    return graph


def _cluster_shift(model: Model) -> Any:
    """No data bear on it. It only widens the rates."""
    if not (size := model.cluster_shift.shape[1]):
        return None
    pm.modelcontext(None).add_coord("cluster_component", range(size))
    return pm.Normal(CLUSTER_SHIFT, 0, 1, dims="cluster_component")


def _plus(parameters: Any, matrix: sparse.csr_array, effects: Any) -> Any:
    return parameters if effects is None else parameters + times(matrix, effects)
