"""From the options and the values of a table to what its outcome is."""

import math
import re
from collections.abc import Sequence
from typing import cast

import pandas as pd

from refcal_bayes.errors import InputError, chosen
from refcal_bayes.outcomes.layout import Layout
from refcal_bayes.outcomes.outcome import NEITHER, WAYS, Outcome, OutcomeType, scored_outcome

_NUMBER = r"[-+]?[0-9]*\.?[0-9]+"


def stated_scale(scale: str | Sequence[float]) -> tuple[float, float]:
    text = scale if isinstance(scale, str) else " to ".join(map(str, scale))
    ends = re.fullmatch(rf"\s*({_NUMBER})\s*(?:[-–,:]|\.\.|to)\s*({_NUMBER})\s*", text.replace("−", "-"))
    if not ends or not 0 < float(ends[2]) - float(ends[1]) < math.inf:
        raise InputError(f"--scale takes the lowest and the highest rating, as in 1-10, and not {text!r}.")
    return float(ends[1]), float(ends[2])


def outcome_of(values: pd.Series, layout: Layout) -> Outcome:
    column = layout.outcome_column
    better = chosen("better way", layout.better.casefold(), WAYS)[0] if layout.better else None
    if sum(map(bool, (layout.event, layout.scale, layout.outcome_kind))) > 1 or (better and layout.outcome_kind):
        raise InputError("An outcome is an --event, a rating on a --scale, or a score of an --outcome-kind. Give one.")
    if layout.event and not better:
        raise InputError(f"Say whether more of {layout.event!r} is better: pass --better higher, lower or neither.")
    has_fractions = values.between(0, 1, "neither").any()
    if layout.scale or (better and has_fractions and not layout.event):
        return Outcome(column, "rating", better=better or NEITHER, scale=stated_scale(layout.scale or (0, 1)))
    if better:
        return Outcome(column, event=(layout.event or column).strip(), better=better)

    kind = (
        layout.outcome_kind and chosen("kind of outcome", layout.outcome_kind.casefold(), ["graded", "similarity"])[0]
    )
    is_named = bool(layout.outcome) and column != "correct"
    outcome = scored_outcome(column if is_named else "correct", cast(OutcomeType | None, kind))
    if not outcome.has_accuracy or ((kind or is_named) and has_fractions):
        return outcome
    return Outcome(outcome.column, is_assumed=is_named and outcome.is_assumed)  # only 0 and 1: a verdict
