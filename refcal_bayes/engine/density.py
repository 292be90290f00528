"""All of the log density but the likelihood, in the sampler's coordinates, and the way back for the gradient.

A point is the log multipliers of the scales, and then the white effects that `whitening` describes.
"""

import math
from typing import NamedTuple

import numpy as np

from refcal_bayes.arrays import Bools, Floats
from refcal_bayes.engine.posterior import Prior
from refcal_bayes.engine.sparse import Csr, as_csr, multiply_add, multiply_transposed, substitute, substitute_transposed
from refcal_bayes.engine.whitening import Whitening
from refcal_bayes.jit import part

_LOG_ROOT_TAU = 0.5 * math.log(math.tau)
_FACTORS = 8  # few enough not to overflow


class WhitenedPrior(NamedTuple):
    log_median: Floats
    is_heavy_tailed: Bools
    tail_df: float
    scale_map: Csr
    spread: Floats
    log_normaliser: float
    whitening: Whitening


class State(NamedTuple):
    """What follows from a point. The arrays run over the effects."""

    effects: Floats
    log_prior: float  # with the Jacobian of the whitening
    prior_precision: Floats  # 1 / scale²
    diagonal: Floats  # of the whitening's factor


def whitened_prior(prior: Prior, whitening: Whitening) -> WhitenedPrior:
    df = prior.tail_df
    of_student = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - 0.5 * math.log(df * math.pi)
    of_effects = np.where(prior.is_heavy_tailed, of_student, -_LOG_ROOT_TAU).sum()
    of_multipliers = -(np.log(prior.spread) + _LOG_ROOT_TAU).sum()
    return WhitenedPrior(
        log_median=prior.log_median,
        is_heavy_tailed=prior.is_heavy_tailed,
        tail_df=float(df),
        scale_map=as_csr(prior.scale_map),
        spread=prior.spread,
        log_normaliser=float(of_effects + of_multipliers),
        whitening=whitening,
    )


@part
def state_at(point: Floats, prior: WhitenedPrior) -> State:
    whitening, df = prior.whitening, prior.tail_df
    n_multipliers, n_effects = len(prior.spread), len(prior.log_median)
    log_prior = prior.log_normaliser
    for index in range(n_multipliers):
        log_prior -= 0.5 * (point[index] / prior.spread[index]) ** 2

    log_scale = multiply_add(prior.scale_map, point, prior.log_median)
    precision, diagonal, effects = np.empty(n_effects), np.empty(n_effects), np.empty(n_effects)
    for index in range(n_effects):
        precision[index] = math.exp(-2 * log_scale[index])
        diagonal[index] = whitening.information[index] + whitening.prior_weight[index] * precision[index]
        effects[index] = whitening.shift[index] + math.sqrt(diagonal[index]) * point[n_multipliers + index]
    substitute(whitening.links, diagonal, whitening.order, effects)

    of_tails = of_diagonal = 1.0  # a logarithm takes as long as many products
    for index in range(n_effects):
        squared = precision[index] * effects[index] ** 2
        log_prior -= log_scale[index] + (0.0 if prior.is_heavy_tailed[index] else 0.5 * squared)
        of_tails *= 1 + squared / df * prior.is_heavy_tailed[index]
        of_diagonal *= diagonal[index]
        if index % _FACTORS == 0 or index == n_effects - 1:
            log_prior -= 0.5 * ((df + 1) * math.log(of_tails) + math.log(of_diagonal))
            of_tails = of_diagonal = 1.0
    return State(effects, log_prior, precision, diagonal)


@part
def fill_gradient(point: Floats, prior: WhitenedPrior, state: State, by_effects: Floats, gradient: Floats) -> None:
    """`by_effects` comes in as the likelihood's gradient, and is used up."""
    whitening, df = prior.whitening, prior.tail_df
    effects, _, precision, diagonal = state
    n_multipliers = len(prior.spread)
    by_log_scale = np.empty(len(effects))
    for index in range(len(effects)):
        squared = precision[index] * effects[index] ** 2
        tail_weight = (df + 1) / (df + squared) if prior.is_heavy_tailed[index] else 1.0
        by_effects[index] -= tail_weight * precision[index] * effects[index]
        by_log_scale[index] = tail_weight * squared - 1

    by_right_side = by_effects
    substitute_transposed(whitening.links, diagonal, whitening.order, by_right_side)
    for index in range(len(effects)):
        root, white = math.sqrt(diagonal[index]), point[n_multipliers + index]
        gradient[n_multipliers + index] = by_right_side[index] * root
        by_diagonal = by_right_side[index] * (0.5 * white / root - effects[index]) - 0.5 / diagonal[index]
        by_log_scale[index] -= 2 * by_diagonal * whitening.prior_weight[index] * precision[index]

    by_multipliers = multiply_transposed(prior.scale_map, by_log_scale, n_multipliers)
    for index in range(n_multipliers):
        gradient[index] = by_multipliers[index] - point[index] / prior.spread[index] ** 2
