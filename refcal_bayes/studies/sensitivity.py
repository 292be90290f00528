"""Reruns the analysis of a fit under other choices, with as few refits as will do."""

from collections.abc import Mapping, Sequence

import pandas as pd

from refcal_bayes.checks.convergence import has_converged
from refcal_bayes.errors import InputError, chosen
from refcal_bayes.measures.roles import main_measure
from refcal_bayes.outcomes.table import ALL
from refcal_bayes.results.fit import Fit, FitSource, load
from refcal_bayes.results.sensitivity import AS_FITTED, Sensitivity
from refcal_bayes.spec import SpecSource, load_spec
from refcal_bayes.studies.runner import LOCAL, Runner
from refcal_bayes.studies.variants import KINDS, Variant, repooled, standard_variants


def list_variants(fit: FitSource) -> pd.DataFrame:
    """The name and kind of each variant that suits this fit's design."""
    return pd.DataFrame(
        [(variant.name, variant.kind) for variant in standard_variants(load(fit))], columns=["variant", "kind"]
    )


def sensitivity(
    fit: FitSource,
    variants: Sequence[str] | None = None,
    *,
    specs: Mapping[str, SpecSource] | None = None,
    runner: Runner = LOCAL,
) -> Sensitivity:
    """Run the variants that are named, singly or by kind, and by default all of them.

    `specs` adds a variant for each name, with the priors of its specification.
    """
    fit = load(fit)
    standard = standard_variants(fit)
    wanted = chosen("variant", variants, [*KINDS, *(variant.name for variant in standard)])
    from_specs = [
        Variant(f"specification {name}", "prior", priors=load_spec(spec).priors) for name, spec in (specs or {}).items()
    ]
    selected = [variant for variant in standard if variant.name in wanted or variant.kind in wanted] + from_specs
    if not selected:
        raise InputError(f"This design has no variant of the kind {' or '.join(wanted)}.")

    fitted = repooled(fit).assign(method="fitted")
    if fitted.empty:
        raise InputError("No correct baseline answer was put to these conditions, so there is no conclusion to test.")
    # The fit's own checks allow for noise among many estimates, and these few are not held to more.
    sound = has_converged(fitted, fit.provenance) or has_converged(fit.posterior_summary, fit.provenance)
    results = {variant.name: variant.redrawn() for variant in selected}
    influential = _most_influential(fit, fitted, selected, results)
    refits = [variant for variant in selected if results[variant.name] is None or variant.name in influential]
    refitted = runner.run("Refitting", [variant.refit(fit) for variant in refits])
    results |= {variant.name: rows for variant, rows in zip(refits, refitted, strict=True)}

    frames = [fitted.assign(variant=AS_FITTED, kind="", converged=sound)]
    for variant in selected:
        if (rows := results[variant.name]) is not None:
            labelled = rows.assign(variant=variant.name, kind=variant.kind, converged=rows.get("converged", sound))
            # A refit that has lost its whole reference answers another question.
            frames.append(labelled[(labelled["measure"] == main_measure(fit.study)) | (variant.kind == "reference")])
    return Sensitivity.judged(pd.concat(frames), fit.rule, fit.failed_checks)


def _most_influential(
    fit: Fit, fitted: pd.DataFrame, variants: list[Variant], results: dict[str, pd.DataFrame | None]
) -> list[str]:
    """The benchmark and the model whose omission turns most pooled conclusions, or else moves them furthest.

    Re-pooled draws still carry what the other cells borrowed from the omitted ones. A refit does not.
    """

    def pooled(rows: pd.DataFrame) -> pd.DataFrame:
        table = Sensitivity.judged(rows.assign(converged=True), fit.rule).table
        return table[table["model"] == ALL].set_index("condition").fillna({"verdict": "", "reading": ""})

    before = pooled(fitted)
    influence: dict[str, dict[str, tuple[int, float]]] = {}
    for variant in variants:
        if variant.omits and (rows := results[variant.name]) is not None and len(after := pooled(rows)):
            as_fitted = before.loc[after.index]
            shift = ((after["mean"] - as_fitted["mean"]).abs() / as_fitted["sd"]).max()
            turned = (after[["verdict", "reading"]] != as_fitted[["verdict", "reading"]]).any(axis=1)
            influence.setdefault(variant.omits, {})[variant.name] = (int(turned.sum()), shift)
    return [max(scores, key=scores.__getitem__) for scores in influence.values()]
