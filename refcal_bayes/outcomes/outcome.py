"""What the `value` of a call is: a verdict, a graded score or a similarity.

Inside, all three go by the names of the first. A score is a share of a right answer: what it loses against the
baseline's score is that much of a new failure, and what it gains is a recovery. A similarity is a score whose
baseline is always 1. `Outcome.named` and `Outcome.words` give the names that users see.
"""

from typing import Literal

import msgspec

from refcal_bayes.outcomes.words import DRIFT_WORDS, SCORE_WORDS, VERDICT_WORDS, Words

FAILURE, RECOVERY = 0, 1
DIRECTIONS = ("new_failure", "recovery")
SIMILARITIES = ("bleu", "rouge_l", "jaccard", "embedding")
GRADES = ("f1",)
UNBOUNDED = ("halstead",)

type OutcomeType = Literal["binary", "graded", "similarity"]

_WORDS = {"binary": VERDICT_WORDS, "graded": SCORE_WORDS, "similarity": DRIFT_WORDS}


class Outcome(msgspec.Struct, frozen=True):
    column: str = "correct"
    type: OutcomeType = "binary"
    is_assumed: bool = False  # neither the column's name nor an option told the type

    @property
    def is_binary(self) -> bool:
        return self.type == "binary"

    @property
    def has_accuracy(self) -> bool:
        """A similarity has no level of its own, so it has nothing to recover and no net change."""
        return self.type != "similarity"

    @property
    def directions(self) -> tuple[str, ...]:
        return DIRECTIONS if self.has_accuracy else DIRECTIONS[:1]

    @property
    def words(self) -> Words:
        return _WORDS[self.type].about(self.column)

    def named(self, measure: str) -> str:
        """The name by which users know a measure of this outcome."""
        stem = measure.removesuffix("_applied").partition("_beyond_")[0]
        return _WORDS[self.type].measures.get(stem, stem) + measure.removeprefix(stem)


def scored_outcome(column: str, declared_type: OutcomeType | None) -> Outcome:
    if declared_type:
        return Outcome(column, declared_type)
    if column in SIMILARITIES:
        return Outcome(column, "similarity")
    return Outcome(column, "graded", is_assumed=column not in GRADES)


def all_names_of(measure: str) -> set[str]:
    return {words.measures.get(measure, measure) for words in _WORDS.values()}
