"""The LaTeX tables that go into the paper."""

from markupsafe import Markup

from refcal_bayes.reporting.console import TextTable
from refcal_bayes.reporting.contents import result_tables
from refcal_bayes.reporting.lookup import Lookup
from refcal_bayes.reporting.markup import render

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
    return {
        f"{name}.tex": latex_table(table.after(lookup.result.failed_checks), name.replace("_", "-"))
        for name, table in result_tables(lookup).items()
    }
