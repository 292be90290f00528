"""From the text of a table to the labels of its calls: families, factors, tracks, expectations and features."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from refcal_bayes.errors import InputError, chosen, unknown_name
from refcal_bayes.outcomes.clusters import numbered
from refcal_bayes.outcomes.columns import (
    ALWAYS,
    MOST_LEVELS,
    OTHER,
)
from refcal_bayes.outcomes.layout import Layout
from refcal_bayes.outcomes.outcome import SIMILARITIES, UNBOUNDED
from refcal_bayes.outcomes.table import (
    ARMS,
    BASELINE,
    EXPECTATIONS,
    FACTOR,
    FAMILIES,
    FEATURE,
    PERTURBATION,
    PROMPT,
    REPEAT,
    USUAL_FACTORS,
    arms_of,
    call_key,
    columns_of,
    family_of_name,
    heading,
    matches,
    of_each_item,
)
from refcal_bayes.outcomes.values import UNREADABLE, as_text, each_label, in_order, numbers, one_of

_NONE = ["none"]
_MOST_STEPS = 100
_log = logging.getLogger("refcal_bayes")


def read_labels(text: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """All that says which call a row is, and what its prompt was."""
    names = [name for name in ALWAYS if name not in ("correct", "applied")]
    table = pd.DataFrame({name: in_order(text[name], natural=name != "prompt_hash") for name in names})
    table = table.assign(applied=numbers(text["applied"]), family=_families(text, layout), **_factors(text, layout))
    if layout.factors is None:
        table = _without_guessed_arms(table)
    arms = arms_of(table)
    item_factors = [name for name in columns_of(table, FACTOR) if name not in arms]
    table = table.assign(**{name: _or_unknown(of_each_item(table, name)) for name in item_factors})
    table = _with_expectations(_with_tracks(table, text), text)
    table = table.assign(**_features(table, text, layout))
    if "answered_by" in text and (text["answered_by"] != "").any():
        table["answered_by"] = in_order(text["answered_by"])
    if "cluster" in text and not layout.ignores_clusters:
        cluster = numbered(text["cluster"])
        if (cluster != "").any():
            table["cluster"] = cluster
        elif "cluster" in layout.renamed:
            raise InputError(f"The column `{layout.source_of('cluster')}` is empty, so it names no clusters.")
    return table


def _families(text: pd.DataFrame, layout: Layout) -> pd.Categorical[str]:
    """What the options say, else the column, else the condition's name or its being in a track. Else missing."""
    names = list(text["condition"].unique())
    has_no_baseline = layout.wants_no_baseline(names)
    given = {layout.baseline: BASELINE} if layout.baseline and not has_no_baseline else {}
    given |= {name: family.strip().casefold() for name, family in (layout.families or {}).items() if name not in given}
    for pattern, family in given.items():
        chosen("family", family, FAMILIES)
        if not any(matches(name, pattern) for name in names):
            raise unknown_name("condition", pattern, names)
    rest = given.pop("*", "")

    def optioned(name: str) -> str:
        return given.get(name) or next((family for pattern, family in given.items() if matches(name, pattern)), "")

    def code(family: str) -> int:
        return FAMILIES.index(family) if family else -1

    told = each_label(text["condition"], lambda name: code(family_of_name(name) or rest))
    if "track" in text:
        told = np.where((told < 0) & (text["track"] != ""), code(PERTURBATION), told)
    stated = np.where(text["family"] == "", told, one_of(text["family"], FAMILIES))
    forced = each_label(text["condition"], lambda name: code(optioned(name)))
    codes = np.where(forced < 0, stated, forced)
    if has_no_baseline:
        codes = np.where(codes == code(REPEAT), codes, code(PROMPT))
    return pd.Categorical.from_codes(codes, pd.Index(FAMILIES))


def _named_columns(text: pd.DataFrame, names: Sequence[str]) -> list[str]:
    known = [name.removeprefix(OTHER) for name in columns_of(text, OTHER)]
    wanted = [] if list(names) == _NONE else [heading(name) for name in names if heading(name) != "domain"]
    return chosen("further column", wanted, known) if wanted else []


