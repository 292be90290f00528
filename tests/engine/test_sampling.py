import subprocess
import sys
from contextlib import closing
from functools import partial

import numpy as np
import nutpie
from helpers import status

import refcal_bayes as rb
from refcal_bayes.engine.sampling import successive_draws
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
