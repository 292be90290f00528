"""The log-likelihood of links and its gradient, in Numba."""

import math

import numpy as np

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.jit import kernel


@kernel
def chain_likelihood(rows: Floats, route: Ints, ends: Floats) -> tuple[Floats, Floats]:
    """For each link, the log-probability of the answers that end steady and of those that end flipped.

    A row holds the log-odds of every step's onset, and then those of its persistence.
    """
    n_steps = rows.shape[1] // 2
    value, gradient = np.empty(ends.size), np.zeros(rows.shape)
    flips, holds = np.empty(rows.shape), np.empty(rows.shape)
    for group in range(len(rows)):
        for column in range(2 * n_steps):
            odds_against = math.exp(-rows[group, column])
            flips[group, column] = 1 / (1 + odds_against)
            holds[group, column] = odds_against * flips[group, column]
    was_flipped, was_steady = np.empty(n_steps), np.empty(n_steps)
    for link in range(len(route)):
        group, first, last = route[link, 0], route[link, 1], route[link, 2]
        flipped, steady = float(route[link, 3]), 1.0 - route[link, 3]
        for step in range(first, last + 1):
            was_flipped[step], was_steady[step] = flipped, steady
            flipped = was_steady[step] * flips[group, step] + was_flipped[step] * flips[group, n_steps + step]
            steady = was_steady[step] * holds[group, step] + was_flipped[step] * holds[group, n_steps + step]
        value[2 * link] = ends[link, 0] * math.log(steady)
        value[2 * link + 1] = ends[link, 1] * math.log(flipped)
        by_flipped = ends[link, 1] / flipped - ends[link, 0] / steady
        for step in range(last, first - 1, -1):
            onset, persistence = step, n_steps + step
            gradient[group, onset] += by_flipped * was_steady[step] * flips[group, onset] * holds[group, onset]
            gradient[group, persistence] += (
                by_flipped * was_flipped[step] * flips[group, persistence] * holds[group, persistence]
            )
            by_flipped *= flips[group, persistence] - flips[group, onset]
    return value, gradient
