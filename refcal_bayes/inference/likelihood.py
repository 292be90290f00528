"""The likelihood with each pair's fragility integrated out, and its gradient, in Numba.

The parameters are laid out as `curves` describes, and the data as `patterns.Patterns` does.
"""

import math

import numpy as np

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.inference.curves import (
    MOST_LOADING,
    MOST_LOG_ODDS,
    fill_curve,
    fill_stickiness,
    loading_of,
    mix_kinds,
)
from refcal_bayes.inference.patterns import ABSENCES, ABSENT, FIRST_STEP, FLIP, PAIRS, STEADY
from refcal_bayes.inference.products import fill_steady, multiply_out, workspace
from refcal_bayes.jit import inlined, kernel


@inlined
def _discount_calls(
    pattern: int,
    calls: Ints,
    outcomes: Ints,
    echoes: Ints,
    chance: Floats,
    stickiness: Floats,
    posterior: Floats,
    share: float,
    score: Floats,
    by_stickiness: Floats,
) -> None:
    """Mend the score for calls that were counted as independent, but are absent or echo an earlier run."""
    for call in range(len(calls)):
        prompt, outcome = calls[call, 0], outcomes[pattern, call]
        if outcome == ABSENT:
            for k in range(len(posterior)):
                score[prompt, k] += share * posterior[k] * chance[prompt, FLIP, k]
        elif calls[call, 1] and stickiness[prompt]:
            earlier = calls[call, 1] * stickiness[prompt]
            extra, total = echoes[pattern, call] * stickiness[prompt], 0.0
            for k in range(len(posterior)):
                echoed = extra / (chance[prompt, outcome, k] + extra)
                score[prompt, k] -= share * posterior[k] * echoed * (outcome - chance[prompt, FLIP, k])
                total += posterior[k] * (echoed - earlier / (1.0 + earlier))
            by_stickiness[prompt] += share * total


@inlined
def _through_intercept(
    prompt: int,
    by_intercept: float,
    by_loading: float,
    row: Floats,
    nodes: Floats,
    mixed: Floats,
    chance: Floats,
    pull: Floats,
    gradient: Floats,
) -> None:
    """An intercept is an implicit function of the log-odds, the loading and the weights. `pull` is by the weights."""
    rate = stays = slope = slope_moment = 0.0
    for k in range(len(mixed)):
        flip, stay = chance[prompt, FLIP, k], chance[prompt, STEADY, k]
        rate += mixed[k] * flip
        stays += mixed[k] * stay
        slope += mixed[k] * flip * stay
        slope_moment += mixed[k] * flip * stay * nodes[0, k]
    by_rate, loading = by_intercept / slope, loading_of(row[len(chance) + prompt])
    gradient[prompt] = by_rate * rate * stays * (abs(row[prompt]) < MOST_LOG_ODDS)
    gradient[len(chance) + prompt] = (by_loading - by_rate * slope_moment) * loading * (1.0 - loading / MOST_LOADING)
    for k in range(len(mixed)):
        pull[k] -= by_rate * chance[prompt, FLIP, k]


@inlined
def _through_weights(
    kind: int,
    nodes: Floats,
    kind_data: Floats,
    weights: Floats,
    mass: Floats,
    pull: Floats,
    by_log_weight: Floats,
    gradient: Floats,
) -> None:
    """Add one kind's part of the gradient by the shape coefficients and the tilts."""
    n_nodes, n_bumps, tilts_at = len(pull), len(nodes) - 2, len(gradient) - (kind_data.shape[1] - 1)
    total = by_tilt = 0.0
    for k in range(n_nodes):
        by_log_weight[k] = mass[kind, k] + kind_data[kind, 0] * weights[kind, k] * pull[k]
        total += by_log_weight[k]
    for k in range(n_nodes):
        by_log_weight[k] -= total * weights[kind, k]
        by_tilt += by_log_weight[k] * nodes[0, k]
    for j in range(n_bumps):
        by_bump = 0.0
        for k in range(n_nodes):
            by_bump += by_log_weight[k] * nodes[2 + j, k]
        gradient[tilts_at - n_bumps + j] += by_bump
    for j in range(kind_data.shape[1] - 1):
        gradient[tilts_at + j] += by_tilt * kind_data[kind, 1 + j]


