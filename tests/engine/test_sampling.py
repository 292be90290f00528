from contextlib import closing

import numpy as np
from helpers import status

import refcal_bayes as rb
from refcal_bayes.engine.sampling import successive_draws
from refcal_bayes.model.model import prepare_model
from refcal_bayes.progress import silent

LONG_STEPS = {"target_accept": 0.5, "tune": 10, "seed": 1}


def test_longer_chains_go_on_from_the_draws_so_far():
    study = rb.read_outcomes(rb.simulate("small").outcomes)
    settings = rb.load_spec(chains=8, tune=50, draws=400).sampler
    with closing(successive_draws(prepare_model(study, rb.load_spec()).posterior, settings, 0, silent)) as attempts:
        first, longer = next(attempts), next(attempts)
    assert longer.thin == 2
    np.testing.assert_array_equal(longer.effects[:, :200], first.effects[:, 1::2])


def test_a_divergence_restarts_the_chains_with_smaller_steps():
    outcomes = rb.simulate("doses-walk", models=1, benchmarks=1, items=20).outcomes
    once = rb.fit(outcomes, spec=rb.load_spec(retries=0, **LONG_STEPS))
    assert once.provenance.divergences > 0
    assert status(once, "divergences") != "pass"
    retried = rb.fit(outcomes, spec=rb.load_spec(**LONG_STEPS))
    assert retried.provenance.divergences == 0
    assert retried.provenance.target_accept > 0.85
