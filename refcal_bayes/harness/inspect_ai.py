"""Inspect: `.eval` archives and `.json` logs. Epochs are runs."""

import json
import sys
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

from refcal_bayes.files import text_hash
from refcal_bayes.harness.records import Record, Total, identify
from refcal_bayes.harness.streams import entries, values

if sys.version_info >= (3, 14):
    from zipfile import BadZipFile, ZipFile
else:  # the standard library cannot yet read members compressed with Zstandard
    from backports.zstd.zipfile import BadZipFile, ZipFile

__all__ = ["BadZipFile", "read_archive", "read_json"]

_GRADES = {"C": 1, "I": 0, "N": 0, "P": 0.5}


def read_archive(path: Path, id_field: str | None) -> Iterator[Record]:
    with ZipFile(path) as archive:
        names = dict.fromkeys(archive.namelist())  # a name can recur, and reading it gives the last
        header = json.loads(archive.read("header.json" if "header.json" in names else "_journal/start.json"))
        samples = (
            json.loads(archive.read(name)) for name in names if name.startswith("samples/") and name.endswith(".json")
        )
        yield from _records(header, samples, id_field)


def read_json(path: Path, id_field: str | None) -> Iterator[Record]:
    header: dict[str, Any] = {}
    for key, value in entries(path, ""):
        header[key] = value
        if key == "stats":  # the samples come after it
            break
    return _records(header, values(path, "samples.item"), id_field)


def _records(header: dict[str, Any], samples: Iterable[dict[str, Any]], id_field: str | None) -> Iterator[Record]:
    status, run = header.get("status", "unfinished"), header["eval"]
    means = {
        score["name"]: (score["metrics"].get("accuracy") or {}).get("value")
        for score in (header.get("results") or {}).get("scores", [])
        if score.get("reducer") in (None, "mean")
    }
    for sample in samples:
        cached = any(event.get("cache") == "read" for event in sample.get("events") or ())
        remark = f"come from a run whose status is {status}" * (status != "success")
        common: dict[str, Any] = identify(sample.get("metadata") or {}, id_field, sample["id"]) | {
            "run": str(sample.get("epoch", 1)),
            "prompt_hash": _prompt_hash(sample),
            "remark": "were read from a response cache, so repeats may be copies" if cached else remark,
        }
        place = (("model", run["model"]), ("task", run["task"]))
        if sample.get("error") or not sample.get("scores"):
            yield Record(**common, score=None, choices=place)
            continue
        for scorer, score in sample["scores"].items():
            parts = score["value"] if isinstance(score["value"], dict) else {"": score["value"]}
            for key, value in parts.items():
                metric, total = f"{scorer}.{key}" if key else scorer, Total(run["task"], means.get(key or scorer))
                grade = _GRADES.get(value, value) if isinstance(value, str) else value
                yield Record(**common, score=grade, choices=(*place, ("metric", metric)), total=total)


def _prompt_hash(sample: dict[str, Any]) -> str:
    """`input` comes before the solver's templates, so the messages before the first reply are what was sent."""

    def resolved(content: Any) -> Any:
        if isinstance(content, list):
            return [resolved(part.get("text") or part.get("image")) for part in content]
        return (sample.get("attachments") or {}).get(str(content).removeprefix("attachment://"), content)

    messages = sample.get("messages") or ()
    sent = list(takewhile(lambda message: message["role"] != "assistant" or message.get("source") == "input", messages))
    return text_hash(json.dumps([[message["role"], resolved(message["content"])] for message in sent])) if sent else ""
