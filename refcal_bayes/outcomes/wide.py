"""The wide form, which has a column for each condition, and often others for settings and gold answers."""

import logging
import re
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from refcal_bayes.arrays import Floats
from refcal_bayes.errors import InputError, listed
from refcal_bayes.outcomes.layout import Layout
from refcal_bayes.outcomes.meaning import stated_scale
from refcal_bayes.outcomes.table import BASELINE, family_of_name, heading, matches
from refcal_bayes.outcomes.values import UNREADABLE, as_text, numbers

type Text = pd.Categorical[str]

_SETTING = r"temp|temperature|top_?[pk]|min_p|seed|.*_penalty|.*_tokens|do_sample|n|.*shots?"
_OF_THE_ITEM = r"(.*_)?(gold|truth|label|answer|target|reference|key|expected)(_.*)?|(is|has)_.*"
_OF_A_CALL = r"(.+)_(applied|truncated|errors?|errored|cached|refused|refusal|flag|flagged|valid|parsed|changed|edited)"
_ENOUGH_ITEMS = 30
_log = logging.getLogger("refcal_bayes")


def conditions_among(columns: Mapping[str, Text], items: pd.DataFrame, layout: Layout, place: str) -> dict[str, Text]:
    """The columns that are conditions. Only a name settles that, or `*` where nothing speaks against it."""
    values = {name: numbers(pd.Series(column)) for name, column in columns.items()}
    if layout.scale:
        low, high = stated_scale(layout.scale)
        values = {name: (marks - low) / (high - low) for name, marks in values.items()}
    named = (marks for name, marks in values.items() if heading(name) == heading(layout.baseline or BASELINE))
    baseline = next(named, np.full(len(items), np.nan))
    model = items["model"].cat.codes.to_numpy() if "model" in items else np.zeros(len(items))
    conditions, doubts = {}, {}
    for name, marks in values.items():
        is_constant = bool(pd.Series(marks).groupby(model).nunique().max() <= 1)
        about = re.fullmatch(_OF_A_CALL, name)
        if (
            about
            and about[1] in columns
            and _holds_verdicts(marks)
            and name not in (*(layout.families or ()), *(layout.without or ()))
        ):
            doubts[name] = f"Its name says something about the calls of {about[1]}."
        elif marks is baseline or _is_named(name, layout):
            conditions[name] = columns[name]
        elif not _holds_verdicts(marks):
            _log.warning("%s: the column %r holds no verdicts, so it is left out.", place, name)
        elif is_constant and re.fullmatch(_SETTING, heading(name)):
            _log.warning("%s: the column %r is a setting, so it is left out.", place, name)
        elif doubt := next(_doubts(name, marks, baseline, is_constant, items, layout), ""):
            doubts[name] = doubt
        else:
            conditions[name] = columns[name]
    if doubts:
        first = next(iter(doubts))
        raise InputError(
            "".join(f"{place}: is the column {listed([name])} a condition? {doubt}\n" for name, doubt in doubts.items())
            + f"Name each that is, as in --family {first}=perturbation. "
            f"Leave out settings, gold answers and the like, as in --without {first}."
        )
    return conditions


def _is_named(name: str, layout: Layout) -> bool:
    patterns = [pattern for pattern in layout.families or () if pattern != "*"]
    return (
        bool(family_of_name(name))
        or name in (layout.without or ())
        or any(matches(name, pattern) for pattern in patterns)
    )


def _holds_verdicts(values: Floats) -> bool:
    """A column in which many calls say `error` counts, so that those are reported."""
    given = values[~np.isnan(values)]
    is_verdict = (given >= 0) & (given <= 1)
    has_failed_calls = (given == 1).any() and (is_verdict | (given == UNREADABLE)).all()
    return bool(is_verdict.sum() > len(given) * (0.1 if has_failed_calls else 0.5))


def _doubts(
    name: str, values: Floats, baseline: Floats, is_constant: bool, items: pd.DataFrame, layout: Layout
) -> Iterator[str]:
    if re.fullmatch(f"{_SETTING}|{_OF_THE_ITEM}", heading(name)):
        yield "Its name is that of a setting, or of something about the item."
    both = pd.DataFrame({"own": values, "baseline": baseline})[(values >= 0) & ~(baseline < 0)]
    if len(both) >= _ENOUGH_ITEMS:
        if is_constant:
            yield "It is the same for every item."
        by_item = pd.Series(values, items.index).groupby(
            [items[column] for column in items.columns.intersection(["benchmark", "item_id"])], observed=True
        )
        if (by_item.count() > 1).sum() >= _ENOUGH_ITEMS and (by_item.nunique() <= 1).all():
            yield "It is the same for every model."
        if (both.nunique() > 1).all() and both["own"].corr(both["baseline"]) * np.sqrt(len(both)) < 2:
            yield "It does not follow the baseline's verdicts, as a condition's would."
    if "*" not in (layout.families or ()) and "family" not in items and not np.isnan(baseline).all():
        yield "Its name does not tell."


def lengthened(items: pd.DataFrame, conditions: dict[str, Text]) -> pd.DataFrame:
    """One row a call."""
    names = as_text(pd.Series(list(conditions)))
    return items.iloc[np.tile(np.arange(len(items)), len(conditions))].assign(
        condition=names.repeat(len(items)), correct=union_categoricals(list(conditions.values()))
    )
