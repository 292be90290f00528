"""Whether a trace was sampled from this very model. In a notebook it is easily another."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from pymc.model.transform.conditioning import remove_value_transforms

from refcal_bayes.errors import InputError

_DRAWS = 4


def refuse_other_model(graph: pm.Model, trace: xr.DataTree) -> None:
    """The sampler's log density must differ between draws as this model's does."""
    stats, posterior = trace["sample_stats"].dataset, trace["posterior"].dataset
    names = [str(variable.name) for variable in graph.free_RVs]
    recorded = stats.get("lp", stats.get("logp"))
    if recorded is None or not set(names) <= set(posterior):
        raise InputError("Pass the whole result of `pm.sample` on this model, with all its variables and its `lp`.")

    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        log_densities = remove_value_transforms(graph).compile_logp(sum=False)
        log_jacobians = graph.compile_fn(_log_jacobians(graph), inputs=graph.free_RVs, on_unused_input="ignore")
    gaps = []
    for draw in np.linspace(0, posterior.sizes["draw"] - 1, _DRAWS).astype(int):
        point = {name: np.asarray(posterior[name][0, draw], float) for name in names}
        gaps.append(sum(map(np.sum, [*log_densities(point), *log_jacobians(point)])) - float(recorded[0, draw]))
    if not np.ptp(gaps) < 1e-3:
        raise InputError("These draws were sampled from a model with other priors or terms. Pass that very model.")


def _log_jacobians(graph: pm.Model) -> list[pt.TensorVariable]:
    transformed = ((variable, graph.rvs_to_transforms[variable]) for variable in graph.free_RVs)
    return [
        transform.log_jac_det(transform.forward(variable, *variable.owner.inputs), *variable.owner.inputs)
        for variable, transform in transformed
        if transform
    ]
