"""No guess changes what is estimated. An ambiguous table gets a question whose answers are safe."""

import numpy as np
import pandas as pd
import pytest
from helpers import counted, row, run, table, tracked

import refcal_bayes as rb
from refcal_bayes.outcomes import reading
from refcal_bayes.studies.variants import Variant

BASE = {"baseline": "1" * 40, "fmt_a": "1" * 40}
STOPS = table("early", **BASE, t_1="0" * 10 + "1" * 30, t_2=" " * 10 + "0" * 6 + "1" * 24)
GOES_ON = table("whole", **BASE, t_1="0" * 10 + "1" * 30, t_2="1" * 36 + "0" * 4)
BOTH = tracked(pd.concat([STOPS, GOES_ON], ignore_index=True))


def last_steps(report):
    rows = report.dose_response.query("dose == 2 and benchmark == '(all)' and measure.str.contains('fail')")
    return {(model, measure): value for model, measure, value in rows[["model", "measure", "observed"]].to_numpy()}


def test_one_models_stopping_is_asked_about_and_leaves_the_others_alone():
    with pytest.raises(rb.InputError, match="--stops t:early,"):
        rb.report(BOTH)
    for stops in (["t:early"], ["all:early"]):
        assert last_steps(rb.report(BOTH, stops=stops)) == pytest.approx(
            dict.fromkeys([("early", "failed_by_step"), ("(all)", "failed_by_step")], 16 / 40)
            | dict.fromkeys([("whole", "new_failure"), ("(all)", "new_failure")], 4 / 40)
        )
    assert last_steps(rb.report(BOTH, stops="none"))["early", "new_failure"] == pytest.approx(6 / 30)
    assert last_steps(rb.report(BOTH, stops="t"))["whole", "failed_by_step"] == pytest.approx(14 / 40)
    with pytest.raises(rb.InputError, match="--stops t,"):
        rb.report(BOTH, stops=["t:whole"])
    with pytest.raises(rb.InputError, match="Did you mean 't:early'"):
        rb.report(BOTH, stops=["t:erly"])


@pytest.mark.parametrize(("items", "is_refused"), [(19, False), (20, True)])
def test_the_chance_of_looking_stopped_is_exact(items, is_refused):
    """The three that end are the three that failed, in one of C(19, 3) = 969 or C(20, 3) = 1140 ways."""
    outcomes = tracked(table(baseline="1" * items, t_1="000".ljust(items, "1"), t_2="   ".ljust(items, "1")))
    if is_refused:
        with pytest.raises(rb.InputError, match="--stops t,"):
            rb.read_outcomes(outcomes)
    else:
        assert not rb.read_outcomes(outcomes).design.tracks[0].stops


def test_a_track_that_stops_keeps_its_early_steps_and_their_order():
    outcomes = tracked(STOPS)
    assert len(rb.read_outcomes(outcomes, stops="t", without=["t_2"]).design.tracks[0].steps) == 1
    with pytest.raises(rb.InputError, match="'t_1' cannot be left out"):
        rb.read_outcomes(outcomes, stops="t", without=["t_1"])
    with pytest.raises(rb.InputError, match="--column dose=step"):
        rb.read_outcomes(outcomes.assign(dose=1 / outcomes["dose"]), stops="t")


def test_a_stop_is_stored_and_holds_in_refits(tmp_path):
    rb.fit(tracked(STOPS), tmp_path, stops="t", spec=rb.load_spec(chains=2, draws=100, retries=0, resamples=100))
    fit = rb.load(tmp_path)
    refitted = Variant("same", "prior").refit(fit).run()
    assert fit.study.design.tracks[0].stops
    assert "(t track)" not in set(refitted["condition"])


def test_only_a_number_makes_a_repeat():
    outcomes = table(baseline="11", repeat_2="11", repeat_twice="00").drop(columns="family")
    with pytest.raises(rb.InputError, match="'repeat_twice' does not tell"):
        rb.read_outcomes(outcomes)
    assert rb.read_outcomes(outcomes, families={"*": "perturbation"}).design.names_in("repeat") == ["repeat_2"]


def wide(**more):
    calls = counted(60, 40, fmt_a=(5, 5), reworded=(12, 4))
    return calls.pivot_table("correct", "item_id", "condition").reset_index().assign(**more)


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("true_label", wide()["baseline"], "Its name"),
        ("temperature", np.arange(100) % 2, "Its name"),
        ("reviewed", 1, "same for every item"),
        ("long", np.arange(100) // 2 % 2, "does not follow the baseline"),
    ],
)
def test_a_wide_column_that_may_be_no_condition_is_asked_about(name, values, cause):
    outcomes, rest = wide(**{name: values}), {"*": "perturbation"}
    with pytest.raises(rb.InputError, match=f"is the column '{name}' a condition.*{cause}"):
        rb.read_outcomes(outcomes, families=rest)
    assert rb.read_outcomes(outcomes, families=rest, without=[name]).design.conditions == ("fmt_a", "reworded")
    assert name in rb.read_outcomes(outcomes, families=rest | {name: "perturbation"}).design.conditions


def test_a_flag_beside_a_condition_is_asked_about():
    outcomes = wide(fmt_a_truncated=0).drop(columns="reworded")
    with pytest.raises(rb.InputError, match="about the calls of fmt_a"):
        rb.read_outcomes(outcomes)
    assert rb.read_outcomes(outcomes, without=["fmt_a_truncated"]).design.conditions == ("fmt_a",)


