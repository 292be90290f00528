"""Rank-normalised split R-hat, and bulk and tail ESS (Vehtari et al. 2021), for thousands of quantities at once.

ArviZ gives the same numbers, one quantity at a time, which takes as long as the sampling.
"""

from statistics import NormalDist

import numpy as np

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.jit import kernel

_TAIL = 0.025  # verdicts rest on the ends of 95% intervals


def diagnose(samples: Floats, chains: int) -> dict[str, Floats]:
    """`ess`, `r_hat` and `ess_tail`. The last axis is chain × draw. A constant, or a quantity with a NaN, gets NaN."""
    by_chain = samples.reshape(-1, chains, samples.shape[-1] // chains)
    half = by_chain.shape[-1] // 2
    split = np.concatenate([by_chain[..., :half], by_chain[..., -half:]], axis=1).reshape(len(by_chain), -1)
    columns = _diagnose(split, np.argsort(split), _normal_scores(split.shape[1]), 2 * chains)
    return {
        name: column.reshape(samples.shape[:-1])
        for name, column in zip(("ess", "r_hat", "ess_tail"), columns, strict=True)
    }


def _normal_scores(size: int) -> Floats:
    """For the ranks 1, 1.5, 2 and so on, since ties share their mean rank."""
    return np.array([NormalDist().inv_cdf((rank - 3 / 8) / (size + 1 / 4)) for rank in np.arange(1, size + 0.5, 0.5)])


@kernel
def _diagnose(draws: Floats, orders: Ints, scores: Floats, halves: int) -> tuple[Floats, Floats, Floats]:
    ess, r_hat, ess_tail = np.full(len(draws), np.nan), np.full(len(draws), np.nan), np.full(len(draws), np.nan)
    size = draws.shape[1]
    for row in range(len(draws)):
        values, order = draws[row], orders[row]
        if not values[order[-1]] > values[order[0]]:
            continue
        distance = np.abs(values - (values[order[size // 2 - 1]] + values[order[size // 2]]) / 2)
        # The farthest remaining draw from the median is always at one end of the sorted ones.
        by_distance, low, high = np.empty_like(order), 0, size - 1
        for place in range(size - 1, -1, -1):
            take_low = distance[order[low]] > distance[order[high]]
            by_distance[place] = order[low if take_low else high]
            low, high = low + take_low, high - (not take_low)
        bulk = _normalise(values, order, scores).reshape(halves, -1)
        folded = _normalise(distance, by_distance, scores).reshape(halves, -1)
        (within, total), (folded_within, folded_total) = _centre(bulk), _centre(folded)
        r_hat[row] = np.sqrt(max(total / within, folded_total / folded_within))
        ess[row] = _ess(bulk, within, total)
        lowest, highest = order[int(_TAIL * (size - 1))], order[int((1 - _TAIL) * (size - 1))]
        ess_tail[row] = min(_ess_below(values, values[lowest], halves), _ess_below(values, values[highest], halves))
    return ess, r_hat, ess_tail


@kernel
def _ess(centred: Floats, within: float, total: float) -> float:
    return centred.size / max(_autocorrelation_time(centred, within, total), 1 / np.log10(centred.size))


@kernel
def _ess_below(values: Floats, limit: float, halves: int) -> float:
    """Of the share of draws up to the limit. If that is all of them, the draws end there and it is exact."""
    is_below = np.empty(len(values))
    for index in range(len(values)):
        is_below[index] = values[index] <= limit
    by_chain = is_below.reshape(halves, -1)
    within, total = _centre(by_chain)
    return _ess(by_chain, within, total) if total > 0 else float(len(values))


@kernel
def _normalise(values: Floats, order: Ints, scores: Floats) -> Floats:
    result, first = np.empty(len(values)), 0
    while first < len(values):
        last = first
        while last + 1 < len(values) and values[order[last + 1]] == values[order[first]]:
            last += 1
        for place in range(first, last + 1):
            result[order[place]] = scores[first + last]
        first = last + 1
    return result


@kernel
def _centre(chains: Floats) -> tuple[float, float]:
    """Subtract each chain's mean in place, and return the within-chain and total variances."""
    count, length = chains.shape
    means = np.empty(count)
    for chain in range(count):
        means[chain] = chains[chain].mean()
        chains[chain] -= means[chain]
    within = _autocovariance(chains, 0) * length / (length - 1)
    return within, within * (length - 1) / length + means.var() * count / (count - 1)


@kernel
def _autocovariance(chains: Floats, lag: int) -> float:
    total = 0.0
    for chain in range(len(chains)):
        early, late = chains[chain, : chains.shape[1] - lag], chains[chain, lag:]
        for index in range(len(early)):
            total += early[index] * late[index]
    return total / chains.size


@kernel
def _autocorrelation_time(chains: Floats, within: float, total: float) -> float:
    """Geyer's initial monotone sequence, which needs only the first few lags."""
    time, least, lag = -1.0, np.inf, 0
    while True:
        even = 1.0 if lag == 0 else 1 - (within - _autocovariance(chains, lag)) / total
        pair = even + 1 - (within - _autocovariance(chains, lag + 1)) / total
        if pair <= 0 or lag + 4 >= chains.shape[1]:
            return time + (even if pair >= 0 else max(even, 0.0))
        least = min(least, pair)
        time, lag = time + 2 * least, lag + 2
