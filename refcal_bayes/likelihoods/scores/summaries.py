"""Each cell's changes of score, summed up as means with their dispersions and correlations."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from refcal_bayes.arrays import Array, Bools, Floats, filled, ratio, sum_by
from refcal_bayes.errors import InputError
from refcal_bayes.likelihoods.prompts import Prompts, by_prompt
from refcal_bayes.likelihoods.tallies import Tallies
from refcal_bayes.outcomes.outcome import FAILURE
from refcal_bayes.outcomes.study import Study

_POOLED_ITEMS = 8  # the weight of all cells' dispersion against that of one cell
_WIDEST_ITEMS = 1  # and the weight of the greatest possible dispersion against theirs
_LEAST_DISPERSION = 1e-4
_LEAST_INDEPENDENCE = 0.02
_OF_UNSEEN_EVENTS = 0.8
_MOST_CORRELATIONS = 200_000_000


class Summaries(NamedTuple):
    mean: Floats  # (cell, statistic)
    size: Floats  # the number of independent yes-or-no answers that would give the mean its variance
    precision: Floats  # (cell × statistic, statistic): each cell's inverse correlation matrix

    @property
    def log_odds_sd(self) -> Floats:
        """Of each mean, and 0 where it cannot vary."""
        return filled(ratio(1, np.sqrt(self.size * self.mean * (1 - self.mean))))


def parts_of(study: Study) -> tuple[str, ...]:
    """What is modelled of a change in each direction.

    A score has the chance of `any` change, that a change is `total`, and the mean of a `partial` one. A rating has its
    `mean` change and the share that `moved`. Without a baseline, only the mean distance from the best value matters.
    """
    if not study.design.has_baseline:
        return ("mean",)
    return ("mean", "moved") if study.outcome.is_rating else ("any", "total", "partial")


def tally_scores(study: Study, prompts: Prompts) -> Tallies:
    """The statistics are each part under each prompt in each direction, and last the baseline's mean, if it has one."""
    sides = [(study.pair_direction == side)[:, None] for side in range(len(study.design.directions))]
    by_side = [_parts(study, prompts, side) for side in sides]
    columns = [parts[name] for parts in by_side for name in parts_of(study)]
    if study.design.has_recoveries:
        columns.append((study.pair_weight[:, None], study.pair_weight[:, None] * sides[FAILURE]))

    # The two sides of one baseline are one observation.
    is_first = study.is_first_side
    pair = np.cumsum(is_first) - 1
    trials, events = (sum_by(pair, np.hstack(counts), is_first.sum()) for counts in zip(*columns, strict=True))
    if study.n_cells * trials.shape[1] ** 2 > _MOST_CORRELATIONS:
        raise InputError("There are too many cells and conditions to fit a score. Choose fewer with --models.")
    trials[trials < 1e-12] = 0
    positions = np.arange(study.n_cells * trials.shape[1]).reshape(study.n_cells, -1)
    cell, item = study.pair_cell[is_first], study.pair_item[is_first]
    binomial = Tallies(cell, item, trials, events.clip(0, trials), positions, np.ones(positions.shape))
    return replace(binomial, dispersion=_dispersions(binomial))


def _parts(study: Study, prompts: Prompts, side: Bools) -> dict[str, tuple[Array, Array]]:
    """The trials and the events of each part, among the pairs of one direction."""
    parts = {"mean": (prompts.calls * side, prompts.flips * side)}
    if study.changes is None:
        return parts
    changed = side * by_prompt(prompts.of_condition, len(prompts.names), *study.changes.at_all)
    wholly = side * by_prompt(prompts.of_condition, len(prompts.names), *study.changes.wholly)
    return parts | {
        "any": (prompts.calls * side, changed),
        "total": (changed, wholly),
        "partial": (changed - wholly, prompts.flips * side - wholly),
        "moved": (prompts.calls, changed / study.pair_weight[:, None]),
    }


def _dispersions(tallies: Tallies) -> Floats:
    """A few items say little, so a cell's is drawn towards that of all cells, and that towards the greatest."""
    trials, events = tallies.by_cell(tallies.trials), tallies.by_cell(tallies.events)
    rate, items = filled(ratio(events, trials)), tallies.by_cell(tallies.trials > 0)
    squares = tallies.by_cell(tallies.residuals**2) * items / np.maximum(items - 1, 1)
    of_cell = filled(ratio(squares, trials * rate * (1 - rate)))
    informative = np.minimum(tallies.by_cell(tallies.events > 0), tallies.by_cell(tallies.events < tallies.trials))
    freedom = np.maximum(informative - 1, 0)
    greatest = filled(ratio((tallies.trials**2).sum(axis=0), trials.sum(axis=0)), 1)
    pooled = ((freedom * of_cell).sum(axis=0) + _WIDEST_ITEMS * greatest) / (freedom.sum(axis=0) + _WIDEST_ITEMS)
    blend = (freedom * of_cell + _POOLED_ITEMS * pooled) / (freedom + _POOLED_ITEMS)
    return np.asarray(np.maximum(blend, _LEAST_DISPERSION * greatest))


def summarise_scores(tallies: Tallies, are_alike: bool) -> Summaries:
    """If the statistics `are_alike`, their correlations are drawn towards their mean, and not towards zero."""
    trials, identity = tallies.by_cell(tallies.trials), np.eye(tallies.trials.shape[1])
    pooled = _correlation(tallies.residuals, _equal_correlations(tallies.residuals) if are_alike else identity)
    precisions = []
    for residuals, has_data in zip(tallies.split(tallies.residuals), trials > 0, strict=True):
        blend = (1 - _LEAST_INDEPENDENCE) * _correlation(residuals, pooled) + _LEAST_INDEPENDENCE * identity
        if are_alike:
            # Prompts without any event show no correlation, but those that they missed would strike the same items.
            is_constant = np.square(residuals).sum(axis=0) < 1e-12
            among_constant = np.where(identity, 1, _OF_UNSEEN_EVENTS * np.outer(is_constant, is_constant))
            blend = np.where(np.outer(~is_constant, ~is_constant), blend, among_constant)
        precisions.append(np.linalg.inv(np.where(np.outer(has_data, has_data), blend, identity)))
    mean = filled(ratio(tallies.by_cell(tallies.events), trials)).clip(0, 1)
    return Summaries(mean, trials / tallies.dispersion, np.vstack(precisions))


def _equal_correlations(residuals: Floats) -> Floats:
    width = residuals.shape[1]
    scaled = residuals * filled(ratio(1, np.sqrt(np.square(residuals).sum(axis=0))))
    mean = (np.square(scaled.sum(axis=1)).sum() - np.square(scaled).sum()) / (width * (width - 1))
    return np.where(np.eye(width), 1, max(mean, 0))


def _correlation(residuals: Floats, target: Floats) -> Floats:
    """Drawn towards the target as far as noise explains the distance between them, as Ledoit and Wolf do.

    A cell's correlations err together with its means, so using them without need would bias the estimates.
    """
    items, width = residuals.shape
    scaled = residuals * filled(ratio(1, np.sqrt(np.square(residuals).sum(axis=0).round(18))))
    sample, squares = scaled.T @ scaled, scaled**2
    is_known = np.outer(sample.diagonal(), sample.diagonal()) * (1 - np.eye(width)) > 0
    noise = (squares.T @ squares - sample**2 / items)[is_known].sum()
    distance = np.square(sample - target)[is_known].sum()
    weight = max(noise / distance if distance > noise else 1, width / (width + items))
    return np.asarray(weight * target + (1 - weight) * np.where(np.eye(width), 1, sample))
