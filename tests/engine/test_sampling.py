from helpers import status

import refcal_bayes as rb

LONG_STEPS = {"target_accept": 0.5, "tune": 10, "seed": 1}


def test_a_divergence_restarts_the_chains_with_smaller_steps():
    outcomes = rb.simulate("doses-walk", models=1, benchmarks=1, items=20).outcomes
    once = rb.fit(outcomes, spec=rb.load_spec(retries=0, **LONG_STEPS))
    assert once.provenance.divergences > 0
    assert status(once, "divergences") != "pass"
    retried = rb.fit(outcomes, spec=rb.load_spec(**LONG_STEPS))
    assert retried.provenance.divergences == 0
    assert retried.provenance.target_accept > 0.85
