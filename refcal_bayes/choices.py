"""The options of a multiple-choice item, in the forms in which benchmarks publish them."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

import numpy as np

from refcal_bayes.errors import InputError

FIELDS = ("options", "choices", "endings")
_ONE_A_FIELD = re.compile(
    r"(?:(?:option|choice|answer|op)[ _]?)?([a-j])|(?:option|choice|sol|ending)[ _]?([0-9])", re.I
)
_STRING = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""


@dataclass(frozen=True)
class Options:
    texts: tuple[str, ...]
    labels: tuple[str, ...]  # by which the item's answer may name them
    fields: tuple[str, ...]  # where the item has them

    def reordered(self, item: Mapping[str, Any], order: Sequence[int]) -> dict[str, Any]:
        """The item's own fields, with its options in this order and its labels in place."""
        texts = [self.texts[at] for at in order]
        if len(self.fields) > 1:
            return dict(zip(self.fields, texts, strict=True))
        value = structured(item[self.fields[0]])
        if isinstance(value, dict):
            value = value | ({"text": texts} if "text" in value else dict(zip(value, texts, strict=True)))
        elif isinstance(value[0], dict):
            value = [
                option | {"text" if "text" in option else "value": text}
                for option, text in zip(value, texts, strict=True)
            ]
        else:
            value = [value[at] for at in order]
        return {self.fields[0]: value}


def find_options(item: Mapping[str, Any]) -> Options | None:
    """None also where they are one text, which can be shown but not taken apart."""
    for field in (name for wanted in FIELDS for name in item if name.casefold() == wanted):
        if isinstance(value := structured(item[field]), list | dict) and value:
            return _of_one_field(field, value)
    found = {
        (match[1] or match[2]).upper(): name
        for name, value in item.items()
        if (match := _ONE_A_FIELD.fullmatch(name)) and value not in (None, "")
    }
    labels = "".join(sorted(found))
    # Two fields called a and b are likelier to be the numbers of a sum.
    is_bare_pair = len(labels) == 2 and all(name in ("a", "b") for name in found.values())
    is_consecutive = any(alphabet.startswith(labels) for alphabet in (ascii_uppercase, "123456789", "012345678"))
    if len(labels) < 2 or is_bare_pair or not is_consecutive:
        return None
    fields = tuple(found[label] for label in labels)
    return Options(tuple(str(item[name]) for name in fields), tuple(labels), fields)


def _of_one_field(field: str, value: Any) -> Options:
    try:
        if isinstance(value, dict) and "text" in value:
            labels, texts = value.get("label", ()), value["text"]
        elif isinstance(value, dict):
            labels, texts = zip(*value.items(), strict=True)
        elif isinstance(value[0], dict):
            label_key, text_key = ("label", "text") if "text" in value[0] else ("key", "value")
            labels = [option[label_key] for option in value if label_key in option]
            texts = [option[text_key] for option in value]
        else:
            labels, texts = (), value
        is_plain = not isinstance(texts, str) and all(isinstance(text, str | int | float) for text in texts)
    except KeyError, TypeError:
        is_plain = False
    if not is_plain or len(texts) > len(ascii_uppercase) or len(labels) not in (0, len(texts)):
        raise InputError(f"{field!r} must be a list of at most 26 options, or their `label` and `text`.")
    return Options(tuple(map(str, texts)), tuple(map(str, labels)), (field,))


def structured(value: Any) -> Any:
    """Lists and objects as such, also where Parquet has arrays for them and CSV their text."""
    if isinstance(value, np.ndarray | list | tuple):
        return [element if isinstance(element, str) else structured(element) for element in value]
    if isinstance(value, dict):
        return {key: member if isinstance(member, str) else structured(member) for key, member in value.items()}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str) and value.startswith(("[", "{")):
        for parse in (json.loads, _python_literal):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                parsed = parse(value)
                return parsed if isinstance(parsed, list | dict) else value
    return value


def _python_literal(text: str) -> Any:
    """NumPy prints no commas, and Python would join such neighbours into one string."""
    string_and_gap = rf"({_STRING})(\s+(?=['\"]))?"
    with_commas = re.sub(string_and_gap, lambda match: f"{match[1]}, " if match[2] else match[1], text)
    return ast.literal_eval(with_commas)


def positions_named(answer: object, options: Options) -> dict[str, int]:
    """Each way in which the answer names one option: by `label`, `letter`, `index` or `text`."""
    name = str(answer).strip()
    texts = [text.strip() for text in options.texts]
    letters = ascii_uppercase[: len(texts)]
    names_by_way = {
        "label": list(options.labels),
        "letter": list(letters.lower() if name.islower() else letters),
        "index": [] if name in options.labels else list(map(str, range(len(texts)))),
        "text": texts,
    }
    positions = {}
    for way, names in names_by_way.items():
        sought = name.strip("().") if way == "letter" else name
        if sought in names:
            positions[way] = names.index(sought)
    return positions
