"""Tracks: the conditions of one kind of edit, in the order of their doses."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Track:
    name: str
    steps: Ints  # positions among the study's conditions
    doses: Floats
    stops: bool  # at an item's first wrong answer, so that its rates mean "failed by this step"

    @property
    def mean_name(self) -> str:
        return f"({self.name} track)"


def find_tracks(table: pd.DataFrame, conditions: tuple[str, ...], stops: tuple[str, ...]) -> tuple[Track, ...]:
    if "track" not in table:
        return ()
    steps = table[(table["track"] != "") & table["condition"].isin(conditions)].drop_duplicates("condition")
    tracks = []
    for name, own in steps.sort_values("dose").groupby("track", observed=True):
        index = np.array([conditions.index(condition) for condition in own["condition"]])
        tracks.append(Track(str(name), index, own["dose"].to_numpy(), name in stops))
    return tuple(tracks)


def past_failure(tracks: tuple[Track, ...], wrong: Bools) -> Bools:
    """(pair, condition): the steps after an item's first wrong answer, in the tracks that stop."""
    past = np.zeros_like(wrong)
    for track in tracks:
        past[:, track.steps[1:]] = track.stops & np.logical_or.accumulate(wrong[:, track.steps[:-1]], axis=1)
    return past
