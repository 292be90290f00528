"""Tracks that stop at an item's first wrong answer. The user declares them, and is asked if a table looks that way."""

import shlex
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Ints, ratio, sum_by
from refcal_bayes.errors import InputError, listed, unknown_name
from refcal_bayes.outcomes.outcome import Outcome
from refcal_bayes.outcomes.study import Study, always_wrong
from refcal_bayes.outcomes.table import tidied
from refcal_bayes.outcomes.values import as_text, in_order

EVERY, NO_OTHER = "all", "none"
_SUFFIX = "_stopping"
_STRAYS = 0.2  # of the usual chance of going on
_BY_CHANCE = 0.001


def with_stops(table: pd.DataFrame, outcome: Outcome, stops: Sequence[str]) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The table, and the names of its tracks that stop.

    "Failed by this step" cannot be pooled with "fails at this step". So where only some models stop, theirs becomes a
    track of its own.
    """
    if not (wanted := [name for name in stops if name != NO_OTHER]):
        return table, ()
    if "track" not in table or not outcome.is_binary:
        raise InputError("--stops is for tracks of right and wrong answers, and this table has none.")
    runs = table.loc[table["track"] != "", ["track", "model"]].astype(str).drop_duplicates()
    runs["stops"] = np.any([_named(runs, name) for name in wanted], axis=0)
    _refuse_backwards(table, runs[runs["stops"]])
    share = runs.groupby("track")["stops"].mean()
    whole = share.index[share == 1]
    mixed = share.index[share.between(0, 1, "neither")]
    if len(mixed):
        apart = runs[runs["stops"] & runs["track"].isin(mixed)]
        table = _set_apart(table, apart[["track", "model"]])
    return table, (*whole, *(name + _SUFFIX for name in mixed))


def refuse_gaps(table: pd.DataFrame, dropped: pd.Series, stops: Sequence[str]) -> None:
    """Without one of its steps, the items that failed there would seem to have left a track while still right."""
    if "track" not in table or not stops:
        return
    steps = table["track"] != ""
    runs = table[steps].astype({"track": str, "model": str})
    stopping = np.any([_is_named(runs, name) for name in stops], axis=0)
    last_kept = runs["dose"].mask(dropped[steps]).groupby(runs["track"]).transform("max")
    if len(gaps := runs[stopping & dropped[steps] & (runs["dose"] < last_kept)]):
        raise InputError(
            f"{listed(gaps['condition'].unique())} cannot be left out of a track that stops, since the later steps "
            "count its failures. Leave those out too, or keep it."
        )


def _refuse_backwards(table: pd.DataFrame, runs: pd.DataFrame) -> None:
    asked = table.dropna(subset="value").astype({"track": str, "model": str}).merge(runs)
    for name, calls in asked.groupby("track"):
        counts = calls.groupby("dose").size()
        if (counts.diff() > 0).mean() >= 0.5 and counts.iloc[-1] > counts.iloc[0] * (1 + _STRAYS):
            raise InputError(
                f"In {name!r}, more items are asked at the higher doses, which cannot be if it stops. "
                "If its doses fall from step to step, order it by the steps, with --column dose=step."
            )


def _is_named(runs: pd.DataFrame, name: str) -> pd.Series:
    return (
        (runs["track"] + ":" + runs["model"] == name)
        | (runs["track"] == name)
        | (f"{EVERY}:" + runs["model"] == name)
        | (name == EVERY)
    )


def _named(runs: pd.DataFrame, name: str) -> pd.Series:
    if not (named := _is_named(runs, name)).any():
        known = pd.concat([runs["track"], runs["track"] + ":" + runs["model"]]).unique()
        raise unknown_name("track, or TRACK:MODEL,", name, known)
    return named


def _set_apart(table: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    moved = pd.MultiIndex.from_frame(table[["track", "model"]]).isin(pd.MultiIndex.from_frame(runs))
    for column in ("track", "condition"):
        names = table[column].astype(str)
        if taken := set(names[moved].unique() + _SUFFIX) & set(names.unique()):
            raise InputError(f"The models that stop need the {column} name {listed(taken)}, which is taken. Rename it.")
        table = table.assign(**{column: in_order(pd.Series(as_text(names.mask(moved, names + _SUFFIX)), names.index))})
    return tidied(table)


def refuse_undeclared_stops(study: Study) -> None:
    looks = dict(_looks(study))
    if suspects := [name for name, counts in looks.items() if _chance(counts) < _BY_CHANCE / len(looks)]:
        # The widest statement that holds says it all.
        names = [EVERY] if EVERY in suspects else [name for name in suspects if not _is_implied(name, suspects)]
        place = "the tracks" if EVERY in names else listed(names)
        raise InputError(
            f"Hardly any item is asked again after a wrong answer in {place}. "
            f"If the run stopped at each item's first failure, pass --stops {_as_option(names)}, and the rates will "
            f"mean 'failed by this step'. If it did not, pass --stops {NO_OTHER}, which means none but those named."
        )


def _is_implied(name: str, suspects: list[str]) -> bool:
    return any(name.startswith(f"{other}:") for other in suspects)


def _as_option(names: list[str]) -> str:
    return shlex.quote(",".join(f'"{name}"' if "," in name else name for name in names))


def _looks(study: Study) -> Iterator[tuple[str, Ints]]:
    """For each way in which the run may have stopped, (model, step, 4) counts."""
    counts = {track.name: going_on(study, track.steps) for track in study.design.tracks if not track.stops}
    for name, of_track in counts.items():
        yield name, of_track
        if len(study.models) > 1:
            yield from ((f"{name}:{model}", of_track[[index]]) for index, model in enumerate(study.models))
    if len(counts) > 1:
        yield EVERY, np.concatenate([of_track.reshape(-1, 1, 4) for of_track in counts.values()])


def going_on(study: Study, steps: list[int]) -> Ints:
    """(model, step, 4): first failures, those of them that are asked again, right answers, and those asked again."""
    asked = study.calls[:, steps] > 0
    wrong = always_wrong(study.calls[:, steps], study.flips[:, steps], study.pair_direction) & (study.outcome.is_binary)
    goes_on = np.logical_or.accumulate(asked[:, :0:-1], axis=1)[:, ::-1]
    failed, passed = wrong[:, :-1], (asked & ~wrong)[:, :-1]
    first = failed & (failed.cumsum(axis=1) == 1)
    counts = np.stack([first, first & goes_on, passed, passed & goes_on], axis=-1).reshape(len(asked), -1)
    by_model = sum_by(study.cell_model[study.pair_cell], counts, len(study.models))
    return by_model.reshape(len(study.models), -1, 4).astype(int)


def _chance(counts: Ints) -> float:
    """That so few failures would go on, if at each step the items that end had nothing to do with the answers."""
    failures, strays, passes, continued = np.moveaxis(counts, -1, 0)
    expected = np.nan_to_num(failures * ratio(continued, passes))
    # A part that plainly goes on is no evidence for the rest, and must not be named with it.
    if not expected.sum() or (strays.sum(axis=1) > _STRAYS * expected.sum(axis=1)).any():
        return 1.0
    from scipy.stats import hypergeom

    kept = np.arange(strays.sum() + 1)
    asked, went_on = failures + passes, strays + continued
    has_failures = failures > 0
    steps = zip(asked[has_failures], failures[has_failures], went_on[has_failures], strict=True)
    chances = (hypergeom.pmf(kept, *step) for step in steps)
    return float(reduce(lambda total, of_step: np.convolve(total, of_step)[: len(kept)], chances).sum())
