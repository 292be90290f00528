"""A study's design: all that gives its calls their meaning. It is settled once, as the table is read, and stored."""

from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np

from refcal_bayes.arrays import Bools
from refcal_bayes.outcomes.outcome import DIRECTIONS, Outcome
from refcal_bayes.outcomes.table import CHANGE, FORMAT, IGNORE, PERTURBATION, REPEAT
from refcal_bayes.outcomes.tracks import Track
from refcal_bayes.outcomes.words import Words

WRONG, RANDOM = MISSING_CAUSES = ("wrong", "random")
BASELINE_RUNS = "(baseline runs)"


class Declared(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    """What the calls cannot show. It also holds for any part of them."""

    outcome: Outcome = Outcome()
    has_baseline: bool = True  # without one, every call is held against an imaginary best answer
    missing: str | None = None  # what calls without a verdict are
    sampled: bool = False  # absent rows were never meant to be asked
    harmless: tuple[str, ...] = ()  # formats that the user vouches for, whatever they do to the answers
    stops: tuple[str, ...] = ()  # the tracks that end at an item's first wrong answer
    rotated: tuple[str, ...] = ()  # conditions that only some items were meant to get
    collection: str = ""  # how `run` made the calls, for the methods


class Design(Declared, frozen=True, kw_only=True):
    """With the conditions that have a paired call. Masks and positions refer to `conditions`."""

    baseline: str  # "" if there is none
    conditions: tuple[str, ...]  # without the baseline, in the order of their families
    families: tuple[str, ...]
    tracks: tuple[Track, ...]
    expectations: dict[str, str]  # of the conditions, and the means of tracks, that are not meant to be ignored
    arms: tuple[str, ...]  # the factors under which the same items were asked in several ways
    tested: str = PERTURBATION  # the family that the table gives the perturbations: this, `change` or `prompt`

    @property
    def has_recoveries(self) -> bool:
        """The baseline has a level of its own, so that values can rise as well as fall."""
        return self.has_baseline and self.outcome.has_accuracy

    @property
    def has_masking(self) -> bool:
        return self.has_recoveries and not self.outcome.is_rating

    @property
    def directions(self) -> tuple[str, ...]:
        return DIRECTIONS if self.has_recoveries else DIRECTIONS[:1]

    @cached_property
    def words(self) -> Words:
        if not self.has_baseline:
            return self.outcome.words.of_prompts()
        return self.outcome.words.of_changes() if self.tested == CHANGE else self.outcome.words

    @property
    def reference(self) -> str | None:
        """The family that perturbations are held against: formats, failing that repeats. A change keeps its prompt."""
        candidates = (REPEAT,) if self.tested == CHANGE else (FORMAT, REPEAT)
        return next((family for family in candidates if family in self.families), None)

    def in_family(self, *families: str) -> Bools:
        return np.array([family in families for family in self.families], bool)

    def names_in(self, *families: str) -> list[str]:
        return self.names_of(self.in_family(*families))

    def names_of(self, mask: Bools) -> list[str]:
        return [self.conditions[position] for position in np.flatnonzero(mask)]

    def expecting(self, expectation: str) -> Bools:
        matches = [self.expectations.get(name, IGNORE) == expectation for name in self.conditions]
        return self.in_family(PERTURBATION) & np.array(matches, bool)

    @property
    def steps(self) -> list[int]:
        """The steps of one track after another."""
        return [step for track in self.tracks for step in track.steps]

    @cached_property
    def is_step(self) -> Bools:
        return np.isin(np.arange(len(self.conditions)), self.steps)

    @property
    def is_lone_perturbation(self) -> Bools:
        """A perturbation that is no step of a track."""
        return self.in_family(PERTURBATION) & ~self.is_step

    @cached_property
    def pools(self) -> dict[str, Bools]:
        """The sets of conditions whose means are reported, by name: the two background families and each track."""
        families = {f"({family})": self.in_family(family) for family in (REPEAT, FORMAT) if family in self.families}
        positions = np.arange(len(self.conditions))
        return families | {track.mean_name: np.isin(positions, track.steps) for track in self.tracks}

    def with_track_means(self, names: Sequence[str] | None) -> list[str]:
        """Users may call the mean of a track by the name of the track."""
        means = {track.name: track.mean_name for track in self.tracks if track.name not in self.conditions}
        given = [names] if isinstance(names, str) else names or ()
        return [means.get(name, name) for name in given]
