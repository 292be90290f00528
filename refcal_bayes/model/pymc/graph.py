"""Builds the `pm.Model`: effects, the linear predictor, the rates and the observed variables."""

from collections.abc import Mapping
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.printing import str_for_dist

from refcal_bayes.arrays import Ints
from refcal_bayes.errors import InputError, chosen
from refcal_bayes.model.model import Model
from refcal_bayes.model.pymc.observed import observe, times
from refcal_bayes.model.pymc.priors import Effects, add_effects
from refcal_bayes.model.pymc.rates import Blocks, add_rates
from refcal_bayes.model.variables import CLUSTER_SHIFT, variables_of


class PerturbationModel(pm.Model):
    """A PyMC model that remembers what it was built from, so that its draws can be handed back."""

    source: Model
    usual_names: frozenset[str]  # of the variables that the user neither replaced nor added

    @property
    def changes(self) -> dict[str, str]:
        """The variables and potentials that the user replaced or added, each with its description."""
        changed = [each for each in (*self.basic_RVs, *self.potentials) if each.name not in self.usual_names]
        return {
            variable.name: str_for_dist(variable) if variable in self.basic_RVs else f"a potential, {variable.name}"
            for variable in changed
        }


def build_graph(model: Model, priors: Mapping[str, Any]) -> PerturbationModel:
    if priors:
        chosen("variable", list(priors), list(variables_of(model)))
    with PerturbationModel(model=None) as graph:
        of_terms, of_items = add_effects(model, priors)
        on_new_items = _with_effects(model, _offsets(model), of_terms)
        add_rates(model, _with_effects(model, on_new_items, _cluster_shift(model)))
        for likelihood, blocks in zip(model.likelihoods, _with_effects(model, on_new_items, of_items), strict=True):
            for dim, size in likelihood.observed.sizes.items():
                graph.add_coord(dim, model.labels.get(str(dim), range(size)))
            n_groups = likelihood.layout.shape[0]
            columns = [block.reshape((n_groups, -1)) for block in blocks.values()]
            observe(likelihood, pt.concatenate(columns, axis=1))
    graph.source, graph.usual_names = model, frozenset(graph.named_vars).difference(priors)
    return graph


def as_built(graph: object) -> PerturbationModel:
    if not isinstance(graph, PerturbationModel):
        raise InputError("Pass the very model that `pymc_model` returned. Copies, as from `pm.do`, lose its study.")
    return graph


def _cluster_shift(model: Model) -> list[Effects]:
    """No data bear on it. It only widens the rates."""
    if not (size := model.cluster_shift.shape[1]):
        return []
    pm.modelcontext(None).add_coord("cluster_component", range(size))
    return [Effects(model.cluster_shift, pm.Normal(CLUSTER_SHIFT, 0, 1, dims="cluster_component"))]


def _offsets(model: Model) -> list[Blocks]:
    offset = model.parameters.offset
    return [
        {name: pt.as_tensor(offset[positions]) for name, positions in blocks.items() if positions.size}
        for blocks in model.parameters.positions
    ]


def _with_effects(model: Model, parameters: list[Blocks], effects: list[Effects]) -> list[Blocks]:
    """A block takes only the effects that reach it, so that the model's graph shows what acts on what."""

    def plus_effects(block: Any, positions: Ints) -> Any:
        for matrix, values in effects:
            if (reaching := matrix[positions.ravel()]).nnz:
                block = block + times(reaching, values).reshape(positions.shape)
        return block

    return [
        {name: plus_effects(block, positions[name]) for name, block in blocks.items()}
        for blocks, positions in zip(parameters, model.parameters.positions, strict=True)
    ]
