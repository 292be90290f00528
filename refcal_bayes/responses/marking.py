"""The grades of a whole table of replies."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Ints
from refcal_bayes.errors import InputError, chosen
from refcal_bayes.outcomes.table import EXTRACTED
from refcal_bayes.responses.golds import NUMBERS, Gold, golds_of
from refcal_bayes.responses.grading import ANSWER, F1, RULES, grade
from refcal_bayes.responses.replies import is_blank
from refcal_bayes.responses.verifier import Verifier

_LONGEST_ANSWER = 200
_log = logging.getLogger("refcal_bayes")


@dataclass(frozen=True)
class Marking:
    rule: str
    lists: str | None = None
    numbers: str | None = None
    no_answer: str | None = None

    def __post_init__(self) -> None:
        chosen("way to grade", self.rule, RULES)
        chosen("meaning of a list", self.lists, ["any", "all"])
        chosen("meaning of a number", self.numbers, NUMBERS)
        chosen("verdict on a reply without an answer", self.no_answer, ["wrong", "missing"])
        if self.no_answer and self.rule != ANSWER:
            raise InputError("--no-answer has no effect without --correct answer.")

    @property
    def column(self) -> str:
        return F1 if self.rule == F1 else "correct"

    def __str__(self) -> str:
        parts = [self.rule, "against the reference"]
        if self.lists:
            parts.append(f"{self.lists} of a list")
        if self.numbers:
            parts.append(f"numbers as {self.numbers}")
        if self.rule == ANSWER:
            parts.append(f"no answer is {self.no_answer or 'wrong'}")
        return ", ".join(parts)


def marks(
    table: pd.DataFrame,
    source: pd.DataFrame,
    replies: Sequence[str | None],
    baseline_rows: Ints,
    column: str,
    marking: Marking,
) -> dict[str, np.ndarray]:
    """The columns to add. `source` has the given rows of the clean `table`."""
    golds = _golds(table, source, replies, baseline_rows, column, marking.numbers)
    if marking.lists is None and any(gold and len(gold.references) > 1 for gold in golds):
        raise InputError("Some references are lists. Pass --lists any if they are alternatives, or all if parts.")
    grades = np.full(len(table), np.nan)
    answers = np.full(len(table), "", object)
    with Verifier() as verifier:
        known = {}
        for row, (reply, gold) in enumerate(zip(replies, golds, strict=True)):
            if reply is not None and gold:
                if (reply, gold) not in known:
                    known[reply, gold] = grade(reply, gold, marking.rule, marking.lists == "all", verifier)
                result = known[reply, gold]
                grades[row] = result.mark
                answers[row] = result.answer[:_LONGEST_ANSWER]
    if verifier.given_up:
        _log.warning("%d answers could not be compared with their reference in time, and are wrong.", verifier.given_up)
    if lacking := sum(reply is not None and not gold for reply, gold in zip(replies, golds, strict=True)):
        _log.warning("%d of %d replies have no reference, and stay missing.", lacking, len(replies))
    if marking.rule != ANSWER:
        return {marking.column: grades}
    unanswered = (answers == "") & ~np.isnan(grades)
    _warn_of_unanswered(table["condition"], unanswered, ~np.isnan(grades), marking.no_answer or "wrong")
    if marking.no_answer == "missing":
        grades[unanswered] = np.nan
    return {EXTRACTED: answers, marking.column: grades}


def _golds(
    table: pd.DataFrame,
    source: pd.DataFrame,
    replies: Sequence[str | None],
    baseline_rows: Ints,
    column: str,
    numbers: str | None,
) -> list[Gold | None]:
    """A row takes its baseline's reference and options where it has none of its own."""
    given = source.loc[:, ~source.columns.duplicated()].to_dict("records")
    filled = [{str(name): value for name, value in row.items() if not is_blank(value)} for row in given]
    rows = [(filled[at] if at >= 0 else {}) | row for row, at in zip(filled, baseline_rows, strict=True)]
    golds: dict[int, Gold | None] = {}
    for indices in table.groupby("benchmark", observed=True).indices.values():
        positions = list(map(int, indices))
        found = golds_of([rows[at] for at in positions], column, [replies[at] for at in positions], numbers)
        golds |= zip(positions, found, strict=True)
    return [golds[row] for row in range(len(table))]


def _warn_of_unanswered(conditions: pd.Series, unanswered: np.ndarray, graded: np.ndarray, verdict: str) -> None:
    counts = pd.DataFrame({"lacking": unanswered, "graded": graded}).groupby(conditions.to_numpy(), sort=False).sum()
    if unanswered.any():
        shares = ", ".join(
            f"{name} {lacking:,} of {total:,}" for name, lacking, total in counts.itertuples() if lacking
        )
        _log.warning("Some replies settle on no answer, and count as %s: %s.", verdict, shares)
