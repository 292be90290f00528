"""EvalPlus: `*eval_results.json`. A task's samples are its runs."""

from collections.abc import Iterator
from pathlib import Path

from refcal_bayes.harness.records import Record, Row, identify, remarks

_VERDICTS = {"pass": 1, "success": 1, "fail": 0, "failed": 0, "timeout": 0, "timed out": 0}
_TIMED_OUT = "timed out, which counts as wrong but depends on the machine's load"


def recognises(row: Row) -> bool:
    return isinstance(row.get("eval"), dict) and ("hash" in row or "date" in row)


def read(rows: Iterator[Row], path: Path, id_field: str | None) -> Iterator[Record]:
    for log in rows:
        for task, samples in log["eval"].items():
            item = identify({"task_id": task}, id_field, task)
            for run, (base, plus) in enumerate(_statuses(samples), 1):
                for metric, tests in {"base": [base], "plus": [base, plus]}.items():
                    if not all(tests):
                        continue
                    unknown = [status for status in tests if status not in _VERDICTS]
                    timed_out = any(status.startswith("time") for status in tests)
                    yield Record(
                        **item,
                        score=unknown[0] if unknown else min(_VERDICTS[status] for status in tests),
                        choices=(("tests", metric),),
                        run=str(run),
                        remarks=remarks((timed_out, _TIMED_OUT)),
                        dataset=log.get("hash") or "",
                    )


def _statuses(samples: Row | list[Row]) -> list[tuple[str, str]]:
    if isinstance(samples, list):
        return [(sample["base_status"], sample.get("plus_status") or "") for sample in samples]
    plus = [status for status, _ in samples.get("plus") or ()] or [""] * len(samples["base"])  # up to version 0.2.0
    return [(base, extra) for (base, _), extra in zip(samples["base"], plus, strict=True)]
