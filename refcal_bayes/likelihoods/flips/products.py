"""The chance of a pattern at each node of fragility, in Numba, at a cost that follows its flips and not its calls.

Runs of one prompt follow a Pólya urn, which makes their count of flips beta-binomial.
"""

import math

import numpy as np

from refcal_bayes.arrays import Bools, Floats, Ints
from refcal_bayes.jit import inlined, kernel, part
from refcal_bayes.lanes import Lanes, in_lanes, summed
from refcal_bayes.likelihoods.flips.patterns import (
    ABSENT,
    BATCH,
    FIRST_OPERATION,
    N_OPERATIONS,
    SHARED_OPERATIONS,
    STEADY,
    Patterns,
)

_SMALL = 1e-30  # a product below it is rescaled


@part
def workspace(n_calls: int, n_nodes: int) -> tuple[Lanes, Lanes, Lanes, Floats]:
    """Room for `steady` by batch, `inverse_steady` by call, and `product` with its `log_scale` by operation."""
    n_batches = n_calls // BATCH + 1
    depth = n_calls + n_batches + 1
    steady, inverse_steady = np.empty((n_batches, n_nodes)), np.empty((n_calls, n_nodes))
    return in_lanes(steady), in_lanes(inverse_steady), in_lanes(np.empty((depth, n_nodes))), np.zeros(depth)


@inlined
def row_sum(values: Lanes, row: int) -> float:
    total = 0.0
    for k in range(values.shape[1]):
        total += values[row, k]
    return summed(total)


@inlined
def fill_steady(
    calls: Ints, is_usual: Bools, chance: Lanes, overdispersion: Floats, steady: Lanes, inverse_steady: Lanes
) -> None:
    """The chance that all calls of a batch are steady, and for each call the inverse of its factor in that."""
    for call in range(len(calls)):
        prompt, batch = calls[call, 0], call // BATCH
        if call % BATCH == 0:
            for k in range(steady.shape[1]):
                steady[batch, k] = 1.0
        if is_usual[call]:
            earlier = calls[call, 1] * overdispersion[prompt]
            for k in range(steady.shape[1]):
                factor = (chance[prompt, STEADY, k] + earlier) / (1.0 + earlier)
                steady[batch, k] *= factor
                inverse_steady[call, k] = 1.0 / factor
        else:
            for k in range(steady.shape[1]):
                inverse_steady[call, k] = 1.0


@inlined
def multiply_out(
    pattern: int,
    calls: Ints,
    outcomes: Ints,
    earlier_matches: Ints,
    operations: Ints,
    counts: Ints,
    chance: Lanes,
    overdispersion: Floats,
    steady: Lanes,
    inverse_steady: Lanes,
    product: Lanes,
    log_scale: Floats,
) -> int:
    """Extend the running products by the operations that the previous pattern lacks. Gives the last row."""
    for depth in range(counts[pattern, SHARED_OPERATIONS], counts[pattern, N_OPERATIONS]):
        call, log_scale[depth + 1] = operations[counts[pattern, FIRST_OPERATION] + depth], log_scale[depth]
        if call >= 0:
            prompt, outcome = calls[call, 0], outcomes[pattern, call]
            theta = overdispersion[prompt] * (outcome != ABSENT)
            extra, scale = earlier_matches[pattern, call] * theta, 1.0 / (1.0 + calls[call, 1] * theta)
            for k in range(product.shape[1]):
                product[depth + 1, k] = product[depth, k] * (
                    (chance[prompt, outcome, k] + extra) * scale * inverse_steady[call, k]
                )
            continue
        total = row_sum(product, depth)
        scale = 1.0
        if total < _SMALL:
            scale, log_scale[depth + 1] = 1.0 / total, log_scale[depth] + math.log(total)
        for k in range(product.shape[1]):
            product[depth + 1, k] = product[depth, k] * scale * steady[~call, k]
    return int(counts[pattern, N_OPERATIONS])


@kernel
def node_posteriors(weights: Floats, chances: Floats, overdispersion: Floats, patterns: Patterns) -> Floats:
    """(pattern, node): the posterior of fragility, for the groups that `chances` covers."""
    _, group_start, subgroup_start, _, calls, outcomes, earlier_matches, operations, counts, _, _, is_usual, _ = (
        patterns
    )
    posterior = np.empty((subgroup_start[group_start[len(chances)]], weights.shape[1]))
    steady, inverse_steady, product, log_scale = workspace(len(calls), weights.shape[1])
    prior, result = in_lanes(weights), in_lanes(posterior)
    for group in range(len(chances)):
        chance, theta = in_lanes(chances[group]), overdispersion[group]
        fill_steady(calls, is_usual[group], chance, theta, steady, inverse_steady)
        for subgroup in range(group_start[group], group_start[group + 1]):
            for k in range(prior.shape[1]):
                product[0, k] = prior[subgroup, k]
            for pattern in range(subgroup_start[subgroup], subgroup_start[subgroup + 1]):
                last = multiply_out(
                    pattern,
                    calls,
                    outcomes,
                    earlier_matches,
                    operations,
                    counts,
                    chance,
                    theta,
                    steady,
                    inverse_steady,
                    product,
                    log_scale,
                )
                scale = 1.0 / row_sum(product, last)
                for k in range(prior.shape[1]):
                    result[pattern, k] = product[last, k] * scale
    return posterior
