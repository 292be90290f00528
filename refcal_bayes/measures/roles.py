"""The measures' names, and which measures and conditions a design's conclusions rest on."""

import numpy as np

from refcal_bayes.measures.rates import NEW_FORMAT, REFERENCES
from refcal_bayes.outcomes.outcome import FROM_MEAN, NEW_PROMPT, SPREAD
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ADAPT, FORMAT, PERTURBATION, REPEAT

SHARES = ("masked_share", "attributable_share")
BY_MEDIAN = (*SHARES, SPREAD, NEW_PROMPT)  # their draws have long tails
BEYOND = tuple(f"beyond_{family}" for family in (*REFERENCES, NEW_FORMAT))
APPLIED = "_applied"  # the suffix of a measure taken on the edited items alone
ADAPTING = f"({ADAPT})"
_MOST_MAIN_STEPS = 8


def is_signed(measure: str) -> bool:
    return measure.startswith(("net_", "step_change", "selective_robustness", FROM_MEAN)) or "beyond_" in measure


def in_the_data(measure: str) -> str:
    """The measure that estimates this one without a model. For a new format, that is the mean of those run."""
    return measure.replace(f"beyond_{NEW_FORMAT}", f"beyond_{FORMAT}")


def headline(study: Study) -> str | None:
    """The measure that answers "did the perturbation do that?" in this design, if any can."""
    return (
        f"beyond_{study.design.reference}" if study.design.reference and PERTURBATION in study.design.families else None
    )


def main_measure(study: Study) -> str:
    """The headline, or the nearest thing to it where there is nothing to attribute."""
    has_flips = study.design.has_baseline and study.design.conditions
    return headline(study) or study.outcome.named("new_failure" if has_flips else "accuracy")


def reading_measure(study: Study) -> str:
    """The measure in whose rows the readings stand."""
    return headline(study) or ("net_change" if study.design.has_baseline else FROM_MEAN)


def companions(study: Study, measure: str) -> dict[str, str]:
    """The measures that complete this one's reading, by their roles. Drift has no accuracy, and so none."""
    if not study.outcome.has_accuracy or not study.design.conditions:
        return {}
    if not study.design.has_baseline:
        return {"net": FROM_MEAN}
    if not measure.startswith(BEYOND):
        return {"net": "net_change"}
    return {"net": f"net_{measure}", "recovery": study.outcome.named(f"recovery_{measure}")}


def net_measure(study: Study) -> str | None:
    """The change in accuracy that a reading rests on."""
    return companions(study, reading_measure(study)).get("net")


def is_net(measure: str) -> bool:
    """It is a difference in the outcome's own level."""
    return measure.startswith("net_") or measure == FROM_MEAN


def failing_way(study: Study, measure: str) -> int:
    """1 if more of this measure means more failures, and -1 if it means fewer."""
    outcome = study.outcome
    if is_net(measure) or measure == outcome.named("accuracy"):
        return -outcome.sign
    return -1 if measure.startswith(outcome.named("recovery")) else 1


def without_reference(study: Study) -> list[str]:
    """By step k of a track that stops, an answer has had k chances to fail, and a reference call gives it one."""
    stopping = [track for track in study.design.tracks if track.stops]
    return [study.design.conditions[step] for track in stopping for step in track.steps[1:]]


def main_conditions(study: Study) -> list[str]:
    """The perturbations, failing those the formats, and so on down to the baseline.

    A track stands for its steps where those are many. One that stops is represented by its first and last.
    """
    steps = {study.design.conditions[step] for step in np.flatnonzero(study.design.is_step)}
    if len(steps) <= _MOST_MAIN_STEPS:
        steps = set()
    steps -= {
        study.design.conditions[track.steps[end]] for track in study.design.tracks if track.stops for end in (0, -1)
    }
    perturbations = [name for name in study.design.names_in(PERTURBATION) if name not in steps]
    return (
        [*perturbations, *(track.mean_name for track in study.design.tracks if not track.stops)]
        or study.design.names_in(FORMAT)
        or [f"({REPEAT})" if study.design.conditions else study.design.baseline]
    )
