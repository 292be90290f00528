"""The chance of a pattern at each node of fragility, in Numba, at a cost that follows its flips and not its calls.

Runs of one prompt follow a Pólya urn, which makes their count of flips beta-binomial.
"""

import math

import numpy as np

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.inference.patterns import ABSENT, BLOCK, FIRST_STEP, N_STEPS, SHARED_STEPS, STEADY, Patterns
from refcal_bayes.jit import inlined, kernel

_SMALL = 1e-30  # a product below it is rescaled


@kernel
def workspace(n_calls: int, n_nodes: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Room for `steady` (block, node), `undo` (call, node), `product` (step, node) and its `log_scale` (step,)."""
    n_blocks = n_calls // BLOCK + 1
    depth = n_calls + n_blocks + 1
    return np.empty((n_blocks, n_nodes)), np.empty((n_calls, n_nodes)), np.empty((depth, n_nodes)), np.zeros(depth)


@inlined
def fill_steady(calls: Ints, asked: Floats, chance: Floats, stickiness: Floats, steady: Floats, undo: Floats) -> None:
    """The chance that all calls of a block are steady, and for each call the inverse of its factor in that."""
    for call in range(len(calls)):
        prompt, block = calls[call, 0], call // BLOCK
        if call % BLOCK == 0:
            for k in range(steady.shape[1]):
                steady[block, k] = 1.0
        if asked[prompt]:
            earlier = calls[call, 1] * stickiness[prompt]
            for k in range(steady.shape[1]):
                factor = (chance[prompt, STEADY, k] + earlier) / (1.0 + earlier)
                steady[block, k] *= factor
                undo[call, k] = 1.0 / factor


@inlined
def multiply_out(
    pattern: int,
    calls: Ints,
    outcomes: Ints,
    echoes: Ints,
    steps: Ints,
    tally: Ints,
    chance: Floats,
    stickiness: Floats,
    steady: Floats,
    undo: Floats,
    product: Floats,
    log_scale: Floats,
) -> int:
    """Extend the running products over the steps that the previous pattern does not share. Gives the last row."""
    n_nodes = product.shape[1]
    for depth in range(tally[pattern, SHARED_STEPS], tally[pattern, N_STEPS]):
        call, log_scale[depth + 1] = steps[tally[pattern, FIRST_STEP] + depth], log_scale[depth]
        if call >= 0:
            prompt, outcome = calls[call, 0], outcomes[pattern, call]
            stick = stickiness[prompt] * (outcome != ABSENT)
            extra, scale = echoes[pattern, call] * stick, 1.0 / (1.0 + calls[call, 1] * stick)
            for k in range(n_nodes):
                product[depth + 1, k] = product[depth, k] * (
                    (chance[prompt, outcome, k] + extra) * scale * undo[call, k]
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
    return int(tally[pattern, N_STEPS])


@kernel
def node_posteriors(weights: Floats, chances: Floats, stickiness: Floats, patterns: Patterns) -> Floats:
    """(pattern, node): the posterior of fragility, for the groups that `chances` covers."""
    _, group_start, kind_start, _, calls, outcomes, echoes, steps, tally, group_calls, _ = patterns
    n_nodes = weights.shape[1]
    posterior = np.empty((kind_start[group_start[len(chances)]], n_nodes))
    steady, undo, product, log_scale = workspace(len(calls), n_nodes)
    for group in range(len(chances)):
        chance, stick = chances[group], stickiness[group]
        fill_steady(calls, group_calls[group], chance, stick, steady, undo)
        for kind in range(group_start[group], group_start[group + 1]):
            for k in range(n_nodes):
                product[0, k] = weights[kind, k]
            for pattern in range(kind_start[kind], kind_start[kind + 1]):
                last = multiply_out(
                    pattern, calls, outcomes, echoes, steps, tally, chance, stick, steady, undo, product, log_scale
                )
                total = 0.0
                for k in range(n_nodes):
                    total += product[last, k]
                for k in range(n_nodes):
                    posterior[pattern, k] = product[last, k] / total
    return posterior
