"""The PyMC model. Its graph is the same for every study: all that differs is data."""

from collections.abc import Callable
from typing import Any, cast

import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import clone_replace, rewrite_graph

from refcal_bayes.arrays import Array
from refcal_bayes.inference.chains import Links
from refcal_bayes.inference.ops import ChainLikelihood, ItemLikelihood, Multiply, ScoreLikelihood, Substitute
from refcal_bayes.inference.patterns import Patterns
from refcal_bayes.inference.scores import Summaries
from refcal_bayes.inference.sparse import Rows
from refcal_bayes.inference.whitening import Whitening


def build_model(arrays: dict[str, Array]) -> pm.Model:
    with pm.Model(check_bounds=False) as model:
        data = {name: pm.Data(name, array) for name, array in arrays.items()}

        def record(name: str, kind: Any) -> Any:
            return kind(*(data[f"{name}_{field}"] for field in kind._fields))

        deviations = pm.Normal("deviations", 0, data["spread"], shape=data["spread"].shape)
        scale = pt.exp(data["log_median"] + Multiply()(deviations, *record("scale_map", Rows)))

        whitening = record("whitening", Whitening)
        white = pm.Flat("white", shape=data["log_median"].shape)
        precision = whitening.information + whitening.stiffness / scale**2
        effects: Any = Substitute()(whitening.pull + pt.sqrt(precision) * white, precision, *whitening[3:])
        pm.Deterministic("effects", effects)
        pm.Potential("jacobian", -0.5 * pt.log(precision).sum())

        heavy, light = slice(None, data["n_heavy"][0]), slice(data["n_heavy"][0], None)
        pm.Potential("heavy_prior", pm.logp(pm.StudentT.dist(data["tail_df"][0], sigma=scale[heavy]), effects[heavy]))
        pm.Potential("light_prior", pm.logp(pm.Normal.dist(sigma=scale[light]), effects[light]))

        parameters, start, total = data["offset"] + Multiply()(effects, *record("design", Rows)), 0, 0
        for section, (likelihood, evidence) in enumerate(
            [
                (ItemLikelihood(), record("patterns", Patterns)),
                (ChainLikelihood(), record("links", Links)),
                (ScoreLikelihood(), record("summaries", Summaries)),
            ]
        ):
            groups, width = data["shapes"][section, 0], data["shapes"][section, 1]
            rows = parameters[start : (start := start + groups * width)].reshape((groups, width))
            total += likelihood.make_node(rows, *evidence).outputs[0].sum()  # type: ignore[attr-defined]
        pm.Potential("likelihood", data["likelihood_power"][0] * total)
    return model


def compile_model(arrays: dict[str, Array]) -> Callable[..., Any]:
    """A Numba function from (point, *arrays) to the log density, its gradient and the values to store.

    A point is the deviations and then the white effects. Only the types of `arrays` are compiled in.
    """
    model, point = build_model(arrays), pt.dvector("point")
    deviations, white = model.value_vars
    n_scales = model["spread"].shape[0]
    effects, likelihood = model.replace_rvs_by_values([model["effects"], model["likelihood"]])
    stored = pt.concatenate([likelihood.sum()[None], deviations, effects])
    inputs = {model[name]: model[name].type(name) for name in arrays}
    density, stored = clone_replace([model.logp(), stored], {deviations: point[:n_scales], white: point[n_scales:]})
    density, stored = clone_replace([density, stored], inputs)
    density = cast(Any, rewrite_graph(density, include=["canonicalize", "local_remove_check_parameter"]))
    function = pm.compile([point, *inputs.values()], [density, pt.grad(density, point), stored], mode="NUMBA")
    return cast(Callable[..., Any], function.vm.jit_fn)
