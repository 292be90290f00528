"""Tracks: the conditions of one kind of edit, in the order of their doses."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Array, Bools, Floats, Ints, filled, ratio, sum_by

_STRAYS = 0.2  # of the usual chance of going on
_BY_CHANCE = 0.01
_COINCIDENCE = 0.2  # more lenient, for a track with no exception at all


@dataclass(frozen=True, eq=False)
class Track:
    name: str
    steps: Ints  # positions among the study's conditions
    doses: Floats
    stops: bool  # at an item's first wrong answer, so that its rates mean "failed by this step"

    @property
    def mean_name(self) -> str:
        return f"({self.name} track)"


def find_tracks(
    table: pd.DataFrame, conditions: tuple[str, ...], calls: Array, wrong: Bools, model: Ints
) -> tuple[Track, ...]:
    """`calls` and `wrong` are (pair, condition), and `model` is each pair's."""
    if "track" not in table:
        return ()
    steps = table[(table["track"] != "") & table["condition"].isin(conditions)].drop_duplicates("condition")
    tracks = []
    for name, own in steps.sort_values("dose").groupby("track", observed=True):
        index = np.array([conditions.index(condition) for condition in own["condition"]])
        stops = _ends_at_failure(calls[:, index] > 0, wrong[:, index], model)
        tracks.append(Track(str(name), index, own["dose"].to_numpy(), stops))
    return tuple(tracks)


def past_failure(tracks: tuple[Track, ...], wrong: Bools) -> Bools:
    """(pair, condition): the steps after an item's first wrong answer, in the tracks that stop."""
    past = np.zeros_like(wrong)
    for track in tracks:
        past[:, track.steps[1:]] = track.stops & np.logical_or.accumulate(wrong[:, track.steps[:-1]], axis=1)
    return past


def _ends_at_failure(asked: Bools, wrong: Bools, model: Ints) -> bool:
    """No item is asked again after a wrong answer, or for some model hardly any is, and chance does not explain it."""
    goes_on = np.logical_or.accumulate(asked[:, :0:-1], axis=1)[:, ::-1]
    failed, passed = wrong[:, :-1], (asked & ~wrong)[:, :-1]
    first = failed & (failed.cumsum(axis=1) == 1)
    counts = np.column_stack([own.sum(axis=1) for own in (first, first & goes_on, passed, passed & goes_on)])
    failures, strays, passes, continued = sum_by(model, counts, model.max() + 1).T
    expected = failures * filled(ratio(continued, passes))
    surprise = np.exp(-(np.maximum(expected - strays, 0) ** 2) / np.maximum(2 * expected, 1))  # Chernoff's bound
    if strays.any():
        return bool(((strays < _STRAYS * expected) & (surprise < _BY_CHANCE)).any())
    ending = 1 - continued.sum() / max(failures.sum() + passes.sum(), 1)
    return bool(failures.sum() > 1 and ending ** failures.sum() < _COINCIDENCE)
