"""Items as benchmarks publish them, brought into one form without losing any part of the question."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from refcal_bayes import choices
from refcal_bayes.errors import InputError, listed
from refcal_bayes.files import text_hash
from refcal_bayes.outcomes.columns import SAVED_INDEX
from refcal_bayes.outcomes.reading import read_parts
from refcal_bayes.outcomes.table import heading
from refcal_bayes.outcomes.values import text_of

type Item = dict[str, Any]
type Items = pd.DataFrame | Iterable[Mapping[str, Any]] | str | PathLike[str]

ID_FIELDS, STEM_FIELDS = ("item_id", "id", "task_id"), ("stem", "question")
PASSAGES = ("passage", "context", "article", "paragraph", "story")
BY_CONTENT = "none"
ANSWERS = (
    *("answer", "answerKey", "answer_index", "answer_idx", "correct_answer", "correct", "cop"),
    *("label", "target", "gold", "reference"),
)
_KNOWN = {*ID_FIELDS, *STEM_FIELDS, *PASSAGES, *choices.FIELDS, "prompt", "messages", "answer", "cluster"}
_SHARED = (*(f"{name}_id" for name in (*PASSAGES, "template")), "template", *PASSAGES)


def numbered_items(items: Items, columns: list[str]) -> Iterator[tuple[str, Mapping[Any, Any]]]:
    """Each with the words by which a message finds it. A table's header has one of the `columns`."""
    if isinstance(items, str | PathLike):
        for place, part in read_parts(Path(items), *columns, keeps_numbers=True):
            if part.columns.has_duplicates:
                raise InputError(f"{place} has the column {listed(part.columns[part.columns.duplicated()])} twice.")
            for number, row in zip(part.index, part.to_dict("records"), strict=True):
                if any(cell != "" for cell in row.values()):
                    yield f"{place}, row {number}", row
    else:
        records: Iterable[Any] = items.to_dict("records") if isinstance(items, pd.DataFrame) else items
        yield from ((f"Item {number}", item) for number, item in enumerate(records, 1))


def field_named(item: Mapping[str, Any], name: str) -> str:
    return name if name in item else heading(name)


def standardised(given: Mapping[Any, Any]) -> Item:
    """Its own fields, with `options`, `answer` and `cluster` added where it gives them in another way."""
    item = {
        _standard_name(str(name).strip(), given): value if isinstance(value, str) else choices.structured(value)
        for name, value in given.items()
        if not (re.fullmatch(SAVED_INDEX, heading(name)) and name != "index") and not _is_absent(value)
    }
    question = choices.structured(item.get("question"))
    if isinstance(question, dict) and "stem" in question:  # as ARC first published it
        item = {name: value for name, value in item.items() if name != "question"} | question
    elif isinstance(question, str) and re.match(r"""\{['"](stem|choices)['"]:""", question):
        raise InputError("its question is an object that was saved as text. Use the JSON or Parquet file.")
    return _with_options(item) | _cluster(item)


def _standard_name(name: str, given: Mapping[Any, Any]) -> str:
    return heading(name) if heading(name) in _KNOWN and heading(name) not in given else name


def _is_absent(value: object) -> bool:
    return value is pd.NA or (isinstance(value, float) and value != value)


def _with_options(item: Item) -> Item:
    if not (options := choices.find_options(item)):
        return item
    item = item | options.reordered(item, range(len(options.texts)))  # CSV has them as text
    item.setdefault("options", list(options.texts))
    ways = answer_positions(item, options)
    if not ways and str(_answer(item)).strip() == str(len(options.texts)):
        raise InputError(
            f"its answer is {len(options.texts)}, so the answers seem to count from 1, and the others would be "
            "misread. Give them from 0, or as letters."
        )
    # A number is an index from here on, whatever the item's labels were. A letter or a text is plain as it is.
    is_number = str(item.get("answer")).strip().isdecimal() and set(ways) != {"text"}
    if len(set(ways.values())) == 1 and (is_number or "answer" not in item):
        item["answer"] = next(iter(ways.values()))
    return item


def _answer(item: Item) -> Any:
    return next((item[name] for name in ANSWERS if item.get(name) not in (None, "")), None)


def answer_positions(item: Item, options: choices.Options) -> dict[str, int]:
    """The ways in which the item's answer names an option. An integer is an index, if it can be one."""
    answer = _answer(item)
    ways = choices.positions_named(int(answer) if isinstance(answer, float) and answer % 1 == 0 else answer, options)
    decisive = ("label", "letter") if isinstance(answer, str) else ("label", "letter", "index")
    first = next((way for way in decisive if way in ways), None)
    return {first: ways[first]} if first else ways


def _cluster(item: Item) -> Item:
    """A text is hashed, since results hold no part of a prompt."""
    field = next((name for name in _SHARED if item.get(name) not in (None, "")), None)
    if "cluster" in item or not field:
        return {}
    shared = _as_id(item[field])
    return {"cluster": shared if field.endswith("_id") else text_hash(shared)}


def item_id(item: Item, field: str | None) -> str:
    if field == BY_CONTENT and field not in item:
        return text_hash(json.dumps(item, sort_keys=True, default=str))
    fields = [field_named(item, field)] if field else ID_FIELDS
    for name in fields:
        if item.get(name) is not None and (found := _as_id(item[name])):
            return found
    raise InputError(
        f"it has no id in {listed(fields)}. Name one of {listed(item)} with --id-field, "
        f"or pass --id-field {BY_CONTENT} to name each item by a hash of its content."
    )


def _as_id(value: object) -> str:
    return text_of(value).strip()


def rereadable(items: Items) -> Items:
    """A generator gives its items only once."""
    return list(items) if isinstance(items, Iterator) else items
