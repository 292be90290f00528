"""Flat draws as the named groups of an ArviZ DataTree."""

from collections.abc import Iterable
from math import ceil

import numpy as np
import xarray as xr

from refcal_bayes.arrays import Array
from refcal_bayes.engine.posterior import Draws
from refcal_bayes.model.model import Model
from refcal_bayes.model.new_format import with_new_format
from refcal_bayes.model.population import population_rates
from refcal_bayes.model.variables import named_draws
from refcal_bayes.outcomes.table import FORMAT
from refcal_bayes.storage.layout import DRAW, LOG_LIKELIHOOD, cell_dims, coordinates, labelled, on_grid, rate_datasets

_ITEM_DRAWS = 200
_REPLICATES = 400


def posterior_groups(model: Model, draws: Draws, seed: int, has_new_format: bool = True) -> dict[str, xr.Dataset]:
    """All that the estimates and the convergence checks need."""
    rates = population_rates(model, draws.spaced_effects(), seed)
    if has_new_format and FORMAT in model.study.design.families:
        rates = with_new_format(model, draws, seed, rates)
    shown, pooling = rate_datasets(model.study, rates, draws.chains)
    stats = draws.stats | {LOG_LIKELIHOOD: draws.log_likelihood}
    return {
        "posterior": shown.merge(named_draws(model, draws), join="exact", compat="equals"),
        "pooling": pooling,
        "sample_stats": labelled({name: (DRAW, values) for name, values in stats.items()}, {}),
    }


def log_prior_group(model: Model, draws: Draws) -> xr.Dataset:
    """Of the top-level priors, up to a constant, which power-scaling does not need."""
    has_fixed_scale = np.zeros(draws.effects.shape[-1], bool)
    for placed, slices in model.sliced_terms():
        has_fixed_scale[slices.effects] = placed.scales is None
    standardised = {
        "scales": draws.log_multipliers / model.prior.spread,
        "intercepts": draws.effects[..., has_fixed_scale] / np.exp(model.prior.log_median[has_fixed_scale]),
    }
    return labelled({name: (DRAW, -0.5 * np.vecdot(values, values)) for name, values in standardised.items()}, {})


def item_groups(model: Model, draws: Draws) -> dict[str, xr.Dataset]:
    """`item_effects`, if a likelihood has any. Its `pair_` variables are positions in the coordinates."""
    study, parameters = model.study, model.on_new_items(draws.spaced_effects(ceil(_ITEM_DRAWS / draws.chains)))
    rng = np.random.default_rng([model.spec.analysis.seed, 1])
    effects = xr.merge(likelihood.item_effects(rows, rng) for likelihood, rows in model.rows(parameters))
    if not effects:
        return {}
    effects = effects.assign(
        {
            "pair_model": ("pair", study.cell_model[study.pair_cell].astype(np.int32)),
            f"pair_{study.stratum_dim}": ("pair", study.cell_stratum[study.pair_cell].astype(np.int32)),
            "pair_item": ("pair", study.pair_item.astype(np.int32)),
        }
    )
    labels = _item_coordinates(model) | {"item": list(study.item_ids)}
    indexed = {dim: np.array(labels[dim], object) for dim in (*cell_dims(study), "item")}
    return {"item_effects": labelled(effects, labels).assign_coords(indexed)}


def predictive_groups(model: Model, draws: Draws) -> dict[str, xr.Dataset]:
    rng = np.random.default_rng([model.spec.analysis.seed, 2])
    parameters = model.on_these_items(draws.spaced_effects(ceil(_REPLICATES / draws.chains)))
    replicated = _added_up(likelihood.replicated_statistics(rows, rng) for likelihood, rows in model.rows(parameters))
    observed = _added_up(likelihood.observed_statistics() for likelihood in model.likelihoods)
    return {
        "posterior_predictive": _by_draw(model, replicated, draws.chains),
        "observed_data": _by_draw(model, observed.expand_dims("sample"), 1).isel(chain=0, draw=0, drop=True),
    }


def _added_up(parts: Iterable[xr.Dataset]) -> xr.Dataset:
    total = xr.Dataset()
    for part in parts:
        total = total.assign({name: values + total.get(name, 0) for name, values in part.items()})
    return total


def _by_draw(model: Model, statistics: xr.Dataset, chains: int) -> xr.Dataset:
    study = model.study
    flips = statistics["flips"].transpose("cell", "direction", "condition", "sample").to_numpy()
    variables: dict[str, tuple[tuple[str, ...], Array]] = {}
    variables["flips"] = (*DRAW, *cell_dims(study), "direction", "condition"), on_grid(study, flips, chains)
    for name, values in statistics.transpose("sample", ...).drop_vars("flips").items():
        by_chain = values.to_numpy().reshape(chains, len(values) // chains, *values.shape[1:])
        variables[str(name)] = (*DRAW, *map(str, values.dims[1:])), by_chain
    return labelled(variables, _item_coordinates(model)).assign_coords(statistics.coords)


def _item_coordinates(model: Model) -> dict[str, list[str]]:
    """What concerns single items leaves out the steps of tracks."""
    return coordinates(model.study) | {"perturbation": model.labels["perturbation"]}
