"""Parts of a JSON file of any size."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import ijson

_BARE_NAN = re.compile(rb"(?<=[:,\[\s])(NaN|-?Infinity)(?=\s*[,}\]])")


class _StrictJson:
    """Python harnesses write a bare NaN for "unscored", which a streaming parser refuses."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        chunk = self._file.read(size) + self._file.readline(size) + self._file.readline(size)
        return _BARE_NAN.sub(b"null", chunk) if b"NaN" in chunk or b"Infinity" in chunk else chunk


def values(path: Path, prefix: str) -> Iterator[Any]:
    """The values at an ijson prefix, such as `samples.item`."""
    with path.open("rb") as file:
        yield from ijson.items(_StrictJson(file), prefix, use_float=True)


def entries(path: Path, prefix: str) -> Iterator[tuple[str, Any]]:
    with path.open("rb") as file:
        yield from ijson.kvitems(_StrictJson(file), prefix, use_float=True)


def first(path: Path, prefix: str) -> Any:
    return next(values(path, prefix), None)
