"""A stem, and the words in it that an edit may touch."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from random import Random

from refcal_bayes.prompts.protection import Span, Word, names_in_code, plain_words, protected_spans
from refcal_bayes.prompts.words import QUANTITIES

_VOWEL_SOUND = re.compile(r"(?!uni[^mn]|us[eu]|ut[ei]|eu|one)[aeiou]|hour|honest", re.IGNORECASE)
_TECHNICAL = re.compile(r"[\d=+<>^_$`\\]|\w\(|(?<![\w'’.-])[B-HJ-Zb-z](?![\w'’-])")


@dataclass(frozen=True)
class Stem:
    """The text that an edit works on. `words` are its plain words, which alone are editable."""

    text: str
    words: tuple[Word, ...]
    protected: bytes  # for each character
    is_technical: bool  # it has quantities, variables or code, whose relations hang on small words
    names: frozenset[str] = frozenset()  # of its variables

    def is_free(self, word: Word) -> bool:
        return not any(self.protected[word.start : word.end])

    def replace(self, changes: Mapping[Word, str]) -> str:
        """The text with these words replaced."""
        parts = []
        at = 0
        for word in sorted(changes):
            parts += [self.text[at : word.start], changes[word]]
            at = word.end
        return "".join([*parts, self.text[at:]])

    def reworded(self, changes: Mapping[Word, str]) -> str:
        """Like `replace`, but a capital stays a capital, and an article before the word is made to fit."""
        fitted = {word: new[:1].upper() + new[1:] if word.text[0].isupper() else new for word, new in changes.items()}
        for before, word in zip(self.words, self.words[1:], strict=False):
            if word in changes and before.text.casefold() in ("a", "an") and self.text[before.end : word.start] == " ":
                ending = "n" if _VOWEL_SOUND.match(changes[word]) else ""
                fitted.setdefault(before, before.text[0] + ending)
        return self.replace(fitted)

    def without(self, words: Iterable[Word]) -> str:
        """Each word goes with the space after it, or before punctuation with the space before it."""
        text = self.text
        for start, end, _ in sorted(words, reverse=True):
            if text[end : end + 1] == " ":
                end += 1
            elif start > 1 and text[start - 1] == " " and text[start - 2].isalnum():
                start -= 1
            text = text[:start] + text[end:]
        return text


def shuffled[T](options: Sequence[T], rng: Random) -> list[T]:
    """Python promises the same stream on every version only for `random()`."""
    return sorted(options, key=lambda _: rng.random())


def pick[T](options: Sequence[T], rng: Random) -> T:
    return options[int(rng.random() * len(options))]


def changes(stem: Stem, rng: Random, rate: float, options: Callable[[Word], Sequence[str]]) -> dict[Word, str]:
    """That share of the editable words and at least one, as far as they have options."""
    count = max(1, int(rate * len(stem.words) + 0.5))
    possible = ((word, replacements) for word in shuffled(stem.words, rng) if (replacements := options(word)))
    return {word: pick(replacements, rng) for word, replacements in islice(possible, count)}


def parse_stem(text: str, protected: Iterable[Span] = (), names: frozenset[str] | None = None) -> Stem:
    """A docstring has further `protected` spans, and the `names` of its variables."""
    is_docstring = names is not None
    kept = bytearray(len(text))
    for start, end in (*protected, *protected_spans(text, is_docstring)):
        kept[start:end] = b"\1" * (end - start)
    taken = names_in_code(text) if names is None else names
    words = (word for word in plain_words(text) if not any(kept[word.start : word.end]) and word.text not in taken)
    has_quantities = not QUANTITIES.isdisjoint(re.findall(r"[a-z]+", text.casefold()))
    is_technical = is_docstring or has_quantities or bool(_TECHNICAL.search(text))
    return Stem(text, tuple(words), bytes(kept), is_technical, frozenset(taken))
