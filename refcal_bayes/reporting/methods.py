"""The methods of a fit, in Markdown and LaTeX, with their bibliography."""

import re
from collections.abc import Sequence
from importlib.resources import files

from markupsafe import Markup

from refcal_bayes.checks.convergence import judged_rows
from refcal_bayes.likelihoods.choice import likelihoods_of
from refcal_bayes.measures.roles import headline
from refcal_bayes.outcomes.outcome import DIRECTIONS
from refcal_bayes.outcomes.table import ALL, FACTOR, FORMAT, PERTURBATION, POOL, REPEAT
from refcal_bayes.reporting.design import size_of
from refcal_bayes.reporting.findings import findings
from refcal_bayes.reporting.lookup import Lookup
from refcal_bayes.reporting.markup import render
from refcal_bayes.reporting.robustness import robustness_sentences, what_was_varied
from refcal_bayes.reporting.tables import level_name
from refcal_bayes.reporting.wording import condition_name, count, points, series
from refcal_bayes.results.fit import Fit
from refcal_bayes.results.sensitivity import Sensitivity
from refcal_bayes.term import Term

_MOST_NAMED = 30
_CITATIONS = {
    "abrilpla2023": "Abril-Pla et al., 2023",
    "hoffman2014": "Hoffman and Gelman, 2014",
    "kallioinen2023": "Kallioinen et al., 2023",
    "kruschke2021": "Kruschke, 2021",
    "vehtari2021": "Vehtari et al., 2021",
}


def methods(lookup: Lookup, fit: Fit, language: str, sensitivity: Sensitivity | None = None) -> str:
    """The methods and the findings of this fit, as `md` or `tex`."""
    study, checks = fit.study, fit.checks
    missing = fit.missing_calls.drop_duplicates(["model", "condition"]) if len(fit.missing_calls) else None

    def cite(key: str) -> Markup:
        return Markup(rf"\cite{{{key}}}" if language == "tex" else f"({_CITATIONS[key]})")

    def named(status: str) -> str:
        return series([name.replace("_", " ") for name in checks["check"][checks["status"] == status]], 20)

    nouns = {REPEAT: "verbatim repeat", FORMAT: "format", PERTURBATION: study.words.perturbation}
    by_noun = {noun: study.design.names_in(family) for family, noun in nouns.items()}
    conditions = [
        f"{count(len(names), noun)} ({series(list(map(condition_name, names)), _MOST_NAMED)})"
        for noun, names in by_noun.items()
        if names
    ]
    is_of_pool = [name.startswith(POOL) for name in study.design.conditions]
    terms = set(map(str, fit.tree["posterior"].dataset))
    likelihoods = likelihoods_of(study, fit.spec.priors)
    text = render(
        "methods.txt",
        language,
        study=study,
        size=size_of(study),
        conditions=series(conditions),
        terms=terms,
        likelihood=" ".join(likelihood.words(terms) for likelihood in likelihoods),
        dropped=series(fit.spec.terms.drop_terms, 500),
        added=series([_described(term) for term in fit.spec.terms.add_terms], 500),
        answers=_answers(lookup),
        missing=0 if missing is None else missing.loc[missing["model"] == ALL, ["empty", "absent"]].to_numpy().sum(),
        was_checked=set(checks["check"][checks["status"] != "unavailable"]),
        series=series,
        headline=headline(study),
        is_binary=study.outcome.is_binary,
        has_accuracy=study.design.has_recoveries,
        has_baseline=study.design.has_baseline,
        pool=round((study.calls[:, is_of_pool] > 0).sum(axis=1).mean()),
        has_trials=not fit.consistency.empty,
        ways=fit.rule.ways,
        unit=study.outcome.unit("accuracy"),
        prompts_an_item=f"{(study.calls > 0).sum(axis=1).mean():.1f}",
        words=study.words,
        family_sd=(likelihoods[0].family_sd_factor if study.design.has_baseline else 1) * fit.spec.priors.family_sd,
        level=level_name(study),
        ess_tail=f"{tail:,.0f}" if (tail := judged_rows(fit.summary)["ess_tail"].min()) > 0 else "",
        factors=series([name.removeprefix(FACTOR) for name in study.factors]),
        runs=round((study.calls / study.pair_weight[:, None]).max()),
        priors=fit.spec.priors_in_force,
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


def _described(term: Term) -> str:
    parts = [f"on {term.target}"]
    parts += [f"by {series(term.dims)}"] * bool(term.dims)
    for dim, values in term.covariate.items():
        parts.append(
            f"a slope on the {dim} as {series([f'{level} = {value:g}' for level, value in values.items()], 500)}"
        )
    scale = "scale" if term.scale_dims is None else "a learned scale of median"
    parts.append(f"{'Student-t' if term.heavy_tailed else 'normal'} with {scale} {term.scale:g}")
    return f"{term.name} ({', '.join(parts)})"


def _answers(lookup: Lookup) -> dict[str, str]:
    """For each direction, how many answers stand behind a condition's pooled rate, and behind one model's."""

    def span(measure: str, models: Sequence[str]) -> str:
        rows = [lookup.row(name, measure, model) for name in lookup.study.design.conditions for model in models]
        sizes = [row["n"] for row in rows if row]
        return " to ".join(f"{size:,}" for size in sorted({min(sizes), max(sizes)})) if sizes else ""

    return {
        f"{direction}{suffix}": span(direction, models)
        for direction in DIRECTIONS
        for suffix, models in (("", [ALL]), ("_by_model", lookup.study.models))
    }


def bibliography() -> str:
    return files("refcal_bayes.reporting").joinpath("templates/references.bib").read_text("utf-8")
