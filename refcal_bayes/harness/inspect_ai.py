"""Inspect: `.eval` archives and `.json` logs. Epochs are runs."""

import json
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from refcal_bayes.files import parse_json, text_hash
from refcal_bayes.harness.records import (
    CACHED,
    Record,
    Row,
    Total,
    configured,
    document,
    identify,
    remarks,
    target_hash,
)

_GRADES = {"C": 1, "I": 0, "N": 0, "P": 0.5}
_VOID = ("grader_failed", "scoring_failed", "excluded")  # reasons that say nothing about the model


def recognises(row: Row) -> bool:
    return isinstance(row.get("eval"), dict) and "task" in row["eval"]


def read(rows: Iterator[Row], path: Path, id_field: str | None) -> Iterator[Record]:
    for log in rows:
        yield from _records(log, log.get("samples") or (), id_field)


def read_archive(path: Path, id_field: str | None) -> Iterator[Record]:
    with ZipFile(path) as archive:
        names = dict.fromkeys(archive.namelist())  # a name can recur, and reading it gives the last
        header = parse_json(archive.read("header.json" if "header.json" in names else "_journal/start.json"))
        samples = (
            parse_json(archive.read(name)) for name in names if name.startswith("samples/") and name.endswith(".json")
        )
        yield from _records(header, samples, id_field)


def _records(header: Row, samples: Iterable[Row], id_field: str | None) -> Iterator[Record]:
    status = header.get("status", "unfinished")
    run = header["eval"]
    task = ",".join([run["task"], *(f"{key}={value}" for key, value in (run.get("task_args") or {}).items())])
    decoding = (run.get("model_generate_config") or {}) | ((header.get("plan") or {}).get("config") or {})
    means = {
        score["name"]: (score["metrics"].get("accuracy") or {}).get("value")
        for score in (header.get("results") or {}).get("scores", [])
        if score.get("reducer") in (None, "mean") and not header.get("invalidated")
    }
    for sample in samples:
        metadata = sample.get("metadata") or {}
        output = sample.get("output") or {}
        model_names = dict.fromkeys(filter(None, [run["model"], output.get("model")]))
        common: Row = identify({"id": sample["id"]} | metadata, id_field, sample["id"]) | {
            "run": str(sample.get("epoch", 1)),
            "part": "" if id_field or "item_id" in metadata else task,
            "prompt_hash": _prompt_hash(sample),
            "target_hash": target_hash(sample.get("target"), sample.get("choices")),
            "model": configured(" as ".join(model_names), decoding),
            "is_stand_in": bool(output.get("fallback")),
            "remarks": _remarks(sample, status),
            **document(_resolved(sample, sample.get("input"))),
        }
        place = (("model", run["model"]), ("task", run["task"]))
        if sample.get("error") or sample.get("invalidation") or not sample.get("scores"):
            yield Record(**common, score=None, choices=place)
            continue
        for scorer, score in sample["scores"].items():
            parts = score["value"] if isinstance(score["value"], dict) else {"": score["value"]}
            for key, value in parts.items():
                metric = f"{scorer}.{key}" if key else scorer
                total = Total(task, means.get(key or scorer))
                grade = _GRADES.get(value, value) if isinstance(value, str) else value
                yield Record(
                    **common,
                    score=None if _is_void(score) else grade,
                    choices=(*place, ("metric", metric)),
                    total=total,
                )


def _is_void(score: Row) -> bool:
    """Earlier versions score a sample as wrong where the grading model gave no grade, and say so only in words."""
    return score.get("reason") in _VOID or str(score.get("explanation")).startswith("Grade not found in model output")


def _remarks(sample: Row, status: str) -> tuple[str, ...]:
    endings = {choice.get("stop_reason") for choice in (sample.get("output") or {}).get("choices") or ()}
    return remarks(
        (any(event.get("cache") == "read" for event in sample.get("events") or ()), CACHED),
        (status != "success", f"come from a run whose status is {status}"),
        (sample.get("invalidation"), "were invalidated"),
        (sample.get("limit") or endings & {"max_tokens", "model_length"}, "were cut off at a limit"),
        ("content_filter" in endings, "were stopped by a content filter"),
    )


def _resolved(sample: Row, content: Any) -> Any:
    """The texts in a string, in a message's parts or in a list of messages."""
    if isinstance(content, list):
        return [_resolved(sample, part.get("text") or part.get("image") or part.get("content")) for part in content]
    return (sample.get("attachments") or {}).get(str(content).removeprefix("attachment://"), content)


def _prompt_hash(sample: Row) -> str:
    """`input` comes before the solver's templates, so the messages before the first reply are what was sent."""
    messages = sample.get("messages") or ()
    sent = takewhile(lambda message: message["role"] != "assistant" or message.get("source") == "input", messages)
    texts = [[message["role"], _resolved(sample, message["content"])] for message in sent]
    return text_hash(json.dumps(texts)) if texts else ""
