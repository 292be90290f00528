"""What can be wrong with an edit that a model wrote. Each function gives the first fault, or ""."""

import re
from itertools import groupby

from refcal_bayes.choices import find_options
from refcal_bayes.outcomes.values import strings_in
from refcal_bayes.prompts.items import Prompt, parsed
from refcal_bayes.prompts.published import ANSWERS, Item
from refcal_bayes.prompts.stem import Stem
from refcal_bayes.prompts.words import FUNCTION_WORDS, NEGATIONS, NUMBERS, OPENERS, OPPOSITES, is_negation

_TOKEN = re.compile(r"-?\d+(?:[.,]\d+)*|\w+(?:['’]t\b)?|[+*/^=<>≤≥≠×÷±−%$€£]")
_CHATTER = re.compile(
    r"paraphras|rephras|reword|rewrit|</?text>|```|\n\s*\n(?=\s*\S)|^\W*(sure|certainly|here is|here's)\b",
    re.IGNORECASE,
)
_OPPOSITE = OPPOSITES | {second: first for first, second in OPPOSITES.items()}


def of_paraphrase(item: Item, prompt: Prompt, text: str) -> str:
    stem = prompt.stem
    old, new = _TOKEN.findall(stem.text), _TOKEN.findall(text)
    old_words, new_words = ({token.casefold() for token in tokens} for tokens in (old, new))
    lost, gained = old_words - new_words, new_words - old_words
    is_code = prompt.function and not prompt.chat
    faults = {
        "it is the same text": [token.casefold() for token in old] == [token.casefold() for token in new],
        "it is much shorter or longer": not len(old) / 2 <= len(new) <= 2 * len(old) + 5,
        "it has more than the new text": len(_CHATTER.findall(text)) > len(_CHATTER.findall(stem.text)),
        "it changes code, a formula, a quotation or an option": not _keeps_protected_parts(stem, text),
        "it changes a number or a symbol, or their order": _quantities(old) != _quantities(new),
        "it loses a name": not _names(stem) <= new_words,
        "it adds or drops a negation": sum(map(is_negation, old)) != sum(map(is_negation, new)),
        "it turns a word into its opposite": any(_OPPOSITE.get(word) in gained for word in lost),
        "it is no longer a question": "?" in stem.text and "?" not in text,
        "it gives away an answer": _names_an_answer(item, stem.text, text) or "answer" in gained,
        "it breaks the code": is_code and not _is_still_a_docstring(prompt, text),
    }
    return next((fault for fault, is_there in faults.items() if is_there), "")


def of_replacement(item: Item, stem: Stem, old: str, new: str, may_negate: bool) -> str:
    parts = set(new.casefold().split("-"))
    faults = {
        "its replacement is not a single word": not re.fullmatch(r"[^\W\d_]{2,30}(-[^\W\d_]{1,30}){0,2}", new),
        "its replacement is the same word": new.casefold() == old,
        "its replacement is taken from the instructions": new.casefold() in ("replacement", "opposite", "none"),
        "its replacement is a number": not parts.isdisjoint(NUMBERS),
        "its replacement is no word of content": new.casefold() in {*FUNCTION_WORDS, "no", "not"},
        "it changes the meaning": not may_negate and (parts & NEGATIONS or _OPPOSITE.get(old) == new.casefold()),
        "it gives away an answer": _names_an_answer(item, stem.text, new),
    }
    return next((fault for fault, is_there in faults.items() if is_there), "")


def _keeps_protected_parts(stem: Stem, text: str) -> bool:
    """Letter for letter, and in their order."""
    at = 0
    for is_protected, run in groupby(zip(stem.text, stem.protected, strict=True), lambda pair: pair[1]):
        if is_protected:
            part = "".join(character for character, _ in run).strip()
            if (found := text.find(part, at)) < 0:
                return False
            at = found + len(part)
    return True


def _quantities(tokens: list[str]) -> list[str]:
    """The word "one" is more often a pronoun."""
    folded = (token.casefold() for token in tokens)
    return [token for token in folded if not token[0].isalpha() or (token in NUMBERS and token != "one")]


def _names(stem: Stem) -> set[str]:
    """Proper names and acronyms, and the variables of code."""
    tokens = set(_TOKEN.findall(stem.text)) - {word.text for word in stem.words}
    names = {token for token in tokens if token in stem.names or "_" in token or token != token.lower()}
    return {name.casefold() for name in names} - FUNCTION_WORDS - OPENERS


def _names_an_answer(item: Item, original: str, text: str) -> bool:
    """Any option counts, since naming a wrong one misleads as much."""
    options = find_options(item)
    answers = options.texts if options else [*strings_in([item.get(name) for name in (*ANSWERS, "reference")])]
    patterns = [re.compile(rf"(?<!\w){re.escape(answer.strip())}(?!\w)", re.I) for answer in answers if answer[1:]]
    return any(pattern.search(text) and not pattern.search(original) for pattern in patterns)


def _is_still_a_docstring(prompt: Prompt, text: str) -> bool:
    closes_it = any(text.count(quotes) > prompt.stem.text.count(quotes) for quotes in ('"""', "'''"))
    return not closes_it and parsed(prompt.unwrapped(prompt.with_stem(text))) is not None
