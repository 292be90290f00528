"""Calls as events out of trials, whatever their likelihood. Their residuals show how items tie estimates together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from refcal_bayes.arrays import Array, Floats, Ints, filled, logistic, ratio, smoothed_log_odds, sum_by
from refcal_bayes.outcomes.outcome import FAILURE, RECOVERY
from refcal_bayes.outcomes.study import Study

NEGLIGIBLE_VARIANCE = 0.05  # as a share of a pooled rate's variance: a component that adds less is dropped


class Covariance(NamedTuple):
    """A normal shift, with the covariance `root @ root.T`, that acts on one or more runs of parameters."""

    positions: Ints  # the runs, one after another
    root: Floats  # (position in a run, component)
    loadings: tuple[float, ...] = (1.0,)  # of each run

    def moved(self, start: int) -> Covariance:
        return self._replace(positions=start + self.positions)


@dataclass(frozen=True, eq=False)
class Tallies:
    """For each model-item pair, on statistics that each have a log-odds in every cell."""

    cell: Ints
    item: Ints
    trials: Array  # (pair, statistic)
    events: Array
    positions: Ints  # (cell, statistic): where that log-odds lies among the parameters
    dispersion: Floats  # (cell, statistic): a total's variance over that of as many yes-or-no trials

    def by_cell(self, values: Array) -> Floats:
        return sum_by(self.cell, values, len(self.positions))

    def split(self, values: Array) -> list[Array]:
        """The rows of each cell."""
        return np.split(values, np.searchsorted(self.cell, np.arange(1, len(self.positions))))

    @cached_property
    def residuals(self) -> Floats:
        rate = filled(ratio(self.by_cell(self.events), self.by_cell(self.trials)))
        return np.asarray(self.events - self.trials * rate[self.cell])

    @cached_property
    def information(self) -> Floats:
        """(cell, statistic): the binomial Fisher information about the log-odds."""
        trials = self.by_cell(self.trials)
        rate = logistic(smoothed_log_odds(self.by_cell(self.events), trials))
        return np.asarray(trials * rate * (1 - rate))


def binary_tallies(study: Study, trials: Array, events: Array, positions: Ints) -> Tallies:
    positions = positions.reshape(study.n_cells, -1)
    return Tallies(study.pair_cell, study.pair_item, trials, events, positions, np.ones(positions.shape))


def by_direction(study: Study, counts: Array) -> Array:
    """From (pair, column) to (pair, direction × column). A pair counts only in the direction of its baseline."""
    return np.hstack([counts * (study.pair_direction == direction)[:, None] for direction in (FAILURE, RECOVERY)])


def joined(parts: Sequence[Tallies], starts: Sequence[int]) -> Tallies:
    """The tallies of several likelihoods over the same pairs, whose parameters begin at `starts`."""
    return Tallies(
        cell=parts[0].cell,
        item=parts[0].item,
        trials=np.hstack([part.trials for part in parts]),
        events=np.hstack([part.events for part in parts]),
        positions=np.hstack([start + part.positions for part, start in zip(parts, starts, strict=True)]),
        dispersion=np.hstack([part.dispersion for part in parts]),
    )


def leading_components(covariance: Floats) -> Floats:
    """A root of the covariance without its negligible components. Their signs are the same on every machine."""
    variances, vectors = np.linalg.eigh(covariance)
    kept = variances > NEGLIGIBLE_VARIANCE
    return with_fixed_signs(vectors[:, kept]) * np.sqrt(variances[kept])


def level_and_contrasts(covariance: Floats, level: Floats) -> Floats:
    """A root of the covariance in which the shift along `level` is independent of the rest, which is denoised."""
    unit = level / np.linalg.norm(level)
    away = np.eye(len(unit)) - np.outer(unit, unit)
    variances, vectors = np.linalg.eigh(away @ covariance @ away)
    contrasts = (vectors * without_noise(variances, float(variances.sum()))) @ vectors.T
    return np.column_stack([np.sqrt(max(unit @ covariance @ unit, 0)) * unit, leading_components(contrasts)])


def without_noise(variances: Floats, total: float) -> Floats:
    """Noise makes some eigenvalues of an estimated covariance negative and others too large.

    Dropping only the former would widen every interval, so all are lowered alike until the rest have this total.
    """
    largest_first = np.sort(variances)[::-1]
    lowering = ((np.cumsum(largest_first) - total) / np.arange(1, len(variances) + 1)).max().clip(0)
    return np.asarray((variances - lowering).clip(0))


def with_fixed_signs(columns: Floats) -> Floats:
    # Unequal weights, since two entries of a contrast are often equal and opposite.
    weights = np.sqrt(np.arange(2, len(columns) + 2))
    return np.asarray(columns * np.where(weights @ columns < 0, -1, 1))
