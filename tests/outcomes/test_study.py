import pandas as pd
from helpers import table

import refcal_bayes as rb
from refcal_bayes.reporting.design import design_lines


def test_calls_without_a_verdict_or_a_baseline_are_counted_and_shown():
    study = rb.read_outcomes(table(baseline="10. ", fmt_a="0.11", edit="1 1 "))
    assert (study.unscored, study.unpaired) == (2, 3)
    assert study.calls.tolist() == [[1, 1], [0, 0]]
    assert study.flips.tolist() == [[1, 0], [0, 0]]
    missing = dict(design_lines(study))["Missing"]
    assert "2 rows without a verdict" in missing
    assert "3 calls with no baseline" in missing


def test_further_baseline_runs_are_repeats_in_natural_order():
    runs = {"10": ("00", "11"), "2": ("11", "00"), "3": ("10", "01")}
    study = rb.read_outcomes(pd.concat(table(baseline=b, edit=e).assign(run=run) for run, (b, e) in runs.items()))
    assert study.design.families == ("repeat", "perturbation")
    assert study.calls.tolist() == [[2, 3], [2, 3]]
    assert study.flips.tolist() == [[1, 2], [2, 1]]


def test_prompt_hashes_tell_what_was_applied_when_nothing_else_does():
    outcomes = table(baseline="11", edit="10").drop(columns="applied").assign(prompt_hash=["a", "b", "a", "c"])
    assert rb.read_outcomes(outcomes).unedited_calls.tolist() == [[1], [0]]


def test_items_of_different_benchmarks_are_different_items():
    study = rb.read_outcomes(pd.concat([table("m", "a", baseline="1"), table("n", "b", baseline="0")]))
    assert len(study.item_ids) == 2
    assert "2 model-benchmark cells not run" in dict(design_lines(study))["Missing"]
