"""The tables, figures, drafts and page of a result, as files."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import pandas as pd

from refcal_bayes.errors import chosen
from refcal_bayes.files import staging, write_csv
from refcal_bayes.memory import return_freed_memory
from refcal_bayes.reporting import paper
from refcal_bayes.reporting.drafts import signed
from refcal_bayes.reporting.figures import specification
from refcal_bayes.reporting.figures.catalogue import (
    BY_LEVEL,
    CAPTIONS,
    OF_ANY_MEASURE,
    available_figures,
    draw,
    slowest_first,
)
from refcal_bayes.reporting.figures.rendering import saving_figures
from refcal_bayes.reporting.figures.style import FORMATS
from refcal_bayes.reporting.lookup import Lookup
from refcal_bayes.reporting.ownership import install, refuse_foreign
from refcal_bayes.reporting.page import Section, html_report
from refcal_bayes.reporting.robustness import conclusions_table, robustness_sentences, variants_table
from refcal_bayes.results.fit import Fit
from refcal_bayes.results.report import TABLES, Report
from refcal_bayes.results.sensitivity import Sensitivity


def flagged(table: pd.DataFrame, failed_checks: Sequence[str]) -> pd.DataFrame:
    """A file travels without its report, so after a failed check a last column says so."""
    return table.assign(failed_checks=" ".join(failed_checks)) if failed_checks else table


def write_documents(
    result: Report, folder: Path, sensitivity: Sensitivity | None, meanwhile: AbstractContextManager[None]
) -> None:
    """The figures that are left get rendered here only when all else is done, since only they can be shared out."""
    section = None
    with saving_figures(folder / "figures") as save_figure, meanwhile:
        for name in ("figures", "tables"):
            (folder / name).mkdir()
        lookup, captions = Lookup(result), {name: CAPTIONS[name] for name in available_figures(result)}
        for name in slowest_first(captions):
            save_figure(draw(lookup, name), name, ["png"])
        if sensitivity:
            save_figure(specification.specification_curve(sensitivity), "sensitivity", FORMATS)
            captions["sensitivity"] = specification.CAPTION
            tables = [conclusions_table(sensitivity, 100), variants_table(sensitivity)]
            section = Section(robustness_sentences(sensitivity), tables)
        _write_tables(result, folder, sensitivity)
        for name, text in _drafts(lookup, sensitivity).items():
            (folder / name).write_text(signed(text, name), "utf-8")
    return_freed_memory()
    figures = {folder / "figures" / f"{name}.png": caption for name, caption in captions.items()}
    (folder / "report.html").write_text(html_report(lookup, figures, section), "utf-8")


def _write_tables(result: Report, folder: Path, sensitivity: Sensitivity | None) -> None:
    tables = {name: getattr(result, name) for name in TABLES}
    if sensitivity:
        tables["sensitivity"] = sensitivity.table
    for name, table in tables.items():
        if len(table):
            write_csv(table if name == "checks" else flagged(table, result.failed_checks), folder / f"{name}.csv")


def _drafts(lookup: Lookup, sensitivity: Sensitivity | None) -> dict[str, str]:
    """The texts for a paper, by their files' names."""
    texts = {f"tables/{name}": text for name, text in paper.latex_tables(lookup).items()}
    if sensitivity:
        texts["tables/sensitivity.tex"] = paper.latex_table(conclusions_table(sensitivity), "sensitivity")
    if isinstance(fit := lookup.result, Fit):
        from refcal_bayes.reporting.methods import bibliography, methods  # only now, since it imports Numba

        texts |= {f"methods.{language}": methods(lookup, fit, language, sensitivity) for language in ("md", "tex")}
        texts["references.bib"] = bibliography()
    return texts


def save_figures(
    result: Report,
    out: Path,
    names: Sequence[str] | None,
    formats: Sequence[str] | None,
    by: str,
    measure: str | None = None,
    **shown: Sequence[str] | None,
) -> list[Path]:
    suffixes = chosen("format", [suffix.lower() for suffix in formats or ()], FORMATS)
    names = names or [name for name in available_figures(result) if not measure or name in OF_ANY_MEASURE]
    stems = {name: name + "_by_benchmark" * (by == "benchmark" and name in BY_LEVEL) for name in names}
    paths = [out / f"{stem}.{suffix}" for stem in stems.values() for suffix in suffixes]
    refuse_foreign(paths)
    lookup = Lookup(result)
    with staging(out) as scratch:
        with saving_figures(scratch) as save_figure:
            for name in slowest_first(stems):
                save_figure(draw(lookup, name, by, measure=measure, **shown), stems[name], suffixes)
        install(scratch, out)
    return paths
