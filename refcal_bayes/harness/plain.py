"""JSON, JSONL and CSV files with an id and `correct`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from refcal_bayes.errors import InputError, listed
from refcal_bayes.files import prompt_hash
from refcal_bayes.harness.records import CACHED, Record, Row, configured, document, remarks, stated_in, target_hash
from refcal_bayes.outcomes.reading import read_table
from refcal_bayes.outcomes.table import ARMS, OUR_FEATURES, heading
from refcal_bayes.outcomes.values import says_something

_IDS = ("item_id", "id", "task_id", "doc_id")
_DESIGN = [
    "family",
    "applied",
    "expect",
    "cluster",
    "domain",
    "difficulty",
    "track",
    "dose",
    "step",
    *ARMS,
    *OUR_FEATURES,
]
_TARGETS = ("target", "reference", "gold")  # `answer` may be the model's. Without any, the benchmark must agree
_STABLE_IDS = ("task_id", "question_id", "qid", "problem_id", "instance_id", "example_id", "sample_id")
_TEXTS = ("question", "input", "prompt")


def recognises(row: Row) -> bool:
    """A summary's `correct` is a count."""
    return any(
        heading(name) == "correct" and not (isinstance(value, int) and value > 1 and "total" in row)
        for name, value in row.items()
    )


def table_rows(path: Path) -> Iterator[Any]:
    table = read_table(path, "correct")
    return iter(table[(table != "").any(axis="columns")].to_dict("records"))


def read(rows: Iterator[Row], path: Path, id_field: str | None) -> Iterator[Record]:
    for number, given in enumerate(rows, 1):
        row = {heading(name): value for name, value in given.items()}
        name = heading(id_field) if id_field else next((name for name in _IDS if name in row), "id")
        if row.get(name) in (None, ""):
            raise InputError(f"Record {number} has no {name!r}. It has {listed(row)}; name the id with --id-field.")
        condition = str(row.get("condition") or "").strip()
        yield Record(
            item_id=str(row[name]).strip(),
            score=row.get("correct"),
            choices=stated_in(row, ["model", "benchmark"]),
            run="1" if row.get("run") in (None, "") else str(row["run"]).strip(),
            condition=condition,
            stated=stated_in(row, _DESIGN),
            prompt_hash=str(row.get("prompt_hash") or (prompt_hash(row["prompt"]) if row.get("prompt") else "")),
            target_hash=target_hash(_first(row, (*_TARGETS, "benchmark")), row.get("options") or row.get("choices")),
            has_own_target=bool(condition) and name == "item_id",
            model=configured(str(row.get("model") or "").strip(), row),
            error=str(row["error"])[:80] if says_something(row.get("error")) else "",
            remarks=remarks((says_something(row.get("cached")), CACHED)),
            **document(_identifying_text(row, name)),
        )


def _identifying_text(row: Row, id_name: str) -> object:
    """Beside a task's id, a plain `id` may only count the rows."""
    stable_id = _first(row, _STABLE_IDS) if id_name == "id" else None
    return _first(row, _TEXTS) if stable_id is None else str(stable_id)


def _first(row: Row, names: tuple[str, ...]) -> object:
    return next((row[name] for name in names if name in row), None)
