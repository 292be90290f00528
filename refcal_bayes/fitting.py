"""From a paired study to a finished fit."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from refcal_bayes.checks.convergence import has_converged, has_mixed
from refcal_bayes.engine.posterior import Draws
from refcal_bayes.measures.posterior import summarise_main
from refcal_bayes.measures.roles import main_measure
from refcal_bayes.memory import return_freed_memory
from refcal_bayes.model.changes import refuse_idle_changes
from refcal_bayes.model.export import item_groups, log_prior_group, posterior_groups, predictive_groups
from refcal_bayes.model.model import Model, prepare_model
from refcal_bayes.outcomes.study import Study
from refcal_bayes.progress import Progress, silent
from refcal_bayes.results.fit import Fit
from refcal_bayes.results.unmodelled import Unmodelled
from refcal_bayes.spec import Spec
from refcal_bayes.storage.netcdf import FORMAT_VERSION, Provenance, library_versions, provenance_attrs
from refcal_bayes.storage.outcomes import outcomes_dataset
from refcal_bayes.threads import helper_thread

# The multiples of their length that chains go on to. A few estimates are quick to check, and so are checked more often.
_LONGER, _GRADUALLY_LONGER = (2, 4), (1.25, 1.5, 2, 3, 4)


def fit_study(study: Study, spec: Spec, progress: Progress = silent) -> Fit:
    """Sample until all reported estimates have converged or the retries run out."""
    return_freed_memory()
    with one_blas_thread(), helper_thread("scipy.special", "dask") as helper:  # xarray imports Dask on first use
        model = prepare_model(study, spec)
        refuse_idle_changes(model)
        return_freed_memory()
        with closing(_successive_draws(model, progress, _LONGER)) as attempts:
            data = helper.submit(Unmodelled(study, spec.analysis).worked_out)
            for draws in attempts:
                progress("Checking convergence", None)
                items = helper.submit(item_groups, model, draws)  # on the core that is idle meanwhile
                fit = replace(estimated(model, draws), earlier=data.result())
                return_freed_memory()
                if has_mixed(fit.posterior_summary, spec.sampler.chains):
                    break
        return_freed_memory()
        progress("Recovering item effects and replicating the study", None)
        fit = completed(fit, model, draws, items.result())
    return_freed_memory()
    return fit


def fit_conclusions(study: Study, spec: Spec) -> pd.DataFrame:
    """Only the pooled and per-model estimates of the main measure, and whether they `converged`."""
    with one_blas_thread():
        model = prepare_model(study, spec)
        with closing(_successive_draws(model, silent, _GRADUALLY_LONGER)) as attempts:
            for draws in attempts:
                fit = estimated(model, draws, with_new_format=False)
                rows = summarise_main(study, fit.measure_with_companions(main_measure(study)), spec)
                if has_mixed(rows, spec.sampler.chains):
                    break
    return rows.assign(converged=has_converged(rows, fit.provenance))


def one_blas_thread() -> threadpool_limits:
    """Threads reorder sums, and a sampler turns any rounding difference into different draws."""
    return threadpool_limits(1, "blas")


def estimated(model: Model, draws: Draws, pymc_changes: tuple[str, ...] = (), with_new_format: bool = True) -> Fit:
    """A fit that has its estimates, but not yet all that the checks need."""
    tree = xr.DataTree.from_dict(posterior_groups(model, draws, _seeds(model.spec)[1], with_new_format))
    run = Provenance(
        format_version=FORMAT_VERSION,
        spec=model.spec,
        versions=library_versions(),
        target_accept=draws.target_accept,
        tune=draws.tune,
        draws=draws.effects.shape[1],
        thin=draws.thin,
        divergences=draws.divergences,
        pymc_changes=pymc_changes,
    )
    tree.attrs = provenance_attrs(run)
    return Fit(model.study, model.spec, tree)


def completed(fit: Fit, model: Model, draws: Draws, items: dict[str, xr.Dataset]) -> Fit:
    """With the calls, the item effects and the replicated studies."""
    log_prior = {} if fit.provenance.pymc_changes else {"log_prior": log_prior_group(model, draws)}
    calls = {"outcomes": outcomes_dataset(model.study)}
    for name, group in (log_prior | calls | items | predictive_groups(model, draws)).items():
        fit.tree[name] = xr.DataTree(group)
    return fit


def _successive_draws(model: Model, progress: Progress, multiples: Sequence[float]) -> Generator[Draws]:
    """Each backend is imported only here, so that either works without the other."""
    settings, seed = model.spec.sampler, _seeds(model.spec)[0]
    if settings.backend == "pymc":
        from refcal_bayes.model.pymc.sampling import successive_pymc_draws

        return successive_pymc_draws(model, seed, progress)
    from refcal_bayes.engine.sampling import successive_draws

    return successive_draws(model.posterior, settings, seed, progress, multiples)


def _seeds(spec: Spec) -> list[int]:
    """That of the sampler, and that of what is drawn afterwards."""
    return np.random.SeedSequence(spec.analysis.seed).generate_state(2).tolist()
