"""The likelihood with each pair's fragility integrated out, and its gradient, in Numba.

Names that begin with `by_` are derivatives. The parameters are laid out as `curves` describes, and
the data as `patterns.Patterns` does. `k` counts blocks of nodes.
"""

import numpy as np

from refcal_bayes.arrays import Bools, Floats, Ints
from refcal_bayes.elementary import log
from refcal_bayes.jit import inlined, kernel
from refcal_bayes.lanes import WIDTH, Lanes, in_lanes, summed
from refcal_bayes.likelihoods.flips.curves import (
    FRAGILITY,
    INTERCEPT,
    LOADING,
    MOST_LOADING,
    MOST_LOG_ODDS,
    SOLVING_COLUMNS,
    WEIGHT,
    coarse_node,
    coarsen,
    fill_overdispersion,
    mix_subgroups,
    refine_curves,
    solve_curves,
)
from refcal_bayes.likelihoods.flips.patterns import ABSENT, FLIP, STEADY
from refcal_bayes.likelihoods.flips.products import (
    are_gentle,
    correct,
    exponentiate,
    exponentiate_lines,
    is_plain,
    most_patterns,
    start_steady,
)


@inlined
def _integrate(
    products: Lanes, pairs: Floats, nodes: Lanes, totals: Floats, shares: Floats, fragilities: Floats, mass: Lanes
) -> None:
    """For each pattern, its chance, what turns its product into its pairs' posterior, and their summed fragility.

    `mass` becomes the posterior summed over all pairs.
    """
    for pattern in range(len(pairs)):
        total = moment = 0.0
        for k in range(len(mass)):
            total += products[pattern, k]
            moment += products[pattern, k] * nodes[0, k]
        totals[pattern] = summed(total)
        shares[pattern] = pairs[pattern] / totals[pattern]
        fragilities[pattern] = shares[pattern] * summed(moment)
    for k in range(len(mass)):
        total = 0.0
        for pattern in range(len(pairs)):
            total += shares[pattern] * products[pattern, k]
        mass[k] = total


@inlined
def _score_call(
    prompt: int,
    run: int,
    outcome: int,
    matches: int,
    sign: float,
    mass: Lanes,
    nodes: Lanes,
    chance: Lanes,
    overdispersion: Floats,
    by_lines: Floats,
    by_overdispersion: Floats,
) -> None:
    """Add the derivatives of one call's log-chance, for pairs with this posterior mass."""
    earlier, matching = run * overdispersion[prompt], matches * overdispersion[prompt]
    by_intercept = by_loading = by_urn = 0.0
    for k in range(len(mass)):
        score = mass[k] * (outcome - chance[prompt, FLIP, k])
        if earlier:
            from_urn = matching / (chance[prompt, outcome, k] + matching)
            score *= 1.0 - from_urn
            by_urn += summed(mass[k] * (from_urn - earlier / (1.0 + earlier)))
        by_intercept += score
        by_loading += score * nodes[0, k]
    by_lines[prompt, INTERCEPT] += sign * summed(by_intercept)
    by_lines[prompt, LOADING] += sign * summed(by_loading)
    if earlier:
        by_overdispersion[prompt] += sign * by_urn


