"""The two main jobs, from a table or a path to a result."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from refcal_bayes.outcomes.columns import Outcomes, paths_of
from refcal_bayes.outcomes.layout import TableOptions
from refcal_bayes.outcomes.loading import read_outcomes
from refcal_bayes.outcomes.study import Study
from refcal_bayes.progress import Progress, silent
from refcal_bayes.results.report import Report
from refcal_bayes.spec import SpecSource, load_spec
from refcal_bayes.term import Term

if TYPE_CHECKING:
    from refcal_bayes.results.fit import Fit


def fit(
    outcomes: Outcomes | Study,
    out: str | PathLike[str] | None = None,
    *,
    spec: SpecSource = None,
    seed: int | None = None,
    chains: int | None = None,
    tune: int | None = None,
    draws: int | None = None,
    backend: str | None = None,
    add_terms: Sequence[Term] | None = None,
    drop_terms: Sequence[str] | None = None,
    rope: float | None = None,
    applied_only: bool | None = None,
    margin: float | None = None,
    progress: Progress = silent,
    **layout: Unpack[TableOptions],
) -> Fit:
    """Fit the model and check it. With `out`, also write the results there.

    Settings that are given replace those of `spec`. A failed check raises nothing: see `Fit.passed`.
    """
    sampler = {"chains": chains, "tune": tune, "draws": draws, "backend": backend}
    analysis = {"seed": seed, "rope": rope, "applied_only": applied_only, "margin": margin}
    settings = load_spec(spec, add_terms=add_terms, drop_terms=drop_terms, **sampler, **analysis)
    study = read_outcomes(outcomes, **layout)
    from refcal_bayes.fitting import fit_study

    return _saved(lambda: fit_study(study, settings, progress), True, outcomes, out, progress)


def report(
    outcomes: Outcomes | Study,
    out: str | PathLike[str] | None = None,
    *,
    seed: int | None = None,
    resamples: int | None = None,
    rope: float | None = None,
    applied_only: bool | None = None,
    margin: float | None = None,
    progress: Progress = silent,
    **layout: Unpack[TableOptions],
) -> Report:
    """Estimate every measure by the paired bootstrap alone. With `out`, also write the results there."""
    settings = load_spec(seed=seed, resamples=resamples, rope=rope, applied_only=applied_only, margin=margin)
    study = read_outcomes(outcomes, **layout)
    return _saved(lambda: Report(study, settings), False, outcomes, out, progress)


def _saved[R: Report](
    make: Callable[[], R], is_fit: bool, source: object, out: str | PathLike[str] | None, progress: Progress
) -> R:
    if out is None:
        return make()
    from refcal_bayes.reporting.folder import check_folder, write_results

    check_folder(Path(out), is_fit, paths_of(source))
    result = make()
    write_results(result, Path(out), None, progress)
    return result
