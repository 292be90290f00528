"""From the logged replies to the outcomes, one item at a time."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np

from refcal_bayes.errors import InputError, chosen, listed
from refcal_bayes.outcomes.table import BASELINE
from refcal_bayes.responses import similarity
from refcal_bayes.responses.golds import Gold, golds_of
from refcal_bayes.responses.grading import ANSWER, F1, RULES, grade
from refcal_bayes.responses.marking import Marking
from refcal_bayes.responses.verifier import Verifier

type Row = Mapping[str, Any]
type OwnGrader = Callable[[str, Row], float | bool | None]

SIMILARITY = "rouge_l"


class Grader(AbstractContextManager["Grader"]):
    """All that can be wrong with the references is found as it is made, before any call is paid for."""

    def __init__(
        self, rows: Sequence[Row], way: str | OwnGrader | None, lists: str | None, numbers: str | None
    ) -> None:
        self._own = way if callable(way) else None
        self._golds: dict[int, Gold | None] = {}
        self._verifier = Verifier()
        if not callable(way) and way != SIMILARITY:
            column = "reference" if any("reference" in row for row in rows) else "answer"
            self._golds = dict(zip(map(id, rows), golds_of(rows, column, [None] * len(rows), numbers), strict=True))
            way = chosen(
                "way to grade", way or (ANSWER if any(self._golds.values()) else SIMILARITY), [*RULES, SIMILARITY]
            )[0]
        self.rule = "" if callable(way) else str(way)
        self._marking = Marking(self.rule, lists, numbers) if self.rule in RULES else None
        if self._marking:
            if lacking := {row["item_id"]: None for row in rows if not self._golds[id(row)]}:
                raise InputError(f"The items {listed(lacking)} have no `answer` or `reference` to grade against.")
            if lists is None and any(gold and len(gold.references) > 1 for gold in self._golds.values()):
                raise InputError(
                    "Some references are lists. Pass --lists any if they are alternatives, or all if parts."
                )

    def __enter__(self) -> Self:
        self._verifier.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._verifier.__exit__(*exception)

    @property
    def column(self) -> str:
        return self.rule if self.rule in (F1, SIMILARITY) else "correct"

    @property
    def description(self) -> str:
        ways = {"": "by a function of our own", SIMILARITY: "by their ROUGE-L similarity to the baseline's reply"}
        ways[ANSWER] = "by their final answer, and one without an answer is wrong"
        return ways.get(self.rule, f"by the rule “{self.rule}” against the reference")

    def values(self, rows: Sequence[Row], replies: Sequence[str | None]) -> list[float]:
        """For the calls of one model on one item."""
        pairs = list(zip(rows, replies, strict=True))
        if self.rule != SIMILARITY:
            return [math.nan if reply is None else self._graded(reply, row) for row, reply in pairs]
        baselines = {row.get("identifier"): reply for row, reply in pairs if row["family"] == BASELINE}
        return [_similarity(baselines[row.get("identifier")], reply) for row, reply in pairs]

    def _graded(self, reply: str, row: Row) -> float:
        if self._marking and (gold := self._golds[id(row)]):
            return grade(similarity.plain(reply), gold, self.rule, self._marking.lists == "all", self._verifier).mark
        assert self._own is not None
        try:
            value = self._own(reply, dict(row))
        except Exception as error:  # the user's own
            problem = f"raised {type(error).__name__} on item {row['item_id']!r}: {error}"
            raise InputError(f"The grader {problem}. The replies are kept, so mend it and run again.") from error
        if value is not None and not (
            isinstance(value, int | float | np.number | np.bool) and not (value < 0 or value > 1)
        ):
            raise InputError(f"The grader must return a number from 0 to 1, or None, and gave {listed([value])}.")
        return math.nan if value is None else float(value)


def _similarity(baseline: str | None, reply: str | None) -> float:
    if baseline is None or reply is None:
        return math.nan
    baseline, reply = similarity.plain(baseline), similarity.plain(reply)
    return (
        similarity.rouge_l(baseline, [reply])[0]
        if baseline and reply and baseline != reply
        else float(baseline == reply)
    )
