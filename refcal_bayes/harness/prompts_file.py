"""What the file of `make-references` knows of each call, and no log does."""

import logging
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import pandas as pd

from refcal_bayes.errors import InputError, chosen, listed
from refcal_bayes.files import json_lines
from refcal_bayes.outcomes.table import carried_fields

_KEY = ["item_id", "condition", "identifier"]
_NEEDED = ["item_id", "condition", "family", "applied", "prompt_hash"]
_log = logging.getLogger("refcal_bayes")


def with_prompts(table: pd.DataFrame, prompts: Path, keep: Sequence[str]) -> pd.DataFrame:
    """The harness's own hash stays where it has one, since it shows what was really sent."""
    rows = (row for _, row in json_lines(prompts))
    first = next(rows, {})
    carried = [*carried_fields(first), *(chosen("field of the prompts", keep, list(first)) if keep else ())]
    columns = list(dict.fromkeys([*_NEEDED, *carried]))
    made = pd.DataFrame([[row.get(name) for name in columns] for row in chain([first], rows)], columns=columns)
    key = [name for name in _KEY if name in made]
    if made[_NEEDED].isna().any(axis=None) or made[key].astype(str).duplicated().any():
        raise InputError(f"{prompts} is not a file of `make-references`: each row needs its own {listed(_NEEDED)}.")
    if "identifier" in key and (table["identifier"] == "").any():
        raise InputError("The prompts have two arms. Have the harness pass on `identifier`, or give --identifier.")

    known = table[key].merge(made.astype(dict.fromkeys(key, str)), how="left").set_axis(table.index)
    if len(strangers := known[known["family"].isna()]):
        raise InputError(
            f"{len(strangers):,} calls are not in {prompts}, first item {strangers['item_id'].iloc[0]!r} under "
            f"{strangers['condition'].iloc[0]!r}. Have the harness pass on item_id, or name its field with --id-field."
        )
    if absent := len(made.merge(table[key[1:]].drop_duplicates())) - len(known.drop_duplicates(key)):
        _log.warning("%d prompts of these conditions have no call in the logs, and stay missing.", absent)
    if not known["applied"].isin([0, 1]).all():
        raise InputError(f"{prompts} is not a file of `make-references`: `applied` must be 1 or 0.")
    if (table["prompt_hash"] != "").any():
        known = known.drop(columns="prompt_hash")
    return table.assign(**{str(name): own for name, own in known.astype({"applied": "Int8"}).items()})
