"""Advice for a call that appears twice. Taking two models or subjects for two runs would pair the wrong calls."""

import re

import pandas as pd

from refcal_bayes.outcomes.columns import OTHER
from refcal_bayes.outcomes.table import PAIR, USUAL_FACTORS, call_key, columns_of

_ROLES = {
    "model": r".*(model|llm|engine|checkpoint|provider).*",
    "benchmark": r".*(benchmark|subject|task|dataset|subset|split|topic|category|suite).*",
}
_MOST_COLUMNS = 3


def advice_on_copies(table: pd.DataFrame, text: pd.DataFrame) -> str:
    """`text` has the same rows as they were written."""
    key = call_key(table)
    rows = table[table.duplicated(key, keep=False)]
    others = {name.removeprefix(OTHER): text[name] for name in columns_of(text, OTHER)} | {"domain": text["domain"]}
    if not (telling := telling_apart(rows[key], others)):
        if not rows.drop_duplicates().duplicated(key).any():
            return "Their verdicts agree. If they are copies, remove them. " + _ADD_A_COLUMN
        return "Their verdicts differ. " + _ADD_A_COLUMN
    is_free = {role: bool((table[role] == role).all()) for role in PAIR[:2]}
    return " ".join(_advice_on(name, is_free) for name in telling)


_ADD_A_COLUMN = (
    "Tell other models or benchmarks apart in a `model` or `benchmark` column, and resends in a `run` column."
)


def telling_apart(calls: pd.DataFrame, others: dict[str, pd.Series]) -> list[str]:
    """The few columns that tell the calls apart. A label comes before a number, which may do so by accident."""

    def copies(names: list[str]) -> int:
        return int(calls.assign(**{OTHER + name: others[name] for name in names}).duplicated().sum())

    # What differs on nearly every row is a timestamp or a cost, and no part of the design.
    levels = {name: column[calls.index].nunique() for name, column in others.items()}
    candidates = [name for name, count in levels.items() if 1 < count <= max(len(calls) / 2, 2)]
    chosen: list[str] = []
    while copies(chosen) and candidates and len(chosen) < _MOST_COLUMNS:
        chosen.append(min(candidates, key=lambda name: (not _role(name), copies([*chosen, name]), levels[name])))
        candidates.remove(chosen[-1])
    for name in chosen.copy():
        if not copies([other for other in chosen if other != name]):
            chosen.remove(name)
    return [] if copies(chosen) else chosen


def _role(name: str) -> str:
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, name)), "")


def _advice_on(name: str, is_free: dict[str, bool]) -> str:
    def mend(role: str) -> str:
        return f"pass --column {role}={name}" if is_free[role] else f"join it to the names in `{role}`"

    lead = f"`{name}` tells them apart."
    if role := _role(name):
        return f"{lead} If it names the {role}, {mend(role)}. If it is an arm, pass --factors {name}."
    arm = f"If it is an arm, in which the same items were asked another way, pass --factors {name}."
    resend = " Only if it counts resends of one prompt to one model is it the `run`." * (name not in USUAL_FACTORS)
    return (
        f"{lead} If it names the model, {mend('model')}. If ids restart in each of its values, {mend('benchmark')}. "
        f"{arm}{resend}"
    )
