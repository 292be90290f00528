"""The metrics that need an optional library."""

import re
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from refcal_bayes.extras import Embedder, library

_FENCED = re.compile(r"```[^\n]*\n(.*?)(?:```|\Z)", re.DOTALL)


def embedding(name: str) -> Callable[[str, Sequence[str]], list[float]]:
    """The cosine, and 0 for a negative one."""
    vector = Embedder(name).vector

    def cosines(baseline: str, responses: Sequence[str]) -> list[float]:
        first = vector(baseline)
        return [float(np.clip(first @ vector(response), 0, 1)) for response in responses]

    return cosines


def halstead(baseline: str, responses: Sequence[str]) -> list[float]:
    """Each response's Halstead difficulty less the baseline's, and NaN where either is not Python."""
    return [_difficulty(response) - _difficulty(baseline) for response in responses]


@lru_cache(2)
def _difficulty(text: str) -> float:
    visit = library("radon.metrics", "halstead").h_visit
    code = "\n".join(_FENCED.findall(text)) or text
    try:
        with warnings.catch_warnings(action="ignore"):
            return float(visit(code).total.difficulty) if code else np.nan
    except SyntaxError, ValueError, RecursionError:
        return np.nan
