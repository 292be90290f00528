"""The terms of a dose-response curve: a level, a trend and a random walk. Heavy tails let it jump."""

from refcal_bayes.likelihoods.axes import factor_dims, places
from refcal_bayes.outcomes.study import Study
from refcal_bayes.term import Term

_WAY = ("direction", "transition")
_STEP = ("direction", "step")


def track_terms(study: Study, small: float) -> list[Term]:
    terms = [
        # Wide enough for "always" and "never". Else several learned scales compete to supply that, as separate modes.
        Term("track_effect", (*_WAY, "track"), 4.0, target="all_steps"),
        Term("track_later", ("direction", "track"), 3.0, target="later_onsets"),
        Term("track_trend", (*_WAY, "track"), 1.5, target="trend"),
        Term("track_walk", (*_WAY, "step"), small, _WAY, "all_steps", heavy_tailed=True, cumulative=True),
        Term("model_walk", (*_WAY, "model", "step"), small, _WAY, "all_steps", heavy_tailed=True, cumulative=True),
        Term("step_effect", (*_WAY, "step"), small, _WAY, "all_steps", heavy_tailed=True),
        # Many quiet steps must not talk one real jump down, so these two borrow no scale from the other steps.
        Term("step_jump", _STEP, 1.0, target="later_onsets"),
        Term("model_step", ("direction", "model", "step"), 3 * small, _STEP, "later_onsets", heavy_tailed=True),
    ]
    for place, dims in places(study).items():
        scale = 3 * small / len(dims)
        terms.append(Term(f"{place}_track", (*_WAY, *dims, "track"), scale, _WAY, "all_steps", heavy_tailed=True))
        terms.append(Term(f"{place}_trend", (*_WAY, *dims, "track"), scale, _WAY, "trend"))
        if place != "model":
            terms.append(
                Term(f"{place}_step", ("direction", *dims, "step"), small, (), "later_onsets", heavy_tailed=True)
            )
    for dim in factor_dims(study).values():
        terms.append(Term(f"{dim}_track", (*_WAY, dim, "track"), 0.7, target="all_steps"))
    return terms
