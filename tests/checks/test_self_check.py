"""Each check fails or warns for the fault that it is there to find, and passes without it."""

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, flipped, needs_shared, status, table

import refcal_bayes as rb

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


@pytest.mark.parametrize(("fmt", "expected"), [("1" * 100, "warn"), ("." * 30 + "1" * 70, "pass")])
def test_missing_calls_warn_only_where_they_cluster(fmt, expected):
    assert (
        status(rb.report(table(baseline="1" * 100, fmt_a=fmt, edit="1" * 70 + "." * 30)), "missing_calls") == expected
    )
