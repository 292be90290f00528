"""Hiding a function's name, which can give its task away. It is the one edit that touches code."""

import io
import re
import tokenize
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

from refcal_bayes.errors import InputError
from refcal_bayes.outcomes.table import IDENTIFIERS

MASK = "solved"
VISIBLE, MASKED = IDENTIFIERS
_CODE_FIELDS = ("canonical_solution", "test")


def masked_item(item: Mapping[str, Any], name: str, stem_field: str) -> dict[str, Any]:
    """The item with the new name in its prompt, its solution, its tests and `entry_point`."""
    code = {
        field: masked_code(item[field], name, in_text=False)
        for field in _CODE_FIELDS
        if isinstance(item.get(field), str)
    }
    stem = {stem_field: masked_text(item[stem_field], name)} if isinstance(item.get(stem_field), str) else {}
    return {**item, **code, **stem, "prompt": masked_code(item["prompt"], name), "entry_point": MASK}


def masked_text(text: str, name: str) -> str:
    """A name that is also a word, such as `longest`, counts only where it is plainly used as the name."""
    word = rf"(?<![\w.]){re.escape(name)}(?!\w)"
    if not (name.isalpha() and name[1:].islower()) and len(name) > 1:
        return re.sub(word, MASK, text)
    return re.sub(
        rf"{word}(?=\()|(?<=[`'\"]){word}(?=[`'\"]\W)(?!['\"]{{3}})|(?<=function ){word}|(?<=>>> ){word}", MASK, text
    )


def masked_code(code: str, name: str, in_text: bool = True) -> str:
    """Attributes of the same name stay. So do strings and comments, unless `in_text`."""
    lines = io.StringIO(code).readlines()
    starts = [0, *accumulate(map(len, lines))]
    try:
        tokens = list(tokenize.generate_tokens(iter([*lines, ""]).__next__))
    except (tokenize.TokenError, SyntaxError) as error:
        raise InputError(f"its code cannot be read, so its name cannot be masked ({error}).") from error
    for before, token in reversed(list(zip([None, *tokens], tokens, strict=False))):
        if token.type == tokenize.NAME and token.string == MASK != name:
            raise InputError(f"its code already uses the name {MASK!r}.")
        if token.type == tokenize.NAME and token.string == name and not (before and before.string == "."):
            new = MASK
        elif in_text and token.type in (tokenize.STRING, tokenize.COMMENT):
            new = masked_text(token.string, name)
        else:
            continue
        start = starts[token.start[0] - 1] + token.start[1]
        code = code[:start] + new + code[start + len(token.string) :]
    return code
