"""What files of format versions 1 and 2 leave unsaid."""

import numpy as np

from refcal_bayes.arrays import Ints, filled, ratio
from refcal_bayes.outcomes.stopping import going_on
from refcal_bayes.outcomes.study import Study


def inferred_stops(study: Study) -> tuple[str, ...]:
    """Version 2 does not store which tracks stop. Its draws mean what this rule made of its table."""
    return tuple(track.name for track in study.tracks if _was_taken_to_stop(going_on(study, track.steps)))


def _was_taken_to_stop(counts: Ints) -> bool:
    failures, strays, passes, continued = counts.sum(axis=1).T
    expected = failures * filled(ratio(continued, passes))
    surprise = np.exp(-(np.maximum(expected - strays, 0) ** 2) / np.maximum(2 * expected, 1))
    if strays.any():
        return bool(((strays < 0.2 * expected) & (surprise < 0.01)).any())
    ending = 1 - continued.sum() / max(failures.sum() + passes.sum(), 1)
    return bool(failures.sum() > 1 and ending ** failures.sum() < 0.2)
