"""The chance of each pattern at each node of fragility, in Numba, as `recipes` describes.

Runs of one prompt follow a Pólya urn, which makes their count of flips beta-binomial.
"""

import math

import numpy as np

from refcal_bayes.arrays import Bools, Floats, Ints
from refcal_bayes.jit import inlined, kernel
from refcal_bayes.lanes import Lanes, in_lanes, summed
from refcal_bayes.likelihoods.flips.patterns import Patterns
from refcal_bayes.likelihoods.flips.recipes import ABSENT, BATCH, STEADY

_SMALL = 1e-30  # a product below it is rescaled


@inlined
def row_sum(values: Lanes, row: int) -> float:
    total = 0.0
    for k in range(values.shape[1]):
        total += values[row, k]
    return summed(total)


@inlined
def fill_factors(
    calls: Ints, is_usual: Bools, corrections: Ints, chance: Lanes, overdispersion: Floats, factors: Lanes
) -> int:
    """One group's table. Gives the number of batches."""
    n_batches, n_blocks = (len(calls) + BATCH - 1) // BATCH, factors.shape[1]
    for batch in range(n_batches):
        for k in range(n_blocks):
            steady = 1.0
            for call in range(batch * BATCH, min((batch + 1) * BATCH, len(calls))):
                if is_usual[call]:
                    earlier = calls[call, 1] * overdispersion[calls[call, 0]]
                    steady *= (chance[calls[call, 0], STEADY, k] + earlier) * (1.0 / (1.0 + earlier))
            factors[batch, k] = steady
    for row in range(len(corrections)):
        call, outcome = corrections[row, 0], corrections[row, 1]
        prompt = calls[call, 0]
        earlier, matching = calls[call, 1] * overdispersion[prompt], corrections[row, 2] * overdispersion[prompt]
        for k in range(n_blocks):
            actual = 1.0 + earlier if outcome == ABSENT else chance[prompt, outcome, k] + matching
            in_batch = chance[prompt, STEADY, k] + earlier if is_usual[call] else 1.0 + earlier
            factors[n_batches + row, k] = actual / in_batch
    return n_batches


@inlined
def multiply_out(
    operations: Ints, n_batches: int, factors: Lanes, weights: Lanes, products: Lanes, log_scales: Floats
) -> None:
    """The products of one subgroup's patterns, each with the logarithm of what it was divided by."""
    for k in range(len(weights)):
        products[0, k] = weights[k]
    for operation in range(len(operations)):
        new, old, factor = operations[operation, 0], operations[operation, 1], operations[operation, 2]
        log_scales[new] = log_scales[old]
        total = row_sum(products, old) if factor < n_batches else 1.0
        if total < _SMALL:
            log_scales[new] += math.log(total)
            for k in range(len(weights)):
                products[new, k] = products[old, k] / total * factors[factor, k]
        else:
            for k in range(len(weights)):
                products[new, k] = products[old, k] * factors[factor, k]


@kernel
def node_posteriors(weights: Floats, chances: Floats, overdispersion: Floats, patterns: Patterns) -> Floats:
    """(pattern, node): the posterior of fragility."""
    _, group_start, subgroup_start, _, calls, pairs, is_usual, _, _, recipes, _ = patterns
    correction_start, corrections, _, _, operation_start, operations, room = recipes
    n_nodes = weights.shape[1]
    posterior, log_scales = np.empty((len(pairs), n_nodes)), np.zeros(room[1])
    products, factors = in_lanes(np.empty((room[1], n_nodes))), in_lanes(np.empty((room[2], n_nodes)))
    prior, chance, result = in_lanes(weights), in_lanes(chances), in_lanes(posterior)
    for group in range(len(chances)):
        own = corrections[correction_start[group] : correction_start[group + 1]]
        n_batches = fill_factors(calls, is_usual[group], own, chance[group], overdispersion[group], factors)
        first_row = 1 + room[0] - subgroup_start[group_start[group]]
        for subgroup in range(group_start[group], group_start[group + 1]):
            steps = operations[operation_start[subgroup] : operation_start[subgroup + 1]]
            multiply_out(steps, n_batches, factors, prior[subgroup], products, log_scales)
            for pattern in range(subgroup_start[subgroup], subgroup_start[subgroup + 1]):
                scale = 1.0 / row_sum(products, first_row + pattern)
                for k in range(prior.shape[1]):
                    result[pattern, k] = products[first_row + pattern, k] * scale
    return posterior
