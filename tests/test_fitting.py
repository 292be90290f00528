"""Whole fits against known truths."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, SHARED, flipped, needs_shared, row, status, table
from scipy import special, stats

import refcal_bayes as rb


def summary_row(fit, condition, measure):
    return fit.summary.query(
        "model == '(all)' and benchmark == '(all)' and condition == @condition and measure == @measure"
    ).iloc[0]


def test_one_rate_has_the_posterior_that_a_grid_gives():
    fit = rb.fit(table(baseline="1" * 40, edit="0" * 6 + "1" * 34), draws=2000)
    rate = special.expit(np.linspace(-10, 4, 4001))
    mass = stats.norm.pdf(special.logit(rate), -2, 2.5) * stats.binom.pmf(6, 40, rate)
    lower, upper = np.interp([0.025, 0.975], mass.cumsum() / mass.sum(), rate)
    estimate = row(fit, "edit", "new_failure")
    assert estimate["mean"] == pytest.approx(np.average(rate, weights=mass), abs=0.003)
    assert [estimate["lower"], estimate["upper"]] == pytest.approx([lower, upper], abs=0.01)


def test_the_example_is_covered_and_beats_its_observed_rates(example):
    rows = example.estimates.merge(pd.read_csv(ROOT / "data" / "example-truth.csv"))
    cells = rows.query("measure == 'new_failure' and model != '(all)' and benchmark != '(all)'")
    assert example.passed
    assert cells["truth"].between(cells["lower"], cells["upper"]).mean() > 0.8
    assert ((cells["mean"] - cells["truth"]) ** 2).sum() < ((cells["observed"] - cells["truth"]) ** 2).sum()


def test_the_seed_fixes_the_numbers_whatever_the_row_order():
    outcomes = rb.simulate("missing-calls", models=2, benchmarks=2, items=40).outcomes
    first, shuffled = rb.fit(outcomes, seed=5), rb.fit(outcomes.sample(frac=1, random_state=1), seed=5)
    assert first.tree.equals(shuffled.tree)
    pd.testing.assert_frame_equal(first.estimates, shuffled.estimates, check_exact=True)
    assert not first.estimates["mean"].equals(rb.fit(outcomes, seed=6).estimates["mean"])


def test_short_chains_are_carried_on_and_hopeless_ones_fail():
    outcomes = rb.simulate("tiny").outcomes
    carried = rb.fit(outcomes, draws=125)
    assert carried.passed
    assert carried.tree["posterior"].sizes["draw"] > 125
    assert not rb.fit(outcomes, draws=20, tune=20).passed


def test_a_wrecked_cell_is_not_shrunk_away():
    fit = rb.fit(rb.simulate("wrecked-cell", seed=2).outcomes)
    cell = row(fit, "drop_stopwords", "new_failure", "simulated_4", "benchmark_3")
    assert cell["observed"] > 0.3
    assert cell["lower"] < cell["observed"] < cell["upper"]
    assert abs(cell["mean"] - cell["observed"]) < 0.06


def test_pure_churn_adds_failures_at_no_net_change():
    fit = rb.fit(rb.simulate("churn", mechanism="mixture").outcomes)
    assert row(fit, "typos_k3", "beyond_format")["verdict"] == "adds failures"
    change = row(fit, "typos_k3", "net_change")
    assert abs(change["mean"]) < 3 * change["sd"]


def test_identical_runs_are_no_more_evidence_than_one():
    rng = np.random.default_rng(0)
    risk, right = rng.beta(0.5, 4, 400), rng.random(400) < 0.8
    once = flipped(right, **{name: rng.random(400) < risk for name in ("fmt_a", "fmt_b", "edit")})
    five = pd.concat(once.assign(run=run) for run in range(5))
    sds = [row(rb.fit(outcomes), "edit", "beyond_format")["sd"] for outcomes in (once, five)]
    assert sds[1] == pytest.approx(sds[0], rel=0.2)


def test_an_edit_that_picks_fragile_items_in_one_benchmark_and_sturdy_ones_in_another_adds_nothing():
    rng, parts = np.random.default_rng(0), []
    for benchmark, picks_fragile in (("a", True), ("b", False)):
        fragile = rng.random(1500) < 0.4
        flips = {name: rng.random(1500) < np.where(fragile, 0.25, 0.02) for name in ("fmt_a", "fmt_b", "edit")}
        unedited = fragile != picks_fragile
        flips["edit"] &= ~unedited
        parts.append(flipped(rng.random(1500) < 0.8, "m", benchmark, {"edit": unedited}, **flips))
    fit = rb.fit(pd.concat(parts))
    for benchmark in "ab":
        estimate = row(fit, "edit", "beyond_format", benchmark=benchmark)
        assert abs(estimate["mean"] - estimate["observed"]) < estimate["sd"]


def test_calls_lost_on_wrong_answers_do_not_bias_the_net_change():
    rng = np.random.default_rng(0)
    right = np.arange(2000) % 2 == 0
    outcomes = flipped(right, edit=rng.random(2000) < 0.2)
    lost = (outcomes["condition"] == "edit") & np.tile(~right & (rng.random(2000) < 0.6), 2)
    change = row(rb.fit(outcomes[~lost]), "edit", "net_change")
    assert abs(change["observed"]) < 3 * change["sd"]
    assert abs(change["mean"]) < 3 * change["sd"]


@pytest.mark.parametrize(
    "outcomes",
    [
        table(baseline="1", fmt_a="1", edit="0"),
        table(baseline="1" * 30, repeat_1="1" * 30, edit="1" * 30),
        table(baseline="0" * 30, fmt_a="0" * 30, edit="0" * 30),
        table(baseline="1101", fmt_a="0101", edit="TTFT"),
        table(baseline="1101", repeat_1="0101"),
        pd.concat([table("a", baseline="110", fmt_a="010", edit="001"), table("b", baseline="110", edit="011")]),
    ],
    ids=["one item", "all right", "all wrong", "never applied", "repeats only", "a model without formats"],
)
def test_degenerate_tables_fit_and_give_no_verdict_without_data(outcomes, tmp_path):
    fit = rb.fit(outcomes, tmp_path)
    assert fit.passed
    assert fit.estimates.query("n == 0")["verdict"].isna().all()
    assert fit.estimates.query("n > 0")["mean"].notna().all()


def test_a_baseline_alone_is_reported_but_not_fitted(tmp_path):
    assert row(rb.report(table(baseline="10"), tmp_path), "baseline", "accuracy")["observed"] == 0.5
    with pytest.raises(rb.InputError, match="no flips to model"):
        rb.fit(table(baseline="10"))


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        "mmlu-case",
        "tone-frontier",
        "clinical-styles",
        "toon-formats",
        "stability-gpt4o",
        "tickets",
        "dose-typos",
    ],
)
def test_public_tables_converge_and_agree_with_their_data(name):
    fit = rb.fit(SHARED / "outcomes" / f"{name}.csv.gz")
    assert fit.passed
    assert status(fit, "divergences") == "pass"
    for condition in fit.study.design.names_in("format", "perturbation") or ["(repeat)"]:
        rate = summary_row(fit, condition, "new_failure")
        assert abs(rate["mean"] - rate["observed"]) < (1 if name == "mmlu-case" else 2) * max(
            rate["sd"], rate["boot_sd"]
        )


@needs_shared
def test_a_hundred_prompts_held_against_one_keep_their_level():
    path = SHARED / "outcomes" / "worldview-prompts.csv.gz"
    fit = rb.fit(path, baseline="no_option_letter", families={"*": "perturbation"})
    rates = fit.estimates.query("measure == 'new_failure' and benchmark == '(all)'").groupby("model")
    assert fit.passed
    assert rates["mean"].mean().to_numpy() == pytest.approx(rates["observed"].mean().to_numpy(), abs=0.01)
