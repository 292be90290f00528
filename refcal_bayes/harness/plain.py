"""JSONL and CSV files with an id and `correct`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from refcal_bayes.errors import InputError, listed
from refcal_bayes.files import json_lines
from refcal_bayes.harness.records import Record, identify
from refcal_bayes.outcomes.reading import read_table
from refcal_bayes.outcomes.table import heading


def read_jsonl(path: Path, id_field: str | None) -> Iterator[Record]:
    return _records((row for _, row in json_lines(path)), id_field)


def read_csv(path: Path, id_field: str | None) -> Iterator[Record]:
    table = read_table(path, "correct")
    return _records(table[(table != "").any(axis="columns")].to_dict("records"), id_field)


def _records(rows: Iterable[dict[Any, Any]], id_field: str | None) -> Iterator[Record]:
    for number, given in enumerate(rows, 1):
        row = {heading(name): value for name, value in given.items()}
        name = (
            heading(id_field)
            if id_field
            else next((name for name in ("item_id", "id", "task_id") if name in row), "id")
        )
        if row.get(name) in (None, ""):
            raise InputError(f"Record {number} has no {name!r}. It has {listed(row)}; name the id with --id-field.")
        yield Record(
            **identify(row | {"item_id": row[name]}, None, ""),
            score=None if row.get("error") else row.get("correct"),
            choices=tuple((key, str(row[key])) for key in ("model", "benchmark") if row.get(key)),
            run="1" if row.get("run") in (None, "") else str(row["run"]),
            prompt_hash=str(row.get("prompt_hash") or ""),
        )
