"""From a file to frames of its fields, indexed by row number. Text stays text, so `007` and `NA` are what they are."""

import codecs
import csv
import io
import json
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from itertools import batched, islice
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np
import pandas as pd

from refcal_bayes.errors import InputError
from refcal_bayes.files import opened
from refcal_bayes.outcomes.table import MOST_ROWS, heading

STANDARD_INPUT = "-"
MOST_BYTES = 8 * 2**30
MOST_LINE_BYTES = 16 * 2**20
MOST_COLUMNS = 2_000
ROWS_ABOVE_HEADER = 50
_ROWS_AT_ONCE = 500_000
_SEPARATORS = ",;\t|"
_PARQUET, _WORKBOOKS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_HEAD = 1000  # characters in which JSON must begin
_JSON = re.compile(r'\s*(\[)?\s*\{\s*"')


def read_table(path: Path, column: str = "item_id") -> pd.DataFrame:
    """The whole of a table whose header is the row with `column`."""
    return pd.concat([part.astype(object) for _, part in read_parts(path, column)] or [pd.DataFrame()]).fillna("")


def read_parts(path: Path, *columns: str, keeps_numbers: bool = False) -> Iterator[tuple[str, pd.DataFrame]]:
    """The table in pieces, each with the name of its file or sheet. The content tells the format.

    The header has one of the `columns`. JSON's numbers become their text, so that the ids 1.10 and 1.1 differ, unless
    it `keeps_numbers`.
    """
    raw = bytes_of(path)
    if raw.startswith(_PARQUET):
        yield from ((str(path), part) for part in _parquet(raw, path))
    elif raw.startswith(_WORKBOOKS):
        yield from _sheets(raw, path, columns)
    else:
        text = io.TextIOWrapper(io.BytesIO(raw), encoding_of(raw, path).replace("utf_8", "utf_8_sig"))
        start = _JSON.match(text.read(_HEAD))
        text.seek(0)
        parts = _json(text, path, bool(start[1]), keeps_numbers) if start else _delimited(text, path, columns)
        yield from ((str(path), part) for part in parts)


def bytes_of(path: Path) -> bytes:
    whole = io.BytesIO()
    lines = unfinished = 0
    has_lines = True
    with opened(sys.stdin.buffer if str(path) == STANDARD_INPUT else path) as file:
        while block := file.read(MOST_LINE_BYTES):
            ending = b"\n" if b"\n" in block else b"\r"
            if whole.tell() == 0:
                has_lines = not (block.startswith((_PARQUET, *_WORKBOOKS)) or _opens_array(block))
            whole.write(block)
            lines += block.count(ending)
            # A block is as long as the limit, so only a line that began before it can be longer.
            longest = unfinished + (block.index(ending) if ending in block else len(block))
            unfinished = len(block) - block.rindex(ending) - 1 if ending in block else longest
            for size, limit, what in (
                (lines, MOST_ROWS + ROWS_ABOVE_HEADER, f"has more than {MOST_ROWS:,} rows"),
                (whole.tell(), MOST_BYTES, f"holds more than {MOST_BYTES >> 30} GB"),
                (longest * has_lines, MOST_LINE_BYTES, f"has a line of more than {MOST_LINE_BYTES >> 20} MB"),
            ):
                if size > limit:
                    raise InputError(f"{path} {what}, which is the limit.")
    return whole.getvalue()


def _opens_array(start: bytes) -> bool:
    encoding = "utf_16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf_8_sig"
    head = start[: 4 * _HEAD].decode(encoding, "replace")[:_HEAD]
    return head.lstrip().startswith("[")


def is_delimited(raw: bytes) -> bool:
    return not (raw.startswith((_PARQUET, *_WORKBOOKS)) or _JSON.match(raw[:_HEAD].decode("utf_8_sig", "replace")))


def encoding_of(raw: bytes, path: Path) -> str:
    encodings = ["utf_8", "utf_16", "cp1252"]
    found = charset_normalizer.from_bytes(raw, cp_isolation=encodings, threshold=1, preemptive_behaviour=False).best()
    if found is None or (found.encoding != "utf_16" and b"\0" in raw):
        raise InputError(f"{path} is not a table. Save it as CSV in UTF-8, or as Parquet, JSONL or xlsx.")
    return found.encoding


def _header_row(rows: list[list[Any]], columns: Sequence[str]) -> int | None:
    wanted = set(map(heading, columns))
    return next((at for at, row in enumerate(rows) if not wanted.isdisjoint(map(heading, row))), None)


