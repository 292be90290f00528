"""The likelihood with each pair's fragility integrated out, and its gradient, in Numba.

A group's row of parameters holds, in order: the population log-odds of a flip under each prompt,
each prompt's loading on fragility (before `loading_of`), the shape coefficients, and one tilt for
each edit that applies to only some items. `models/README.md` derives the formulas.
"""

import math

import numpy as np

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.inference.patterns import ABSENT, FLIP, STEADY
from refcal_bayes.jit import inlined, kernel

MOST_LOADING = 12.0
_MOST_LOG_ODDS = 30.0
_RESCALE_EVERY = 16  # factors of a product, which keeps it far from underflow


@inlined
def loading_of(unbounded: float) -> float:
    return MOST_LOADING / (1.0 + math.exp(-unbounded))


@inlined
def _mix_kinds(
    row: Floats, first: int, last: int, nodes: Floats, kind_data: Floats, weights: Floats, mixed: Floats
) -> None:
    """Fill the node weights of each kind in a group, and their mixture."""
    n_nodes, n_bumps, n_tilts = nodes.shape[1], nodes.shape[0] - 2, kind_data.shape[1] - 1
    tilts_at = len(row) - n_tilts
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
def _fill_curve(
    log_odds: float, loading: float, nodes: Floats, mixed: Floats, odds: Floats, chance: Floats, prompt: int
) -> None:
    """Fill a prompt's chances at each node, with the intercept that gives the population log-odds.

    Solving for the intercept is what keeps the loading and the shape from moving the rates.
    """
    n_nodes = len(mixed)
    target = min(max(log_odds, -_MOST_LOG_ODDS), _MOST_LOG_ODDS)
    odds[0], growth = math.exp(loading * nodes[0, 0]), math.exp(loading * (nodes[0, 1] - nodes[0, 0]))
    for k in range(1, n_nodes):
        odds[k] = odds[k - 1] * growth

    low, high = target - loading * nodes[0, n_nodes - 1], target - loading * nodes[0, 0]
    intercept = min(max(target * math.sqrt(1.0 + 0.29 * loading**2), low), high)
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
        if abs(step) < 2e-3:  # the error left is of the order of the step cubed
            break
        if not low < intercept < high:
            intercept = 0.5 * (low + high)

    base = math.exp(intercept)
    for k in range(n_nodes):
        stay = 1.0 / (1.0 + base * odds[k])
        chance[prompt, STEADY, k] = stay
        chance[prompt, FLIP, k] = base * odds[k] * stay


@inlined
def _multiply_out(
    pattern: int, start: int, outcomes: Ints, call_prompt: Ints, chance: Floats, product: Floats, log_scale: Floats
) -> None:
    """Extend the running products over a pattern's calls. The first `start` are the previous pattern's."""
    n_nodes = product.shape[1]
    for call in range(start, len(call_prompt)):
        prompt, outcome = call_prompt[call], outcomes[pattern, call]
        for k in range(n_nodes):
            product[call + 1, k] = product[call, k] * chance[prompt, outcome, k]
        log_scale[call + 1] = log_scale[call]
        if call % _RESCALE_EVERY == _RESCALE_EVERY - 1:
            total = 0.0
            for k in range(n_nodes):
                total += product[call + 1, k]
            for k in range(n_nodes):
                product[call + 1, k] /= total
            log_scale[call + 1] += math.log(total)


