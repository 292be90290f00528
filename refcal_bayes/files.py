"""Writing files so that a failure leaves what was there before."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from refcal_bayes.errors import InputError

_STAGING_PREFIX = ".refcal-bayes-"
_FORMULA = re.compile(r"^(?=[=+\-@\t\r])")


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
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which becomes `path` only once it is whole."""
    with staging(path.parent) as scratch:
        yield scratch / path.name
        os.replace(scratch / path.name, path)  # noqa: PTH105


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = table.select_dtypes(exclude=["number", "bool"])
    safe = {name: column.astype("str").str.replace(_FORMULA, "'", regex=True) for name, column in text.items()}
    table.assign(**{str(name): column for name, column in safe.items()}).to_csv(path, index=False, float_format="%.10g")
