"""A study and its results on the terminal."""

from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL
from refcal_bayes.reporting.console import say, show_list, show_tables
from refcal_bayes.reporting.design_tables import design_tables
from refcal_bayes.reporting.findings import design_lines, masking_sentences
from refcal_bayes.reporting.tables import Lookup, effects_table, interval_note
from refcal_bayes.results.report import Report


def show_design(study: Study, stderr: bool = False) -> None:
    show_list(design_lines(study), stderr)


def show_result(result: Report) -> None:
    lookup, models = Lookup(result), result.study.models
    show_tables((effects_table(lookup, model) for model in [*models, *[ALL] * (len(models) > 1)]), notes=False)
    say(interval_note(result), "dim")
    say("".join(f"{sentence}\n" for sentence in masking_sentences(result)))
    show_tables(design_tables(lookup).values())
    checks = result.checks
    counts = checks["status"].value_counts()
    say(
        "Checks: "
        + ", ".join(
            f"{counts[status]} {status}" for status in ("fail", "warn", "pass", "unavailable") if status in counts
        ),
        "bold",
    )
    show_list((row["status"], row["detail"]) for row in checks[checks["status"] != "unavailable"].to_dict("records"))
