import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from refcal_bayes.measures.diagnostics import diagnose
from refcal_bayes.measures.verdicts import verdict


@pytest.mark.parametrize("memory", [-0.5, 0, 0.6, 0.97])
@pytest.mark.parametrize("length", [500, 101])
def test_diagnostics_match_arviz(memory, length):
    draws = lfilter([1], [1, -memory], np.random.default_rng(1).normal(size=(5, 4, length)))
    draws[1, 0] += 1  # a stray chain
    draws[2, 0] *= 3  # one that only the folded R-hat sees
    draws[3] = draws[3].round()  # ties
    found = diagnose(draws.reshape(5, -1), 4)
    np.testing.assert_allclose(found["r_hat"], array_stats.rhat(draws), rtol=1e-4)
    np.testing.assert_allclose(found["ess"], array_stats.ess(draws), rtol=0.01)
    # ArviZ takes the quantiles before it drops the middle draw of an odd chain.
    even = np.delete(draws, [length // 2] * (length % 2), axis=-1)
    np.testing.assert_allclose(found["ess_tail"], array_stats.ess(even, method="tail", prob=(0.025, 0.975)), rtol=0.01)


def test_constants_have_no_diagnostics():
    assert np.isnan(list(diagnose(np.array([np.zeros(40), np.full(40, np.nan)]), 2).values())).all()


def test_the_negligible_band_comes_before_the_sign():
    lower, upper = np.array([[0.002, 0.009], [0.002, 0.02], [-0.03, -0.001], [-0.02, 0.005]]).T
    assert list(verdict(lower, upper, 0.01)) == ["within background", "adds failures", "fewer failures", "unclear"]
