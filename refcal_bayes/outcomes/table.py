"""Validation: any frame of outcomes becomes the one clean table, or an error that lists its faults."""

import re
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from refcal_bayes.errors import InputError, chosen, listed, unknown_name
from refcal_bayes.files import unescaped
from refcal_bayes.outcomes.reading import read_table

type Outcomes = pd.DataFrame | str | PathLike[str]

BASELINE, REPEAT, FORMAT, PERTURBATION = FAMILIES = ("baseline", "repeat", "format", "perturbation")
ALL = "(all)"
PAIR = ["model", "benchmark", "item_id"]

_TEXT_COLUMNS = (*PAIR, "condition", "family", "domain", "prompt_hash", "run")
_RESERVED = {
    "model": [ALL],
    "benchmark": [ALL],
    "condition": ["(repeat)", "(format)", "(unedited)", "(baseline runs)"],
}
_LIMITS = {"model": 1_000, "benchmark": 1_000, "condition": 500}
_FAMILY_OF_NAME = {
    BASELINE: r"baseline",
    REPEAT: r"repeat(_.*)?",
    FORMAT: r"fmt_.*",
    PERTURBATION: r"typos_k\d+|sequence_spaces|drop_stopwords",
}
_BINARY = {
    1.0: r"1([.,]0*)?(e\+0+)?|true|yes|pass",
    0.0: r"0([.,]0*)?(e\+0+)?|false|no|fail",
    np.nan: r"|na|n/a|nan|null|none",
}
_NOT_BINARY = -1.0


