"""A named PyMC variable for each term and for each learned scale."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.transforms import Transform
from pymc.pytensorf import rvs_in_graph
from scipy import sparse

from refcal_bayes.errors import InputError
from refcal_bayes.model.model import SCALE_FACTOR_SPREAD, Model
from refcal_bayes.model.variables import ITEM_SAMPLE, Variable, scale_factor_name, variables_of


class NonCentred(Transform):
    """The sampler moves the effects over their scale, which is the last input of a normal and of a Student-t."""

    name = "standardised"

    def forward(self, value: Any, *inputs: Any) -> Any:
        return value / inputs[-1]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value * inputs[-1]

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.log(inputs[-1]) * pt.ones_like(value)


class Effects(NamedTuple):
    matrix: sparse.csr_array  # (parameter, effect)
    values: Any


def add_effects(model: Model, replaced: Mapping[str, Any]) -> tuple[list[Effects], list[Effects]]:
    """Add the variables to the PyMC model at hand. Gives the terms' effects, and then any of the item sample."""
    variables, spread = variables_of(model), model.scale_spread

    def add(name: str, usual: Any, **options: Any) -> Any:
        return _add(
            variables[name], replaced.get(name, usual), name in replaced, **({} if name in replaced else options)
        )

    if model.n_scale_factors:
        scale_factor = add(scale_factor_name(model), pm.LogNormal.dist(0, SCALE_FACTOR_SPREAD * spread))
    effects = []
    for placed in model.terms:
        term = placed.term
        scale: Any = term.scale
        if placed.scales:
            usual_scale = pm.LogNormal.dist(np.log(term.scale), term.spread_factor * spread)
            scale = add(f"{term.name}_scale", usual_scale)[placed.scale_of_effect]
        if term.has_scale_factor:
            scale = scale * scale_factor[placed.scale_factor_of_effect]
        options = {}
        if placed.scales or term.has_scale_factor:
            scale, options = scale.reshape(_shape(variables[term.name])), {"default_transform": NonCentred()}
        if term.heavy_tailed:
            usual = pm.StudentT.dist(model.spec.priors.tail_df, 0, sigma=scale)
        else:
            usual = pm.Normal.dist(0, scale)
        effects.append(Effects(placed.matrix, add(term.name, usual, **options)))
    if ITEM_SAMPLE not in variables:
        return effects, []
    return effects, [Effects(model.item_sample, add(ITEM_SAMPLE, pm.Normal.dist(0, 1)))]


def _shape(variable: Variable) -> tuple[int, ...]:
    return variable.shape if variable.is_complete else (len(variable.positions),)


def _add(variable: Variable, distribution: Any, is_replaced: bool, **options: Any) -> Any:
    """Gives it flattened."""
    graph = pm.modelcontext(None)
    coords = variable.coords if variable.is_complete else {variable.level_dim: variable.level_labels}
    graph.add_coords(coords)
    try:
        sized = change_dist_size(distribution, _shape(variable))
        fits = sized.type.shape == _shape(variable) and sized.dtype.startswith("float")
        fits &= not (is_replaced and list(rvs_in_graph(sized.owner.inputs)))
    except AttributeError, NotImplementedError, TypeError, ValueError:
        fits = False
    if not fits:
        raise InputError(
            f"The prior of {variable.name} must be a continuous distribution such as pm.Normal.dist(0, 1), whose "
            f"parameters are numbers or arrays of the shape {_shape(variable)}."
        )
    return graph.register_rv(sized, variable.name, dims=tuple(coords), **options).ravel()
