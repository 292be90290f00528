"""The quasi-likelihood of each cell's summaries and its gradient, in Numba."""

import math

import numpy as np

from refcal_bayes.arrays import Floats
from refcal_bayes.jit import kernel


@kernel
def score_likelihood(rows: Floats, mean: Floats, size: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """The signed roots of a cell's binomial deviances are jointly normal. Uncorrelated, they give the binomial."""
    width = rows.shape[1]
    value, gradient = np.zeros(len(rows)), np.zeros(rows.shape)
    root, slope = np.empty(width), np.empty(width)
    for cell in range(len(rows)):
        for column in range(width):
            seen, odds = mean[cell, column], math.exp(rows[cell, column])
            rate, rest = odds / (1 + odds), 1 / (1 + odds)
            divergence = seen * math.log(seen / rate) if seen > 0 else 0.0
            divergence += (1 - seen) * math.log((1 - seen) / rest) if seen < 1 else 0.0
            gap = seen * rest - (1 - seen) * rate
            # The root over the gap, which tends to a limit where both vanish.
            steepness = math.sqrt(2 * divergence) / abs(gap) if divergence > 1e-10 else 1 / math.sqrt(rate * rest)
            root[column] = math.sqrt(size[cell, column]) * steepness * gap
            slope[column] = -math.sqrt(size[cell, column]) / steepness
        for column in range(width):
            weighted_root = 0.0
            for other in range(width):
                weighted_root += precision[cell * width + column, other] * root[other]
            value[cell] -= 0.5 * root[column] * weighted_root
            gradient[cell, column] = -weighted_root * slope[column]
    return value, gradient
