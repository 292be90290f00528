"""The chance of a flip at each node of fragility, and the nodes' weights, in Numba.

A group's row of parameters holds, in order: the population log-odds of a flip under each prompt, each prompt's
loading on fragility (before `loading_of`), each prompt's log overdispersion if edits were run several times, the shape
coefficients, and one tilt for each edit that applies to only some items. `models/README.md` derives the formulas.
"""

import math

import numpy as np

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.elementary import exp
from refcal_bayes.jit import inlined, kernel
from refcal_bayes.lanes import WIDTH, Block, Lanes, in_lanes, powers, summed
from refcal_bayes.likelihoods.flips.patterns import FLIP, STEADY

MOST_LOADING = 12.0
MOST_LOG_ODDS = 30.0
_MOST_STEPS = 60
FRAGILITY, WEIGHT = range(2)  # the rows of `coarse`

# The columns of `solving`, which has a row for each prompt. A guess's error is kept, as the next group's will be alike.
SOLVING_COLUMNS = 13
INTERCEPT, LOADING, _TARGET, _GUESS, _GUESS_ERROR, _LOW, _HIGH, _BASE, _IS_OPEN = range(9)
_FLIPS, _STAYS, _SLOPE, _CURVATURE = range(9, SOLVING_COLUMNS)


@inlined
def loading_of(unbounded: float) -> float:
    return MOST_LOADING / (1.0 + math.exp(-unbounded))


@inlined
def mix_subgroups(
    rows: Floats, group: int, first: int, last: int, nodes: Floats, subgroups: Floats, weights: Floats, mixture: Floats
) -> None:
    """Fill the node weights of each subgroup in a group, and their mixture."""
    n_nodes, n_bumps, n_tilts = nodes.shape[1], nodes.shape[0] - 2, subgroups.shape[1] - 1
    row, tilts_at = rows[group], rows.shape[1] - n_tilts
    # Without tilts a group has one subgroup, and mostly the shape of the group before.
    is_as_before = n_tilts == 0 and group > 0 and last > first > 0 and mixture[0] > 0
    for j in range(tilts_at - n_bumps, tilts_at):
        is_as_before = is_as_before and row[j] == rows[group - 1, j]
    if is_as_before:
        for k in range(n_nodes):
            weights[first, k] = mixture[k]
        return
    for k in range(n_nodes):
        mixture[k] = 0.0
    for subgroup in range(first, last):
        tilt = 0.0
        for j in range(n_tilts):
            tilt += row[tilts_at + j] * subgroups[subgroup, 1 + j]
        for k in range(n_nodes):
            weights[subgroup, k] = nodes[1, k] + tilt * nodes[0, k]
        for j in range(n_bumps):
            height = row[tilts_at - n_bumps + j]
            for k in range(n_nodes):
                weights[subgroup, k] += height * nodes[2 + j, k]
        total = 0.0
        for k in range(n_nodes):
            weights[subgroup, k] = exp(weights[subgroup, k])
            total += weights[subgroup, k]
        for k in range(n_nodes):
            weights[subgroup, k] /= total
            mixture[k] += subgroups[subgroup, 0] * weights[subgroup, k]


@inlined
def coarse_node(k: int, n_nodes: int) -> int:
    """Intercepts are solved on one block of evenly spaced nodes. Only a pattern's sharp peak needs a finer grid."""
    stride = n_nodes // WIDTH
    return k * stride + stride // 2


@inlined
def coarsen(nodes: Floats, mixture: Floats, coarse: Floats) -> float:
    """Fill the fragility and the weight of the coarse nodes. Gives their share of the mixture."""
    share = 0.0
    for k in range(WIDTH):
        share += mixture[coarse_node(k, len(mixture))]
    for k in range(WIDTH):
        coarse[FRAGILITY, k] = nodes[0, coarse_node(k, len(mixture))]
        coarse[WEIGHT, k] = mixture[coarse_node(k, len(mixture))] / share
    return share


@inlined
def solve_curves(row: Floats, signs: Floats, coarse: Floats, chance: Lanes, solving: Floats) -> None:
    """Fill each prompt's chances at the coarse nodes, with the intercept that gives its population log-odds.

    Solving for the intercept is what keeps the loading and the shape from moving the rates. Prompts with a sign of 0
    are left out. Each stage is done for all prompts, so that the processor need not wait for one result after another.
    """
    n_prompts, lowest, highest = len(signs), coarse[FRAGILITY, 0], coarse[FRAGILITY, -1]
    for prompt in range(n_prompts):
        solving[prompt, LOADING] = signs[prompt] * loading_of(row[n_prompts + prompt])
    for prompt in range(n_prompts):
        if not signs[prompt]:
            solving[prompt, _IS_OPEN] = False
            continue
        loading, target = solving[prompt, LOADING], min(max(row[prompt], -MOST_LOG_ODDS), MOST_LOG_ODDS)
        growth = powers(math.exp(loading * (coarse[FRAGILITY, 1] - lowest)))
        chance[prompt, FLIP, 0] = math.exp(loading * lowest) * growth  # the odds, for now
        low = solving[prompt, _LOW] = target - max(loading * lowest, loading * highest)
        high = solving[prompt, _HIGH] = target - min(loading * lowest, loading * highest)
        guess = solving[prompt, _GUESS] = target * math.sqrt(1.0 + 0.29 * loading**2)
        solving[prompt, INTERCEPT] = min(max(guess + solving[prompt, _GUESS_ERROR] * abs(loading), low), high)
        solving[prompt, _TARGET], solving[prompt, _IS_OPEN] = target, True
        solving[prompt, _BASE] = math.exp(solving[prompt, INTERCEPT])

    for _ in range(_MOST_STEPS):
        n_open = 0
        for prompt in range(n_prompts):
            if solving[prompt, _IS_OPEN]:
                _take_moments(prompt, in_lanes(coarse)[WEIGHT, 0], chance, solving)
                n_open += 1
        if not n_open:
            break
        for prompt in range(n_prompts):
            if solving[prompt, _IS_OPEN]:
                _step(prompt, solving)
                solving[prompt, _BASE] = math.exp(solving[prompt, INTERCEPT])

    for prompt in range(n_prompts):
        if signs[prompt]:
            error = solving[prompt, INTERCEPT] - solving[prompt, _GUESS]
            solving[prompt, _GUESS_ERROR] = error / max(abs(solving[prompt, LOADING]), 1.0)
            _set_chances(prompt, 0, solving[prompt, _BASE] * chance[prompt, FLIP, 0], chance)


