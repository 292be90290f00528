"""The public model is the engine's."""

import arviz as az
import numpy as np
import pymc as pm
import pytensor
import pytest
from helpers import flipped, stated_log_density

import refcal_bayes as rb
from refcal_bayes.model.variables import CLUSTER_SHIFT, variables_of


@pytest.fixture
def uncompiled():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def outcomes_of(scenario):
    outcomes = rb.simulate(scenario.removeprefix("clustered "), models=2, benchmarks=1, items=60).outcomes
    return outcomes.assign(cluster=outcomes["item_id"].factorize()[0] // 3) if "clustered" in scenario else outcomes


@pytest.mark.parametrize(
    ("scenario", "outcome"),
    [
        ("half-applied", "correct"),
        ("doses-walk", "correct"),
        ("graded", "grade"),
        ("clustered small", "correct"),
        ("small", "correct"),
    ],
)
def test_its_log_density_is_the_engines(scenario, outcome, uncompiled):
    layout = {"baseline": "none", "without": ["repeat_1", "repeat_2", "repeat_3"]} if scenario == "small" else {}
    graph = rb.pymc_model(outcomes_of(scenario), outcome=outcome, **layout, spec=rb.load_spec(likelihood_power=0.9))
    model, rng = graph.source, np.random.default_rng(0)
    plain = pm.model.transform.conditioning.remove_value_transforms(graph)
    log_density = plain.compile_logp(vars=[each for each in plain.basic_RVs if each.name != CLUSTER_SHIFT], sum=False)
    for _ in range(2):
        log_multipliers = rng.normal(0, 0.5, len(model.prior.spread))
        effects = rng.normal(0, 0.2, len(model.prior.log_median))
        point, log_jacobian = plain.initial_point(), 0
        for name, variable in variables_of(model).items():
            if variable.median is None:
                values = effects[variable.place]
            else:
                values = variable.median * np.exp(log_multipliers[variable.place])
                log_jacobian += np.log(values).sum()
            point[name] = values.reshape(point[name].shape)
        expected = stated_log_density(model, log_multipliers, effects)
        assert sum(map(np.sum, log_density(point))) + log_jacobian == pytest.approx(expected, abs=1e-4)


@pytest.fixture(scope="module")
def small():
    rng = np.random.default_rng(0)
    risk = rng.beta(1, 6, 200)
    return flipped(rng.random(200) < 0.7, fmt_a=rng.random(200) < risk, edit=rng.random(200) < 2 * risk)


def test_the_pymc_backend_agrees_with_the_engine(small):
    by_pymc = rb.fit(small, spec=rb.load_spec(backend="pymc", chains=2, tune=80, retries=0)).estimates
    by_engine = rb.fit(small).estimates
    both = by_pymc.merge(by_engine, on=["model", "benchmark", "condition", "measure"]).dropna(subset="ess_x")
    both = both[~both["measure"].isin(["masked_share", "attributable_fraction"])]
    error = both["sd_y"] * np.sqrt(1 / both["ess_x"] + 1 / both["ess_y"])
    assert (abs(both["mean_x"] - both["mean_y"]) < 4 * error).all()
    assert (both["sd_x"] / both["sd_y"]).median() == pytest.approx(1, abs=0.08)


@pytest.mark.filterwarnings("ignore")
def test_a_changed_prior_is_sampled_drawn_from_and_handed_back(small, tmp_path):
    graph = rb.pymc_model(small, priors={"accuracy_intercept": pm.Normal.dist(-0.5, 0.01)})
    with graph:
        trace = pm.sample(200, tune=200, chains=2, random_seed=0, quiet=True)
        replicated = pm.sample_posterior_predictive(trace.isel(draw=slice(50)), random_seed=0, progressbar=False)
    fit = rb.from_pymc(graph, trace, tmp_path)
    assert float(fit.tree["posterior"]["baseline_accuracy"].mean()) == pytest.approx(0.5, abs=0.005)
    for name in ("new_failure", "recovery", "beyond_format"):
        np.testing.assert_allclose(fit.tree["posterior"][name], trace["posterior"][name], atol=2e-5)
    assert not fit.passed  # that prior overrules the data
    assert "accuracy_intercept" in (tmp_path / "methods.md").read_text("utf-8").replace("\\", "")
    flips = replicated["posterior_predictive"]["flips"].sum("pair").mean(["chain", "draw"])
    assert flips.to_numpy() == pytest.approx(trace["observed_data"]["flips"].sum("pair").to_numpy(), rel=0.15)
    with pytest.raises(rb.InputError, match="other priors"):
        rb.from_pymc(rb.pymc_model(small), trace)
    with pytest.raises(rb.InputError, match="other outcomes"):
        rb.from_pymc(rb.pymc_model(small.assign(correct=1 - small["correct"])), trace)


@pytest.mark.parametrize("scenario", ["small", "doses-walk"])
def test_prior_draws_have_the_rates_of_their_parameters(scenario, uncompiled):
    graph = rb.pymc_model(outcomes_of(scenario))
    drawn = pm.sample_prior_predictive(20, model=graph, random_seed=0)
    right = drawn["prior_predictive"]["baseline_correct"].mean("pair").to_numpy().ravel()
    accuracy = drawn["prior"]["baseline_accuracy"].to_numpy().reshape(20, -1).mean(axis=1)
    assert np.corrcoef(right, accuracy)[0, 1] > 0.9
    assert set(drawn["prior_predictive"]) == {variable.name for variable in graph.observed_RVs}


def test_the_graph_shows_only_real_dependence(small):
    source = pm.model_to_graphviz(rb.pymc_model(small)).source
    assert "loading_intercept -> flips" in source
    assert "family_effect -> beyond_format" in source
    assert "loading_intercept -> new_failure" not in source
    assert "family_effect -> baseline_correct" not in source


@pytest.mark.filterwarnings("ignore:Estimated shape")
def test_leave_one_out_is_by_item_and_prefers_the_terms_that_the_data_need(example):
    with pytest.raises(TypeError, match="log likelihood"):
        az.loo(example.tree)
    without = rb.fit(example.study, drop_terms=["perturbation_effect", "*_condition"])
    full, reduced = (az.loo(rb.compute_log_likelihood(fit)) for fit in (example, without))
    assert full.n_data_points == len(example.study.items)
    assert full.elpd > reduced.elpd + 10
    effects = without.estimates.query("measure == 'beyond_format' and model == '(all)' and benchmark == '(all)'")
    assert np.ptp(effects["mean"]) < 0.003


def test_scores_refuse_leave_one_out_and_predictive_draws(uncompiled):
    outcomes = outcomes_of("graded")
    with pytest.raises(rb.InputError, match="nothing to leave out"):
        rb.compute_log_likelihood(rb.fit(outcomes, outcome="grade"))
    with pytest.raises(rb.InputError, match="no calls"):
        pm.sample_prior_predictive(2, model=rb.pymc_model(outcomes, outcome="grade"))
