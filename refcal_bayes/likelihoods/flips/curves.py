"""The chance of a flip at each node of fragility, and the nodes' weights, in Numba.

A group's row of parameters holds, in order: the population log-odds of a flip under each prompt, each prompt's
loading on fragility (before `loading_of`), each prompt's log overdispersion if edits were run several times, the shape
coefficients, and one tilt for each edit that applies to only some items. `models/README.md` derives the formulas.
"""

import math

import numpy as np

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.jit import inlined, kernel
from refcal_bayes.likelihoods.flips.patterns import FLIP, STEADY

MOST_LOADING = 12.0
MOST_LOG_ODDS = 30.0
_LANES = 4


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
            weights[subgroup, k] = math.exp(weights[subgroup, k])
            total += weights[subgroup, k]
        for k in range(n_nodes):
            weights[subgroup, k] /= total
            mixture[k] += subgroups[subgroup, 0] * weights[subgroup, k]


@inlined
def fill_curve(
    log_odds: float,
    loading: float,
    nodes: Floats,
    mixture: Floats,
    odds: Floats,
    chance: Floats,
    prompt: int,
    guess_errors: Floats,
) -> None:
    """Fill a prompt's chances at each node, with the intercept that gives the population log-odds.

    Solving for the intercept is what keeps the loading and the shape from moving the rates.
    `guess_errors` keeps how far each prompt's first guess was off, since it will be alike in the next group.
    """
    n_nodes = len(mixture)
    target = min(max(log_odds, -MOST_LOG_ODDS), MOST_LOG_ODDS)
    odds[0], growth = math.exp(loading * nodes[0, 0]), math.exp(loading * (nodes[0, 1] - nodes[0, 0]))
    for k in range(1, _LANES):
        odds[k] = odds[k - 1] * growth
    leap = odds[_LANES - 1] * growth / odds[0]
    for k in range(n_nodes - _LANES):
        odds[k + _LANES] = odds[k] * leap

    first, last = target - loading * nodes[0, 0], target - loading * nodes[0, n_nodes - 1]
    low, high, size = min(first, last), max(first, last), abs(loading)
    guess = target * math.sqrt(1.0 + 0.29 * loading**2)
    intercept = min(max(guess + guess_errors[prompt] * size, low), high)
    for _ in range(60):
        base = math.exp(intercept)
        flips = stays = slope = curvature = 0.0
        for k in range(n_nodes):
            stay = 1.0 / (1.0 + base * odds[k])
            flip = base * odds[k] * stay
            flips += mixture[k] * flip
            stays += mixture[k] * stay
            slope += mixture[k] * flip * stay
            curvature += mixture[k] * flip * stay * (stay - flip)
        gap = math.log(flips / stays) - target
        low, high = (low, intercept) if gap > 0 else (intercept, high)
        # Halley's step on the log-odds, with bisection whenever it leaves the bracket.
        derivative = slope / (flips * stays)
        bend = curvature / slope - derivative * (stays - flips)
        step = gap / (derivative * max(0.5, 1.0 - 0.5 * gap / derivative * bend))
        intercept -= step
        if abs(step) < 0.015 * max(size, 1.0):  # the error left is of the order of the step cubed
            break
        if not low < intercept < high:
            intercept = 0.5 * (low + high)

    base, guess_errors[prompt] = math.exp(intercept), (intercept - guess) / max(size, 1.0)
    for k in range(n_nodes):
        stay = 1.0 / (1.0 + base * odds[k])
        chance[prompt, STEADY, k] = stay
        chance[prompt, FLIP, k] = base * odds[k] * stay


@inlined
def fill_overdispersion(row: Floats, nodes: Floats, subgroups: Floats, overdispersion: Floats) -> bool:
    """The beta-binomial's θ for each prompt, which is 0 for independent runs. Says whether the row has any."""
    n_prompts = len(overdispersion)
    is_overdispersed = len(row) - (len(nodes) - 2) - (subgroups.shape[1] - 1) == 3 * n_prompts
    for prompt in range(n_prompts):
        overdispersion[prompt] = math.exp(row[2 * n_prompts + prompt]) if is_overdispersed else 0.0
    return is_overdispersed


@kernel
def flip_curves(
    rows: Floats, orientation: Floats, nodes: Floats, group_start: Ints, subgroups: Floats
) -> tuple[Floats, Floats, Floats]:
    """The fields of `Curves`, for one draw."""
    n_nodes, n_prompts = nodes.shape[1], orientation.shape[1]
    weights, chances = np.zeros((len(subgroups), n_nodes)), np.ones((len(rows), n_prompts, 3, n_nodes))
    mixture, scratch, overdispersion = np.empty(n_nodes), np.empty(n_nodes), np.zeros((len(rows), n_prompts))
    guess_errors = np.zeros(n_prompts)
    for group in range(len(rows)):
        row, first, last = rows[group], group_start[group], group_start[group + 1]
        mix_subgroups(rows, group, first, last, nodes, subgroups, weights, mixture)
        if first == last:
            continue
        fill_overdispersion(row, nodes, subgroups, overdispersion[group])
        chance = chances[group]
        for prompt in range(n_prompts):
            loading = orientation[group, prompt] * loading_of(row[n_prompts + prompt])
            fill_curve(row[prompt], loading, nodes, mixture, scratch, chance, prompt, guess_errors)
    return weights, chances, overdispersion
