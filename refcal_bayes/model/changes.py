"""Refuses changes to the terms that would be lost in silence. A refit of part of the study is not held to this."""

import numpy as np

from refcal_bayes.errors import InputError, listed, nearest, unknown_name
from refcal_bayes.likelihoods.layout import NO_LEVEL
from refcal_bayes.model.model import Model
from refcal_bayes.model.predictor import PlacedTerm
from refcal_bayes.model.terms import usual_terms
from refcal_bayes.model.variables import CLUSTER_SHIFT, ITEM_SAMPLE
from refcal_bayes.outcomes.outcome import DIRECTIONS
from refcal_bayes.outcomes.table import matches
from refcal_bayes.storage.layout import DRAW, baseline_name, coordinates
from refcal_bayes.term import Term


def refuse_idle_changes(model: Model) -> None:
    usual = [term.name for term in usual_terms(model.likelihoods, model.spec.priors)]
    for pattern in model.spec.terms.drop_terms:
        if not any(matches(name, pattern) for name in usual):
            raise InputError(f"`drop_terms` has {pattern!r}, which is no term of this model.{nearest(pattern, usual)}")
    placed = {each.term.name: each for each in model.terms}
    if len({term.name for term in model.spec.terms.add_terms}) < len(model.spec.terms.add_terms):
        raise InputError("Two of the added terms have the same name.")
    for term in model.spec.terms.add_terms:
        _refuse_taken_name(model, term.name)
        _refuse_unknown_dims(model, term)
        if term.name not in placed:
            raise InputError(
                f"The term {term.name} would act on nothing. Its target must have each of its dims, and a model, "
                "benchmark, format or perturbation needs at least two levels."
            )
        _refuse_mixed_scales(model, placed[term.name])


def _refuse_taken_name(model: Model, name: str) -> None:
    rates = {baseline_name(model.study), "identical", *map(model.study.outcome.named, ("accuracy", *DIRECTIONS))}
    axes = {*DRAW, *model.labels, *coordinates(model.study), "pair", "cell", "summary", "lone_perturbation"}
    others = {ITEM_SAMPLE, CLUSTER_SHIFT, *(likelihood.name for likelihood in model.likelihoods)}
    if (
        name in rates | axes | others
        or name.startswith("beyond_")
        or name.endswith(("_scale", "_scale_factor", "_level", "_component"))
    ):
        raise InputError(f"A term cannot be called {name}, since the model needs that name. Choose another.")


def _refuse_unknown_dims(model: Model, term: Term) -> None:
    known = [dim for dim, labels in model.labels.items() if labels]
    for dim in (*term.dims, *(term.scale_dims or ()), *term.covariate):
        if dim not in known and dim != "stratum":
            hint = " The conditions are called `prompt` here, since all repeats share one." * (dim == "condition")
            raise InputError(f"The term {term.name}: {unknown_name('dimension', dim, known)}{hint}")
    for dim, values in term.covariate.items():
        if strays := [level for level in values if level not in model.labels.get(dim, values)]:
            raise InputError(f"The covariate of {term.name}: {unknown_name(dim, strays[0], model.labels[dim])}")


def _refuse_mixed_scales(model: Model, placed: PlacedTerm) -> None:
    parameter, effect = placed.matrix.nonzero()
    for dim in () if placed.scales is None or placed.term.cumulative else placed.scales.dims:
        level = placed.scales.of(dim)[placed.scale_of_effect[effect]]  # type: ignore[union-attr]
        if np.any((level == NO_LEVEL) | (level != model.parameters.level(dim)[parameter])):
            raise InputError(
                f"The term {placed.term.name} cannot have a scale for each {dim}, since its dims "
                f"({listed(placed.term.dims)}) do not tell an effect's {dim}."
            )
