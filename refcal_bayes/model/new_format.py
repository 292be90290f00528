"""A format that was not run: all that belongs to one format is drawn afresh from the population of formats."""

from dataclasses import replace

import numpy as np

from refcal_bayes.arrays import Floats
from refcal_bayes.engine.posterior import Draws
from refcal_bayes.measures.rates import Rates
from refcal_bayes.model.model import Model
from refcal_bayes.model.population import model_rates
from refcal_bayes.model.variables import ITEM_SAMPLE
from refcal_bayes.outcomes.table import FORMAT

# A few formats barely move the prior of their scale. Without this, widely differing formats are covered too seldom.
_ALLOWANCE = 1.3
_FORMAT_DIMS = ("prompt", "format")


def with_new_format(model: Model, draws: Draws, seed: int, rates: Rates) -> Rates:
    """The first format lends its place in the design."""
    prompt = model.prompts.families.index(FORMAT)
    rng = np.random.default_rng([seed, 1])
    parameters = model.on_new_clusters(_with_fresh_effects(model, draws, prompt, rng), seed)
    if model.prompts.families.count(FORMAT) == 1:
        _replace_lone_format(model, parameters, prompt, rng)
    modelled = model_rates(model, parameters)

    def added(target: Rates, name: str) -> Rates:
        rate = modelled[name].isel(prompt=prompt).transpose("direction", "cell", "sample")
        return replace(target, new_format_rate=rate.to_numpy())

    return replace(added(rates, "prompt_flip_rate"), sizes=rates.sizes and added(rates.sizes, "prompt_size_rate"))


def unrelated_to_formats(model: Model) -> set[str]:
    """The variables whose priors play no part in drawing a new format."""
    names = [placed.term.name for placed in model.terms if set(_FORMAT_DIMS).isdisjoint(placed.term.dims)]
    # A scale is drawn by the sampler under any prior. Only a prompt's factor is drawn afresh.
    return {*names, *(f"{placed.term.name}_scale" for placed in model.terms), ITEM_SAMPLE}


def _with_fresh_effects(model: Model, draws: Draws, prompt: int, rng: np.random.Generator) -> Floats:
    prior, effects = model.prior, draws.spaced_effects().copy()
    log_multipliers = draws.log_multipliers.reshape(len(effects), -1).copy()
    factors = np.arange(prompt, model.n_scale_factors, len(model.prompts.names))  # one for each direction
    log_multipliers[:, factors] = rng.normal(0, prior.spread[factors], (len(effects), len(factors)))
    level_of = dict(zip(_FORMAT_DIMS, (prompt, 0), strict=True))
    for placed, slices in model.sliced_terms():
        for dim in (dim for dim in _FORMAT_DIMS if dim in placed.term.dims):
            of_format = slices.effects.start + np.flatnonzero(placed.effects.of(dim) == level_of[dim])
            scale = np.exp(prior.log_median[of_format] + log_multipliers @ prior.scale_map[of_format].T)
            if placed.term.heavy_tailed:
                effects[:, of_format] = _ALLOWANCE * scale * rng.standard_t(prior.tail_df, scale.shape)
            else:
                effects[:, of_format] = _ALLOWANCE * scale * rng.standard_normal(scale.shape)
    return effects


def _replace_lone_format(model: Model, parameters: Floats, prompt: int, rng: np.random.Generator) -> None:
    """One format cannot be told from its family, so the prior alone says how far it and a new one lie from that."""
    priors, shape = model.spec.priors, (len(parameters), len(model.labels["direction"]))
    scale = priors.format_scale * np.exp(rng.normal(0, priors.scale_spread, shape))
    shift = scale * (rng.standard_t(priors.tail_df, shape) - rng.standard_t(priors.tail_df, shape))
    is_moved = (model.parameters.level("prompt") == prompt) & (model.parameters.weight("flip") != 0)
    parameters[:, is_moved] += shift[:, model.parameters.level("direction")[is_moved]]
