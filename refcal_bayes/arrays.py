"""Array types and the few helpers that every layer needs."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]
type Array = NDArray[Any]


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """Divide, giving NaN where the denominator is zero."""
    below = np.asarray(denominator)
    return np.asarray(np.asarray(numerator) / np.where(below == 0, np.nan, below))


def filled(values: Floats, fallback: ArrayLike = 0.0) -> Floats:
    """Replace NaN by the fallback."""
    return np.where(np.isnan(values), fallback, values)


def sum_by(index: Ints, values: Array, size: int | np.integer[Any]) -> Floats:
    """Sum the rows of a 2-D array that share an index."""
    width = values.shape[1]
    flat = index[:, None] * width + np.arange(width)
    return np.bincount(flat.ravel(), values.ravel(), size * width).reshape(size, width).astype(float)


def logistic(log_odds: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -log_odds))


def smoothed_log_odds(events: Array, trials: Array) -> Floats:
    """Log-odds with half an event added on each side, so that they are always finite."""
    return np.asarray(np.log((events + 0.5) / (trials - events + 0.5)))
