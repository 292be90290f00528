"""Rank-normalised split R-hat, and bulk and tail ESS (Vehtari et al. 2021), for thousands of quantities at once.

ArviZ gives the same numbers, one quantity at a time, which takes as long as the sampling.
The loops are written out, since array expressions take many times as long to compile.
"""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.jit import kernel, part

_TAIL = 0.025  # verdicts rest on the ends of 95% intervals
_AT_ONCE = 64  # quantities, so that their copies stay small


def diagnose(samples: Floats, chains: int) -> dict[str, Floats]:
    """`ess`, `r_hat` and `ess_tail`. The last axis is chain × draw. A constant, or a quantity with a NaN, gets NaN."""
    by_chain = samples.reshape(-1, chains, samples.shape[-1] // chains)
    half, columns = by_chain.shape[-1] // 2, np.full((len(by_chain), 3), np.nan)
    for start in range(0, len(by_chain), _AT_ONCE):
        some = by_chain[start : start + _AT_ONCE]
        split = np.concatenate([some[..., :half], some[..., -half:]], axis=1, dtype=float).reshape(len(some), -1)
        _diagnose(split, np.argsort(split), _normal_scores(split.shape[1]), 2 * chains, columns[start:])
    return {
        name: column.reshape(samples.shape[:-1])
        for name, column in zip(("ess", "r_hat", "ess_tail"), columns.T, strict=True)
    }


@cache
def _normal_scores(size: int) -> Floats:
    """For the ranks 1, 1.5, 2 and so on, since ties share their mean rank."""
    return np.array([NormalDist().inv_cdf((rank - 3 / 8) / (size + 1 / 4)) for rank in np.arange(1, size + 0.5, 0.5)])


@kernel
def _diagnose(draws: Floats, orders: Ints, scores: Floats, halves: int, columns: Floats) -> None:
    size = draws.shape[1]
    distance, work, by_distance = np.empty(size), np.empty(size), np.empty(size, np.int64)
    for row in range(len(draws)):
        values, order = draws[row], orders[row]
        if not values[order[-1]] > values[order[0]]:
            continue
        median = (values[order[size // 2 - 1]] + values[order[size // 2]]) / 2
        for index in range(size):
            distance[index] = abs(values[index] - median)
        # The farthest remaining draw from the median is always at one end of the sorted ones.
        low, high = 0, size - 1
        for place in range(size - 1, -1, -1):
            take_low = distance[order[low]] > distance[order[high]]
            by_distance[place] = order[low if take_low else high]
            low, high = low + take_low, high - (not take_low)
        _normalise(distance, by_distance, scores, work)
        folded_within, folded_total = _centre(work, halves)
        _normalise(values, order, scores, work)
        within, total = _centre(work, halves)
        columns[row, 0] = _ess(work, halves, within, total)
        columns[row, 1] = math.sqrt(max(total / within, folded_total / folded_within))
        lowest, highest = values[order[int(_TAIL * (size - 1))]], values[order[int((1 - _TAIL) * (size - 1))]]
        columns[row, 2] = min(_ess_below(values, lowest, halves, work), _ess_below(values, highest, halves, work))


@part
def _ess_below(values: Floats, limit: float, halves: int, work: Floats) -> float:
    """Of the share of draws up to the limit. If that is all of them, the draws end there and it is exact."""
    for index in range(len(values)):
        work[index] = values[index] <= limit
    within, total = _centre(work, halves)
    return _ess(work, halves, within, total) if total > 0 else float(len(values))


@part
def _normalise(values: Floats, order: Ints, scores: Floats, result: Floats) -> None:
    first = 0
    while first < len(values):
        last = first
        while last + 1 < len(values) and values[order[last + 1]] == values[order[first]]:
            last += 1
        for place in range(first, last + 1):
            result[order[place]] = scores[first + last]
        first = last + 1


@part
def _centre(values: Floats, halves: int) -> tuple[float, float]:
    """Subtract each half-chain's mean in place, and return the within-chain and total variances."""
    length = len(values) // halves
    sum_of_means = sum_of_squared_means = sum_of_squares = 0.0
    for half in range(halves):
        chain, mean = values[half * length : (half + 1) * length], 0.0
        for index in range(length):
            mean += chain[index]
        mean /= length
        for index in range(length):
            chain[index] -= mean
            sum_of_squares += chain[index] ** 2
        sum_of_means, sum_of_squared_means = sum_of_means + mean, sum_of_squared_means + mean**2
    between = (sum_of_squared_means - sum_of_means**2 / halves) / (halves - 1)
    return sum_of_squares / (halves * (length - 1)), sum_of_squares / len(values) + between


@part
def _autocovariance(centred: Floats, halves: int, lag: int) -> float:
    length, total = len(centred) // halves, 0.0
    for half in range(halves):
        early, late = centred[half * length :], centred[half * length + lag :]
        for index in range(length - lag):
            total += early[index] * late[index]
    return total / len(centred)


@part
def _ess(centred: Floats, halves: int, within: float, total: float) -> float:
    """By Geyer's initial monotone sequence, which needs only the first few lags."""
    time, least, length = -1.0, math.inf, len(centred) // halves
    for lag in range(0, length, 2):
        even = 1.0 if lag == 0 else 1 - (within - _autocovariance(centred, halves, lag)) / total
        pair = even + 1 - (within - _autocovariance(centred, halves, lag + 1)) / total
        if pair <= 0 or lag + 4 >= length:
            time += even if pair >= 0 else max(even, 0.0)
            break
        least = min(least, pair)
        time += 2 * least
    return len(centred) / max(time, 1 / math.log10(len(centred)))
