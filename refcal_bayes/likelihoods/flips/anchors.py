"""Where every item meets many prompts, a group's level is taken from its items' mean, and not from their model.

A group's items say little of its level, and its many prompts say much of their differences. So the least misfit in
those would move the level by several standard errors. The patterns therefore see the log-odds after a free shift,
and what holds the level is a quasi-binomial likelihood of the group's share of flips.
"""

from typing import Any, NamedTuple

import numpy as np

from refcal_bayes.arrays import Bools, Floats, filled, ratio
from refcal_bayes.elementary import exp, log
from refcal_bayes.jit import kernel
from refcal_bayes.likelihoods.flips.kernel import flip_likelihood
from refcal_bayes.likelihoods.prompts import MANY_PROMPTS, UNEDITED, Prompts
from refcal_bayes.outcomes.study import Study

_MANY_ITEMS = 50
_MOST_BIAS = 0.25  # in standard errors
_POOLED_WEIGHT = 5  # of the dispersion over all cells, in items with flips
_TINY = 1e-100


class Anchors(NamedTuple):
    share: Floats  # (group, prompt): of the calls that count
    rate: Floats  # (group,): of flips among them
    size: Floats  # (group,): as many independent calls would be as precise. It is 0 where there is no anchor

    @property
    def is_anchored(self) -> Bools:
        return self.size > 0


def anchors_of(study: Study, prompts: Prompts) -> Anchors:
    counted = _counted_prompts(study, prompts)
    calls, flips = (study.totals(counts).reshape(counted.shape) * counted for counts in (prompts.calls, prompts.flips))
    total = calls.sum(axis=1)
    rate = filled(ratio(flips.sum(axis=1), total))
    size = total / _dispersions(study, prompts, counted, rate)
    is_fair = _selection_biases(study, prompts, counted) ** 2 * size <= _MOST_BIAS**2 * rate * (1 - rate) + _TINY
    return Anchors(filled(ratio(calls, total[:, None])), rate, size * is_fair)


def _counted_prompts(study: Study, prompts: Prompts) -> Bools:
    """(group, prompt): those that most of a group's items got, where there are many of both."""
    items = np.array([len(pairs) for pairs in study.pairs_by_group])[:, None]
    counted = 2 * study.totals(prompts.calls > 0).reshape(len(items), -1) > items
    if len(study.partial):  # the items that an edit picks, or leaves, are no fair sample
        of_partial = prompts.of_condition[study.partial]
        counted[:, [*of_partial[of_partial >= 0], prompts.names.index(UNEDITED)]] = False
    return np.asarray(counted & (counted.sum(axis=1, keepdims=True) >= MANY_PROMPTS) & (items >= _MANY_ITEMS))


def _selection_biases(study: Study, prompts: Prompts, counted: Bools) -> Floats:
    """How far the rate is off since fragile items have more calls, or fewer. The model of the items allows for that."""
    biases = np.zeros(len(counted))
    for group in np.flatnonzero(counted.any(axis=1)):
        calls, flips = (counts[study.pairs_by_group[group]] for counts in (prompts.calls, prompts.flips))
        expected = calls @ filled(ratio(flips.sum(axis=0), calls.sum(axis=0)))
        fragility = filled(ratio(flips.sum(axis=1) - expected, calls.sum(axis=1)))
        biases[group] = np.average(fragility, weights=calls @ (1.0 * counted[group])) - fragility.mean()
    return biases


def _dispersions(study: Study, prompts: Prompts, counted: Bools, rate: Floats) -> Floats:
    """The variance of a group's flips over the binomial one. A few flips say little of it, so it is pooled."""
    squares, binomial, flipping_items, calls_an_item = np.zeros((4, len(counted)))
    for group in np.flatnonzero(counted.any(axis=1)):
        pairs = study.pairs_by_group[group]
        calls, flips = (counts[pairs] @ (1.0 * counted[group]) for counts in (prompts.calls, prompts.flips))
        squares[group] = np.square(flips - calls * rate[group]).sum()
        binomial[group] = calls.sum() * rate[group] * (1 - rate[group])
        rarer = flips if rate[group] < 0.5 else calls - flips
        flipping_items[group] = rarer.sum() ** 2 / max(rarer @ rarer, 1)  # Kish's count
        calls_an_item[group] = calls.mean()
    by_direction = (part.reshape(2, -1).sum(axis=1).repeat(study.n_cells) for part in (squares, binomial))
    pooled = filled(ratio(*by_direction), calls_an_item)
    own = flipping_items * filled(ratio(squares, binomial))
    return np.asarray((own + _POOLED_WEIGHT * pooled) / (flipping_items + _POOLED_WEIGHT)).clip(1)


@kernel
def anchored_likelihood(
    rows: Floats, share: Floats, rate: Floats, size: Floats, *patterns: Any
) -> tuple[Floats, Floats]:
    """`flip_likelihood` of rows that end with the shift.

    A value for each group's anchor follows the patterns'. It is 0 where the rate is as observed.
    """
    n_groups, n_prompts, last = len(rows), share.shape[1], rows.shape[1] - 1
    shifted = np.empty((n_groups, last))
    for group in range(n_groups):
        for column in range(last):
            shifted[group, column] = rows[group, column]
        for prompt in range(n_prompts):
            shifted[group, prompt] += rows[group, last]
    of_patterns, by_shifted = flip_likelihood(shifted, *patterns)

    values, gradient, slopes = np.zeros(len(of_patterns) + n_groups), np.zeros(rows.shape), np.empty(n_prompts)
    for pattern in range(len(of_patterns)):
        values[pattern] = of_patterns[pattern]
    for group in range(n_groups):
        for column in range(last):
            gradient[group, column] = by_shifted[group, column]
        for prompt in range(n_prompts):
            gradient[group, last] += by_shifted[group, prompt]
        if not size[group]:
            continue
        flips = stays = 0.0
        for prompt in range(n_prompts):
            odds = exp(rows[group, prompt])
            stay = 1.0 / (1.0 + odds)
            flips += share[group, prompt] * odds * stay
            stays += share[group, prompt] * stay
            slopes[prompt] = share[group, prompt] * odds * stay * stay
        flipped, stayed = size[group] * rate[group], size[group] * (1.0 - rate[group])
        values[len(of_patterns) + group] = flipped * log(flips / max(rate[group], _TINY))
        values[len(of_patterns) + group] += stayed * log(stays / max(1.0 - rate[group], _TINY))
        for prompt in range(n_prompts):
            gradient[group, prompt] += (flipped / flips - stayed / stays) * slopes[prompt]
    return values, gradient
