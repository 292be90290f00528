import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import nutpie
import pandas as pd
import pytest
from helpers import flipped, status
from scipy import sparse

import refcal_bayes as rb
from refcal_bayes.engine.sampling import successive_draws
from refcal_bayes.engine.whitening import whiten
from refcal_bayes.model.model import prepare_model
from refcal_bayes.progress import silent


def attempts_on(outcomes, multiples=(2, 4), **settings):
    posterior = prepare_model(rb.read_outcomes(outcomes), rb.load_spec()).posterior
    return closing(successive_draws(posterior, rb.load_spec(**settings).sampler, 0, silent, multiples))


def test_longer_chains_go_on_from_the_draws_so_far():
    with attempts_on(rb.simulate("tiny").outcomes, chains=8, tune=50, draws=400) as attempts:
        first, longer = next(attempts), next(attempts)
    assert longer.thin == 2
    np.testing.assert_array_equal(longer.effects[:, :200], first.effects[:, 1::2])


def test_chains_can_go_on_to_a_length_that_their_thinning_does_not_divide():
    with attempts_on(rb.simulate("tiny").outcomes, [1.5], chains=8, tune=50, draws=350) as attempts:
        first, longer = next(attempts), next(attempts)
    assert longer.effects.shape[1] == longer.stats["diverging"].shape[1] == 262
    np.testing.assert_array_equal(longer.effects[:, :175], first.effects[:, 1::2])


def test_nutpie_still_wraps_its_draws_for_others():
    script = """
import sys
from refcal_bayes.engine.sampling import nutpie
assert "arviz" not in sys.modules
assert sys.modules["nutpie.sample"].arviz.from_dict is __import__("arviz").from_dict"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_divergence_restarts_the_chains_with_smaller_steps(monkeypatch):
    monkeypatch.setattr(nutpie, "sample", partial(nutpie.sample, max_energy_error=4.0))  # which long steps often pass
    outcomes, long_steps = rb.simulate("tiny").outcomes, {"target_accept": 0.5, "tune": 100, "draws": 100}
    once = rb.fit(outcomes, spec=rb.load_spec(retries=0, **long_steps))
    assert once.provenance.divergences > 0
    assert status(once, "divergences") != "pass"
    with attempts_on(outcomes, **long_steps) as attempts:
        retried = next(attempts)
    assert retried.divergences == 0
    assert retried.target_accept > 0.85


def test_a_posterior_that_is_all_but_normal_mixes_in_the_first_run():
    fit = rb.fit(rb.simulate("few-items", seed=1).outcomes)
    assert (fit.provenance.draws, fit.provenance.thin) == (500, 1)
    assert fit.estimates["ess_tail"].min() > 800


def test_a_well_informed_posterior_takes_half_the_steps_to_the_same_draws():
    outcomes = rb.simulate(models=6, benchmarks=3, items=300).outcomes
    posterior = prepare_model(rb.read_outcomes(outcomes), rb.load_spec()).posterior

    def first_draws(n_observations):
        stated = replace(posterior, n_observations=n_observations)
        with closing(successive_draws(stated, rb.load_spec(chains=2).sampler, 0, silent, ())) as attempts:
            return next(attempts)

    short, usual = first_draws(np.inf), first_draws(0)
    assert short.stats["n_steps"].mean() < 0.7 * usual.stats["n_steps"].mean()
    by_short, by_usual = (draws.spaced_effects() @ posterior.matrix.T for draws in (short, usual))
    assert np.abs((by_short.mean(axis=0) - by_usual.mean(axis=0)) / by_usual.std(axis=0)).max() < 0.3
    assert np.median(by_short.std(axis=0) / by_usual.std(axis=0)) == pytest.approx(1, abs=0.04)


def test_scales_that_trade_off_are_whitened_together():
    """With many cells, the data fix the product of a prompt's factor and a term's scale, and neither alone."""
    model = prepare_model(rb.read_outcomes(rb.simulate(models=8, benchmarks=4, items=400).outcomes), rb.load_spec())
    root = sparse.csr_array(whiten(model.posterior).multiplier_root[::-1]).toarray()
    sd = np.linalg.norm(root, axis=1)
    correlations = (root @ root.T / np.outer(sd, sd))[: model.n_scale_factors, model.n_scale_factors :]
    assert correlations.min() < -0.3
    assert (sd <= 1.001 * model.prior.spread).all()


def test_the_whitening_reaches_a_cell_that_stands_far_from_the_rest():
    """Where nothing flips, the data say little. A curvature that was probed near the other cells says far more."""
    rng = np.random.default_rng(0)
    rates = {model: {f"fmt_{n}": 0.3 for n in range(40)} for model in "abcd"}
    rates["d"]["fmt_9"] = 0
    outcomes = pd.concat(
        flipped(np.ones(400, bool), model, **{name: rng.random(400) < rate for name, rate in own.items()})
        for model, own in rates.items()
    )
    model = prepare_model(rb.read_outcomes(outcomes), rb.load_spec())
    placed, slices = next(pair for pair in model.sliced_terms() if pair[0].term.name == "model_condition")
    information = whiten(model.posterior).information[slices.effects][placed.effects.of("direction") == 0]
    assert information.min() < 5
    assert np.median(information) == pytest.approx(400 * 0.3 * 0.7, rel=0.3)
