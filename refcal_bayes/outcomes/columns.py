"""From users' files and frames to one frame of text under the standard column names."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from refcal_bayes.errors import InputError, listed, unknown_name
from refcal_bayes.outcomes.layout import Layout
from refcal_bayes.outcomes.reading import read_parts
from refcal_bayes.outcomes.table import BASELINE, EXTRACTED, MOST_ROWS, PAIR, PROVENANCE, USUAL_FACTORS, heading
from refcal_bayes.outcomes.values import UNREADABLE, as_text, constant, numbers
from refcal_bayes.outcomes.wide import conditions_among, lengthened

type Source = str | PathLike[str]
type Outcomes = pd.DataFrame | Source | Sequence[Source]

ALWAYS = (*PAIR, "condition", "family", "domain", "prompt_hash", "run", "correct", "applied")
STANDARD = (*ALWAYS, "track", "dose", "step", "expect", "cluster", "answered_by")
OTHER = "other:"  # before the names of all further columns
MOST_LEVELS = 12
_MOST_NAMES = 1_000  # of models or benchmarks under a heading of the user's own
_LIMITS = {"model": 1_000, "benchmark": 1_000, "condition": 500}
SAVED_INDEX = r"|index|level_0|unnamed:_\d+|__index_level_\d+__"


def paths_of(outcomes: object) -> list[Path]:
    given = [outcomes] if isinstance(outcomes, str | PathLike) else outcomes
    return [Path(path) for path in given] if isinstance(given, Sequence) else []


def gather_text(outcomes: Outcomes, layout: Layout, has_values: bool = True) -> pd.DataFrame:
    """All rows that say anything. The index holds the labels under which messages name them."""
    for name in layout.columns or ():
        if heading(name) not in STANDARD:
            problem = unknown_name("standard column", name, STANDARD)
            raise InputError(f"--column takes STANDARD=YOURS. {problem} Name an arm or a factor with --factors.")
    places, parts, rows = [], [], 0
    for place, given in _parts(outcomes, layout):
        part = _standardised(given, layout, place, has_values)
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


def _standardised(given: pd.DataFrame, layout: Layout, place: str, has_values: bool) -> pd.DataFrame:
    headings = pd.Index([heading(name) for name in given.columns], dtype="str")
    standard = {name: layout.source_of(name) for name in STANDARD}
    taken = {standard[name] for name in layout.renamed}
    standard = {
        name: source
        for name, source in standard.items()
        if source != name or source not in taken or name in layout.renamed
    }
    has_baseline_column = heading(layout.baseline or BASELINE) in headings
    has_prompt_columns = layout.wants_no_baseline(headings) and standard.get("correct") not in headings
    is_wide = has_values and (has_baseline_column or has_prompt_columns) and standard.get("condition") not in headings
    needed = {"item_id", *layout.renamed}
    if not is_wide:
        needed |= {"correct"} if has_values else set()
        # Runs alone need no condition, unless a further column might name one.
        are_runs = standard.get("run") in headings and headings.isin(standard.values()).all() and not layout.baseline
        needed |= set() if layout.baseline_model or are_runs else {"condition"}
    if lacking := [name for name in STANDARD if name in needed and standard.get(name) not in headings]:
        raise InputError("\n".join(_no_column(place, name, layout.source_of(name), headings) for name in lacking))
    others = ~(headings.isin([*standard.values(), *PROVENANCE, EXTRACTED]) | headings.str.fullmatch(SAVED_INDEX))
    named = [*USUAL_FACTORS, *map(heading, [*(layout.factors or ()), *(layout.features or ())])]
    matters = headings.isin([*standard.values(), *named]) | (others & is_wide)
    if len(twice := headings[headings.duplicated() & matters]):
        raise InputError(f"The column {listed(twice.unique())} appears more than once. Keep one of each.")

    columns = {
        name: as_text(given.iloc[:, list(headings).index(source)])
        for name, source in standard.items()
        if source in headings
    }
    if not is_wide and "condition" not in columns:
        columns["condition"] = constant(BASELINE, len(given))
    rest = {
        headings[position]: (str(given.columns[position]).strip(), position)
        for position in map(int, np.flatnonzero(others & ~headings.duplicated(keep=False)))
    }
    conditions = {}
    if is_wide:
        candidates = {label: as_text(given.iloc[:, at]) for name, (label, at) in rest.items() if name not in named}
        conditions = conditions_among(candidates, pd.DataFrame(columns), layout, place)
    items = _count_items(columns)
    for name, (label, position) in rest.items():
        if label not in conditions:
            column = as_text(given.iloc[:, position])
            if name in named or _may_matter(column, items):
                columns[OTHER + name] = column
    text = pd.DataFrame(columns, index=given.index)
    said = [
        column != ""
        for name, column in (columns | conditions).items()
        if name in conditions or standard.get(name) in headings
    ]
    # Files that were joined end to end repeat their header.
    is_header = np.array([heading(label) == standard["item_id"] for label in columns["item_id"].categories])
    kept = np.any(said, axis=0) & ~is_header[columns["item_id"].codes]
    return lengthened(text[kept], {name: marks[kept] for name, marks in conditions.items()}) if is_wide else text[kept]


def _may_matter(column: pd.Categorical[str], items: int) -> bool:
    """Prompts and responses are dropped at once. What stays may be a name, a feature or a grouping of items."""
    values = pd.Series(column)
    return values.nunique() < max(items, _MOST_NAMES) or bool((numbers(values) != UNREADABLE).all())


def _count_items(columns: dict[str, pd.Categorical[str]]) -> int:
    names = {name: columns[name].codes for name in PAIR[1:] if name in columns}
    return len(pd.DataFrame(names).drop_duplicates())


def _no_column(place: str, name: str, source: str, headings: pd.Index) -> str:
    flag = {"correct": "--outcome NAME", "cluster": "--cluster NAME"}.get(name, f"--column {name}=NAME")
    wide = " With a column for each condition, name the baseline's with --baseline, or pass none." * (
        name == "condition"
    )
    return f"{place}: {unknown_name('column', source, filter(None, headings))} Name yours with {flag}.{wide}"
