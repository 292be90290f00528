"""lm-evaluation-harness: `samples_<task>_<timestamp>.jsonl`, and the JSON array of versions before 0.4.3."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from refcal_bayes.files import json_lines, text_hash
from refcal_bayes.harness.records import Record, Total, identify
from refcal_bayes.harness.streams import values

_NAME = re.compile(r"samples_(.+)_(\d{4}-\d\d-\d\dT[\d:.-]+)\.jsonl(\.gz)?")
_NOT_METRICS = {
    "doc_id",
    "doc",
    "target",
    "arguments",
    "resps",
    "filtered_resps",
    "doc_hash",
    "prompt_hash",
    "target_hash",
}


def read_lines(path: Path, id_field: str | None) -> Iterator[Record]:
    return _records((row for _, row in json_lines(path)), path, id_field)


def read_array(path: Path, id_field: str | None) -> Iterator[Record]:
    return _records(values(path, "item"), path, id_field)


def _records(rows: Iterable[dict[str, Any]], path: Path, id_field: str | None) -> Iterator[Record]:
    named = _NAME.fullmatch(path.name)
    task, stamp = named.group(1, 2) if named else ("", "")
    beside = path.with_name(f"results_{stamp}.json")
    results = json.loads(beside.read_bytes()) if beside.is_file() else {}
    means, count = results.get("results", {}).get(task, {}), results.get("n-samples", {}).get(task, {}).get("effective")
    cached = "were made with a response cache, so repeats may be copies" * bool(
        results.get("config", {}).get("use_cache")
    )
    occurrences: Counter[object] = Counter()
    for row in rows:
        doc = row["doc"] if isinstance(row.get("doc"), dict) else {}
        identity = identify({"doc_id": row["doc_id"]} | doc, id_field, row["doc_id"])
        if task and not id_field and "item_id" not in doc:  # ids restart in each subtask
            identity["item_id"] = f"{task}::{identity['item_id']}"
        # Before 0.4.7 the rows of different filters differ only in their order.
        occurrences[row["doc_id"]] += 1
        kept = row.get("filter", str(occurrences[row["doc_id"]]))
        for metric in row.get("metrics") or [key for key in row if key not in _NOT_METRICS and key != "filter"]:
            yield Record(
                **identity,
                score=row.get(metric),
                choices=(("timestamp", stamp), ("metric", metric), ("filter", kept)),
                prompt_hash=_requests_hash(row.get("arguments")),
                total=Total(task, means.get(f"{metric},{kept}"), count),
                remark=cached,
            )


def _requests_hash(arguments: Any) -> str:
    """The harness's own hash leaves out the scored continuations, which an edit may change."""
    requests = [list(request.values()) for request in arguments.values()] if isinstance(arguments, dict) else arguments
    return (
        text_hash(json.dumps([[part for part in request if not isinstance(part, dict)] for request in requests]))
        if requests
        else ""
    )