@inlined
def refine_curves(signs: Floats, nodes: Floats, solving: Floats, chance: Lanes) -> None:
    """Fill the chances at all nodes, from the solved lines."""
    for prompt in range(len(signs)):
        if signs[prompt]:
            loading = solving[prompt, LOADING]
            at_lowest = math.exp(solving[prompt, INTERCEPT] + loading * nodes[0, 0])
            odds = at_lowest * powers(math.exp(loading * (nodes[0, 1] - nodes[0, 0])))
            growth = math.exp(loading * WIDTH * (nodes[0, 1] - nodes[0, 0]))
            for k in range(chance.shape[2]):
                _set_chances(prompt, k, odds, chance)
                odds *= growth


@inlined
def _set_chances(prompt: int, k: int, odds: Block, chance: Lanes) -> None:
    stay = chance[prompt, STEADY, k] = 1.0 / (1.0 + odds)
    chance[prompt, FLIP, k] = odds * stay


@inlined
def _take_moments(prompt: int, weight: Block, chance: Lanes, solving: Floats) -> None:
    odds = solving[prompt, _BASE] * chance[prompt, FLIP, 0]
    stay = 1.0 / (1.0 + odds)
    flip = odds * stay
    solving[prompt, _FLIPS], solving[prompt, _STAYS] = summed(weight * flip), summed(weight * stay)
    solving[prompt, _SLOPE] = summed(weight * flip * stay)
    solving[prompt, _CURVATURE] = summed(weight * flip * stay * (stay - flip))


@inlined
def _step(prompt: int, solving: Floats) -> None:
    """Halley's step on the log-odds, with bisection whenever it leaves the bracket."""
    flips, stays, slope = solving[prompt, _FLIPS], solving[prompt, _STAYS], solving[prompt, _SLOPE]
    gap = math.log(flips / stays) - solving[prompt, _TARGET]
    solving[prompt, _HIGH if gap > 0 else _LOW] = solving[prompt, INTERCEPT]
    derivative = slope / (flips * stays)
    bend = solving[prompt, _CURVATURE] / slope - derivative * (stays - flips)
    step = gap / max(0.5 * derivative, derivative - 0.5 * gap * bend)
    intercept, low, high = solving[prompt, INTERCEPT] - step, solving[prompt, _LOW], solving[prompt, _HIGH]
    is_close = abs(step) < 0.015 * max(abs(solving[prompt, LOADING]), 1.0)  # what is left is about the step cubed
    solving[prompt, INTERCEPT] = intercept if is_close or low < intercept < high else 0.5 * (low + high)
    solving[prompt, _IS_OPEN] = not is_close


@inlined
def fill_overdispersion(row: Floats, nodes: Floats, subgroups: Floats, overdispersion: Floats) -> None:
    """The beta-binomial's θ for each prompt, which is 0 for independent runs."""
    n_prompts = len(overdispersion)
    is_overdispersed = len(row) - (len(nodes) - 2) - (subgroups.shape[1] - 1) == 3 * n_prompts
    for prompt in range(n_prompts):
        overdispersion[prompt] = math.exp(row[2 * n_prompts + prompt]) if is_overdispersed else 0.0


@kernel
def flip_curves(
    rows: Floats, orientation: Floats, nodes: Floats, group_start: Ints, subgroups: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """The fields of `Curves`, for one draw."""
    n_nodes, n_prompts = nodes.shape[1], orientation.shape[1]
    weights, chances = np.zeros((len(subgroups), n_nodes)), np.ones((len(rows), n_prompts, 3, n_nodes))
    mixture, overdispersion = np.zeros(n_nodes), np.zeros((len(rows), n_prompts))
    solving, lines = np.zeros((n_prompts, SOLVING_COLUMNS)), np.zeros((len(rows), n_prompts, 2))
    coarse, coarse_chance = np.empty((2, WIDTH)), in_lanes(np.empty((n_prompts, 2, WIDTH)))
    for group in range(len(rows)):
        row, first, last = rows[group], group_start[group], group_start[group + 1]
        mix_subgroups(rows, group, first, last, nodes, subgroups, weights, mixture)
        if first == last:
            continue
        fill_overdispersion(row, nodes, subgroups, overdispersion[group])
        coarsen(nodes, mixture, coarse)
        solve_curves(row, orientation[group], coarse, coarse_chance, solving)
        refine_curves(orientation[group], nodes, solving, in_lanes(chances[group]))
        for prompt in range(n_prompts):
            lines[group, prompt, INTERCEPT], lines[group, prompt, LOADING] = (
                solving[prompt, INTERCEPT],
                solving[prompt, LOADING],
            )
    return weights, chances, lines, overdispersion
