"""The objects in a JSON file: its lines, the elements of its array, or itself."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from refcal_bayes.errors import InputError
from refcal_bayes.files import MOST_LINE_BYTES, json_lines, opened, parse_json

MOST_BYTES = 2 * 2**30  # of one JSON value, which has to be parsed whole


def json_objects(path: Path) -> Iterator[Any]:
    if _is_one_a_line(path):
        yield from (row for _, row in json_lines(path))
    else:
        value = json_value(path)
        yield from value if isinstance(value, list) else [value]


def json_value(path: Path) -> Any:
    content = bytearray()
    with opened(path) as file:
        while block := file.read(MOST_LINE_BYTES):
            content += block
            if len(content) > MOST_BYTES:
                raise InputError(f"{path} is one JSON value of more than {MOST_BYTES >> 30} GB, which is the limit.")
    return parse_json(content) if content and not content.isspace() else []


def _is_one_a_line(path: Path) -> bool:
    """Within one JSON value, no `{` can follow a `}`."""
    with opened(path) as file:
        lines = iter(lambda: file.readline(MOST_LINE_BYTES), b"")
        filled = filter(None, (line.removeprefix(codecs.BOM_UTF8).strip() for line in lines))
        first = next(filled, b"")
        second = next(filled, b"")
    return first.startswith(b"{") and first.endswith(b"}") and second.startswith(b"{")
