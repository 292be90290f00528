"""A stem, and the words in it that an edit may touch."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from refcal_bayes.prompts.words import MATHEMATICS, NEGATIONS, STOPWORDS

type Span = tuple[int, int]

_PROTECTED = re.compile(
    r"""
      ```.*?(```|\Z) | `[^`\n]*`                               # code
    | \$\$.*?\$\$ | \$(?![\d\s])[^$]*\$ | \$\d[^$\n]*\S\$(?!\d) # mathematics, but not two prices
    | \\\(.*?\\\) | \\\[.*?\\\] | \\begin\{(\w+\*?)\}.*?\\end\{\2\}
    | (?<=\w)\([^()\n]*\) | \[[^\[\]\n]*\] | \{[^{}\n]*\}      # calls, lists and sets
    | "[^"\n]*" | “[^”\n]*” | (?<!\w)'[^'\n]*'(?!\w)           # quoted text is often the thing asked about
    | (?<!\S)(\([A-Ja-j]\)|[A-J]\))\ [^\n]* | ^\ *[A-J][.:]\ [^\n]*   # options
    | ^\ *(>>>|def\ |import\ |class\ \w+[:(]|\w+\ =\ )[^\n]*
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_TOKEN = re.compile(r"(?<!\S)\(?(\S+?)[)]?[.,;:?!]?(?!\S)")
_OPERATOR = re.compile(r"[-+*/^=<>≤≥≠×÷±−%&|→]+")
_VOWEL_SOUND = re.compile(r"(?!uni[^mn]|us[eu]|ut[ei]|eu|one)[aeiou]|hour|honest", re.IGNORECASE)
_NUMBER = re.compile(r".*\d")


class Word(NamedTuple):
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Stem:
    """The text that an edit works on. `words` are its plain words, which alone are editable."""

    text: str
    words: tuple[Word, ...]

    def replace(self, changes: Mapping[Word, str]) -> str:
        """The text with these words replaced."""
        parts, at = [], 0
        for word in sorted(changes):
            parts += [self.text[at : word.start], changes[word]]
            at = word.end
        return "".join([*parts, self.text[at:]])

    def reworded(self, changes: Mapping[Word, str]) -> str:
        """Like `replace`, but a capital stays a capital, and an article before the word is made to fit."""
        fitted = {word: new[:1].upper() + new[1:] if word.text[0].isupper() else new for word, new in changes.items()}
        for before, word in zip(self.words, self.words[1:], strict=False):
            if word in changes and before.text.casefold() in ("a", "an") and self.text[before.end : word.start] == " ":
                fitted.setdefault(before, before.text[0] + "n" * bool(_VOWEL_SOUND.match(changes[word])))
        return self.replace(fitted)

    def without(self, words: Iterable[Word]) -> str:
        """Each word goes with the space after it, or before punctuation with the space before it."""
        text = self.text
        for start, end, _ in sorted(words, reverse=True):
            space_after = text[end : end + 1] == " "
            space_before = not space_after and start > 1 and text[start - 1] == " " and text[start - 2].isalnum()
            text = text[: start - space_before] + text[end + space_after :]
        return text


def shuffled[T](options: Sequence[T], rng: Random) -> list[T]:
    """Python promises the same stream on every version only for `random()`."""
    return sorted(options, key=lambda _: rng.random())


def parse_stem(text: str, protected: Iterable[Span] = (), names: frozenset[str] = frozenset()) -> Stem:
    """`protected` spans and the `names` of variables are kept, beside all that looks like mathematics or code."""
    kept = bytearray(len(text))
    for start, end in (*protected, *(match.span() for match in _PROTECTED.finditer(text))):
        kept[start:end] = b"\1" * (end - start)
    words = (word for word in _plain_words(text) if not any(kept[word.start : word.end]) and word.text not in names)
    return Stem(text, tuple(words))


def letters(word: str) -> list[str]:
    """Each letter with its combining marks."""
    clusters: list[str] = []
    for character in word:
        if clusters and unicodedata.category(character)[0] == "M":
            clusters[-1] += character
        else:
            clusters.append(character)
    return clusters


def _plain_words(text: str) -> Iterator[Word]:
    tokens = list(_TOKEN.finditer(text))
    padded = ["", *(token[0] for token in tokens), ""]
    for token, before, after in zip(tokens, padded, padded[2:], strict=False):
        word, in_formula = token[1], _OPERATOR.fullmatch(before) or _OPERATOR.fullmatch(after)
        if not _is_plain(word) or in_formula or _NUMBER.fullmatch(before):  # after a number comes its unit
            continue
        if len(word) > 1 or _is_article(token[0], before, after):
            yield Word(*token.span(1), word)


def _is_plain(word: str) -> bool:
    """Letters only, and not an acronym or camelCase. Scripts without spaces have no words to pick."""
    if word.casefold() in NEGATIONS or word.casefold() in MATHEMATICS or word[1:] != word[1:].lower():
        return False
    if word.isascii():
        return word.isalpha()
    return all(letter[0].isalpha() and unicodedata.east_asian_width(letter[0]) not in "WF" for letter in letters(word))


def _is_article(token: str, before: str, after: str) -> bool:
    """Tells "a cell" from "let a be" and "vitamin A is"."""
    leads_a_noun = len(after) > 2 and after[:2].isalpha() and after.casefold().strip(".,") not in STOPWORDS
    return leads_a_noun and (token == "a" or (token == "A" and before[-1:] in ".?!"))
