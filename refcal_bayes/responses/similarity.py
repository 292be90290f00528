"""How like its baseline a response is, from 0 to 1. Each metric takes one baseline and all responses to it."""

import unicodedata
from collections.abc import Sequence
from functools import cache

import regex
from rapidfuzz.distance import LCSseq
from sacrebleu.metrics import BLEU

# These scripts put no spaces between words, so each character counts as one.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_CHARACTER = regex.compile(rf"{_UNSPACED}\p{{M}}*")
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*")
_ASCII_SEPARATORS = {code: " " for code in range(128) if not chr(code).isalnum()}

TOKENS = "lower-case runs of letters and digits in any script, and single characters in scripts without spaces"


def plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def _spaced(text: str) -> str:
    return text if text.isascii() else _CHARACTER.sub(r" \g<0> ", text)


def words(text: str) -> list[str]:
    """On ASCII text these are rouge-score's tokens, without stemming."""
    return text.lower().translate(_ASCII_SEPARATORS).split() if text.isascii() else _WORD.findall(_spaced(text.lower()))


def bleu(baseline: str, responses: Sequence[str]) -> list[float]:
    """sacrebleu's sentence BLEU, with the baseline's n-grams counted once."""
    metric = BLEU(effective_order=True, force=True, references=[[_spaced(baseline)]])
    return [min(metric.corpus_score([_spaced(response)], None).score / 100, 1) for response in responses]


@cache
def bleu_signature() -> str:
    return str(BLEU(effective_order=True, references=[["a"]]).get_signature())


def rouge_l(baseline: str, responses: Sequence[str]) -> list[float]:
    numbers: dict[str, int] = {}
    first, *others = (
        [numbers.setdefault(word, len(numbers)) for word in words(text)] for text in (baseline, *responses)
    )
    return [2 * LCSseq.similarity(first, other) / max(len(first) + len(other), 1) for other in others]


def jaccard(baseline: str, responses: Sequence[str]) -> list[float]:
    first, *others = (set(words(text)) for text in (baseline, *responses))
    return [len(first & other) / max(len(first | other), 1) for other in others]
