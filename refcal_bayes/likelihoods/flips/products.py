"""The chance of each pattern at each node of fragility, in Numba. Products over calls are sums of logarithms.

Runs of one prompt follow a Pólya urn, which makes their count of flips beta-binomial. A *plain* flip is one of a usual
call that no such run bears on. It only adds the prompt's log-odds, which is a line in the fragility.
"""

import math

import numpy as np

from refcal_bayes.arrays import Bools, Floats, Ints
from refcal_bayes.elementary import exp, log
from refcal_bayes.jit import inlined, kernel, part
from refcal_bayes.lanes import Lanes, in_lanes, largest, powers, summed
from refcal_bayes.likelihoods.flips.curves import INTERCEPT, LOADING
from refcal_bayes.likelihoods.flips.patterns import ABSENT, FLIP, STEADY, Patterns

_BATCH, _SMALL = 4, 1e-60  # a product that is not yet this small can take so many more chances and not underflow
_NEGLIGIBLE = -40.0  # a logarithm, beside the largest
_WIDEST_RANGE = 600.0  # of logarithms


@part
def most_patterns(group_start: Ints, subgroup_start: Ints) -> int:
    most = 0
    for group in range(len(group_start) - 1):
        most = max(most, subgroup_start[group_start[group + 1]] - subgroup_start[group_start[group]])
    return most


@inlined
def is_plain(call: int, outcome: int, calls: Ints, is_usual: Bools, overdispersion: Floats) -> bool:
    return bool(outcome == FLIP and is_usual[call] and not calls[call, 1] * overdispersion[calls[call, 0]])


@inlined
def start_steady(
    starts: Ints, calls: Ints, is_usual: Bools, weights: Lanes, chance: Lanes, overdispersion: Floats, products: Lanes
) -> None:
    """Give all of a group's patterns the log-chance of the steady one. `starts` are those of its subgroups."""
    for k in range(products.shape[1]):
        steady, batch = 0.0, 1.0
        for call in range(len(calls)):
            if is_usual[call]:
                earlier = calls[call, 1] * overdispersion[calls[call, 0]]
                batch *= (chance[calls[call, 0], STEADY, k] + earlier) * (1.0 / (1.0 + earlier))
            if call % _BATCH == _BATCH - 1 and largest(0.0 - batch) > -_SMALL:
                steady, batch = steady + log(batch), 1.0
        for subgroup in range(len(starts) - 1):
            weighted = steady + log(batch * weights[subgroup, k])
            for pattern in range(starts[subgroup] - starts[0], starts[subgroup + 1] - starts[0]):
                products[pattern, k] = weighted


@inlined
def correct(
    corrections: Ints,
    user_start: Ints,
    users: Ints,
    calls: Ints,
    is_usual: Bools,
    chance: Lanes,
    lines: Floats,
    overdispersion: Floats,
    products: Lanes,
    summed_lines: Floats,
) -> bool:
    """Add a group's plain flips to each pattern's line, and its other corrections to the log-chances.

    Says whether all were plain.
    """
    are_plain = True
    for correction in range(len(corrections)):
        call, outcome, prompt = (
            corrections[correction, 0],
            corrections[correction, 1],
            calls[corrections[correction, 0], 0],
        )
        own = users[user_start[correction] : user_start[correction + 1]]
        if is_plain(call, outcome, calls, is_usual, overdispersion):
            intercept, loading = lines[prompt, INTERCEPT], lines[prompt, LOADING]
            for user in range(len(own)):
                summed_lines[own[user], INTERCEPT] += intercept
                summed_lines[own[user], LOADING] += loading
            continue
        are_plain = False
        earlier, matching = calls[call, 1] * overdispersion[prompt], corrections[correction, 2] * overdispersion[prompt]
        for k in range(products.shape[1]):
            actual = 1.0 + earlier if outcome == ABSENT else chance[prompt, outcome, k] + matching
            assumed = chance[prompt, STEADY, k] + earlier if is_usual[call] else 1.0 + earlier
            change = log(actual / assumed)
            for user in range(len(own)):
                products[own[user], k] += change
    return are_plain


