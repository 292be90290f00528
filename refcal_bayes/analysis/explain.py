"""Single items: how fragile each is anyway, and how much of its risk a perturbation accounts for."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.errors import InputError, chosen, listed
from refcal_bayes.measures.groups import cell_labels
from refcal_bayes.outcomes.outcome import FAILURE
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import BASELINE, IGNORE, PERTURBATION
from refcal_bayes.results.fit import Fit, FitSource, load_with_warning

UNEDITED = "prompt unedited"


def explain(fit: FitSource, item: str, *, model: str | None = None, benchmark: str | None = None) -> pd.DataFrame:
    """One row for each model and condition of an item.

    `background_risk` is the chance that the answer flips under a harmless reformat (a resend, if
    there are no formats), judged from the item's repeats and formats alone. `excess_fraction`, given
    for new failures under a perturbation, is the part of the item's risk there that this background
    does not account for. It can be negative, and it is not a probability of causation.
    """
    fit, item = _with_items(fit), str(item).strip()
    study, stored = fit.study, fit.tree["item_effects"].dataset
    pairs = _pairs(fit, chosen("model", model, study.models), chosen("benchmark", benchmark, study.benchmarks))
    if (item_pairs := pairs[pairs["item_id"] == item]).empty:
        near = get_close_matches(item, pairs["item_id"].unique()[:20_000], n=3)
        hint = f"Did you mean {listed(near)}?" if near else f"Ids look like {listed(pairs['item_id'].unique()[:3])}."
        raise InputError(f"There is no item {item!r} with a scored baseline there. {hint}")

    fractions = _excess_fractions(fit)
    perturbations = _lone_perturbations(study)
    rows = []
    for pair, labels in zip(item_pairs.index, item_pairs.to_dict("records"), strict=True):
        right = study.pair_direction[pair] == FAILURE
        common = labels | _interval("background_risk", stored["background_risk"][pair].to_numpy())
        common |= _interval("fragility", stored["fragility"][pair].to_numpy())
        rows.append(
            common | {"condition": study.design.baseline, "family": BASELINE, "calls": 1, "correct": int(right)}
        )
        for index in np.flatnonzero(study.calls[pair]):
            name = study.design.conditions[index]
            calls = study.calls[pair, index]
            flips = study.flips[pair, index]
            row = {"condition": name, "family": study.design.families[index], "calls": calls}
            row["correct"] = calls - flips if right else flips
            if right and flips and name in perturbations:
                fraction = fractions[pair, perturbations.index(name)]
                unedited = study.unedited_flips[pair, index] == flips
                row |= _interval("excess_fraction", fraction) | {
                    "reading": UNEDITED if unedited else _reading(fraction[0])
                }
            rows.append(common | row)
    intervals = [
        column
        for name in ("background_risk", "fragility", "excess_fraction")
        for column in _interval(name, np.zeros(3))
    ]
    columns = [*item_pairs.columns, "condition", "family", "calls", "correct", *intervals, "reading"]
    table = pd.DataFrame(rows).reindex(columns=columns).replace({"family": {PERTURBATION: study.design.tested}})
    if not study.outcome.event:
        return table
    events = table["correct"] if study.outcome.sign > 0 else table["calls"] - table["correct"]
    return table.assign(correct=events).rename(columns={"correct": "events"})


def rank_items(
    fit: FitSource,
    *,
    model: str | None = None,
    benchmark: str | None = None,
    perturbations: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Items with a new failure, ordered by `excess_failures`: the sum of their excess fractions over models."""
    return ranked_items(_with_items(fit), model, benchmark, perturbations)


