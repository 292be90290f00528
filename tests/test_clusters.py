"""Items that share a passage are one piece of evidence. Exact copies of items make the right answer known."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, counted, needs_shared, row, run, status
from scipy import stats

import refcal_bayes as rb
from refcal_bayes.studies.power import Layout, simulate_planned

ONCE = counted(150, 50, fmt_a=(15, 12), edit=(45, 15))
MEASURES = ["accuracy", "new_failure", "beyond_format", "net_beyond_format"]


def copies(outcomes, times=8, column="cluster"):
    return pd.concat(
        outcomes.assign(**{column: "text of " + outcomes["item_id"]}, item_id=outcomes["item_id"] + f"-{copy}")
        for copy in range(times)
    )


def widths(result, model="(all)"):
    _, lower, upper = result.point_and_interval
    return np.array(
        [row(result, "edit", name, model)[upper] - row(result, "edit", name, model)[lower] for name in MEASURES]
    )


@pytest.mark.parametrize("job", [rb.report, partial(rb.fit, draws=2500)], ids=["report", "fit"])
def test_copies_in_a_cluster_are_worth_one_item(job):
    """The net effect's interval is about 8% wider, so the usual draws' noise of 4% would often pass the limit."""
    clustered = job(copies(ONCE))
    assert widths(clustered) == pytest.approx(widths(job(ONCE)), rel=0.15)
    assert widths(job(copies(ONCE), cluster="none")) == pytest.approx(widths(clustered) / 8**0.5, rel=0.2)
    assert clustered.passed


def test_so_they_are_for_each_of_several_models_and_their_difference():
    once = pd.concat(counted(150, 50, model, seed, fmt_a=(15, 12), edit=(45, 15)) for seed, model in enumerate("ab"))
    fit, bootstrap = rb.fit(copies(once)), rb.report(once)
    assert widths(fit, "a") == pytest.approx(widths(bootstrap, "a"), rel=0.2)
    difference = rb.compare(fit, models=["a", "b"]).iloc[0]
    assert difference["upper"] - difference["lower"] == pytest.approx(2**0.5 * widths(bootstrap, "a")[2], rel=0.2)


@pytest.mark.parametrize("job", [rb.report, rb.fit])
def test_few_clusters_get_students_interval(job):
    failures = np.array([30, 34, 38, 42, 46, 50, 54, 58, 62, 66])
    parts = [counted(100, 0, seed=n, edit=(count, 0)) for n, count in enumerate(failures)]
    outcomes = pd.concat(part.assign(cluster=n, item_id=part["item_id"] + f"-{n}") for n, part in enumerate(parts))
    result = job(outcomes)
    limits = row(result, "edit", "new_failure")[list(result.point_and_interval[1:])]
    assert limits.tolist() == pytest.approx(stats.ttest_1samp(failures / 100, 0).confidence_interval(), abs=0.01)


def test_clusters_that_mean_nothing_cost_little():
    outcomes = rb.simulate("small", benchmarks=1, items=600).outcomes
    plain, grouped = (rb.fit(own).estimates for own in (outcomes, outcomes.assign(cluster=outcomes["item_id"] % 40)))
    assert 0.95 < (grouped["sd"] / plain["sd"]).median() < 1.25


def test_the_column_can_have_any_name_and_gaps_and_its_text_is_not_stored(tmp_path):
    outcomes = copies(ONCE, 2, "Passage")
    outcomes["Passage"] = outcomes["Passage"].mask(outcomes["condition"] != "baseline", "")
    outcomes.loc[outcomes["item_id"].str.startswith("i0-"), "Passage"] = "n/a"
    fit = rb.fit(outcomes, tmp_path, cluster="passage")
    assert fit.study.n_clusters == rb.load(tmp_path).study.n_clusters == 201
    assert b"text of" not in (tmp_path / "posterior.nc").read_bytes()
    assert "bootstrap over clusters" in (tmp_path / "methods.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("cluster", "options", "message"),
    [
        (ONCE["condition"], {}, "has two clusters"),
        (ONCE["item_id"].str.len(), {}, "has 3 clusters"),
        (ONCE["item_id"].where(ONCE["item_id"].str.len() < 4, "big"), {}, "by their sizes are worth"),
        ("", {"cluster": "cluster"}, "is empty"),
        (ONCE["item_id"], {"cluster": "clustr"}, "Did you mean 'cluster'"),
    ],
)
def test_unusable_clusters_are_refused(cluster, options, message):
    with pytest.raises(rb.InputError, match=message):
        rb.read_outcomes(ONCE.assign(cluster=cluster), **options)


def test_held_out_splits_keep_clusters_whole():
    spec = rb.load_spec(chains=2, draws=100, retries=0)
    scored = rb.calibrate_held_out(copies(ONCE, 7), splits=4, spec=spec, runner=rb.Runner(jobs=1)).estimates
    assert set(scored["n"] % 7) == {0}


def test_a_plan_pays_for_clusters():
    stated = {"effect": 0.05, "accuracy": 0.8, "format_rate": 0.05, "repeats": [1], "formats": [2]}
    planned = rb.plan(**stated, items=[4000], cluster_size=10, cluster_correlation=0.3)
    pilot = rb.fit(simulate_planned(planned.assumptions, Layout(4000, 1, 2), np.random.default_rng(0)))
    estimate = row(pilot, "edit", "beyond_format")
    assert estimate["upper"] - estimate["lower"] == pytest.approx(planned.designs["width"].item(), rel=0.2)
    assert rb.plan(pilot, effect=0.05).assumptions.design_effect == pytest.approx(3.7, rel=0.25)
    with pytest.raises(rb.InputError, match="need both"):
        rb.plan(**stated, cluster_size=10)


def test_score_keeps_the_clusters():
    responses = copies(ONCE.head(10), 2).drop(columns="correct").assign(response="a")
    assert rb.read_outcomes(rb.score(responses).assign(correct=1)).n_clusters == 10


@needs_shared
def test_templates_undo_the_drop_on_gsm(tmp_path):
    command = ["fit", SHARED / "outcomes" / "gsm-templates.csv.gz", "--baseline", "original", "-o", tmp_path]
    command += ["--family", "*=perturbation"]
    unnamed = run(*command)
    assert (unnamed.exit_code, status(rb.load(tmp_path), "unnamed_clusters")) == (3, "fail")
    assert run(*command, "--cluster", "template").exit_code == 0
    change = row(rb.load(tmp_path), "modified", "net_change")
    assert change["lower"] < 0 < change["upper"]
