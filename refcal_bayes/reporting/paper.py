"""What goes into the paper: LaTeX tables, and the methods in Markdown and LaTeX."""

import re
from dataclasses import replace
from importlib.resources import files

from markupsafe import Markup

from refcal_bayes.measures.definitions import headline
from refcal_bayes.measures.verdicts import ADDS, FEWER
from refcal_bayes.outcomes.kinds import BINARY, outcome_name
from refcal_bayes.outcomes.table import FACTOR, FORMAT, PERTURBATION, REPEAT
from refcal_bayes.reporting.console import TextTable
from refcal_bayes.reporting.design_tables import design_tables
from refcal_bayes.reporting.findings import findings, size_of
from refcal_bayes.reporting.markup import render
from refcal_bayes.reporting.robustness import robustness_sentences, what_was_varied
from refcal_bayes.reporting.tables import Lookup, effects_by, effects_table, masking_table, rate_name
from refcal_bayes.reporting.wording import count, points, series
from refcal_bayes.results.fit import Fit
from refcal_bayes.results.sensitivity import Sensitivity
from refcal_bayes.spec import SCORE_WIDENING

_ROWS_A_FLOAT = 32
_WRAP_ABOVE = 22  # characters in a column of names
_CITATIONS = {
    "abrilpla2023": "Abril-Pla et al., 2023",
    "hoffman2014": "Hoffman and Gelman, 2014",
    "kallioinen2023": "Kallioinen et al., 2023",
    "kruschke2021": "Kruschke, 2021",
    "vehtari2021": "Vehtari et al., 2021",
}


def latex_table(table: TextTable, label: str) -> str:
    names = [index for index in range(len(table.header)) if index not in table.numeric]
    wrapped = [index for index in names if any(len(row[index]) > _WRAP_ABOVE for row in table.rows)]
    paragraph = rf">{{\raggedright\arraybackslash}}p{{{0.4 / max(len(wrapped), 2):.2f}\linewidth}}"
    columns = [
        "r" if index in table.numeric else paragraph if index in wrapped else "l" for index in range(len(table.header))
    ]
    parts = [table.rows[start : start + _ROWS_A_FLOAT] for start in range(0, len(table.rows), _ROWS_A_FLOAT)]
    return render("table.tex", "tex", table=table, parts=parts, columns=Markup("".join(columns)), label=Markup(label))


def latex_tables(lookup: Lookup) -> dict[str, str]:
    study = lookup.study
    tables = {"effects": replace(effects_table(lookup), title=f"{rate_name(study)}, pooled over models and benchmarks")}
    tables |= {"masking": masking_table(lookup)} | design_tables(lookup)
    for kind, levels in (("model", study.models), ("benchmark", study.benchmarks)):
        if len(levels) > 1:
            tables[f"by_{kind}"] = effects_by(lookup, kind)
    return {f"{name}.tex": latex_table(table, name.replace("_", "-")) for name, table in tables.items() if table.rows}


def methods(lookup: Lookup, fit: Fit, language: str, sensitivity: Sensitivity | None = None) -> str:
    """The methods and the findings of this fit, as `md` or `tex`."""
    study, checks = fit.study, fit.checks

    def cite(key: str) -> Markup:
        return Markup(rf"\cite{{{key}}}" if language == "tex" else f"({_CITATIONS[key]})")

    def named(status: str) -> str:
        return series([name.replace("_", " ") for name in checks["check"][checks["status"] == status]], 20)

    kinds = {REPEAT: "verbatim repeat", FORMAT: "content-preserving format", PERTURBATION: "perturbation"}
    conditions = [
        count(len(names), noun) + f" ({series(names, 12)})" * (family != REPEAT)
        for family, noun in kinds.items()
        if (names := study.names_in(family))
    ]
    text = render(
        "methods.txt",
        language,
        study=study,
        size=size_of(study),
        conditions=series(conditions),
        sticky="stickiness_intercept" in fit.tree["posterior"].dataset,
        headline=headline(study),
        is_binary=study.kind is BINARY,
        outcome=outcome_name(study.table),
        rate="new-failure rate" if study.kind is BINARY else study.kind.harm,
        score_sd=SCORE_WIDENING * fit.spec.priors.family_sd,
        adds=fit.rule.words(ADDS, ""),
        fewer=fit.rule.words(FEWER, ""),
        factors=series([name.removeprefix(FACTOR) for name in study.factors]),
        runs=round((study.calls / study.pair_weight[:, None]).max()),
        priors=fit.spec.priors,
        sampler=fit.spec.sampler,
        analysis=fit.spec.analysis,
        run=fit.provenance,
        r_hat=f"{fit.summary['r_hat'].max():.3f}",
        ess=f"{fit.summary['ess'].min():,.0f}",
        failed=named("fail"),
        warned=named("warn"),
        findings=" ".join(findings(lookup)),
        robustness=" ".join(robustness_sentences(sensitivity)) if sensitivity else "",
        varied=series(what_was_varied(sensitivity)) if sensitivity else "",
        power_scaled=sensitivity
        and any(name.startswith(("prior power", "likelihood power")) for name in sensitivity.variants),
        cite=cite,
        points=points,
        count=count,
        number=lambda value: f"{value:g}".replace("-", "−"),
    )
    # Each paragraph becomes one line, for pasting into a manuscript.
    return "\n\n".join(re.sub(r"\s*\n\s*", " ", paragraph).strip() for paragraph in text.split("\n\n")) + "\n"


def bibliography() -> str:
    return files("refcal_bayes.reporting").joinpath("templates/references.bib").read_text("utf-8")
