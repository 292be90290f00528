import pytest

import refcal_bayes as rb
from refcal_bayes.simulation.mechanisms import MECHANISMS


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.parametrize("scenario", ["wrecked-cell", "half-applied", "deterministic"])
def test_a_huge_study_shows_the_stated_truth(mechanism, scenario):
    study = rb.simulate(scenario, mechanism=mechanism, models=1, benchmarks=1, items=40_000, repeats=1, formats=2)
    rows = rb.report(study.outcomes, resamples=100).summary.merge(study.truth).dropna(subset="observed")
    assert len(rows) > 100
    assert ((rows["observed"] - rows["truth"]).abs() <= 4.5 * rows["boot_sd"] + 1 / rows["n"]).all()


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.parametrize(
    ("scenario", "measure"),
    [("like-formats", "beyond_format"), ("half-applied", "beyond_format"), ("churn", "net_change")],
)
def test_null_scenarios_are_exactly_null(mechanism, scenario, measure):
    truth = rb.simulate(scenario, mechanism=mechanism, items=20).truth
    assert truth[truth["measure"] == measure]["truth"].abs().max() < 1e-9


def test_the_published_shape():
    outcomes = rb.simulate("published").outcomes
    assert (len(outcomes), outcomes["model"].nunique(), outcomes["benchmark"].nunique()) == (199_980, 6, 9)
