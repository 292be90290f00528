"""The chance of a flip at each node of fragility, and the nodes' weights, in Numba.

A group's row of parameters holds, in order: the population log-odds of a flip under each prompt,
each prompt's loading on fragility (before `loading_of`), each prompt's log stickiness if edits were
run several times, the shape coefficients, and one tilt for each edit that applies to only some
items. `models/README.md` derives the formulas.
"""

import math

import numpy as np

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.inference.patterns import FLIP, STEADY
from refcal_bayes.jit import inlined, kernel

MOST_LOADING = 12.0
MOST_LOG_ODDS = 30.0
_LANES = 4


@inlined
def loading_of(unbounded: float) -> float:
    return MOST_LOADING / (1.0 + math.exp(-unbounded))


@inlined
def mix_kinds(
    rows: Floats, group: int, first: int, last: int, nodes: Floats, kind_data: Floats, weights: Floats, mixed: Floats
) -> None:
    """Fill the node weights of each kind in a group, and their mixture."""
    n_nodes, n_bumps, n_tilts = nodes.shape[1], nodes.shape[0] - 2, kind_data.shape[1] - 1
    row, tilts_at = rows[group], rows.shape[1] - n_tilts
    # Without tilts a group has one kind, and mostly the shape of the group before.
    is_as_before = n_tilts == 0 and group > 0 and last > first > 0 and mixed[0] > 0
    for j in range(tilts_at - n_bumps, tilts_at):
        is_as_before = is_as_before and row[j] == rows[group - 1, j]
    if is_as_before:
        for k in range(n_nodes):
            weights[first, k] = mixed[k]
        return
    for k in range(n_nodes):
        mixed[k] = 0.0
    for kind in range(first, last):
        tilt = 0.0
        for j in range(n_tilts):
            tilt += row[tilts_at + j] * kind_data[kind, 1 + j]
        for k in range(n_nodes):
            weights[kind, k] = nodes[1, k] + tilt * nodes[0, k]
        for j in range(n_bumps):
            height = row[tilts_at - n_bumps + j]
            for k in range(n_nodes):
                weights[kind, k] += height * nodes[2 + j, k]
        total = 0.0
        for k in range(n_nodes):
            weights[kind, k] = math.exp(weights[kind, k])
            total += weights[kind, k]
        for k in range(n_nodes):
            weights[kind, k] /= total
            mixed[k] += kind_data[kind, 0] * weights[kind, k]


@inlined
def fill_curve(
    log_odds: float,
    loading: float,
    nodes: Floats,
    mixed: Floats,
    odds: Floats,
    chance: Floats,
    prompt: int,
    misses: Floats,
) -> None:
    """Fill a prompt's chances at each node, with the intercept that gives the population log-odds.

    Solving for the intercept is what keeps the loading and the shape from moving the rates. `misses`
    keeps how far each prompt's first guess was off, since it will be much the same in the next group.
    """
    n_nodes = len(mixed)
    target = min(max(log_odds, -MOST_LOG_ODDS), MOST_LOG_ODDS)
    odds[0], growth = math.exp(loading * nodes[0, 0]), math.exp(loading * (nodes[0, 1] - nodes[0, 0]))
    for k in range(1, _LANES):
        odds[k] = odds[k - 1] * growth
    leap = odds[_LANES - 1] * growth / odds[0]
    for k in range(n_nodes - _LANES):
        odds[k + _LANES] = odds[k] * leap

    low, high = target - loading * nodes[0, n_nodes - 1], target - loading * nodes[0, 0]
    guess = target * math.sqrt(1.0 + 0.29 * loading**2)
    intercept = min(max(guess + misses[prompt] * loading, low), high)
    for _ in range(60):
        base = math.exp(intercept)
        flips = stays = slope = bend = 0.0
        for k in range(n_nodes):
            stay = 1.0 / (1.0 + base * odds[k])
            flip = base * odds[k] * stay
            flips += mixed[k] * flip
            stays += mixed[k] * stay
            slope += mixed[k] * flip * stay
            bend += mixed[k] * flip * stay * (stay - flip)
        gap = math.log(flips / stays) - target
        low, high = (low, intercept) if gap > 0 else (intercept, high)
        # Halley's step on the log-odds, with bisection whenever it leaves the bracket.
        rise = slope / (flips * stays)
        step = gap / (rise * max(0.5, 1.0 - 0.5 * gap / rise * (bend / slope - rise * (stays - flips))))
        intercept -= step
        if abs(step) < 0.015 * max(loading, 1.0):  # the error left is of the order of the step cubed
            break
        if not low < intercept < high:
            intercept = 0.5 * (low + high)

    base, misses[prompt] = math.exp(intercept), (intercept - guess) / max(loading, 1.0)
    for k in range(n_nodes):
        stay = 1.0 / (1.0 + base * odds[k])
        chance[prompt, STEADY, k] = stay
        chance[prompt, FLIP, k] = base * odds[k] * stay


@inlined
def fill_stickiness(row: Floats, nodes: Floats, kind_data: Floats, stickiness: Floats) -> bool:
    """How much one run of a prompt draws the next to the same outcome. Says whether the row has any."""
    n_prompts = len(stickiness)
    sticky = len(row) - (len(nodes) - 2) - (kind_data.shape[1] - 1) == 3 * n_prompts
    for prompt in range(n_prompts):
        stickiness[prompt] = math.exp(row[2 * n_prompts + prompt]) if sticky else 0.0
    return sticky


@kernel
def flip_curves(
    rows: Floats, n_prompts: int, nodes: Floats, group_start: Ints, kind_data: Floats
) -> tuple[Floats, Floats, Floats]:
    """The weights (kind, node), chances (group, prompt, outcome, node) and stickiness (group, prompt) of `rows`."""
    n_nodes = nodes.shape[1]
    weights, chances = np.zeros((len(kind_data), n_nodes)), np.ones((len(rows), n_prompts, 3, n_nodes))
    mixed, scratch, stickiness = np.empty(n_nodes), np.empty(n_nodes), np.zeros((len(rows), n_prompts))
    misses = np.zeros(n_prompts)
    for group in range(len(rows)):
        row, first, last = rows[group], group_start[group], group_start[group + 1]
        mix_kinds(rows, group, first, last, nodes, kind_data, weights, mixed)
        if first == last:
            continue
        fill_stickiness(row, nodes, kind_data, stickiness[group])
        chance = chances[group]
        for prompt in range(n_prompts):
            fill_curve(row[prompt], loading_of(row[n_prompts + prompt]), nodes, mixed, scratch, chance, prompt, misses)
    return weights, chances, stickiness
