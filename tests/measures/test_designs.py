"""Tracks, expectations, factors, agreement, features and scores, on tables small enough to work by hand."""

import numpy as np
import pandas as pd
import pytest
from helpers import row, table, tracked

import refcal_bayes as rb
from refcal_bayes.measures.verdicts import Rule


def curve(report, measure):
    rows = report.dose_response.query("model == '(all)' and benchmark == '(all)' and measure == @measure")
    return rows["observed"].tolist()


def test_a_curve_its_changes_and_its_threshold():
    outcomes = tracked(table(baseline="11111", fmt_a="01111", t_1="01111", t_2="00011", t_10="10011"))
    report = rb.report(outcomes, margin=0.3)
    assert curve(report, "new_failure") == pytest.approx([0.2, 0.6, 0.4])
    assert curve(report, "step_change") == pytest.approx([0, 0.4, -0.2])
    assert row(report, "(t track)", "beyond_format")["observed"] == pytest.approx(0.2)
    assert report.dose_thresholds["observed"][0] == 2
    assert np.isnan(rb.report(outcomes, margin=0.5).dose_thresholds["observed"][0])


def test_one_name_may_serve_several_tracks_and_doses():
    outcomes = tracked(table(baseline="11", a_1="10", a_2="00", b_1="11", b_2="01"))
    for names in (outcomes["track"], "step"):
        renamed = outcomes.assign(condition=outcomes["condition"].mask(outcomes["dose"].notna(), names))
        assert curve(rb.report(renamed.rename(columns={"dose": "step"})), "accuracy") == [0.5, 0, 1, 0.5]


def test_a_track_that_stops_gives_the_product_limit_and_no_reference():
    # One of five fails, then one of the three that are still asked, then the last two.
    report = rb.report(
        tracked(table(baseline="11111", fmt_a="11111", t_1="01111", t_2=" 011 ", t_3="  00 ")), stops="t"
    )
    assert curve(report, "failed_by_step") == pytest.approx([1 / 5, 1 - 4 / 5 * 2 / 3, 1])
    assert curve(report, "beyond_format") == pytest.approx([1 / 5])
    assert report.checks.set_index("check")["status"]["missing_calls"] == "pass"


@pytest.mark.parametrize(
    "steps",
    [
        {"t_1": "0" + "1" * 19, "t_2": " " + "1" * 19},
        {"t_1": "00" + "1" * 18, "t_2": " " * 12 + "1" * 8},
    ],
    ids=["a single failure", "most items end there"],
)
def test_a_coincidence_does_not_make_a_track_stop(steps):
    assert not rb.read_outcomes(tracked(table(baseline="1" * 20, **steps))).design.tracks[0].stops


def test_drift_without_a_scored_call_is_refused():
    with pytest.raises(rb.InputError, match="no drift to estimate"):
        rb.report(table(baseline="11", edit=". ").rename(columns={"correct": "bleu"}), outcome="bleu")


def test_selective_robustness_and_the_words_of_verdicts():
    outcomes = table(baseline="11110", fmt_a="01111", flip="00010", typo="01110", vague="00000")
    outcomes["expect"] = outcomes["condition"].map({"flip": "ADAPT", "vague": "ambiguous"})
    report = rb.report(outcomes)
    assert row(report, "(adapt)", "selective_robustness")["observed"] == pytest.approx(3 / 4 - 1 / 4)
    rows = pd.DataFrame({"condition": ["flip", "flip", "typo", "vague"], "lower": [0.1, -0.005, 0.1, 0.1]})
    rows = rows.assign(measure="beyond_format", sd=1, upper=rows["lower"] + 0.01)
    assert list(Rule.of(report.study, 0.01).judge(rows)) == [
        "adapts",
        "does not adapt",
        "adds failures",
        "changes answers",
    ]


def arms():
    parts = [("m", "open", "1111", "1110"), ("m", "shut", "1100", "0000"), ("n", "open", "1110", "0000")]
    return pd.concat(
        table(model, baseline=base, repeat_1=base, edit=edit).assign(arm=arm) for model, arm, base, edit in parts
    )


def test_each_arm_has_its_own_baseline_and_contrasts_use_the_models_with_both():
    report = rb.report(arms())
    levels = report.estimates_by_level.query("model == '(all)' and condition == 'edit' and measure == 'new_failure'")
    assert dict(levels[["level", "observed"]].to_numpy()) == pytest.approx({"open": 4 / 7, "shut": 1})
    contrasts = report.contrasts.query("condition == 'edit' and measure == 'new_failure'")
    assert dict(contrasts[["model", "observed"]].to_numpy()) == pytest.approx({"(all)": -0.75, "m": -0.75})


