"""What is wrong with the verdicts or scores of a table."""

from collections.abc import Iterator

from refcal_bayes.errors import listed
from refcal_bayes.outcomes.faults import ONE_OR_ZERO, Faults
from refcal_bayes.outcomes.outcome import Outcome
from refcal_bayes.outcomes.table import BASELINE, is_of_prompts, pair_key

_SUMMARY = r"mean|average|avg|total|sum|accuracy|overall"


def value_faults(faults: Faults, outcome: Outcome, column: str) -> list[str]:
    """`column` is the outcome's name in the user's table."""
    return [*_out_of_range(faults, outcome, column), *_of_baselines(faults, outcome, column)]


def _out_of_range(faults: Faults, outcome: Outcome, column: str) -> Iterator[str]:
    values = faults.table["value"]
    may_be_percentages = column != "correct" and (values > 1).any()
    if outcome.is_rating:
        is_valid = values.between(*outcome.scale)
        advice = "The scale runs from {:g} to {:g}. Leave a call without a rating empty.".format(*outcome.scale)
    elif not outcome.is_binary or may_be_percentages:
        is_valid = values.between(0, 1) & (values.isin([0, 1]) | (not outcome.is_binary))
        advice = "Write scores from 0 to 1, so divide percentages by 100. For ratings, pass --scale LOW-HIGH."
    else:
        is_valid = values.isin([0, 1])
        advice = ONE_OR_ZERO
        if values.between(0, 1, "neither").any():
            advice += " For scores, pass --outcome-kind graded, or similarity."
    rows = faults.text[~is_valid & values.notna()]
    if len(rows):
        if rows["item_id"].str.fullmatch(_SUMMARY, case=False).all():
            advice = "This row sums up the others, so remove it."
        found = f"found {listed(rows['correct'].unique())} under {listed(rows['condition'].unique(), 3)}"
        yield faults.fault(rows, column, f"{found}. {advice}")


def _of_baselines(faults: Faults, outcome: Outcome, column: str) -> Iterator[str]:
    named = faults.named
    rows = named[named["family"] == BASELINE]
    if rows["condition"].nunique() > 1:  # a fault of the labels, which must be mended first
        return
    first_runs = rows.dropna(subset="value").sort_values("run").drop_duplicates(pair_key(rows))
    if not outcome.has_accuracy:
        if len(imperfect := first_runs[first_runs["value"] != 1]):
            yield faults.fault(
                imperfect,
                column,
                "this is a similarity to the baseline's response, so the baseline's own must be 1. "
                "If it is a score against a gold answer, pass --outcome-kind graded.",
            )
        elif faults.table["value"].isna().all():
            yield f"Column `{column}`: no call has a score."
    elif outcome.is_assumed and not outcome.is_binary and not is_of_prompts(named) and first_runs["value"].eq(1).all():
        yield (
            f"Column `{column}`: the baselines' scores are all 1 or absent. If it is a similarity to the "
            "baseline's response, pass --outcome-kind similarity. If it is a score against a gold answer, pass "
            "--outcome-kind graded."
        )
    elif len(rows) and first_runs.empty:
        yield faults.fault(rows, column, "no baseline call has a verdict. Score them.")