def find_header(lines: list[str], path: Path, columns: Sequence[str]) -> tuple[int, str]:
    """Its position among the first lines, and its separator."""
    fields = [
        [name.strip(" \"'\r\n") for name in re.split(f"[{_SEPARATORS}]", line, maxsplit=MOST_COLUMNS)] for line in lines
    ]
    # Without the column, the first full row is the header that the message about it will quote.
    uncommented = [[] if line.startswith("#") else row for line, row in zip(lines, fields, strict=True)]
    if (at := _header_row(uncommented, columns)) is None and (at := _header_row(fields, columns)) is None:
        at = next((at for at, row in enumerate(fields) if sum(map(bool, row)) > 1), None)
    if at is None or len(fields[at]) < 2:
        raise InputError(
            f"{path} has no header row with the column `{columns[0]}` and others. "
            "Columns are separated by commas, semicolons or tabs."
        )
    if len(fields[at]) > MOST_COLUMNS:
        raise InputError(f"{path} has more than {MOST_COLUMNS:,} columns, which is the limit.")
    try:
        return at, csv.Sniffer().sniff(lines[at].rstrip("\r\n") + "\n", _SEPARATORS).delimiter
    except csv.Error as error:
        raise InputError(f"Cannot tell what separates the columns in the header of {path}.") from error


def _delimited(text: IO[str], path: Path, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
    lines = list(islice(text, ROWS_ABOVE_HEADER))
    at, separator = find_header(lines, path, columns)
    try:
        names = next(csv.reader([lines[at]], delimiter=separator, skipinitialspace=True))
        # The parser starts at the header, because a title may hold a stray quote.
        text.seek(0)
        for _ in range(at):
            text.readline()
        parts = pd.read_csv(
            text,
            sep=separator,
            skiprows=1,
            names=range(len(names)),
            index_col=False,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            chunksize=_ROWS_AT_ONCE,
        )
        while True:
            # pandas only warns when it drops the surplus fields of a first row that is too long.
            with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
                if (part := next(parts, None)) is None:
                    return
            yield part.set_axis(names, axis="columns").set_axis(part.index + at + 2)
    except (csv.Error, ValueError, pd.errors.ParserWarning) as error:
        reason = re.sub(r"(?<=line )\d+", lambda line: str(int(line[0]) + at), str(error).strip())
        raise InputError(
            f"Cannot split {path} into the columns of its header: {reason} "
            "Put double quotes around any field that holds the separator, such as a decimal comma."
        ) from error


def _json(text: IO[str], path: Path, is_array: bool, keeps_numbers: bool) -> Iterator[pd.DataFrame]:
    decode = (json.JSONDecoder() if keeps_numbers else json.JSONDecoder(parse_float=str, parse_int=str)).decode

    def parsed(number: int, line: str) -> Any:
        try:
            return decode(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {number} is not JSON ({error}). If it was cut short, remove it.") from error

    lines = ((number, parsed(number, line)) for number, line in enumerate(text, 1) if line.strip())
    for batch in batched(
        enumerate(parsed(1, text.read()), 1) if is_array else lines, _ROWS_AT_ONCE // 25, strict=False
    ):
        numbers, records = zip(*batch, strict=True)
        if strays := [number for number, record in batch if not isinstance(record, dict)]:
            raise InputError(f"{path}, record {strays[0]} is not a JSON object.")
        fields = list(dict.fromkeys(name for record in records for name in record))
        if len(fields) > MOST_COLUMNS:
            raise InputError(f"{path} has more than {MOST_COLUMNS:,} fields, which is the limit.")
        yield pd.DataFrame(records, index=numbers, columns=pd.Index(fields, dtype="object"), dtype=object)


def _parquet(raw: bytes, path: Path) -> Iterator[pd.DataFrame]:
    import pyarrow
    import pyarrow.parquet

    try:
        file, done = pyarrow.parquet.ParquetFile(io.BytesIO(raw)), 0
        if file.metadata.num_rows > MOST_ROWS:
            raise InputError(f"{path} has more than {MOST_ROWS:,} rows, which is the limit.")
        for batch in file.iter_batches(_ROWS_AT_ONCE):
            part = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
            yield part.set_axis(part.index + done + 1)
            done += len(part)
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{path} is a damaged Parquet file: {error}") from error


def _sheets(raw: bytes, path: Path, columns: Sequence[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Every sheet that has the header counts. A merged cell's value holds for all its rows."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in book.sheet_names]
    except CalamineError as error:
        raise InputError(f"{path} is damaged, or is an archive and not a workbook: {error}") from error
    found = False
    for sheet in sheets:
        rows = sheet.to_python(skip_empty_area=False)
        if (at := _header_row(rows[:ROWS_ABOVE_HEADER], columns)) is None:
            continue
        cells, found = np.array(rows, object), True
        for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
            cells[top : bottom + 1, left : right + 1] = cells[top : top + 1, left : left + 1]
        yield f"{path} ({sheet.name})", pd.DataFrame(cells, range(1, len(rows) + 1), rows[at], object).iloc[at + 1 :]
    if not found:
        raise InputError(
            f"No sheet of {path} has a header row with the column `{columns[0]}`. Name yours with --column."
        )
