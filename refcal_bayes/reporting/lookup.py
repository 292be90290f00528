"""The estimates by their key, as numbers and as text."""

from typing import Any

import numpy as np

from refcal_bayes.arrays import Floats
from refcal_bayes.measures.readings import CHURNS
from refcal_bayes.measures.roles import headline, is_signed, net_measure, reading_measure
from refcal_bayes.measures.summary import KEY
from refcal_bayes.measures.verdicts import UNCLEAR
from refcal_bayes.outcomes.outcome import NEITHER
from refcal_bayes.outcomes.table import ALL
from refcal_bayes.outcomes.units import NO_VALUE
from refcal_bayes.results.report import Report

NO_DATA, NET_UNKNOWN = "no data", "net effect unknown"


class Lookup:
    """The rows of `estimates.csv` by their key. Every number in a table or a sentence comes through here."""

    def __init__(self, result: Report) -> None:
        self.result, self.study = result, result.study
        self._rows = {
            key: place for place, key in enumerate(zip(*(result.estimates[name].tolist() for name in KEY), strict=True))
        }
        self._columns = {name: column.tolist() for name, column in result.estimates.items()}

    def row(self, condition: str, measure: str, model: str = ALL, benchmark: str = ALL) -> dict[Any, Any]:
        place = self._rows.get((model, benchmark, condition, self.study.outcome.named(measure)))
        return {} if place is None else {name: column[place] for name, column in self._columns.items()}

    def values(self, condition: str, measure: str, model: str = ALL, benchmark: str = ALL) -> list[float]:
        """The point estimate and the two limits."""
        row = self.row(condition, measure, model, benchmark)
        return [row.get(column, np.nan) for column in self.result.point_and_interval]

    def text(self, condition: str, measure: str, model: str = ALL, benchmark: str = ALL) -> str:
        row = self.row(condition, measure, model, benchmark)
        values = self.values(condition, measure, model, benchmark)
        text = self.study.outcome.unit(measure).with_interval(values, is_signed(measure))
        return f"({text})" if text != NO_VALUE and row["n"] == 0 else text

    def level(self, condition: str, measure: str, model: str = ALL, benchmark: str = ALL) -> str:
        """The same with any percent sign, for a sentence."""
        return self.text(condition, measure, model, benchmark).replace(
            " [", self.study.outcome.unit(measure).symbol + " [", 1
        )

    def drawn(self, condition: str, measure: str, model: str = ALL, benchmark: str = ALL) -> Floats:
        """The values in the units of an axis."""
        return self.study.outcome.unit(measure).factor * np.array(self.values(condition, measure, model, benchmark))

    def rope(self, measure: str) -> float:
        """The negligible band of a difference, in the same units."""
        unit = self.study.outcome.unit(measure)
        return unit.factor * unit.span * self.result.spec.analysis.rope * is_signed(measure)

    def reading(self, condition: str, model: str = ALL, benchmark: str = ALL, suffix: str = "") -> str:
        """As in the estimates, but saying why if it is unclear for want of any wrong answers that could recover."""
        row = self.row(condition, reading_measure(self.study) + suffix, model, benchmark)
        net, rate = (
            self.row(condition, name, model, benchmark) for name in (str(net_measure(self.study)), "new_failure")
        )
        is_open = row.get("reading") == UNCLEAR or (row.get("n") == 0 and not headline(self.study))
        if is_open and net.get("n") == 0 and rate.get("n"):
            return NET_UNKNOWN
        return NO_DATA if row.get("n") == 0 else _word(row, "reading")

    def stands_out(self, condition: str, model: str = ALL, benchmark: str = ALL, suffix: str = "") -> str:
        return _word(self.row(condition, reading_measure(self.study) + suffix, model, benchmark), "stands_out")

    def may_harm(self, condition: str, model: str = ALL, benchmark: str = ALL, suffix: str = "") -> bool:
        """A loss of accuracy past the negligible band is not ruled out."""
        outcome = self.study.outcome
        limits = outcome.sign * np.array(self.values(condition, f"{net_measure(self.study)}{suffix}", model, benchmark))
        return outcome.better != NEITHER and not limits.min() >= -self.result.rule.net_rope

    def qualified_reading(self, condition: str, model: str = ALL, benchmark: str = ALL, suffix: str = "") -> str:
        """Churn is never left to read as harmless."""
        reading = self.reading(condition, model, benchmark, suffix)
        if (
            reading == NET_UNKNOWN
            and self.values(condition, f"{headline(self.study)}{suffix}", model, benchmark)[1] > 0
        ):
            return f"adds {self.study.words.harm}, {reading}"
        is_doubtful = reading == CHURNS and self.may_harm(condition, model, benchmark, suffix)
        return reading + ", harm not ruled out" * is_doubtful

    def damage(self, condition: str, model: str = ALL, benchmark: str = ALL) -> float:
        """What sorts the worst edit first: its net loss, or failing that what it adds to its rate."""
        candidates = (
            -self.study.outcome.sign * self.values(condition, str(net_measure(self.study)), model, benchmark)[0],
            self.values(condition, reading_measure(self.study), model, benchmark)[0],
            self.values(condition, "new_failure", model, benchmark)[0],
        )
        return next((value for value in candidates if not np.isnan(value)), 0.0)


def _word(row: dict[Any, Any], column: str) -> str:
    return word if isinstance(word := row.get(column), str) else ""
