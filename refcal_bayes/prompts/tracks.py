"""Cumulative edits. Each yields the stem's text after one more step, for as long as there is something to edit."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from random import Random
from typing import NamedTuple

from refcal_bayes.errors import InputError
from refcal_bayes.outcomes.reading import read_table
from refcal_bayes.outcomes.table import ADAPT, IGNORE, heading
from refcal_bayes.prompts.stem import Stem, shuffled
from refcal_bayes.prompts.words import JARGON, OPPOSITES

type WordTable = Mapping[str, str] | str | PathLike[str] | None

NAMES = ("word_deletion", "lexical_flips", "jargon")


class Track(NamedTuple):
    steps: Callable[[Stem, Random], Iterator[str]]
    expect: str


def word_deletion(stem: Stem, rng: Random) -> Iterator[str]:
    """A tenth of the remaining editable words go at each step, and at least one. The last stays."""
    words = shuffled(stem.words, rng)
    gone = 0
    while True:
        remaining = len(words) - gone
        gone += max(1, (remaining + 5) // 10)
        if gone >= len(words):
            return
        yield stem.without(words[:gone])


def substitutions(stem: Stem, rng: Random, table: Mapping[str, str]) -> Iterator[str]:
    """One more word at each step. Once all are replaced, a further flip could only bring back an earlier prompt."""
    words = shuffled([word for word in stem.words if word.text.casefold() in table], rng)
    for count in range(1, len(words) + 1):
        yield stem.reworded({word: table[word.text.casefold()] for word in words[:count]})


def built_in_tracks(opposites: WordTable, glossary: WordTable) -> dict[str, Track]:
    flips: dict[str, str] = {}
    for pairs in (OPPOSITES, _word_table(opposites, "opposite")):
        flips |= {second.casefold(): first for first, second in pairs.items()} | pairs
    tracks = [
        Track(word_deletion, IGNORE),
        Track(partial(substitutions, table=flips), ADAPT),
        Track(partial(substitutions, table=JARGON | _word_table(glossary, "jargon")), IGNORE),
    ]
    return dict(zip(NAMES, tracks, strict=True))


def _word_table(source: WordTable, column: str) -> dict[str, str]:
    if isinstance(source, str | PathLike):
        table = read_table(Path(source), "word").rename(columns=heading)
        if not {"word", column} <= set(table.columns) or table.columns.has_duplicates:
            raise InputError(f"{source} needs a header with the columns `word` and `{column}`.")
        source = dict(table[["word", column]].astype(str).to_numpy().tolist())
    pairs = {word.strip().casefold(): other.strip() for word, other in (source or {}).items() if (word + other).strip()}
    if faulty := [word for word, other in pairs.items() if len(word.split()) != 1 or not other]:
        raise InputError(f"Each entry needs a single word and its {column}, and {faulty[0]!r} lacks one of them.")
    return pairs
