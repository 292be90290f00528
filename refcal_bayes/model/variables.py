"""The model's named variables, as `posterior.nc` and the PyMC model have them, and the way back to flat vectors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.engine.posterior import Draws
from refcal_bayes.model.model import Model
from refcal_bayes.model.predictor import Levels
from refcal_bayes.storage.layout import DRAW, compact, labelled

ITEM_SAMPLE = "item_sample_effect"
CLUSTER_SHIFT = "cluster_shift"


class Variable(NamedTuple):
    """Some effects, or some scales. Its values fill the grid of its dimensions, or only part of it."""

    name: str
    coords: dict[str, list[str]]
    positions: Ints  # in the flattened grid
    place: slice  # among the effects, or for scales among the multipliers
    median: float | None = None  # of scales

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.coords.values()))

    @property
    def is_complete(self) -> bool:
        return len(self.positions) == np.prod(self.shape)

    @property
    def level_dim(self) -> str:
        """PyMC has no holes in its variables, so there an incomplete one has this single dimension."""
        return f"{self.name}_level"

    @property
    def level_labels(self) -> list[str]:
        codes = np.unravel_index(self.positions, self.shape)
        by_dim = [np.array(labels, object)[code] for labels, code in zip(self.coords.values(), codes, strict=True)]
        return [", ".join(labels) for labels in zip(*by_dim, strict=True)]


def scale_factor_name(model: Model) -> str:
    return "condition_scale_factor" if model.study.design.has_baseline else "model_scale_factor"


def variables_of(model: Model) -> dict[str, Variable]:
    return {variable.name: variable for variable in _variables(model)}


def _variables(model: Model) -> Iterator[Variable]:
    if model.n_scale_factors:
        coords = {dim: model.labels[dim] for dim in model.parameters.scale_factor_dims}
        yield Variable(
            scale_factor_name(model), coords, np.arange(model.n_scale_factors), slice(model.n_scale_factors), 1.0
        )
    for placed, slices in model.sliced_terms():
        name = placed.term.name
        if placed.scales:
            yield Variable(f"{name}_scale", *_grid(model, placed.scales), slices.multipliers, placed.term.scale)
        yield Variable(name, *_grid(model, placed.effects), slices.effects)
    if size := model.items.roots.shape[1]:
        coords = {"item_sample_component": list(map(str, range(size)))}
        yield Variable(ITEM_SAMPLE, coords, np.arange(size), slice(model.term_matrix.shape[1], None))


def _grid(model: Model, levels: Levels) -> tuple[dict[str, list[str]], Ints]:
    # The rates' dimension `perturbation` has the steps of tracks too.
    renamed = {"perturbation": "lone_perturbation"} if model.prompts.is_chained.any() else {}
    coords = {renamed.get(dim, dim): model.labels[dim] for dim in levels.dims}
    shape = list(map(len, coords.values()))
    return coords, np.ravel_multi_index(tuple(levels.codes.T), shape) if shape else np.zeros(1, int)


def named_draws(model: Model, draws: Draws) -> xr.Dataset:
    """Each variable on its full grid, with NaN where the study has no such effect."""
    arrays, by_draw = {}, draws.effects.shape[:2]
    labels: dict[str, list[str]] = {}
    for name, variable in variables_of(model).items():
        grid = np.full((*by_draw, np.prod(variable.shape, dtype=int)), np.nan, np.float32)
        if variable.median is None:
            grid[..., variable.positions] = draws.effects[..., variable.place]
        else:
            grid[..., variable.positions] = variable.median * np.exp(draws.log_multipliers[..., variable.place])
        arrays[name] = (*DRAW, *variable.coords), compact(grid).reshape(*by_draw, *variable.shape)
        labels |= variable.coords
    return labelled(arrays, labels)


def flat_draws(model: Model, posterior: xr.Dataset) -> tuple[Floats, Floats]:
    """The effects and the log multipliers, from a fit's or PyMC's draws. Raises LookupError for another model's."""
    by_draw = tuple(posterior.sizes[dim] for dim in DRAW)
    effects = np.empty((*by_draw, len(model.prior.log_median)))
    log_multipliers = np.empty((*by_draw, len(model.prior.spread)))
    for variable in variables_of(model).values():
        values = _values(variable, posterior)
        if variable.median is None:
            effects[..., variable.place] = values
        else:
            log_multipliers[..., variable.place] = np.log(values / variable.median)
    return effects, log_multipliers


def _values(variable: Variable, posterior: xr.Dataset) -> Floats:
    if variable.name not in posterior:
        raise LookupError(f"they lack {variable.name}")
    array = posterior[variable.name]
    is_flat = variable.level_dim in array.dims
    coords = {variable.level_dim: variable.level_labels} if is_flat else variable.coords
    if {dim: array[dim].to_numpy().tolist() for dim in array.dims if dim not in DRAW} != coords:
        raise LookupError(f"their {variable.name} has other levels")
    values = array.transpose(*DRAW, *coords).to_numpy()
    values = values.reshape(*values.shape[:2], -1)
    return values if is_flat else values[..., variable.positions]
