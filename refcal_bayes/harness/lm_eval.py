"""lm-evaluation-harness: `samples_<task>_<timestamp>.jsonl`, and the JSON array of versions before 0.4.3."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from refcal_bayes.files import text_hash
from refcal_bayes.harness.records import Record, Row, Total, configured, document, identify, remarks, target_hash
from refcal_bayes.harness.streams import json_value

_NAME = re.compile(r"samples_(.+)_(\d{4}-\d\d-\d\dT[\d:.-]+)\.jsonl(\.gz)?")
_NOT_METRICS = {
    *("doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter"),
    *("doc_hash", "prompt_hash", "target_hash"),
}
_OF_THE_MODEL = ("pretrained", "model", "path", "engine", "peft", "delta", "revision")
_CACHED = "were made with a response cache, so repeats may be copies"
_EMPTY = "have an empty reply, which the harness also logs where an API gave none"


def recognises(row: Row) -> bool:
    return "doc_id" in row and ("correct" not in row or "resps" in row)


def read(rows: Iterator[Row], path: Path, id_field: str | None) -> Iterator[Record]:
    named = _NAME.fullmatch(path.name)
    task, stamp = named.group(1, 2) if named else ("", "")
    results = _results(path, stamp)
    means = results.get("results", {}).get(task, {})
    count = results.get("n-samples", {}).get(task, {}).get("effective")
    shots = results.get("n-shot", {}).get(task)
    may_have_examples = shots != 0
    config = results.get("config", {})
    model = _model(config)
    model_choice = (("model", model),) if model else ()
    settings = _pairs(config.get("gen_kwargs")) | {"shots": shots or None}
    occurrences: Counter[object] = Counter()
    for row in rows:
        doc = row["doc"] if isinstance(row.get("doc"), dict) else {}
        requests = _requests(row.get("arguments"))
        common = identify({"doc_id": row["doc_id"]} | doc, id_field, row["doc_id"])
        if task and not id_field and "item_id" not in doc:  # ids restart in each subtask
            common["item_id"] = f"{task}::{common['item_id']}"
        common |= {
            "part": task if "item_id" not in doc and id_field in (None, "doc_id") else "",
            # The harness's own hash leaves out the scored continuations, which an edit may change.
            "prompt_hash": text_hash(json.dumps(requests)) if requests else "",
            "examples_hash": _examples_hash(doc, requests) if may_have_examples and common["condition"] else "",
            "target_hash": target_hash(row.get("target"), doc.get("choices") or doc.get("options")),
            "model": configured(model, settings | _decoding(row.get("arguments"))),
            "remarks": remarks((config.get("use_cache"), _CACHED), (row.get("resps") == [[""]], _EMPTY)),
            **({} if common["condition"] else document(doc)),
        }
        # Before 0.4.7 the rows of different filters differ only in their order.
        occurrences[row["doc_id"]] += 1
        filter_name = row.get("filter", str(occurrences[row["doc_id"]]))
        for metric in row.get("metrics") or [key for key in row if key not in _NOT_METRICS]:
            choices = (*model_choice, ("task", task), ("timestamp", stamp), ("metric", metric), ("filter", filter_name))
            score = None if metric == "bypass" else row.get(metric)  # --predict_only scores nothing
            total = Total(task, means.get(f"{metric},{filter_name}"), count)
            yield Record(**common, score=score, choices=choices, total=total)


def _results(samples: Path, stamp: str) -> Row:
    """Only the timestamp finds them, since they are named after --output_path where that ends in .json."""
    file = next(samples.parent.glob(f"*_{stamp}.json"), None) if stamp else None
    return json_value(file) if file else {}


def _model(config: Row) -> str:
    """The results' own `model_name` is random where the arguments name none, and leaves out the revision."""
    arguments = _pairs(config.get("model_args"))
    names = [str(arguments[key]) for key in _OF_THE_MODEL if arguments.get(key) not in (None, "main")]
    return " ".join(names) or config.get("model") or ""


def _pairs(arguments: Row | str | None) -> Row:
    """Older versions log them as they were typed."""
    if isinstance(arguments, str):
        return dict(pair.strip().split("=", 1) for pair in arguments.split(",") if "=" in pair)
    return arguments or {}


def _decoding(arguments: Any) -> Row:
    """A task's own settings are in each of its requests."""
    requests = arguments.values() if isinstance(arguments, dict) else arguments or ()
    first = next(iter(requests), ())
    parts = first.values() if isinstance(first, dict) else first
    return next((part for part in parts if isinstance(part, dict)), {})


def _requests(arguments: Any) -> list[list[Any]]:
    requests = [request.values() for request in arguments.values()] if isinstance(arguments, dict) else arguments
    return [[part for part in request if not isinstance(part, dict)] for request in requests or ()]


def _examples_hash(doc: Row, requests: list[list[Any]]) -> str:
    """Of all that was sent before the prompt of `make-references`, but for the formats' wrappers."""
    sent = str(requests[0][0]) if requests else ""
    prompt = str(doc.get("prompt", "")).strip()
    before, found, _ = sent.rpartition(prompt or "\0")
    return text_hash("".join(before.split())) if found else ""
