"""The sensitivity analysis in sentences and tables."""

from typing import Any

import pandas as pd

from refcal_bayes.measures.roles import is_signed
from refcal_bayes.measures.verdicts import WITHIN
from refcal_bayes.outcomes.table import ALL
from refcal_bayes.outcomes.units import NO_VALUE
from refcal_bayes.reporting.console import TextTable
from refcal_bayes.reporting.wording import (
    condition_name,
    count,
    group_name,
    points,
    series,
)
from refcal_bayes.results.sensitivity import HOLDS, TURNS, UNCONFIRMED, Sensitivity

_MOST_ONE_BY_ONE = 4


def robustness_sentences(analysis: Sensitivity) -> list[str]:
    conclusions = analysis.conclusions
    pooled = conclusions[conclusions["model"] == ALL]
    by_model = conclusions[conclusions["model"] != ALL]
    if len(pooled) <= _MOST_ONE_BY_ONE or pooled["reading"].isna().all():
        sentences = [_conclusion(analysis, row) for row in pooled.to_dict("records")]
    else:
        sentences = _tally(pooled, pooled["condition"].map(condition_name), "pooled over models")
    sentences += _tally(
        by_model, by_model["condition"].map(condition_name) + " for " + by_model["model"], "for single models"
    )
    if analysis.unconverged:
        sentences.append(f"These did not converge, and do not count as agreement: {series(analysis.unconverged)}.")
    return sentences


def what_was_varied(analysis: Sensitivity) -> list[str]:
    nouns = {"prior": "the priors", "reference": "the reference", "baseline": "the baseline", "data": "the data used"}
    return [noun for kind, noun in nouns.items() if kind in set(analysis.table["kind"])]


def _tally(rows: pd.DataFrame, names: pd.Series, which: str) -> list[str]:
    if not (judged := rows["reading_status"].count()):
        return []
    turned = list(names[rows["reading_status"] == TURNS])
    rest = f"; at least one variant turns {series(turned, 6)}" * bool(turned)
    held = (rows["reading_status"] == HOLDS).sum()
    return [f"Of the {count(judged, 'reading')} {which}, {held} held under every variant{rest}."]


def _conclusion(analysis: Sensitivity, row: dict[Any, Any]) -> str:
    name = condition_name(row["condition"])
    if pd.isna(row["least"]):
        return f"Nothing can be said of {name}, since no fit converged."
    if not row["variants"]:
        return f"No variant bears on {name}."
    span = (
        f"its estimate ranges from {_span(analysis, row, '')} {analysis.rule.outcome.unit(row['measure']).short_name}"
    )
    sentences = []
    if pd.notna(row["reading"]) and pd.notna(row["net_least"]):
        fate = _fate(analysis, row, "reading", "reading_")
        net = (
            f"its net effect ranges from {_span(analysis, row, 'net_')} {analysis.rule.outcome.unit('net_').short_name}"
        )
        sentences.append(f"The reading “{row['reading']}” for {name} {fate}; {net}.")
    if pd.notna(row["verdict"]):
        way = "narrower" if row["verdict"] == WITHIN else "wider"
        band = f"A negligible band {way} than ±{points(row['rope_turns_at'])} points would turn it."
        fate = _fate(analysis, row, "verdict", "")
        sentences.append(f"The verdict “{row['verdict']}” for {name} {fate}; {span}. {band}")
    return (
        " ".join(sentences)
        or f"For {name} there is no attribution to test. Over {count(row['variants'], 'variant')}, {span}."
    )


def _span(analysis: Sensitivity, row: dict[Any, Any], prefix: str) -> str:
    measure = prefix or row["measure"]
    unit = analysis.rule.outcome.unit(measure)
    ends = [row[prefix + end] for end in ("least", "most")]
    return NO_VALUE if pd.isna(ends[0]) else " to ".join(unit.text(end, is_signed(measure)) for end in ends)


def _fate(analysis: Sensitivity, row: dict[Any, Any], column: str, prefix: str) -> str:
    table = analysis.table
    pooled = table[(table["model"] == ALL) & (table["condition"] == row["condition"])]
    turns = [
        f"to “{word}” under {series([f'[{name}]' for name in rows['variant']], 5)}"
        for word, rows in pooled[pooled["variant"].isin(row[f"{prefix}turned_by"])].groupby(column)
    ]
    return {
        HOLDS: f"is robust: it holds under {'all ' * (row['variants'] > 1)}{count(row['variants'], 'variant')}",
        UNCONFIRMED: "is unconfirmed: no variant turns it, but not all converged",
        TURNS: f"turns {', and '.join(turns)}",
    }[row[f"{prefix}status"]]


def _units(analysis: Sensitivity) -> str:
    names = (analysis.rule.outcome.unit(measure).name for measure in ("net_", analysis.table["measure"].iloc[0]))
    return series(list(dict.fromkeys(names)))


def _word(word: object) -> str:
    return word if isinstance(word, str) else NO_VALUE


def conclusions_table(analysis: Sensitivity, most_named: int = 3) -> TextTable:
    rows = [
        [
            group_name(row["model"], "model"),
            condition_name(row["condition"]),
            _word(row["reading"]),
            _span(analysis, row, "net_"),
            _span(analysis, row, ""),
            series(row["reading_turned_by"], most_named)
            or {HOLDS: "none", UNCONFIRMED: UNCONFIRMED}.get(row["reading_status"], NO_VALUE),
        ]
        for row in analysis.conclusions.to_dict("records")
    ]
    note = f"The least and greatest estimates over {count(len(analysis.variants), 'variant')}, in {_units(analysis)}."
    header = [
        "Model",
        "Condition",
        "Reading",
        "Net effect",
        analysis.rule.design.words.label(analysis.table["measure"].iloc[0]),
        "Turned by",
    ]
    return TextTable("Sensitivity of each reading", header, rows, (3, 4), note).after(analysis.failed_checks)


def variants_table(analysis: Sensitivity) -> TextTable:
    unit = analysis.rule.outcome.unit
    rows = [
        [
            row["variant"],
            row["method"],
            condition_name(row["condition"]),
            _word(row["reading"]) if row["converged"] else "not converged",
            unit("net_").with_interval([row["net_mean"], row["net_lower"], row["net_upper"]], signed=True),
            unit(row["measure"]).with_interval([row["mean"], row["lower"], row["upper"]], is_signed(row["measure"])),
            _word(row["verdict"]),
        ]
        for row in analysis.table[analysis.table["model"] == ALL].to_dict("records")
    ]
    note = f"Posterior means with 95% credible intervals, in {_units(analysis)}."
    header = [
        "Variant",
        "Method",
        "Condition",
        "Reading",
        "Net effect",
        analysis.rule.design.words.label(analysis.table["measure"].iloc[0]),
    ]
    table = TextTable("Pooled estimates under each variant", [*header, "Verdict"], rows, (4, 5), note)
    return table.after(analysis.failed_checks)
