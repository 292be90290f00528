"""From users' files and frames to one frame of text under the standard column names."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from refcal_bayes.arrays import Floats
from refcal_bayes.errors import InputError, listed, unknown_name
from refcal_bayes.outcomes.reading import read_parts
from refcal_bayes.outcomes.table import BASELINE, MOST_ROWS, PAIR, family_of_name, heading
from refcal_bayes.outcomes.values import UNREADABLE, as_text, constant, numbers

type Source = str | PathLike[str]
type Outcomes = pd.DataFrame | Source | Sequence[Source]

ALWAYS = (*PAIR, "condition", "family", "domain", "prompt_hash", "run", "correct", "applied")
STANDARD = (*ALWAYS, "track", "dose", "step", "expect", "cluster")
USUAL_FACTORS = ("arm", "identifier", "difficulty")
OTHER = "other:"  # before the names of all further columns
MOST_LEVELS = 12
_LIMITS = {"model": 1_000, "benchmark": 1_000, "condition": 500}
SAVED_INDEX = r"|index|level_0|unnamed:_\d+|__index_level_\d+__"

_log = logging.getLogger("refcal_bayes")


class TableOptions(TypedDict, total=False):
    """The keywords of `Layout`."""

    outcome: str
    models: Sequence[str] | None
    benchmarks: Sequence[str] | None
    columns: Mapping[str, str] | None
    baseline: str | None
    families: Mapping[str, str] | None
    factors: Sequence[str] | None
    features: Sequence[str] | None
    without: Sequence[str] | None
    cluster: str | None
    missing: str | None
    sampled: bool
    harmless: Sequence[str] | None


@dataclass(frozen=True)
class Layout:
    """How to read a table, and which part of it. `docs/outcomes.md` explains each."""

    outcome: str = "correct"
    models: Sequence[str] | None = None
    benchmarks: Sequence[str] | None = None
    columns: Mapping[str, str] | None = None  # from a standard name to the table's own
    baseline: str | None = None
    families: Mapping[str, str] | None = None  # from a condition, or a pattern with *, to its family
    factors: Sequence[str] | None = None
    features: Sequence[str] | None = None
    without: Sequence[str] | None = None  # conditions to leave out
    cluster: str | None = None
    missing: str | None = None
    sampled: bool = False
    harmless: Sequence[str] | None = None

    @property
    def ignores_clusters(self) -> bool:
        return heading(self.cluster or "") in ("none", self.source_of("item_id"))

    @property
    def renamed(self) -> dict[str, str]:
        """From a standard name to the table's own, by either option."""
        is_named = self.cluster and not self.ignores_clusters
        return self._columns | ({"cluster": str(self.cluster)} if is_named else {})

    @property
    def _columns(self) -> dict[str, str]:
        return {heading(standard): given for standard, given in (self.columns or {}).items()}

    def source_of(self, name: str) -> str:
        own = self.renamed if name == "cluster" else self._columns
        return heading(own.get(name, self.outcome if name == "correct" else name))


def paths_of(outcomes: object) -> list[Path]:
    given = [outcomes] if isinstance(outcomes, str | PathLike) else outcomes
    return [Path(path) for path in given] if isinstance(given, Sequence) else []


def gather_text(outcomes: Outcomes, layout: Layout) -> pd.DataFrame:
    """All rows that say anything. The index holds the labels under which messages name them."""
    for name in layout.columns or ():
        if heading(name) not in STANDARD:
            problem = unknown_name("standard column", name, STANDARD)
            raise InputError(f"--column takes STANDARD=YOURS. {problem} Name an arm or a factor with --factors.")
    places, parts, rows = [], [], 0
    for place, given in _parts(outcomes, layout):
        part = _standardised(given, layout, place)
        if not (layout.models or layout.benchmarks):
            refuse_oversize(part)
        if (rows := rows + len(part)) > MOST_ROWS:
            raise InputError(f"There are more than {MOST_ROWS:,} calls, which is the limit.")
        places.append(place)
        parts.append(part)
    if not rows:
        raise InputError("The table has a header but no rows.")
    index = pd.concat([part[[]] for part in parts], keys=places if len(set(places)) > 1 else None).index
    names = dict.fromkeys([*ALWAYS, *(name for part in parts for name in part.columns)])
    columns = {
        name: union_categoricals(
            [pd.Categorical(part[name]) if name in part else constant("", len(part)) for part in parts]
        )
        for name in names
    }
    for name in columns.keys() & {"track", "expect"}:
        columns[name] = as_text(pd.Series(columns[name]).where(columns[name] != "NA"))  # R's empty field
    text = pd.DataFrame(columns, index=index)
    return text.assign(**{name: constant(name, rows) for name in PAIR[:2] if (text[name] == "").all()})


