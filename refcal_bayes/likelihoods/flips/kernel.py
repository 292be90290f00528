"""The likelihood with each pair's fragility integrated out, and its gradient, in Numba.

Names that begin with `by_` are derivatives. The parameters are laid out as `curves` describes, and
the data as `patterns.Patterns` does.
"""

import math

import numpy as np

from refcal_bayes.arrays import Bools, Floats, Ints
from refcal_bayes.jit import inlined, kernel
from refcal_bayes.likelihoods.flips.curves import (
    MOST_LOADING,
    MOST_LOG_ODDS,
    fill_curve,
    fill_overdispersion,
    loading_of,
    mix_subgroups,
)
from refcal_bayes.likelihoods.flips.patterns import ABSENT, FIRST_OPERATION, FLIP, PAIRS, STEADY, UNUSUAL_CALLS
from refcal_bayes.likelihoods.flips.products import fill_steady, multiply_out, workspace


@inlined
def _discount_calls(
    pattern: int,
    visited: Ints,
    calls: Ints,
    outcomes: Ints,
    earlier_matches: Ints,
    is_usual: Bools,
    chance: Floats,
    overdispersion: Floats,
    posterior: Floats,
    share: float,
    score: Floats,
    by_overdispersion: Floats,
) -> None:
    """Correct the score for usual calls that are absent, others that are present, and runs that follow another."""
    for call in visited:
        if call < 0:
            continue
        prompt, outcome = calls[call, 0], outcomes[pattern, call]
        if is_usual[call] == (outcome == ABSENT):
            signed_share = share if outcome == ABSENT else -share
            for k in range(len(posterior)):
                score[prompt, k] += signed_share * posterior[k] * chance[prompt, FLIP, k]
        if outcome != ABSENT and calls[call, 1] and overdispersion[prompt]:
            earlier = calls[call, 1] * overdispersion[prompt]
            extra, total = earlier_matches[pattern, call] * overdispersion[prompt], 0.0
            for k in range(len(posterior)):
                from_urn = extra / (chance[prompt, outcome, k] + extra)
                score[prompt, k] -= share * posterior[k] * from_urn * (outcome - chance[prompt, FLIP, k])
                total += posterior[k] * (from_urn - earlier / (1.0 + earlier))
            by_overdispersion[prompt] += share * total


@inlined
def _through_intercept(
    prompt: int,
    by_intercept: float,
    by_loading: float,
    row: Floats,
    nodes: Floats,
    mixture: Floats,
    chance: Floats,
    by_weight: Floats,
    gradient: Floats,
) -> None:
    """An intercept is an implicit function of the log-odds, the loading and the weights."""
    rate = stays = slope = slope_moment = 0.0
    for k in range(len(mixture)):
        flip, stay = chance[prompt, FLIP, k], chance[prompt, STEADY, k]
        rate += mixture[k] * flip
        stays += mixture[k] * stay
        slope += mixture[k] * flip * stay
        slope_moment += mixture[k] * flip * stay * nodes[0, k]
    by_rate, loading = by_intercept / slope, loading_of(row[len(chance) + prompt])
    gradient[prompt] = by_rate * rate * stays * (abs(row[prompt]) < MOST_LOG_ODDS)
    gradient[len(chance) + prompt] = (by_loading - by_rate * slope_moment) * loading * (1.0 - loading / MOST_LOADING)
    for k in range(len(mixture)):
        by_weight[k] -= by_rate * chance[prompt, FLIP, k]


@inlined
def _through_weights(
    subgroup: int,
    nodes: Floats,
    subgroups: Floats,
    weights: Floats,
    mass: Floats,
    by_weight: Floats,
    by_log_weight: Floats,
    gradient: Floats,
) -> None:
    """Add one subgroup's part of the gradient by the shape coefficients and the tilts."""
    n_nodes, n_bumps, tilts_at = len(by_weight), len(nodes) - 2, len(gradient) - (subgroups.shape[1] - 1)
    total = by_tilt = 0.0
    for k in range(n_nodes):
        by_log_weight[k] = mass[subgroup, k] + subgroups[subgroup, 0] * weights[subgroup, k] * by_weight[k]
        total += by_log_weight[k]
    for k in range(n_nodes):
        by_log_weight[k] -= total * weights[subgroup, k]
        by_tilt += by_log_weight[k] * nodes[0, k]
    for j in range(n_bumps):
        by_bump = 0.0
        for k in range(n_nodes):
            by_bump += by_log_weight[k] * nodes[2 + j, k]
        gradient[tilts_at - n_bumps + j] += by_bump
    for j in range(subgroups.shape[1] - 1):
        gradient[tilts_at + j] += by_tilt * subgroups[subgroup, 1 + j]


