"""Writing files so that a failure leaves what was there before."""

import gzip
import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from refcal_bayes.errors import InputError

_STAGING_PREFIX = ".refcal-bayes-"
_FORMULA = re.compile(r"^(?='*[=+\-@\t\r])")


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
    """A path to write to, which becomes `path` only once it is whole."""
    with staging(path.parent) as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(path)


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


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = table.select_dtypes(exclude=["number", "bool"])
    safe = {name: column.astype("str").str.replace(_FORMULA, "'", regex=True) for name, column in text.items()}
    table.assign(**{str(name): column for name, column in safe.items()}).to_csv(path, index=False, float_format="%.10g")


def read_csv(path: Path, text_columns: Iterable[str]) -> pd.DataFrame:
    """The inverse of `write_csv`."""
    as_text = dict.fromkeys(text_columns, unescaped)
    return pd.read_csv(path, converters=as_text)


def unescaped(text: str) -> str:
    return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text


def text_hash(text: str) -> str:
    """The `prompt_hash` of a text."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def json_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's number and object. Only a newline ends a line, since the text may hold other breaks."""
    number = 0
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    if not isinstance(record := json.loads(line), dict):
                        raise ValueError("it is another kind of value")
                    yield number, record
    except (OSError, EOFError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
    except ValueError as error:
        raise InputError(
            f"{path}, line {number} is not one JSON object in UTF-8 ({error}). If it was cut short, remove it."
        ) from error
