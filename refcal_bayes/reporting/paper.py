"""The LaTeX tables that go into the paper."""

from markupsafe import Markup

from refcal_bayes.reporting.console import TextTable
from refcal_bayes.reporting.design_tables import design_tables
from refcal_bayes.reporting.effects import effects_by, effects_table
from refcal_bayes.reporting.lookup import Lookup
from refcal_bayes.reporting.markup import render
from refcal_bayes.reporting.tables import accuracy_table, masking_table

_ROWS_A_FLOAT = 32
_WRAP_ABOVE = 16  # characters in a column of names
_CROWDED_FROM = 6  # columns


def latex_table(table: TextTable, label: str) -> str:
    names = [index for index in range(len(table.header)) if index not in table.numeric]
    wrapped = [index for index in names if any(len(row[index]) > _WRAP_ABOVE for row in table.rows)]
    room = 0.4 if len(table.header) < _CROWDED_FROM else 0.28  # of the line, for all of them
    paragraph = rf">{{\raggedright\arraybackslash}}p{{{room / max(len(wrapped), 2):.2f}\linewidth}}"
    columns = [
        "r" if index in table.numeric else paragraph if index in wrapped else "l" for index in range(len(table.header))
    ]
    parts = [table.rows[start : start + _ROWS_A_FLOAT] for start in range(0, len(table.rows), _ROWS_A_FLOAT)]
    return render("table.tex", "tex", table=table, parts=parts, columns=Markup("".join(columns)), label=Markup(label))


def latex_tables(lookup: Lookup) -> dict[str, str]:
    study = lookup.study
    tables = {"effects": effects_table(lookup), "accuracy": accuracy_table(lookup), "masking": masking_table(lookup)}
    tables |= design_tables(lookup)
    for by, levels in (("model", study.models), ("benchmark", study.benchmarks)):
        if len(levels) > 1:
            tables[f"by_{by}"] = effects_by(lookup, by)
    return {
        f"{name}.tex": latex_table(table.after(lookup.result.failed_checks), name.replace("_", "-"))
        for name, table in tables.items()
        if table.rows
    }
