"""A response against its gold reference."""

import ast
import re
from collections import Counter
from contextlib import suppress
from decimal import Decimal

import numpy as np

from refcal_bayes.errors import InputError
from refcal_bayes.responses.similarity import words

RULES = ("exact", "contains", "f1")
_NUMBER = re.compile(
    r"((?:(?<!\w)[-−][$€£¥]?)?(?<![\w.])(?:(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d\d?)?(?!\d))",
    re.ASCII,
)
_MEANINGFUL_SIGN = re.compile(r"(?<![-=])[<>≤≥]=?(?= ?[-−]?\d)|(?<=\b[A-Za-z])(?:\+\+|#)")  # x < 3, C++
# The name of an option or a vitamin, which is no article.
_LETTER_A = re.compile(r"\bA\b(?! (?!(?:is|and|or|because|since|seems|looks)\b)\w)(?![-.'’]\w)|\ba(?=\W*$|[.,;:)] )")
_CAPITAL_A_WITHIN = re.compile(r"(?<=[a-z:,] )A\b")  # a letter too, where one is expected
_LETTER = "lettera"


def grade(response: str, reference: object, rule: str, lists: str | None) -> float:
    """NaN without a reference. A list holds alternatives (`any`), or the parts of one answer (`all`)."""
    given = _as_list(reference)
    if not (
        golds := [tokens for gold in given if gold is not None and gold == gold and (tokens := _tokens(str(gold)))]
    ):
        return np.nan
    if len(golds) > 1 and lists is None:
        raise InputError("Some references are lists. Pass --lists any if they are alternatives, or all if parts.")
    if any(_LETTER in gold for gold in golds):
        response = _CAPITAL_A_WITHIN.sub(_LETTER, response)
    answer = _tokens(response)
    if lists == "all" and rule != "contains":
        golds = [[token for gold in golds for token in gold]]
    marks = [_mark(answer, gold, rule) for gold in golds]
    return min(marks) if lists == "all" else max(marks)


def _as_list(reference: object) -> list[object]:
    """In a CSV file a list is saved as its text."""
    if isinstance(reference, str) and reference.startswith("["):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            reference = ast.literal_eval(reference)
    return list(reference) if isinstance(reference, list | np.ndarray) else [reference]


def _mark(answer: list[str], gold: list[str], rule: str) -> float:
    if rule == "f1":
        return 2 * (Counter(answer) & Counter(gold)).total() / (len(answer) + len(gold))
    return float(answer == gold if rule == "exact" else f" {' '.join(gold)} " in f" {' '.join(answer)} ")


def _tokens(text: str) -> list[str]:
    """Without case, punctuation or articles. A number keeps its sign and decimals, so 1,200.0 is 1200."""
    tokens, text = [], _MEANINGFUL_SIGN.sub(lambda sign: f" sign{sign[0].encode().hex()} ", text)
    for position, part in enumerate(_NUMBER.split(_LETTER_A.sub(_LETTER, text))):
        if position % 2:
            tokens.append(f"{Decimal(re.sub('[,$€£¥]', '', part).replace('−', '-')).normalize():f}")
        else:
            tokens += words(part)
    return [token for token in tokens if token not in ("a", "an", "the")] or tokens
