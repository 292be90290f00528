"""EvalPlus: `*eval_results.json`. A task's samples are its runs."""

from collections.abc import Iterator
from pathlib import Path

from refcal_bayes.harness.records import Record
from refcal_bayes.harness.streams import entries, first

_VERDICTS = {"pass": 1, "success": 1, "fail": 0, "failed": 0, "timeout": 0, "timed out": 0}
_TIMED_OUT = "timed out, which counts as wrong but depends on the machine's load"


def read(path: Path, id_field: str | None) -> Iterator[Record]:
    dataset = first(path, "hash") or ""
    for task, samples in entries(path, "eval"):
        if isinstance(samples, dict):  # up to version 0.2.0
            plus = [status for status, _ in samples.get("plus") or ()] or [None] * len(samples["base"])
            statuses = [(base, extra) for (base, _), extra in zip(samples["base"], plus, strict=True)]
        else:
            statuses = [(sample["base_status"], sample.get("plus_status")) for sample in samples]
        for run, (base, plus_status) in enumerate(statuses, 1):
            for metric, tests in {"base": [base], "plus": [base, plus_status]}.items():
                if all(tests):
                    unknown = [status for status in tests if status not in _VERDICTS]
                    score = unknown[0] if unknown else min(_VERDICTS[status] for status in tests)
                    remark = _TIMED_OUT * any(status.startswith("time") for status in tests)
                    yield Record(task, score, (("tests", metric),), str(run), remark=remark, dataset=dataset)
