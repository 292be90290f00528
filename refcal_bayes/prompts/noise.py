"""Edits that imitate careless typing, scanning and chatter."""

import re
from random import Random

from refcal_bayes.prompts.protection import Word
from refcal_bayes.prompts.stem import Stem, changes, pick
from refcal_bayes.prompts.words import FUNCTION_WORDS, NAMES_AND_WORDS, OTHER_WORDS

_LOOK_ALIKE = {"m": "rn", "rn": "m", "d": "cl", "w": "vv", "e": "c", "h": "b", "u": "v", "i": "l", "l": "1", "o": "0"}
_ASIDES = (
    "The library reopened after its renovation.",
    "A neighbour of mine collects old postcards.",
    "The hallway was painted recently.",
    "Somebody left an umbrella by the door.",
    "The choir is rehearsing in the town hall.",
    "My cousin has taken up pottery.",
    "The curtains in the lobby are being replaced.",
    "There is a fresh poster on the noticeboard.",
    "The ferry timetable has a nicer cover now.",
    "Our receptionist enjoys crossword puzzles.",
)


def lower_case(stem: Stem, rng: Random) -> str:
    """Names lose their capital too, but not symbols, acronyms, or a name that would become another word."""
    capitals = (Word(*found.span(), found[0]) for found in re.finditer(r"\b[^\W\d_]{4,}\b", stem.text))
    names = [
        word
        for word in capitals
        if word.text.istitle() and stem.is_free(word) and word.text not in NAMES_AND_WORDS
        if len(set(word.text.lower())) > len(word.text) / 2  # not a genotype
    ]
    return stem.replace({word: word.text.lower() for word in (*stem.words, *names)})


def drop_punctuation(stem: Stem, rng: Random) -> str:
    """The marks after plain words, and the last one. Where there are quantities, commas group them, and stay."""
    marks = ".?!" if stem.is_technical else ".?!,;:"
    ends = {word.end for word in stem.words}
    found = [
        Word(*mark.span(), mark[0])
        for mark in re.finditer(rf"(?<=[^\W\d]{{2}})[{marks}](?=\s+[^\W\d]|\s*\Z)|(?<=\w)[.?](?=\s*\Z)", stem.text)
        if mark.start() in ends or not stem.text[mark.end() :].strip()
    ]
    return stem.replace({mark: "" for mark in found if stem.is_free(mark)})


def ocr_errors(stem: Stem, rng: Random, rate: float) -> str:
    """In a share of the longer words, a letter is read as one that looks like it."""

    def misreadings(word: Word) -> list[str]:
        spellings = (
            word.text[: found.start()] + wrong + word.text[found.end() :]
            for right, wrong in _LOOK_ALIKE.items()
            for found in re.finditer(rf"(?<=.){right}(?=.)", word.text)
        )
        return [spelling for spelling in spellings if len(spelling) > 3 and spelling.casefold() not in OTHER_WORDS]

    return stem.replace(changes(stem, rng, rate, misreadings))


def irrelevant_sentence(stem: Stem, rng: Random) -> str:
    """One without a number, and without a word of the stem's, goes before it."""
    said = set(re.findall(r"\w+", stem.text.casefold())) - FUNCTION_WORDS
    asides = [aside for aside in _ASIDES if said.isdisjoint(re.findall(r"\w+", aside.casefold()))]
    start = len(stem.text) - len(stem.text.lstrip())
    if not (asides and stem.is_free(Word(start, start + 1, ""))):
        return stem.text
    return f"{stem.text[:start]}{pick(asides, rng)} {stem.text[start:]}"
