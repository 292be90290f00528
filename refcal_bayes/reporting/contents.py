"""The tables of a result, by the names of their LaTeX files."""

from refcal_bayes.reporting import design_tables
from refcal_bayes.reporting.console import TextTable
from refcal_bayes.reporting.effects import effects_by, effects_table
from refcal_bayes.reporting.lookup import Lookup
from refcal_bayes.reporting.prompts import prompt_tables
from refcal_bayes.reporting.tables import accuracy_table, masking_table

NAMES = (
    *("effects", "accuracy", "masking", "by_model", "by_benchmark"),
    *("spread", "groups", "quantiles", "wins", "prompts"),
    *design_tables.NAMES,
)


def result_tables(lookup: Lookup) -> dict[str, TextTable]:
    study = lookup.study
    if study.design.has_baseline:
        tables = {
            "effects": effects_table(lookup),
            "accuracy": accuracy_table(lookup),
            "masking": masking_table(lookup),
        }
    else:
        tables = prompt_tables(lookup) | {"accuracy": accuracy_table(lookup)}
    tables |= design_tables.design_tables(lookup)
    if len(study.models) > 1 and study.design.has_baseline:
        tables["by_model"] = effects_by(lookup, "model")
    if len(study.benchmarks) > 1:
        tables["by_benchmark"] = effects_by(lookup, "benchmark")
    return {name: table for name, table in tables.items() if table.rows}
