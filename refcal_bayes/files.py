"""Opening files, and writing them so that a failure leaves what was there before."""

import gzip
import hashlib
import io
import json
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any, cast

import pandas as pd

from refcal_bayes.errors import InputError

_STAGING_PREFIX = ".refcal-bayes-"
_FORMULA = r"^('*[=+\-@\t\r])"
ESCAPED_FORMULA = "^'" + _FORMULA[1:]
GZIP = b"\x1f\x8b"
_MOST_DIGITS = 4000  # Python converts no more
MOST_LINE_BYTES = 256 * 2**20


@contextmanager
def opened(source: Path | IO[bytes]) -> Iterator[IO[bytes]]:
    """The bytes of a file or a stream, unzipped if they are gzipped."""
    try:
        with source.open("rb") if isinstance(source, Path) else io.BufferedReader(cast(Any, source)) as file:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if file.peek(2)[:2] == GZIP else file
    except (OSError, EOFError, zlib.error) as error:
        name = source if isinstance(source, Path) else "standard input"
        raise InputError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from error


def has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def refuse_overwriting(out: Path, inputs: Iterable[object]) -> None:
    for path in (Path(source) for source in inputs if isinstance(source, str | PathLike)):
        if path.exists() and out.exists() and path.samefile(out):
            raise InputError(f"The output would overwrite its own input, {path}. Write it elsewhere.")


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """An empty scratch folder inside `folder`, from which finished files can be renamed into place."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=_STAGING_PREFIX, dir=folder))
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        notes = " ".join(getattr(error, "__notes__", []))
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}. {notes}".strip()) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which becomes `path` only once it is whole. A link is followed, and the mode stays."""
    target = path.resolve() if path.is_symlink() else path
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise InputError(f"Cannot write {path}: it is read-only, or not a plain file.")
    with staging(target.parent) as scratch:
        yield scratch / path.name
        if target.exists():
            shutil.copymode(target, scratch / path.name)
        (scratch / path.name).replace(target)


def move_in(scratch: Path, folder: Path, owned: Iterable[str] = ()) -> None:
    """Move all of `scratch` into `folder`, and remove the `owned` files that have no successor."""
    fresh = [path.relative_to(scratch) for path in scratch.rglob("*") if path.is_file()]

    def swap() -> None:
        for name in fresh:
            (folder / name).parent.mkdir(exist_ok=True)
        for stale in {Path(name) for name in owned}.difference(fresh):
            (folder / stale).unlink(missing_ok=True)
        for name in fresh:
            (scratch / name).replace(folder / name)

    # Ctrl-C reaches only the main thread, so it cannot stop the swap halfway.
    with ThreadPoolExecutor(1) as worker:
        worker.submit(swap).result()


def require_csv(path: Path) -> None:
    if {".parquet", ".xlsx", ".xls", ".ods", ".jsonl", ".json"} & {suffix.lower() for suffix in path.suffixes[-2:]}:
        raise InputError(f"Tables are written as CSV, so {path.name} would be misnamed. End it in .csv or .csv.gz.")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    escaped(table).to_csv(path, index=False, float_format="%.10g")


def escaped(table: pd.DataFrame) -> pd.DataFrame:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = table.select_dtypes(exclude=["number", "bool"])
    safe = table.copy()
    for name, column in text.items():
        safe[name] = column.astype("str").str.replace(_FORMULA, r"'\1", regex=True)
    return safe


def read_csv(path: Path, text_columns: Iterable[str]) -> pd.DataFrame:
    """The inverse of `write_csv`."""
    as_text = dict.fromkeys(text_columns, unescaped)
    return pd.read_csv(path, converters=as_text)


def unescaped(text: str) -> str:
    return re.sub(ESCAPED_FORMULA, r"\1", text)


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def file_hash(path: Path) -> str:
    """The same under either line ending, since Git may change a text's."""
    content = path.read_bytes()
    return hashlib.sha256(content if path.suffix == ".nc" else content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def prompt_hash(prompt: object) -> str:
    """Of a text, or of a chat's messages."""
    return text_hash(prompt if isinstance(prompt, str) else json.dumps(prompt, sort_keys=True, default=str))


def parse_json(content: bytes | bytearray) -> Any:
    """Python's harnesses write NaN, and integers of any length."""
    return json.loads(content, parse_int=lambda digits: int(digits) if len(digits) < _MOST_DIGITS else digits)


def json_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's number and object. Only a newline ends a line, since the text may hold other breaks."""
    with opened(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MOST_LINE_BYTES), b""), 1):
            if not line.strip():
                continue
            try:
                if len(line) == MOST_LINE_BYTES:
                    raise ValueError(f"it is past the limit of {MOST_LINE_BYTES >> 20} MB")
                if not isinstance(record := parse_json(line), dict):
                    raise ValueError("it is another kind of value")
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"{path}, line {number} is not one JSON object in UTF-8 ({error}). If it was cut short, remove it."
                ) from error
            yield number, record
