"""Harm, help and churn, on tables whose counts are set by hand."""

import numpy as np
import pandas as pd
import pytest
from helpers import counted, flipped, row, table

import refcal_bayes as rb

EDITS = {"harmful": (130, 30), "helpful": (30, 130), "churning": (130, 130), "slight": (36, 24)}
FORMATS = {"fmt_a": (28, 30), "fmt_b": (30, 32), "fmt_c": (32, 28)}
READINGS = {"harmful": "harms", "helpful": "helps", "churning": "churns", "slight": "unclear"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rb.fit(counted(1000, 500, **FORMATS, **EDITS), out := tmp_path_factory.mktemp("readings"))
    return out


def test_the_reading_tells_apart_what_the_verdict_does_not(folder):
    fit = rb.load(folder)
    assert {name: row(fit, name, "beyond_format")["reading"] for name in EDITS} == READINGS
    assert {row(fit, name, "beyond_format")["verdict"] for name in ("harmful", "churning")} == {"adds failures"}
    assert set(fit.estimates.dropna(subset="reading")["measure"]) == {"beyond_format"}
    for name, (lost, gained) in EDITS.items():
        net = row(fit, name, "net_beyond_format")
        assert net["observed"] == pytest.approx((gained - lost) / 1500)
        assert net["mean"] == pytest.approx(net["observed"], abs=net["sd"] / 2)


def test_the_bootstrap_reads_the_same():
    report = rb.report(counted(1000, 500, **FORMATS, **EDITS))
    assert {name: row(report, name, "beyond_format")["reading"] for name in EDITS} == READINGS


def test_churn_never_stands_without_its_net_interval(folder):
    for name in ("methods.md", "report.html"):
        assert "churning churns, and harm is not ruled out: accuracy is" in (folder / name).read_text("utf-8")


def test_a_new_format_is_less_sure_than_the_formats_that_were_run(folder):
    fit = rb.load(folder)
    run, new = (row(fit, "harmful", measure) for measure in ("beyond_format", "beyond_new_format"))
    assert new["lower"] < run["lower"] < run["upper"] < new["upper"]
    assert np.isnan(new["boot_lower"])
    standing = {name: row(fit, name, "beyond_format")["stands_out"] for name in ("harmful", "helpful", "slight")}
    assert standing == {"harmful": "yes", "helpful": "yes", "slight": "no"}


@pytest.mark.parametrize(
    "formats", [{"fmt_a": (300, 300), "fmt_b": (420, 420), "fmt_c": (560, 560)}, {"fmt_a": (400, 400)}]
)
def test_a_fourth_format_differs_from_the_others_but_not_from_a_new_one(formats):
    fit = rb.fit(counted(10_000, 4_000, **formats, fourth=(600, 600)))
    assert row(fit, "fourth", "beyond_format")[["verdict", "stands_out"]].tolist() == ["adds failures", "no"]


def test_without_a_reference_the_net_change_is_read():
    fit = rb.fit(counted(8000, 2000, down=(500, 100), up=(100, 500), level=(100, 100), near=(400, 350)))
    found = {name: row(fit, name, "net_change")["reading"] for name in ("down", "up", "level", "near")}
    assert found == {"down": "harms", "up": "helps", "level": "no change", "near": "unclear"}


def test_within_the_background_needs_both_the_net_effect_and_the_failures_to_be_small():
    report = rb.report(counted(8000, 2000, repeat_1=(40, 40), alike=(42, 42), stuck=(40, 0)), rope=0.003)
    assert row(report, "stuck", "beyond_repeat")["reading"] == "harms"
    report = rb.report(counted(8000, 2000, repeat_1=(40, 40), alike=(42, 42)))
    assert row(report, "alike", "beyond_repeat")["reading"] == "within background"


@pytest.mark.parametrize(
    ("marks", "reading"), [("1" * 40, "unclear"), ("0" * 4 + "1" * 36, "unclear"), ("0" * 9 + "1" * 31, "harms")]
)
def test_the_bootstrap_is_not_sure_of_a_few_flips(marks, reading):
    """An exact sign test gives p = 0.125 for four flips, and 0.004 for nine."""
    assert row(rb.report(table(baseline="1" * 40, edit=marks)), "edit", "net_change")["reading"] == reading


@pytest.mark.parametrize(
    ("expect", "reference", "moved", "still"),
    [
        ("adapt", {"fmt_a": (40, 40)}, "adapts", "does not adapt"),
        ("adapt", {}, "adapts", "does not adapt"),
        ("ambiguous", {"fmt_a": (40, 40)}, "changes answers", "within background"),
    ],
)
def test_expectations_get_their_own_words(expect, reference, moved, still):
    outcomes = counted(8000, 2000, **reference, moved=(4000, 40), still=(40, 40)).assign(expect=expect)
    readings = rb.report(outcomes).estimates.query("model == benchmark == '(all)'").dropna(subset="reading")
    assert readings.set_index("condition")["reading"].to_dict() == {"moved": moved, "still": still}


def test_drift_and_grades_get_theirs():
    for scenario, outcome, reading in (("drift", "rouge_l", "adds drift"), ("graded", "grade", "harms")):
        report = rb.report(rb.simulate(scenario).outcomes, outcome=outcome)
        assert row(report, "drop_stopwords", "beyond_format")["reading"] == reading


def test_the_net_effect_of_a_partial_edit_is_on_its_own_items():
    report = rb.report(table(baseline="11110000", fmt_a="01101110", edit="00TT10FF"))
    # On the four edited items the edit has 1 right and the format 3.
    assert row(report, "edit", "net_beyond_format_applied")["observed"] == pytest.approx(-2 / 4)
    assert row(report, "edit", "net_beyond_format")["observed"] == pytest.approx(-2 / 8)


def test_wrong_items_that_are_asked_less_often_count_in_full():
    report = rb.report(table(baseline="11110000", fmt_a="11110000", edit="0111 1 0"))
    expected = {"accuracy": 3 / 8 + 1 / 4, "net_change": 1 / 8, "net_beyond_format": 1 / 8, "masked_share": 1}
    assert {measure: row(report, "edit", measure)["observed"] for measure in expected} == pytest.approx(expected)


def test_masking_counts_both_directions_alike():
    assert rb.report(table(baseline="11110000", edit="00111  0")).masking["observed"].item() == 1


@pytest.mark.parametrize("job", [rb.report, rb.fit])
def test_a_direction_that_was_never_asked_leaves_the_net_effect_empty(job):
    right, item = np.arange(400) < 300, np.arange(400)
    outcomes = flipped(right, fmt_a=item % 50 == 0, edit=item % 5 == 0)
    result = job(outcomes[(outcomes["condition"] != "edit") | np.tile(right, 3)])
    for measure in ("accuracy", "net_change", "masked_share", "recovery", "net_beyond_format"):
        assert row(result, "edit", measure).filter(["mean", "observed"]).isna().all()
    assert row(result, "edit", "beyond_format")["reading"] == "unclear"
    assert result.passed
    assert result.masking["comparisons"].item() == 1


def test_a_high_rate_on_few_items_stays_near_its_data():
    estimate = row(rb.fit(table(baseline="1" * 28, edit="0" * 20 + "1" * 8)), "edit", "new_failure")
    assert estimate["mean"] == pytest.approx(20 / 28, abs=0.03)


def test_quiet_neighbours_do_not_vouch_for_a_model_with_few_answers():
    sizes = {"a": 3000, "b": 3000, "c": 3000, "few": 90}
    outcomes = pd.concat(
        counted(size, 0, model, seed, fmt_a=(size // 1000, 0), edit=(size // 1000, 0))
        for seed, (model, size) in enumerate(sizes.items())
    )
    fit = rb.fit(outcomes)
    few = row(fit, "edit", "beyond_format", "few")
    assert few["upper"] > 0.9 * (1 - 0.05 ** (1 / 90))  # the exact one-sided limit for none in 90
    assert (few["verdict"], few["reading"]) == ("unclear", "unclear")
    assert row(fit, "edit", "beyond_format", "a")["reading"] == "within background"
    assert rb.gate(fit, 0.02).set_index("model")["status"][["a", "few"]].tolist() == ["pass", "inconclusive"]
