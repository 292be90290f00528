"""The edits. Each is a function from a stem and a random generator to the stem's new text."""

import pkgutil
import re
import runpy
from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any

from refcal_bayes.errors import InputError, unknown_name
from refcal_bayes.prompts import noise, shuffling, tracks
from refcal_bayes.prompts.protection import Word, letters
from refcal_bayes.prompts.stem import Stem, changes, pick
from refcal_bayes.prompts.synonyms import synonyms_of, wordnet
from refcal_bayes.prompts.words import OTHER_WORDS, STOPWORDS, WITHOUT_BEARING

type Perturbation = Callable[[Stem, Random], str]

_OF_PLACE = ("in", "on", "at", "with", "for")
DEFAULTS = ("typos_k3", "sequence_spaces", "drop_stopwords")

# Each row of a QWERTY keyboard starts further right than the one above.
_KEYS = {
    key: (row, column + shift)
    for row, (keys, shift) in enumerate([("qwertyuiop", 0), ("asdfghjkl", 0.25), ("zxcvbnm", 0.75)])
    for column, key in enumerate(keys)
}
_NEIGHBOURS = {
    key: [other for other, (y, x) in _KEYS.items() if other != key and abs(y - row) <= 1 and abs(x - column) <= 1]
    for key, (row, column) in _KEYS.items()
}


def typos(stem: Stem, rng: Random, count: int) -> str:
    """Transpose two neighbouring letters of a word, `count` times. No typo undoes another."""
    spellings: dict[Word, list[str]] = {}
    words = list(stem.words)
    while count and words:
        word = pick(words, rng)
        tried = spellings.setdefault(word, [word.text])
        now = letters(tried[-1])
        swaps = ("".join([*now[:at], now[at + 1], now[at], *now[at + 2 :]]) for at in range(len(now) - 1))
        if fresh := [swap for swap in swaps if swap not in tried and swap.casefold() not in OTHER_WORDS]:
            tried.append(pick(fresh, rng))
            count -= 1
        else:
            words.remove(word)
    return stem.replace({word: tried[-1] for word, tried in spellings.items()})


def sequence_spaces(stem: Stem, rng: Random) -> str:
    """One space between two words becomes four."""
    pairs = zip(stem.words, stem.words[1:], strict=False)
    spaced = [first for first, second in pairs if stem.text[first.end : second.start] == " "]
    if not spaced:
        return stem.text
    word = pick(spaced, rng)
    return stem.replace({word: word.text + "   "})


def drop_stopwords(stem: Stem, rng: Random) -> str:
    dropped = WITHOUT_BEARING if stem.is_technical else STOPWORDS
    text = stem.without(
        word for word in stem.words if word.text.casefold() in dropped and not _carries_meaning(stem, word)
    )
    return text if text.strip() else stem.text


def _carries_meaning(stem: Stem, word: Word) -> bool:
    """A small word matters where it ends a clause, is listed, says where something is, or makes a passive."""
    before = stem.text[: word.start][-40:]
    after = stem.text[word.end :][:40]
    return bool(
        re.match(r"\s*([.,?!:]|(and|or)\b|\w+ed by\b)| (do|mean|refer)\b", after)
        or re.search(r"\b(between|[Ww]ho) $", before)
        or (word.text in _OF_PLACE and re.search(r"\b(is|are|was|were|be) $", before))
        or (re.search(r"\b[A-Z]\w+ (with |of |on |in )?$", before[1:]) and re.match(r" (the )?[A-Z]", after))  # a title
    )


def keyboard_typos(stem: Stem, rng: Random, rate: float) -> str:
    """In a share of the words, one letter becomes a neighbouring key."""

    def slips(word: str) -> list[str]:
        spellings = (
            word[:at] + (key.upper() if letter.isupper() else key) + word[at + 1 :]
            for at, letter in enumerate(word)
            for key in _NEIGHBOURS.get(letter.lower(), "")
        )
        return [spelling for spelling in spellings if spelling.casefold() not in OTHER_WORDS]

    return stem.replace(changes(stem, rng, rate, lambda word: slips(word.text)))


def synonyms(stem: Stem, rng: Random, rate: float) -> str:
    """A share of the words become close synonyms."""
    return stem.reworded(changes(stem, rng, rate, lambda word: synonyms_of(word.text.lower())))


def find_perturbation(name: str, rate: float) -> tuple[str, Perturbation | None]:
    """A built-in edit by its name, or the user's own as `file.py:function` or `module:function`."""
    if typo := re.fullmatch(r"typos_k([1-9][0-9]{0,3})", name):
        return name, partial(typos, count=int(typo[1]))
    plain = (sequence_spaces, drop_stopwords, noise.lower_case, noise.drop_punctuation, noise.irrelevant_sentence)
    built_in: dict[str, Perturbation | None] = {shuffling.NAME: None, **{edit.__name__: edit for edit in plain}}
    built_in |= {edit.__name__: partial(edit, rate=rate) for edit in (keyboard_typos, synonyms, noise.ocr_errors)}
    if name == "synonyms":
        wordnet()  # so that its absence is not blamed on the first item
    if name in built_in:
        return name, built_in[name]
    if name == "paraphrase":
        raise InputError("A paraphrase is written by a model. Name one with --editor.")
    if ":" not in name:
        raise unknown_name("perturbation", name, ["typos_k3", *built_in, *tracks.NAMES])
    return name.rpartition(":")[2], own_function(name, "perturbation")


def own_function(name: str, noun: str) -> Callable[..., Any]:
    """From `file.py:function` or `module:function`."""
    source, _, function = name.rpartition(":")
    try:
        found: Callable[..., Any] = (
            runpy.run_path(source)[function] if source.endswith(".py") else pkgutil.resolve_name(name)
        )
    except (OSError, ImportError, KeyError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(f"Cannot load the {noun} {name!r}: {type(error).__name__}: {error}") from error
    return found
