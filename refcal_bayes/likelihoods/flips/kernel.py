"""The likelihood with each pair's fragility integrated out, and its gradient, in Numba.

Names that begin with `by_` are derivatives. The parameters are laid out as `curves` describes, and
the data as `patterns.Patterns` does. `k` counts blocks of nodes.
"""

import math

import numpy as np

from refcal_bayes.arrays import Bools, Floats, Ints
from refcal_bayes.jit import inlined, kernel
from refcal_bayes.lanes import Lanes, in_lanes, summed
from refcal_bayes.likelihoods.flips.curves import (
    LOADING,
    MOST_LOADING,
    MOST_LOG_ODDS,
    SOLVING_COLUMNS,
    fill_curves,
    fill_overdispersion,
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
    chance: Lanes,
    overdispersion: Floats,
    posterior: Lanes,
    share: float,
    score: Lanes,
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
            by_overdispersion[prompt] += share * summed(total)


@inlined
def _through_intercept(
    prompt: int,
    by_intercept: float,
    by_loading: float,
    loading: float,
    row: Floats,
    nodes: Lanes,
    mixture: Lanes,
    chance: Lanes,
    by_weight: Lanes,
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
    by_rate = by_intercept / summed(slope)
    gradient[prompt] = by_rate * summed(rate) * summed(stays) * (abs(row[prompt]) < MOST_LOG_ODDS)
    by_bounded = by_loading - by_rate * summed(slope_moment)
    gradient[len(chance) + prompt] = by_bounded * loading * (1.0 - loading / MOST_LOADING)
    for k in range(len(mixture)):
        by_weight[k] -= by_rate * chance[prompt, FLIP, k]


@inlined
def _through_weights(
    subgroup: int,
    nodes: Lanes,
    subgroups: Floats,
    weights: Lanes,
    mass: Lanes,
    by_weight: Lanes,
    by_log_weight: Lanes,
    gradient: Floats,
) -> None:
    """Add one subgroup's part of the gradient by the shape coefficients and the tilts."""
    n_blocks, n_bumps, tilts_at = len(by_weight), len(nodes) - 2, len(gradient) - (subgroups.shape[1] - 1)
    total = by_tilt = 0.0
    for k in range(n_blocks):
        by_log_weight[k] = mass[subgroup, k] + subgroups[subgroup, 0] * weights[subgroup, k] * by_weight[k]
        total += by_log_weight[k]
    for k in range(n_blocks):
        by_log_weight[k] -= summed(total) * weights[subgroup, k]
        by_tilt += by_log_weight[k] * nodes[0, k]
    for j in range(n_bumps):
        by_bump = 0.0
        for k in range(n_blocks):
            by_bump += by_log_weight[k] * nodes[2 + j, k]
        gradient[tilts_at - n_bumps + j] += summed(by_bump)
    for j in range(subgroups.shape[1] - 1):
        gradient[tilts_at + j] += summed(by_tilt) * subgroups[subgroup, 1 + j]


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
    node_weights, node_mixture = np.zeros((len(subgroups), n_nodes)), np.zeros(n_nodes)
    grid, weights, mixture = in_lanes(nodes), in_lanes(node_weights), in_lanes(node_mixture)
    mass, score = in_lanes(np.zeros((len(subgroups), n_nodes))), in_lanes(np.zeros((n_prompts, n_nodes)))
    scratch, by_weight = in_lanes(np.empty(n_nodes)), in_lanes(np.empty(n_nodes))
    chance = in_lanes(np.ones((n_prompts, 3, n_nodes)))
    steady, inverse_steady, product, log_scale = workspace(n_calls, n_nodes)
    flip_fragility, overdispersion, signs = np.empty(n_prompts), np.empty(n_prompts), np.empty(n_prompts)
    solving, totals = np.zeros((n_prompts, SOLVING_COLUMNS)), np.empty(len(counts))
    every_call, n_blocks = np.empty(n_calls, np.int32), len(mixture)
    for call in range(n_calls):
        every_call[call] = call

    for group in range(len(rows)):
        row, gradient, first, last = rows[group], gradients[group], group_start[group], group_start[group + 1]
        by_overdispersion = gradient[2 * n_prompts :]
        mix_subgroups(rows, group, first, last, nodes, subgroups, node_weights, node_mixture)
        is_overdispersed = fill_overdispersion(row, nodes, subgroups, overdispersion)
        for k in range(n_blocks):
            by_weight[k] = 0.0
        for prompt in range(n_prompts):
            flip_fragility[prompt] = 0.0
            for k in range(n_blocks):
                score[prompt, k] = 0.0
            signs[prompt] = orientation[group, prompt] if group_calls[group, prompt] else 0.0
        fill_curves(row, signs, nodes, mixture, chance, solving)
        fill_steady(calls, is_usual[group], chance, overdispersion, steady, inverse_steady)

        for subgroup in range(first, last):
            for k in range(n_blocks):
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
                masses = moments = 0.0
                for k in range(n_blocks):
                    masses += product[end, k]
                    moments += product[end, k] * grid[0, k]
                totals[pattern], value[pattern] = summed(masses), log_scale[end]
                share = counts[pattern, PAIRS] / totals[pattern]
                for k in range(n_blocks):
                    mass[subgroup, k] += share * product[end, k]
                start, fragility = counts[pattern, FIRST_OPERATION], share * summed(moments)
                for operation in range(start, start + end):
                    corrected = operations[operation]
                    if corrected >= 0:
                        flip_fragility[calls[corrected, 0]] += (outcomes[pattern, corrected] & FLIP) * fragility
                if is_overdispersed or counts[pattern, UNUSUAL_CALLS]:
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
                for k in range(n_blocks * is_usual[group, call]):
                    score[prompt, k] -= mass[subgroup, k] * chance[prompt, FLIP, k]

        for prompt in range(n_prompts):
            if group_calls[group, prompt]:
                scores = moments = 0.0
                for k in range(n_blocks):
                    scores += score[prompt, k]
                    moments += score[prompt, k] * grid[0, k]
                by_intercept = group_flips[group, prompt] + summed(scores)
                by_loading = flip_fragility[prompt] + summed(moments)
                _through_intercept(
                    prompt,
                    by_intercept,
                    by_loading,
                    abs(solving[prompt, LOADING]),
                    row,
                    grid,
                    mixture,
                    chance,
                    by_weight,
                    gradient,
                )
                gradient[n_prompts + prompt] *= orientation[group, prompt]
        for subgroup in range(first, last):
            _through_weights(subgroup, grid, subgroups, weights, mass, by_weight, scratch, gradient)
    for pattern in range(len(counts)):  # apart, since a call in the loop above would empty the vector registers
        value[pattern] = counts[pattern, PAIRS] * (value[pattern] + math.log(totals[pattern]))
    return value, gradients