def ranked_items(
    fit: Fit, model: str | None = None, benchmark: str | None = None, perturbations: Sequence[str] | None = None
) -> pd.DataFrame:
    study, names = fit.study, _lone_perturbations(fit.study)
    if not (ranked_under := rankable(study)):
        raise InputError("Ranking items needs a reference, and a perturbation outside tracks that should be ignored.")
    pair = _chosen_pairs(study, chosen("model", model, study.models), chosen("benchmark", benchmark, study.benchmarks))
    pair = pair[study.pair_direction[pair] == FAILURE]
    places = pd.DataFrame({"benchmark": study.cell_benchmark[study.pair_cell[pair]], "item_id": study.pair_item[pair]})
    background = fit.tree["item_effects"].dataset["background_risk"].to_numpy()[pair, 0]
    sums = dict.fromkeys(["answers", "new_failures", "excess_failures"], "sum") | {"background_risk": "mean"}

    def one(name: str) -> pd.DataFrame:
        index = study.design.conditions.index(name)
        calls, flips, unedited = (counts[pair, index] for counts in (study.calls, study.flips, study.unedited_flips))
        excess = np.nan_to_num(_excess_fractions(fit)[pair, names.index(name), 0]) * (flips - unedited)
        table = places.assign(answers=calls, new_failures=flips, excess_failures=excess, background_risk=background)
        by_item = table[calls > 0].groupby(list(places), sort=False).agg(sums)
        return by_item[by_item["new_failures"] > 0]

    by_condition = {name: one(name) for name in chosen("perturbation", perturbations, ranked_under)}
    ranked = pd.concat(by_condition, names=["condition"]).reorder_levels([*places, "condition"])
    ranked = ranked.sort_values("excess_failures", ascending=False, kind="stable").reset_index()
    labels = {"benchmark": study.benchmarks, "item_id": study.item_ids}
    return ranked.assign(**{name: pd.Index(text).take(ranked[name].to_numpy()) for name, text in labels.items()})


def rankable(study: Study) -> list[str]:
    """The perturbations under which a new failure is a fault, and has an excess fraction."""
    names = _lone_perturbations(study) if study.design.reference and study.outcome.is_binary else []
    return [name for name in names if study.design.expectations.get(name, IGNORE) == IGNORE]


def _lone_perturbations(study: Study) -> list[str]:
    return study.design.names_of(study.design.is_lone_perturbation)


def _with_items(source: FitSource) -> Fit:
    fit = load_with_warning(source)
    if not fit.study.outcome.is_binary:
        raise InputError("Single items can be explained only for right or wrong answers, not for a score or a rating.")
    if not fit.study.design.has_baseline:
        raise InputError("An item's flips are explained against its baseline, and this study has none.")
    return fit


def _chosen_pairs(study: Study, models: list[str], benchmarks: list[str]) -> Ints:
    cells = cell_labels(study)
    is_chosen = cells["model"].isin(models) & cells["benchmark"].isin(benchmarks)
    return np.flatnonzero(is_chosen.to_numpy()[study.pair_cell])


def _pairs(fit: Fit, models: list[str], benchmarks: list[str]) -> pd.DataFrame:
    """Indexed by the pair's position in the study."""
    cells, pair = cell_labels(fit.study), _chosen_pairs(fit.study, models, benchmarks)
    labels = (
        cells[["model", "benchmark", *fit.study.design.arms]].iloc[fit.study.pair_cell[pair]].set_axis(pd.Index(pair))
    )
    labels = (
        labels.assign(arm=labels[list(fit.study.design.arms)].agg(" / ".join, axis=1))
        if fit.study.design.arms
        else labels
    )
    labels = labels.drop(columns=list(fit.study.design.arms))
    return labels.assign(item_id=np.array(fit.study.item_ids, object)[fit.study.pair_item[pair]])


def _excess_fractions(fit: Fit) -> Floats:
    stored = fit.tree["item_effects"].dataset
    return stored["excess_fraction"].to_numpy() if "excess_fraction" in stored else np.empty(0)


def _interval(name: str, values: Floats) -> dict[Any, float]:
    return dict(zip((name, f"{name}_lower", f"{name}_upper"), values.tolist(), strict=True))


def _reading(fraction: float) -> str:
    if np.isnan(fraction):
        return "no reference"
    return "mostly beyond background" if fraction > 0.5 else "mostly background"
