"""From a delimited file to a frame of text, indexed by row number."""

import csv
import gzip
import io
import re
import warnings
import zlib
from pathlib import Path

import charset_normalizer
import pandas as pd

from refcal_bayes.errors import InputError

_ROWS_ABOVE_HEADER = 50


def read_table(path: Path, column: str = "item_id") -> pd.DataFrame:
    """Read every field as text, so that `007` and `NA` stay what they are. The header is the row with `column`."""
    try:
        stored = path.read_bytes()
        raw = gzip.decompress(stored) if path.suffix.lower() == ".gz" else stored
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}.") from error
    text = charset_normalizer.from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None:
        raise InputError(f"{path} is not a text table. Save it as CSV in UTF-8.")
    return _parse(io.StringIO(str(text), newline=None), path, column)


def _parse(text: io.StringIO, path: Path, column: str) -> pd.DataFrame:
    name = re.compile(rf"""(^|[,;\t|])[ "]*{column.replace("_", "[_ -]")}[ "]*([,;\t|]|$)""", re.IGNORECASE)
    for header_row in range(1, _ROWS_ABOVE_HEADER + 1):  # noqa: B007 (the count is used below)
        header = text.readline()
        if name.search(header):
            break
    else:
        raise InputError(
            f"{path} has no header row with the column `{column}`. "
            "An outcomes table is a CSV file with at least item_id, condition and correct."
        )
    try:
        separator = csv.Sniffer().sniff(header, ",;\t|").delimiter
        names = next(csv.reader([header], delimiter=separator, skipinitialspace=True))
        text.seek(0)
        # pandas only warns when it drops the surplus fields of a first row that is too long.
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                text,
                sep=separator,
                skiprows=header_row,
                names=range(len(names)),
                index_col=False,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except (csv.Error, pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise InputError(
            f"Cannot split {path} into the columns of its header: {str(error).strip()} "
            "Put double quotes around any field that holds the separator."
        ) from error
    return frame.set_axis(names, axis="columns").set_axis(frame.index + header_row + 1)
