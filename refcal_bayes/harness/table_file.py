"""Adds rows to an outcomes table on disk, without losing any that are there."""

from pathlib import Path

import pandas as pd
from filelock import FileLock

from refcal_bayes.errors import InputError, listed
from refcal_bayes.files import replacing, require_csv, staging
from refcal_bayes.harness.identity import refuse_other_items, refuse_strangers
from refcal_bayes.harness.sheet import Sheet, read_sheet
from refcal_bayes.outcomes.cleaning import clean_table
from refcal_bayes.outcomes.copies import telling_apart
from refcal_bayes.outcomes.layout import Layout
from refcal_bayes.outcomes.table import ARMS, BASELINE, OUR_FEATURES, PROVENANCE, family_of_name, heading
from refcal_bayes.outcomes.values import as_text, mean_the_same

COLUMNS = ["model", "benchmark", "item_id", "condition", "family", "correct", "applied", "prompt_hash", "run"]
_KEY = ["model", "benchmark", "item_id", "condition", "run"]
_OF_THE_PROMPT = ["applied", "prompt_hash", *PROVENANCE, *OUR_FEATURES]


def validate(table: pd.DataFrame, arms: list[str]) -> None:
    """Conditions may be collected before their baseline, and are checked once it is there. So may a whole arm."""
    is_baseline = _families(table) == BASELINE
    arms = [name for name in arms if table[name].nunique() > 1]
    has_baseline = is_baseline.groupby([table[name] for name in arms]).transform("any") if arms else is_baseline.any()
    if len(rows := table[pd.Series(has_baseline, table.index)]):
        clean_table(rows, Layout(factors=arms or None))


def _families(table: pd.DataFrame) -> pd.Series:
    by_name = table["condition"].map({name: family_of_name(name) for name in table["condition"].unique()})
    return table["family"].str.casefold().mask(table["family"] == "", by_name)


def add_to_table(new: pd.DataFrame, path: Path, arms: list[str], replace: bool) -> None:
    """`arms` are the further columns that tell the new calls apart from others."""
    require_csv(path)
    new = pd.DataFrame({name: as_text(column) for name, column in new.items()}).astype(object)
    home = path.resolve() if path.is_symlink() else path
    with staging(home.parent), FileLock(home.with_name(f".{home.name}.lock")):
        sheet = read_sheet(path)
        old = _as_understood(sheet, path, new)
        _refuse_hidden_arms(old, new, arms, path)
        _refuse_renamed_items(old, new, path)
        merged = _merged(old, new, [*_KEY, *arms], path, replace)
        changes = merged.where(merged != old.reindex(merged.index, fill_value="")).dropna(how="all")
        if changes.empty:
            return
        _check(merged, new, arms, first_row=len(sheet.notes.splitlines()) + 2)
        added = [name for name in merged.columns[len(sheet.header) :] if not sheet.header or _says_more(merged[name])]
        changes = changes[[*merged.columns[: len(sheet.header)], *added]]
        try:
            content = sheet.with_changes(changes.set_axis(range(changes.shape[1]), axis="columns"), added)
        except UnicodeError as error:
            raise InputError(f"The encoding of {path} cannot hold the new names. Save it as UTF-8 first.") from error
        with replacing(path) as whole:
            whole.write_bytes(content)


def _says_more(column: pd.Series) -> bool:
    return not column.isin(["", "1"] if column.name == "run" else [""]).all()


def _as_understood(sheet: Sheet, path: Path, new: pd.DataFrame) -> pd.DataFrame:
    """Every row and column of the sheet in its place, and then the columns that only the new rows have."""
    names = pd.Index([heading(name) for name in sheet.header], dtype=object)
    if len(twice := names[names.duplicated() & names.isin([*new.columns, *ARMS])]):
        raise InputError(f"{path} has the column {listed(twice)} twice.")
    if len(names) and (lacking := {*_KEY[:-1], "correct"} - set(names)):
        raise InputError(f"{path} has no column {listed(sorted(lacking))}, so nothing can be added to it.")
    cells, is_again = sheet.cells, names.duplicated()
    table = pd.DataFrame({name + f" {at}" * int(is_again[at]): as_text(cells[at]) for at, name in enumerate(names)})
    table = table.assign(**{name: "" for name in new.columns if name not in table}).astype(object)
    return table.assign(run=table["run"].mask((table["run"] == "") & (table["item_id"] != ""), "1"))


