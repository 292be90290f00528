"""Repeated trials, as a table and a sentence."""

from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL
from refcal_bayes.outcomes.units import POINTS
from refcal_bayes.reporting.console import TextTable
from refcal_bayes.reporting.lookup import Lookup
from refcal_bayes.reporting.wording import condition_name, points, with_interval

_LIMITS = ["mean", "lower", "upper"]


def _verb(study: Study) -> str:
    return f"are “{study.outcome.event}”" if study.outcome.event else "pass"


def trials_table(lookup: Lookup) -> TextTable:
    result, rows = lookup.result, []
    for every, some in zip(
        *(table.to_dict("records") for table in (result.consistency, result.consistency_any)), strict=True
    ):
        if every["benchmark"] == ALL and every["model"] != ALL:
            cells = [(with_interval([row[name] for name in _LIMITS]), points(row["observed"])) for row in (every, some)]
            rows.append([every["model"], condition_name(every["condition"]), str(every["k"]), *cells[0], *cells[1]])
    header = ["Model", "Condition", "k", "All of k", "Observed", "Any of k", "Observed"]
    note = "In percent, with 95% intervals. Repeats count as runs of the baseline."
    return TextTable(f"The chance that k runs on an item {_verb(lookup.study)}", header, rows, range(2, 7), note)


def trial_sentences(lookup: Lookup) -> list[str]:
    study, result = lookup.study, lookup.result
    if result.consistency.empty:
        return []
    place = [ALL, ALL, study.design.baseline]
    is_pooled = (result.consistency[["model", "benchmark", "condition"]] == place).all(axis=1)
    if not is_pooled.any():
        return []
    every, some = (table[is_pooled].iloc[-1] for table in (result.consistency, result.consistency_any))
    return [
        f"At baseline, the chance that all of {every['k']} runs on an item {_verb(study)} is "
        f"{POINTS.level(list(every[_LIMITS]))}, and the chance that any do is {POINTS.level(list(some[_LIMITS]))}."
    ]
