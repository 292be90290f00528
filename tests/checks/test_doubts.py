"""A credible doubt fails if it turns a reading, and warns if it does not. Each has an option that settles it."""

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, counted, needs_shared, row, status, table
from scipy import stats

import refcal_bayes as rb
from refcal_bayes.checks.missing import _chance_of_so_many

SOUND = {"fmt_a": (40, 40), "fmt_b": (44, 38)}
PLAIN = counted(1000, 400, **SOUND, edit=(42, 40))


def detail(result, check):
    return result.checks.set_index("check")["detail"][check]


def lacking(outcomes, condition, share, absent=False):
    is_lost = outcomes["condition"].str.fullmatch(condition) & (np.random.default_rng(0).random(len(outcomes)) < share)
    return outcomes[~is_lost] if absent else outcomes.assign(correct=outcomes["correct"].mask(is_lost))


@pytest.mark.parametrize("job", [rb.report, rb.fit])
@pytest.mark.parametrize("broken", [(500, 40), (10, 380)], ids=["costs", "leaks the answer"])
def test_a_broken_format_fails_until_it_is_settled(job, broken):
    outcomes = counted(1000, 400, **SOUND, fmt_bad=broken, edit=(110, 40) if broken[0] > 100 else (42, 40))
    result = job(outcomes)
    assert result.failed_checks == ["formats_harmless"]
    assert "--family 'fmt_bad=perturbation'" in detail(result, "formats_harmless")
    assert "fmt_a" not in detail(result, "formats_harmless")
    assert rb.report(outcomes, families={"fmt_bad": "perturbation"}).passed
    assert rb.report(outcomes, harmless=["fmt_bad"]).passed


@pytest.mark.parametrize(
    ("formats", "edit", "expected"),
    [
        (SOUND | {"fmt_bad": (300, 40)}, (800, 40), "warn"),
        (SOUND | {"fmt_guess": (380, 380)}, (130, 130), "fail"),
        ({"fmt_only": (400, 40)}, (110, 40), "fail"),
        ({"fmt_a": (400, 40), "fmt_b": (410, 40), "fmt_c": (390, 40)}, (110, 40), "fail"),
        ({"fmt_a": (100, 30), "fmt_b": (110, 30), "fmt_c": (95, 30)}, (110, 40), "pass"),
        ({"fmt_a": (25, 40), "fmt_b": (40, 40), "fmt_c": (70, 40)}, (70, 40), "pass"),
    ],
    ids=["turns nothing", "guesses", "the only one", "all broken", "a common cost", "mildly differing"],
)
def test_which_formats_are_doubted(formats, edit, expected):
    assert status(rb.report(counted(1000, 400, **formats, edit=edit)), "formats_harmless") == expected


def test_a_format_that_breaks_one_model_is_found():
    outcomes = pd.concat(
        counted(1000, 400, f"m{n}", n, **SOUND, fmt_c=(400 if n == 0 else 40, 40), edit=(110, 40)) for n in range(10)
    )
    result = rb.report(outcomes)
    assert status(result, "formats_harmless") == "fail"
    assert "'fmt_c' for 'm0'" in detail(result, "formats_harmless")


@pytest.mark.parametrize("absent", [False, True])
def test_refusals_fail_until_the_user_says_what_they_are(absent, tmp_path):
    outcomes = lacking(PLAIN, "edit", 0.045, absent)
    report = rb.report(outcomes)
    assert report.failed_checks == ["missing_calls"]
    assert "--missing wrong" in detail(report, "missing_calls")
    assert rb.report(outcomes, sampled=True).passed == absent

    wide = outcomes.pivot(index="item_id", columns="condition", values="correct").fillna(0).mean()
    as_wrong = wide["edit"] - wide[list(SOUND)].mean()
    bound = report.missing_calls.query("condition == 'edit' and measure == 'net_beyond_format'").iloc[0]
    assert bound["if_wrong"] == pytest.approx(as_wrong)
    assert bound["absent" if absent else "empty"] == 1400 - outcomes.query("condition == 'edit'")["correct"].count()
    declared = rb.report(outcomes, missing="wrong")
    assert declared.passed
    assert row(declared, "edit", "net_beyond_format")["observed"] == pytest.approx(as_wrong)

    rb.fit(outcomes, tmp_path, missing="random")
    assert status(rb.load(tmp_path, rope=0.02), "missing_calls") == "pass"


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        (lacking(PLAIN, ".*", 0.05), "pass"),
        (lacking(counted(1000, 400, **SOUND, edit=(300, 40)), "edit", 0.045), "warn"),
        (lacking(counted(1000, 400, fmt_a=(40, 40), **{f"e{n}": (42, 40) for n in range(9)}), "e.", 0.06), "fail"),
        (lacking(counted(1000, 400, edit=(42, 40)), "baseline", 0.1, absent=True), "fail"),
        (lacking(counted(1000, 400, repeat_1=(40, 40), edit=(42, 40)), "repeat_1", 0.5, absent=True), "pass"),
        (PLAIN[(PLAIN["condition"] != "edit") | (np.arange(len(PLAIN)) % 1400 < 1100)], "pass"),
    ],
    ids=["at random", "turns nothing", "every edit", "the baseline", "half the repeats", "few wrong items asked"],
)
def test_which_missing_calls_are_doubted(outcomes, expected):
    assert status(rb.report(outcomes), "missing_calls") == expected


