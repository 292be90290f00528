"""From a paired study to a finished fit."""

from collections.abc import Callable
from contextlib import closing

import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from refcal_bayes.checks.convergence import has_converged, has_mixed
from refcal_bayes.errors import InputError
from refcal_bayes.inference.export import item_group, posterior_groups, predictive_groups
from refcal_bayes.inference.model import Draws, Model, prepare_model
from refcal_bayes.inference.sampling import ever_better_draws
from refcal_bayes.measures.posterior import summarise_main
from refcal_bayes.measures.roles import main_measure
from refcal_bayes.outcomes.kinds import BINARY
from refcal_bayes.outcomes.study import Study
from refcal_bayes.progress import Progress, silent
from refcal_bayes.results.fit import Fit
from refcal_bayes.spec import Spec
from refcal_bayes.storage.layout import outcomes_dataset
from refcal_bayes.storage.netcdf import new_provenance, provenance_attrs


def fit_study(study: Study, spec: Spec, progress: Progress = silent) -> Fit:
    """Sample until all reported estimates have converged or the retries run out."""
    with _one_blas_thread():
        fit, model, draws = _sample(study, spec, lambda fit: fit.posterior_summary, progress)
        progress("Recovering item effects and replicating the study", None)
        rng = np.random.default_rng([spec.analysis.seed, 1])
        groups = {"outcomes": outcomes_dataset(study.table, study.declared)}
        if study.kind is BINARY:
            groups["item_effects"] = item_group(model, draws, rng)
        for name, group in (groups | predictive_groups(model, draws, rng)).items():
            fit.tree[name] = xr.DataTree(group)
    return fit


def fit_conclusions(study: Study, spec: Spec) -> pd.DataFrame:
    """Only the pooled and per-model estimates of the main measure, and whether they `converged`."""

    def conclusions(fit: Fit) -> pd.DataFrame:
        return summarise_main(study, fit.measure_with_companions(main_measure(study)), spec)

    with _one_blas_thread():
        fit, _, _ = _sample(study, spec, conclusions, silent)
    rows = conclusions(fit)
    return rows.assign(converged=has_converged(rows, fit.provenance))


def _one_blas_thread() -> threadpool_limits:
    """Threads reorder sums, and a sampler turns any rounding difference into different draws."""
    return threadpool_limits(1, "blas")


def _sample(
    study: Study, spec: Spec, reported: Callable[[Fit], pd.DataFrame], progress: Progress
) -> tuple[Fit, Model, Draws]:
    if not study.conditions:
        raise InputError(
            "No call other than the baseline's has both a verdict and a baseline to pair with, so there are no "
            "flips to model. Add a repeat, a format or a perturbation; `report` gives baseline accuracy alone."
        )
    model = prepare_model(study, spec.priors)
    sampler_seed, design_seed = np.random.SeedSequence(spec.analysis.seed).generate_state(2).tolist()
    with closing(ever_better_draws(model, spec.sampler, sampler_seed, progress)) as attempts:
        for draws in attempts:
            progress("Checking convergence", None)
            fit = Fit(study, spec, xr.DataTree.from_dict(posterior_groups(model, draws, spec.priors, design_seed)))
            if has_mixed(reported(fit)):
                break
    run = new_provenance(spec, draws.target_accept, draws.effects.shape[1], draws.thin, draws.divergences)
    fit.tree.attrs = provenance_attrs(run)
    return fit, model, draws
