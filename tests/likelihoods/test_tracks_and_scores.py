"""The likelihoods of tracks and of scores against brute force and SciPy."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import table, tracked
from scipy import special, stats

import refcal_bayes as rb
from refcal_bayes.likelihoods.choice import likelihoods_of
from refcal_bayes.likelihoods.interface import WITH_XARRAY
from refcal_bayes.likelihoods.scores.kernel import score_likelihood
from refcal_bayes.likelihoods.tracks.kernel import chain_likelihood
from refcal_bayes.spec import Priors


def assert_gradient_matches(kernel, rows, data):
    steps = 1e-5 * np.eye(rows.size).reshape(-1, *rows.shape)
    changes = [(kernel(rows + step, *data)[0] - kernel(rows - step, *data)[0]).sum() for step in steps]
    numeric = np.reshape(changes, rows.shape) / 2e-5
    np.testing.assert_allclose(kernel(rows, *data)[1], numeric, atol=1e-4)


def test_chains_sum_over_every_path_through_the_missing_steps():
    marks = {"t_1": "10 .01", "t_2": "0 1 0 ", "t_3": "0100  "}
    tracks = likelihoods_of(rb.read_outcomes(tracked(table(baseline="111111", **marks))), Priors())[1]
    rows = np.random.default_rng(0).normal(size=(2, 6))
    chance = special.expit(rows[0]).reshape(2, 3)
    paths = {
        path: np.prod([stats.bernoulli.pmf(now, chance[(0, *path)[step], step]) for step, now in enumerate(path)])
        for path in product((0, 1), repeat=3)
    }

    def fits(path, seen):
        return all(mark not in "01" or flipped == (mark == "0") for flipped, mark in zip(path, seen, strict=True))

    expected = sum(
        np.log(sum(p for path, p in paths.items() if fits(path, seen))) for seen in zip(*marks.values(), strict=True)
    )
    assert chain_likelihood(rows, *tracks.kernel.data)[0].sum() == pytest.approx(expected)
    rates = tracks.rates(tracks.layout.named(rows[None]), WITH_XARRAY)["flip_rate"]
    assert rates.isel(direction=0, cell=0, sample=0).to_numpy() == pytest.approx(
        np.array(list(paths.values())) @ list(paths)
    )
    assert_gradient_matches(chain_likelihood, rows, tracks.kernel.data)


def test_uncorrelated_summaries_give_the_binomial():
    events, rows = np.array([0, 3, 20]), np.array([[-2.0, special.logit(0.15), 1.0]])
    data = events[None] / 20, np.full((1, 3), 20.0), np.eye(3)
    expected = stats.binom.logpmf(events, 20, special.expit(rows[0])) - stats.binom.logpmf(events, 20, events / 20)
    assert score_likelihood(rows, *data)[0][0] == pytest.approx(expected.sum())
    assert_gradient_matches(score_likelihood, rows, (*data[:2], np.linalg.inv(0.5 + 0.5 * np.eye(3))))


def test_with_many_items_the_posterior_of_a_score_has_the_mean_and_paired_error_of_the_data():
    rng = np.random.default_rng(0)
    volatility = rng.lognormal(-1.5, 0.8, 3000)
    drift = {
        name: np.clip(size * volatility + rng.normal(0, 0.1, 3000), 0, 1)
        for name, size in (("fmt_a", 1), ("typos_k3", 1.3))
    }
    outcomes = pd.DataFrame(drift).rsub(1).assign(baseline=1.0, item_id=range(3000))
    estimates = rb.fit(outcomes, outcome="bleu", draws=6000).estimates.query(
        "model == '(all)' and benchmark == '(all)'"
    )
    found = estimates.set_index(["condition", "measure"]).loc["typos_k3"]
    values = {
        "drift": drift["typos_k3"],
        "beyond_format": drift["typos_k3"] - drift["fmt_a"],
        "identical": drift["typos_k3"] == 0,
    }
    for measure, own in values.items():
        assert found["sd"][measure] == pytest.approx(stats.sem(own), rel=0.12)
        assert found["mean"][measure] == pytest.approx(own.mean(), abs=0.3 * stats.sem(own))
