"""The tables that `compare`, `explain` and `gate` print."""

from typing import Any

import numpy as np
import pandas as pd

from refcal_bayes.analysis.gate import CHECK_FAILED, EXCEEDED, INCONCLUSIVE, NET_LOSS, NET_SHIFT, PASS, UNJUDGEABLE
from refcal_bayes.measures.roles import BEYOND, is_net, net_measure
from refcal_bayes.outcomes.outcome import FAILURE
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL, ALL_PROMPTS
from refcal_bayes.outcomes.words import Words
from refcal_bayes.reporting.console import TextTable
from refcal_bayes.reporting.directions import shown_reading
from refcal_bayes.reporting.lookup import Lookup
from refcal_bayes.reporting.wording import condition_name, group_name, points, series, with_interval

_HOPELESS = 1_000_000  # items
_MOST_GATE_ROWS = 30


def comparison_table(contrast: pd.DataFrame, study: Study) -> TextTable:
    first = contrast.iloc[0]
    unit = study.outcome.unit(first["measure"])
    by_condition = first["condition"] != ALL
    one_benchmark = contrast["benchmark"].nunique() == 2
    shown = contrast[contrast["benchmark"] == ALL] if one_benchmark or not by_condition else contrast
    names_benchmarks = by_condition and not one_benchmark
    rows = [
        [
            condition_name(row["condition"]) if by_condition else group_name(row["model"], "model"),
            *[group_name(row["benchmark"], "benchmark")] * names_benchmarks,
            unit.with_interval([row["mean"], row["lower"], row["upper"]], signed=True),
            f"{row['p_positive']:.2f}",
            unit.with_interval([row["observed"], row["boot_lower"], row["boot_upper"]], signed=True),
        ]
        for row in shown.to_dict("records")
    ]
    header = [
        "Condition" if by_condition else "Model",
        *["Benchmark"] * names_benchmarks,
        "Difference",
        "P(> 0)",
        "Bootstrap",
    ]
    shared = ", ".join(name for name in contrast["benchmark"].unique() if name != ALL)
    note = (
        f"{unit.name.capitalize()} with 95% intervals. Both sides are on one mix of their shared benchmarks: {shared}."
    )
    if len(ratios := contrast["sd_ratio"][contrast["benchmark"] == ALL].dropna()):
        note += f" Over all of them, the SDs are {ratios.min():.2f} to {ratios.max():.2f} times the paired bootstrap's."
    if first["condition"] == ALL_PROMPTS:
        note += " Only the prompts that both have count."
    if "prompts" in contrast:
        note += " The intervals treat each group's prompts as a sample."
    title = f"{study.words.label(first['measure'])}: {first['first']} less {first['second']}"
    return TextTable(title, header, rows, range(len(header) - 3, len(header)), note)


def rank_tables(ranks: pd.DataFrame, study: Study) -> list[TextTable]:
    """Each model's baseline stands beside its rank, since a model that is seldom right has unsteady right answers."""
    right = np.bincount(study.cell_model, study.baseline_counts[FAILURE])
    items = np.bincount(study.cell_model, study.baseline_counts.sum(axis=0))
    unit = study.outcome.unit("accuracy")
    levels = map(unit.text, study.outcome.shown(right / items))
    baseline = dict(zip(study.models, levels, strict=True)) if study.design.has_recoveries else {}
    tables = []
    for condition, of_condition in ranks.groupby("condition", sort=False):
        grid = of_condition.pivot(index="model", columns="rank", values="probability")
        mean = (grid * grid.columns).sum(axis=1).sort_values(kind="stable")
        lower, upper = ((grid.cumsum(axis=1) >= level).idxmax(axis=1) for level in (0.025, 0.975))
        rows = [
            [
                str(model),
                f"{rank:.1f} [{lower[model]}, {upper[model]}]",
                *(f"{grid.iloc[:, end][model]:.2f}" for end in (0, -1)),
                *([baseline[model]] if baseline else []),
            ]
            for model, rank in zip(mean.index, mean, strict=True)
        ]
        under = " over shared prompts" if condition == ALL_PROMPTS else f" under {condition_name(str(condition))}"
        title = f"{study.words.label(of_condition['measure'].iloc[0])}{under}, lowest first"
        note = "Mean rank with its 95% interval, on the benchmarks that all these models have."
        if unranked := [name for name in study.models if name not in grid.index]:
            note += f" Not ranked, for lack of data: {series(unranked)}."
        if (
            baseline
            and not (study.outcome.event or study.outcome.is_rating)
            and of_condition["measure"].iloc[0] in (*BEYOND, study.outcome.named("new_failure"))
        ):
            note += (
                " These ranks largely follow accuracy, because a weaker model has more lucky answers to lose. "
                f"To rank by the accuracy that is lost, pass --measure {net_measure(study)}."
            )
        header = [
            "Model",
            "Rank",
            "P(lowest)",
            "P(highest)",
            *["At baseline" + " (%)" * bool(unit.symbol)] * bool(baseline),
        ]
        tables.append(TextTable(title, header, rows, range(1, len(header)), note))
    return tables


