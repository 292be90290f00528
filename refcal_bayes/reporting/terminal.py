"""A study and its results on the terminal, in about one screen. The report has the rest."""

from refcal_bayes.measures.roles import main_conditions
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import FORMAT, REPEAT
from refcal_bayes.reporting.console import TextTable, say, show_list, show_tables
from refcal_bayes.reporting.design import design_lines
from refcal_bayes.reporting.design_tables import design_tables
from refcal_bayes.reporting.effects import Effects, background_of, pooled_title, worst_first
from refcal_bayes.reporting.lookup import Lookup
from refcal_bayes.reporting.prompts import groups_table, prompts_table, spread_table, wins_table
from refcal_bayes.reporting.summary import opposite_sentences, summary_sentences
from refcal_bayes.reporting.trials import trial_sentences
from refcal_bayes.reporting.wording import failure_notice, series
from refcal_bayes.results.report import Report

_MOST_EDITS, _MOST_FORMATS, _MOST_BY_MODEL, _MOST_FURTHER_ROWS = 8, 3, 9, 12
_MOST_PROMPT_ROWS = 24
_STATUSES = ("fail", "warn", "pass", "unavailable")


def show_design(study: Study, stderr: bool = False) -> None:
    show_list(design_lines(study), stderr)


def show_result(result: Report) -> None:
    lookup, failed = Lookup(result), result.failed_checks
    if failed:
        say(failure_notice(failed), "bold red")
    if result.study.design.has_baseline:
        sentences, tables = _of_edits(lookup)
    else:
        at_each_end = max(_MOST_PROMPT_ROWS // (2 * len(result.study.models)), 1)
        sentences, tables = (
            [],
            [spread_table(lookup), groups_table(lookup), prompts_table(lookup, at_each_end), wins_table(lookup)],
        )
    if sentences:
        say("\n".join(sentences) + "\n")
    further = list(design_tables(lookup).values())
    brief = [table for table in further if len(table.rows) <= _MOST_FURTHER_ROWS][:2]
    show_tables((table.after(failed) for table in (*tables, *brief) if table.rows), notes=False)
    say(tables[0].note, "dim")
    if rest := [table.title for table in further if table not in brief]:
        say(f"The report also has: {series([title[0].lower() + title[1:] for title in rest])}.", "dim")
    _show_checks(result)


def _of_edits(lookup: Lookup) -> tuple[list[str], list[TextTable]]:
    sentences = [*opposite_sentences(lookup), *summary_sentences(lookup)]
    if set(lookup.study.design.families) == {REPEAT}:
        sentences = trial_sentences(lookup) or sentences
    effects = Effects(lookup, is_brief=True)
    return sentences, [_pooled(effects), *([_by_model(effects)] if len(lookup.study.models) > 1 else [])]


def _pooled(effects: Effects) -> TextTable:
    lookup, edits = effects.lookup, main_conditions(effects.lookup.study)
    formats = worst_first(lookup, [name for name in lookup.study.design.names_in(FORMAT) if name not in edits])
    extremes = formats * (len(formats) > 1) if len(formats) <= _MOST_FORMATS else [formats[0], formats[-1]]
    largest = sorted(edits, key=lambda name: -abs(lookup.damage(name)))[:_MOST_EDITS]
    rows = effects.rows(list(dict.fromkeys([*background_of(lookup), *extremes, *worst_first(lookup, largest)])))
    cuts = []
    if len(largest) < len(edits):
        cuts.append(f"the {len(largest)} largest of {len(edits)} effects")
    if len(formats) > _MOST_FORMATS:
        cuts.append(f"the worst and best of {len(formats)} formats")
    return effects.table(pooled_title(lookup) + f" ({series(cuts)})" * bool(cuts), [], rows)


def _by_model(effects: Effects) -> TextTable:
    """Where not all fit, those that the pooled reading would hide come first, and then the largest."""
    lookup = effects.lookup
    places = [(model, name) for model in lookup.study.models for name in worst_first(lookup)]
    places = [(model, name) for model, name in places if lookup.row(name, effects.measures[0], model)]

    def interest(place: tuple[str, str]) -> tuple[bool, float]:
        model, name = place
        is_hidden = lookup.reading(name, model) in set(lookup.result.rule.ways) - {lookup.reading(name)}
        return is_hidden, abs(lookup.damage(name, model))

    shown = set(sorted(places, key=interest)[-_MOST_BY_MODEL:])
    has_room = len(places) + len(lookup.study.models) <= _MOST_BY_MODEL
    rows = []
    for model in lookup.study.models:
        names = [name for of_model, name in places if of_model == model and (model, name) in shown]
        for name in dict.fromkeys([lookup.study.design.baseline] * has_room + names):
            rows += [[model, *row] for row in effects.rows([name], model)[:1]]
    title = "By model" + f" ({len(shown)} of {len(places)}, the most notable)" * (len(shown) < len(places))
    return effects.table(title, ["Model"], rows)


def _show_checks(result: Report) -> None:
    checks, counts = result.checks, result.checks["status"].value_counts()
    say(f"\nChecks: {', '.join(f'{counts[status]} {status}' for status in _STATUSES if status in counts)}", "bold")
    show_list((status, detail) for status in _STATUSES[:2] for detail in checks["detail"][checks["status"] == status])