@inlined
def _through_intercept(
    prompt: int,
    by_lines: Floats,
    loading: float,
    row: Floats,
    coarse: Lanes,
    chance: Lanes,
    by_weight: Lanes,
    gradient: Floats,
) -> None:
    """An intercept is an implicit function of the log-odds, the loading and the coarse nodes' weights."""
    flip, stay, weight = chance[prompt, FLIP, 0], chance[prompt, STEADY, 0], coarse[WEIGHT, 0]
    rate, slope = summed(weight * flip), weight * flip * stay
    by_rate = by_lines[prompt, INTERCEPT] / summed(slope)
    gradient[prompt] = by_rate * rate * summed(weight * stay) * (abs(row[prompt]) < MOST_LOG_ODDS)
    by_bounded = by_lines[prompt, LOADING] - by_rate * summed(slope * coarse[FRAGILITY, 0])
    gradient[len(chance) + prompt] = by_bounded * loading * (1.0 - abs(loading) / MOST_LOADING)
    by_weight[0] -= by_rate * (flip - rate)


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
    pairs: Floats,
    is_usual: Bools,
    was_asked: Bools,
    orientation: Floats,
    correction_start: Ints,
    corrections: Ints,
    user_start: Ints,
    users: Ints,
    blocks: tuple[int, ...],
) -> tuple[Floats, Floats]:
    """The log-probability of the pairs of each pattern, and its gradient with respect to `rows`.

    `by_lines` is by each prompt's intercept and loading. A plain flip adds 1 to the first,
    and its pair's fragility to the second.
    """
    n_blocks = len(blocks)
    n_nodes, n_prompts, room = WIDTH * n_blocks, was_asked.shape[1], most_patterns(group_start, subgroup_start)
    value, gradients, totals = np.empty(len(pairs)), np.zeros(rows.shape), np.empty(len(pairs))
    node_weights, mixture = np.zeros((len(subgroups), n_nodes)), np.zeros(n_nodes)
    grid, weights, mass = in_lanes(nodes), in_lanes(node_weights), in_lanes(np.empty((len(subgroups), n_nodes)))
    by_node_weight, by_coarse_weight, coarse = np.zeros(n_nodes), np.empty(WIDTH), np.empty((2, WIDTH))
    chance, solving = in_lanes(np.ones((n_prompts, 3, n_nodes))), np.zeros((n_prompts, SOLVING_COLUMNS))
    coarse_chance = chance if n_blocks == 1 else in_lanes(np.ones((n_prompts, 2, WIDTH)))
    products, summed_lines = in_lanes(np.empty((room, n_nodes))), np.zeros((room, 2))
    shares, fragilities, scratch = np.empty(room), np.empty(room), in_lanes(np.empty(n_nodes))
    overdispersion, signs, by_lines = np.empty(n_prompts), np.empty(n_prompts), np.empty((n_prompts, 2))

    for group in range(len(rows)):
        row, gradient, first, last = rows[group], gradients[group], group_start[group], group_start[group + 1]
        by_overdispersion, first_pattern = gradient[2 * n_prompts :], subgroup_start[first]
        mix_subgroups(rows, group, first, last, nodes, subgroups, node_weights, mixture)
        if first == last:
            continue
        fill_overdispersion(row, nodes, subgroups, overdispersion)
        for prompt in range(n_prompts):
            by_lines[prompt, INTERCEPT] = by_lines[prompt, LOADING] = 0.0
            signs[prompt] = orientation[group, prompt] * was_asked[group, prompt]
        coarse_share = coarsen(nodes, mixture, coarse)
        solve_curves(row, signs, coarse, coarse_chance, solving)
        if n_blocks > 1:
            refine_curves(signs, nodes, solving, chance)
        usual, starts = is_usual[group], subgroup_start[first : last + 1]
        own = (
            corrections[correction_start[group] : correction_start[group + 1]],
            user_start[correction_start[group] :],
            users,
        )
        start_steady(starts, calls, usual, weights[first:], chance, overdispersion, products)
        are_plain = correct(*own, calls, usual, chance, solving, overdispersion, products, summed_lines)
        if n_blocks == 1 and are_plain and are_gentle(nodes, calls, solving):
            exponentiate_lines(starts, nodes, summed_lines, products, value[first_pattern : starts[-1]])
        else:
            exponentiate(grid, summed_lines, products, value[first_pattern : starts[-1]])

        scoring = grid, chance, overdispersion, by_lines, by_overdispersion
        for subgroup in range(first, last):
            start, end = subgroup_start[subgroup], subgroup_start[subgroup + 1]
            at = start - first_pattern
            _integrate(
                products[at:], pairs[start:end], grid, totals[start:], shares[at:], fragilities[at:], mass[subgroup]
            )
            for call in range(len(calls)):
                if usual[call]:
                    _score_call(calls[call, 0], calls[call, 1], STEADY, calls[call, 1], 1.0, mass[subgroup], *scoring)

        group_pairs = pairs[first_pattern:]
        for correction in range(correction_start[group], correction_start[group + 1]):
            call, outcome, matches = corrections[correction, 0], corrections[correction, 1], corrections[correction, 2]
            prompt, run = calls[call, 0], calls[call, 1]
            if is_plain(call, outcome, calls, usual, overdispersion):
                count = fragility = 0.0
                for user in range(user_start[correction], user_start[correction + 1]):
                    count += group_pairs[users[user]]
                    fragility += fragilities[users[user]]
                by_lines[prompt, INTERCEPT] += count
                by_lines[prompt, LOADING] += fragility
                continue
            for k in range(n_blocks):
                of_users = 0.0
                for user in range(user_start[correction], user_start[correction + 1]):
                    of_users += shares[users[user]] * products[users[user], k]
                scratch[k] = of_users
            if outcome != ABSENT:
                _score_call(prompt, run, outcome, matches, 1.0, scratch, *scoring)
            if usual[call]:
                _score_call(prompt, run, STEADY, run, -1.0, scratch, *scoring)

        in_lanes(by_coarse_weight)[0] = 0.0
        for prompt in range(n_prompts):
            if was_asked[group, prompt]:
                solved = solving[prompt, LOADING], row, in_lanes(coarse), coarse_chance
                _through_intercept(prompt, by_lines, *solved, in_lanes(by_coarse_weight), gradient)
        for k in range(WIDTH):
            by_node_weight[coarse_node(k, n_nodes)] = by_coarse_weight[k] / coarse_share
        for subgroup in range(first, last):
            _through_weights(subgroup, grid, subgroups, weights, mass, in_lanes(by_node_weight), scratch, gradient)
    for pattern in range(len(pairs)):
        value[pattern] = pairs[pattern] * (value[pattern] + log(totals[pattern]))
    return value, gradients
