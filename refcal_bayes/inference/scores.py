"""The likelihood of scores: a change is none, total or partial, so there is real mass at both ends.

A group is one cell. Its row holds the log-odds of each *part* in each direction under each prompt,
and for graded scores that of the baseline's mean. The parts are the chance of any change, the chance
that a change is total, and the mean size of one that is not. `models/README.md` derives the formula.
"""

import math
from typing import NamedTuple

import numpy as np

from refcal_bayes.arrays import Floats, filled, logistic, ratio, sum_by
from refcal_bayes.errors import InputError
from refcal_bayes.inference.prompts import Prompts, Tallies, regroup
from refcal_bayes.jit import kernel
from refcal_bayes.outcomes.kinds import DRIFT
from refcal_bayes.outcomes.study import DIRECTIONS, FAILURE, Study

PARTS = ("any", "total", "partial")
_POOLED_ITEMS = 8  # the weight of all cells' dispersion against a cell's own
_WIDEST_ITEMS = 1  # and the weight of the greatest possible dispersion against theirs
_LEAST_DISPERSION = 1e-4
_LEAST_INDEPENDENCE = 0.02
_MOST_CORRELATIONS = 200_000_000


class Summaries(NamedTuple):
    mean: Floats  # (cell, statistic)
    size: Floats  # the number of independent yes-or-no answers that would give the mean its variance
    precision: Floats  # (cell × statistic, statistic): each cell's inverse correlation matrix


NO_SUMMARIES = Summaries(np.empty((0, 0)), np.empty((0, 0)), np.empty((0, 0)))


def directions_of(study: Study) -> tuple[str, ...]:
    return DIRECTIONS[: 1 if study.kind is DRIFT else 2]


def tally_scores(study: Study, prompts: Prompts) -> Tallies:
    assert study.moved is not None and study.ruined is not None
    moved, ruined = (regroup(prompts.of_condition, len(prompts.names), *own) for own in (study.moved, study.ruined))
    parts = [(prompts.calls, moved), (moved, ruined), (moved - ruined, prompts.flips - ruined)]
    sides = [(study.pair_direction == side)[:, None] for side in range(len(directions_of(study)))]
    columns = [(trials * side, events * side) for side in sides for trials, events in parts]
    if study.kind is not DRIFT:
        columns.append((study.pair_weight[:, None], study.pair_weight[:, None] * sides[FAILURE]))
    pair, first = np.cumsum(study.is_first_side) - 1, study.is_first_side
    trials, events = (sum_by(pair, np.hstack(own), first.sum()) for own in zip(*columns, strict=True))
    if study.n_cells * trials.shape[1] ** 2 > _MOST_CORRELATIONS:
        raise InputError("There are too many cells and conditions to fit a score. Choose fewer with --models.")
    trials[trials < 1e-12] = 0
    slots = np.arange(study.n_cells * trials.shape[1]).reshape(study.n_cells, -1)
    return Tallies(study.pair_cell[first], study.pair_item[first], trials, events.clip(0, trials), slots)


def dispersions(tallies: Tallies) -> Floats:
    """(cell, statistic): the variance of a total over that of as many yes-or-no trials.

    A few items say little of it, so it is drawn towards that of all cells, and theirs towards the greatest possible.
    """
    trials, events = tallies.by_cell(tallies.trials), tallies.by_cell(tallies.events)
    rate, items = filled(ratio(events, trials)), tallies.by_cell(tallies.trials > 0)
    squares = tallies.by_cell(tallies.residuals**2) * items / np.maximum(items - 1, 1)
    own = filled(ratio(squares, trials * rate * (1 - rate)))
    telling = np.minimum(tallies.by_cell(tallies.events > 0), tallies.by_cell(tallies.events < tallies.trials))
    freedom = np.maximum(telling - 1, 0)
    greatest = filled(ratio((tallies.trials**2).sum(axis=0), trials.sum(axis=0)), 1)
    pooled = ((freedom * own).sum(axis=0) + _WIDEST_ITEMS * greatest) / (freedom.sum(axis=0) + _WIDEST_ITEMS)
    blend = (freedom * own + _POOLED_ITEMS * pooled) / (freedom + _POOLED_ITEMS)
    return np.asarray(np.maximum(blend, _LEAST_DISPERSION * greatest))


