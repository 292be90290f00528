"""From a paired study to a finished fit."""

from contextlib import closing

import numpy as np
import xarray as xr

from refcal_bayes.checks.convergence import has_mixed
from refcal_bayes.errors import InputError
from refcal_bayes.inference.export import item_group, posterior_groups, predictive_groups
from refcal_bayes.inference.model import prepare_model
from refcal_bayes.inference.sampling import ever_better_draws
from refcal_bayes.outcomes.study import Study
from refcal_bayes.progress import Progress, silent
from refcal_bayes.results.fit import Fit
from refcal_bayes.spec import Spec
from refcal_bayes.storage.layout import outcomes_dataset
from refcal_bayes.storage.netcdf import new_provenance, provenance_attrs


def fit_study(study: Study, spec: Spec, progress: Progress = silent) -> Fit:
    """Sample until the reported estimates have converged or the retries run out."""
    if not study.conditions:
        raise InputError(
            "No call other than the baseline's has both a verdict and a baseline to pair with, so there are no "
            "flips to model. Add a repeat, a format or a perturbation; `report` gives baseline accuracy alone."
        )
    model = prepare_model(study, spec.priors)
    sampler_seed, design_seed, after_seed = np.random.SeedSequence(spec.analysis.seed).generate_state(3).tolist()
    with closing(ever_better_draws(model, spec.sampler, sampler_seed, progress)) as attempts:
        for draws in attempts:
            progress("Checking convergence", None)
            tree = xr.DataTree.from_dict(posterior_groups(model, draws, design_seed))
            fit = Fit(study, spec, tree)
            if has_mixed(fit.posterior_summary):
                break

    progress("Recovering item effects and replicating the study", None)
    rng = np.random.default_rng(after_seed)
    tree.attrs = provenance_attrs(new_provenance(spec, draws.target_accept, draws.thin, draws.divergences))
    groups = {"outcomes": outcomes_dataset(study.table), "item_effects": item_group(model, draws, rng)}
    for name, group in (groups | predictive_groups(model, draws, rng)).items():
        tree[name] = xr.DataTree(group)
    return fit
