"""The terms of the hierarchical model. One that reaches no parameter of a study drops out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from refcal_bayes.inference.slots import Target
from refcal_bayes.spec import SCORE_WIDENING, Priors

_PLACES = {"model": ("model",), "benchmark": ("benchmark",), "cell": ("model", "benchmark")}


@dataclass(frozen=True)
class Term:
    """One effect for each combination of `dims`.

    Without `scale_dims` the scale is fixed. With them one is learned for each combination of
    `scale_dims`, and `scale` is its prior median. Effects are Student-t if `heavy`, else normal.
    A `cumulative` effect also acts on all later steps of its track.
    """

    name: str
    target: Target
    dims: tuple[str, ...]
    scale: float
    scale_dims: tuple[str, ...] | None = None
    heavy: bool = False
    cumulative: bool = False


def model_terms(priors: Priors, factors: Sequence[str] = (), is_binary: bool = True) -> list[Term]:
    main, small = priors.main_scale, priors.interaction_scale
    by_direction, by_family = ("direction",), ("direction", "family")
    by_plural = ("direction", "plural_family")  # in a family of one prompt, the prompt's own terms do this job
    terms = [
        Term("common_effect", "flip", by_direction, priors.common_sd),
        Term("family_effect", "flip", by_family, priors.family_sd * (1 if is_binary else SCORE_WIDENING)),
        Term("resend_effect", "flip", ("direction", "resend"), priors.perturbation_scale, by_direction, heavy=True),
        Term("format_effect", "flip", ("direction", "format"), priors.format_scale, by_direction, heavy=True),
        Term(
            "perturbation_effect",
            "flip",
            ("direction", "perturbation"),
            priors.perturbation_scale,
            by_direction,
            heavy=True,
        ),
        Term("baseline_slope", "slope", by_direction, priors.slope_sd),
        Term("baseline_slope_condition", "slope", ("direction", "prompt"), small, by_family),
        Term("accuracy_intercept", "accuracy", (), priors.accuracy_sd),
        Term("loading_intercept", "loading", by_direction, 0.7),
        Term("loading_condition", "loading", ("direction", "prompt"), 0.4, by_direction),
        Term("loading_model", "loading", ("direction", "model"), 0.2, ()),
        Term("loading_benchmark", "loading", ("direction", "benchmark"), 0.2, ()),
        Term("loading_cell", "loading", ("direction", "model", "benchmark"), 0.15, ()),
        Term("loading_model_family", "loading", ("direction", "model", "family"), 0.15, ()),
        Term("stickiness_intercept", "stickiness", by_direction, 2.0),
        Term("stickiness_condition", "stickiness", ("direction", "prompt"), 0.7, ()),
        Term("stickiness_model", "stickiness", ("model",), 1.0, ()),
        Term("shape", "shape", ("direction", "bump"), 0.4),
        Term("edit_tilt", "tilt", ("direction", "partial_edit"), 0.7),
    ]
    for name, dims in _PLACES.items():
        size = main / len(dims)
        # Many studies have two or three models, too few to show how much models differ, so the prior allows more.
        interaction = small * (2 if name == "model" else 1)
        terms += [
            Term(f"{name}_churn", "background", dims, size, ()),
            Term(f"{name}_effect", "background", ("direction", *dims), size / 2, by_direction),
            Term(f"{name}_family", "flip", ("direction", *dims, "plural_family"), interaction, by_plural, heavy=True),
            Term(f"{name}_condition", "flip", ("direction", *dims, "prompt"), interaction, by_family, heavy=True),
            Term(
                f"{name}_tilt", "tilt", ("direction", *dims, "partial_edit"), 0.5 if name == "benchmark" else 0.15, ()
            ),
            Term(f"{name}_accuracy", "accuracy", dims, 2 * size, (), heavy=len(dims) > 1),
        ]
    terms += [*_track_terms(small), *(term for dim in factors for term in _factor_terms(dim, small))]
    # Raising a normal density to a power divides its variance by that power.
    tightening = priors.prior_power**-0.5
    return [
        replace(term, scale=term.scale * tightening) if term.scale_dims is None else term
        for term in terms
        if term.scale
    ]


def _track_terms(small: float) -> list[Term]:
    """A curve is a level, a trend and a random walk. Heavy tails on the walks and on single steps let it jump."""
    way, by_step = ("direction", "transition"), ("direction", "step")
    terms = [
        Term("track_effect", "step", (*way, "track"), 2.0),
        Term("track_later", "later", ("direction", "track"), 1.5),
        Term("track_trend", "trend", (*way, "track"), 1.5),
        Term("track_walk", "step", (*way, "step"), small, way, heavy=True, cumulative=True),
        Term("step_effect", "step", (*way, "step"), small, way, heavy=True),
        # Many quiet steps must not talk one real jump down, so these two borrow no scale from the other steps.
        Term("step_jump", "later", by_step, 1.0),
        Term("model_step", "later", ("direction", "model", "step"), 3 * small, by_step, heavy=True),
        Term("model_walk", "step", (*way, "model", "step"), small, way, heavy=True, cumulative=True),
    ]
    for name, dims in _PLACES.items():
        terms += [
            Term(f"{name}_track", "step", (*way, *dims, "track"), 3 * small / len(dims), way, heavy=True),
            Term(f"{name}_trend", "trend", (*way, *dims, "track"), 3 * small / len(dims), way),
        ]
    for name in ("benchmark", "cell"):
        terms.append(Term(f"{name}_step", "later", ("direction", *_PLACES[name], "step"), small, (), heavy=True))
    return terms


def _factor_terms(dim: str, small: float) -> list[Term]:
    """A few levels cannot show how much levels differ, so their main effects are not pooled."""
    return [
        Term(f"{dim}_effect", "flip", ("direction", dim), 0.7),
        Term(f"{dim}_accuracy", "accuracy", (dim,), 1.0),
        Term(f"{dim}_family", "flip", ("direction", dim, "family"), 0.4),
        Term(f"{dim}_condition", "flip", ("direction", dim, "prompt"), small, ("direction", "family"), heavy=True),
        Term(f"{dim}_track", "step", ("direction", "transition", dim, "track"), 0.7),
    ]
