"""The decision rule, and its words for each kind of outcome and each expectation."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Array
from refcal_bayes.measures.roles import BEYOND
from refcal_bayes.outcomes.outcome import Outcome
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ADAPT, AMBIGUOUS

ADDS, FEWER, WITHIN, UNCLEAR = ("adds failures", "fewer failures", "within background", "unclear")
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
    outcome: Outcome
    expectations: Mapping[str, str]

    @classmethod
    def of(cls, study: Study, rope: float) -> "Rule":
        return cls(rope, study.outcome, study.design.expectations)

    @cached_property
    def _usual_words(self) -> dict[str, str]:
        words = self.outcome.words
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