def summarise_scores(tallies: Tallies) -> Summaries:
    trials, identity = tallies.by_cell(tallies.trials), np.eye(tallies.trials.shape[1])
    pooled, precisions = _correlation(tallies.residuals, identity), []
    for own, has_data in zip(tallies.split(tallies.residuals), trials > 0, strict=True):
        blend = (1 - _LEAST_INDEPENDENCE) * _correlation(own, pooled) + _LEAST_INDEPENDENCE * identity
        precisions.append(np.linalg.inv(np.where(np.outer(has_data, has_data), blend, identity)))
    mean = filled(ratio(tallies.by_cell(tallies.events), trials)).clip(0, 1)
    return Summaries(mean, trials / dispersions(tallies), np.vstack(precisions))


def _correlation(residuals: Floats, target: Floats) -> Floats:
    """Drawn towards the target as far as noise explains the distance between them, as Ledoit and Wolf do.

    A cell's own correlations err together with its means, so using them without need would bias the estimates.
    """
    items, width = residuals.shape
    scaled = residuals * filled(ratio(1, np.sqrt(np.square(residuals).sum(axis=0).round(18))))
    own, squares = scaled.T @ scaled, scaled**2
    known = np.outer(own.diagonal(), own.diagonal()) * (1 - np.eye(width)) > 0
    noise = (squares.T @ squares - own**2 / items)[known].sum()
    distance = np.square(own - target)[known].sum()
    weight = max(noise / distance if distance > noise else 1, width / (width + items))
    return np.asarray(weight * target + (1 - weight) * np.where(np.eye(width), 1, own))


@kernel
def score_likelihood(rows: Floats, mean: Floats, size: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """The signed roots of a cell's binomial deviances are jointly normal. Uncorrelated, they give the binomial."""
    width = rows.shape[1]
    value, gradient = np.zeros(len(rows)), np.zeros(rows.shape)
    root, slope = np.empty(width), np.empty(width)
    for cell in range(len(rows)):
        for at in range(width):
            seen, odds = mean[cell, at], math.exp(rows[cell, at])
            rate, rest = odds / (1 + odds), 1 / (1 + odds)
            divergence = (seen * math.log(seen / rate) if seen > 0 else 0.0) + (
                (1 - seen) * math.log((1 - seen) / rest) if seen < 1 else 0.0
            )
            gap = seen * rest - (1 - seen) * rate
            # The root over the gap, which tends to a limit where both vanish.
            steepness = math.sqrt(2 * divergence) / abs(gap) if divergence > 1e-10 else 1 / math.sqrt(rate * rest)
            root[at], slope[at] = math.sqrt(size[cell, at]) * steepness * gap, -math.sqrt(size[cell, at]) / steepness
        for at in range(width):
            pull = 0.0
            for other in range(width):
                pull += precision[cell * width + at, other] * root[other]
            value[cell] -= 0.5 * root[at] * pull
            gradient[cell, at] = -pull * slope[at]
    return value, gradient


def score_rates(study: Study, rows: Floats) -> tuple[Floats, Floats, Floats]:
    """The baseline's mean (cell, draw), the mean change and the chance of any (direction, cell, prompt, draw)."""
    rates, n_sides = logistic(np.moveaxis(rows, 0, -1)), len(directions_of(study))
    changes, accuracy = (rates, np.ones_like(rates[:, 0])) if study.kind is DRIFT else (rates[:, :-1], rates[:, -1])
    some, total, partial = changes.reshape(study.n_cells, n_sides, len(PARTS), -1, len(rows)).transpose(2, 1, 0, 3, 4)
    both_ways = ((0, 2 - n_sides), (0, 0), (0, 0), (0, 0))
    return accuracy, np.pad(some * (total + (1 - total) * partial), both_ways), np.pad(some, both_ways)
