"""A measure is a ratio of two sums over cells, which is also how it pools."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from refcal_bayes.arrays import Array, Bools, Floats, ratio

_LARGE = 20_000  # groups × cells


@dataclass(frozen=True, eq=False)
class Measure:
    name: str
    conditions: list[str]
    numerator: Floats  # (cell, condition, sample)
    denominator: Floats
    defined: Bools  # (cell, condition): the design has what the measure needs
    most: float = np.inf
    answers: Floats | None = None  # behind it, if the denominator is only a weight

    has_bootstrap: ClassVar[bool] = True

    def pooled(self, members: Array) -> Floats:
        """(group, condition, sample), from the (group, cell) matrix of who belongs where."""
        return np.minimum(ratio(add_up(members, self.numerator), self.pooled_denominator(members)), self.most)

    def pooled_denominator(self, members: Array) -> Floats:
        return add_up(members, self.denominator)

    def pooled_answers(self, members: Array) -> Floats:
        return add_up(members, self.denominator if self.answers is None else self.answers)

    def of(self, conditions: list[str]) -> Measure:
        index = [self.conditions.index(name) for name in conditions]
        return replace(
            self,
            conditions=conditions,
            numerator=self.numerator[:, index],
            denominator=self.denominator[:, index],
            defined=self.defined[:, index],
            answers=None if self.answers is None else self.answers[:, index],
        )


def add_up(members: Any, values: Floats) -> Floats:
    if members.size > _LARGE:  # a cell is in few groups, so a dense product would grow with the square of the cells
        from scipy import sparse  # slow to import

        members = sparse.csr_array(members)
    return np.asarray(members @ values.reshape(len(values), -1)).reshape(members.shape[0], *values.shape[1:])
