"""Finds a condition's log files, and reads each with the reader that fits it."""

import glob
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ijson

from refcal_bayes.errors import InputError, encodable
from refcal_bayes.files import opened
from refcal_bayes.harness import evalplus, helm, inspect_ai, lm_eval, plain, promptfoo
from refcal_bayes.harness.records import Reader, Record

_HEAD_BYTES = 200_000
_SUFFIXES = (".eval", ".json", ".jsonl", ".csv", ".tsv", ".gz")
# What the start of each kind of file looks like, the more particular first.
_SIGNATURES: tuple[tuple[str, Reader], ...] = (
    (r'\[\s*\{\s*"instance_id"', helm.read),
    (r'\[\s*\{\s*"doc_id"', lm_eval.read_array),
    (r'\{\s*"doc_id"', lm_eval.read_lines),
    (r'\{\s*"(date|hash)".*?"eval":\s*\{', evalplus.read),
    (r'\{\s*"version":\s*\d+,\s*"status"', inspect_ai.read_json),
    (r'\{\s*"(evalId|version|results)".*?"(promptIdx|vars|prompts)"', promptfoo.read),
    (r'\{.*?"correct"\s*:', plain.read_jsonl),
)


def find_logs(source: str) -> list[Path]:
    """A file, or the logs in a folder or matching a glob. There, other files are passed over."""
    if (path := Path(source)).is_file():
        return [path]
    matches = [path] if path.is_dir() else [Path(match) for match in glob.glob(source, recursive=True)]  # noqa: PTH207
    files = {file for match in matches for file in (match.rglob("*") if match.is_dir() else [match])}
    if not (logs := sorted(file for file in files if file.is_file() and file.suffix in _SUFFIXES and _reader(file))):
        raise InputError(f"There is no log at {source}.")
    return logs


def read_log(path: Path, id_field: str | None) -> Iterator[Record]:
    if not (reader := _reader(path)):
        raise InputError(
            f"{path} is not a log of lm-evaluation-harness (its samples file), Inspect, EvalPlus, promptfoo or HELM, "
            "nor JSONL or CSV with an id and `correct`."
        )
    try:
        # Most parts of a record recur, and keeping one copy of each halves the memory of a long log.
        shared: dict[object, Any] = {}
        for record in reader(path, id_field):
            choices = tuple((key, _text(value)) for key, value in record.choices)
            texts = {
                name: _text(getattr(record, name)) for name in ("item_id", "run", "condition", "prompt_hash", "dataset")
            }
            yield record._replace(
                choices=shared.setdefault(choices, choices),
                total=shared.setdefault(record.total, record.total),
                **texts,
            )
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from error
    except (
        ijson.JSONError,
        inspect_ai.BadZipFile,
        OSError,
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise InputError(
            f"{path} is damaged, cut short or in an unknown layout ({type(error).__name__}: {error})."
        ) from error


def _text(value: object) -> Any:
    return sys.intern(encodable(str(value)))


def _reader(path: Path) -> Reader | None:
    if path.suffix == ".eval":
        return inspect_ai.read_archive
    if {".csv", ".tsv"} & {suffix.lower() for suffix in path.suffixes[-2:]}:
        return plain.read_csv
    with opened(path) as file:
        head = file.read(_HEAD_BYTES).decode("utf-8-sig", "replace").lstrip()
    return next((reader for signature, reader in _SIGNATURES if re.match(signature, head, re.DOTALL)), None)
