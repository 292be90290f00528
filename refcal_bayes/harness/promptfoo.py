"""promptfoo: the JSON output, in all three of its layouts."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from refcal_bayes.files import text_hash
from refcal_bayes.harness.records import Record, identify
from refcal_bayes.harness.streams import first, values

_ASSERTION, _ERROR = 1, 2


def read(path: Path, id_field: str | None) -> Iterator[Record]:
    results = chain(values(path, "results.results.item"), values(path, "results.item"))
    rows = sorted((_essentials(row, id_field) for row in results), key=lambda row: row["order"])
    stats = first(path, "results.stats") or first(path, "stats") or {}
    logged = sum(row["fields"]["score"] == 1 for row in rows)
    mismatch = f"come from a file with {logged} successes, whose own total is {stats.get('successes')}"

    # Each repeat of a test is a fresh test, so its runs are numbered in order.
    prompts = _prompts_in_order(path, rows)
    runs: Counter[tuple[str, ...]] = Counter()
    for row in rows:
        fields = row["fields"]
        runs[key := (row["provider"], row["prompt"], fields["item_id"], fields["condition"], fields["identifier"])] += 1
        choices = (
            ("provider", row["provider"]),
            ("prompt", f"{prompts.index(row['prompt']) + 1}: {row['prompt'][:60]}"),
        )
        if stats.get("successes", logged) != logged:
            fields = fields | {"remark": mismatch}
        yield Record(**fields, choices=choices, run=str(runs[key]))


def _prompts_in_order(path: Path, rows: list[dict[str, Any]]) -> list[str]:
    """Old rows have no index and come in the order of finishing, but the table's head has the configured order."""
    head = first(path, "table.head.prompts") or first(path, "results.table.head.prompts") or []
    configured = [entry if isinstance(entry, str) else entry.get("label") or entry.get("display") for entry in head]
    seen = dict.fromkeys(row["prompt"] for row in sorted(rows, key=lambda row: row["order"][::-1]))
    return [label for label in dict.fromkeys([*configured, *seen]) if label in seen]


def _essentials(row: dict[str, Any], id_field: str | None) -> dict[str, Any]:
    """Responses are dropped at once, which keeps a large file small in memory."""
    prompt, provider, grading = row["prompt"], row.get("provider") or {}, row.get("gradingResult")
    variables, reason = row.get("vars") or {}, row.get("failureReason")
    errored = reason == _ERROR or (reason != _ASSERTION and not row["success"] and not grading)
    remarks = [
        "were read from a response cache, so repeats may be copies" * bool((row.get("response") or {}).get("cached")),
        "have no assertions, and so always pass" * ((grading or {}).get("reason") == "No assertions"),
    ]
    test = json.dumps([variables, (row.get("testCase") or {}).get("assert")], sort_keys=True)
    fields = identify(variables, id_field, text_hash(test)) | {
        "score": None if errored else int(row["success"]),
        "prompt_hash": text_hash(prompt["raw"]),
        "remark": "; they ".join(filter(None, remarks)),
    }
    return {
        "order": (row.get("testIdx", 0), row.get("promptIdx", 0)),
        "provider": provider.get("label") or provider.get("id") or "",
        "prompt": prompt.get("label") or prompt.get("display") or "",
        "fields": fields,
    }
