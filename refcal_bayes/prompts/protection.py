"""What no edit may touch, because the answer can depend on it. When in doubt, a word is left alone."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from refcal_bayes.prompts.words import FUNCTION_WORDS, KEPT, NUMBERS, OPENERS, RELATIONS, SHORT_WORDS, SYMBOLS_AND_NAMES

type Span = tuple[int, int]

_MARKED = re.compile(
    r"""
      ```.*?(```|\Z) | `[^`\n]*`                               # code
    | \$\$.*?\$\$ | \$(?![\d\s])[^$]*\$ | \$\d[^$\n]*\S\$(?!\d) # mathematics, but not two prices
    | \\\(.*?\\\) | \\\[.*?\\\] | \\begin\{(\w+\*?)\}.*?\\end\{\2\}
    | (?<=\w)\([^()\n]*\) | \[[^\[\]\n]*\] | \{[^{}\n]*\}      # calls, lists and sets
    | "[^"\n]*" | “[^”\n]*” | ‘[^’\n]*’ | (?<!\w)'[^'\n]*'(?!\w) # quoted text is often the thing asked about
    """,
    re.VERBOSE | re.DOTALL,
)
_OPTIONS = re.compile(
    r"""
      (?<!\S) (\([A-Ja-j1-9]\) | \((i|ii|iii|iv|v)\) | [A-Ja-j]\)) \ [^\n]* (\n[ \t]+[^\n]+)*
    | ^\ * [A-Ja-j] (\.|:|\ -)\ [^\n]* (\n[ \t]+[^\n]+)*
    | (?<!\S) ([Aa][.:]\ (?=[^\n]*\s[Bb][.:]\ ) | 1[.)]\ (?=[^\n]*\s2[.)]\ ) | I\.\ (?=[^\n]*\sII\.\ )) [^\n]*
    | (?i: \b(options|choices) (\ are)? : ) [^\n]* (\n[^\n]+)*
    | (?<=\?) [ ]* (\n\ *([-*•]|\d[.)]|[IV]+\.)\ [^\n]*)+
    """,
    re.VERBOSE | re.MULTILINE,
)
# A line of a program, with the lines that are indented under it, or such a statement within a sentence.
_CODE = re.compile(
    r"""
      ^(?P<indent>[ \t]*) (?: (for|while|if|elif|else|with|try|except|finally|def|class|match|case)\b [^\n]*:
                            | [^\n]*\{ ) [ ]* (\#[^\n]*)? $ (\n*\n(?P=indent)[ \t]+[^\n]*)+
    | ^[ \t]* (>>>|\$\ |\#include|//|def\ |import\ |from\ \S+\ import\ |class\ \w+[:(]) [^\n]*
    | ^[ \t]* [\w.\[\]]+ (,\ \w+)* \ [-+*/:]?=\ [^\n]*
    | ^[ \t]* (?=[a-z]) (?= (return|yield|assert|del|print|echo|let|var|const)\b [^\n]*[^.?,\s] $ ) [^\n]*
    | ^ (?![ \t]*[A-Z][a-z]+\ ) [^\n]* [;{}] [ ]*$
    | \b (for\ \w+(,\ ?\w+)*\ in\ \S+ | (while|if|lambda)\ [^.?,\n]{1,60}): \ [^\n]*
    | \b (SELECT|UPDATE|DELETE|INSERT)\ [^\n]*(\n[ ]*[A-Z]{2,}\ [^\n]*)*
    | \bselect\ [^.?\n]{1,80}\ from\ \w+\ where\ [^\n]*
    """,
    re.VERBOSE | re.MULTILINE,
)
_ABOUT_ITS_WORDING = re.compile(
    r"\b(mis)?spel(l|t)|anagram|palindrom|grammat|grammar|punctuat|capitali[sz]|translat(e|ion into)\b|rhym|syllable"
    r"|\b(words?|sentences?|phrase|letters|vowels|consonants|pronoun|noun|verb|adjective)\b(?! (best|that best))"
    r"|\bthe (letter|term|string|proverb|saying|quote|idiom|lyrics?)\b",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"(?<!\S)\(?(\S+?)[)]?[.,;:?!]?(?!\S)")
_OPERATOR = re.compile(r"[-+*/^=<>≤≥≠×÷±−%&|→!]+")
_SYMBOL = re.compile(r".*[\d_=]|[^\Wa]\W*$|(?i:none|true|false|null)\b|[$`\\]")


