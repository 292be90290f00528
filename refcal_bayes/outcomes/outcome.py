"""What the `value` of a call is: a verdict, an event, a graded score, a similarity or a rating.

Inside, all go by the names of the first, and a value runs from 0 for the worst to 1 for the best. A score is a share of
a right answer: what it loses against the baseline's score is that much of a new failure, and what it gains is a
recovery. A similarity is a score whose baseline is always 1. `Outcome.named`, `Outcome.shown` and `Outcome.words` give
what users see.
"""

from functools import cache
from typing import Any, Literal

import msgspec

from refcal_bayes.outcomes.units import POINTS, Unit, rating_unit
from refcal_bayes.outcomes.words import DRIFT_WORDS, SCORE_WORDS, VERDICT_WORDS, Words, event_words, rating_words

FAILURE, RECOVERY = 0, 1
DIRECTIONS = ("new_failure", "recovery")
SIMILARITIES = ("bleu", "rouge_l", "jaccard", "embedding")
GRADES = ("f1",)
UNBOUNDED = ("halstead",)

HIGHER, LOWER, NEITHER = WAYS = ("higher", "lower", "neither")
FROM_MEAN, SPREAD, NEW_PROMPT = "from_mean", "spread", "new_prompt"  # the measures of a study without a baseline

type OutcomeType = Literal["binary", "graded", "similarity", "rating"]


class Outcome(msgspec.Struct, frozen=True):
    column: str = "correct"
    type: OutcomeType = "binary"
    is_assumed: bool = False  # neither the column's name nor an option told the type
    event: str = ""  # what a 1 stands for, if not a right answer
    better: str = HIGHER
    scale: tuple[float, float] = (0.0, 1.0)

    @property
    def is_binary(self) -> bool:
        return self.type == "binary"

    @property
    def has_accuracy(self) -> bool:
        """A similarity has no level of its own, so it has nothing to recover and no net change."""
        return self.type != "similarity"

    @property
    def is_rating(self) -> bool:
        return self.type == "rating"

    @property
    def sign(self) -> int:
        """-1 if users' values fall as the inner ones rise. An event that is no better or worse counts as a failure."""
        return -1 if self.better == LOWER or (self.event and self.better == NEITHER) else 1

    @property
    def span(self) -> float:
        return self.scale[1] - self.scale[0]

    def shown(self, value: Any) -> Any:
        """An inner value in the users' terms."""
        return self.scale[self.sign < 0] + self.sign * self.span * value

    def inner(self, shown: Any) -> Any:
        return (shown - self.scale[0] if self.sign > 0 else self.scale[1] - shown) / self.span

    @property
    def words(self) -> Words:
        return _words_of(self)

    def named(self, measure: str) -> str:
        """The name by which users know a measure of this outcome."""
        stem = measure.removesuffix("_applied").partition("_beyond_")[0]
        return self.words.measures.get(stem, stem) + measure.removeprefix(stem)

    def unit(self, measure: str) -> Unit:
        """Levels and their differences are in the outcome's units, and all else is a share of answers."""
        is_level = self.named(measure) in (self.named("accuracy"), FROM_MEAN, SPREAD, NEW_PROMPT)
        return rating_unit(self.span) if self.is_rating and (is_level or measure.startswith("net_")) else POINTS


@cache
def _words_of(outcome: Outcome) -> Words:
    if outcome.event:
        return event_words(outcome.event, outcome.sign < 0)
    if outcome.is_rating:
        return rating_words(outcome.column, outcome.scale, outcome.sign < 0)
    return {"binary": VERDICT_WORDS, "graded": SCORE_WORDS, "similarity": DRIFT_WORDS}[outcome.type].about(
        outcome.column
    )


def scored_outcome(column: str, declared_type: OutcomeType | None) -> Outcome:
    if declared_type:
        return Outcome(column, declared_type)
    if column in SIMILARITIES:
        return Outcome(column, "similarity")
    return Outcome(column, "graded", is_assumed=column not in GRADES)


def all_names_of(measure: str) -> set[str]:
    return {words.measures.get(measure, measure) for words in (VERDICT_WORDS, SCORE_WORDS, DRIFT_WORDS)}
