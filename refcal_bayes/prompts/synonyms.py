"""Close synonyms from WordNet. A word is left alone unless its part of speech and its sense are fairly sure."""

import os
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from refcal_bayes.errors import InputError
from refcal_bayes.prompts.words import FUNCTION_WORDS, KEPT, QUANTIFIERS

_PARTS_OF_SPEECH = {"1": "NOUN", "2": "VERB", "3": "ADJ", "4": "ADV", "5": "ADJ"}
_SURE_OF_PART, _SURE_OF_SENSE = 0.8, 0.5  # shares of a word's uses in WordNet's tagged texts
_LEAST_USES = 3
# WordNet has no prepositions, and so takes these for adverbs.
_PARTICLES = "up down after before above below over under out off away around through along across behind".split()  # noqa: SIM905
_KEPT = KEPT | QUANTIFIERS | FUNCTION_WORDS | set(_PARTICLES)
_MISSING = (
    'The edit `synonyms` needs WordNet. In a clone of refcal-bayes, run: pip install ".[wordnet]" '
    "and then: python -m nltk.downloader wordnet. Or set WNSEARCHDIR to a folder that holds index.sense."
)

type _Synset = tuple[str, str]  # part of speech, offset


class _WordNet(NamedTuple):
    uses: dict[str, Counter[_Synset]]  # of each lemma, in each of its senses
    lemmas: dict[_Synset, list[str]]


@cache
def wordnet() -> _WordNet:
    """Read from the sense index, which NLTK's copy and the system's both have."""
    uses = defaultdict(Counter)  # type: ignore[var-annotated]
    lemmas: dict[_Synset, list[str]] = defaultdict(list)
    for line in _sense_index().splitlines():
        key, offset, rank, tagged = line.split()
        lemma, _, lexical_sense = key.partition("%")
        if lemma.isalpha():
            synset = _PARTS_OF_SPEECH[lexical_sense[0]], offset
            uses[lemma][synset] = int(tagged) + 0.5 / int(rank)  # a sense that was never tagged is still possible
            lemmas[synset].append(lemma)
    return _WordNet(dict(uses), dict(lemmas))


def _sense_index() -> str:
    try:
        import lemminflect  # noqa: F401
        import nltk.data

        if (path := Path(os.environ.get("WNSEARCHDIR", "/usr/share/wordnet"), "index.sense")).is_file():
            return path.read_text("ascii")
        with nltk.data.find("corpora/wordnet.zip/wordnet/index.sense").open("ascii") as file:
            return str(file.read())
    except (ImportError, LookupError) as error:
        raise InputError(_MISSING) from error


@cache
def synonyms_of(word: str) -> tuple[str, ...]:
    """Words in the same inflection whose commonest sense is this word's commonest sense."""
    uses, lemmas = wordnet()
    from lemminflect import getAllInflections, getAllLemmas

    readings: dict[tuple[str, str], Counter[_Synset]] = {
        (lemma, part): Counter({synset: n for synset, n in uses.get(lemma, Counter()).items() if synset[0] == part})
        for part, word_lemmas in getAllLemmas(word).items()
        for lemma in word_lemmas
    }
    total = sum(senses.total() for senses in readings.values())
    if word in _KEPT or not total:
        return ()
    (lemma, part), senses = max(readings.items(), key=lambda reading: reading[1].total())
    synset, count = senses.most_common(1)[0]
    if senses.total() < _SURE_OF_PART * total or count < _SURE_OF_SENSE * senses.total():
        return ()
    tags = [tag for tag, forms in getAllInflections(lemma, part).items() if word in forms]
    found: list[str] = []
    for other in lemmas[synset]:
        if other != lemma and uses[other][synset] >= max(_SURE_OF_SENSE * uses[other].total(), _LEAST_USES):
            # "made" may be a past or a participle, so a synonym must spell both alike.
            inflections = getAllInflections(other, part)
            forms = {inflections.get(tag, ("",))[0] for tag in tags if part != "NOUN" or tag == min(tags)}
            if len(forms) == 1:
                found += forms
    return tuple(sorted(set(found) - {"", word} - _KEPT))