class Word(NamedTuple):
    start: int
    end: int
    text: str


def protected_spans(text: str, is_docstring: bool) -> list[Span]:
    """Mathematics, code, quotations and options. A question about its own wording is protected whole."""
    if not is_docstring and _ABOUT_ITS_WORDING.search(text):
        return [(0, len(text))]
    return [match.span() for pattern in (_MARKED, _OPTIONS, _CODE) for match in pattern.finditer(text)]


def names_in_code(text: str) -> set[str]:
    return {name for match in _CODE.finditer(text) for name in re.findall(r"\w+", match[0])} - FUNCTION_WORDS


def plain_words(text: str) -> Iterator[Word]:
    """No number, unit, name, symbol or variable, and no small word that relates two of those."""
    tokens = list(_TOKEN.finditer(text))
    padded = ["", *(token[0] for token in tokens), ""]
    places = list(zip(tokens, padded, padded[2:], strict=False))
    letters_alone = [
        token for token, before, after in places if _is_letter(token[1]) and not _is_article(token[0], before, after)
    ]
    for token, before, after in places:
        word = token[1]
        if not _is_plain(word) or _OPERATOR.fullmatch(before) or _OPERATOR.fullmatch(after) or before[-1:].isdigit():
            continue  # after a number comes its unit
        relates = _SYMBOL.match(before) or _SYMBOL.match(after) or after[:1].isupper() or after.strip(".,?") in NUMBERS
        if word in RELATIONS and (relates or (letters_alone and "a" in (before, after.strip(".,?")))):
            continue
        if word[0].isupper() and not _is_opener(word, text[: token.start(1)][-40:], text):
            continue
        if (
            len(word) > 2
            or word.casefold() in SHORT_WORDS
            or (len(word) > 1 and not word.isascii())
            or (word in "aA" and not letters_alone)
        ):
            yield Word(*token.span(1), word)


def letters(word: str) -> list[str]:
    """Each letter with its combining marks."""
    clusters: list[str] = []
    for character in word:
        if clusters and unicodedata.category(character)[0] == "M":
            clusters[-1] += character
        else:
            clusters.append(character)
    return clusters


def _is_letter(token: str) -> bool:
    return len(token) == 1 and token.isalpha() and token != "I"


def _is_plain(word: str) -> bool:
    """Letters only, and not an acronym or camelCase. Scripts without spaces have no words to pick."""
    if word.casefold() in KEPT or word[1:] != word[1:].lower():
        return False
    if word.isascii():
        return word.isalpha()
    return all(letter[0].isalpha() and unicodedata.east_asian_width(letter[0]) not in "WF" for letter in letters(word))


def _is_opener(word: str, before: str, text: str) -> bool:
    """A capital marks a name, unless it starts a sentence and the word is known to be an ordinary one."""
    if not re.search(r"(^|[.?!:\n])\W*$", before) or word in SYMBOLS_AND_NAMES:
        return False
    return word.casefold() in OPENERS or bool(re.search(rf"(?<!\w){word.casefold()}(?!\w)", text))


def _is_article(token: str, before: str, after: str) -> bool:
    """Tells "a cell" from "let a be", "a times" and "vitamin A is"."""
    following = after.casefold().strip(".,?")
    leads_a_noun = len(after) > 1 and following not in FUNCTION_WORDS | RELATIONS and not _OPERATOR.fullmatch(after)
    return leads_a_noun and (token == "a" or (token == "A" and before[-1:] in ".?!"))