@inlined
def exponentiate(nodes: Lanes, summed_lines: Floats, products: Lanes, log_scales: Floats) -> None:
    """Turn the patterns' log-chances into chances that peak at 1, and use up their lines."""
    n_blocks = products.shape[1]
    for pattern in range(len(log_scales)):
        peak = -math.inf
        for k in range(n_blocks):
            products[pattern, k] += summed_lines[pattern, LOADING] * nodes[0, k]
            peak = max(peak, largest(products[pattern, k]))
        log_scales[pattern] = peak
    for pattern in range(len(log_scales)):
        for k in range(n_blocks):
            below_peak = products[pattern, k] - log_scales[pattern]
            products[pattern, k] = 0.0 if n_blocks > 1 and largest(below_peak) < _NEGLIGIBLE else exp(below_peak)
        log_scales[pattern] += summed_lines[pattern, INTERCEPT]
        summed_lines[pattern, INTERCEPT] = summed_lines[pattern, LOADING] = 0.0


@inlined
def are_gentle(nodes: Floats, calls: Ints, lines: Floats) -> bool:
    """No product of these calls' odds can leave the range of a float."""
    steepest = 0.0
    for call in range(len(calls)):
        steepest += abs(lines[calls[call, 0], LOADING])
    return bool(steepest * (nodes[0, -1] - nodes[0, 0]) < _WIDEST_RANGE)


@inlined
def exponentiate_lines(starts: Ints, nodes: Floats, summed_lines: Floats, products: Lanes, log_scales: Floats) -> None:
    """A quicker `exponentiate` for the usual case: one block of nodes, and only plain flips with gentle lines."""
    for pattern in range(len(log_scales)):
        log_scales[pattern] = exp(summed_lines[pattern, LOADING] * (nodes[0, 1] - nodes[0, 0]))  # its growth, for now
    for subgroup in range(len(starts) - 1):
        first, last = starts[subgroup] - starts[0], starts[subgroup + 1] - starts[0]
        peak = largest(products[first, 0])
        steady = exp(products[first, 0] - peak)
        for pattern in range(first, last):
            products[pattern, 0] = steady * powers(log_scales[pattern])
            log_scales[pattern] = peak + summed_lines[pattern, INTERCEPT] + summed_lines[pattern, LOADING] * nodes[0, 0]
            summed_lines[pattern, INTERCEPT] = summed_lines[pattern, LOADING] = 0.0


@kernel
def node_posteriors(
    weights: Floats, chances: Floats, lines: Floats, overdispersion: Floats, patterns: Patterns
) -> Floats:
    """(pattern, node): the posterior of fragility."""
    nodes, group_start, subgroup_start = patterns.nodes, patterns.group_start, patterns.subgroup_start
    calls, pairs, is_usual, users = patterns.calls, patterns.pairs, patterns.is_usual, patterns.users
    correction_start, corrections, user_start = patterns.correction_start, patterns.corrections, patterns.user_start
    posterior, log_scales = np.empty((len(pairs), weights.shape[1])), np.empty(len(pairs))
    summed_lines = np.zeros((most_patterns(group_start, subgroup_start), 2))
    grid, prior, chance, result = in_lanes(nodes), in_lanes(weights), in_lanes(chances), in_lanes(posterior)
    for group in range(len(chances)):
        starts = subgroup_start[group_start[group] : group_start[group + 1] + 1]
        products, usual, theta = result[starts[0] : starts[-1]], is_usual[group], overdispersion[group]
        first, last = correction_start[group], correction_start[group + 1]
        start_steady(starts, calls, usual, prior[group_start[group] :], chance[group], theta, products)
        own = corrections[first:last], user_start[first:], users
        correct(*own, calls, usual, chance[group], lines[group], theta, products, summed_lines)
        exponentiate(grid, summed_lines, products, log_scales[starts[0] : starts[-1]])
    for pattern in range(len(pairs)):
        total = 0.0
        for k in range(result.shape[1]):
            total += result[pattern, k]
        for k in range(result.shape[1]):
            result[pattern, k] *= 1.0 / summed(total)
    return posterior
