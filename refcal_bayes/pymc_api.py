"""The model for PyMC users: open it, change it, sample it, and hand the draws back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Unpack

import xarray as xr

from refcal_bayes.errors import InputError
from refcal_bayes.fitting import completed, estimated, one_blas_thread
from refcal_bayes.model.changes import refuse_idle_changes
from refcal_bayes.model.export import item_groups
from refcal_bayes.model.model import prepare_model
from refcal_bayes.model.new_format import unrelated_to_formats
from refcal_bayes.model.pymc.graph import PerturbationModel, as_built, build_graph
from refcal_bayes.model.pymc.identity import refuse_other_model
from refcal_bayes.model.pymc.sampling import draws_of
from refcal_bayes.outcomes.columns import Outcomes
from refcal_bayes.outcomes.layout import TableOptions
from refcal_bayes.outcomes.loading import read_outcomes
from refcal_bayes.outcomes.study import Study
from refcal_bayes.results.fit import Fit
from refcal_bayes.spec import SpecSource, load_spec
from refcal_bayes.term import Term


def pymc_model(
    outcomes: Outcomes | Study,
    *,
    spec: SpecSource = None,
    priors: Mapping[str, Any] | None = None,
    add_terms: Sequence[Term] | None = None,
    drop_terms: Sequence[str] | None = None,
    **layout: Unpack[TableOptions],
) -> PerturbationModel:
    """The `pm.Model` that `fit` samples, with a named variable for each term and the rates as deterministics.

    `priors` replaces the prior of any variable by a distribution such as `pm.HalfNormal.dist(1)`. A term whose
    prior is replaced has no learned scale.
    """
    settings = load_spec(spec, add_terms=add_terms, drop_terms=drop_terms)
    with one_blas_thread():
        model = prepare_model(read_outcomes(outcomes, **layout), settings, without_scales=priors or ())
    refuse_idle_changes(model)
    return build_graph(model, priors or {})


def from_pymc(model: PerturbationModel, trace: xr.DataTree, out: str | PathLike[str] | None = None) -> Fit:
    """Our estimates and checks from `pm.sample` of a `pymc_model`. With `out`, also write the results there."""
    source, changes = as_built(model).source, model.changes
    with one_blas_thread():
        draws = draws_of(source, trace)
        refuse_other_model(model, trace)
        chains, length = draws.effects.shape[:2]
        if length < 10:
            raise InputError(f"Chains of {length} draws are too short to check. Sample some hundreds.")
        sampled = replace(source, spec=load_spec(source.spec, backend="pymc", chains=chains, draws=length))
        # A new format is drawn from the usual priors, so it is left out if those were not the ones in force.
        with_new_format = all(name in unrelated_to_formats(source) for name in changes)
        fit = estimated(sampled, draws, tuple(changes.values()), with_new_format)
        fit = completed(fit, sampled, draws, item_groups(sampled, draws))
    if out is not None:
        from refcal_bayes.reporting.folder import save

        save(fit, out)
    return fit
