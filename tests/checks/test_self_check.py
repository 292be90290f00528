"""Each check fails or warns for the fault that it is there to find, and passes without it."""

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, flipped, needs_shared, status, table

import refcal_bayes as rb
from refcal_bayes.checks import convergence
from refcal_bayes.measures.diagnostics import diagnose

NO_SHARING = rb.load_spec(shared_items=False)


def test_a_model_without_the_shared_item_effect_is_overconfident():
    outcomes = rb.simulate("shared-items", models=12, repeats=1, formats=1).outcomes
    assert rb.fit(outcomes).passed
    assert status(rb.fit(outcomes, spec=NO_SHARING), "bootstrap_width") == "fail"


@needs_shared
def test_so_it_is_on_real_data():
    assert status(rb.fit(SHARED / "outcomes" / "squad-lexsyn.csv.gz", spec=NO_SHARING), "bootstrap_width") == "fail"


def test_a_prior_that_overrules_the_data_fails():
    outcomes = flipped(np.ones(300, bool), edit=np.arange(300) < 90)
    fit = rb.fit(outcomes, spec=rb.load_spec(family_sd=0.01))
    assert status(fit, "bootstrap_location") == status(fit, "predictive_flips") == "fail"


def test_a_model_that_never_flips_trips_nothing_but_the_cache_warning():
    fit = rb.fit(rb.simulate("deterministic").outcomes)
    assert fit.passed
    assert status(fit, "repeats_vary") == "warn"


def test_failures_that_avoid_the_fragile_items_are_noticed():
    item = np.arange(1000)
    fragile, others = item < 150, item >= 700
    fit = rb.fit(flipped(np.ones(1000, bool), fmt_a=fragile, fmt_b=fragile, fmt_c=fragile, one=others, two=others))
    assert status(fit, "predictive_overlap") == status(fit, "predictive_flips_per_item") == "warn"


def test_the_example_passes_its_predictive_checks(example):
    assert set(example.checks[example.checks["check"].str.startswith("predictive")]["status"]) == {"pass"}


@pytest.mark.parametrize(("hashes", "expected"), [("abcd", "pass"), ("abcb", "fail")])
def test_an_applied_edit_must_change_the_prompt(hashes, expected):
    outcomes = table(baseline="11", edit="10").assign(prompt_hash=list(hashes))
    assert status(rb.report(outcomes), "edits_applied") == expected


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [("10" * 30, "10" * 30, "fail"), ("10" * 30, "10" * 29 + "11", "pass"), ("1" * 60, "1" * 60, "warn")],
)
def test_identical_models(first, second, expected):
    outcomes = pd.concat([table("a", baseline=first, edit=first), table("b", baseline=first, edit=second)])
    assert status(rb.report(outcomes), "distinct_models") == expected


@pytest.mark.parametrize(("scenario", "sizes"), [("readings", {}), ("small", {"items": 200}), ("clusters-50", {})])
def test_a_posterior_that_is_too_sure_or_too_large_fails(scenario, sizes):
    fit = rb.fit(rb.simulate(scenario, seed=4, **sizes).outcomes)
    assert fit.passed

    narrow = fit.tree.copy(deep=True)
    for name in ("baseline_accuracy", "new_failure", "recovery"):
        draws = narrow["posterior"][name]
        narrow["posterior"][name] = 0.6 * draws + 0.4 * draws.mean(["chain", "draw"])
    assert status(rb.Fit(fit.study, fit.spec, narrow), "bootstrap_width") == "fail"

    large = fit.tree.copy(deep=True)
    added = large["posterior"]["beyond_format"].rename(perturbation="condition")
    large["posterior"]["new_failure"] += 0.5 * added.reindex(condition=large["posterior"]["condition"], fill_value=0)
    assert status(rb.Fit(fit.study, fit.spec, large), "bootstrap_location") == "fail"


@pytest.mark.parametrize("scenario", ["readings", "small"])
def test_counting_every_call_twice_fails(scenario):
    fit = rb.fit(rb.simulate(scenario, seed=4).outcomes, spec=rb.load_spec(likelihood_power=2))
    assert status(fit, "bootstrap_width") == "fail"


def test_tails_that_mix_badly_fail_though_the_bulk_is_fine():
    rng = np.random.default_rng(0)
    draws = rng.normal(size=(4, 1000))
    draws[:, 100:130] = -3 - rng.random((4, 30))  # each chain visits the lower tail once, and stays there a while
    summary = pd.DataFrame(diagnose(draws.reshape(1, -1), 4)).assign(measure="beyond_format", condition="edit", sd=1)
    assert (convergence.ess(summary).status, convergence.ess_tail(summary).status) == ("pass", "fail")