def refuse_oversize(text: pd.DataFrame) -> None:
    for column, limit in _LIMITS.items():
        if column in text and (count := text[column].nunique()) > limit:
            raise InputError(
                f"The column `{column}` has at least {count:,} different values, and the limit is {limit:,}. "
                "Check that it was not swapped with another column."
            )


def _parts(outcomes: Outcomes, layout: Layout) -> Iterator[tuple[str, pd.DataFrame]]:
    if isinstance(outcomes, pd.DataFrame):
        yield "The table", outcomes
    for path in paths_of(outcomes):
        yield from read_parts(path, layout.source_of("item_id"))


def _standardised(given: pd.DataFrame, layout: Layout, place: str) -> pd.DataFrame:
    headings = pd.Index([heading(name) for name in given.columns], dtype="str")
    standard = {name: layout.source_of(name) for name in STANDARD}
    taken = {standard[name] for name in layout.renamed}
    standard = {
        name: own for name, own in standard.items() if own != name or own not in taken or name in layout.renamed
    }
    is_wide = standard.get("condition") not in headings and heading(layout.baseline or BASELINE) in headings
    needed = {"item_id", *(() if is_wide else ("condition", "correct")), *layout.renamed}
    if lacking := [name for name in STANDARD if name in needed and standard.get(name) not in headings]:
        raise InputError("\n".join(_no_column(place, name, layout.source_of(name), headings) for name in lacking))
    others = ~(headings.isin(standard.values()) | headings.str.fullmatch(SAVED_INDEX))
    named = [*USUAL_FACTORS, *map(heading, [*(layout.factors or ()), *(layout.features or ())])]
    matters = headings.isin([*standard.values(), *named]) | (others & is_wide)
    if len(twice := headings[headings.duplicated() & matters]):
        raise InputError(f"The column {listed(twice.unique())} appears more than once. Keep one of each.")

    columns = {
        name: as_text(given.iloc[:, list(headings).index(own)]) for name, own in standard.items() if own in headings
    }
    further, items = {}, _count_items(columns)
    for position in map(int, np.flatnonzero(others & ~headings.duplicated(keep=False))):
        column = pd.Series(as_text(given.iloc[:, position]))
        values = numbers(column)
        if is_wide and headings[position] not in named:
            if _is_condition(headings[position], values, layout):
                further[str(given.columns[position]).strip()] = column.array
                continue
            _log.warning("%s: the column %r holds no verdicts, so it is left out.", place, given.columns[position])
        # Prompts and responses are dropped at once. What stays may be a factor, a feature or a grouping of items.
        if (
            headings[position] in named
            or column.nunique() < max(items, MOST_LEVELS + 2)
            or (values != UNREADABLE).all()
        ):
            columns[OTHER + headings[position]] = column.array
    text = pd.DataFrame(columns, index=given.index)
    said = [column != "" for name, column in (columns | further).items() if not name.startswith(OTHER)]
    # Files that were joined end to end repeat their header.
    is_header = np.array([heading(label) == standard["item_id"] for label in columns["item_id"].categories])
    kept = np.any(said, axis=0) & ~is_header[columns["item_id"].codes]
    return _lengthened(text[kept], {name: marks[kept] for name, marks in further.items()}) if is_wide else text[kept]


def _count_items(columns: dict[str, "pd.Categorical[str]"]) -> int:
    names = {name: columns[name].codes for name in PAIR[1:] if name in columns}
    return len(pd.DataFrame(names).drop_duplicates())


def _is_condition(name: str, values: Floats, layout: Layout) -> bool:
    """Of a column of the wide form. One in which many calls say `error` counts, so that those are reported."""
    given = values[~np.isnan(values)]
    is_verdict = (given >= 0) & (given <= 1)
    has_failed_calls = (given == 1).any() and (is_verdict | (given == UNREADABLE)).all()
    is_named = bool(family_of_name(name)) or name in map(heading, layout.families or ())
    return is_named or bool(is_verdict.sum() > len(given) * (0.1 if has_failed_calls else 0.5))


def _no_column(place: str, name: str, own: str, headings: pd.Index) -> str:
    flag = {"correct": "--outcome NAME", "cluster": "--cluster NAME"}.get(name, f"--column {name}=NAME")
    wide = " With a column for each condition, name the baseline's with --baseline." * (name == "condition")
    return f"{place}: {unknown_name('column', own, filter(None, headings))} Name yours with {flag}.{wide}"


def _lengthened(items: pd.DataFrame, conditions: dict[str, "pd.Categorical[str]"]) -> pd.DataFrame:
    """The wide form, with one column a condition, as one row a call."""
    if not conditions:
        raise InputError("The table has a column for each condition, but none holds a 1, a 0 or a score.")
    names = as_text(pd.Series(list(conditions)))
    return items.iloc[np.tile(np.arange(len(items)), len(conditions))].assign(
        condition=names.repeat(len(items)), correct=union_categoricals(list(conditions.values()))
    )
