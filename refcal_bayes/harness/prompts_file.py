"""What the file of `make-references` knows of each call."""

import logging
from collections.abc import Collection, Sequence
from itertools import chain
from pathlib import Path

import pandas as pd

from refcal_bayes.errors import InputError, chosen, listed
from refcal_bayes.files import json_lines
from refcal_bayes.harness.design import with_column
from refcal_bayes.harness.records import ANSWER_FIELDS, target_hash
from refcal_bayes.outcomes.table import BASELINE, PROMPT_FIELDS, carried_fields

_KEY = ["item_id", "condition", "identifier"]
_log = logging.getLogger("refcal_bayes")


def with_prompts(calls: pd.DataFrame, prompts: Path, keep: Sequence[str], told: Collection[str]) -> pd.DataFrame:
    """The harness's own hash stays where it has one, since it shows what was really sent. So do the `told` families."""
    made = _read(prompts, keep)
    key = [name for name in _KEY if name in made]
    if "identifier" in key and ("identifier" not in calls or (calls["identifier"] == "").any()):
        raise InputError("The prompts have two arms. Have the harness pass on `identifier`, or give --identifier.")
    known = calls[key].merge(made, how="left").set_axis(calls.index)
    if len(unmatched := known[known["family"].isna()]):
        raise InputError(
            f"{len(unmatched):,} calls are not in {prompts}, first item {unmatched['item_id'].iloc[0]!r} under "
            f"{unmatched['condition'].iloc[0]!r}. Have the harness pass on item_id, or name its field with --id-field."
        )
    expected = made.merge(calls[key[1:]].drop_duplicates())
    if absent := len(expected) - len(known.drop_duplicates(key)):
        _log.warning("%d prompts of these conditions have no call in the logs, and stay missing.", absent)
    known["family"] = known["family"].mask(known["condition"].isin(told), "")
    if (calls["prompt_hash"] != "").any():
        known = known.drop(columns="prompt_hash")
    calls = calls.assign(has_own_target=known.pop("has_own_target").astype(bool))
    for name in known.columns.drop(key):
        calls = with_column(calls, name, known[name], str(prompts))
    return calls


def _read(prompts: Path, keep: Sequence[str]) -> pd.DataFrame:
    rows = (row for _, row in json_lines(prompts))
    first = next(rows, {})
    kept = chosen("field of the prompts", keep, list(first)) if keep else ()
    names = list(dict.fromkeys([*PROMPT_FIELDS, *carried_fields(first), *kept]))
    cells = [[*(_as_text(row.get(name)) for name in names), _answer(row)] for row in chain([first], rows)]
    made = pd.DataFrame(cells, columns=[*names, "has_own_target"])
    key = [name for name in _KEY if name in made]
    if (made[list(PROMPT_FIELDS)] == "").any(axis=None) or made.duplicated(key).any():
        raise InputError(
            f"{prompts} is not a file of `make-references`: each row needs its own {listed(PROMPT_FIELDS)}."
        )
    original = made["has_own_target"].where(made["family"] == BASELINE)
    original = original.groupby([made[name] for name in key if name != "condition"]).transform("first")
    return made.assign(has_own_target=original.notna() & (made["has_own_target"] != original))


def _as_text(value: object) -> str:
    return "" if value is None else str(value)


def _answer(row: dict[str, object]) -> str:
    return target_hash([row.get(name) for name in ANSWER_FIELDS])
