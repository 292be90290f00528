"""What every reader yields."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from refcal_bayes.errors import InputError, listed
from refcal_bayes.outcomes.table import IDENTIFIERS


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
    identifier: str = ""  # its arm, likewise
    prompt_hash: str = ""
    total: Total | None = None
    remark: str = ""  # to be counted aloud
    dataset: str = ""  # a version that all conditions should share


type Reader = Callable[[Path, str | None], Iterator[Record]]


def identify(fields: Mapping[str, Any], id_field: str | None, otherwise: object) -> dict[str, Any]:
    """The item, the condition and the arm, from the fields that a harness passed through from `make-references`."""
    if id_field and fields.get(id_field) is None:
        raise InputError(f"A record has no field {id_field!r}. It has {listed(fields) or 'none'}.")
    item = fields.get(id_field or "item_id")
    condition = fields.get("condition") if "item_id" in fields else None
    return {
        "item_id": str(otherwise if item is None else item).strip(),
        "condition": str(condition or "").strip(),
        "identifier": fields["identifier"] if fields.get("identifier") in IDENTIFIERS else "",
    }
