"""A CSV file as its owner saved it, so that cells can be changed and rows added while all else stays."""

import codecs
import csv
import gzip
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from refcal_bayes.errors import InputError
from refcal_bayes.files import GZIP, escaped, has_content
from refcal_bayes.outcomes.reading import ROWS_ABOVE_HEADER, bytes_of, encoding_of, find_header, is_delimited

_BOM_ENCODINGS = {codecs.BOM_UTF8: "utf_8", codecs.BOM_UTF16_LE: "utf_16_le", codecs.BOM_UTF16_BE: "utf_16_be"}


@dataclass(frozen=True)
class Sheet:
    rows: tuple[tuple[str, list[str]], ...] = (("", []),)  # each as it is written, and its cells; the header first
    notes: str = ""  # above the header
    separator: str = ","
    ending: str = "\n"
    encoding: str = "utf_8"
    bom: bytes = b""
    is_zipped: bool = False

    @property
    def header(self) -> list[str]:
        return self.rows[0][1]

    @property
    def cells(self) -> pd.DataFrame:
        """Its columns are numbered."""
        width = len(self.header)
        rows = [cells[:width] + [""] * (width - len(cells)) for _, cells in self.rows[1:]]
        return pd.DataFrame(rows, columns=range(width), dtype=object)

    def with_changes(self, changes: pd.DataFrame, more_columns: list[str]) -> bytes:
        """The file with the cells of `changes` that are not null. Its columns are numbered, and new rows come last."""
        width = len(self.header) + len(more_columns)
        texts = escaped(changes).mask(changes.isna(), None).reindex(columns=range(width))
        changed = dict(zip(texts.index + 1, texts.astype(object).to_numpy().tolist(), strict=True))
        if more_columns:
            changed[0] = [*[None] * len(self.header), *more_columns]
        text = io.StringIO(newline="")
        text.write(self.notes)
        writer = csv.writer(text, delimiter=self.separator, lineterminator=self.ending)
        new_rows: list[tuple[str, list[str]]] = [("", [])] * (max(changed) + 1 - len(self.rows))
        for number, (written, cells) in enumerate([*self.rows, *new_rows]):
            if number in changed:
                padded = zip(changed[number], [*cells, *[""] * width], strict=False)
                writer.writerow([new if isinstance(new, str) else old for new, old in padded])
            else:
                padding = self.separator * (width - len(cells)) if any(cells) else ""
                text.write(written.rstrip("\r\n") + padding + self.ending)
        content = self.bom + text.getvalue().encode(self.encoding)
        return gzip.compress(content, 6, mtime=0) if self.is_zipped else content


def read_sheet(path: Path) -> Sheet:
    if not has_content(path):
        return Sheet(separator="\t" if ".tsv" in path.suffixes[-2:] else ",", is_zipped=path.suffix == ".gz")
    raw = bytes_of(path)
    if not is_delimited(raw):
        raise InputError(f"{path} is not CSV, so nothing can be added to it.")
    bom = next((bom for bom in _BOM_ENCODINGS if raw.startswith(bom)), b"")
    encoding = _BOM_ENCODINGS.get(bom) or encoding_of(raw, path)
    try:
        lines = list(io.StringIO(raw.removeprefix(bom).decode(encoding), newline=""))
        at, separator = find_header(lines[:ROWS_ABOVE_HEADER], path, ["item_id"])
        rows = tuple(_rows(lines[at:], separator))
    except (csv.Error, UnicodeError) as error:
        raise InputError(f"Cannot split {path} into rows, so nothing can be added to it: {error}") from error
    if any(any(cells[len(rows[0][1]) :]) for _, cells in rows):
        raise InputError(f"{path} has a row with more fields than its header, so nothing can be added to it.")
    with path.open("rb") as file:
        is_zipped = file.read(2) == GZIP
    ending = lines[at][len(lines[at].rstrip("\r\n")) :] or "\n"
    return Sheet(rows, "".join(lines[:at]), separator, ending, encoding, bom, is_zipped)


def _rows(lines: list[str], separator: str) -> Iterator[tuple[str, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), *map(len, lines)))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    start = 0
    for cells in reader:
        yield "".join(lines[start : reader.line_num]), cells
        start = reader.line_num
