"""The decision rule, and its words for each kind of outcome and each expectation."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Array
from refcal_bayes.measures.roles import BEYOND
from refcal_bayes.outcomes.design import Design
from refcal_bayes.outcomes.outcome import NEITHER, Outcome
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ADAPT, AMBIGUOUS

ADDS, FEWER, WITHIN, UNCLEAR = ("adds failures", "fewer failures", "within background", "unclear")
HARMS, HELPS, LOWERS, RAISES = "harms", "helps", "lowers", "raises"
BELOW, NEAR, ABOVE = "below the mean", "near the mean", "above the mean"
ADAPTS, STALE = "adapts", "does not adapt"
_UNDER = {
    ADAPT: {ADDS: ADAPTS, FEWER: STALE, WITHIN: STALE},
    AMBIGUOUS: {ADDS: "changes answers", FEWER: "changes fewer answers"},
}


def verdict(lower: Array, upper: Array, rope: float) -> Array:
    return np.select([(lower >= -rope) & (upper <= rope), lower > 0, upper < 0], [WITHIN, ADDS, FEWER], UNCLEAR)


@dataclass(frozen=True)
class Rule:
    rope: float
    design: Design

    @classmethod
    def of(cls, study: Study, rope: float) -> Rule:
        return cls(rope, study.design)

    @property
    def outcome(self) -> Outcome:
        return self.design.outcome

    @property
    def expectations(self) -> Mapping[str, str]:
        return self.design.expectations

    @property
    def net_rope(self) -> float:
        """In the outcome's units."""
        return self.rope * self.outcome.span

    @cached_property
    def ways(self) -> tuple[str, str]:
        """The readings of a net effect in the direction of failure, and of one against it."""
        if self.design.has_baseline and self.outcome.better != NEITHER:
            return HARMS, HELPS
        down, up = (LOWERS, RAISES) if self.design.has_baseline else (BELOW, ABOVE)
        return (down, up) if self.outcome.sign > 0 else (up, down)

    @cached_property
    def _usual_words(self) -> dict[str, str]:
        words = self.design.words
        return {ADDS: f"adds {words.harm}", FEWER: words.less_harm}

    def words(self, plain: str, condition: str) -> str:
        usual = self._usual_words
        return _UNDER.get(self.expectations.get(condition, ""), usual).get(plain, plain)

    def judge(self, rows: pd.DataFrame) -> pd.Series:
        """Only effects beyond a reference get a verdict, and not the exact zero of an edit that never applied."""
        judged = rows[rows["measure"].str.startswith(BEYOND) & (rows["sd"] > 0)]
        plain = verdict(judged["lower"].to_numpy(), judged["upper"].to_numpy(), self.rope).tolist()
        worded = [self.words(*pair) for pair in zip(plain, judged["condition"].tolist(), strict=True)]
        return pd.Series(worded, judged.index, "str").reindex(rows.index)