def _factors(text: pd.DataFrame, layout: Layout) -> dict[str, pd.Series]:
    def levels(name: str) -> int:
        return text[OTHER + name][text[OTHER + name] != ""].nunique()

    if layout.factors is None:
        names = [name for name in USUAL_FACTORS if OTHER + name in text and 1 < levels(name) <= MOST_LEVELS]
    else:
        names = _named_columns(text, layout.factors)
    if empty := [name for name in names if not levels(name)]:
        raise InputError(f"The column `{empty[0]}` is empty, so it is no factor.")
    if crowded := [name for name in names if levels(name) > MOST_LEVELS]:
        raise InputError(f"The factor `{crowded[0]}` has more than {MOST_LEVELS} levels. Group them first.")
    return {FACTOR + name: in_order(text[OTHER + name]) for name in names}


def _without_guessed_arms(table: pd.DataFrame) -> pd.DataFrame:
    """A difficulty that was rated for each prompt or model would part calls from their baselines."""
    guessed = [name for name in arms_of(table) if name.removeprefix(FACTOR) not in ARMS]
    for name in (name.removeprefix(FACTOR) for name in guessed):
        _log.warning("`%s` varies within items, so it is no factor. If it names arms, pass --factors %s.", name, name)
    return table.drop(columns=guessed)


def _or_unknown(levels: pd.Categorical) -> pd.Series:
    return in_order(pd.Series(as_text(pd.Series(levels).astype(str).replace("", "unknown"))))


def _with_tracks(table: pd.DataFrame, text: pd.DataFrame) -> pd.DataFrame:
    if "track" not in text and "dose" in text:
        _log.warning("The column `dose` is ignored, since no `track` column says which conditions belong together.")
    if "track" not in text:
        return table
    is_step = (text["track"] != "") & (table["family"] == PERTURBATION)
    if not is_step.any():
        return table
    dose = pd.Series(np.nan, text.index)
    for name in ("dose", "step"):
        if name in text:
            stated = pd.Series(numbers(text[name], may_be_thousands=True))
            dose = dose.where(dose.notna().groupby(text["track"], observed=True).transform("any"), stated)
    track = in_order(pd.Series(as_text(text["track"].where(is_step))))
    table = table.assign(track=track, dose=dose.where(is_step))
    # A name may serve several tracks or doses, as `step_1` or `deletion` does.
    for name in ("track", "dose"):
        levels = table[name].where(is_step).groupby(table["condition"], observed=True).transform("nunique")
        most = (
            text["step"].groupby(table["condition"], observed=True).transform("nunique")
            if name == "dose" and "step" in text
            else _MOST_STEPS
        )
        if (renamed := is_step & (levels > 1) & (levels <= most)).any():
            suffix = table[name].astype(str) if name == "track" else table[name].map("{:g}".format)
            names = table["condition"].astype(str)
            table["condition"] = in_order(pd.Series(as_text(names.mask(renamed, names + "_" + suffix))))
    return table


def _with_expectations(table: pd.DataFrame, text: pd.DataFrame) -> pd.DataFrame:
    """A condition's expectation holds for all its rows, also those that leave it empty."""
    if "expect" not in text:
        return table
    stated = pd.Series(one_of(text["expect"], EXPECTATIONS)).where(table["family"] == PERTURBATION, -1)
    codes = stated.where(stated >= 0, stated.groupby(table["condition"], observed=True).transform("max")).clip(0)
    return table.assign(expect=pd.Categorical.from_codes(codes.to_numpy(), pd.Index(EXPECTATIONS)))


def _features(table: pd.DataFrame, text: pd.DataFrame, layout: Layout) -> dict[str, np.ndarray]:
    """Unless they are named: numbers that vary between edits, and say nothing where there was no edit."""
    if layout.features is not None:
        names = _named_columns(text, layout.features)
        return {FEATURE + name: numbers(text[OTHER + name], may_be_thousands=True) for name in names}
    found: dict[str, np.ndarray] = {}
    unedited = table["family"].isin([BASELINE, REPEAT])
    edited = table["family"] == PERTURBATION
    for name in (name.removeprefix(OTHER) for name in columns_of(text, OTHER)):
        values = pd.Series(numbers(text[OTHER + name], may_be_thousands=True))
        if (
            name in (*SIMILARITIES, *UNBOUNDED, *USUAL_FACTORS, "correct")
            or FACTOR + name in table
            or (values == UNREADABLE).any()
        ):
            continue
        if values[unedited].nunique() <= 1 < values[edited].nunique():
            # What differs between models on one prompt describes the response, and not the edit.
            prompts = values.groupby([table[column] for column in call_key(table)[1:-1]], observed=True)
            if (prompts.nunique() <= 1).all():
                found[FEATURE + name] = values.to_numpy()
    return found
