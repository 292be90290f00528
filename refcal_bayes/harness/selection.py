"""From all that a condition's logs hold to the records that the user means."""

import logging
from collections.abc import Mapping
from typing import Any

from refcal_bayes.errors import InputError, chosen, listed, unknown_name
from refcal_bayes.harness.helm import PERTURBATION, UNPERTURBED
from refcal_bayes.harness.records import Record
from refcal_bayes.outcomes.table import BASELINE, REPEAT

_DEFAULTS = {"tests": "plus"}
_OF_PARTS = ("task", "timestamp", "model")  # several of these need a choice only if they hold the same calls
_log = logging.getLogger("refcal_bayes")


def offers(records: list[Record]) -> dict[str, list[str]]:
    found: dict[str, dict[str, None]] = {}
    for choices in dict.fromkeys(record.choices for record in records):
        for key, value in choices:
            found.setdefault(key, {})[value] = None
    return {key: list(values) for key, values in found.items()}


def choose(records: list[Record], choices: Mapping[str, str], family: str, source: str) -> list[Record]:
    """Keep what was chosen. A record that has no say in a choice, such as an error, stays."""
    for key in sorted(offers(records), key=lambda key: key not in choices):  # a choice may settle the others
        offered = offers(records).get(key, [])
        wanted = choices.get(key) or _default(key, offered, family, source)
        if wanted is None:
            if len(offered) > 1 and (key not in _OF_PARTS or _overlap(records, key)):
                raise InputError(
                    f"{source} has more than one {key}: {listed(offered, 20)}. Choose with --choose {key}=NAME."
                )
            continue
        # An offer such as "2: label" also answers to either part.
        meant = [wanted] if wanted in offered else [offer for offer in offered if wanted in offer.split(": ", 1)]
        if len(meant) != 1:
            what = f"single {key}" if meant else key
            raise InputError(f"{source}: {unknown_name(what, wanted, offered)} Use --choose.")
        before = {record.item_id for record in records}
        records = [record for record in records if dict(record.choices).get(key, meant[0]) == meant[0]]
        if key in ("metric", "filter", "tests") and (lost := before - {record.item_id for record in records}):
            _log.warning("%s: %d items have no %s %r, and are left out.", source, len(lost), key, wanted)
    return records


def _default(key: str, offered: list[str], family: str, source: str) -> str | None:
    """Of a run with originals and perturbed instances, a baseline means the former and an edit the latter."""
    if key != PERTURBATION:
        return _DEFAULTS.get(key)
    if family in (BASELINE, REPEAT):
        return UNPERTURBED
    if len(edits := [name for name in offered if name != UNPERTURBED]) != 1:
        return None
    _log.warning("%s: its instances under %r are taken, and not the originals.", source, edits[0])
    return edits[0]


def _overlap(records: list[Record], key: str) -> bool:
    """Some call is there under two values of this key."""
    seen: dict[Any, str | None] = {}
    for record in records:
        call = (record.part, record.item_id, record.condition, record.stated)
        choice = dict(record.choices).get(key)
        if seen.setdefault(call, choice) != choice:
            return True
    return False


def as_condition(records: list[Record], condition: str, source: str) -> list[Record]:
    """A log that names its conditions is believed."""
    logged = list(dict.fromkeys(record.condition for record in records))
    if "" in logged and (not condition or set(logged) - {"", condition}):
        advice = "Fill it in." if len(logged) > 1 else f"Write CONDITION={source}."
        raise InputError(f"{source} does not say which condition all its calls are from. {advice}")
    if not condition:
        return records
    if len(logged) == 1 and logged[0] not in ("", condition):
        raise InputError(
            f"{source} is given as {condition!r}, but its rows say {logged[0]!r}. "
            "Give the log that you meant, or leave out CONDITION= to go by the rows."
        )
    if logged and "" not in logged:
        chosen(f"condition in {source} called", condition, logged)
    return [record._replace(condition=condition) for record in records if record.condition in ("", condition)]
