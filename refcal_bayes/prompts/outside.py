"""Edits that were made elsewhere, such as by another language model."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from os import PathLike
from types import MappingProxyType
from typing import Any, NamedTuple

import pandas as pd

from refcal_bayes.choices import find_options, structured
from refcal_bayes.errors import InputError, chosen
from refcal_bayes.outcomes.columns import SAVED_INDEX
from refcal_bayes.outcomes.table import ADAPT, EXPECTATIONS, FORMAT, IGNORE, PERTURBATION, heading
from refcal_bayes.prompts.published import item_id, numbered_items

type Edits = pd.DataFrame | str | PathLike[str] | None

_FIELDS = ("item_id", "condition", "stem", "prompt", "options", "answer", "family", "track", "dose", "step", "expect")


class Edit(NamedTuple):
    """One condition of one item."""

    condition: str
    text: Any  # or a chat's messages
    is_whole: bool = False  # the text is the prompt, and not just its stem
    family: str = PERTURBATION
    track: str | None = None
    dose: float | None = None
    expect: str | None = IGNORE
    fields: Mapping[str, Any] = MappingProxyType({})  # those of the item that the edit changes, such as its answer


def outside_edits(*sources: Edits) -> dict[str, list[Edit]]:
    """By item id."""
    edits = defaultdict(list)
    rows = ((source, *row) for source in sources if source is not None for row in numbered_items(source, ["item_id"]))
    for source, place, given in rows:
        named = {heading(name): value for name, value in given.items() if not re.fullmatch(SAVED_INDEX, heading(name))}
        row = {name: value for name, value in named.items() if _is_given(value)}
        place = place.replace("Item", "The edits, row", 1) if isinstance(source, pd.DataFrame) else place
        try:
            chosen("field of an edit called", list(named), _FIELDS)
            if row:
                edits[item_id({"item_id": row["item_id"]}, None)].append(_edit(row))
        except KeyError as error:
            needs = "item_id, condition, and stem, prompt or options; a step of a track also needs its dose"
            raise InputError(f"{place} has no {error}. An edit needs {needs}.") from error
        except ValueError as error:
            raise InputError(f"{place}: {error}") from error
    # One name may serve several steps.
    steps = {(edit.condition, edit.dose) for of_item in edits.values() for edit in of_item}
    step_counts = Counter(condition for condition, _ in steps)

    def named_by_step(edit: Edit) -> Edit:
        if edit.track and step_counts[edit.condition] > 1:
            return edit._replace(condition=f"{edit.condition}_{edit.dose:g}")
        return edit

    return {item: [named_by_step(edit) for edit in of_item] for item, of_item in edits.items()}


def _is_given(value: object) -> bool:
    return value is not None and value is not pd.NA and str(value).strip() != "" and str(value) != "nan"


def _edit(row: dict[str, Any]) -> Edit:
    texts = {name: str(value).strip() for name, value in row.items()}
    family = chosen("family of an edit", texts.get("family", PERTURBATION).casefold(), [FORMAT, PERTURBATION])[0]
    expect = chosen("expectation", texts.get("expect", IGNORE).casefold(), EXPECTATIONS)[0]
    track = texts.get("track")
    dose_field = "step" if "step" in row and "dose" not in row else "dose"
    dose = float(texts[dose_field].replace(",", ".")) if track else None
    fields = _changed_fields(row, expect)
    if "prompt" in row:
        text = row["prompt"]
    elif "options" in fields:
        text = row.get("stem")  # new options may go with the item's stem
    else:
        text = row["stem"]
    text = str(text) if isinstance(text, int | float) else text
    return Edit(texts["condition"], text, "prompt" in row, family, track, dose, expect, fields)


def _changed_fields(row: dict[str, Any], expect: str) -> dict[str, Any]:
    fields: dict[str, Any] = {
        name: row[name] if name == "answer" and isinstance(row[name], str) else structured(row[name])
        for name in ("options", "answer")
        if name in row
    }
    if fields and expect == ADAPT:
        raise InputError(
            f"an edit with expect = {ADAPT} is graded against the original, so it has no answer or options."
        )
    if "options" in fields and not ("answer" in fields and find_options(fields)):
        raise InputError("an edit's own options must be a list, and need its own answer beside them.")
    if isinstance(answer := fields.get("answer"), float) and answer.is_integer():  # as in a column with gaps
        fields["answer"] = int(answer)
    return fields
