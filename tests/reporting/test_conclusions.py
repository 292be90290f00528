"""What a reader sees first, and what no output may leave unsaid."""

import numpy as np
import pandas as pd
import pytest
from helpers import counted, row, run
from matplotlib.text import Text

import refcal_bayes as rb
from refcal_bayes.reporting.figures.catalogue import available_figures


def results_of(folder):
    return (folder / "methods.md").read_text("utf-8").partition("**Results.** ")[2]


def printed(outcomes, folder, job="report"):
    outcomes.to_csv(folder / "outcomes.csv", index=False)
    return run(job, folder / "outcomes.csv", "--out", folder).stdout


def test_opposite_models_come_before_any_pooled_figure(tmp_path):
    outcomes = pd.concat([counted(400, 600, "riser", update=(50, 270)), counted(800, 200, "faller", update=(420, 40))])
    screen = printed(outcomes, tmp_path, "fit")
    assert results_of(tmp_path).startswith("The models go opposite ways under update: it helps riser (+2")
    assert screen.index("opposite ways") < screen.index("on average")
    assert "models go opposite ways" in (tmp_path / "tables" / "effects.tex").read_text("utf-8")


def test_so_do_opposite_benchmarks_and_the_gate_says_it_too(tmp_path):
    parts = {"x": counted(600, 400, edit=(150, 30)), "y": counted(600, 400, edit=(30, 150))}
    screen = printed(pd.concat(own.assign(benchmark=name) for name, own in parts.items()), tmp_path, "fit")
    assert "The benchmarks go opposite ways under edit: it helps y" in screen
    assert "benchmarks go opposite ways" in run("gate", tmp_path, "--margin", 0.05).stdout


def test_an_unknown_net_effect_does_not_hide_the_failures(tmp_path):
    outcomes = counted(400, 200, fmt_a=(16, 0), edit=(216, 0))
    screen = printed(outcomes[(outcomes["condition"] == "baseline") | (np.arange(1800) % 600 < 400)], tmp_path)
    assert "edit was put only to right answers: +50.0 [" in screen
    assert "adds failures, net effect unknown" in screen


def test_help_against_costly_formats_is_not_passed_off_as_a_gain(tmp_path):
    formats = {f"fmt_{name}": (330, 60) for name in "abc"}
    screen = printed(counted(2100, 900, **formats, edit=(180, 60)), tmp_path)
    assert "Yet accuracy under edit is below the baseline's." in " ".join(screen.split())


def test_many_edits_are_summed_up_and_all_are_in_the_methods(tmp_path):
    edits = {f"edit{n}": (150 + n, 10) if n < 9 else (10, 120) for n in range(13)}
    rb.fit(counted(400, 200, repeat_1=(10, 10), **edits), tmp_path)
    assert results_of(tmp_path).startswith("9 of 13 perturbations harm: edit8 (")
    assert results_of(tmp_path).count(". ") < 8
    design = (tmp_path / "methods.md").read_text("utf-8").partition("\n")[0]
    assert all(name in design for name in edits)
    assert "rests on 400 answers, and its recovery rate on 200" in design


def test_the_methods_claim_no_part_that_the_fit_lacked(tmp_path):
    rb.fit(counted(40, 20, edit=(5, 5)), tmp_path)
    text = (tmp_path / "methods.md").read_text("utf-8")
    assert not [
        claim for claim in ("slope", "Student-t", "missing", "Not every", "new format", "cluster") if claim in text
    ]


def test_a_hundred_conditions_take_about_one_screen(tmp_path):
    edits = {f"edit{n}": (n // 2, 5) for n in range(108)}
    outcomes = pd.concat(counted(100, 40, f"m{seed}", seed, **edits) for seed in range(4))
    screen = printed(outcomes, tmp_path)
    assert len(screen.splitlines()) <= 55
    assert "the 8 largest of 108 effects" in screen


def test_after_a_failed_check_everything_says_so(tmp_path):
    outcomes = pd.concat(counted(300, 100, model, seed, fmt_a=(9, 9), edit=(60, 9)) for seed, model in enumerate("ab"))
    fit = rb.fit(pd.concat([outcomes, outcomes.head(5).assign(model="lost", correct=np.nan)]), tmp_path)
    for path in (*tmp_path.glob("tables/*.tex"), tmp_path / "methods.md"):
        assert "CHECK FAILED" in path.read_text("utf-8"), path
    assert set(pd.read_csv(tmp_path / "estimates.csv")["failed_checks"]) == {"lost_evidence"}
    for name in available_figures(fit):
        assert "CHECK FAILED" in [text.get_text() for text in rb.plot(fit, name).findobj(Text)], name
    commands = [
        ["compare"],
        ["explain"],
        ["plot", "forest", "--format", "png"],
        ["sensitivity", "--variants", "prior power 0.8"],
        ["plan", "--effect", 0.05, "--out", tmp_path / "plan"],
    ]
    for name, *options in commands:
        done = run(name, tmp_path, *options)
        assert (done.exit_code, "A check failed (lost_evidence)" in done.stderr) == (3, True), name


@pytest.mark.parametrize("measure", [None, "recovery", "beyond_new_format"])
def test_the_forest_is_sorted_and_shows_the_estimates(example, measure):
    axes = rb.plot(example, "forest", measure=measure).axes[0]
    names = [label.get_text() for label in axes.get_yticklabels()]
    expected = [100 * row(example, name, measure or "net_beyond_format")["mean"] for name in names]
    assert np.nanmax(
        [line.get_xdata() for line in axes.lines if line.get_marker() in "ovD^s"], axis=0
    ) == pytest.approx(expected)
    assert expected == sorted(expected, reverse=measure == "beyond_new_format")


def test_a_measure_is_refused_where_it_would_be_ignored(example):
    with pytest.raises(rb.InputError, match="own measures"):
        rb.plot(example, "masking", measure="recovery")


def test_the_masking_figure_has_ticks_on_both_sides():
    axes = rb.plot(rb.report(counted(900, 100, edit=(500, 5))), "masking").axes[0]
    ticks = [tick for tick in axes.get_xticks() if axes.get_xlim()[0] <= tick <= axes.get_xlim()[1]]
    assert min(ticks) < 0 < max(ticks)


def test_ranks_by_the_headline_say_that_they_follow_accuracy(example_folder):
    assert "largely follow accuracy" in " ".join(run("compare", example_folder).stdout.split())


def test_drift_has_no_table_of_accuracy_however_many_models(tmp_path):
    rb.report(rb.simulate("drift", models=7, benchmarks=1, items=10).outcomes, tmp_path, outcome="rouge_l")
    assert {path.stem for path in (tmp_path / "tables").iterdir()} & {"effects", "accuracy"} == {"effects"}
