"""The conditions as the model tells them apart, and counts laid out by them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from refcal_bayes.arrays import Array, Bools, Floats, Ints, filled, ratio, sum_by
from refcal_bayes.outcomes.kinds import BINARY
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import REPEAT

UNEDITED = "(unedited)"


@dataclass(frozen=True, eq=False)
class Prompts:
    """All repeats share one *prompt*.

    Calls that an edit left untouched share another in the repeat family, kept apart because harnesses
    often copy them from the baseline without asking again. The steps of a chain have none.
    """

    names: tuple[str, ...]
    families: tuple[str, ...]
    of_condition: Ints  # -1 for a step of a chain
    calls: Array  # (pair, prompt)
    flips: Array

    @property
    def is_chained(self) -> Bools:
        return self.of_condition < 0

    @property
    def sticky(self) -> bool:
        """Some edit was run several times, and its runs share whatever that wording does to an item."""
        return bool((self.calls[:, np.array(self.families) != REPEAT] > 1).any())


@dataclass(frozen=True, eq=False)
class Tallies:
    """Events out of trials for each model-item pair, on statistics that each have a log-odds in every cell."""

    cell: Ints
    item: Ints
    trials: Array  # (pair, statistic)
    events: Array
    slots: Ints  # (cell, statistic): where that log-odds lies among the likelihood's parameters

    def by_cell(self, values: Array) -> Floats:
        return sum_by(self.cell, values, len(self.slots))

    def split(self, values: Array) -> list[Array]:
        """The rows of each cell."""
        return np.split(values, np.searchsorted(self.cell, np.arange(1, len(self.slots))))

    @cached_property
    def residuals(self) -> Floats:
        rate = filled(ratio(self.by_cell(self.events), self.by_cell(self.trials)))
        return np.asarray(self.events - self.trials * rate[self.cell])


def gather_prompts(study: Study) -> Prompts:
    chained = study.is_step & (study.kind is BINARY)
    labels = [
        (f"({REPEAT})" if family == REPEAT else name, family)
        for name, family in zip(study.conditions, study.families, strict=True)
    ]
    levels = list(dict.fromkeys(label for label, skip in zip(labels, chained, strict=True) if not skip))
    # Chains start from a background, so there must be one, if only under the prior.
    levels = (levels or [(f"({REPEAT})", REPEAT)]) + [(UNEDITED, REPEAT)] * bool(len(study.partial))
    of_condition = np.array([-1 if skip else levels.index(label) for label, skip in zip(labels, chained, strict=True)])
    calls, flips = (
        regroup(of_condition, len(levels), total - unedited, unedited)
        for total, unedited in ((study.calls, study.unedited_calls), (study.flips, study.unedited_flips))
    )
    names, families = zip(*levels, strict=True)
    return Prompts(names, families, of_condition, calls, flips)


def regroup(of_condition: Ints, n_prompts: int, edited: Array, unedited: Array) -> Array:
    """From (pair, condition) to (pair, prompt)."""
    counts = np.zeros((len(edited), n_prompts), edited.dtype)
    for condition in np.flatnonzero(of_condition >= 0):
        counts[:, of_condition[condition]] += edited[:, condition]
    counts[:, -1] += unedited.sum(axis=1)
    return counts
