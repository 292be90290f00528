"""Whole fits of tracks, arms and scores, and all that reads them."""

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, flipped, needs_shared, row, run, table, tracked

import refcal_bayes as rb


@pytest.fixture(scope="module")
def doses(tmp_path_factory):
    folder, simulation = tmp_path_factory.mktemp("doses"), rb.simulate("doses-walk", models=3, seed=4)
    outcomes = simulation.outcomes[simulation.outcomes["track"] != "jargon"]
    rb.fit(outcomes.assign(length=outcomes["dose"] * (1 + outcomes["item_id"] % 3)), folder)
    return rb.load(folder), simulation, folder


def test_curves_cover_the_truth_and_keep_a_collapse(doses):
    fit, simulation, _ = doses
    cells = fit.estimates.merge(simulation.truth).query("model != '(all)' and benchmark != '(all)'")
    rates = cells.query("measure == 'new_failure' and not condition.str.contains('track')")
    assert fit.passed
    assert rates["truth"].between(rates["lower"], rates["upper"]).mean() > 0.8
    jumps = cells.query("measure == 'step_change' and condition == 'word_deletion_8' and truth > 0.2")
    assert len(jumps) == 2
    assert (jumps["mean"] > 0.75 * jumps["observed"]).all()


def test_the_masking_effect_is_recovered(doses):
    fit, simulation, _ = doses
    found = fit.contrasts.merge(simulation.contrasts).query("model == '(all)' and measure == 'new_failure'")
    found = found.set_index("condition").loc["(lexical_flips track)"]
    assert found["p_positive"] > 0.95
    assert abs(found["mean"] - found["truth"]) < 3 * found["sd"]


def test_a_fit_with_tracks_is_written_and_questioned(doses):
    fit, _, folder = doses
    header = (folder / "dose_response.csv").read_text().partition("\n")[0]
    assert header.startswith("model,benchmark,track,dose,measure,mean,lower,upper,observed")
    assert not fit.dose_response.duplicated(["model", "benchmark", "track", "dose", "measure"]).any()
    for name in ("figures/dose_response.png", "figures/flip_predictors.png", "contrasts.csv", "tables/doses.tex"):
        assert (folder / name).is_file()
    assert row(fit, "(lexical_flips track)", "beyond_format")["verdict"] == "adapts"
    assert set(rb.gate(fit, 0.01)["condition"].str.rpartition("_")[0]) == {"word_deletion"}
    assert set(rb.explain(fit, "1")["arm"]) == {"masked", "visible"}
    assert "adapts" in set(rb.sensitivity(fit, ["reference"]).table["verdict"])
    assert run("compare", folder, "--models", "simulated_1,simulated_2").exit_code == 0


@pytest.mark.parametrize(
    "outcomes",
    [
        table(baseline="1110", t_1="1010", t_2="0011"),
        table(baseline="11110", fmt_a="11010", t_1="01110", t_2=" 01  ", t_3="  0  "),
        table(baseline="1110", repeat_1="1110", edit="0T10", t_1="TT01", t_2="1000"),
    ],
    ids=["no reference", "stops", "partly applied"],
)
def test_small_designs_with_tracks_fit(outcomes, tmp_path):
    fit = rb.fit(tracked(outcomes), tmp_path)
    assert fit.passed
    assert fit.dose_response.query("n > 0")["mean"].notna().all()


@needs_shared
def test_the_curve_of_dose_typos_agrees_with_its_rates():
    rates = rb.fit(SHARED / "outcomes" / "dose-typos.csv.gz").dose_response.query("measure == 'new_failure'")
    assert sorted(set(rates["dose"])) == [0.1, 0.2, 0.4, 0.8]
    assert (rates["mean"] - rates["observed"]).abs().max() < 0.01


@pytest.mark.parametrize(("scenario", "outcome", "rate"), [("drift", "rouge_l", "drift"), ("graded", "grade", "loss")])
def test_scores_are_fitted_stored_and_questioned(scenario, outcome, rate, tmp_path):
    simulation = rb.simulate(scenario, mechanism="mixture", models=2, benchmarks=2, items=80)
    made = rb.fit(simulation.outcomes.drop(index=[7, 15]), tmp_path, outcome=outcome)
    fit = rb.load(tmp_path)
    pd.testing.assert_frame_equal(fit.estimates, made.estimates)
    rows = fit.estimates.merge(simulation.truth).query("measure == @rate")
    assert fit.passed
    assert ((rows["mean"] - rows["truth"]).abs() < 4 * rows["sd"]).all()
    assert row(fit, "drop_stopwords", "beyond_format")["verdict"] == f"adds {rate}"
    assert "failure" not in (tmp_path / "methods.md").read_text()
    assert len(rb.compare(fit, models=fit.study.models, measure=rate))
    analysis = rb.sensitivity(fit, ["reference", "missing calls as a score of 0"], runner=rb.Runner(jobs=1))
    assert f"adds {rate}" in set(analysis.table.query("method == 'refitted'")["verdict"])
    assert run("explain", tmp_path).exit_code == 2


@pytest.mark.parametrize("scores", [[1, 1, 1], [0, 0, 0], [0.5, 0.5, 0.5], [0.3]], ids=str)
def test_degenerate_scores_fit(scores, tmp_path):
    outcomes = pd.DataFrame({"item_id": range(len(scores)), "baseline": 1, "fmt_a": 1, "typos_k3": scores})
    fit = rb.fit(outcomes, tmp_path, outcome="jaccard")
    assert fit.passed
    assert fit.estimates["mean"].notna().all()


def test_the_mean_of_a_track_of_fresh_edits_is_as_uncertain_as_its_items():
    rng = np.random.default_rng(0)
    risk = np.where(rng.random(300) < 0.3, 0.5, 0.02)
    flips = {f"t_{step}": rng.random(300) < risk for step in range(1, 17)}
    mean = row(rb.fit(tracked(flipped(np.ones(300, bool), **flips))), "(t track)", "new_failure")
    assert mean["sd"] == pytest.approx(np.mean(list(flips.values()), axis=0).std() / 300**0.5, rel=0.2)


def test_runs_that_each_stop_at_their_own_failure():
    rng, runs = np.random.default_rng(0), []
    for run_number in range(4):
        failed_at = rng.geometric(0.2, 300)
        steps = {f"t_{k}": "".join(np.select([failed_at > k, failed_at == k], ["1", "0"], " ")) for k in range(1, 6)}
        runs.append(table(baseline="1" * 300, **steps).assign(run=run_number))
    last = row(rb.fit(tracked(pd.concat(runs)), stops="t"), "t_5", "new_failure")
    assert last["mean"] == pytest.approx(last["observed"], abs=0.02)


def test_a_model_with_less_correlated_scores_than_the_rest_keeps_its_wider_interval():
    rng, parts = np.random.default_rng(0), []
    for model in range(6):
        own = rng.beta(2, 3, (200, 4)) if model == 0 else rng.beta(2, 3, (200, 1)) + rng.normal(0, 0.02, (200, 4))
        columns = pd.DataFrame(own.clip(0, 1), columns=["fmt_a", "fmt_b", "typos_k3", "synonyms"])
        parts.append(columns.assign(model=str(model), item_id=range(200), baseline=1))
    fit = rb.fit(pd.concat(parts), outcome="bleu")
    assert row(fit, "typos_k3", "beyond_format", "0")["sd"] > 3 * row(fit, "typos_k3", "beyond_format", "1")["sd"]
