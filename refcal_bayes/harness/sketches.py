"""A text as 128 bits, of which more agree the more alike two texts are. A table can keep them without the text."""

from collections.abc import Iterable

import numpy as np

from refcal_bayes.arrays import Ints

_SHORTEST = 12
# Tables store sketches, so these signs must never change: NumPy promises that for its legacy generator.
_SIGNS = np.random.RandomState(0).randint(2, size=(4093, 128)).astype(np.int8) * 2 - 1


def sketch(text: str) -> str:
    """Each run of three bytes votes on every bit. A very short text has too few, and gets no sketch."""
    if len(text) < _SHORTEST:
        return ""
    codes = np.frombuffer(text.casefold().encode(), np.uint8).astype(int)
    runs = np.unique((codes[:-2] * 65_599 + codes[1:-1] * 257 + codes[2:]) % len(_SIGNS))
    return np.packbits(_SIGNS[runs].sum(axis=0) > 0).tobytes().hex()


def distances(first: Iterable[str], second: Iterable[str]) -> Ints:
    """(first, second): the bits that differ."""
    differing = _as_words(first)[:, None] ^ _as_words(second)
    return np.asarray(np.bitwise_count(differing).sum(axis=2), int)


def _as_words(sketches: Iterable[str]) -> np.ndarray:
    """(sketch, 2): the 128 bits as two machine words."""
    return np.frombuffer(bytes.fromhex("".join(sketches)), np.uint64).reshape(-1, 2)
