"""Ways for scores to come about. None follows the fitted likelihood, and each has mass at 0 and at 1."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, ndtri

from refcal_bayes.arrays import Floats
from refcal_bayes.simulation.mechanisms import Luck, Strengths, felt_difficulty


def _clipped_drift(given: Strengths, luck: Luck) -> Floats:
    """A response moves as far as the call and the edit jostle it, and a small move changes no word."""
    distance = np.hypot(given.noise * luck.call, given.churn * luck.churn) + given.harm * np.exp(luck.harm / 2)
    return _similarity(np.clip(1.5 * distance * np.exp(luck.difficulty / 2) - 0.1, 0, 1))


def _forking_drift(given: Strengths, luck: Luck) -> Floats:
    """A response of a few words forks at a random one, and keeps half of those after it."""
    words = np.ceil(6 * np.exp(0.8 * luck.difficulty))
    hazard = (given.noise + given.churn * np.exp(luck.churn / 2) + 2 * given.harm * ndtr(luck.harm)) / 3
    fork = np.floor(-np.log(ndtr(luck.call)) / np.maximum(hazard, 1e-9))
    return _similarity(np.ceil(np.maximum(words - fork, 0) * np.where(fork == 0, 1, 0.5)) / words)


def _similarity(drift: Floats) -> Floats:
    return np.where(np.arange(drift.shape[-1]) == 0, 1.0, 1 - drift)


def _clipped_grade(given: Strengths, luck: Luck) -> Floats:
    return np.clip(0.5 + (ndtri(given.accuracy) - given.harm - felt_difficulty(given, luck)) / 2.5, 0, 1)


def _judged_grade(given: Strengths, luck: Luck) -> Floats:
    """A judge gives one of five marks, and none to an answer that the edit has garbled."""
    mark = np.round(4 * ndtr(ndtri(given.accuracy) - felt_difficulty(given, luck))) / 4
    return np.asarray(mark * (ndtr(luck.harm) >= given.harm / 2))


SCORES: dict[str, dict[str, Callable[[Strengths, Luck], Floats]]] = {
    "rouge_l": {"threshold": _clipped_drift, "mixture": _forking_drift},
    "grade": {"threshold": _clipped_grade, "mixture": _judged_grade},
}
