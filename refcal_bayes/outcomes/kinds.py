"""The three kinds of outcome. Inside, all go by the names of the binary one.

A score is a share of a right answer. What it loses against the baseline's score is that much of a
new failure, and what it gains is a recovery. A similarity is a score whose baseline is always 1.
"""

from dataclasses import dataclass, field

import pandas as pd

SIMILARITIES = ("bleu", "rouge_l", "jaccard", "embedding")
GRADES = ("f1",)
UNBOUNDED = ("halstead",)


@dataclass(frozen=True, eq=False)
class Kind:
    harm: str  # what a perturbation adds
    names: dict[str, str] = field(default_factory=dict)  # of the measures, where users know them by another

    def named(self, measure: str) -> str:
        stem = measure.removesuffix("_applied")
        stem = stem.partition("_beyond_")[0]
        return self.names.get(stem, stem) + measure.removeprefix(stem)


BINARY = Kind("failures")
GRADED = Kind("loss", {"accuracy": "mean_score", "new_failure": "loss", "recovery": "gain"})
DRIFT = Kind("drift", {"new_failure": "drift"})
OUTCOME_KINDS = {"graded": GRADED, "similarity": DRIFT}


def outcome_name(table: pd.DataFrame) -> str:
    return str(table["outcome"].iloc[0]) if "outcome" in table else "correct"


def kind_of(table: pd.DataFrame) -> Kind:
    if "outcome_kind" in table:
        return OUTCOME_KINDS[table["outcome_kind"].iloc[0]]
    return BINARY if "outcome" not in table else DRIFT if outcome_name(table) in SIMILARITIES else GRADED


def is_assumed_graded(table: pd.DataFrame) -> bool:
    """Neither its name nor an option says that this score is against a gold answer."""
    return kind_of(table) is GRADED and "outcome_kind" not in table and outcome_name(table) not in GRADES
