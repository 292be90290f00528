"""Writes the prompts, over no file but earlier prompts. One to which replies were added is the user's."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from refcal_bayes.errors import InputError, listed
from refcal_bayes.files import has_content, json_lines, prompt_hash, replacing
from refcal_bayes.outcomes.table import OUR_FEATURES, PROMPT_FIELDS

_OF_SOME_RECIPES = ("track", "dose", "expect", "identifier", *OUR_FEATURES)
_ADVICE = "Choose another name, or pass --replace to overwrite it."


def save_prompts(rows: Iterable[dict[str, Any]], out: Path, replace: bool) -> pd.DataFrame:
    """The numbers of `prompts` and of `applied` edits for each condition."""
    lost = _fields_of_prompts(out) if has_content(out) and not replace else set()
    prompts: Counter[str] = Counter()
    applied: Counter[str] = Counter()
    example = None
    with replacing(out) as whole, whole.open("w", encoding="utf-8", newline="\n") as file:
        for row in rows:
            file.write(json.dumps(row, default=str) + "\n")
            prompts[row["condition"]] += 1
            applied[row["condition"]] += row["applied"]
            lost.difference_update(row)
            example = example or row["prompt"]
        if lost:
            raise InputError(f"{out} has the field {listed(sorted(lost))}, which the new prompts lack. {_ADVICE}")
    counts = pd.DataFrame({"prompts": prompts, "applied": applied}).rename_axis("condition").reset_index()
    counts.attrs["example"] = example
    return counts


def _fields_of_prompts(path: Path) -> set[str]:
    foreign = InputError(
        f"{path} exists, and `make-references` did not write it, or it has been changed since. {_ADVICE}"
    )
    fields: set[str] = set()
    try:
        for _, row in json_lines(path):
            if not set(PROMPT_FIELDS) <= set(row) or row["prompt_hash"] != prompt_hash(row.get("prompt")):
                raise foreign
            fields.update(row)
    except InputError:
        raise foreign from None
    return fields.difference(_OF_SOME_RECIPES)
