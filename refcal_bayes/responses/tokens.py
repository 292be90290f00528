"""A text as the words, numbers and signs that carry its meaning."""

import unicodedata
from decimal import Decimal
from functools import lru_cache, reduce

import regex

from refcal_bayes.responses.similarity import words

CURRENCIES = frozenset("$€£¥")
OPERATORS = frozenset("+-*/^√±<>≤≥≠#")
NUMBER = (
    r"(?:(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?|(?<![\w.])\.[0-9]+)(?:[eE][-+]?[0-9]{1,2}(?![0-9]))?"
)
# What stands between two braces. The depth is bounded, so that a flood of open braces fails at once.
IN_BRACES = reduce(lambda inner, _: rf"(?:[^{{}}]{{1,200}}+|\{{{inner}\}}){{0,60}}+", range(7), "[^{}]{0,200}+")

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺"
_KEYBOARD = str.maketrans("−–‐‑⁄", "----/")
_SPELLINGS = {
    **dict.fromkeys(["×", "·", r"\times", r"\cdot"], "*"),
    **dict.fromkeys(["÷", r"\div"], "/"),
    **dict.fromkeys(["<=", r"\leq", r"\le"], "≤"),
    **dict.fromkeys([">=", r"\geq", r"\ge"], "≥"),
    **dict.fromkeys(["!=", r"\neq", r"\ne"], "≠"),
    **dict.fromkeys(["->", "=>", "→", r"\(", r"\)", r"\[", r"\]", r"\ ", r"\;"], " "),
    **dict.fromkeys([r"\left", r"\right", r"\,", r"\!"], ""),
    **{r"\sqrt": "√", r"\pm": "±", r"\pi": "π", r"\infty": "∞", r"\%": "%", r"\$": "$", "{,}": ",", "’": "'"},
}
_SPELLING = regex.compile(
    "|".join(regex.escape(spelling) + ("(?![a-z])" if spelling[-1].isalpha() else "") for spelling in _SPELLINGS)
)
_REWRITES = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\(?:boxed|fbox|text\w{0,2}|math\w{2}|mbox)\b|</?[a-z]{1,10}>", " "),
        (r"\\[dt]?frac\s?\{([\w.]{1,40})\}\{([\w.]{1,40})\}", r" \1/\2 "),
        (rf"\\[dt]?frac\s?\{{({IN_BRACES})\}}\{{({IN_BRACES})\}}", r"(\1)/(\2)"),
        (r"\$([^$\n]{0,200}[^\s$])\$(?![0-9])", r"\1"),  # mathematics, and not two prices
        (r"(?<=[\w)])\*\*(?=[0-9(])", "^"),
        (r"\b\p{Lu}\.(?: ?\p{Lu}\.){1,9}", lambda match: regex.sub("[. ]", "", match[0])),
        (r"n't\b", " not"),
        (r"(?<=\p{L})'s\b|(?<=\p{L})'(?=\p{L})", ""),
    )
]
_OPERAND_BEFORE = r"(?<=(?:[0-9)}]|\b\p{L}|[0-9]\p{L}) ?)"
_OPERAND_AFTER = r"(?= ?(?:[0-9({√π]|\.[0-9]|\p{L}\b))"
_PART = regex.compile(
    rf"""
      (?<number> (?<![A-Za-z0-9]) {NUMBER} )
    | (?<sign> [+/^=<>≤≥≠√±%∞$€£¥∪∩∈⊂¬♭♯]
             | {_OPERAND_BEFORE.replace(" ", "[ ]")} [-*] {_OPERAND_AFTER.replace(" ", "[ ]")}
             | (?<![\w-]) - (?=[0-9.($€£¥√π∞]|\p{{L}}\b|[ ][0-9]+/|[ ]?\\)      # a minus, and no hyphen or bullet
             | (?<=\b\p{{Lu}}\w{{0,2}}) [-\#] (?![\w-])                        # O-, C#
             | (?<=\b[a-z]'{{0,2}}) ' (?='*\() | (?<=(?:\A|[-+*/])[ ]?(?:[0-9]{{1,2}}|n)) !    # f'(x), 5!
             | (?<=\A\s*) [-*] (?=\s*\Z)
             | [(\[] (?=[^()\[\]\n]{{1,40}}[)\]]) (?=[^()\[\]\n]{{0,40}}?(?:[0-9∞],|\w[ ]?[-+][ ]?(?:[0-9]|\p{{L}}\b)))
             | (?<=[(\[][^()\[\]\n]{{0,40}}(?:[0-9∞],|\w[ ]?[-+][ ]?(?:[0-9]|\p{{L}}\b))[^()\[\]\n]{{0,40}}) [)\]] )
    """,
    regex.VERBOSE,
)
# The name of an option, a vitamin or a variable, which is no article.
_LETTER_A = regex.compile(r"(?<![A-Za-z])(?:A(?![A-Za-z])(?! (?!(?:is|and|or)\b)\w)|a(?=\W{0,9}$|[.,;:)] ))")
_NAMED_A = "lettera"


def with_plain_signs(text: str) -> str:
    """Powers, fractions and dashes as a keyboard has them."""
    if text.isascii():
        return text
    text = regex.sub(
        f"[{_SUPERSCRIPTS}]+", lambda power: f"^{power[0]}" if len(power[0]) == 1 else f"^{{{power[0]}}}", text
    )
    return unicodedata.normalize("NFKC", regex.sub("[¼-¾⅐-⅞]", r" \g<0>", text)).translate(_KEYBOARD)


def normalised(text: str) -> str:
    """One spelling for each sign, without LaTeX's markup."""
    return _SPELLING.sub(lambda match: _SPELLINGS[match[0]], with_plain_signs(text))


@lru_cache(256)
def tokens(text: str) -> list[str]:
    """Without case, accents, punctuation or articles. A number is its value, so 1,200.0 is 1200."""
    text = normalised(text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    found = []
    at = 0
    for part in _PART.finditer(text):
        found += _words(text[at : part.start()])
        found.append(part["sign"] or f"{Decimal(part['number'][:200].replace(',', '')).normalize():f}")
        at = part.end()
    found += _words(text[at:])
    return [token for token in found if token not in ("a", "an", "the")] or found


def _words(text: str) -> list[str]:
    if not text.isascii():
        text = unicodedata.normalize("NFC", regex.sub(r"(?<=[a-zA-Z])\p{M}+", "", unicodedata.normalize("NFD", text)))
    return words(_LETTER_A.sub(f" {_NAMED_A} ", text))


def places(sought: list[str], among: list[str]) -> list[int]:
    """Where these tokens stand whole, and not as a part of an expression, as 2 does in 1/2."""
    padded = ["", *among, ""]
    size = len(sought)
    return [
        at
        for at, first in enumerate(among)
        if sought and first == sought[0] and among[at : at + size] == sought
        if OPERATORS.isdisjoint([padded[at], padded[at + size + 1]])
    ]