def test_arms_are_resampled_together_and_item_properties_apart():
    outcomes = table(baseline="1" * 40, edit="01" * 20)
    paired = rb.report(pd.concat([outcomes.assign(arm="a"), outcomes.assign(arm="b")])).contrasts
    apart = rb.report(outcomes.assign(size=outcomes["item_id"].str.len()), factors=["size"]).contrasts
    assert (paired["boot_upper"] == paired["boot_lower"]).all()
    assert apart.query("measure == 'new_failure'").eval("boot_upper - boot_lower").min() > 0.5


def test_an_unnamed_arm_is_suggested():
    with pytest.raises(rb.InputError, match="--factors system"):
        rb.read_outcomes(arms().rename(columns={"arm": "system"}))


def test_agreement_within_and_across_arms():
    found = rb.report(arms()).model_agreement.set_index(["arm", "track"])
    assert found.loc[("open", "edit"), ["agreement", "less_repeats"]].tolist() == [1 / 4, 1 / 4 - 3 / 4]
    assert found.loc[("(across)", "(repeat)"), ["agreement", "models"]].tolist() == [2 / 4, 3]
    assert "shut" not in found.index


def test_cohens_d_and_its_interval_is_clustered_by_item():
    outcomes = table(baseline="1" * 30, edit="001" * 10)
    size = np.random.default_rng(0).normal(size=30)
    outcomes = outcomes.assign(size=np.r_[np.zeros(30), size], seconds=np.arange(60), user="someone")
    flipped, kept = size[np.arange(30) % 3 < 2], size[2::3]
    spread = np.sqrt((19 * flipped.var(ddof=1) + 9 * kept.var(ddof=1)) / 28)
    one = rb.report(outcomes).flip_predictors
    assert set(one["feature"]) == {"size"}
    assert one["cohens_d"][0] == pytest.approx((flipped.mean() - kept.mean()) / spread)
    copies = rb.report(pd.concat(outcomes.assign(model=name) for name in "abcdefgh")).flip_predictors
    width = "cohens_d_upper - cohens_d_lower"
    assert copies.eval(width)[0] == pytest.approx(one.eval(width)[0], rel=0.06)


def scored(name, **conditions):
    rows = [(item, condition, value) for condition, values in conditions.items() for item, value in enumerate(values)]
    return pd.DataFrame(rows, columns=["item_id", "condition", name])


def test_loss_and_gain_of_graded_scores():
    report = rb.report(scored("f1", baseline=[1, 0.5, 0.5, 0], typos_k3=[0.7, 0, 0.75, 0.5]), outcome="f1")
    found = {name: row(report, "typos_k3", name)["observed"] for name in ("loss", "gain", "net_change", "mean_score")}
    assert found == pytest.approx({"loss": 0.8 / 2, "gain": 0.75 / 2, "net_change": -0.05 / 4, "mean_score": 1.95 / 4})


def test_drift_needs_no_baseline_rows():
    outcomes = scored("bleu", repeat_1=[1, 1, 0.8, 1], typos_k3=[1, 0, 0.5, 0.7])
    report = rb.report(outcomes, outcome="bleu")
    found = [row(report, "typos_k3", name)["observed"] for name in ("drift", "identical", "beyond_repeat")]
    assert found == pytest.approx([0.45, 0.25, 0.4])
    assert report.score_spreads["sd"].tolist() == pytest.approx([0.1, np.std([1, 0, 0.5, 0.7], ddof=1)])


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("correct", [1, 0.5], "--outcome-kind"),
        ("f1", [80, 95.5], "divide percentages"),
        ("bleu", [0.4, 0.5], "gold answer"),
    ],
)
def test_scores_are_never_rounded_or_taken_for_something_else(name, values, message):
    with pytest.raises(rb.InputError, match=message):
        rb.report(scored(name, baseline=values, typos_k3=values), outcome=name)


def test_a_stray_call_does_not_hide_that_a_track_stops():
    outcomes = table(baseline="1" * 60, t_1="0" * 20 + "1" * 40, t_2="1" + " " * 19 + "0" * 10 + "1" * 30)
    with pytest.raises(rb.InputError, match="--stops t,"):
        rb.report(tracked(outcomes))
    report = rb.report(tracked(outcomes), stops="t")
    assert curve(report, "failed_by_step") == pytest.approx([20 / 60, 30 / 60])
    assert report.study.past_failure == 1
