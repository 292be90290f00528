"""From users' outcomes and options to a study."""

from typing import Unpack

from refcal_bayes.errors import InputError, chosen
from refcal_bayes.outcomes.cleaning import clean_table, select
from refcal_bayes.outcomes.columns import Layout, Outcomes, TableOptions
from refcal_bayes.outcomes.declared import MISSING_KINDS, WRONG, Declared
from refcal_bayes.outcomes.gaps import missing_as_wrong
from refcal_bayes.outcomes.pairing import pair_calls
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import FORMAT, tidied


def read_outcomes(outcomes: Outcomes | Study, **layout: Unpack[TableOptions]) -> Study:
    """Validate a table and pair each call with its baseline. Faults raise `InputError`.

    The keywords are `outcome`, `models`, `benchmarks`, `without`, `columns`, `baseline`, `families`, `factors`,
    `features`, `cluster`, `missing`, `sampled` and `harmless`.
    """
    given = Layout(**layout)
    if isinstance(outcomes, Study):
        if any(value for name, value in layout.items() if name not in ("outcome", "models", "benchmarks")):
            raise InputError("This study has been read already, so only its models and benchmarks can be chosen.")
        if not (given.models or given.benchmarks):
            return outcomes
        return pair_calls(tidied(select(outcomes.table, given.models, given.benchmarks)), outcomes.declared)
    table = clean_table(outcomes, given)
    formats = list(table["condition"][table["family"] == FORMAT].unique())
    declared = Declared(
        missing=chosen("kind of missing call", given.missing, MISSING_KINDS)[0] if given.missing else None,
        sampled=bool(given.sampled),
        harmless=tuple(chosen("format", given.harmless, formats)) if given.harmless else (),
    )
    return pair_calls(missing_as_wrong(table, declared.sampled) if declared.missing == WRONG else table, declared)
