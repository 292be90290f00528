"""What each reply is graded against. Whether a number is an option's index is settled for a whole benchmark."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple

import regex

from refcal_bayes.choices import Options, find_options, positions_named, structured
from refcal_bayes.errors import InputError
from refcal_bayes.outcomes.values import text_of
from refcal_bayes.responses import prose
from refcal_bayes.responses.answer_kinds import Option
from refcal_bayes.responses.replies import is_blank
from refcal_bayes.responses.settling import settled_answer

FROM_0, FROM_1, VALUE = NUMBERS = ("index-from-0", "index-from-1", "value")
_LETTER = regex.compile(r"\(?([A-Ja-e])[).]?")
_ENOUGH_ITEMS = 30  # for the first option to have been right at least once
_ASK = f"Say what they are with --numbers {FROM_0}, {FROM_1} or {VALUE}."


class Gold(NamedTuple):
    references: tuple[str, ...]  # letters, where they are options
    is_option: bool = False
    options: tuple[str, ...] = ()
    question: str = ""

    @property
    def option_texts(self) -> list[str]:
        if not (self.is_option and self.options):
            return []
        return [self.options[ascii_uppercase.index(letter)] for letter in self.references]


def golds_of(
    rows: Sequence[Mapping[str, Any]], column: str, replies: Sequence[str | None], numbers: str | None
) -> list[Gold | None]:
    """For the rows of one benchmark. None where a row has no reference."""
    references = [_references(row.get(column)) for row in rows]
    options = [find_options(row) for row in rows]
    numeric = [at for at, texts in enumerate(references) if texts and all(map(str.isdecimal, texts))]
    numbers = numbers or _meaning_of_numbers([(references[at][0], options[at], replies[at]) for at in numeric])
    return [
        _gold(texts, choices, numbers)._replace(question=str(row.get("prompt") or "")) if texts else None
        for texts, choices, row in zip(references, options, rows, strict=True)
    ]


def _references(value: object) -> list[str]:
    given = structured(value)
    if isinstance(given, dict):
        given = given.get("text", given.get("aliases"))
        if given is None:
            raise InputError("A reference is an object without `text`. Give a text, a number or a list of them.")
    references = given if isinstance(given, list) else [given]
    return [_final_answer(text_of(reference).strip()) for reference in references if not is_blank(reference)]


def _final_answer(reference: str) -> str:
    """A worked solution, such as GSM8K's, stands for its final answer."""
    if not regex.search(r"\n#### |\\boxed", reference):
        return reference
    return next((answer for answer, _ in prose.marked_answers(reference)), reference)


def _meaning_of_numbers(rows: list[tuple[str, Options | None, str | None]]) -> str:
    if offered := [(number, options) for number, options, _ in rows if options and number not in options.labels]:
        readings = [positions_named(number, options) for number, options in offered]
        is_index = all("index" in reading for reading in readings)
        is_text = all("text" in reading for reading in readings)
        if is_text and (not is_index or all(reading["index"] == reading["text"] for reading in readings)):
            return VALUE
        item_count = len({options.texts for _, options in offered})
        never_first = item_count >= _ENOUGH_ITEMS and all(number != "0" for number, _ in offered)
        if is_text or never_first or not is_index:
            raise InputError(f"The references are numbers, and the options do not show how they are meant. {_ASK}")
        return FROM_0
    bare = [(number, reply) for number, options, reply in rows if reply and not options]
    if bare and all(len(number) == 1 for number, _ in bare):
        lettered = [
            settled_answer(reply, Option()) and not regex.search("[0-9]", reply[-20:]) for _, reply in bare[:50]
        ]
        if sum(map(bool, lettered)) > len(lettered) / 2:
            raise InputError(
                f"The references are numbers, but the replies are letters, and no `options` are given. {_ASK}"
            )
    return VALUE


def _gold(references: list[str], options: Options | None, numbers: str) -> Gold:
    positions = [_position(reference, options, numbers) for reference in references]
    letters = tuple(ascii_uppercase[at] for at in positions if at is not None)
    if len(letters) < len(positions):
        return Gold(tuple(references))
    return Gold(letters, is_option=True, options=options.texts if options else ())


def _position(reference: str, options: Options | None, numbers: str) -> int | None:
    if reference.isdecimal() and numbers != VALUE and not (options and reference in options.labels):
        first_index = 1 if numbers == FROM_1 else 0
        at = int(reference[:9]) - first_index
        if not 0 <= at < len(options.texts if options else ascii_uppercase):
            raise InputError(f"The reference {reference} is no option's index. {_ASK}")
        return at
    if options:
        ways = positions_named(reference, options)
        return next((ways[way] for way in ("label", "letter", "text") if way in ways), None)
    return ascii_uppercase.index(found[1].upper()) if (found := _LETTER.fullmatch(reference)) else None
