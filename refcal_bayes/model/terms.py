"""The terms of the model, as `models/README.md` lists them. One that reaches no parameter of a study drops out.

To add a term, add one line here. To try one without changing the package, pass it in `add_terms`.
"""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from refcal_bayes.likelihoods.axes import factor_dims, places
from refcal_bayes.likelihoods.interface import Likelihood
from refcal_bayes.likelihoods.prompts import Prompts
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import matches
from refcal_bayes.spec import Priors, Spec
from refcal_bayes.term import Term

_DIRECTION = ("direction",)
_FAMILY = ("direction", "family")


def usual_terms(likelihoods: Sequence[Likelihood], priors: Priors) -> list[Term]:
    study = likelihoods[0].study
    if study.design.has_baseline:
        terms = _condition_terms(priors, likelihoods[0].family_sd_factor)
        for place, dims in places(study).items():
            terms += _place_terms(place, dims, priors)
            terms += _interaction_terms(place, dims, priors, likelihoods[0].prompts, study.design.rotated)
        for dim in factor_dims(study).values():
            terms += _factor_terms(dim, priors)
    else:
        terms = _terms_without_baseline(study, priors)
    return terms + [term for likelihood in likelihoods for term in likelihood.terms()]


def _condition_terms(priors: Priors, family_sd_factor: float) -> list[Term]:
    """What holds in all cells."""
    return [
        Term("common_effect", _DIRECTION, priors.common_sd),
        Term("family_effect", _FAMILY, priors.family_sd * family_sd_factor),
        Term("resend_effect", ("direction", "resend"), priors.perturbation_scale, _DIRECTION, heavy_tailed=True),
        Term("format_effect", ("direction", "format"), priors.format_scale, _DIRECTION, heavy_tailed=True),
        Term(
            "perturbation_effect",
            ("direction", "perturbation"),
            priors.perturbation_scale,
            _DIRECTION,
            heavy_tailed=True,
        ),
        Term("baseline_slope", _DIRECTION, priors.slope_sd, target="slope"),
        Term("baseline_slope_condition", ("direction", "prompt"), priors.interaction_scale, _FAMILY, target="slope"),
        Term("accuracy_intercept", (), priors.accuracy_sd, target="accuracy"),
    ]


def _place_terms(place: str, dims: tuple[str, ...], priors: Priors) -> list[Term]:
    """How a model, a benchmark or a cell departs from that."""
    main = priors.main_scale / len(dims)
    return [
        Term(f"{place}_churn", dims, main, (), target="background"),
        Term(f"{place}_effect", ("direction", *dims), main / 2, _DIRECTION, target="background"),
        # In a family of one prompt, `*_condition` does this term's job.
        Term(
            f"{place}_family",
            ("direction", *dims, "plural_family"),
            _interaction_scale(place, priors),
            ("direction", "plural_family"),
            heavy_tailed=True,
        ),
        Term(f"{place}_accuracy", dims, 2 * main, (), target="accuracy", heavy_tailed=place == "cell"),
    ]


def _interaction_scale(place: str, priors: Priors) -> float:
    """Many studies have two or three models, too few to show how much models differ, so the prior allows more."""
    return priors.interaction_scale * (2 if place == "model" else 1)


def _interaction_terms(
    place: str, dims: tuple[str, ...], priors: Priors, prompts: Prompts, rotated: Sequence[str]
) -> list[Term]:
    """How it departs under each prompt."""
    scale, dims = _interaction_scale(place, priors), ("direction", *dims, "prompt")
    term = Term(f"{place}_condition", dims, scale, _FAMILY, heavy_tailed=True, has_scale_factor=True)
    of_pool = {name: float(name in rotated) for name in prompts.names}
    if place == "model" or not any(of_pool.values()):
        return [term]
    # A format of the pool has a handful of calls in a cell. Thousands of heavy tails that no data hold mix too slowly.
    return [
        replace(term, covariate={"prompt": {name: 1 - value for name, value in of_pool.items()}}),
        replace(term, name=f"{place}_pool_format", heavy_tailed=False, covariate={"prompt": of_pool}),
    ]


def _factor_terms(dim: str, priors: Priors) -> list[Term]:
    """A few levels cannot show how much levels differ, so their main effects are not pooled."""
    return [
        Term(f"{dim}_effect", ("direction", dim), 0.7),
        Term(f"{dim}_accuracy", (dim,), 1.0, target="accuracy"),
        Term(f"{dim}_family", ("direction", dim, "family"), 0.4),
        Term(
            f"{dim}_condition",
            ("direction", dim, "prompt"),
            priors.interaction_scale,
            _FAMILY,
            heavy_tailed=True,
            has_scale_factor=True,
        ),
    ]


def _terms_without_baseline(study: Study, priors: Priors) -> list[Term]:
    """A level for each cell, and how prompts depart from it. Each model has a spread of its own."""
    terms = [Term("intercept", _DIRECTION, priors.family_sd)]
    for place, dims in places(study).items():
        terms.append(Term(f"{place}_effect", dims, 2 * priors.main_scale / len(dims), (), heavy_tailed=place == "cell"))
    terms += [Term(f"{dim}_effect", (dim,), 1.0) for dim in factor_dims(study).values()]

    # The terms that a study has share out one prior variance. It is vague, since the spread is what is asked for.
    n_terms = (1 + (len(study.models) > 1)) * (1 + (len(study.strata) > 1))
    vague = partial(Term, scale=priors.prompt_scale / n_terms**0.5, spread_factor=1.5, heavy_tailed=True)
    terms.append(vague("prompt_effect", ("prompt",), scale_dims=()))
    for place, dims in places(study).items():
        terms.append(vague(f"{place}_prompt", (*dims, "prompt"), scale_dims=(), has_scale_factor="model" in dims))
    return terms


def specified_terms(likelihoods: Sequence[Likelihood], spec: Spec) -> list[Term]:
    """The usual terms, less those that the specification drops, and with those that it adds."""
    kept = {
        term.name: term
        for term in usual_terms(likelihoods, spec.priors)
        if term.scale and not any(matches(term.name, pattern) for pattern in spec.terms.drop_terms)
    }
    added = {term.name: _on_strata(term, likelihoods[0].study.stratum_dim) for term in spec.terms.add_terms}
    # Raising a normal density to a power divides its variance by that power.
    tightening = spec.priors.prior_power**-0.5
    return [
        replace(term, scale=term.scale * tightening) if term.scale_dims is None else term
        for term in (kept | added).values()
    ]


def _on_strata(term: Term, stratum_dim: str) -> Term:
    """Where nothing splits a benchmark, as after a refit has left one out, the strata are the benchmarks."""

    def renamed(dims: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(stratum_dim if dim == "stratum" else dim for dim in dims)

    return replace(
        term,
        dims=renamed(term.dims),
        scale_dims=None if term.scale_dims is None else renamed(term.scale_dims),
        covariate=dict(zip(renamed(tuple(term.covariate)), term.covariate.values(), strict=True)),
    )
