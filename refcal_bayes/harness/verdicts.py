"""From logged scores to verdicts, with what the user should know of them."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Any

from refcal_bayes.errors import InputError, listed
from refcal_bayes.harness.records import Record, Total
from refcal_bayes.outcomes.values import binary_value

PARTIAL_CREDIT = {"wrong": 0.0, "right": 1.0, "missing": None}
KEEP, MISSING = DOUBTFUL_CALLS = ("keep", "missing")
_log = logging.getLogger("refcal_bayes")


def verdicts(records: list[Record], partial: str | None, errors: str | None, source: str) -> list[Record]:
    """The records with a score of 1, 0 or None."""
    for message in _remarks(records):
        _log.warning("%s: %s.", source, message)
    judged = [record._replace(score=_verdict(record, partial, source)) for record in records]
    if both := [record for record in judged if record.error and record.score is not None]:
        if errors is None:
            raise InputError(
                f"{source}: {len(both):,} calls have both a verdict and an error, such as "
                f"{listed(dict.fromkeys(record.error for record in both), 3)}. If the error is the answer's, as from a "
                "failed test, pass --errors keep. If the call itself failed, pass --errors missing."
            )
        judged = [record._replace(score=None) if record.error and errors == MISSING else record for record in judged]
    scored = sum(record.score is not None for record in judged)
    if not scored:
        raise InputError(f"{source} has no scored call. Finish and score the run first.")
    if scored < len(judged):
        _log.warning(
            "%s: %d of %d calls have an error or no score, and stay missing.", source, len(judged) - scored, len(judged)
        )
    return judged


def _verdict(record: Record, partial: str | None, source: str) -> float | None:
    score = record.score
    if isinstance(score, str) and re.fullmatch(r"\s*0?[.,][0-9]+\s*", score):
        score = float(score.replace(",", "."))
    if isinstance(score, float) and 0 < score < 1:
        if partial is None:
            raise InputError(
                f"{source}: item {record.item_id!r} has the score {score:g}. Say what that is with --partial."
            )
        return PARTIAL_CREDIT[partial]
    try:
        return binary_value(str(score))
    except ValueError:
        raise InputError(
            f"{source}: item {record.item_id!r} has the score {score!r:.60}, which is not 1 or 0."
        ) from None


def _remarks(records: list[Record]) -> Iterator[str]:
    for remark, times in Counter(remark for record in records for remark in record.remarks).items():
        yield f"{times} of {len(records)} calls {remark}"
    scored: dict[Total, dict[Any, list[float]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        if record.total and isinstance(record.score, int | float) and 0 <= record.score <= 1:
            scored[record.total][record.item_id, record.condition, record.stated].append(record.score)
    for total, by_item in scored.items():
        mean = fmean(map(fmean, by_item.values()))
        if total.items not in (None, len(by_item)):
            yield f"the harness counts {total.items} items in {total.name}, but the log has {len(by_item)}"
        elif isinstance(total.mean, int | float) and abs(total.mean - mean) > 1e-4:
            yield f"the harness gives {total.mean:.4f} for {total.name}, but the log's items give {mean:.4f}"
