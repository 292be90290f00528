"""Adds rows to an outcomes table on disk, without losing any that are there."""

from pathlib import Path

import pandas as pd
from filelock import FileLock

from refcal_bayes.errors import InputError, listed
from refcal_bayes.files import replacing, require_csv, staging, unescaped, write_csv
from refcal_bayes.outcomes.cleaning import clean_table
from refcal_bayes.outcomes.reading import read_table
from refcal_bayes.outcomes.table import BASELINE, heading
from refcal_bayes.outcomes.values import binary_value

COLUMNS = ["model", "benchmark", "item_id", "condition", "family", "correct", "applied", "prompt_hash", "run"]
_KEY = ["model", "benchmark", "item_id", "condition", "run"]


def validate(table: pd.DataFrame) -> None:
    """Conditions may be collected before their baseline, and are checked once it is there."""
    if (table["family"] == BASELINE).any():
        clean_table(table)


def add_to_table(new: pd.DataFrame, path: Path, replace: bool) -> None:
    require_csv(path)
    new = new.astype("string").fillna("").astype(object)
    with staging(path.parent), FileLock(path.with_name(f".{path.name}.lock")):
        old = _existing(path, list(new.columns)) if path.exists() else new[:0].rename_axis("index")
        key = [*_KEY, *old.columns.intersection(["identifier"])]
        new = new.reindex(columns=new.columns.union(key, sort=False), fill_value="")
        both = old.reset_index().merge(new, on=key, suffixes=("", "_new"))
        same_hash = (both["prompt_hash"] == both["prompt_hash_new"]) | (
            both[["prompt_hash", "prompt_hash_new"]] == ""
        ).any(axis=1)
        differ = both[(both["correct"] != both["correct_new"]) | ~same_hash]
        if len(differ) and not replace:
            raise InputError(
                f"{len(differ):,} calls are already in {path} with another outcome or prompt, first item "
                f"{differ['item_id'].iloc[0]!r} under {differ['condition'].iloc[0]!r}. Pass --replace to overwrite."
            )
        merged, fresh = old.copy(), new.set_index(key)
        updates = fresh.loc[pd.MultiIndex.from_frame(both[key])].set_axis(pd.Index(both["index"]))
        merged.update(updates.mask((updates == "") & (updates.columns != "correct")))
        merged = pd.concat([merged, new[~fresh.index.isin(old.set_index(key).index)]], ignore_index=True).fillna("")
        if merged.equals(old.reset_index(drop=True)):
            return
        validate(merged.set_axis(merged.index + 2))
        with replacing(path) as whole:
            write_csv(merged, whole)


def _existing(path: Path, columns: list[str]) -> pd.DataFrame:
    """The table as text, with any columns of the user's own."""
    table = read_table(path).map(lambda text: unescaped(str(text).strip()))
    table = table.rename(columns=lambda name: heading(name) if heading(name) in (*columns, "identifier") else name)
    if table.columns.has_duplicates:
        raise InputError(f"{path} has the column {listed(table.columns[table.columns.duplicated()])} twice.")
    if lacking := {"model", "benchmark", "condition", "correct"} - set(table.columns):
        raise InputError(f"{path} has no column {listed(sorted(lacking))}, so nothing can be added to it.")
    table = table[(table != "").any(axis="columns")].assign(**{name: "" for name in columns if name not in table})
    try:
        spelling = {
            text: "" if (value := binary_value(text)) is None else f"{value:g}" for text in table["correct"].unique()
        }
    except ValueError as error:
        raise InputError(f"{path}, column `correct`: found {error}. Write 1 or 0, or leave it empty.") from error
    return (
        table.assign(correct=table["correct"].map(spelling), run=table["run"].replace("", "1"))
        .astype(object)
        .rename_axis("index")
    )
