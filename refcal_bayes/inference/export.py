"""Flat draws as the named groups of an ArviZ DataTree."""

from dataclasses import replace
from math import ceil

import numpy as np
import xarray as xr

from refcal_bayes.arrays import Array, Floats, Ints
from refcal_bayes.inference.items import STATISTICS, recover_items
from refcal_bayes.inference.model import Draws, Model
from refcal_bayes.inference.new_format import new_format_rates
from refcal_bayes.inference.population import population_rates
from refcal_bayes.inference.predictive import Statistics, observed_statistics, replicated_statistics
from refcal_bayes.outcomes.table import FORMAT, PERTURBATION
from refcal_bayes.spec import Priors
from refcal_bayes.storage.layout import CELL, DRAW, coordinates, labelled, on_grid, rate_datasets

_ITEM_DRAWS = 200
_REPLICATES = 400

type Variables = dict[str, tuple[tuple[str, ...], Array]]


def posterior_groups(model: Model, draws: Draws, priors: Priors, seed: int) -> dict[str, xr.Dataset]:
    rates = population_rates(model, draws.spaced_effects(), seed)
    if FORMAT in model.study.families:
        rates = replace(rates, new_format_rate=new_format_rates(model, draws, priors, seed))
    terms = labelled(_terms(model, draws), model.design.labels)
    if model.prompts.is_chained.any() and "perturbation" in terms.dims:
        terms = terms.rename(perturbation="lone_perturbation")
    shown, pooling = rate_datasets(model.study, rates, len(draws.effects))
    return {
        "posterior": shown.merge(terms, join="exact", compat="equals"),
        "pooling": pooling,
        "sample_stats": labelled({name: (DRAW, values) for name, values in draws.stats.items()}, {}),
        "log_likelihood": labelled({"outcomes": (DRAW, draws.log_likelihood)}, {}),
        "log_prior": labelled(_top_level_log_priors(model, draws), {}),
    }


def item_group(model: Model, draws: Draws, rng: np.random.Generator) -> xr.Dataset:
    """`pair` runs over model-item pairs. Its three index variables are positions in the coordinates."""
    study = model.study
    items = recover_items(model, draws.spaced_effects(ceil(_ITEM_DRAWS / len(draws.effects))), rng)
    variables: Variables = {
        "fragility": (("pair", "statistic"), items.fragility.astype(np.float32)),
        "background_risk": (("pair", "statistic"), items.background_risk.astype(np.float32)),
        "excess_fraction": (("pair", "perturbation", "statistic"), items.excess_fraction),
        "pair_model": (("pair",), study.cell_model[study.pair_cell].astype(np.int16)),
        "pair_benchmark": (("pair",), study.cell_stratum[study.pair_cell].astype(np.int16)),
        "pair_item": (("pair",), study.pair_item.astype(np.int32)),
    }
    labels = _item_coordinates(model) | {"statistic": list(STATISTICS), "item": list(study.item_ids)}
    return labelled(variables, labels).assign_coords({dim: np.array(labels[dim], object) for dim in (*CELL, "item")})


def predictive_groups(model: Model, draws: Draws, rng: np.random.Generator) -> dict[str, xr.Dataset]:
    chains = len(draws.effects)
    replicated = replicated_statistics(model, draws.spaced_effects(ceil(_REPLICATES / chains)), rng)
    observed = observed_statistics(model)
    return {
        "posterior_predictive": _statistics_dataset(model, replicated, chains),
        "observed_data": _statistics_dataset(model, observed, 1).isel(chain=0, draw=0, drop=True),
    }


def _statistics_dataset(model: Model, values: Statistics, chains: int) -> xr.Dataset:
    study = model.study

    def by_chain(samples: Ints) -> Ints:
        return samples.reshape(chains, len(samples) // chains, *samples.shape[1:])

    variables: Variables = {
        "flips": ((*DRAW, *CELL, "direction", "condition"), on_grid(study, values.flips.transpose(2, 1, 3, 0), chains)),
    }
    if not values.overlap.size:
        return labelled(variables, coordinates(study))
    lone = study.in_family(PERTURBATION) & ~study.is_step
    variables["items_by_flips"] = (*DRAW, "direction", "flip_count"), by_chain(values.items_by_flips)
    variables["overlap"] = (*DRAW, "perturbation"), by_chain(values.overlap[:, lone])
    return labelled(variables, _item_coordinates(model)).assign_coords(
        flip_count=np.arange(values.items_by_flips.shape[-1])
    )


def _item_coordinates(model: Model) -> dict[str, list[str]]:
    """What concerns single items leaves out the steps of tracks."""
    return coordinates(model.study) | {"perturbation": model.design.labels["perturbation"]}


def _terms(model: Model, draws: Draws) -> Variables:
    design = model.design

    def dense(values: Floats, dims: tuple[str, ...], levels: Ints) -> tuple[tuple[str, ...], Floats]:
        shape = [len(design.labels[dim]) for dim in dims]
        grid = np.full((*values.shape[:2], int(np.prod(shape))), np.nan, np.float32)
        grid[..., np.ravel_multi_index(tuple(levels.T), shape) if dims else [0]] = values
        return (*DRAW, *dims), grid.reshape(*values.shape[:2], *shape)

    multipliers = np.exp(draws.deviations)
    variables = {}
    for block in design.blocks:
        term = block.term
        variables[term.name] = dense(draws.effects[..., block.effects], term.dims, block.levels)
        if term.scale_dims is not None:
            scale = term.scale * multipliers[..., block.scales]
            variables[f"{term.name}_scale"] = dense(scale, term.scale_dims, block.scale_levels)
    by_prompt = multipliers[..., design.prompt_scales].reshape(*multipliers.shape[:2], -1, len(model.prompts.names))
    return variables | {"condition_scale_factor": ((*DRAW, "direction", "prompt"), by_prompt.astype(np.float32))}


def _top_level_log_priors(model: Model, draws: Draws) -> Variables:
    """Up to a constant, which power-scaling does not need."""
    fixed = [block for block in model.design.blocks if block.term.scale_dims is None]
    standardised = {
        "scales": draws.deviations / model.design.spread,
        "intercepts": np.concatenate([draws.effects[..., block.effects] / block.term.scale for block in fixed], -1),
    }
    return {name: (DRAW, -0.5 * np.vecdot(values, values)) for name, values in standardised.items()}
