"""The rates as PyMC deterministics, under the names and dimensions that they have in `posterior.nc`."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytensor.xtensor as px

from refcal_bayes.arrays import Bools, ratio
from refcal_bayes.likelihoods.interface import Algebra
from refcal_bayes.measures.rates import REFERENCES
from refcal_bayes.model.model import Model
from refcal_bayes.outcomes.outcome import FAILURE
from refcal_bayes.outcomes.study import Study
from refcal_bayes.storage.layout import baseline_name, cell_dims, coordinates, judged_against

type Blocks = dict[str, Any]  # the parameters of one likelihood, as its layout names them

_WITH_PYTENSOR = Algebra(px.math.sigmoid, px.concat)


def add_rates(model: Model, parameters: list[Blocks]) -> None:
    """The model does not say which items an edit applies to, so a partial edit is labelled "if applied to all"."""
    study, design, outcome = model.study, model.study.design, model.study.outcome
    named = [
        {name: _named(block, likelihood.layout.positions[name].dims) for name, block in blocks.items()}
        for likelihood, blocks in zip(model.likelihoods, parameters, strict=True)
    ]
    rates = model.rates(named, _WITH_PYTENSOR)
    flip_rate = rates["flip_rate"].transpose("direction", "cell", "condition").values

    if not design.has_baseline:
        _add(study, outcome.named("accuracy"), outcome.shown(1 - flip_rate[FAILURE]), study.was_run, "condition")
        return
    if "baseline_accuracy" in rates:
        _add(
            study, baseline_name(study), outcome.shown(rates["baseline_accuracy"].values), np.ones(study.n_cells, bool)
        )
    for side, direction in enumerate(design.directions):
        _add(study, outcome.named(direction), flip_rate[side], study.was_run, "condition")
    for reference in (family for family in REFERENCES if family in design.families):
        dim, families = judged_against(reference)
        is_reference, judged = study.was_run & design.in_family(reference), np.flatnonzero(design.in_family(*families))
        weights = np.nan_to_num(ratio(is_reference, is_reference.sum(axis=1, keepdims=True)))
        background = (weights * flip_rate[FAILURE]).sum(axis=1, keepdims=True)
        is_known = study.was_run[:, judged] & is_reference.any(axis=1, keepdims=True)
        if len(judged):
            _add(study, f"beyond_{reference}", flip_rate[FAILURE][:, judged] - background, is_known, dim)


def _named(values: Any, dims: Any) -> Any:
    return px.as_xtensor(values, dims=dims)


def _add(study: Study, name: str, by_cell: Any, is_known: Bools, *dims: str) -> None:
    """On the grid of models and strata, with NaN for what was not run."""
    cell = np.full((len(study.models), len(study.strata)), study.n_cells)
    cell[study.cell_model, study.cell_stratum] = np.arange(study.n_cells)
    known = pt.where(is_known, by_cell, np.nan)
    with_no_cell = pt.concatenate([known, np.full((1, *is_known.shape[1:]), np.nan)])

    labels = coordinates(study)
    for dim in dims:
        labels[dim] = [name + " (if applied to all)" * (name in labels["partial_edit"]) for name in labels[dim]]
    pm.modelcontext(None).add_coords({dim: labels[dim] for dim in (*cell_dims(study), *dims)})
    pm.Deterministic(name, with_no_cell[cell], dims=(*cell_dims(study), *dims))
