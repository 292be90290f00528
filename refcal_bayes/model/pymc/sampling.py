"""Sampling by PyMC's public interface alone, and the way from its trace back to flat draws."""

import warnings
from collections.abc import Generator

import numpy as np
import pymc as pm
import xarray as xr

from refcal_bayes.engine.posterior import Draws
from refcal_bayes.errors import InputError
from refcal_bayes.model.model import Model
from refcal_bayes.model.pymc.graph import build_graph
from refcal_bayes.model.variables import flat_draws
from refcal_bayes.progress import Progress
from refcal_bayes.storage.layout import DRAW

_WARM_UP_FACTOR = 5  # the engine starts from a whitened posterior, and this sampler has to learn its shape
_MOST_DOUBLINGS = 2


def successive_pymc_draws(model: Model, seed: int, progress: Progress) -> Generator[Draws]:
    """While retries last, a run that diverges gives way to one with smaller steps, and any other to a longer one."""
    settings, graph = model.spec.sampler, build_graph(model, {})
    divergent_runs = doublings = 0
    for retry in range(settings.retries + 1):
        progress("Sampling with PyMC", None)
        accept, length = settings.accept_after(divergent_runs), settings.draws * 2 ** min(doublings, _MOST_DOUBLINGS)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            trace = pm.sample(
                length,
                tune=_WARM_UP_FACTOR * settings.tune,
                chains=settings.chains,
                target_accept=accept,
                random_seed=seed + retry,
                var_names=[variable.name for variable in graph.free_RVs],
                quiet=True,
                blas_cores=None,  # leaves our limit on threads in force
                compute_convergence_checks=False,
                model=graph,
            )
        posterior = trace["posterior"].to_dataset()
        is_whole = [posterior.sizes[dim] for dim in DRAW] == [settings.chains, length]
        if not is_whole or any(values.isnull().any() for values in posterior.values()):
            raise KeyboardInterrupt  # PyMC catches it, and returns the draws so far
        draws = draws_of(model, trace, accept)
        if draws.divergences and retry < settings.retries:
            divergent_runs += 1
            continue
        yield draws
        doublings += 1


def draws_of(model: Model, trace: xr.DataTree, target_accept: float | None = None) -> Draws:
    if not isinstance(trace, xr.DataTree) or "sample_stats" not in trace or "diverging" not in trace["sample_stats"]:
        raise InputError("Pass the whole result of `pm.sample` with NUTS. Our checks need its `sample_stats`.")
    try:
        _check_data(model, trace)
        effects, log_multipliers = flat_draws(model, trace["posterior"].to_dataset())
    except LookupError as error:
        raise InputError(f"These draws are not all of this model's: {error}.") from error
    if not (np.isfinite(effects).all() and np.isfinite(log_multipliers).all()):
        raise InputError("Some draws are not finite, as when sampling was interrupted or a scale can be negative.")

    rows = model.rows(model.on_these_items(effects.reshape(-1, effects.shape[-1])))
    total = np.sum([[likelihood.kernel(draw)[0].sum() for draw in draws] for likelihood, draws in rows], axis=0)
    sample_stats = trace["sample_stats"].dataset.items()
    stats = {
        str(name): stat.to_numpy() for name, stat in sample_stats if stat.dims == DRAW and stat.dtype.kind in "bfiu"
    }
    return Draws(
        effects=effects,
        log_multipliers=log_multipliers,
        log_likelihood=model.spec.priors.likelihood_power * total.reshape(effects.shape[:2]),
        stats=stats,
        tune=int(steps) if (steps := trace["posterior"].attrs.get("tuning_steps")) else None,
        target_accept=target_accept,
        thin=1,
        divergences=int(stats["diverging"].sum()),
    )


def _check_data(model: Model, trace: xr.DataTree) -> None:
    observed = trace["observed_data"].dataset if "observed_data" in trace else {}
    for likelihood in model.likelihoods:
        if likelihood.name not in observed:
            raise LookupError(f"they lack the observed {likelihood.name}")
        if not np.array_equal(observed[likelihood.name], likelihood.observed):
            raise LookupError("they were sampled on other outcomes")
