"""The limit on R-hat allows for the number of estimates, and still catches chains that have not mixed."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from refcal_bayes.checks.convergence import has_mixed, r_hat
from refcal_bayes.measures.diagnostics import diagnose


@pytest.fixture(scope="module")
def mixed():
    """(estimate, chain, draw), with the autocorrelation of a good sampler."""
    return lfilter([0.95], [1, -0.3], np.random.default_rng(0).normal(size=(3000, 4, 500)))


def summary(draws):
    columns = diagnose(draws.reshape(len(draws), -1), 4)
    return pd.DataFrame(columns).assign(measure="net_change", condition="edit", sd=1.0)


def test_noise_alone_passes_though_its_worst_is_over_the_usual_limit(mixed):
    rows = summary(mixed)
    assert rows["r_hat"].max() > 1.01
    assert has_mixed(rows, 4)


@pytest.mark.parametrize(
    ("affected", "shift", "stretch"),
    [(1, 0.7, 1), (1, 0, 2), (300, 0.35, 1)],
    ids=["one apart", "one wider", "many a little"],
)
def test_a_chain_that_differs_is_caught(mixed, affected, shift, stretch):
    draws = mixed.copy()
    draws[:affected, 0] = stretch * draws[:affected, 0] + shift
    assert r_hat(summary(draws), 4).status == "fail"


def test_few_estimates_get_no_allowance():
    rows = pd.DataFrame({"r_hat": [1.0] * 9 + [1.012], "measure": "m", "condition": "c"})
    assert r_hat(rows, 4).status == "fail"
