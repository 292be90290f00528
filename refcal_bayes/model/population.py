"""From draws of the effects to draws of the cell-level rates."""

from dataclasses import replace

import numpy as np
import xarray as xr

from refcal_bayes.arrays import Floats, filled, ratio
from refcal_bayes.likelihoods.interface import WITH_XARRAY
from refcal_bayes.measures.axes import bare_rates, named_backgrounds, named_rates
from refcal_bayes.measures.observed import bootstrap_rates, observed_rates
from refcal_bayes.measures.rates import Rates, edited_shift
from refcal_bayes.model.model import Model
from refcal_bayes.outcomes.outcome import DIRECTIONS, FAILURE
from refcal_bayes.outcomes.study import Study


def model_rates(model: Model, parameters: Floats) -> dict[str, xr.DataArray]:
    """What `Likelihood.rates` lists, along `sample`. What can only be lost has recoveries of zero."""
    blocks = [likelihood.layout.named(rows) for likelihood, rows in model.rows(parameters)]
    rates = model.rates(blocks, WITH_XARRAY)
    for name in ("flip_rate", "prompt_flip_rate"):
        if lacking := len(DIRECTIONS) - rates[name].sizes["direction"]:
            rates[name] = rates[name].pad(direction=(0, lacking), constant_values=0)
    return rates


def population_rates(model: Model, effects: Floats, seed: int) -> Rates:
    """The rates on new items from the same benchmarks, for each draw."""
    study, parameters = model.study, model.on_new_clusters(effects, seed)
    modelled = model_rates(model, parameters)
    observed = observed_rates(study)
    is_fixed = not len(study.partial) and len(study.strata) == len(study.benchmarks)
    resampled = observed.take(np.zeros(len(effects), int)) if is_fixed else bootstrap_rates(study, len(effects), seed)
    rates = _rates(model, parameters, modelled, _design_draws(study, observed, resampled))
    if not (observed.sizes and resampled.sizes):
        return rates
    of_sizes = modelled | {"flip_rate": modelled["size_rate"], "prompt_flip_rate": modelled["prompt_size_rate"]}
    sizes = _rates(model, parameters, of_sizes, _design_draws(study, observed.sizes, resampled.sizes))
    return replace(rates, answers=np.stack([rates.answers.sum(axis=0)] * 2), sizes=sizes)


def _rates(model: Model, parameters: Floats, modelled: dict[str, xr.DataArray], design: xr.Dataset) -> Rates:
    study = model.study
    flip_rate = modelled["flip_rate"].where(xr.DataArray(study.was_run, dims=("cell", "condition")))
    share = design["edited_share"]

    # Unless a likelihood knows better, the items that an edit picks are like the rest.
    by_edit = {
        "edited": _of_partial_edits(study, flip_rate),
        "unedited": modelled["prompt_flip_rate"].isel(prompt=-1),
        "background": named_backgrounds(study, flip_rate) + design["background_shift"],
    }
    for likelihood, rows in model.rows(parameters):
        for name, rate in likelihood.rates_by_edit(rows).items():
            by_edit[str(name)] = rate.fillna(by_edit[str(name)]).where(by_edit[str(name)].notnull())

    accuracy = modelled.get("baseline_accuracy", xr.ones_like(design["items"]))
    items_by_direction = design["items"] * xr.concat([accuracy, 1 - accuracy], "direction")
    rates = {
        "items": design["items"],
        "baseline_accuracy": accuracy,
        "answers": items_by_direction * _calls_an_item(study),
        "flip_rate": _with_unedited(study, flip_rate, by_edit["edited"], by_edit["unedited"], share),
        "edited_share": share,
        "edited_flip_rate": by_edit["edited"],
        "edited_background": by_edit["background"],
    }
    if (by_prompt := modelled.get("prompt_change_rate")) is not None:
        changed = by_prompt.isel(prompt=model.prompts.of_condition).rename(prompt="condition")
        changed = changed.where(flip_rate.isel(direction=FAILURE).notnull())
        edited, unedited = _of_partial_edits(study, changed), by_prompt.isel(prompt=-1)
        rates["identical"] = 1 - _with_unedited(study, changed, edited, unedited, share.isel(direction=FAILURE))
    return bare_rates(xr.Dataset(rates))


def _of_partial_edits(study: Study, rate: xr.DataArray) -> xr.DataArray:
    return rate.isel(condition=study.partial).rename(condition="partial_edit")


def _with_unedited(
    study: Study, rate: xr.DataArray, edited: xr.DataArray, unedited: xr.DataArray, share: xr.DataArray
) -> xr.DataArray:
    """A partial edit's rate is a mixture of those on the items that it edited and on the rest."""
    mixed = rate.copy()
    mixed[{"condition": study.partial}] = (share * edited + (1 - share) * unedited).rename(partial_edit="condition")
    return mixed


def _calls_an_item(study: Study) -> xr.DataArray:
    """It is the same in both directions, so calls lost on hard items do not bias accuracy.

    A direction that was left out, as when only correct answers are perturbed, stays out.
    """
    observed = observed_rates(study)
    calls = (observed.sizes or observed).answers[..., 0].sum(axis=0)
    is_asked = ~study.left_out
    items = (is_asked * study.baseline_counts[:, :, None]).sum(axis=0)
    return xr.DataArray(filled(is_asked * ratio(calls, items)), dims=("direction", "cell", "condition"))


def _design_draws(study: Study, as_observed: Rates, as_resampled: Rates) -> xr.Dataset:
    """The `items` of each cell, the `edited_share`, and how much higher the background is on the edited items.

    The model says nothing of a benchmark's mix of domains, or of which items get edited, so
    resampling gives their uncertainty.
    """
    observed, resampled = named_rates(as_observed).isel(sample=0), named_rates(as_resampled)

    calls = _of_partial_edits(study, observed["answers"])
    edited_calls = (calls * observed["edited_share"]).sum("direction")
    in_both_directions = xr.apply_ufunc(ratio, edited_calls, calls.sum("direction"))
    return xr.Dataset(
        {
            "items": resampled["items"],
            "edited_share": resampled["edited_share"].fillna(observed["edited_share"]).fillna(in_both_directions),
            "background_shift": resampled["edited_background"].copy(data=edited_shift(study, as_resampled)),
        }
    )
