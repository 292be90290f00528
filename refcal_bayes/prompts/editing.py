"""What an editor, which is a language model, is asked for one item, and what becomes of its replies.

A dialogue is a generator that yields a request and is sent the reply. So the same code asks a model, or reads a log.
"""

import re
from collections.abc import Callable, Generator, Sequence
from inspect import cleandoc
from random import Random
from textwrap import indent
from typing import Any, NamedTuple

from refcal_bayes.outcomes.table import ADAPT, IGNORE
from refcal_bayes.prompts import edit_faults
from refcal_bayes.prompts.items import Prompt
from refcal_bayes.prompts.protection import Word
from refcal_bayes.prompts.published import Item
from refcal_bayes.prompts.stem import Stem, shuffled
from refcal_bayes.prompts.words import FUNCTION_WORDS

PARAPHRASE, FLIPS, JARGON = KINDS = ("paraphrase", "lexical_flips", "jargon")
TRIES = 3
_MOST_OFFERED = 40  # words

_PARAPHRASE = """Rewrite the text below in other words, with exactly the same meaning. Do not answer it or solve it.
Keep every number, name, negation, option, formula and piece of code exactly as it is.
Reply with the new text alone, between <text> and </text>.

<text>
{text}
</text>"""
_ONE_WORD = """<text>
{text}
</text>

Do not answer or solve the text above. Choose one of these words from it: {words}.
{task}
Reply with one line in the form `word -> replacement`, such as `{example}`. The replacement is a single word.
If none of the words will do, reply `none`."""
_TASKS = {
    FLIPS: {"task": "Replace it by its opposite, so that the text asks for something else.", "example": "hot -> cold"},
    JARGON: {"task": "Replace it by a rare technical term with the same meaning.", "example": "speed -> velocity"},
}
_IN_QUOTES = re.compile(r'["“][^"“”]*["”]')
_REPLACEMENT = re.compile(r"([^\W\d_]+)\W{0,4}?(?:-+>|=>|→)[\s`*\"'“]*([^\n`*\"”.,;(]*)")


class Request(NamedTuple):
    condition: str
    text: str


class Result(NamedTuple):
    """Of one kind of edit on one item."""

    kind: str
    edits: list[dict[str, Any]]  # rows of an edits file, without the item's id
    rejected: list[str]  # the faults of the replies that were not used
    gave_up: bool


type Dialogue[T] = Generator[Request, str, T]


class _RejectedError(Exception):
    """It says what is wrong with a reply."""


def edit_item(item: Item, prompt: Prompt, kinds: Sequence[str], steps: int, rng: Random) -> Dialogue[list[Result]]:
    seen = {prompt.stem.text}
    results = []
    for kind in kinds:
        if kind == PARAPHRASE:
            results.append((yield from _paraphrase(item, prompt, seen)))
        else:
            results.append((yield from _track(item, prompt.stem, kind, steps, seen, rng)))
    return results


def _tried[T](request: Request, read: Callable[[str], T], rejected: list[str]) -> Dialogue[list[T]]:
    """What the first good reply says, or nothing if none was good. Each further try is told the fault."""
    text = request.text
    for attempt in range(TRIES):
        try:
            return [read((yield request._replace(text=text)))]
        except _RejectedError as fault:
            rejected.append(str(fault))
            text = f"{request.text}\n\nThis is try {attempt + 2}. Your last reply could not be used: {fault}."
    return []


def _paraphrase(item: Item, prompt: Prompt, seen: set[str]) -> Dialogue[Result]:
    """Where there is none, the item keeps its text, like any item to which an edit does not apply."""
    stem = prompt.stem
    shown = cleandoc(stem.text) if prompt.function else stem.text.strip()

    def read(reply: str) -> str:
        marked = re.findall(r"<text>(.*?)</text>", reply, re.DOTALL)
        text = marked[-1] if marked else reply
        if _IN_QUOTES.fullmatch(text.strip()) and not _IN_QUOTES.fullmatch(shown):
            text = text.strip()[1:-1]
        text = _laid_out_like(stem.text, shown, text)
        if fault := edit_faults.of_paraphrase(item, prompt, text):
            raise _RejectedError(fault)
        return text

    rejected: list[str] = []
    texts = (
        (yield from _tried(Request(PARAPHRASE, _PARAPHRASE.format(text=shown)), read, rejected)) if stem.words else []
    )
    seen.update(texts)
    edit = {"condition": PARAPHRASE, "stem": texts[0] if texts else stem.text}
    return Result(PARAPHRASE, [edit], rejected, len(rejected) == TRIES)


def _laid_out_like(original: str, shown: str, text: str) -> str:
    """With the original's space at both ends, and with the margin that a docstring lost when it was shown."""
    margin = min((len(line) - len(line.lstrip()) for line in original.split("\n")[1:] if line.strip()), default=0)
    body = text.strip() if shown == original.strip() else indent(cleandoc(text), " " * margin).strip()
    return original[: len(original) - len(original.lstrip())] + body + original[len(original.rstrip()) :]


def _track(item: Item, stem: Stem, kind: str, steps: int, seen: set[str], rng: Random) -> Dialogue[Result]:
    """The editor only names a word and its replacement. We make the change, so all else stays as it was."""
    changes: dict[Word, str] = {}
    edits: list[dict[str, Any]] = []
    rejected: list[str] = []
    words = [word for word in shuffled(stem.words, rng) if word.text.casefold() not in FUNCTION_WORDS]

    def read(reply: str) -> dict[Word, str]:
        if not (match := _REPLACEMENT.search(reply.replace("word -> replacement", ""))):
            if re.fullmatch(r"\W*none\W*", reply, re.IGNORECASE):
                return {}
            raise _RejectedError("it is not in the form `word -> replacement`")
        old, new = match[1].casefold(), match[2].strip(" '")
        if not (word := min((word for word in left if word.text.casefold() == old), default=None)):
            raise _RejectedError("its word is not among those offered")
        change = {word: new.lower() if new.istitle() else new}
        fault = edit_faults.of_replacement(item, stem, old, new, may_negate=kind == FLIPS)
        if fault or stem.reworded(changes | change) in seen:
            raise _RejectedError(fault or "it repeats an earlier text")
        return change

    for step in range(1, steps + 1):
        if not (left := [word for word in words if word not in changes]):
            break
        offered = ", ".join(list(dict.fromkeys(word.text.casefold() for word in left))[:_MOST_OFFERED])
        text = _ONE_WORD.format(text=cleandoc(stem.reworded(changes)), words=offered, **_TASKS[kind])
        if not (found := (yield from _tried(Request(f"{kind}_{step}", text), read, rejected))):
            return Result(kind, edits, rejected, gave_up=True)
        if not found[0]:
            break
        changes |= found[0]
        seen.add(edited := stem.reworded(changes))
        expect = ADAPT if kind == FLIPS else IGNORE
        edits.append({"condition": f"{kind}_{step}", "track": kind, "dose": step, "expect": expect, "stem": edited})
    return Result(kind, edits, rejected, gave_up=False)
