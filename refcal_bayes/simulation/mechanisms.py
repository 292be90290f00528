"""Two ways for answers to come about. Neither is the fitted model, and both have exact rates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri, owens_t

from refcal_bayes.arrays import Bools, Floats


@dataclass(frozen=True)
class Strengths:
    """Each broadcasts against (model, item, call). A baseline or repeat has no churn or harm."""

    accuracy: Floats
    noise: Floats
    churn: Floats
    harm: Floats


@dataclass(frozen=True)
class Luck:
    """Standard normal variables: the item's, two for what an edit does to it, and the call's own."""

    difficulty: Floats
    churn: Floats
    harm: Floats
    call: Floats


class Mechanism(NamedTuple):
    answer: Callable[[Strengths, Luck], Bools]
    chances: Callable[[Strengths], tuple[Floats, Floats]]  # of being right, and of being right at baseline too


def _blend(kept: Floats, fresh: Floats, weight: Floats) -> Floats:
    return np.sqrt(1 - weight**2) * kept + weight * fresh


def shared_normal(sharing: float, shape: tuple[int, int, int], rng: np.random.Generator) -> Floats:
    """Standard normal variables (model, item, column) with this correlation between models."""
    common = rng.standard_normal((1, *shape[1:]))
    by_model = rng.standard_normal(shape)
    return np.asarray(np.sqrt(sharing) * common + np.sqrt(1 - sharing) * by_model)


def clustered(draw: Callable[[], Floats], size: int, correlation: float) -> Floats:
    """Standard normal variables (model, item, column), of which each run of `size` items shares a part."""
    by_item = draw()
    if size == 1:
        return by_item
    by_cluster = draw()[:, np.arange(by_item.shape[1]) // size]
    return _blend(by_item, by_cluster, np.sqrt(correlation))


def felt_difficulty(given: Strengths, luck: Luck) -> Floats:
    return _blend(_blend(luck.difficulty, luck.churn, given.churn), luck.call, given.noise)


def _threshold_answer(given: Strengths, luck: Luck) -> Bools:
    """An answer is right if the item's difficulty, jostled by the edit and the call, is below the model's ability."""
    return np.asarray(felt_difficulty(given, luck) < ndtri(given.accuracy) - given.harm)


def _threshold_chances(given: Strengths) -> tuple[Floats, Floats]:
    """Owen's formula for the bivariate normal distribution function."""
    first = ndtri(given.accuracy) + 1e-12  # the formula divides by both limits
    second = first - given.harm
    correlation = (1 - given.noise**2) * np.sqrt(1 - given.churn**2)
    spread = np.sqrt(1 - correlation**2) + 1e-300
    wedges = sum(owens_t(a, (b - correlation * a) / (a * spread)) for a, b in ((first, second), (second, first)))
    return ndtr(second), (ndtr(first) + ndtr(second)) / 2 - wedges - 0.5 * (first * second < 0)


def _mixture_parts(given: Strengths) -> tuple[Floats, Floats]:
    """The chances that an edit makes the model guess afresh, and that it garbles the question."""
    return -np.expm1(-2 * given.churn**2), -np.expm1(-0.35 * given.harm * (1 + given.harm))


def _mixture_answer(given: Strengths, luck: Luck) -> Bools:
    """Each item has a beta-distributed chance of success. Edits strike at random, sturdy items too."""
    size = np.maximum(given.noise, 1e-3) / (1 - given.noise)
    ease = ndtr(-luck.difficulty)
    chance = betaincinv(given.accuracy * size, (1 - given.accuracy) * size, ease)
    chance = np.where(given.noise > 0, chance, ease > 1 - given.accuracy)
    guess, garble = _mixture_parts(given)
    chance = np.where(ndtr(luck.churn) < guess, given.accuracy, chance)
    return np.asarray((ndtr(luck.call) < chance) & (ndtr(luck.harm) >= garble))


def _mixture_chances(given: Strengths) -> tuple[Floats, Floats]:
    guess, garble = _mixture_parts(given)
    flips = (1 - given.accuracy) * (guess + (1 - guess) * given.noise)
    return (1 - garble) * given.accuracy, (1 - garble) * given.accuracy * (1 - flips)


MECHANISMS = {
    "threshold": Mechanism(_threshold_answer, _threshold_chances),
    "mixture": Mechanism(_mixture_answer, _mixture_chances),
}
