"""The figures by name: which a result can have, their captions, and how to draw them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from refcal_bayes.errors import InputError, chosen
from refcal_bayes.measures.roles import headline, main_conditions, main_measure, net_measure, without_reference
from refcal_bayes.outcomes.table import ALL, FORMAT, PERTURBATION
from refcal_bayes.reporting.figures import checks, doses, effects, overview, prompts
from refcal_bayes.reporting.figures.heatmap import heatmap
from refcal_bayes.reporting.figures.style import stamp, style
from refcal_bayes.reporting.figures.view import View
from refcal_bayes.reporting.lookup import Lookup
from refcal_bayes.results.fit import Fit, FitSource, load
from refcal_bayes.results.report import Report

CAPTIONS = {
    "prompts": "The distribution over prompts. Observed values scatter more widely, since they include sampling noise.",
    "forest": "Each condition's effect, in order and marked by its reading.",
    "accuracy": "The level under each condition. Rows share items, so their differences are surer than they look.",
    "beyond_format": "The main estimate for each model. To test a difference between two, use the compare command.",
    "decomposition": "Each rate as a staircase: the background first, then what the perturbation adds.",
    "masking": "Flips one way are offset by flips the other way. The net change is what is left.",
    "heatmap": "The estimate for each model and benchmark, with its 95% interval.",
    "dose_response": "Each track's trajectory over its doses, starting from the background.",
    "flip_predictors": "Features of the edits that go with a flip. This is association, and not cause.",
    "agreement": "The posterior against the bootstrap. Pooling draws widths below the diagonal.",
    "predictive": "Counts in studies that the fitted model replicates, against the real ones.",
    "ranks": "Rank plots of the estimates that mixed worst. Chains that agree stay near zero.",
}
BY_LEVEL = {
    "prompts": prompts.distribution,
    "forest": overview.forest,
    "accuracy": overview.accuracy,
    "beyond_format": effects.densities,
    "decomposition": effects.decomposition,
    "masking": effects.masking,
    "dose_response": doses.trajectories,
}
OF_ANY_MEASURE = ("forest", "beyond_format", "heatmap")
_OF_THE_FIT = {"agreement": checks.agreement, "predictive": checks.predictive, "ranks": checks.ranks}
_MOST_LEVELS, _MOST_CONDITIONS, _MOST_TILES = 40, 36, 1500


def available_figures(result: Report) -> list[str]:
    study = result.study
    lacking = {
        "decomposition": not headline(study),
        "masking": not study.design.conditions or not study.design.has_masking,
        "prompts": study.design.has_baseline,
        "beyond_format": not study.design.has_baseline,
    }
    lacking |= {
        "forest": not study.design.conditions,
        "accuracy": not study.outcome.has_accuracy,
        "dose_response": not study.design.tracks,
        "flip_predictors": result.flip_predictors.empty or not result.flip_predictors["cohens_d"].count(),
    }
    lacking |= dict.fromkeys(_OF_THE_FIT, not isinstance(result, Fit))
    lacking["ranks"] |= isinstance(result, Fit) and (
        result.spec.sampler.chains < 2 or not result.summary["r_hat"].count()
    )
    return [name for name in CAPTIONS if not lacking.get(name)]


def slowest_first(names: Iterable[str]) -> list[str]:
    """To render, so that two cores finish together."""
    return sorted(names, key=lambda name: name not in ("heatmap", "dose_response"))


def plot(
    result: Report | FitSource,
    figure: str | None = None,
    *,
    by: str = "model",
    models: Sequence[str] | None = None,
    benchmarks: Sequence[str] | None = None,
    conditions: Sequence[str] | None = None,
    measure: str | None = None,
) -> Figure:
    """Draw one figure, with a row for each model or, with `by="benchmark"`, for each benchmark.

    The three lists choose which rows and panels to show, and in what order. They change no estimate.
    `forest`, `beyond_format` and `heatmap` can show any `measure` of the estimates.
    """
    lookup = Lookup(result if isinstance(result, Report) else load(result))
    usual = "beyond_format" if lookup.study.design.has_baseline else "prompts"
    return draw(lookup, figure or usual, by, models, benchmarks, conditions, measure)


def draw(
    lookup: Lookup,
    figure: str,
    by: str = "model",
    models: Sequence[str] | None = None,
    benchmarks: Sequence[str] | None = None,
    conditions: Sequence[str] | None = None,
    measure: str | None = None,
) -> Figure:
    result, study = lookup.result, lookup.study
    if chosen("figure", figure, list(CAPTIONS))[0] not in available_figures(result):
        raise InputError(f"This result has no {figure} figure. It has {', '.join(available_figures(result))}.")
    if measure and figure not in OF_ANY_MEASURE:
        raise InputError(f"The {figure} figure has its own measures. Choose one for {', '.join(OF_ANY_MEASURE)}.")
    usual = [
        name
        for name in main_conditions(study)
        if figure in ("masking", "accuracy") or name not in without_reference(study) or not headline(study)
    ]
    full = View(
        lookup,
        chosen("way to split", by, ["model", "benchmark"])[0],
        chosen("model", models, study.models),
        chosen("benchmark", benchmarks, study.benchmarks),
        chosen(
            "condition to show",
            study.design.with_track_means(conditions) or usual,
            list(dict.fromkeys([*usual, *study.design.names_in(FORMAT, PERTURBATION)])),
        ),
        result.measure(measure).name if measure else None,
    )
    if figure in BY_LEVEL and (benchmarks if by == "model" else models):
        other = "benchmark" if by == "model" else "model"
        raise InputError(f"By {by}, {figure} pools over all {other}s. To choose among them, plot by {other}.")
    names = [
        *study.models,
        *study.strata["name"],
        *study.design.conditions,
        *study.design.pools,
        *study.table,
        study.design.baseline,
    ]
    with style(names):
        if isinstance(result, Fit) and figure in _OF_THE_FIT:
            return stamp(_OF_THE_FIT[figure](result), result.failed_checks)
        by_net = figure == "forest" and not measure
        by_net |= not (study.design.has_baseline or measure)
        view = _trimmed(full, figure == "heatmap", net_measure(study) if by_net else full.measure)
        view = replace(view, conditions=full.conditions) if figure == "prompts" else view
        drawn = (BY_LEVEL | {"heatmap": heatmap, "flip_predictors": doses.predictors})[figure](view)
        if (view.models, view.benchmarks, view.conditions) != (full.models, full.benchmarks, full.conditions):
            drawn.text(0, 0, " Largest effects only", va="bottom", fontstyle="italic", fontsize=6)
        return stamp(drawn, result.failed_checks)


def _trimmed(view: View, tiled: bool, by_measure: str | None) -> View:
    """Past a size that anyone could read, keep the rows and panels with the largest effects."""
    measure, conditions = by_measure or main_measure(view.lookup.study), view.conditions

    def largest(names: list[str], most: int, keys: list[list[tuple[str, str, str]]]) -> list[str]:
        if len(names) <= most:
            return names
        sizes = [
            max(np.nan_to_num(abs(view.lookup.values(condition, measure, *place)[0])) for condition, *place in each)
            for each in keys
        ]
        return [names[index] for index in sorted(np.argsort(sizes)[-most:])]

    models, benchmarks = view.models, view.benchmarks
    if tiled or view.by == "model":
        models = largest(
            models, _MOST_LEVELS, [[(condition, name, ALL) for condition in conditions] for name in models]
        )
    if tiled or view.by == "benchmark":
        benchmarks = largest(
            benchmarks, _MOST_LEVELS, [[(condition, ALL, name) for condition in conditions] for name in benchmarks]
        )
    most = max(1, _MOST_TILES // (len(models) * len(benchmarks))) if tiled else _MOST_CONDITIONS
    conditions = largest(conditions, min(most, _MOST_CONDITIONS), [[(condition, ALL, ALL)] for condition in conditions])
    return View(view.lookup, view.by, models, benchmarks, conditions, view.measure)
