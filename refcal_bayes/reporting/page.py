"""`report.html`: one file that works offline."""

from base64 import b64encode
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import msgspec
from markupsafe import Markup

from refcal_bayes.analysis.explain import rankable, ranked_items
from refcal_bayes.measures.readings import FAULTS
from refcal_bayes.reporting.answers import ranked_items_table
from refcal_bayes.reporting.console import TextTable
from refcal_bayes.reporting.contents import result_tables
from refcal_bayes.reporting.design import design_lines, size_of
from refcal_bayes.reporting.effects import effects_by
from refcal_bayes.reporting.findings import findings
from refcal_bayes.reporting.lookup import Lookup
from refcal_bayes.reporting.markup import render
from refcal_bayes.reporting.tables import (
    checks_table,
    denominators_table,
    interval_note,
)
from refcal_bayes.results.fit import Fit
from refcal_bayes.results.report import Report

_TONES = dict.fromkeys([*FAULTS, "fail"], "bad") | {"warn": "wary"}
_TOP_ITEMS = 20
_MOST_CELL_ROWS = 5000
_SCREEN_SCALE = 0.62  # CSS pixels for each pixel of a figure


@dataclass(frozen=True)
class Section:
    sentences: list[str]
    tables: list[TextTable]


def html_report(lookup: Lookup, figures: dict[Path, str], sensitivity: Section | None = None) -> str:
    """`figures` maps each PNG file to its caption."""
    result, study, checks = lookup.result, lookup.study, lookup.result.checks
    tables = list(result_tables(lookup).values())
    has_cells = len(study.models) > 1 and len(study.benchmarks) > 1
    if has_cells and study.n_cells * len(study.design.conditions) <= _MOST_CELL_ROWS:
        tables.append(effects_by(lookup, "cell"))
    if isinstance(result, Fit) and rankable(study):
        tables.append(ranked_items_table(ranked_items(result).head(_TOP_ITEMS), study.words))
    return render(
        "report.html",
        "html",
        title=f"Did the {study.words.perturbation} do that?"
        if study.design.has_baseline
        else "How much does the prompt matter?",
        size=size_of(study),
        interval_note=interval_note(result),
        failures=list(checks["detail"][checks["status"] == "fail"]),
        warnings=list(checks["detail"][checks["status"] == "warn"]),
        findings=findings(lookup),
        figures={path.stem: _embedded(path.read_bytes(), caption) for path, caption in figures.items()},
        tables=[table.after(result.failed_checks) for table in tables if table.rows],
        sensitivity=sensitivity,
        design=design_lines(study),
        denominators=denominators_table(result),
        checks=checks_table(checks),
        provenance=_provenance(result),
        tones=_TONES,
    )


def _embedded(png: bytes, caption: str) -> dict[str, object]:
    pixels = int.from_bytes(png[16:20])  # the width field of the PNG header
    return {"data": Markup(b64encode(png).decode()), "width": round(pixels * _SCREEN_SCALE), "caption": caption}


def _provenance(result: Report) -> list[tuple[str, str]]:
    sections = msgspec.to_builtins(result.spec)
    if isinstance(result, Fit):
        run = result.provenance
        sections |= {
            "kept run": {"target_accept": run.target_accept, "draws": run.draws, "thin": run.thin},
            "software": run.versions,
        }
    else:
        sections = {"analysis": sections["analysis"], "software": {"refcal-bayes": version("refcal-bayes")}}
    return [
        (name.capitalize(), ", ".join(f"{key} {value}" for key, value in settings.items()))
        for name, settings in sections.items()
    ]
