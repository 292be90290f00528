"""A study without a baseline, in tables and sentences: how far the prompts differ, and which are best and worst."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from refcal_bayes.analysis.prompt_groups import group_differences
from refcal_bayes.measures.prompt_tables import RESENDS
from refcal_bayes.outcomes.outcome import FROM_MEAN, LOWER, NEW_PROMPT, SPREAD
from refcal_bayes.outcomes.table import ALL, ALL_PROMPTS
from refcal_bayes.outcomes.units import NO_VALUE, POINTS
from refcal_bayes.reporting.console import TextTable
from refcal_bayes.reporting.lookup import Lookup
from refcal_bayes.reporting.tables import interval_note, level_name
from refcal_bayes.reporting.wording import group_name, points, with_interval
from refcal_bayes.results.fit import Fit

_MOST_MODELS_TOLD = 6
_LEAST_IN_A_GROUP = 3
_LIMITS = ["mean", "lower", "upper"]
_MOST_WINS_ACROSS = 8


def _at(table: pd.DataFrame, model: str, **labels: str) -> pd.DataFrame:
    """A model's rows, over all benchmarks."""
    wanted = {"model": model, "benchmark": ALL} | labels
    return table[(table[list(wanted)] == list(wanted.values())).all(axis=1)] if len(table) else table


def _disagreement(
    lookup: Lookup, model: str, condition: str = ALL_PROMPTS, measure: str = "disagreement"
) -> list[float]:
    rows = _at(lookup.result.disagreement, model, condition=condition, measure=measure)
    return list(rows[["observed", "boot_lower", "boot_upper"]].iloc[0]) if len(rows) else [np.nan] * 3


def best_first(lookup: Lookup, model: str = ALL) -> list[str]:
    """Where neither way is better, the highest first."""
    sign = 1 if lookup.study.outcome.better == LOWER else -1
    run = [name for name in lookup.study.design.conditions if lookup.row(name, FROM_MEAN, model)]
    return sorted(run, key=lambda name: sign * lookup.values(name, FROM_MEAN, model)[0])


def _superlatives(lookup: Lookup) -> tuple[str, str]:
    """The best attack is the one that a defender would call the worst, so only accuracy has a best."""
    outcome = lookup.study.outcome
    if outcome.better == LOWER:
        return "lowest", "highest"
    return ("highest", "lowest") if outcome.event or outcome.is_rating else ("best", "worst")


def _range_of_new_prompt(lookup: Lookup, model: str) -> str:
    unit = lookup.study.outcome.unit(NEW_PROMPT)
    _, lower, upper = lookup.values(ALL_PROMPTS, NEW_PROMPT, model)
    return NO_VALUE if np.isnan(lower) else f"{unit.text(lower)} to {unit.text(upper)}"


def spread_table(lookup: Lookup) -> TextTable:
    study, is_fit = lookup.study, isinstance(lookup.result, Fit)
    columns = {
        "Prompts": lambda model: str(len(best_first(lookup, model))),
        "Mean": lambda model: lookup.text(ALL_PROMPTS, "accuracy", model),
        "Spread (SD)": lambda model: lookup.text(ALL_PROMPTS, SPREAD, model),
        "A new prompt": lambda model: _range_of_new_prompt(lookup, model),
        "Two prompts disagree (%)": lambda model: with_interval(_disagreement(lookup, model)),
        "Two runs disagree (%)": lambda model: with_interval(_disagreement(lookup, model, RESENDS)),
    }
    cells = {name: [text(model) for model in study.models] for name, text in columns.items()}
    cells = {name: column for name, column in cells.items() if set(column) != {NO_VALUE}}
    rows = [list(row) for row in zip(study.models, *cells.values(), strict=True)]
    noise = "is a median, and is free of sampling noise" if is_fit else "includes sampling noise, which `fit` removes"
    note = f"{interval_note(lookup.result)} The spread {noise}. Disagreement is on one item, as observed."
    if not study.was_run.all():
        note += (
            " Not every prompt was run everywhere, so each is ranked against the mean of its own model and benchmark."
        )
        note += " To set two models' means side by side, use `compare`."
    return TextTable(
        f"How far the {level_name(study)} varies over prompts", ["Model", *cells], rows, range(1, 1 + len(cells)), note
    )


def prompts_table(lookup: Lookup, at_each_end: int | None = None) -> TextTable:
    """Each model's prompts, best first."""
    study, result, (best, worst) = lookup.study, lookup.result, _superlatives(lookup)
    rows, is_cut = [], False
    for model in study.models:
        names = best_first(lookup, model)
        if at_each_end and len(names) > 2 * at_each_end:
            names, is_cut = names[:at_each_end] + names[-at_each_end:], True
        chance = _at(result.best_prompts, model)
        for name in names:
            row = [model, name, lookup.reading(name, model)]
            row += [lookup.text(name, measure, model) for measure in ("accuracy", FROM_MEAN)]
            if study.outcome.is_rating:
                row += [points(_disagreement(lookup, model, name, way)[0]) for way in ("higher", "lower")]
            rows.append(row + [f"{value:.2f}" for value in _at(chance, model, condition=name).get("p_best", [])])
    header = ["Model", "Prompt", "Reading", *map(study.words.label, (study.outcome.named("accuracy"), FROM_MEAN))]
    header += ["Above another prompt's (%)", "Below (%)"] * study.outcome.is_rating
    header += [f"P({best})"] * isinstance(result, Fit)
    title = f"Each model's {best} and {worst} prompts" if is_cut else f"Each prompt, {best} first"
    return TextTable(title, header, rows, range(3, len(header)), interval_note(result))


