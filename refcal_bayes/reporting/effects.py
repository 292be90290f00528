"""The main table: each edit's reading, its accuracy and the change in that, and its new failures."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from refcal_bayes.measures.groups import group_by
from refcal_bayes.measures.roles import APPLIED, headline, is_signed, main_conditions, net_measure
from refcal_bayes.outcomes.table import ALL, ALL_PROMPTS, CHANGE, FORMAT, REPEAT
from refcal_bayes.reporting.console import TextTable
from refcal_bayes.reporting.directions import shown_reading
from refcal_bayes.reporting.lookup import Lookup
from refcal_bayes.reporting.tables import SHOW_APPLIED_BELOW, interval_note
from refcal_bayes.reporting.wording import condition_name, points


def worst_first(lookup: Lookup, conditions: Sequence[str] | None = None) -> list[str]:
    return sorted(
        main_conditions(lookup.study) if conditions is None else conditions, key=lambda name: -lookup.damage(name)
    )


@dataclass(frozen=True, eq=False)
class Effects:
    """The columns that this design has, and its rows for any place."""

    lookup: Lookup
    is_brief: bool = False  # rates go without their intervals

    @cached_property
    def measures(self) -> list[str]:
        study = self.lookup.study
        has_both = REPEAT in study.design.families and FORMAT in study.design.families
        beyond = headline(study) or ("beyond_repeat" if has_both else None)
        if not study.outcome.has_accuracy:
            has_identical = self.lookup.row(study.design.conditions[0], "identical")
            names = ["new_failure", "identical" if has_identical else None, beyond]
        elif not study.design.has_baseline:
            names = ["accuracy", net_measure(study)]
        elif study.outcome.is_rating:
            names = ["accuracy", net_measure(study), "new_failure", "recovery", beyond, beyond and f"recovery_{beyond}"]
        else:
            fixes = "recovery" if study.design.tested == CHANGE or not beyond else None
            names = ["accuracy", net_measure(study), "new_failure", fixes, beyond]
        return [study.outcome.named(name) for name in names if name]

    @cached_property
    def has_new_format(self) -> bool:
        estimates = self.lookup.result.estimates
        return "stands_out" in estimates and bool(estimates["stands_out"].notna().any())

    def table(self, title: str, leading: Sequence[str], rows: list[list[str]]) -> TextTable:
        header = [*leading, "Condition", "Reading", *map(self.lookup.study.words.label, self.measures)]
        numeric = range(len(leading) + 2, len(header))
        note = interval_note(self.lookup.result)
        note += " Estimates in parentheses have no answers of their own." * any(
            row[column].startswith("(") for row in rows for column in numeric
        )
        note += " “Stands out” is from a new format, and the rest is against those run." * self.has_new_format
        return TextTable(title, [*header, *["Stands out"] * self.has_new_format], rows, numeric, note)

    def rows(self, conditions: Sequence[str], model: str = ALL, benchmark: str = ALL) -> list[list[str]]:
        lookup, study, rows = self.lookup, self.lookup.study, []
        stopped = {
            study.design.conditions[step] for track in study.design.tracks if track.stops for step in track.steps
        }
        most_applied = SHOW_APPLIED_BELOW if self.is_brief else 1
        for condition in conditions:
            if not lookup.row(condition, self.measures[0], model, benchmark):
                continue
            share = lookup.row(condition, "applied_share", model, benchmark).get("observed", 1)
            label = condition_name(condition) + f" ({points(share)}% applied)" * (share < most_applied)
            rows.append([label + " (failed by)" * (condition in stopped), *self._cells(condition, model, benchmark)])
            if share < SHOW_APPLIED_BELOW and lookup.row(condition, "new_failure" + APPLIED, model, benchmark):
                rows.append([f"{condition} (edited items only)", *self._cells(condition, model, benchmark, APPLIED)])
        return rows

    def _cells(self, condition: str, model: str, benchmark: str, suffix: str = "") -> list[str]:
        lookup, place = self.lookup, (model, benchmark)

        def number(measure: str) -> str:
            if not lookup.row(condition, measure + suffix, *place):
                return ""
            text = lookup.text(condition, measure + suffix, *place)
            is_level = measure == lookup.study.outcome.named("accuracy")
            has_own_question = len(lookup.study.design.names_in(REPEAT)) == len(lookup.study.design.conditions)
            if is_level:  # elsewhere its interval would distract from that of the difference
                is_bare = lookup.study.design.has_baseline and not has_own_question
            else:
                is_bare = self.is_brief and not is_signed(measure)
            return re.sub(r" \[.*\]", "", text) if is_bare else text

        stands_out = [lookup.stands_out(condition, *place, suffix)] * self.has_new_format
        return [shown_reading(lookup, condition, *place, suffix), *map(number, self.measures), *stands_out]


def background_of(lookup: Lookup) -> list[str]:
    study = lookup.study
    families = [f"({family})" for family in (REPEAT, FORMAT) if family in study.design.families]
    return [study.design.baseline or ALL_PROMPTS, *families]


def pooled_title(lookup: Lookup) -> str:
    study = lookup.study
    pooled = [noun for noun, levels in (("models", study.models), ("benchmarks", study.benchmarks)) if len(levels) > 1]
    what = study.words.subject
    whose = f" of {study.models[0]}" if len(study.models) == 1 and study.models[0] != "model" else ""
    subject = "a resend" if set(study.design.families) == {REPEAT} else f"each {study.words.edit}"
    return f"What {subject} does to the {what}{whose}" + f", over all {' and '.join(pooled)}" * bool(pooled)


def effects_table(lookup: Lookup) -> TextTable:
    """Pooled: the background on top, with each format's own rate, and then the edits, worst first."""
    effects = Effects(lookup)
    formats = lookup.study.design.names_in(FORMAT)
    lone_format = formats * (len(formats) == 1 and bool(headline(lookup.study)))  # the family's row is its own
    conditions = [*background_of(lookup), *worst_first(lookup, formats), *worst_first(lookup)]
    rows = effects.rows([name for name in dict.fromkeys(conditions) if name not in lone_format])
    return effects.table(pooled_title(lookup), [], rows)


def effects_by(lookup: Lookup, by: str) -> TextTable:
    """For each model, each benchmark or each cell."""
    effects = Effects(lookup)
    columns = ["model", "benchmark"] if by == "cell" else [by]
    conditions = list(dict.fromkeys([*background_of(lookup), *worst_first(lookup)]))
    rows = [
        [*(place[column] for column in columns), *row]
        for place in group_by(lookup.study, columns).labels.to_dict("records")
        for row in effects.rows(conditions, place["model"], place["benchmark"])
    ]
    title = f"What each {lookup.study.words.edit} does, by {' and '.join(columns)}"
    return effects.table(title, list(map(str.capitalize, columns)), rows)
