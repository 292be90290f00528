"""The two main jobs, from a table or a path to a result."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from refcal_bayes.outcomes.study import Study, pair_calls
from refcal_bayes.outcomes.table import Outcomes, clean_table
from refcal_bayes.progress import Progress, silent
from refcal_bayes.results.report import Report
from refcal_bayes.spec import SpecSource, load_spec

if TYPE_CHECKING:
    from refcal_bayes.results.fit import Fit


def read_outcomes(
    outcomes: Outcomes | Study,
    *,
    models: Sequence[str] | None = None,
    benchmarks: Sequence[str] | None = None,
    outcome: str = "correct",
) -> Study:
    """Validate a table and pair each call with its baseline. Faults raise `InputError`."""
    if isinstance(outcomes, Study):
        if not (models or benchmarks):
            return outcomes
        outcomes, outcome = outcomes.table, "correct"
    return pair_calls(clean_table(outcomes, outcome, models, benchmarks))


def fit(
    outcomes: Outcomes | Study,
    out: str | PathLike[str] | None = None,
    *,
    models: Sequence[str] | None = None,
    benchmarks: Sequence[str] | None = None,
    outcome: str = "correct",
    spec: SpecSource = None,
    seed: int | None = None,
    chains: int | None = None,
    tune: int | None = None,
    draws: int | None = None,
    rope: float | None = None,
    applied_only: bool | None = None,
    progress: Progress = silent,
) -> "Fit":
    """Fit the model and check it. With `out`, also write the results there.

    Settings that are given replace those of `spec`. A failed check raises nothing: see `Fit.passed`.
    """
    settings = load_spec(spec, seed=seed, chains=chains, tune=tune, draws=draws, rope=rope, applied_only=applied_only)
    study = read_outcomes(outcomes, models=models, benchmarks=benchmarks, outcome=outcome)
    from refcal_bayes.fitting import fit_study

    return _saved(lambda: fit_study(study, settings, progress), True, outcomes, out, progress)


def report(
    outcomes: Outcomes | Study,
    out: str | PathLike[str] | None = None,
    *,
    models: Sequence[str] | None = None,
    benchmarks: Sequence[str] | None = None,
    outcome: str = "correct",
    seed: int | None = None,
    resamples: int | None = None,
    rope: float | None = None,
    applied_only: bool | None = None,
    progress: Progress = silent,
) -> Report:
    """Estimate every measure by the paired bootstrap alone. With `out`, also write the results there."""
    settings = load_spec(seed=seed, resamples=resamples, rope=rope, applied_only=applied_only)
    study = read_outcomes(outcomes, models=models, benchmarks=benchmarks, outcome=outcome)
    return _saved(lambda: Report(study, settings), False, outcomes, out, progress)


def _saved[R: Report](
    make: Callable[[], R], is_fit: bool, source: object, out: str | PathLike[str] | None, progress: Progress
) -> R:
    if out is None:
        return make()
    from refcal_bayes.reporting.folder import check_folder, save

    check_folder(Path(out), is_fit, source)
    result = make()
    save(result, out, progress=progress)
    return result
