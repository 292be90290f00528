import ctypes

import numpy as np
import pytest
from helpers import stated_log_density
from scipy import sparse, stats

import refcal_bayes as rb
from refcal_bayes.engine.compiled import compiled_model
from refcal_bayes.engine.whitening import whiten
from refcal_bayes.model.model import prepare_model


def log_weight(white, half_df):
    scaled = white / half_df**0.5
    return scaled / 3 + 4 / 3 * (1 - np.exp(-scaled / 2))


@pytest.mark.parametrize(
    ("scenario", "outcome"), [("small", "correct"), ("doses-walk", "correct"), ("graded", "grade")]
)
def test_the_sampler_sees_the_stated_density_and_its_gradient(scenario, outcome):
    """The cached callback against SciPy's densities and a dense change of variables."""
    study = rb.read_outcomes(rb.simulate(scenario, models=1, benchmarks=2, items=30).outcomes, outcome=outcome)
    model = prepare_model(study, rb.load_spec(likelihood_power=0.9))
    white = whiten(model.posterior)
    compiled = compiled_model(model.posterior, white)
    links = sparse.csr_array(white.links[::-1], (len(white.shift),) * 2).toarray()
    root = sparse.csr_array(white.multiplier_root[::-1], (len(white.typical_multipliers),) * 2)

    def stated(point):
        prior, half_df = model.prior, model.prior.tail_df / 2
        of_scales, residuals, of_tails = np.split(point, np.cumsum([len(prior.spread), len(white.shift)]))
        log_multipliers = white.typical_multipliers + root @ of_scales
        log_weights = log_weight(of_tails, half_df)
        slopes = log_weight(of_tails + 1e-20j, half_df).imag / 1e-20 * 3 * half_df**0.5  # a constant is left out
        scales, heavy, weights = prior.scales(log_multipliers), prior.is_heavy_tailed, np.ones(len(residuals))
        weights[heavy] = np.exp(log_weights)
        precision = white.information + weights / scales**2
        jacobian = np.linalg.solve(np.diag(precision) + links, np.diag(np.sqrt(precision)))
        effects = jacobian @ (white.shift / np.sqrt(precision) + residuals)
        # A weight's distribution given its Student-t effect, which integrates to 1 and so leaves the model as stated.
        rate = half_df + 0.5 * (effects / scales)[heavy] ** 2
        of_weights = stats.gamma.logpdf(weights[heavy], half_df + 0.5, scale=1 / rate) + log_weights + np.log(slopes)
        return stated_log_density(model, log_multipliers, effects) + of_weights.sum() + np.linalg.slogdet(jacobian)[1]

    point, direction = np.random.default_rng(0).normal(0, 0.5, (2, compiled.n_dim))
    gradient, value = np.empty_like(point), np.empty(1)
    pointers = (array.ctypes.data_as(ctypes.POINTER(ctypes.c_double)) for array in (point, gradient, value))
    assert compiled.compiled_logp_func.ctypes(len(point), *pointers, compiled.user_data.ctypes.data) == 0
    assert value[0] == pytest.approx(stated(point), abs=1e-6)
    slope = (stated(point + 1e-5 * direction) - stated(point - 1e-5 * direction)) / 2e-5
    assert gradient @ direction == pytest.approx(slope, rel=1e-4)