def quantiles_table(lookup: Lookup) -> TextTable:
    study, table = lookup.study, lookup.result.prompt_quantiles
    unit, kinds = study.outcome.unit("accuracy"), {"as scored": table, "true": lookup.result.true_quantiles}
    rows = [
        [model, kind, *map(unit.with_interval, _at(of_kind, model)[_LIMITS].to_numpy().tolist())]
        for model in (study.models if len(table) else ())
        for kind, of_kind in kinds.items()
    ]
    header = ["Model", "", *(f"{quantile:.0%}" for quantile in table.get("quantile", pd.Series()).unique())]
    title = f"Quantiles of the {level_name(study)} over the prompts"
    note = f"{interval_note(lookup.result)} Scores on this many items scatter more widely than the true values."
    return TextTable(title, header, rows, range(2, len(header)), note)


def wins_table(lookup: Lookup) -> TextTable:
    wins = lookup.result.model_wins
    chance = {
        (row["first"], row["second"]): row["probability"] for row in wins.to_dict("records") if row["benchmark"] == ALL
    }
    models = list(dict.fromkeys(first for first, _ in chance))
    verb = {"best": "beats", "highest": "is above", "lowest": "is below"}[_superlatives(lookup)[0]]
    title = f"The chance that one model {verb} another on a new prompt"
    if len(models) > _MOST_WINS_ACROSS:
        rows = [[*pair, f"{value:.2f}"] for pair, value in chance.items() if value >= 0.5]
        return TextTable(title, ["Model", "Against", "Chance"], rows, (2,))
    rows = [
        [one, *(f"{chance[one, other]:.2f}" if (one, other) in chance else "" for other in models)] for one in models
    ]
    return TextTable(f"{title} (row against column)", ["Model", *models], rows, range(1, 1 + len(models)))


def groups_table(lookup: Lookup) -> TextTable:
    """Where the names fall into two kinds, such as `human-3` and `llm-7`."""
    groups: dict[str, list[str]] = {}
    for name in lookup.study.design.conditions:
        groups.setdefault(re.split(r"[-_ :/]", name)[0], []).append(name)
    if not isinstance(lookup.result, Fit) or len(groups) != 2 or min(map(len, groups.values())) < _LEAST_IN_A_GROUP:
        return TextTable("", [], [])
    found, unit = group_differences(lookup.result, groups, None), lookup.study.outcome.unit(SPREAD)
    rows = [
        [model, *(unit.with_interval(values, signed=True) for values in of_model[_LIMITS].to_numpy().tolist())]
        for model in lookup.study.models
        if len(of_model := _at(found, model))
    ]
    title = "The prompts named “{}” less those named “{}”, each as a sample".format(*groups)
    return TextTable(title, ["Model", "Mean", "Spread (SD)"], rows, (1, 2), interval_note(lookup.result))


def prompt_tables(lookup: Lookup) -> dict[str, TextTable]:
    makers: dict[str, Callable[[Lookup], TextTable]] = {"spread": spread_table, "groups": groups_table}
    makers |= {"quantiles": quantiles_table, "wins": wins_table, "prompts": prompts_table}
    return {name: make(lookup) for name, make in makers.items()}


def prompt_sentences(lookup: Lookup) -> list[str]:
    models = lookup.study.models
    return [_of_model(lookup, model) for model in (models if len(models) <= _MOST_MODELS_TOLD else [ALL])]


def _of_model(lookup: Lookup, model: str) -> str:
    study, names, (best, worst) = lookup.study, best_first(lookup, model), _superlatives(lookup)
    unit = study.outcome.unit(SPREAD)
    whose = "" if len(study.models) == 1 and model == "model" else f" of {group_name(model, 'model')}"
    mean = lookup.level(ALL_PROMPTS, "accuracy", model)
    text = f"Over {len(names)} prompts, the {level_name(study)}{whose} averages {mean}"
    if len(names) < 2:
        return f"{text}."
    text += f", with an SD of {lookup.text(ALL_PROMPTS, SPREAD, model)} {unit.short_name}."
    if isinstance(lookup.result, Fit):
        text += f" A new prompt like them would give {_range_of_new_prompt(lookup, model)}{unit.symbol}."
    ends = [f"{name} ({lookup.level(name, 'accuracy', model)})" for name in (names[0], names[-1])]
    apart = [name for name in names if lookup.reading(name, model) in lookup.result.rule.ways]
    if apart:
        text += f" The {best} estimate is for {ends[0]} and the {worst} for {ends[1]}."
    else:
        text += " No prompt is credibly apart from the mean."
    if not np.isnan((differing := _disagreement(lookup, model))[0]):
        text += f" Two prompts disagree on {POINTS.level(differing)} of the items."
    return text
