"""The chance of a pattern at each node of fragility, in Numba, at a cost that follows its flips and not its calls.

Runs of one prompt follow a Pólya urn, which makes their count of flips beta-binomial.
"""

import math

import numpy as np

from refcal_bayes.arrays import Bools, Floats, Ints
from refcal_bayes.jit import inlined, kernel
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


@kernel
def workspace(n_calls: int, n_nodes: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Room for `steady` by batch, `inverse_steady` by call, and `product` with its `log_scale` by operation."""
    n_batches = n_calls // BATCH + 1
    depth = n_calls + n_batches + 1
    return np.empty((n_batches, n_nodes)), np.empty((n_calls, n_nodes)), np.empty((depth, n_nodes)), np.zeros(depth)


@inlined
def fill_steady(
    calls: Ints, is_usual: Bools, chance: Floats, overdispersion: Floats, steady: Floats, inverse_steady: Floats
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
    chance: Floats,
    overdispersion: Floats,
    steady: Floats,
    inverse_steady: Floats,
    product: Floats,
    log_scale: Floats,
) -> int:
    """Extend the running products by the operations that the previous pattern lacks. Gives the last row."""
    n_nodes = product.shape[1]
    for depth in range(counts[pattern, SHARED_OPERATIONS], counts[pattern, N_OPERATIONS]):
        call, log_scale[depth + 1] = operations[counts[pattern, FIRST_OPERATION] + depth], log_scale[depth]
        if call >= 0:
            prompt, outcome = calls[call, 0], outcomes[pattern, call]
            theta = overdispersion[prompt] * (outcome != ABSENT)
            extra, scale = earlier_matches[pattern, call] * theta, 1.0 / (1.0 + calls[call, 1] * theta)
            for k in range(n_nodes):
                product[depth + 1, k] = product[depth, k] * (
                    (chance[prompt, outcome, k] + extra) * scale * inverse_steady[call, k]
                )
            continue
        total = 0.0
        for k in range(n_nodes):
            total += product[depth, k]
        scale = 1.0
        if total < _SMALL:
            scale, log_scale[depth + 1] = 1.0 / total, log_scale[depth] + math.log(total)
        for k in range(n_nodes):
            product[depth + 1, k] = product[depth, k] * scale * steady[~call, k]
    return int(counts[pattern, N_OPERATIONS])


@kernel
def node_posteriors(weights: Floats, chances: Floats, overdispersion: Floats, patterns: Patterns) -> Floats:
    """(pattern, node): the posterior of fragility, for the groups that `chances` covers."""
    _, group_start, subgroup_start, _, calls, outcomes, earlier_matches, operations, counts, _, _, is_usual, _ = (
        patterns
    )
    n_nodes = weights.shape[1]
    posterior = np.empty((subgroup_start[group_start[len(chances)]], n_nodes))
    steady, inverse_steady, product, log_scale = workspace(len(calls), n_nodes)
    for group in range(len(chances)):
        chance, theta = chances[group], overdispersion[group]
        fill_steady(calls, is_usual[group], chance, theta, steady, inverse_steady)
        for subgroup in range(group_start[group], group_start[group + 1]):
            for k in range(n_nodes):
                product[0, k] = weights[subgroup, k]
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
                total = 0.0
                for k in range(n_nodes):
                    total += product[last, k]
                for k in range(n_nodes):
                    posterior[pattern, k] = product[last, k] / total
    return posterior