@kernel
def flip_likelihood(
    rows: Floats,
    nodes: Floats,
    group_start: Ints,
    subgroup_start: Ints,
    subgroups: Floats,
    calls: Ints,
    outcomes: Ints,
    earlier_matches: Ints,
    operations: Ints,
    counts: Ints,
    group_calls: Floats,
    group_flips: Floats,
    is_usual: Bools,
    orientation: Floats,
) -> tuple[Floats, Floats]:
    """The log-probability of the pairs of each pattern, and its gradient with respect to `rows`.

    By a prompt's log-odds at a node, an independent call has the score `flip - chance`. The first
    part is summed over calls, and the second comes from `mass`, the posterior summed over pairs.
    """
    n_nodes, n_prompts, n_calls = nodes.shape[1], group_calls.shape[1], len(calls)
    value, gradients = np.empty(len(counts)), np.zeros(rows.shape)
    weights, mass = np.empty((len(subgroups), n_nodes)), np.zeros((len(subgroups), n_nodes))
    mixture, scratch, by_weight = np.empty(n_nodes), np.empty(n_nodes), np.empty(n_nodes)
    chance, score = np.ones((n_prompts, 3, n_nodes)), np.empty((n_prompts, n_nodes))
    steady, inverse_steady, product, log_scale = workspace(n_calls, n_nodes)
    call_fragility, flip_fragility, overdispersion = np.empty(n_calls), np.empty(n_prompts), np.empty(n_prompts)
    guess_errors, every_call = np.zeros(n_prompts), np.arange(n_calls, dtype=np.int32)

    for group in range(len(rows)):
        row, gradient, first, last = rows[group], gradients[group], group_start[group], group_start[group + 1]
        by_overdispersion = gradient[2 * n_prompts :]
        mix_subgroups(rows, group, first, last, nodes, subgroups, weights, mixture)
        is_overdispersed = fill_overdispersion(row, nodes, subgroups, overdispersion)
        for sums in (call_fragility, flip_fragility, by_weight, score.reshape(-1)):
            sums.fill(0.0)
        for prompt in range(n_prompts):
            if group_calls[group, prompt]:
                fill_curve(
                    row[prompt],
                    orientation[group, prompt] * loading_of(row[n_prompts + prompt]),
                    nodes,
                    mixture,
                    scratch,
                    chance,
                    prompt,
                    guess_errors,
                )
        fill_steady(calls, is_usual[group], chance, overdispersion, steady, inverse_steady)

        for subgroup in range(first, last):
            for k in range(n_nodes):
                product[0, k] = weights[subgroup, k]
            for pattern in range(subgroup_start[subgroup], subgroup_start[subgroup + 1]):
                end = multiply_out(
                    pattern,
                    calls,
                    outcomes,
                    earlier_matches,
                    operations,
                    counts,
                    chance,
                    overdispersion,
                    steady,
                    inverse_steady,
                    product,
                    log_scale,
                )
                total = moment = 0.0
                for k in range(n_nodes):
                    total += product[end, k]
                    moment += product[end, k] * nodes[0, k]
                value[pattern] = counts[pattern, PAIRS] * (math.log(total) + log_scale[end])
                share = counts[pattern, PAIRS] / total
                for k in range(n_nodes):
                    mass[subgroup, k] += share * product[end, k]
                for operation in range(counts[pattern, FIRST_OPERATION], counts[pattern, FIRST_OPERATION] + end):
                    if operations[operation] >= 0:
                        call_fragility[operations[operation]] += (outcomes[pattern, operations[operation]] & FLIP) * (
                            share * moment
                        )
                if is_overdispersed or counts[pattern, UNUSUAL_CALLS]:
                    start = counts[pattern, FIRST_OPERATION]
                    _discount_calls(
                        pattern,
                        every_call if is_overdispersed else operations[start : start + end],
                        calls,
                        outcomes,
                        earlier_matches,
                        is_usual[group],
                        chance,
                        overdispersion,
                        product[end],
                        share,
                        score,
                        by_overdispersion,
                    )
            for call in range(n_calls):
                prompt = calls[call, 0]
                for k in range(n_nodes * is_usual[group, call]):
                    score[prompt, k] -= mass[subgroup, k] * chance[prompt, FLIP, k]
        for call in range(n_calls):
            flip_fragility[calls[call, 0]] += call_fragility[call]

        for prompt in range(n_prompts):
            if group_calls[group, prompt]:
                by_intercept, by_loading = group_flips[group, prompt], flip_fragility[prompt]
                for k in range(n_nodes):
                    by_intercept += score[prompt, k]
                    by_loading += score[prompt, k] * nodes[0, k]
                _through_intercept(prompt, by_intercept, by_loading, row, nodes, mixture, chance, by_weight, gradient)
                gradient[n_prompts + prompt] *= orientation[group, prompt]
        for subgroup in range(first, last):
            _through_weights(subgroup, nodes, subgroups, weights, mass, by_weight, scratch, gradient)
    return value, gradients
