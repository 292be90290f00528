"""Settles the design of a clean table. Every rule that reads a design off the calls runs here, and never on loading."""

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Array, Bools, filled, ratio
from refcal_bayes.errors import InputError
from refcal_bayes.outcomes.design import BASELINE_RUNS, Declared, Design
from refcal_bayes.outcomes.table import BASELINE, IGNORE, PERTURBATION, REPEAT, TESTED, arms_of
from refcal_bayes.outcomes.tracks import Track, find_tracks

_BY_CHANCE = _NEGLIGIBLE_SHARE = 0.01


def settle_design(table: pd.DataFrame, declared: Declared, is_paired: Bools) -> Design:
    """`is_paired` marks the calls that have a value, and a baseline other than themselves."""
    if not (declared.outcome.has_accuracy or is_paired.any()):
        raise InputError("No call other than the baseline's has a score, so there is no drift to estimate.")
    found = table.loc[is_paired, ["family", "condition"]].drop_duplicates().sort_values(["family", "condition"])
    is_rerun = (found["family"] == BASELINE).to_numpy()
    conditions = tuple(np.where(is_rerun, BASELINE_RUNS, found["condition"].to_numpy(object)))
    tracks = find_tracks(table, conditions, declared.stops)
    roles = {BASELINE: REPEAT} | dict.fromkeys(TESTED, PERTURBATION)
    baselines = table["condition"][(table["family"] == BASELINE) & table["value"].notna()]
    if not declared.has_baseline and len(conditions) < 2:
        raise InputError("A study without a baseline needs at least two prompts that have verdicts.")
    return Design(
        **{field: getattr(declared, field) for field in Declared.__struct_fields__},
        baseline=baselines.iloc[0] if declared.has_baseline else "",
        conditions=conditions,
        families=tuple(roles.get(family, family) for family in found["family"]),
        tracks=tracks,
        expectations=_expectations(table, conditions, tracks),
        arms=tuple(arms_of(table)),
        tested=next((family for family in TESTED if (table["family"] == family).any()), PERTURBATION),
    )


def _expectations(table: pd.DataFrame, conditions: tuple[str, ...], tracks: tuple[Track, ...]) -> dict[str, str]:
    if "expect" not in table:
        return {}
    stated = dict(table[["condition", "expect"]].drop_duplicates().to_numpy().tolist())
    for track in tracks:
        of_steps = {stated[conditions[step]] for step in track.steps}
        if len(of_steps) == 1:
            stated[track.mean_name] = of_steps.pop()
    return {name: expectation for name, expectation in stated.items() if expectation != IGNORE}


def directions_left_out(design: Design, asked: Array, items: Array) -> Bools:
    """Where the design asked none of the items on one side of the baseline, as when only right answers are perturbed.

    `asked` is (direction, cell, condition) and `items` is (direction, cell), both counting items. One or two items can
    lack their calls by chance, and so few would hardly move accuracy.
    """
    asked, items = asked.copy(), items[..., None]
    for track in design.tracks:
        if track.stops:
            asked[:, :, track.steps] = asked[:, :, track.steps].max(axis=2, keepdims=True)
    share_on_other_side = filled(ratio(asked, items))[::-1]
    chance_of_none = (1 - share_on_other_side).clip(0) ** items
    are_many = items > _NEGLIGIBLE_SHARE * items.sum(axis=0)
    return np.asarray((asked == 0) & (chance_of_none < _BY_CHANCE) & are_many)