def test_a_summary_row_is_not_to_be_taken_for_a_score():
    with pytest.raises(rb.InputError, match=r"sums up the others, so remove it\.$"):
        rb.read_outcomes(pd.DataFrame({"item_id": [1, 2, "Mean"], "baseline": 1, "typos_k3": [1, 0, 0.5]}))


def test_an_outage_that_was_marked_wrong_is_asked_about():
    outcomes = table(baseline="111", typos_k3="100").assign(error=[*[""] * 4, "AssertionError", "Rate limit reached"])
    with pytest.raises(rb.InputError, match=r"1 calls are marked wrong.*'Rate limit reached'"):
        rb.report(outcomes)
    rates = [
        row(rb.report(outcomes, missing=kind), "typos_k3", "new_failure")["observed"] for kind in ("random", "wrong")
    ]
    assert rates == pytest.approx([1 / 2, 2 / 3])


def test_constant_settings_are_no_conditions(caplog):
    study = rb.read_outcomes(wide(top_p=0.9, frequency_penalty=0), families={"reworded": "perturbation"})
    assert (study.design.conditions, caplog.text.count("is a setting")) == (("fmt_a", "reworded"), 2)


def test_difficulty_is_an_arm_only_when_asked():
    outcomes = table(baseline="1111", typos_k3="0011").assign(difficulty=list("eeehhheh"))
    assert row(rb.report(outcomes), "typos_k3", "new_failure")[["observed", "n"]].tolist() == [0.5, 4]
    assert rb.read_outcomes(outcomes, factors=["difficulty"]).unpaired == 2


def test_a_scores_name_does_not_choose_its_model():
    scores = table(baseline="1111", typos_k3="1111").assign(overlap=[1, 1, 1, 1, 0.5, 0.25, 1, 0.25])
    for outcomes in (scores, scores[4:]):
        with pytest.raises(rb.InputError, match="--outcome-kind similarity"):
            rb.report(outcomes, outcome="overlap")
        declared = rb.report(outcomes, outcome="overlap", outcome_kind="similarity")
        named = rb.report(outcomes.rename(columns={"overlap": "bleu"}), outcome="bleu")
        assert declared.estimates.equals(named.estimates)
    graded = rb.report(scores.rename(columns={"overlap": "bleu"}), outcome="bleu", outcome_kind="graded")
    assert row(graded, "typos_k3", "loss")["observed"] == 0.5


def test_an_assumed_kind_is_said(tmp_path):
    table(baseline="11", typos_k3="11").assign(judge=[0.9, 0.4, 0.5, 0.4]).to_csv(tmp_path / "t.csv")
    assert "assumed to be" in run("report", tmp_path / "t.csv", "--outcome", "judge", "-o", tmp_path / "out").stdout


@pytest.mark.parametrize(
    ("columns", "advice"),
    [
        ({"llm": list("ab")}, ["--column model=llm"]),
        ({"topic": [f"t{n}" for n in range(30)]}, ["--column benchmark=topic"]),
        ({"engine": list("aabb"), "task": list("xyxy")}, ["--column model=engine", "--column benchmark=task"]),
        ({"size": [7, 70], "seconds": [0.5, 0.7], "model_id": list("ab")}, ["--column model=model_id"]),
        ({"who": list("ab")}, ["--column model=who", "--column benchmark=who", "--factors who"]),
    ],
)
def test_advice_on_copies_names_the_model_or_the_benchmark_first(columns, advice):
    calls = table(baseline="10", typos_k3="00").drop(columns=["model", "benchmark"])
    with pytest.raises(rb.InputError) as raised:
        rb.read_outcomes(calls.merge(pd.DataFrame(columns), how="cross"))
    assert all(option in str(raised.value) for option in advice)
    assert "run=" not in str(raised.value)
    assert str(raised.value).count("tells them apart") == len(advice) or "who" in columns


def test_calls_that_disagree_are_not_to_be_removed():
    with pytest.raises(rb.InputError, match="verdicts differ") as raised:
        rb.read_outcomes(pd.concat([table(baseline="10"), table(baseline="11")]))
    assert "remove" not in str(raised.value).lower()


def test_no_option_is_ignored():
    study = rb.read_outcomes(outcomes := table(baseline="10", edit="00").assign(f1=0.5, note=""))
    assert rb.read_outcomes(study, outcome="correct") is study
    for source, options in [
        (study, {"outcome": "f1"}),
        (rb.read_outcomes(outcomes, outcome="f1"), {"outcome": "correct"}),
        (outcomes, {"outcome": "f1", "columns": {"correct": "applied"}}),
        (outcomes, {"baseline": "edit", "families": {"edit": "format"}}),
        (outcomes, {"factors": ["note"]}),
        (outcomes, {"stops": ["t"]}),
    ]:
        with pytest.raises(rb.InputError, match=r"too late|Give one of them|is empty|has none"):
            rb.report(source, **options)


@pytest.mark.parametrize("start", range(0, 100, 25))
def test_the_limit_on_a_line_holds_wherever_it_starts(tmp_path, monkeypatch, start):
    monkeypatch.setattr(reading, "MOST_LINE_BYTES", 100)
    (path := tmp_path / "t.csv").write_text("\n" * start + "x" * 100 + "\n")
    assert reading.bytes_of(path)
    path.write_text("\n" * start + "x" * 101 + "\n")
    with pytest.raises(rb.InputError, match="has a line of more than"):
        reading.bytes_of(path)
