"""From all that a condition's logs hold to one verdict a call, with what the user should know of them."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import pandas as pd

from refcal_bayes.errors import InputError, listed, unknown_name
from refcal_bayes.harness.records import Record, Total
from refcal_bayes.outcomes.values import binary_value

PARTIAL_CREDIT = {"wrong": 0.0, "right": 1.0, "missing": None}
_DEFAULTS = {"tests": "plus"}
_log = logging.getLogger("refcal_bayes")


def choose(records: list[Record], choices: Mapping[str, str], source: str) -> list[Record]:
    """Keep what was chosen. A record that has no say in a choice, such as an error, stays."""
    for key in dict.fromkeys(key for own in dict.fromkeys(record.choices for record in records) for key, _ in own):
        offered = [
            value for value in dict.fromkeys(dict(record.choices).get(key) for record in records) if value is not None
        ]
        wanted = choices.get(key, _DEFAULTS.get(key))
        # A numbered offer such as "2: label" also answers to either part.
        wanted = next((value for value in offered if wanted in value.split(": ", 1)), wanted)
        if wanted is None and len(offered) > 1:
            raise InputError(
                f"{source} has more than one {key}: {listed(offered, 20)}. Choose with --choose {key}=NAME."
            )
        if wanted is not None and wanted not in offered:
            raise InputError(f"{source}: {unknown_name(key, wanted, offered)} Use --choose {key}=NAME.")
        if wanted is not None:
            before = {record.item_id for record in records}
            records = [record for record in records if dict(record.choices).get(key, wanted) == wanted]
            if key in ("metric", "filter", "tests") and (lost := before - {record.item_id for record in records}):
                _log.warning("%s: %d items have no %s %r, and are left out.", source, len(lost), key, wanted)
    return records


def verdicts(records: list[Record], partial: str | None, source: str) -> list[Record]:
    """The records with a score of 1, 0 or None."""
    for message in _remarks(records):
        _log.warning("%s: %s.", source, message)
    judged = [record._replace(score=_verdict(record, partial, source)) for record in records]
    if not (scored := sum(record.score is not None for record in judged)):
        raise InputError(f"{source} has no scored call. Finish and score the run first.")
    if scored < len(judged):
        _log.warning(
            "%s: %d of %d calls have an error or no score, and stay missing.", source, len(judged) - scored, len(judged)
        )
    return judged


def _verdict(record: Record, partial: str | None, source: str) -> float | None:
    score = record.score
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
    for remark, times in Counter(record.remark for record in records if record.remark).items():
        yield f"{times} of {len(records)} calls {remark}"
    scored: dict[Total, list[Record]] = defaultdict(list)
    for record in records:
        if record.total and isinstance(record.score, int | float):
            scored[record.total].append(record)
    for total, own in scored.items():
        calls = pd.DataFrame(own, columns=list(Record._fields)).astype({"score": float})
        mean = (by_item := calls.groupby(["item_id", "condition", "identifier"])["score"].mean().dropna()).mean()
        if total.items not in (None, len(by_item)):
            yield f"the harness counts {total.items} items in {total.name}, but the log has {len(by_item)}"
        elif isinstance(total.mean, int | float) and abs(total.mean - mean) > 1e-4:
            yield f"the harness gives {total.mean:.4f} for {total.name}, but the log's items give {mean:.4f}"