def _refuse_hidden_arms(old: pd.DataFrame, new: pd.DataFrame, arms: list[str], path: Path) -> None:
    """Without its arm, a new call could not be told from the old ones."""
    calls = old[(old["item_id"] != "") & (old["item_id"].map(heading) != "item_id")]
    key = [*_KEY, *arms]
    unsaid = [name for name in ARMS if name in calls and name not in arms and (calls[name] != "").any()]
    if not unsaid and len(twice := calls[calls.duplicated(key, keep=False)]):
        others = {str(name): column for name, column in twice.items() if name not in (*COLUMNS, *PROVENANCE, *arms)}
        if not (unsaid := telling_apart(twice[key], others)):
            raise InputError(
                f"{path} has item {twice['item_id'].iloc[0]!r} twice under one condition. Mend that first."
            )
    if unsaid:
        raise InputError(
            f"The calls in {path} are told apart by `{unsaid[0]}`, which is {listed(calls[unsaid[0]].unique())}. "
            f"Say what it is for these logs, with --arm {unsaid[0]}=VALUE."
        )
    if lacking := [name for name in arms if (calls[name] == "").any()]:
        raise InputError(
            f"These logs have the column `{lacking[0]}`. Fill it in for the calls that are in {path} first."
        )


def _merged(old: pd.DataFrame, new: pd.DataFrame, key: list[str], path: Path, replace: bool) -> pd.DataFrame:
    both = new[key].reset_index(names="new").merge(old[key].reset_index(names="old"))
    before = old.loc[both["old"], new.columns]
    after = new.loc[both["new"]].set_axis(pd.Index(both["old"]))
    differs = pd.DataFrame({name: ~mean_the_same(before[name], after[name]) for name in new.columns}, before.index)
    clashes = differs & (((before != "") & (after != "")) | (new.columns == "correct"))
    if clashes.any(axis=None) and not replace:
        rows, columns = before[clashes.any(axis=1)], clashes.columns[clashes.any()]
        raise InputError(
            f"{len(rows):,} calls are already in {path} with another {listed(columns)}, first item "
            f"{rows['item_id'].iloc[0]!r} under {rows['condition'].iloc[0]!r}. If these are other items, models or "
            "resends, give them another benchmark, model or condition. If they supersede those calls, pass --replace."
        )
    if clashes.any(axis=None):
        _refuse_leftover_runs(old, new, before[clashes.any(axis=1)], key, path)
    merged = old.copy()
    if replace:  # what the table says of a prompt holds only if the new call was sent that very prompt
        resent = (before["prompt_hash"] != after["prompt_hash"]) | ((after["prompt_hash"] == "") & clashes.any(axis=1))
        merged.loc[resent.index[resent], old.columns.intersection(_OF_THE_PROMPT)] = ""
        differs |= merged.loc[before.index, new.columns] == ""
    merged.update(after.where(differs & ((after != "") | (new.columns == "correct"))))
    return pd.concat([merged, new[~new.index.isin(both["new"])]], ignore_index=True).fillna("")


def _refuse_leftover_runs(
    old: pd.DataFrame, new: pd.DataFrame, replaced: pd.DataFrame, key: list[str], path: Path
) -> None:
    calls = [name for name in key if name != "run"]
    runs = old[key].merge(replaced[calls].drop_duplicates()).merge(new[key], how="left", indicator=True)
    if len(left := runs[runs["_merge"] == "left_only"]):
        raise InputError(
            f"{path} has {len(left):,} further runs of the calls to be replaced, such as run {left['run'].iloc[0]} of "
            f"item {left['item_id'].iloc[0]!r} under {left['condition'].iloc[0]!r}, which would be mixed with the new "
            "ones. Collect all the runs that still hold along with these, or remove the others from the table."
        )


def _refuse_renamed_items(old: pd.DataFrame, new: pd.DataFrame, path: Path) -> None:
    """A few texts recur in any benchmark. If most do, these are the same items, and would count twice."""
    if "document_hash" not in new:
        return
    place = ["model", "benchmark", "condition"]
    earlier = old[old["document_hash"] != ""].merge(new[place].drop_duplicates())
    others = earlier[~earlier["item_id"].isin(new["item_id"])]
    unseen = new[~new["item_id"].isin(earlier["item_id"])]
    again = others["document_hash"].isin(unseen["document_hash"])
    if again.sum() > max(min(len(others), len(unseen)) / 2, 1):
        raise InputError(
            f"{path} already has {again.sum():,} of these calls under other ids, such as "
            f"{others['item_id'][again].iloc[0]!r}. Collect all logs of a benchmark at once, into a table without them."
        )


def _check(merged: pd.DataFrame, new: pd.DataFrame, arms: list[str], first_row: int) -> None:
    cell_rows = merged[(merged[_KEY[:2]] == new[_KEY[:2]].iloc[0]).all(axis=1)]
    known = cell_rows[cell_rows["model_hash"] != ""] if "model_hash" in new else cell_rows[:0].assign(model_hash="")
    if known.drop_duplicates(["model", *arms, "model_hash"]).duplicated(["model", *arms]).any():
        raise InputError(
            f"The table's answers of {new['model'].iloc[0]!r} came from another model or setting. Give these another "
            "--model, or pass --other-models keep if it is all one model to you."
        )
    refuse_strangers(cell_rows, list(new["condition"].unique()))
    refuse_other_items(cell_rows.assign(family=_families(cell_rows)))
    validate(merged.set_axis(merged.index + first_row), arms)
