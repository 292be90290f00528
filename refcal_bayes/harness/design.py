"""Each call's place in the design, from the logs, the prompts and the options. They may not contradict each other."""

from collections.abc import Mapping

import pandas as pd

from refcal_bayes.errors import InputError, chosen, listed
from refcal_bayes.outcomes.table import FAMILIES, PERTURBATION, family_of_name
from refcal_bayes.outcomes.values import mean_the_same


def with_column(calls: pd.DataFrame, name: str, values: pd.Series, source: str) -> pd.DataFrame:
    """Fill a column where the logs left it empty, and refuse where they say otherwise."""
    if name not in calls:
        return calls.assign(**{name: values})
    logged = calls[name]
    conflicts = calls[(logged != "") & (values != "") & ~mean_the_same(logged, values)]
    if len(conflicts):
        at = conflicts.index[0]
        raise InputError(
            f"The log says that `{name}` is {logged[at]!r} for item {calls['item_id'][at]!r} under "
            f"{calls['condition'][at]!r}, but {source} says {values[at]!r}. Correct the one that is wrong."
        )
    return calls.assign(**{name: logged.mask(logged == "", values)})


def with_told_families(calls: pd.DataFrame, families: Mapping[str, str]) -> pd.DataFrame:
    if families:
        chosen("family", list(families.values()), FAMILIES)
        chosen("condition", list(families), list(calls["condition"].unique()))
    return with_column(calls, "family", calls["condition"].map(lambda name: families.get(name, "")), "--family")


def with_all_families(calls: pd.DataFrame) -> pd.DataFrame:
    """A family that is stated on some rows holds for the whole condition. Failing that, its name has to tell."""
    stated = calls["family"].str.casefold()
    family = stated.mask(stated == "", stated.groupby(calls["condition"]).transform("max"))
    by_name = calls["condition"].map({name: family_of_name(name) for name in calls["condition"].unique()})
    if "track" in calls:
        by_name = by_name.mask((by_name == "") & (calls["track"] != ""), PERTURBATION)
    family = family.mask(family == "", by_name)
    if len(unknown := calls["condition"][family == ""].unique()):
        raise InputError(
            f"{listed(unknown)} does not tell its family. Add --family {unknown[0]}=perturbation, =format or =repeat."
        )
    chosen("family", list(family.unique()), FAMILIES)
    return calls.assign(family=family)
