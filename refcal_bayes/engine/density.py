"""All of the log density but the likelihood, in the sampler's coordinates, and the way back for the gradient.

A point is the white log multipliers of the scales, then the white effects that `whitening` describes, then a white
weight for each Student-t effect. Such an effect is normal given a gamma-distributed weight on its precision. Sampling
the weight too lets the whitening follow an effect into its tail, where it would otherwise mix slowly.
"""

import math
from typing import NamedTuple

import numpy as np

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.elementary import exp, log
from refcal_bayes.engine.posterior import Prior
from refcal_bayes.engine.sparse import Csr, as_csr, multiply_add, multiply_transposed, substitute, substitute_transposed
from refcal_bayes.engine.whitening import Whitening
from refcal_bayes.jit import part

_LOG_ROOT_TAU = 0.5 * math.log(math.tau)


class WhitenedPrior(NamedTuple):
    log_median: Floats
    heavy_tailed: Ints  # these effects
    tail_df: float
    least_slope: float  # see `_log_weight`
    scale_map: Csr
    spread: Floats
    log_normaliser: float
    whitening: Whitening


class State(NamedTuple):
    """What follows from a point."""

    log_multipliers: Floats
    effects: Floats
    log_prior: float  # with the Jacobian of the whitening, up to a constant
    prior_precision: Floats  # weight / scale²
    diagonal: Floats  # of the whitening's factor
    weights: Floats
    decays: Floats  # see `_log_weight`


def whitened_prior(prior: Prior, whitening: Whitening) -> WhitenedPrior:
    half_df, heavy_tailed = prior.tail_df / 2, np.flatnonzero(prior.is_heavy_tailed).astype(np.uint32)
    of_weights = len(heavy_tailed) * (half_df * math.log(half_df) - math.lgamma(half_df))
    of_normals = -(len(prior.log_median) + len(prior.spread)) * _LOG_ROOT_TAU - np.log(prior.spread).sum()
    return WhitenedPrior(
        log_median=prior.log_median,
        heavy_tailed=heavy_tailed,
        tail_df=float(prior.tail_df),
        least_slope=1 / (3 * math.sqrt(half_df)),
        scale_map=as_csr(prior.scale_map),
        spread=prior.spread,
        log_normaliser=float(of_weights + of_normals),
        whitening=whitening,
    )


@part
def _log_weight(white: float, least_slope: float) -> tuple[float, float]:
    """A rising curve that takes a standard normal nearly to the logarithm of the gamma distribution, and its decay.

    It agrees with Wilson and Hilferty's cube to the second order. Its slope is (1 + 2 decay) × `least_slope`.
    """
    linear = least_slope * white
    decay = exp(-1.5 * linear)
    return linear + 4 / 3 * (1 - decay), decay


@part
def state_at(point: Floats, prior: WhitenedPrior) -> State:
    whitening, n_multipliers, n_effects = prior.whitening, len(prior.spread), len(prior.log_median)
    white, white_weights = point[n_multipliers:], point[n_multipliers + n_effects :]
    log_multipliers = multiply_add(whitening.multiplier_root, point, whitening.typical_multipliers)
    log_prior = prior.log_normaliser
    for index in range(n_multipliers):
        log_prior -= 0.5 * (log_multipliers[index] / prior.spread[index]) ** 2

    log_scale = multiply_add(prior.scale_map, log_multipliers, prior.log_median)
    n_weights = len(white_weights)
    log_weights, weights, decays = np.empty(n_weights), np.empty(n_weights), np.empty(n_weights)
    for index in range(len(weights)):
        log_weights[index], decays[index] = _log_weight(white_weights[index], prior.least_slope)
        weights[index] = exp(log_weights[index])
        log_prior += 0.5 * prior.tail_df * (log_weights[index] - weights[index]) + log(1 + 2 * decays[index])
    for index in range(len(weights)):
        log_scale[prior.heavy_tailed[index]] -= 0.5 * log_weights[index]

    precision, diagonal, effects = np.empty(n_effects), np.empty(n_effects), np.empty(n_effects)
    for index in range(n_effects):
        precision[index] = exp(-2 * log_scale[index])
        diagonal[index] = whitening.information[index] + precision[index]
        effects[index] = whitening.shift[index] + math.sqrt(diagonal[index]) * white[index]
    substitute(whitening.links, diagonal, whitening.order, effects)

    for index in range(n_effects):
        log_prior -= log_scale[index] + 0.5 * (precision[index] * effects[index] ** 2 + log(diagonal[index]))
    return State(log_multipliers, effects, log_prior, precision, diagonal, weights, decays)


@part
def fill_gradient(point: Floats, prior: WhitenedPrior, state: State, by_effects: Floats, gradient: Floats) -> None:
    """`by_effects` comes in as the likelihood's gradient, and is used up."""
    whitening = prior.whitening
    log_multipliers, effects, _, precision, diagonal, weights, decays = state
    n_multipliers = len(prior.spread)
    white, by_white = point[n_multipliers:], gradient[n_multipliers:]
    for index in range(len(effects)):
        by_effects[index] -= precision[index] * effects[index]

    by_right_side, by_log_scale = by_effects, np.empty(len(effects))
    substitute_transposed(whitening.links, diagonal, whitening.order, by_right_side)
    for index in range(len(effects)):
        root = math.sqrt(diagonal[index])
        by_white[index] = by_right_side[index] * root
        by_diagonal = by_right_side[index] * (0.5 * white[index] / root - effects[index]) - 0.5 / diagonal[index]
        by_log_scale[index] = precision[index] * (effects[index] ** 2 - 2 * by_diagonal) - 1

    by_white_weights = by_white[len(effects) :]
    for index in range(len(weights)):
        by_log_weight = 0.5 * (prior.tail_df * (1 - weights[index]) - by_log_scale[prior.heavy_tailed[index]])
        steepness = 1 + 2 * decays[index]
        by_white_weights[index] = prior.least_slope * (steepness * by_log_weight - 3 * decays[index] / steepness)
    by_multipliers = multiply_transposed(prior.scale_map, by_log_scale, n_multipliers)
    for index in range(n_multipliers):
        by_multipliers[index] -= log_multipliers[index] / prior.spread[index] ** 2
    by_white_multipliers = multiply_transposed(whitening.multiplier_root, by_multipliers, n_multipliers)
    for index in range(n_multipliers):
        gradient[index] = by_white_multipliers[index]
