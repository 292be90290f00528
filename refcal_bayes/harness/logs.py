"""Finds a condition's log files, and reads each with the reader that fits it."""

import glob
import logging
import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from refcal_bayes.errors import InputError, encodable, listed
from refcal_bayes.harness import evalplus, helm, inspect_ai, lm_eval, plain, promptfoo
from refcal_bayes.harness.records import Record
from refcal_bayes.harness.streams import json_objects

_SUFFIXES = (".eval", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".gz")
_READERS = (helm, inspect_ai, evalplus, promptfoo, lm_eval, plain)  # the more particular first
_FIRST_ROWS = 1000  # calls that failed may lack a verdict
_TEXT_FIELDS = [name for name, annotation in Record.__annotations__.items() if annotation is str]
_DAMAGE = (BadZipFile, OSError, LookupError, ValueError, TypeError, AttributeError, RecursionError)
_log = logging.getLogger("refcal_bayes")


def find_files(source: str) -> list[Path]:
    """A file, or those in a folder or matching a glob that may be logs."""
    if (path := Path(source)).is_file():
        return [path]
    matches = [path] if path.is_dir() else [Path(match) for match in glob.glob(source, recursive=True)]  # noqa: PTH207
    files = {file for match in matches for file in (match.rglob("*") if match.is_dir() else [match])}
    return sorted(file for file in files if file.is_file() and file.suffix.lower() in _SUFFIXES and file.name[0] != ".")


def read_logs(files: list[Path], source: str, id_field: str | None) -> list[Record]:
    """Files that are something else are passed over. A damaged one is not, since it may be a log."""
    found = {file: _read_log(file, id_field) for file in files}
    logs = [records for records in found.values() if records is not None]
    if not logs:
        raise InputError(
            f"{source} is not a log of lm-evaluation-harness (its samples file), Inspect, EvalPlus, promptfoo or HELM, "
            "nor JSON or CSV with an id and `correct`."
            if Path(source).is_file()
            else f"There is no log at {source}."
        )
    # Harnesses keep their settings and totals in .json files.
    if others := [file.name for file, records in found.items() if records is None and ".json" not in file.suffixes]:
        _log.warning("%s: %s has no `correct` and is no harness's log, so it is passed over.", source, listed(others))
    return list(chain(*logs))


def _read_log(path: Path, id_field: str | None) -> list[Record] | None:
    try:
        records = _records(path, id_field)
        shared: dict[object, Any] = {}
        return None if records is None else [_compact(record, shared) for record in records]
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from error
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not a log, or is damaged or cut short ({type(error).__name__}: {error})."
        ) from error


def _records(path: Path, id_field: str | None) -> Iterator[Record] | None:
    if path.suffix == ".eval":
        return inspect_ai.read_archive(path, id_field)
    is_table = {".csv", ".tsv"} & {suffix.lower() for suffix in path.suffixes[-2:]}
    rows = plain.table_rows(path) if is_table else json_objects(path)
    first = list(islice(rows, _FIRST_ROWS))
    for reader in [plain] if is_table else _READERS:
        if any(isinstance(row, dict) and reader.recognises(row) for row in first):
            return reader.read(chain(first, rows), path, id_field)
    return None


def _compact(record: Record, shared: dict[object, Any]) -> Record:
    """Most parts of a record recur, and keeping one copy of each halves the memory of a long log."""
    texts = {name: _text(getattr(record, name)) for name in _TEXT_FIELDS}
    recurring = {
        "choices": tuple((key, _text(value)) for key, value in record.choices),
        "stated": tuple((key, _text(value)) for key, value in record.stated),
        "total": record.total,
        "remarks": record.remarks,
    }
    return record._replace(**texts, **{name: shared.setdefault(part, part) for name, part in recurring.items()})


def _text(value: object) -> Any:
    return sys.intern(encodable(str(value)))
