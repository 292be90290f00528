"""Which grader a study has."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from refcal_bayes.errors import InputError, chosen
from refcal_bayes.prompts.perturbations import own_function
from refcal_bayes.responses.grading import ANSWER, RULES
from refcal_bayes.responses.marking import Marking
from refcal_bayes.responses.verifier import Verifier
from refcal_bayes.running import graders
from refcal_bayes.running.code_graders import EVALPLUS, TESTS, ByEvalPlus, ByTests, has_tests
from refcal_bayes.running.graders import SIMILARITY, Grader, GradingFunction, Row

_MOST_SECONDS = 600


@dataclass(frozen=True)
class Grading:
    way: str | GradingFunction | None
    lists: str | None
    numbers: str | None
    test_seconds: int
    folder: Path

    def grader(self, rows: Sequence[Row], verifier: Verifier) -> Grader:
        if callable(self.way):
            return graders.ByFunction(self.way)
        if self.way and ":" in self.way:
            return graders.ByFunction(own_function(self.way, "grader"))
        way = chosen("way to grade", self.way, [*RULES, SIMILARITY, TESTS, EVALPLUS])[0] if self.way else None
        if way == EVALPLUS:
            return ByEvalPlus(rows, self.folder)
        if way == TESTS or (way is None and any(map(has_tests, rows))):
            if self.test_seconds not in range(1, _MOST_SECONDS + 1):
                raise InputError(f"--test-seconds must be a whole number from 1 to {_MOST_SECONDS}.")
            return ByTests(rows, int(self.test_seconds))
        golds = {} if way == SIMILARITY else graders.golds_by_prompt(rows, self.numbers)
        if way == SIMILARITY or (way is None and not any(golds.values())):
            return graders.BySimilarity()
        marking = Marking(way or ANSWER, self.lists, self.numbers)
        return graders.ByReference(golds, way or ANSWER, marking.lists, verifier)
