"""All that is wrong with the labels of a table, each with its rows, its column and the mend."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from refcal_bayes.errors import listed, nearest
from refcal_bayes.outcomes.clusters import conflicting_rows
from refcal_bayes.outcomes.copies import advice_on_copies
from refcal_bayes.outcomes.table import (
    ALL,
    BASELINE,
    CHANGE,
    EXPECTATIONS,
    FACTOR,
    FAMILIES,
    FEATURE,
    NO_BASELINE,
    PAIR,
    PERTURBATION,
    PROMPT,
    REPEAT,
    arms_of,
    call_key,
    columns_of,
    is_of_prompts,
    same_prompt_as_baseline,
)
from refcal_bayes.outcomes.values import UNREADABLE, one_of

ONE_OR_ZERO = "Write 1 or 0, or leave it empty where it is unknown."
_RESERVED = r"\((repeat|format|prompts|adapt|unedited|baseline runs|.* track)\)"
_SWALLOWED_ROW = r"\n.*[,;\t]"


@dataclass(frozen=True, eq=False)
class Faults:
    text: pd.DataFrame  # as written
    table: pd.DataFrame  # as understood
    labels: pd.Index  # by which the user knows the rows

    @property
    def named(self) -> pd.DataFrame:
        """Rows without a name or a family are reported once, and not again as faults of the design."""
        table = self.table
        return table[table["family"].notna() & (table[[*PAIR, "condition"]] != "").all(axis="columns")]

    def found(self, of_values: Iterable[str] = (), needs_baseline: bool = True) -> list[str]:
        named = self.named
        of_design = [self._copies, self._twins, self._families, self._tracks, self._levels]
        return [
            *self._names(),
            *of_values,
            *self._fields(),
            *(fault for check in of_design for fault in check(named)),
            *self._baselines(named, needs_baseline),
        ]

    def fault(self, rows: pd.DataFrame, column: str, problem: str) -> str:
        labels = self.labels[rows.index].unique()
        shown = ", ".join(
            " of ".join(map(str, row[::-1])) if isinstance(row, tuple) else str(row) for row in labels[:4]
        )
        rest = f" and {len(labels) - 4:,} more" if len(labels) > 4 else ""
        return f"Row{'s' * (len(labels) > 1)} {shown}{rest}, column `{column.rpartition(':')[2]}`: {problem}"

    def _names(self) -> Iterator[str]:
        table = self.table
        for column in (*PAIR, "condition", *columns_of(table, FACTOR)):
            names = table[column].cat.categories
            taken = names.str.fullmatch(_RESERVED) if column == "condition" else (names == ALL) & (column != "item_id")
            for wrong, problem in (
                (names == "", "empty. Fill it in, or remove the row."),
                (taken, f"the results use the name {listed(names[taken])}. Rename it."),
                (names.str.contains(_SWALLOWED_ROW), "it holds the rows below. Remove the stray quotation mark."),
            ):
                if wrong.any() and len(rows := table[table[column].isin(names[wrong])]):
                    yield self.fault(rows, column, problem)

    def _fields(self) -> Iterator[str]:
        text, table = self.text, self.table
        if len(rows := text[~table["applied"].isin([0, 1]) & table["applied"].notna()]):
            yield self.fault(rows, "applied", f"found {listed(rows['applied'].unique())}. {ONE_OR_ZERO}")
        for name in (*columns_of(table, FEATURE), *["dose"] * ("dose" in table)):
            if len(rows := table[table[name] == UNREADABLE]):
                yield self.fault(rows, name, "not a plain number. Write one, without a thousands separator.")

        unknown: dict[str, tuple[Any, tuple[str, ...]]] = {"family": (table["family"].isna(), FAMILIES)}
        unknown |= {"expect": (one_of(text["expect"], EXPECTATIONS) < 0, EXPECTATIONS)} if "expect" in text else {}
        for column, (wrong, choices) in unknown.items():
            if len(rows := text[wrong & (text[column] != "")]):
                hint = nearest(rows[column].iloc[0], choices)
                yield self.fault(
                    rows, column, f"found {listed(rows[column].unique())}.{hint} Give one of {', '.join(choices)}."
                )
        if len(rows := text[table["family"].isna() & (text["family"] == "") & (text["condition"] != "")]):
            names = rows["condition"].unique()
            known = table["condition"][table["family"].notna()].unique()
            way_to_prompts = "--family '*=prompt'" if NO_BASELINE in (*names, *known) else "--baseline none"
            yield self.fault(
                rows,
                "family",
                f"not given, and the name {listed(names)} does not tell it.{nearest(names[0], [BASELINE, *known])} "
                f"Give one of {', '.join(FAMILIES)} in that column, or with --family NAME=FAMILY. Once every resend "
                "and harmless reformat is named, --family '*=perturbation' covers the rest. If these are like prompts "
                f"and none is special, pass {way_to_prompts}.",
            )

    def _copies(self, table: pd.DataFrame) -> Iterator[str]:
        key = call_key(table)
        if not len(rows := table[table.duplicated(key, keep=False)].sort_values(key, kind="stable")):
            return
        mend = advice_on_copies(table, self.text)
        if "track" not in table and {"dose", "step"} & set(self.text):
            mend += " If they are doses of one edit, name it in a `track` column."
        first = rows.iloc[0]
        problem = f"the same call appears more than once, first item {first['item_id']!r} under {first['condition']!r}."
        yield self.fault(rows, "item_id", f"{problem} {mend}")

    def _twins(self, table: pd.DataFrame) -> Iterator[str]:
        """Spellings that never meet on one call are probably one name typed two ways."""
        key = call_key(table)
        for column in ("model", "benchmark", "condition", "domain", *columns_of(table, FACTOR)):
            names = table[column].cat.categories.to_series()
            for _, twins in names[names.str.casefold().duplicated(keep=False)].groupby(names.str.casefold()):
                rows = table[table[column].isin(twins)]
                if len(rows) and not rows.duplicated([name for name in key if name != column]).any():
                    problem = f"{listed(twins)} differ only in letter case. Spell them alike, or rename one."
                    yield self.fault(rows.drop_duplicates(column), column, problem)

    def _families(self, table: pd.DataFrame) -> Iterator[str]:
        for column, plural in (("family", "families"), ("track", "tracks"), ("expect", "expectations")):
            firsts = table.drop_duplicates(["condition", column]) if column in table else table[:0]
            for name, rows in firsts[firsts.duplicated("condition", keep=False)].groupby("condition", observed=True):
                yield self.fault(rows, column, f"{name!r} is in the {plural} {listed(rows[column])}. Choose one.")
        resent = table["family"].isin([BASELINE, REPEAT])
        if len(rows := table[resent & (same_prompt_as_baseline(table) == 0)]):
            yield self.fault(
                rows,
                "prompt_hash",
                "a repeat's hash differs from its baseline's, so it is not the same prompt. "
                "Resend the baseline's text, or label the condition a format or a perturbation.",
            )

    def _tracks(self, table: pd.DataFrame) -> Iterator[str]:
        if "track" not in table:
            return
        steps = table[(table["track"] != "") & (table["dose"] != UNREADABLE)]
        if len(rows := steps[steps["dose"].isna()]):
            yield self.fault(rows, "dose", "empty, though the row is in a track. Give its `dose` or its `step`.")
        firsts = steps.dropna(subset="dose").drop_duplicates(["condition", "track", "dose"])
        if len(rows := firsts[firsts.duplicated(["condition", "track"], keep=False)]):
            mend = "Give it one, or order the track by steps with --column dose=step."
            yield self.fault(rows, "dose", f"{rows['condition'].iloc[0]!r} has several doses. {mend}")
        elif len(rows := firsts[firsts.duplicated(["track", "dose"], keep=False)]):
            problem = f"{listed(rows['condition'])} share doses in one track. Give them tracks of their own."
            yield self.fault(rows, "dose", problem)

    def _levels(self, table: pd.DataFrame) -> Iterator[str]:
        for name in table.columns.intersection(["domain", "cluster"]):
            if len(rows := conflicting_rows(table, name)):
                yield self.fault(rows, name, f"item {rows['item_id'].iloc[0]!r} has two {name}s. Give each item one.")
        is_baseline = table["family"] == BASELINE
        for arm in arms_of(table) if is_baseline.any() else ():
            if len(rows := table[~table[arm].isin(["", *table[arm][is_baseline].unique()])]):
                mend = "Add its own, or if this column names no arms, pass --factors none."
                yield self.fault(rows, arm, f"the arm {listed(rows[arm].unique())} has no baseline. {mend}")

    def _baselines(self, table: pd.DataFrame, is_needed: bool) -> Iterator[str]:
        rows = table[table["family"] == BASELINE]
        if len(names := rows.drop_duplicates("condition")) > 1:
            mend = "Keep one, and make the others repeats or formats."
            yield self.fault(names, "family", f"{listed(names['condition'])} are all baselines. {mend}")
        elif is_of_prompts(table):
            if not is_needed:
                yield "A similarity is to the baseline's response, so it needs a baseline."
            elif len(others := table[table["family"] != PROMPT].drop_duplicates("condition")):
                problem = f"without a baseline all conditions are prompts, and {listed(others['condition'])} is not."
                yield self.fault(others, "family", f"{problem} Leave it out with --without, or make it a `run`.")
        elif rows.empty and is_needed:
            yield (
                "Column `condition`: no row is a baseline. Pass the unedited prompt's condition to --baseline, "
                "or give its rows `baseline` in the column `family`. If no prompt is special, pass --baseline none."
            )
        if (table["family"] == CHANGE).any() and len(edits := table[table["family"].isin([PERTURBATION, PROMPT])]):
            problem = "changes are held against resends and edits against formats, so they need separate fits."
            yield self.fault(edits, "family", f"{problem} Leave out one kind with --without.")
