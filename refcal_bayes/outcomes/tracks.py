"""Tracks: the conditions of one kind of edit, in the order of their doses."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Array, Bools, Floats, Ints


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
    table: pd.DataFrame, conditions: tuple[str, ...], calls: Array, wrong: Bools | None
) -> tuple[Track, ...]:
    """`calls` and `wrong` are (pair, condition). Scores have no wrong answers to stop at."""
    if "track" not in table:
        return ()
    steps = table[(table["track"] != "") & table["condition"].isin(conditions)].drop_duplicates("condition")
    tracks = []
    for name, own in steps.sort_values("dose").groupby("track", observed=True):
        index = np.array([conditions.index(condition) for condition in own["condition"]])
        stops = wrong is not None and _ends_at_failure(calls[:, index], wrong[:, index])
        tracks.append(Track(str(name), index, own["dose"].to_numpy(), stops))
    return tuple(tracks)


def _ends_at_failure(calls: Array, wrong: Bools) -> bool:
    """Some items fail before the last step, and none is asked again after it has failed."""
    has_failed = np.logical_or.accumulate(wrong, axis=1)[:, :-1]
    return bool(has_failed.any() and not calls[:, 1:][has_failed].any())