EXCESS_NOTE = (
    "The excess fraction is the part of the item's risk under a perturbation that its background does not "
    "account for. It can be negative, and it is not the probability that the edit caused this failure."
)


def item_tables(explained: pd.DataFrame, study: Study) -> list[TextTable]:
    def interval(row: dict[Any, Any], name: str) -> str:
        return with_interval([row[name], row[f"{name}_lower"], row[f"{name}_upper"]])

    def outcome(row: dict[Any, Any]) -> str:
        states, count = study.words.states[:: study.outcome.sign], row["events" if "events" in row else "correct"]
        return str(states[count] if row["calls"] == 1 else f"{count} of {row['calls']} {states[1]}")

    tables = []
    for _, of_pair in explained.groupby(
        list(explained.columns.intersection(["model", "benchmark", "arm"])), sort=False
    ):
        calls = of_pair.to_dict("records")
        rows = [
            [
                row["condition"],
                outcome(row),
                *([interval(row, "excess_fraction"), row["reading"]] if pd.notna(row["reading"]) else ["", ""]),
            ]
            for row in calls
        ]
        first = calls[0]
        risk = (
            f"Chance of a flip in the background, from its repeats and formats: {interval(first, 'background_risk')}%."
        )
        note = (
            risk
            if pd.notna(first["background_risk"])
            else "The study's reference was not run here, so its background is unknown."
        )
        title = f"{first['model']} on item {first['item_id']} of {first['benchmark']}"
        if "arm" in first:
            title += f" ({first['arm']})"
        tables.append(TextTable(title, ["Condition", "Answer", "Excess fraction (%)", "Reading"], rows, (2,), note))
    return tables


def ranked_items_table(ranked: pd.DataFrame, words: Words) -> TextTable:
    rows = [
        [
            row["benchmark"],
            row["item_id"],
            row["condition"],
            f"{row['new_failures']} of {row['answers']}",
            f"{row['excess_failures']:.2f}",
            points(row["background_risk"]),
        ]
        for row in ranked.to_dict("records")
    ]
    header = ["Benchmark", "Item", words.perturbation.capitalize(), "Flipped", "Excess", "Background (%)"]
    note = f"Excess adds up the excess fractions of an item's {words.added_harm}. {EXCESS_NOTE}"
    note = note if rows else f"No item has {words.added_harm} under a {words.perturbation}."
    return TextTable("Prompts to read first", header, rows, (3, 4, 5), note)


def gate_table(judged: pd.DataFrame, margin: float, lookup: Lookup) -> TextTable:
    """Churn is shown with its net interval, whichever measure is gated."""
    measure = judged["measure"].iloc[0]
    net = net_measure(lookup.study)
    beside = [net] if net and not is_net(measure) else []
    words, unit = lookup.study.words, lookup.study.outcome.unit(measure)
    label = "Size of the net effect" if measure == NET_SHIFT else words.label(measure)
    if measure == NET_LOSS and (lookup.study.outcome.event or lookup.study.outcome.is_rating):
        label = "Net rise" if lookup.study.outcome.sign < 0 else "Net fall"
    rows = [
        [
            group_name(row["model"], "model"),
            row["condition"],
            shown_reading(lookup, row["condition"], row["model"]),
            *(lookup.text(row["condition"], name, row["model"]) for name in beside),
            unit.with_interval([row["mean"], row["lower"], row["upper"]], signed=measure != NET_SHIFT),
            row["status"],
        ]
        for row in judged.to_dict("records")
    ]
    header = ["Model", words.perturbation.capitalize(), "Reading", *map(words.label, beside), label, "Gate"]
    title = f"Gate on {label.lower()}, at a margin of {unit.text(margin)} {unit.short_name}"
    note = "A row passes only when its whole 95% interval lies under the margin."
    table = TextTable(title, header, rows, range(3, len(header) - 1), note)
    return table.cut_to(_MOST_GATE_ROWS, lambda row: (PASS, INCONCLUSIVE, UNJUDGEABLE, EXCEEDED).index(row[-1]))


def gate_sentences(judged: pd.DataFrame) -> list[str]:
    """What would settle the rows that are open."""
    places = judged["condition"] + " for " + judged["model"].replace(ALL, "all models")
    sentences = [
        f"Cannot judge {series(list(places[rows.index]), 4)}: {reason}."
        for reason, rows in judged.groupby("reason", sort=False)
    ]
    can_be_left_out = any(not reason.startswith(CHECK_FAILED) for reason in judged["reason"].dropna())
    if can_be_left_out:
        sentences.append("Leave out what should not be gated with --models or --perturbations.")
    if len(needed := judged["items_needed"][judged["status"] == INCONCLUSIVE].fillna(np.inf)):
        size = f"about {needed.max():,.0f}" if needed.max() < _HOPELESS else f"over {_HOPELESS:,}"
        sentence = f"If the estimates hold, {size} items would settle every inconclusive row"
        if len(needed) > 1:
            sentence += f"; {places[needed.index].iloc[needed.argmax()]} needs the most"
        sentences.append(f"{sentence}.")
    return sentences
