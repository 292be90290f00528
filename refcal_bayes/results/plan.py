"""A study plan, and what it assumes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from refcal_bayes.outcomes.words import VERDICT_WORDS, Words


@dataclass(frozen=True)
class Assumptions:
    """Rates are new failures among answers that are right at baseline."""

    effect: float  # what the perturbation adds to the reference's rate
    accuracy: float
    repeat_rate: float
    format_rate: float | None  # None if there are to be no formats
    overlap: float  # the chance that an answer which breaks under one reference call breaks under another
    edit_overlap: float  # the chance that it breaks under the perturbation
    sharing: float  # the correlation between two models' paired differences on an item
    models: int
    perturbations: int
    cluster_size: float = 1.0  # items
    cluster_correlation: float = 0.0  # between the effects on two items of a cluster

    @property
    def background(self) -> float:
        return self.repeat_rate if self.format_rate is None else self.format_rate

    @property
    def design_effect(self) -> float:
        """How many times clusters multiply the variance."""
        return 1 + (self.cluster_size - 1) * self.cluster_correlation


@dataclass(frozen=True, eq=False)
class Plan:
    assumptions: Assumptions
    designs: pd.DataFrame  # items, repeats, formats, calls, width, power, meets_target, recommended
    power: float | None
    width: float | None
    failed_checks: Sequence[str] = ()  # of the pilot
    words: Words = field(default_factory=lambda: VERDICT_WORDS)

    @property
    def recommended(self) -> pd.Series | None:
        """The cheapest design that meets the target, if any does."""
        rows = self.designs[self.designs["recommended"]]
        return rows.iloc[0] if len(rows) else None
