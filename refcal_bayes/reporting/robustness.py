"""The sensitivity analysis in sentences and tables."""

from typing import Any

import pandas as pd

from refcal_bayes.measures.definitions import is_signed
from refcal_bayes.measures.verdicts import WITHIN
from refcal_bayes.outcomes.table import ALL
from refcal_bayes.reporting.console import TextTable
from refcal_bayes.reporting.wording import (
    NO_VALUE,
    condition_name,
    count,
    group_name,
    measure_name,
    points,
    series,
    with_interval,
)
from refcal_bayes.results.sensitivity import HOLDS, TURNS, UNCONFIRMED, Sensitivity


def robustness_sentences(analysis: Sensitivity) -> list[str]:
    conclusions = analysis.conclusions
    sentences = [_conclusion(analysis, row) for row in conclusions[conclusions["model"] == ALL].to_dict("records")]
    if len(own := conclusions[(conclusions["model"] != ALL) & conclusions["verdict"].notna()]):
        turned = [f"{row['condition']} for {row['model']}" for row in own[own["status"] == TURNS].to_dict("records")]
        rest = f"; at least one variant turns {series(turned, 6)}" * bool(turned)
        held = (own["status"] == HOLDS).sum()
        sentences.append(
            f"Of the {count(len(own), 'verdict')} for single models, {held} held under every variant{rest}."
        )
    if analysis.unconverged:
        sentences.append(f"These did not converge, and do not count as agreement: {series(analysis.unconverged)}.")
    return sentences


def what_was_varied(analysis: Sensitivity) -> list[str]:
    nouns = {"prior": "the priors", "reference": "the reference", "baseline": "the baseline", "data": "the data used"}
    return [noun for kind, noun in nouns.items() if kind in set(analysis.table["kind"])]


def _conclusion(analysis: Sensitivity, row: dict[Any, Any]) -> str:
    name, signed = condition_name(row["condition"]), is_signed(row["measure"])
    span = f"its estimate ranges from {points(row['least'], signed)} to {points(row['most'], signed)} points"
    if pd.isna(row["least"]):
        return f"Nothing can be said of {name}, since no fit converged."
    if pd.isna(row["verdict"]):
        return f"For {name} there is no attribution to test. Over {count(row['variants'], 'variant')}, {span}."
    table = analysis.table
    turning = table[
        (table["model"] == ALL) & (table["condition"] == row["condition"]) & table["variant"].isin(row["turned_by"])
    ]
    turns = [
        f"to “{verdict}” under {series([f'[{name}]' for name in own['variant']], 5)}"
        for verdict, own in turning.groupby("verdict")
    ]
    outcome = {
        HOLDS: f"is robust: it holds under {'all ' * (row['variants'] > 1)}{count(row['variants'], 'variant')}",
        UNCONFIRMED: "is unconfirmed: no variant turns it, but not all converged",
        TURNS: f"turns {', and '.join(turns)}",
    }[row["status"]]
    turn = points(row["rope_turns_at"])
    band = f"A negligible band {'narrower' if row['verdict'] == WITHIN else 'wider'} than ±{turn} points would turn it."
    return f"The verdict “{row['verdict']}” for {name} {outcome}; {span}. {band}"


def conclusions_table(analysis: Sensitivity, most_named: int = 3) -> TextTable:
    rows = [
        [
            group_name(row["model"], "model"),
            condition_name(row["condition"]),
            NO_VALUE if pd.isna(row["verdict"]) else row["verdict"],
            " to ".join(points(row[end], is_signed(row["measure"])) for end in ("least", "most")),
            points(row["rope_turns_at"]),
            series(row["turned_by"], most_named)
            or {HOLDS: "none", UNCONFIRMED: UNCONFIRMED}.get(row["status"], NO_VALUE),
        ]
        for row in analysis.conclusions.to_dict("records")
    ]
    note = (
        f"{measure_name(analysis.table['measure'].iloc[0])} over {count(len(analysis.variants), 'variant')}, in "
        "percentage points. With a negligible band of at least the given half-width, the verdict is within background."
    )
    header = ["Model", "Condition", "Verdict", "Range", "Band", "Turned by"]
    return TextTable("Sensitivity of each conclusion", header, rows, (3, 4), note)


def variants_table(analysis: Sensitivity) -> TextTable:
    rows = [
        [
            row["variant"],
            row["method"],
            condition_name(row["condition"]),
            with_interval([row["mean"], row["lower"], row["upper"]], is_signed(row["measure"])),
            "not converged" if not row["converged"] else NO_VALUE if pd.isna(row["verdict"]) else row["verdict"],
        ]
        for row in analysis.table[analysis.table["model"] == ALL].to_dict("records")
    ]
    note = "Posterior means with 95% credible intervals, in percentage points."
    return TextTable(
        "Pooled estimates under each variant",
        ["Variant", "Method", "Condition", "Estimate", "Verdict"],
        rows,
        (3,),
        note,
    )
