"""Evidence that never reached the estimates. No other check can speak for it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from refcal_bayes.checks.check import Check
from refcal_bayes.errors import listed
from refcal_bayes.outcomes.design import RANDOM
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import BASELINE, CHANGE, PERTURBATION, number_groups, pair_key

_OPTIONS = {"model": "--models", "benchmark": "--benchmarks", "condition": "--without"}
# From the largest part to the smallest. A part is named only if no larger one holds it.
_PARTS = (["model"], ["benchmark"], ["condition"], ["model", "benchmark"], ["model", "benchmark", "condition"])


def lost_evidence(study: Study) -> Check:
    if causes := [*_causes(_calls(study), study.design.missing == RANDOM), *_unfinished_changes(study)]:
        return Check("lost_evidence", "fail", " ".join(causes))
    return Check(
        "lost_evidence", "pass", "Every model, benchmark and condition has verdicts that pair with a baseline."
    )


def _unfinished_changes(study: Study) -> Iterator[str]:
    """A new version whose job for one benchmark crashed leaves no rows there, and would be judged on the rest."""
    if study.design.tested != CHANGE:
        return
    for condition in np.flatnonzero(study.design.in_family(PERTURBATION)):
        was_run = study.was_run[:, condition]
        if (is_lacking := np.isin(study.cell_model, study.cell_model[was_run]) & ~was_run).any():
            strata = listed(study.strata["name"].iloc[study.cell_stratum[is_lacking]].unique())
            yield (
                f"The change {listed([study.design.conditions[condition]])} has no verdicts on {strata}, where its "
                "baseline has. Run those calls, or choose the others with --benchmarks."
            )


def _calls(study: Study) -> pd.DataFrame:
    """For each model, benchmark and condition, whether any call was sent, scored and paired.

    A missing call that is counted as wrong is no evidence that its model ever answered.
    """
    table = study.table
    is_real = table["value"].notna() & (table.get("counted_wrong", 0) == 0)
    is_baseline = table["family"] == BASELINE
    has_baseline = (is_real & is_baseline).groupby(number_groups(table, pair_key(table))[0]).transform("any")
    marks = {"sent": ~is_baseline, "scored": is_real & ~is_baseline, "answered": is_real}
    marks["paired"] = marks["scored"] & (has_baseline | (not study.design.has_baseline))
    return table[list(_OPTIONS)].assign(**marks).groupby(list(_OPTIONS), observed=True).any().reset_index()


def _causes(calls: pd.DataFrame, is_random: bool) -> Iterator[str]:
    for part in _PARTS:
        found = calls.groupby(part, observed=True)[["sent", "scored", "answered", "paired"]].transform("any")
        is_unpaired = found["scored"] & ~found["paired"]
        is_empty = (found["sent"] & ~found["scored"]) | ~found["answered"]
        if len(part) > 1:  # calls that one prompt lacks are for the check of missing calls, which can bound them
            is_empty = ~found["answered"] & ("condition" not in part) & (not is_random)
        for is_lost, cause, mend in (
            (is_empty, "has no verdicts to compare", "Run those calls again"),
            (is_unpaired, "pairs with no baseline verdict", "Check that the baseline was scored, under the same ids"),
        ):
            if is_lost.any():
                names = calls.loc[is_lost, part].drop_duplicates().astype(str).agg(" / ".join, axis=1)
                options = " or ".join(_OPTIONS[column] for column in part)
                yield f"The {' / '.join(part)} {listed(names)} {cause}. {mend}, or leave it out with {options}."
        calls = calls[~(is_empty | is_unpaired)]
