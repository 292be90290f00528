import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, needs_shared, row, table
from hypothesis import given
from hypothesis import strategies as st

import refcal_bayes as rb

WORKED = table(
    baseline="1111111100",
    repeat_1="0111111100",
    fmt_a="0011111110",
    fmt_b="0111011100",
    fmt_c="0000111111",
    edit="0000001110",
)


@pytest.mark.parametrize(
    ("condition", "measure", "value", "n"),
    [
        ("baseline", "accuracy", 8 / 10, 10),
        ("edit", "accuracy", 3 / 10, 10),
        ("edit", "new_failure", 6 / 8, 8),
        ("edit", "recovery", 1 / 2, 2),
        ("edit", "net_change", -5 / 10, 10),
        ("edit", "masked_share", 1 / 6, 6),
        ("edit", "beyond_repeat", 5 / 8, 8),
        ("edit", "beyond_format", 6 / 8 - 1 / 3, 8),
        ("edit", "attributable_share", (6 / 8 - 1 / 3) / (6 / 8), 6),
        ("(format)", "new_failure", 1 / 3, 24),
        ("(format)", "beyond_repeat", 1 / 3 - 1 / 8, 24),
    ],
)
def test_a_table_worked_by_hand(condition, measure, value, n):
    estimate = row(rb.report(WORKED), condition, measure)
    assert (estimate["observed"], estimate["n"]) == (pytest.approx(value), n)


def test_differences_are_taken_within_cells():
    """The edit matches the format wherever both were run. Pooling first would credit it with fewer failures."""
    quiet = table("m", "quiet", baseline="1111", fmt_a="1111", edit="1111")
    noisy = table("m", "noisy", baseline="1111", fmt_a="0011", edit="0  1")
    no_format = table("m", "other", baseline="1111", edit="0000")
    estimate = row(rb.report(pd.concat([quiet, noisy, no_format])), "edit", "beyond_format")
    assert (estimate["observed"], estimate["n"]) == (0, 6)


def test_an_unedited_item_adds_nothing():
    outcomes = table(baseline="11111111", fmt_a="01110011", edit="0001TTTF")
    whole, edited = rb.report(outcomes), rb.report(outcomes, applied_only=True)
    assert row(whole, "edit", "new_failure")["observed"] == 4 / 8
    assert row(whole, "edit", "applied_share")["observed"] == 1 / 2
    assert row(whole, "edit", "beyond_format")["observed"] == (3 / 4 - 1 / 4) / 2
    assert row(whole, "edit", "beyond_format_applied")["observed"] == 3 / 4 - 1 / 4
    assert row(edited, "edit", "beyond_format")["observed"] == 3 / 4 - 1 / 4
    assert row(edited, "edit", "new_failure")["n"] == 4


def test_applied_only_holds_a_full_edit_against_all_items_of_a_partial_format():
    result = rb.report(table(baseline="1111", fmt_a="00TT", edit="0011"), applied_only=True)
    assert row(result, "edit", "beyond_format")["observed"] == 0


def test_the_reference_falls_back_to_repeats_and_then_to_nothing():
    repeats = rb.report(WORKED[WORKED["family"] != "format"])
    assert row(repeats, "edit", "attributable_share")["observed"] == pytest.approx(5 / 6)
    assert "beyond_format" not in set(repeats.estimates["measure"])
    neither = rb.report(WORKED[WORKED["family"].isin(["baseline", "perturbation"])])
    assert not neither.estimates["measure"].str.contains("beyond|attributable").any()


def test_a_measure_without_a_denominator_is_empty_and_the_masked_share_is_capped():
    assert np.isnan(row(rb.report(table(baseline="00", edit="01")), "edit", "new_failure")["observed"])
    assert row(rb.report(table(baseline="100", edit="011")), "edit", "masked_share")["observed"] == 1


def test_fully_masked_needs_failures_and_as_many_recoveries():
    result = rb.report(table(baseline="1100", repeat_1="1110", fmt_a="0100", fmt_b="1101", one="0110", two="0010"))
    assert result.masking.to_dict("records") == [{"comparisons": 4, "observed": 2}]


def test_domains_pool_across_and_split_within_benchmarks():
    first = table("m", "a", baseline="1111", edit="0011").assign(domain=["x", "x", "x", "y"] * 2)
    second = table("m", "b", baseline="11", edit="01").assign(domain="x")
    result = rb.report(pd.concat([first, second]))
    levels = result.estimates_by_level.query("model == '(all)' and measure == 'new_failure'")
    assert dict(zip(levels["level"], levels["observed"], strict=True)) == {"x": 3 / 5, "y": 0}
    assert row(result, "edit", "new_failure", "m", "a")["observed"] == 1 / 2


@given(st.lists(st.lists(st.text("01. ", min_size=6, max_size=6), min_size=3, max_size=3), min_size=4, max_size=4))
def test_pooled_rates_weight_each_answer_alike(cells):
    outcomes = pd.concat(
        table(f"m{index % 2}", f"b{index // 2}", baseline="1" + base, fmt_a="1" + fmt, edit="0" + edit)
        for index, (base, fmt, edit) in enumerate(cells)
    )
    wide = outcomes.pivot(index=["model", "benchmark", "item_id"], columns="condition", values="correct")
    result = rb.report(outcomes, resamples=100)
    assert not result.estimates.duplicated(["model", "benchmark", "condition", "measure"]).any()
    right = wide[wide["baseline"] == 1]
    assert row(result, "edit", "new_failure")["observed"] == pytest.approx(1 - right["edit"].mean())
    assert row(result, "edit", "new_failure", "m1")["observed"] == pytest.approx(1 - right["edit"]["m1"].mean())
    by_cell = right.groupby(["model", "benchmark"])
    excess = np.average(by_cell["fmt_a"].mean() - by_cell["edit"].mean(), weights=by_cell["edit"].count())
    assert row(result, "edit", "beyond_format")["observed"] == pytest.approx(excess)


@needs_shared
@pytest.mark.parametrize("name", ["mmlu-case", "squad-lexsyn", "clinical-styles", "dose-typos", "stability-gpt4o"])
def test_public_tables_match_a_plain_pandas_join(name):
    path = SHARED / "outcomes" / f"{name}.csv.gz"
    calls = pd.read_csv(path)
    right = calls.query("family == 'baseline' and correct == 1")[["model", "benchmark", "item_id"]]
    expected = 1 - calls.query("family != 'baseline'").merge(right).groupby("condition")["correct"].mean()
    result = rb.report(path, resamples=100)
    for condition, rate in expected.items():
        assert row(result, condition, "new_failure")["observed"] == pytest.approx(rate)
