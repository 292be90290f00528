"""The edits. Each is a function from a stem and a random generator to the stem's new text."""

import pkgutil
import re
import runpy
from collections.abc import Callable, Sequence
from functools import partial
from random import Random

from refcal_bayes.errors import InputError, unknown_name
from refcal_bayes.prompts.stem import Stem, Word, letters
from refcal_bayes.prompts.words import NEGATIONS, STOPWORDS

type Perturbation = Callable[[Stem, Random], str]

FORMATS = {"fmt_quotes": '"', "fmt_spaces": " " * 8, "fmt_newlines": "\n" * 3}  # what goes before and after
DEFAULTS = ("typos_k3", "sequence_spaces", "drop_stopwords")


def _pick[T](options: Sequence[T], rng: Random) -> T:
    """Python promises the same stream on every version only for `random()`."""
    return options[int(rng.random() * len(options))]


def typos(stem: Stem, rng: Random, count: int) -> str:
    """Transpose two neighbouring letters of a word, `count` times. No typo undoes another or spells a negation."""
    spellings: dict[Word, list[str]] = {}
    words = list(stem.words)
    while count and words:
        word = _pick(words, rng)
        tried = spellings.setdefault(word, [word.text])
        now = letters(tried[-1])
        swaps = ("".join([*now[:at], now[at + 1], now[at], *now[at + 2 :]]) for at in range(len(now) - 1))
        if fresh := [swap for swap in swaps if swap not in tried and swap.casefold() not in NEGATIONS]:
            tried.append(_pick(fresh, rng))
            count -= 1
        else:
            words.remove(word)
    return stem.replace({word: tried[-1] for word, tried in spellings.items()})


def sequence_spaces(stem: Stem, rng: Random) -> str:
    """One space between two words becomes four."""
    pairs = zip(stem.words, stem.words[1:], strict=False)
    spaced = [first for first, second in pairs if stem.text[first.end : second.start] == " "]
    return stem.replace({(word := _pick(spaced, rng)): word.text + "   "}) if spaced else stem.text


def drop_stopwords(stem: Stem, rng: Random) -> str:
    """Each stopword goes with the space after it, or before punctuation with the space before it."""
    text = stem.text
    for start, end, word in reversed(stem.words):
        if word.casefold() in STOPWORDS:
            space_after = text[end : end + 1] == " "
            space_before = not space_after and start > 1 and text[start - 1] == " " and text[start - 2].isalnum()
            text = text[: start - space_before] + text[end + space_after :]
    return text if text.strip() else stem.text


def find_perturbation(name: str) -> tuple[str, Perturbation]:
    """A built-in edit by its name, or the user's own as `file.py:function` or `module:function`."""
    if typo := re.fullmatch(r"typos_k([1-9][0-9]{0,3})", name):
        return name, partial(typos, count=int(typo[1]))
    built_in = {edit.__name__: edit for edit in (sequence_spaces, drop_stopwords)}
    if name in built_in:
        return name, built_in[name]
    source, colon, function = name.rpartition(":")
    if not colon:
        raise unknown_name("perturbation", name, DEFAULTS)
    try:
        return function, runpy.run_path(source)[function] if source.endswith(".py") else pkgutil.resolve_name(name)
    except (OSError, ImportError, KeyError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(f"Cannot load the perturbation {name!r}: {type(error).__name__}: {error}") from error