@pytest.mark.parametrize("counts", [(9, 200, 0, 800), (30, 500, 40, 1500), (5, 10, 3, 30)])
def test_the_test_of_missing_calls_is_just_above_fishers(counts):
    missing, calls, other_missing, other_calls = counts
    cells = [[missing, calls - missing], [other_missing, other_calls - other_missing]]
    exact = stats.fisher_exact(cells, alternative="greater").pvalue
    assert exact * (1 - 1e-9) <= _chance_of_so_many(*counts) <= 1.1 * exact


def test_a_column_that_groups_the_effects_fails_only_if_it_turns_a_reading():
    number = PLAIN["item_id"].str[1:].astype(int)
    grouped = PLAIN.assign(template=number // 20, gold=number % 4, length=number % 37)
    assert status(rb.report(grouped), "unnamed_clusters") == "pass"

    def with_wrecked(templates):
        is_wrecked = (grouped["condition"] == "edit") & (grouped["template"] < templates)
        return grouped.assign(correct=grouped["correct"].mask(is_wrecked, 0))

    report = rb.report(with_wrecked(2))
    assert report.failed_checks == ["unnamed_clusters"]
    assert "--cluster template" in detail(report, "unnamed_clusters")
    assert status(rb.report(with_wrecked(30)), "unnamed_clusters") == "warn"
    assert all(rb.report(with_wrecked(2), cluster=name).passed for name in ("template", "none"))


@pytest.mark.parametrize(
    ("lost", "message", "options"),
    [
        (table("new", baseline="....", edit="...."), "model 'new' has no verdicts", {"models": ["m"]}),
        (table("new", baseline="1101", edit="...."), "model 'new' has no verdicts", {"models": ["m"]}),
        (table("new", baseline="....", edit="1011"), "model 'new' pairs with no", {"models": ["m"]}),
        (table(other="...."), "condition 'other' has no verdicts", {"without": ["other"]}),
        (table(other="    1011"), "condition 'other' pairs with no", {"without": ["other"]}),
    ],
)
def test_lost_evidence_fails_until_it_is_left_out(lost, message, options):
    outcomes = pd.concat([table(baseline="1101", edit="0101"), lost])
    assert message in detail(rb.report(outcomes), "lost_evidence")
    assert rb.report(outcomes).failed_checks == ["lost_evidence"]
    assert rb.report(outcomes, **options).passed


@pytest.mark.parametrize("missing", [None, "wrong"])
@pytest.mark.parametrize(
    ("lost", "message"),
    [
        (table("m", "y", baseline="1101    ", edit="    0001"), "benchmark 'y' pairs with no"),
        (table("n", baseline="....", edit="...."), "model 'n' has no verdicts"),
        (table("n", baseline="1101", fmt_a="1101", edit="    0001"), "condition 'n / b / edit' pairs with no"),
        (
            pd.concat([table("m", "y", baseline="..", edit=".."), table("n", "y", baseline="10", edit="11")]),
            "benchmark 'm / y' has no verdicts",
        ),
    ],
)
def test_any_part_that_is_lost_fails_even_if_missing_calls_count_as_wrong(lost, message, missing):
    report = rb.report(pd.concat([table(baseline="1101", edit="0101"), lost]), missing=missing)
    assert (status(report, "lost_evidence"), message in detail(report, "lost_evidence")) == ("fail", True)


@pytest.mark.parametrize("formats", [{"fmt_a": (30, 0), "fmt_b": (420, 0), "fmt_c": (450, 0)}, {"fmt_a": (600, 0)}])
def test_broken_formats_are_found_where_only_right_answers_were_asked(formats):
    outcomes = counted(1000, 400, repeat_1=(30, 0), **formats, edit=(120, 0))
    is_asked = (outcomes["condition"] == "baseline") | (np.arange(len(outcomes)) % 1400 < 1000)
    assert rb.report(outcomes[is_asked]).failed_checks == ["formats_harmless"]
    assert rb.report(outcomes[np.arange(len(outcomes)) % 1400 < 1000]).failed_checks == ["formats_harmless"]


def test_only_the_gaps_that_are_not_the_design_are_missing():
    item, is_edit = np.arange(len(PLAIN)) % 1400, PLAIN["condition"] == "edit"
    is_baseline = PLAIN["condition"] == "baseline"

    def missing(outcomes):
        return rb.read_outcomes(outcomes, missing="wrong").counted_wrong

    assert missing(PLAIN[(is_baseline | (item < 1080)) & ~(is_edit & (item == 0))]) == 1
    assert missing(PLAIN.assign(correct=PLAIN["correct"].where(is_baseline | (item < 1000)))) == 0
    assert missing(PLAIN[~is_edit | (item >= 200)]) == 200
    runs = pd.concat(PLAIN[~is_edit | (item % 10 != run)].assign(run=run) for run in range(3))
    assert missing(runs) == 420
    assert rb.report(runs).failed_checks == ["missing_calls"]


@needs_shared
def test_the_two_inverted_judge_prompts_are_named():
    families = {"human*": "format", "LLM*": "perturbation"}
    report = rb.report(SHARED / "outcomes" / "judge-prompts.csv.gz", baseline="human-0", families=families)
    assert status(report, "formats_harmless") == "fail"
    named = {
        name for name in report.study.design.names_in("format") if f"'{name}'" in detail(report, "formats_harmless")
    }
    assert named == {"human-10", "human-14"}