def clean_table(
    outcomes: Outcomes,
    outcome: str = "correct",
    models: Sequence[str] | None = None,
    benchmarks: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Return one row a call, in an order that does not depend on the input's.

    Text columns are categorical, with "" where an optional one says nothing. `correct` and
    `applied` are 1, 0 or NaN.
    """
    given = outcomes if isinstance(outcomes, pd.DataFrame) else read_table(Path(outcomes))
    text = _select(_as_text(given, outcome), model=models, benchmark=benchmarks)
    _refuse_oversize(text)
    table = text.assign(
        family=_families(text),
        correct=_binary(text["correct"]),
        applied=_binary(text["applied"]),
    )
    faults = list(_value_faults(text, table, outcome)) or list(_design_faults(table))
    if faults:
        raise InputError("\n".join(faults))
    return table.sort_values([*PAIR, "condition", "run"]).reset_index(drop=True)


def natural_order(name: str) -> tuple[list[str], str]:
    """A sort key under which `repeat_2` comes before `repeat_10`."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [part.zfill(30) if index % 2 else part for index, part in enumerate(parts)], name


def family_of_name(condition: str) -> str:
    """The family that a condition's name tells, or ""."""
    return _first_match(condition.casefold(), _FAMILY_OF_NAME, "")


def binary_value(text: str) -> float | None:
    """1, 0, or None for no verdict. Anything else raises ValueError."""
    if (value := _first_match(text.strip().casefold(), _BINARY, _NOT_BINARY)) == _NOT_BINARY:
        raise ValueError(repr(text))
    return None if np.isnan(value) else value


def baseline_hash(table: pd.DataFrame) -> pd.Series:
    """For each row, the code of its baseline's prompt hash, or NaN where that is unknown."""
    known = (table["family"] == BASELINE) & (table["prompt_hash"] != "")
    codes = table["prompt_hash"].cat.codes.where(known)
    return codes.groupby([table[column] for column in PAIR], observed=True).transform("first")


def same_prompt_as_baseline(table: pd.DataFrame) -> pd.Series:
    """1 or 0 for each row by its prompt hash, and NaN where a hash is lacking."""
    baseline = baseline_hash(table)
    same = (table["prompt_hash"].cat.codes == baseline).astype(float)
    return same.where(baseline.notna() & (table["prompt_hash"] != ""))


def heading(name: object) -> str:
    return re.sub(r"[\s-]+", "_", str(name).strip().casefold())


def _as_text(given: pd.DataFrame, outcome: str) -> pd.DataFrame:
    headings = [heading(name) for name in given.columns]
    source_of = {name: name for name in (*_TEXT_COLUMNS, "applied")} | {"correct": heading(outcome)}
    for name in ("item_id", "condition", "correct"):
        if source_of[name] not in headings:
            raise unknown_name("column", source_of[name], filter(None, headings))
    if twice := [name for name in source_of.values() if headings.count(name) > 1]:
        raise InputError(f"The column {listed(twice)} appears more than once. Keep one of each.")

    absent = pd.Categorical.from_codes(np.zeros(len(given), int), pd.Index([""]))
    text = pd.DataFrame(
        {
            name: _categorical(given.iloc[:, headings.index(source)], name == "prompt_hash")
            if source in headings
            else absent
            for name, source in source_of.items()
        },
        index=given.index,
    )
    text = text[(text != "").any(axis="columns")]
    if text.empty:
        raise InputError("The table has a header but no rows.")
    for name in ("model", "benchmark"):
        if (text[name] == "").all():
            text[name] = pd.Categorical([name] * len(text))
    return text


def _categorical(values: pd.Series, opaque: bool) -> "pd.Categorical[str]":
    codes, uniques = pd.factorize(values)
    labels = [unescaped(normalize("NFC", str(value)).strip()) for value in uniques.to_numpy(object)]
    labels.append("")  # for code -1, a missing value
    categories = pd.Index(sorted(set(labels), key=None if opaque else natural_order))
    return pd.Categorical.from_codes(categories.get_indexer(pd.Index(labels))[codes], categories)


def _select(text: pd.DataFrame, **wanted: Sequence[str] | None) -> pd.DataFrame:
    keep = np.ones(len(text), bool)
    for column, names in wanted.items():
        if names:
            keep &= text[column].isin(chosen(column, names, list(text[column].unique()))).to_numpy()
    if not keep.any():
        raise InputError("No row has both one of the chosen models and one of the chosen benchmarks.")
    return text[keep].apply(lambda column: column.cat.remove_unused_categories())


def _refuse_oversize(text: pd.DataFrame) -> None:
    for column, limit in _LIMITS.items():
        if (count := text[column].nunique()) > limit:
            raise InputError(
                f"The column `{column}` has {count:,} different values, and the limit is {limit:,}. "
                "Check that it was not swapped with another column."
            )


def _each_label(column: pd.Series, translate: Callable[[str], object]) -> np.ndarray:
    return np.array([translate(label.casefold()) for label in column.cat.categories])[column.cat.codes]


def _first_match[T](label: str, patterns: dict[T, str], otherwise: T) -> T:
    return next((value for value, pattern in patterns.items() if re.fullmatch(pattern, label)), otherwise)


def _binary(column: pd.Series) -> np.ndarray:
    return _each_label(column, lambda label: _first_match(label, _BINARY, _NOT_BINARY))


def _families(text: pd.DataFrame) -> "pd.Categorical[str]":
    """The stated family, else the one that the condition's name tells, else missing."""
    code = {family: index for index, family in enumerate(FAMILIES)}
    stated = _each_label(text["family"], lambda label: code.get(label, -1))
    told = _each_label(text["condition"], lambda name: code.get(family_of_name(name), -1))
    return pd.Categorical.from_codes(np.where(text["family"] == "", told, stated), pd.Index(FAMILIES))


def _fault(rows: pd.DataFrame, column: str, problem: str) -> str:
    shown = ", ".join(str(row) for row in rows.index[:4])
    rest = f" and {len(rows) - 4:,} more" if len(rows) > 4 else ""
    return f"Row{'s' * (len(rows) > 1)} {shown}{rest}, column `{column}`: {problem}"


def _value_faults(text: pd.DataFrame, table: pd.DataFrame, outcome: str) -> Iterator[str]:
    for column in (*PAIR, "condition"):
        if len(rows := text[text[column] == ""]):
            yield _fault(rows, column, "empty. Fill it in, or remove the row.")
        if len(rows := text[text[column].isin(_RESERVED.get(column, []))]):
            yield _fault(rows, column, f"the results use the name {listed(rows[column].unique())}. Rename it.")
    for column, name in (("correct", outcome), ("applied", "applied")):
        if len(rows := text[table[column] == _NOT_BINARY]):
            mend = "Write 1 or 0, or leave it empty where it is unknown."
            yield _fault(rows, name, f"found {listed(rows[column].unique())}. {mend}")
    mend = f"Give one of {', '.join(FAMILIES)}."
    if len(rows := text[table["family"].isna() & (text["family"] != "")]):
        yield _fault(rows, "family", f"{listed(rows['family'].unique())} is not a family. {mend}")
    if len(rows := text[table["family"].isna() & (text["family"] == "") & (text["condition"] != "")]):
        names = listed(rows["condition"].unique())
        yield _fault(rows, "family", f"not given, and the name {names} does not tell it. {mend}")


def _design_faults(table: pd.DataFrame) -> Iterator[str]:
    key = [*PAIR, "condition", "run"]
    if len(rows := table[table.duplicated(key, keep=False)].sort_values(key, kind="stable")):
        first = rows.iloc[0]
        yield _fault(
            rows,
            "item_id",
            f"the same call appears more than once, first item {first['item_id']!r} under {first['condition']!r}. "
            "Remove the copies, or tell separate calls apart in a `run` column.",
        )

    # Spellings that never meet on one call are probably one name typed two ways.
    for column in ("model", "benchmark", "condition"):
        names = table[column].cat.categories.to_series()
        for _, twins in names.groupby(names.str.casefold()):
            if (
                len(twins) > 1
                and not (rows := table[table[column].isin(twins)])
                .duplicated([name for name in key if name != column])
                .any()
            ):
                yield _fault(
                    rows.drop_duplicates(column),
                    column,
                    f"{listed(twins)} differ only in letter case. Spell them alike, or rename one.",
                )

    firsts = table.drop_duplicates(["condition", "family"])
    for name, rows in firsts.groupby("condition", observed=True):
        if len(rows) > 1:
            yield _fault(rows, "family", f"{name!r} is in the families {listed(rows['family'])}. Choose one.")

    baselines = firsts[firsts["family"] == BASELINE]
    if baselines.empty:
        yield (
            "Column `condition`: no row is a baseline. Name the unedited prompt's condition `baseline`, "
            "or give its rows `baseline` in the column `family`."
        )
    elif len(baselines) > 1:
        mend = "Keep one, and make the others repeats or formats."
        yield _fault(baselines, "family", f"{listed(baselines['condition'])} are all baselines. {mend}")
    elif table["correct"][table["family"] == BASELINE].isna().all():
        yield _fault(table[table["family"] == BASELINE], "correct", "no baseline call has a verdict. Score them.")

    resent = table["family"].isin([BASELINE, REPEAT])
    if len(rows := table[resent & (same_prompt_as_baseline(table) == 0)]):
        yield _fault(
            rows,
            "prompt_hash",
            "a repeat's hash differs from its baseline's, so it is not the same prompt. "
            "Resend the baseline's text, or label the condition a format or a perturbation.",
        )

    homes = table[table["domain"] != ""].drop_duplicates(["benchmark", "item_id", "domain"])
    if len(rows := homes[homes.duplicated(["benchmark", "item_id"], keep=False)].sort_values("item_id")):
        yield _fault(rows, "domain", f"item {rows['item_id'].iloc[0]!r} has two domains. Give each item one.")
