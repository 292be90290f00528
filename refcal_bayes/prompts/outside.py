"""Edits that were made elsewhere, such as by another language model."""

from collections import Counter, defaultdict
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from refcal_bayes.errors import InputError, chosen
from refcal_bayes.outcomes.reading import read_table
from refcal_bayes.outcomes.table import EXPECTATIONS, FORMAT, IGNORE, PERTURBATION, heading

type Edits = pd.DataFrame | str | PathLike[str] | None


class Edit(NamedTuple):
    """One condition of one item."""

    condition: str
    text: str
    is_whole: bool = False  # the text is the prompt, and not just its stem
    family: str = PERTURBATION
    track: str | None = None
    dose: float | None = None
    expect: str | None = IGNORE


def outside_edits(source: Edits) -> dict[str, list[Edit]]:
    """By item id."""
    if source is None:
        return {}
    table = source.fillna("") if isinstance(source, pd.DataFrame) else read_table(Path(source))
    edits, place = defaultdict(list), "The edits" if isinstance(source, pd.DataFrame) else source
    for number, given in zip(table.index, table.to_dict("records"), strict=True):
        row = {heading(name): str(value) for name, value in given.items() if str(value).strip()}
        try:
            if row:
                edits[row["item_id"].strip()].append(_edit(row))
        except KeyError as error:
            needs = "item_id, condition, and stem or prompt; a step of a track also needs its dose"
            raise InputError(f"{place}, row {number} has no {error}. An edit needs {needs}.") from error
        except ValueError as error:
            raise InputError(f"{place}, row {number}: {error}") from error
    # One name may serve several steps.
    steps = Counter(name for name, *_ in {(edit.condition, edit.dose) for own in edits.values() for edit in own})
    return {
        item: [
            edit._replace(condition=f"{edit.condition}_{edit.dose:g}")
            if edit.track and steps[edit.condition] > 1
            else edit
            for edit in own
        ]
        for item, own in edits.items()
    }


def _edit(row: dict[str, Any]) -> Edit:
    family = chosen("family of an edit", row.get("family", PERTURBATION).strip().casefold(), [FORMAT, PERTURBATION])[0]
    expect = chosen("expectation", row.get("expect", IGNORE).strip().casefold(), EXPECTATIONS)[0]
    track = row.get("track", "").strip() or None
    dose = float(row["step" if "step" in row and "dose" not in row else "dose"].replace(",", ".")) if track else None
    text = row["prompt"] if "prompt" in row else row["stem"]
    return Edit(row["condition"].strip(), text, "prompt" in row, family, track, dose, expect)
