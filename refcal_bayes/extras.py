"""The optional libraries, and the pretrained models that they load."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np

from refcal_bayes.arrays import Floats
from refcal_bayes.errors import InputError

EMBEDDING_MODEL = "sentence-transformers/all-mpnet-base-v2"


def library(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f'{extra} needs a further library. In a clone, run: pip install ".[{extra}]"') from error


@contextmanager
def loading(what: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the hub's libraries have errors of many kinds
        raise InputError(f"Cannot load {what}: {error}") from error


class Embedder:
    def __init__(self, name: str) -> None:
        with loading(f"the embedding model {name}"):
            self._model = library("sentence_transformers", "embedding").SentenceTransformer(name)

    def vector(self, text: str) -> Floats:
        """Of length 1. A text longer than the model reads is averaged over its pieces."""
        model = self._model
        encoding = model.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        spans = encoding["offset_mapping"]
        starts = [0, *(start for start, _ in spans[:: model.max_seq_length - 8][1:])]
        pieces = [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]
        lengths = np.array([max(len(piece), 1) for piece in pieces])
        mean = lengths @ model.encode(pieces, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(mean / np.linalg.norm(mean))
