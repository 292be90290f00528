import ctypes

import numpy as np
import pytest
from refcal_bayes.inference.compiled import compiled_model, model_data
from refcal_bayes.inference.model import KERNELS, prepare_model
from refcal_bayes.inference.whitening import whiten
from scipy import sparse, stats

import refcal_bayes as rb
from refcal_bayes.spec import Priors


@pytest.mark.parametrize(
    ("scenario", "outcome"), [("small", "correct"), ("doses-walk", "correct"), ("graded", "grade")]
)
def test_the_sampler_sees_the_stated_density_and_its_gradient(scenario, outcome):
    """The cached callback against SciPy's densities and a dense change of variables."""
    study = rb.read_outcomes(rb.simulate(scenario, models=1, benchmarks=2, items=30).outcomes, outcome=outcome)
    model = prepare_model(study, Priors(likelihood_power=0.9))
    design, evidence = model.design, model.evidence
    white = whiten(design, evidence)
    compiled = compiled_model(model_data(design, evidence, white), lambda: None)
    links = sparse.csr_array((white.value, white.column, white.start), (len(white.pull),) * 2).toarray()

    def stated(point):
        deviations, residuals = np.split(point, [len(design.spread)])
        scale = np.exp(design.log_median + design.scale_map @ deviations)
        precision = white.information + white.stiffness / scale**2
        jacobian = np.linalg.solve(np.diag(precision) + links, np.diag(np.sqrt(precision)))
        effects, heavy = jacobian @ (white.pull / np.sqrt(precision) + residuals), design.n_heavy
        factors = zip(KERNELS, model.parameters(effects[None], these_items=True), evidence, strict=True)
        return (
            stats.norm.logpdf(deviations, 0, design.spread).sum()
            + stats.t.logpdf(effects[:heavy], 4, 0, scale[:heavy]).sum()
            + stats.norm.logpdf(effects[heavy:], 0, scale[heavy:]).sum()
            + 0.9 * sum(kernel(rows[0], *data)[0].sum() for kernel, rows, data in factors)
            + np.linalg.slogdet(jacobian)[1]
        )

    point, direction = np.random.default_rng(0).normal(0, 0.5, (2, compiled.n_dim))
    gradient, value = np.empty_like(point), np.empty(1)
    pointers = (array.ctypes.data_as(ctypes.POINTER(ctypes.c_double)) for array in (point, gradient, value))
    assert compiled.compiled_logp_func.ctypes(len(point), *pointers, compiled.user_data.ctypes.data) == 0
    assert value[0] == pytest.approx(stated(point), abs=1e-6)
    slope = (stated(point + 1e-5 * direction) - stated(point - 1e-5 * direction)) / 2e-5
    assert gradient @ direction == pytest.approx(slope, rel=1e-4)
