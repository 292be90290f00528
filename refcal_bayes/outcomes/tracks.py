"""Tracks: the conditions of one kind of edit, in the order of their doses."""

import msgspec
import numpy as np
import pandas as pd

from refcal_bayes.arrays import Bools


class Track(msgspec.Struct, frozen=True):
    name: str
    steps: list[int]  # positions among the design's conditions
    doses: list[float]
    stops: bool  # at an item's first wrong answer, so that its rates mean "failed by this step"

    @property
    def mean_name(self) -> str:
        return f"({self.name} track)"


def find_tracks(table: pd.DataFrame, conditions: tuple[str, ...], stops: tuple[str, ...]) -> tuple[Track, ...]:
    if "track" not in table:
        return ()
    steps = table[(table["track"] != "") & table["condition"].isin(conditions)].drop_duplicates("condition")
    tracks = []
    for name, rows in steps.sort_values("dose").groupby("track", observed=True):
        positions = [conditions.index(condition) for condition in rows["condition"]]
        tracks.append(Track(str(name), positions, rows["dose"].tolist(), name in stops))
    return tuple(tracks)


def past_failure(tracks: tuple[Track, ...], wrong: Bools) -> Bools:
    """(pair, condition): the steps after an item's first wrong answer, in the tracks that stop."""
    past = np.zeros_like(wrong)
    for track in tracks:
        past[:, track.steps[1:]] = track.stops & np.logical_or.accumulate(wrong[:, track.steps[:-1]], axis=1)
    return past