@kernel
def log_likelihood(
    rows: Floats,
    nodes: Floats,
    group_start: Ints,
    kind_start: Ints,
    kind_data: Floats,
    calls: Ints,
    outcomes: Ints,
    echoes: Ints,
    steps: Ints,
    tally: Ints,
    group_calls: Floats,
    group_flips: Floats,
) -> tuple[Floats, Floats]:
    """The log-probability of each group's calls, and its gradient with respect to `rows`.

    By a prompt's log-odds at a node, an independent call has the score `flip - chance`. The first
    part is summed over calls, and the second comes from `mass`, the posterior summed over pairs.
    """
    n_nodes, n_prompts, n_calls = nodes.shape[1], group_calls.shape[1], len(calls)
    value, gradients = np.zeros(len(rows)), np.zeros(rows.shape)
    weights, mass = np.empty((len(kind_data), n_nodes)), np.zeros((len(kind_data), n_nodes))
    mixed, scratch, pull = np.empty(n_nodes), np.empty(n_nodes), np.empty(n_nodes)
    chance, score = np.ones((n_prompts, 3, n_nodes)), np.empty((n_prompts, n_nodes))
    steady, undo, product, log_scale = workspace(n_calls, n_nodes)
    call_fragility, flip_fragility, stickiness = np.empty(n_calls), np.empty(n_prompts), np.empty(n_prompts)
    misses = np.zeros(n_prompts)

    for group in range(len(rows)):
        row, gradient, first, last = rows[group], gradients[group], group_start[group], group_start[group + 1]
        by_stickiness = gradient[2 * n_prompts :]
        mix_kinds(rows, group, first, last, nodes, kind_data, weights, mixed)
        sticky = fill_stickiness(row, nodes, kind_data, stickiness)
        for sums in (call_fragility, flip_fragility, pull, score.reshape(-1)):
            sums.fill(0.0)
        for prompt in range(n_prompts):
            if group_calls[group, prompt]:
                fill_curve(
                    row[prompt], loading_of(row[n_prompts + prompt]), nodes, mixed, scratch, chance, prompt, misses
                )
        fill_steady(calls, group_calls[group], chance, stickiness, steady, undo)

        for kind in range(first, last):
            for k in range(n_nodes):
                product[0, k] = weights[kind, k]
            for pattern in range(kind_start[kind], kind_start[kind + 1]):
                end = multiply_out(
                    pattern, calls, outcomes, echoes, steps, tally, chance, stickiness, steady, undo, product, log_scale
                )
                total = moment = 0.0
                for k in range(n_nodes):
                    total += product[end, k]
                    moment += product[end, k] * nodes[0, k]
                value[group] += tally[pattern, PAIRS] * (math.log(total) + log_scale[end])
                share = tally[pattern, PAIRS] / total
                for k in range(n_nodes):
                    mass[kind, k] += share * product[end, k]
                for step in range(tally[pattern, FIRST_STEP], tally[pattern, FIRST_STEP] + end):
                    if steps[step] >= 0:
                        call_fragility[steps[step]] += (outcomes[pattern, steps[step]] & FLIP) * (share * moment)
                if sticky or tally[pattern, ABSENCES]:
                    _discount_calls(
                        pattern, calls, outcomes, echoes, chance, stickiness, product[end], share, score, by_stickiness
                    )
            for call in range(n_calls):
                prompt = calls[call, 0]
                for k in range(n_nodes):
                    score[prompt, k] -= mass[kind, k] * chance[prompt, FLIP, k]
        for call in range(n_calls):
            flip_fragility[calls[call, 0]] += call_fragility[call]

        for prompt in range(n_prompts):
            if group_calls[group, prompt]:
                by_intercept, by_loading = group_flips[group, prompt], flip_fragility[prompt]
                for k in range(n_nodes):
                    by_intercept += score[prompt, k]
                    by_loading += score[prompt, k] * nodes[0, k]
                _through_intercept(prompt, by_intercept, by_loading, row, nodes, mixed, chance, pull, gradient)
        for kind in range(first, last):
            _through_weights(kind, nodes, kind_data, weights, mass, pull, scratch, gradient)
    return value, gradients