@kernel
def log_likelihood(
    rows: Floats,
    nodes: Floats,
    group_start: Ints,
    kind_start: Ints,
    kind_data: Floats,
    call_prompt: Ints,
    outcomes: Ints,
    tally: Ints,
    group_calls: Floats,
    group_flips: Floats,
) -> tuple[Floats, Floats]:
    """The log-probability of each group's calls, and its gradient with respect to `rows`."""
    n_nodes, n_bumps, n_tilts = nodes.shape[1], nodes.shape[0] - 2, kind_data.shape[1] - 1
    n_prompts, n_calls = (rows.shape[1] - n_bumps - n_tilts) // 2, len(call_prompt)
    value, gradient = np.zeros(len(rows)), np.zeros(rows.shape)

    weights, mass = np.empty((len(kind_data), n_nodes)), np.zeros((len(kind_data), n_nodes))
    mixed, scratch, pull = np.empty(n_nodes), np.empty(n_nodes), np.empty(n_nodes)
    chance, exposure = np.ones((n_prompts, 3, n_nodes)), np.empty((n_prompts, n_nodes))
    product, log_scale = np.empty((n_calls + 1, n_nodes)), np.zeros(n_calls + 1)
    call_fragility, flip_fragility = np.empty(n_calls), np.empty(n_prompts)

    for group in range(len(rows)):
        row, first, last = rows[group], group_start[group], group_start[group + 1]
        _mix_kinds(row, first, last, nodes, kind_data, weights, mixed)
        for sums in (call_fragility, flip_fragility, pull, exposure.reshape(-1)):
            sums.fill(0.0)
        for prompt in range(n_prompts):
            if group_calls[group, prompt]:
                _fill_curve(row[prompt], loading_of(row[n_prompts + prompt]), nodes, mixed, scratch, chance, prompt)

        # `mass` gathers the posterior of fragility over pairs, and `exposure` over each prompt's calls.
        for kind in range(first, last):
            for k in range(n_nodes):
                product[0, k] = weights[kind, k]
            for pattern in range(kind_start[kind], kind_start[kind + 1]):
                _multiply_out(pattern, tally[pattern, 1], outcomes, call_prompt, chance, product, log_scale)
                total = moment = 0.0
                for k in range(n_nodes):
                    total += product[n_calls, k]
                    moment += product[n_calls, k] * nodes[0, k]
                count = tally[pattern, 0]
                value[group] += count * (math.log(total) + log_scale[n_calls])
                share = count / total
                for k in range(n_nodes):
                    mass[kind, k] += share * product[n_calls, k]
                for call in range(n_calls):
                    call_fragility[call] += (outcomes[pattern, call] & FLIP) * (share * moment)
                for call in range(n_calls if tally[pattern, 2] else 0):
                    if outcomes[pattern, call] == ABSENT:
                        prompt = call_prompt[call]
                        for k in range(n_nodes):
                            exposure[prompt, k] -= share * product[n_calls, k]
            for call in range(n_calls):
                prompt = call_prompt[call]
                for k in range(n_nodes):
                    exposure[prompt, k] += mass[kind, k]
        for call in range(n_calls):
            flip_fragility[call_prompt[call]] += call_fragility[call]

        # Each intercept is an implicit function of the log-odds, the loading and the weights.
        for prompt in range(n_prompts):
            if not group_calls[group, prompt]:
                continue
            by_intercept, by_loading = group_flips[group, prompt], flip_fragility[prompt]
            rate = stays = slope = slope_moment = 0.0
            for k in range(n_nodes):
                flip, stay = chance[prompt, FLIP, k], chance[prompt, STEADY, k]
                by_intercept -= exposure[prompt, k] * flip
                by_loading -= exposure[prompt, k] * flip * nodes[0, k]
                rate += mixed[k] * flip
                stays += mixed[k] * stay
                slope += mixed[k] * flip * stay
                slope_moment += mixed[k] * flip * stay * nodes[0, k]
            by_rate, loading = by_intercept / slope, loading_of(row[n_prompts + prompt])
            gradient[group, prompt] = by_rate * rate * stays * (abs(row[prompt]) < _MOST_LOG_ODDS)
            by_loading -= by_rate * slope_moment
            gradient[group, n_prompts + prompt] = by_loading * loading * (1.0 - loading / MOST_LOADING)
            for k in range(n_nodes):
                pull[k] -= by_rate * chance[prompt, FLIP, k]

        for kind in range(first, last):
            total = by_tilt = 0.0
            for k in range(n_nodes):
                scratch[k] = mass[kind, k] + kind_data[kind, 0] * weights[kind, k] * pull[k]
                total += scratch[k]
            for k in range(n_nodes):
                scratch[k] -= total * weights[kind, k]  # now the gradient by the log-weight
                by_tilt += scratch[k] * nodes[0, k]
            for j in range(n_bumps):
                by_bump = 0.0
                for k in range(n_nodes):
                    by_bump += scratch[k] * nodes[2 + j, k]
                gradient[group, 2 * n_prompts + j] += by_bump
            for j in range(n_tilts):
                gradient[group, 2 * n_prompts + n_bumps + j] += by_tilt * kind_data[kind, 1 + j]
    return value, gradient


@kernel
def flip_curves(rows: Floats, nodes: Floats, group_start: Ints, kind_data: Floats) -> tuple[Floats, Floats]:
    """The node weights (kind, node) and the chances (group, prompt, outcome, node) that `rows` imply."""
    n_nodes = nodes.shape[1]
    n_prompts = (rows.shape[1] - (nodes.shape[0] - 2) - (kind_data.shape[1] - 1)) // 2
    weights, chances = np.zeros((len(kind_data), n_nodes)), np.ones((len(rows), n_prompts, 3, n_nodes))
    mixed, scratch = np.empty(n_nodes), np.empty(n_nodes)
    for group in range(len(rows)):
        row, first, last = rows[group], group_start[group], group_start[group + 1]
        if first == last:
            continue
        _mix_kinds(row, first, last, nodes, kind_data, weights, mixed)
        chance = chances[group]
        for prompt in range(n_prompts):
            _fill_curve(row[prompt], loading_of(row[n_prompts + prompt]), nodes, mixed, scratch, chance, prompt)
    return weights, chances


@kernel
def node_posteriors(
    weights: Floats,
    chances: Floats,
    group_start: Ints,
    kind_start: Ints,
    call_prompt: Ints,
    outcomes: Ints,
    tally: Ints,
) -> Floats:
    """(pattern, node): the posterior of fragility, for the groups that `chances` covers."""
    n_calls, n_nodes = len(call_prompt), weights.shape[1]
    posterior = np.empty((kind_start[group_start[len(chances)]], n_nodes))
    product, log_scale = np.empty((n_calls + 1, n_nodes)), np.zeros(n_calls + 1)
    for group in range(len(chances)):
        chance = chances[group]
        for kind in range(group_start[group], group_start[group + 1]):
            for k in range(n_nodes):
                product[0, k] = weights[kind, k]
            for pattern in range(kind_start[kind], kind_start[kind + 1]):
                _multiply_out(pattern, tally[pattern, 1], outcomes, call_prompt, chance, product, log_scale)
                total = 0.0
                for k in range(n_nodes):
                    total += product[n_calls, k]
                for k in range(n_nodes):
                    posterior[pattern, k] = product[n_calls, k] / total
    return posterior
