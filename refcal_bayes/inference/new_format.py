"""A format that was not run: all that is a format's own is drawn afresh from the population of formats."""

import numpy as np

from refcal_bayes.arrays import Floats, logistic
from refcal_bayes.inference.model import Draws, Model, Parameters
from refcal_bayes.inference.scores import score_rates
from refcal_bayes.outcomes.kinds import BINARY
from refcal_bayes.outcomes.table import FORMAT
from refcal_bayes.spec import Priors

# A few formats barely move the prior of their scale. Without this, widely differing formats are covered too seldom.
_ALLOWANCE = 1.3


def new_format_rates(model: Model, draws: Draws, priors: Priors, seed: int) -> Floats:
    """(direction, cell, draw). The first format lends its place in the design."""
    study, prompt = model.study, model.prompts.families.index(FORMAT)
    rng = np.random.default_rng([seed, 1])
    parameters = model.on_new_clusters(_with_fresh_effects(model, draws, prompt, rng), seed)
    if model.prompts.families.count(FORMAT) == 1:
        parameters = _with_lone_format_replaced(model, parameters, prompt, priors, rng)
    if study.kind is not BINARY:
        return score_rates(study, parameters.scores)[1][:, :, prompt]
    return logistic(parameters.items[:, : 2 * study.n_cells, prompt].T).reshape(2, study.n_cells, -1)


def _with_fresh_effects(model: Model, draws: Draws, prompt: int, rng: np.random.Generator) -> Floats:
    design, effects = model.design, draws.spaced_effects().copy()
    deviations = draws.deviations.reshape(len(effects), -1).copy()
    factors = np.arange(len(design.spread))[design.prompt_scales][prompt :: len(model.prompts.names)]
    deviations[:, factors] = rng.normal(0, design.spread[factors], (len(effects), len(factors)))
    for block in design.blocks:
        for dim, level in (("prompt", prompt), ("format", 0)):
            if dim in block.term.dims:
                own = block.effects.start + np.flatnonzero(block.levels[:, block.term.dims.index(dim)] == level)
                scale = np.exp(design.log_median[own] + deviations @ design.scale_map[own].T)
                shape = scale.shape
                fresh = rng.standard_t(design.tail_df, shape) if block.term.heavy else rng.standard_normal(shape)
                effects[:, own] = _ALLOWANCE * scale * fresh
    return effects


def _with_lone_format_replaced(
    model: Model, parameters: Parameters, prompt: int, priors: Priors, rng: np.random.Generator
) -> Parameters:
    """One format cannot be told from its family, so the prior alone says how far it and a new one lie from that."""
    shape = (len(parameters.items), len(model.design.labels["direction"]))
    scale = priors.format_scale * np.exp(rng.normal(0, priors.scale_spread, shape))
    shift = scale * (rng.standard_t(priors.tail_df, shape) - rng.standard_t(priors.tail_df, shape))
    n_cells, n_prompts = model.study.n_cells, len(model.prompts.names)
    items, scores = parameters.items.copy(), parameters.scores.copy()
    if model.study.kind is BINARY:
        items[:, : 2 * n_cells, prompt] += shift.repeat(n_cells, axis=1)
    else:
        scores[:, :, prompt : shape[1] * n_prompts : n_prompts] += shift[:, None]
    return parameters._replace(items=items, scores=scores)
