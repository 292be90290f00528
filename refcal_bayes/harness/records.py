"""What every reader yields."""

import json
from collections.abc import Mapping
from string import ascii_uppercase
from typing import Any, NamedTuple

from refcal_bayes.errors import InputError, listed
from refcal_bayes.files import text_hash
from refcal_bayes.outcomes.table import FAMILIES, IDENTIFIERS, carried_fields, family_of_name
from refcal_bayes.outcomes.values import strings_in

ANSWER_FIELDS = ("answer", "answerKey", "target", "reference", "label", "gold")
CACHED = "were read from a response cache, so repeats may be copies"
_DECODING = ("temperature", "top_p", "top_k", "reasoning_effort", "reasoning_tokens", "shots")
_EXCERPT = 120  # characters from each end of a document


class Total(NamedTuple):
    """The harness's own figures for a set of records, to check them against."""

    name: str
    mean: float | None = None
    items: int | None = None


class Record(NamedTuple):
    item_id: str
    score: object  # as logged; None where there is no verdict
    choices: tuple[tuple[str, str], ...] = ()  # such as ("metric", "acc"): what the user must choose among
    run: str = "1"
    condition: str = ""  # if the log knows it
    stated: tuple[tuple[str, str], ...] = ()  # other columns of the table that it knows, such as `family`
    part: str = ""  # the task or subject, where ids restart in each
    prompt_hash: str = ""
    examples_hash: str = ""  # of the few-shot examples before the prompt
    target_hash: str = ""
    has_own_target: bool = False  # the row names its item and condition, and gives its own answer
    document_hash: str = ""
    excerpt: str = ""
    model: str = ""  # that answered, as logged
    is_stand_in: bool = False  # it answered in place of the model that was asked
    error: str = ""  # beside a verdict, where only the user knows which holds
    total: Total | None = None
    remarks: tuple[str, ...] = ()  # to be counted aloud
    dataset: str = ""  # a version that all conditions should share


type Row = dict[str, Any]


def identify(fields: Mapping[str, Any], id_field: str | None, otherwise: object) -> dict[str, Any]:
    """The item and its place in the design, from the fields that a harness passed through from `make-references`."""
    if id_field and fields.get(id_field) is None:
        raise InputError(f"A record has no field {id_field!r}. It has {listed(fields) or 'none'}.")
    item = fields.get(id_field or "item_id")
    condition = str(fields.get("condition") or "").strip()
    if not ("item_id" in fields or (id_field and family_of_name(condition))):
        condition = ""  # an item's own field of that name
    names = ["identifier"] if fields.get("identifier") in IDENTIFIERS else []
    if condition:
        if fields.get("family") in FAMILIES:
            names.append("family")
        names += ["applied", "expect", *carried_fields(fields)]
    return {
        "item_id": str(otherwise if item is None else item).strip(),
        "condition": condition,
        "stated": stated_in(fields, names),
        "has_own_target": bool(condition) and any(name in fields for name in ANSWER_FIELDS),
    }


def stated_in(fields: Mapping[str, Any], names: list[str]) -> tuple[tuple[str, str], ...]:
    texts = {name: str(fields[name]).strip() for name in names if fields.get(name) is not None}
    return tuple((name, text) for name, text in texts.items() if text)


def target_hash(target: object, options: object = None) -> str:
    """A hash of the target, and one of the option that it points to. Either may show that two targets agree."""
    text = target.strip() if isinstance(target, str) else json.dumps(target, sort_keys=True)
    if target in (None, "", []):
        return ""
    texts = options if isinstance(options, list) else []
    pointed = [option for at, option in enumerate(texts) if text in (str(at), ascii_uppercase[at : at + 1])]
    return " ".join(text_hash(str(spelling))[:8] for spelling in (text, *pointed))


def document(value: object) -> Row:
    """What is kept of the item's text. The wrappers of the formats do not change it."""
    text = " ".join(" ".join(strings_in(value)).replace('"', " ").split())
    excerpt = text if len(text) <= 2 * _EXCERPT else text[:_EXCERPT] + text[-_EXCERPT:]
    return {"document_hash": text_hash(text)[:12], "excerpt": excerpt} if text else {}


def configured(model: str, settings: Mapping[str, Any]) -> str:
    """The same weights answer otherwise under other decoding, which would pass for the edit's effect."""
    stated = {name: settings[name] for name in _DECODING if settings.get(name) not in (None, "")}
    shown = ", ".join(
        f"{name}={value:g}" if type(value) is float else f"{name}={value}" for name, value in stated.items()
    )
    return f"{model or 'the model'} ({shown})" if shown else model


def remarks(*found: tuple[object, str]) -> tuple[str, ...]:
    return tuple(remark for is_so, remark in found if is_so)
