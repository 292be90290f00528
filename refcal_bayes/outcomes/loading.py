"""From users' outcomes and options to a study."""

from typing import Unpack

import pandas as pd

from refcal_bayes.errors import InputError, chosen
from refcal_bayes.outcomes.cleaning import clean_table, select
from refcal_bayes.outcomes.columns import Outcomes
from refcal_bayes.outcomes.design import MISSING_CAUSES, WRONG, Declared
from refcal_bayes.outcomes.gaps import missing_as_wrong
from refcal_bayes.outcomes.layout import Layout, TableOptions
from refcal_bayes.outcomes.outcome import NEITHER
from refcal_bayes.outcomes.pairing import make_study
from refcal_bayes.outcomes.stopping import NO_OTHER, refuse_undeclared_stops, with_stops
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import (
    FORMAT,
    POOL,
    SOME_REPEAT,
    heading,
    is_of_prompts,
    number_groups,
    pair_key,
    tidied,
)


def read_outcomes(outcomes: Outcomes | Study, **layout: Unpack[TableOptions]) -> Study:
    """Validate a table and pair each call with its baseline. Faults raise `InputError`.

    The keywords are the table options of `docs/outcomes.md`.
    """
    given = Layout(**layout)
    if isinstance(outcomes, Study):
        return _part_of(outcomes, layout)
    table, outcome = clean_table(outcomes, given)
    table, stopping = with_stops(table, outcome, given.stopping)
    formats = list(table["condition"][table["family"] == FORMAT].unique())
    declared = Declared(
        outcome=outcome,
        has_baseline=not is_of_prompts(table),
        missing=chosen("kind of missing call", given.missing, MISSING_CAUSES)[0] if given.missing else None,
        sampled=bool(given.sampled) or _is_sparse(table),
        harmless=tuple(chosen("format", given.harmless, formats)) if given.harmless else (),
        stops=stopping,
        rotated=tuple(name for name in table["condition"].unique() if name.startswith(POOL) or name == SOME_REPEAT),
    )
    if declared.missing == WRONG and outcome.is_rating and outcome.better == NEITHER:
        raise InputError("No rating is wrong unless --better says which way is. Pass that, or --missing random.")
    study = make_study(missing_as_wrong(table, declared) if declared.missing == WRONG else table, declared)
    if NO_OTHER not in given.stopping:
        refuse_undeclared_stops(study)
    return study


def _is_sparse(table: pd.DataFrame) -> bool:
    """Without a baseline, items that have rows for at most half of the prompts were not meant to see them all."""
    if not is_of_prompts(table):
        return False
    seen = table["condition"].groupby(number_groups(table, pair_key(table))[0]).transform("nunique")
    known = table.groupby(["model", "benchmark"], observed=True)["condition"].transform("nunique")
    return bool((seen / known).mean() <= 0.5)


def _part_of(study: Study, layout: TableOptions) -> Study:
    models = layout.get("models")
    benchmarks = layout.get("benchmarks")
    outcome = study.outcome.column
    for name, value in layout.items():
        if value and name not in ("models", "benchmarks") and (name, heading(value)) != ("outcome", outcome):
            raise InputError(f"This study has been read already, so `{name}` comes too late. Pass the table instead.")
    return make_study(tidied(select(study.table, models, benchmarks)), study.design) if models or benchmarks else study
