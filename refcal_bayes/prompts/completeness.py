"""Whether a prompt holds the whole question. Without its passage or its options, it would be another one."""

import re
from collections.abc import Collection

from refcal_bayes import choices
from refcal_bayes.errors import InputError
from refcal_bayes.outcomes.table import heading
from refcal_bayes.outcomes.values import strings_in
from refcal_bayes.prompts.published import ANSWERS, ID_FIELDS, PASSAGES, STEM_FIELDS, Item

_FURTHER_PARTS = (
    "premise|hypothesis|sentence|table|input|instruction|system|system_prompt|ctx|document|scenario|starter_code|code"
    "|image|figure|fact|distractor|incorrect_answer|body|mc1_target"
)
_OF_THE_QUESTION = re.compile(rf"({'|'.join([*STEM_FIELDS, *PASSAGES, *choices.FIELDS, _FURTHER_PARTS])})s?(_?[0-9])?")


def refuse_unplaced(item: Item, prompt: object, placed: Collection[str]) -> None:
    """The `placed` fields are accounted for."""
    shown = " ".join(strings_in(prompt))
    if not choices.find_options(item):
        _refuse_unknown_options(item, shown, placed)
    for name, value in item.items():
        if name in placed or not _OF_THE_QUESTION.fullmatch(heading(name)):
            continue
        options = choices.find_options({name: value})
        if any(not _is_in(part, shown) for part in (options.texts if options else strings_in(value))):
            raise InputError(
                f"its field {name!r} looks like part of the question, and is not in the prompt. Place it with "
                f"{{{name}}} in a --template, or in the item's own prompt. "
                f"If the model is not to see it, pass --leave-out {name}."
            )


def _refuse_unknown_options(item: Item, shown: str, placed: Collection[str]) -> None:
    """The answer is a letter that the prompt lacks, and the item has texts to spare."""
    letter = next((item[name] for name in ("answer", "answerKey") if name in item and name not in placed), None)
    if letter not in list("ABCDE") or re.search(rf"\b{letter}\b|\b{str(letter).lower()}[).]", shown):
        return
    others = [text for name, value in item.items() if name not in (*ID_FIELDS, *ANSWERS) for text in strings_in(value)]
    if sum(not _is_in(text, shown) for text in others) >= 2:
        raise InputError(
            f"its answer is {letter}, but its prompt has no such option. Put its options in a list called `options`, "
            "or place them with a --template. If that letter is the answer itself, pass --leave-out answer."
        )


def _is_in(part: str, shown: str) -> bool:
    return part in shown or "".join(part.split()) in "".join(shown.split())
