"""The metrics that need an optional library."""

import re
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from refcal_bayes.errors import InputError

EMBEDDING_MODEL = "sentence-transformers/all-mpnet-base-v2"
_FENCED = re.compile(r"```[^\n]*\n(.*?)(?:```|\Z)", re.DOTALL)


def _library(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f'{extra} needs a further library. In a clone, run: pip install ".[{extra}]"') from error


def embedding(name: str) -> Callable[[str, Sequence[str]], list[float]]:
    """The cosine, and 0 for a negative one. A text longer than the model reads is averaged over its pieces."""
    try:
        model = _library("sentence_transformers", "embedding").SentenceTransformer(name)
    except OSError as error:
        raise InputError(f"Cannot load the embedding model {name}: {error}") from error

    def vector(text: str) -> Any:
        encoding = model.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        spans = encoding["offset_mapping"]
        starts = [0, *(start for start, _ in spans[:: model.max_seq_length - 8][1:])]
        pieces = [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]
        lengths = np.array([len(piece) for piece in pieces])
        mean = lengths @ model.encode(pieces, normalize_embeddings=True, show_progress_bar=False)
        return mean / np.linalg.norm(mean)

    def cosines(baseline: str, responses: Sequence[str]) -> list[float]:
        first = vector(baseline)
        return [float(np.clip(first @ vector(response), 0, 1)) for response in responses]

    return cosines


def halstead(baseline: str, responses: Sequence[str]) -> list[float]:
    """Each response's Halstead difficulty less the baseline's, and NaN where either is not Python."""
    return [_difficulty(response) - _difficulty(baseline) for response in responses]


@lru_cache(2)
def _difficulty(text: str) -> float:
    visit = _library("radon.metrics", "halstead").h_visit
    code = "\n".join(_FENCED.findall(text)) or text
    try:
        with warnings.catch_warnings(action="ignore"):
            return float(visit(code).total.difficulty) if code else np.nan
    except (SyntaxError, ValueError, RecursionError):
        return np.nan
