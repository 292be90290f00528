"""promptfoo: the JSON output in all three of its layouts, and the JSONL output."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from refcal_bayes.errors import InputError
from refcal_bayes.files import text_hash
from refcal_bayes.harness.records import CACHED, Record, Row, configured, document, identify, remarks, target_hash

_ASSERTION, _ERROR = 1, 2
_STRIPPED = "[prompt stripped]"


class _Call(NamedTuple):
    test: int
    column: int  # one for each provider and prompt
    provider: str
    prompt: tuple[str, str]  # its label, and the id of its template
    passed: bool
    record: Record


def recognises(row: Row) -> bool:
    results = _body(row).get("results")
    return "promptIdx" in row or (isinstance(results, list) and any(_is_result(result) for result in results[:1]))


def _is_result(row: object) -> bool:
    return isinstance(row, dict) and "prompt" in row and "success" in row


def _body(log: Row) -> Row:
    return log["results"] if isinstance(log.get("results"), dict) else log


def read(rows: Iterator[Row], path: Path, id_field: str | None) -> Iterator[Record]:
    first = next(rows)
    body: Row = {"results": chain([first], rows)} if "promptIdx" in first else _body(first)
    calls = sorted((_call(row, id_field) for row in body["results"]), key=lambda call: call[:2])
    passed = sum(call.passed for call in calls)
    total = (body.get("stats") or {}).get("successes")
    mismatch = remarks((total not in (None, passed), f"come from a file with {passed} successes, not its own {total}"))
    prompts = _prompts_in_order(body, calls)
    providers = _providers(calls)
    by_column = [providers[key] for key in sorted(providers, key=lambda key: key[2])]
    settings = _settings(first, list(dict.fromkeys(by_column)))

    # Each repeat of a test is a fresh test, so its runs are numbered in order.
    runs: Counter[object] = Counter()
    for call in calls:
        record = call.record
        provider = providers[call.provider, call.prompt, call.column]
        key = (provider, call.prompt, record.item_id, record.condition, record.stated)
        runs[key] += 1
        yield record._replace(
            choices=(("provider", provider), ("prompt", f"{prompts.index(call.prompt) + 1}: {call.prompt[0][:60]}")),
            run=str(runs[key]),
            model=configured(provider, settings.get(provider, {})),
            remarks=record.remarks + mismatch,
        )


def _providers(calls: list[_Call]) -> dict[tuple[str, tuple[str, str], int], str]:
    """Two configurations of a provider have one name, and only their columns tell them apart. They are numbered."""
    columns_of = defaultdict(set)
    for call in calls:
        columns_of[call.provider, call.prompt].add(call.column)
    names = {}
    for (provider, prompt), columns in columns_of.items():
        for number, column in enumerate(sorted(columns), 1):
            prefix = f"{number}: " if len(columns) > 1 else ""
            names[provider, prompt, column] = prefix + provider
    return names


def _settings(log: Row, providers: list[str]) -> dict[str, Row]:
    """The columns come in the order of the configuration's providers."""
    listed = (log.get("config") or {}).get("providers")
    if not isinstance(listed, list) or len(listed) != len(providers):
        return {}
    return {
        name: entry.get("config") or {}
        for name, entry in zip(providers, listed, strict=True)
        if isinstance(entry, dict)
    }


def _prompts_in_order(body: Row, calls: list[_Call]) -> list[tuple[str, str]]:
    """Old rows have no index and come in the order of finishing, but the table's head has the configured order."""
    head = ((body.get("table") or {}).get("head") or {}).get("prompts") or []
    labels = [entry if isinstance(entry, str) else entry.get("label") or entry.get("display") for entry in head]
    seen = dict.fromkeys(call.prompt for call in sorted(calls, key=lambda call: (call.column, call.test)))
    return sorted(seen, key=lambda prompt: labels.index(prompt[0]) if prompt[0] in labels else len(labels))


def _call(row: Row, id_field: str | None) -> _Call:
    prompt = row["prompt"]
    provider = row.get("provider") or {}
    grading = row.get("gradingResult") or {}
    test = row.get("testCase") or {}
    variables = row.get("vars") or {}
    response = row.get("response") or {}
    fields = (test.get("metadata") or {}) | variables
    if not (variables or id_field or "item_id" in fields) and prompt["raw"] != prompt.get("label") and test:
        raise InputError("Its tests have no vars to tell them apart. Name a field of their metadata with --id-field.")
    record = Record(
        **identify(fields, id_field, text_hash(json.dumps([variables, test.get("assert")], sort_keys=True))),
        score=None if _has_no_verdict(row, grading) else int(row["success"]),
        prompt_hash="" if prompt["raw"] == _STRIPPED else text_hash(prompt["raw"]),
        target_hash=target_hash([assertion.get("value") for assertion in test.get("assert") or ()]),
        remarks=remarks(
            (response.get("cached"), CACHED),
            (grading.get("reason") == "No assertions", "have no assertions, and so always pass"),
            (response.get("finishReason") == "length", "were cut off at a limit"),
            (response.get("finishReason") == "content_filter", "were stopped by a content filter"),
        ),
        **({} if "item_id" in fields else document(variables)),
    )
    return _Call(
        row.get("testIdx", 0),
        row.get("promptIdx", 0),
        provider.get("label") or provider.get("id") or "",
        (prompt.get("label") or prompt.get("display") or "", row.get("promptId") or ""),
        bool(row["success"]),
        record,
    )


def _has_no_verdict(row: Row, grading: Row) -> bool:
    """`error` is also filled where an assertion failed, and a grader's outage is logged as one that did."""
    reason = row.get("failureReason")
    if row["success"]:
        return bool(reason == _ERROR)
    return reason == _ERROR or (reason != _ASSERTION and not grading) or _grader_failed([grading])


def _grader_failed(results: Iterable[Row]) -> bool:
    return any(
        (result.get("metadata") or {}).get("graderError") or _grader_failed(result.get("componentResults") or ())
        for result in results
    )
