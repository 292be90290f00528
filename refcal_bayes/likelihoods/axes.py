"""The axes that likelihoods share, with the dimensions that terms can vary by along them."""

import numpy as np
import xarray as xr

from refcal_bayes.arrays import Floats, smoothed_log_odds
from refcal_bayes.likelihoods.layout import NO_LEVEL
from refcal_bayes.likelihoods.prompts import MANY_PROMPTS, UNEDITED, Prompts
from refcal_bayes.outcomes.outcome import FAILURE
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import FACTOR, FORMAT, PERTURBATION, REPEAT
from refcal_bayes.spec import Priors

_FAMILY_OF_DIM = {"resend": REPEAT, "format": FORMAT, "perturbation": PERTURBATION}
_LEAST_BACKGROUND_SHARE = 0.25


def factor_dims(study: Study) -> dict[str, str]:
    """The dimension of each column that splits the strata. The benchmark needs one only if others split it."""
    dims = {column: f"factor_{column.removeprefix(FACTOR)}" for column in study.factors}
    if dims and len(study.benchmarks) > 1:
        dims["benchmark"] = "factor_benchmark"
    return dims


def shared_labels(study: Study, prompts: Prompts) -> dict[str, list[str]]:
    """The levels of the dimensions along `cell_axis` and `prompt_axis`."""
    families = list(dict.fromkeys(prompts.families))
    names = np.array(prompts.names, object)
    return {
        "model": list(study.models),
        "cell": [
            f"{study.models[m]}, {study.strata['name'].iloc[s]}"
            for m, s in zip(study.cell_model, study.cell_stratum, strict=True)
        ],
        study.stratum_dim: list(study.strata["name"]),
        **{dim: list(study.strata[column].unique()) for column, dim in factor_dims(study).items()},
        "prompt": list(prompts.names),
        **{dim: list(names[prompts.in_family(family)]) for dim, family in _FAMILY_OF_DIM.items()},
        "family": families,
        "plural_family": [family for family in families if prompts.families.count(family) > 1],
    }


def plain_axis(dim: str, size: int) -> xr.Dataset:
    return xr.Dataset(coords={dim: np.arange(size)})


def cell_axis(study: Study) -> xr.Dataset:
    levels = {"cell": np.arange(study.n_cells), "model": study.cell_model, study.stratum_dim: study.cell_stratum}
    for column, dim in factor_dims(study).items():
        levels[dim] = study.strata[column].factorize()[0][study.cell_stratum]
    return xr.Dataset(coords={dim: ("cell", level) for dim, level in levels.items()})


def prompt_axis(study: Study, prompts: Prompts) -> xr.Dataset:
    labels = shared_labels(study, prompts)
    members = dict.fromkeys(["prompt", *_FAMILY_OF_DIM], prompts.names)
    members |= dict.fromkeys(["family", "plural_family"], prompts.families)
    levels = {
        dim: [labels[dim].index(name) if name in labels[dim] else NO_LEVEL for name in names]
        for dim, names in members.items()
    }
    return xr.Dataset(coords={dim: ("prompt", level) for dim, level in levels.items()})


def family_means(priors: Priors) -> xr.DataArray:
    return xr.DataArray([priors.new_failure_mean, priors.recovery_mean], dims="direction")


def flip_weights(
    study: Study, background_share: xr.DataArray | float, is_flip: xr.DataArray | float = 1.0
) -> dict[str, xr.DataArray | float]:
    """The weights of the three targets that every log-odds of a flip is."""
    weights = {"flip": is_flip, "background": is_flip * background_share}
    if study.n_cells > 1 and study.design.has_recoveries:
        accuracy = smoothed_log_odds(study.baseline_counts[FAILURE], study.baseline_counts.sum(axis=0))
        centred = accuracy - accuracy.mean() + np.finfo(float).tiny  # a weight of zero would mean out of reach
        weights["slope"] = is_flip * xr.DataArray(centred, dims="cell")
    return weights


def background_shares(study: Study, prompts: Prompts, priors: Priors, events: Floats, trials: Floats) -> xr.DataArray:
    """A brittle cell has more background flips, but an edit's added harm need not follow.

    The counts are (direction, prompt), over all cells.
    """
    share = np.ones(events.shape)
    if study.design.reference and priors.background_share:
        rate = (events + 0.5) / (trials + 1)
        is_reference = prompts.in_family(study.design.reference) & (np.array(prompts.names) != UNEDITED)
        background = rate[:, is_reference].mean(axis=1, keepdims=True)
        is_perturbation = prompts.in_family(PERTURBATION)
        own = np.clip(background / rate[:, is_perturbation], _LEAST_BACKGROUND_SHARE, 1)
        # Many perturbations' own shares would seem to explain their rates, noise and all, and make them too sure.
        share[:, is_perturbation] = own if own.shape[1] < MANY_PROMPTS else own.mean(axis=1, keepdims=True)
    return xr.DataArray(share, dims=("direction", "prompt"))


def places(study: Study) -> dict[str, tuple[str, ...]]:
    """Many terms come in threes: by model, by benchmark and by cell. These are their prefixes and dimensions."""
    return {"model": ("model",), "benchmark": (study.stratum_dim,), "cell": ("model", study.stratum_dim)}
