"""From the logged replies to the outcomes, one item at a time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from refcal_bayes.choices import find_options
from refcal_bayes.errors import InputError, listed
from refcal_bayes.outcomes.table import BASELINE, arm_of
from refcal_bayes.responses import similarity
from refcal_bayes.responses.golds import Gold, golds_of
from refcal_bayes.responses.grading import ANSWER, F1, grade
from refcal_bayes.responses.verifier import Verifier

type Row = Mapping[str, Any]
type GradingFunction = Callable[[str, Row], float | bool | None]

SIMILARITY = "rouge_l"


class Mark(NamedTuple):
    value: float = math.nan
    is_timeout: bool = False


class Grader(ABC):
    """All that can be wrong with the items is found as a grader is made, before any call is paid for."""

    @property
    def column(self) -> str:
        return "correct"

    @property
    @abstractmethod
    def description(self) -> str:
        """It completes "Replies were graded"."""

    @abstractmethod
    def marks(self, rows: Sequence[Row], replies: Sequence[str | None]) -> list[Mark]:
        """For the calls of one model on one item."""

    def finish(self) -> None:  # noqa: B027 (most graders have nothing to wait for)
        """Raises InputError if the marks cannot be used yet."""


class OneByOne(Grader):
    """A grader that needs nothing but the reply at hand."""

    def marks(self, rows: Sequence[Row], replies: Sequence[str | None]) -> list[Mark]:
        return [Mark() if reply is None else self._mark(row, reply) for row, reply in zip(rows, replies, strict=True)]

    @abstractmethod
    def _mark(self, row: Row, reply: str) -> Mark: ...


@dataclass(frozen=True)
class ByReference(OneByOne):
    golds: Mapping[tuple[str, str], Gold | None]
    rule: str
    lists: str | None
    verifier: Verifier

    def __post_init__(self) -> None:
        if lacking := {item: None for (item, _), gold in self.golds.items() if not gold}:
            raise InputError(f"The items {listed(lacking)} have no `answer` or `reference` to grade against.")
        if self.lists is None and any(gold and len(gold.references) > 1 for gold in self.golds.values()):
            raise InputError("Some references are lists. Pass --lists any if they are alternatives, or all if parts.")

    @property
    def column(self) -> str:
        return F1 if self.rule == F1 else "correct"

    @property
    def description(self) -> str:
        if self.rule == ANSWER:
            return "by their final answer, and one without an answer is wrong"
        return f"by the rule “{self.rule}” against the reference"

    def _mark(self, row: Row, reply: str) -> Mark:
        gold = self.golds[row["item_id"], row["condition"]]
        assert gold is not None
        return Mark(grade(similarity.plain(reply), gold, self.rule, self.lists == "all", self.verifier).mark)


def golds_by_prompt(rows: Sequence[Row], numbers: str | None) -> dict[tuple[str, str], Gold | None]:
    column = "reference" if any("reference" in row for row in rows) else "answer"
    golds: dict[tuple[str, str], Gold | None] = {}
    # A number may be an option's index in one item, and a value in another that has no options.
    for has_options in (True, False):
        alike = [row for row in rows if bool(find_options(row)) == has_options]
        found = golds_of(alike, column, [None] * len(alike), numbers)
        golds |= {(row["item_id"], row["condition"]): gold for row, gold in zip(alike, found, strict=True)}
    return golds


class BySimilarity(Grader):
    column = SIMILARITY
    description = "by their ROUGE-L similarity to the baseline's reply"

    def marks(self, rows: Sequence[Row], replies: Sequence[str | None]) -> list[Mark]:
        pairs = list(zip(rows, replies, strict=True))
        baselines = {arm_of(row): reply for row, reply in pairs if row["family"] == BASELINE}
        return [Mark(_similarity(baselines[arm_of(row)], reply)) for row, reply in pairs]


def _similarity(baseline: str | None, reply: str | None) -> float:
    if baseline is None or reply is None:
        return math.nan
    baseline, reply = similarity.plain(baseline), similarity.plain(reply)
    if not baseline or not reply or baseline == reply:
        return float(baseline == reply)
    return similarity.rouge_l(baseline, [reply])[0]


@dataclass(frozen=True)
class ByFunction(OneByOne):
    function: GradingFunction

    description = "by a function of our own"

    def _mark(self, row: Row, reply: str) -> Mark:
        try:
            value = self.function(reply, dict(row))
        except Exception as error:  # the user's own
            problem = f"raised {type(error).__name__} on item {row['item_id']!r}: {error}"
            raise InputError(f"The grader {problem}. The replies are kept, so mend it and run again.") from error
        if value is None:
            return Mark()
        if not isinstance(value, int | float | np.number | np.bool) or value < 0 or value > 1:
            raise InputError(f"The grader must return a number from 0 to 1, or None, and gave {listed([value])}.")
        return Mark(float(value))
