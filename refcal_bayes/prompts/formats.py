"""Formats: ways to lay a prompt out that leave its content, and the letters of its options, as they are."""

from collections import Counter
from collections.abc import Iterable, Sequence
from random import Random
from string import ascii_uppercase
from typing import NamedTuple

from refcal_bayes.outcomes.table import POOL
from refcal_bayes.prompts.stem import shuffled


class Format(NamedTuple):
    before: str = ""
    after: str = ""
    label: str = "{}. "
    separator: str = "\n"  # between options
    heading: str = ""  # above them

    def applied(self, prompt: str, options: Sequence[str]) -> str:
        start, block, end = prompt.rpartition(lettered(options)) if options else ("", "", prompt)
        laid_out = self.heading + lettered(options, self) if block else ""
        return self.before + start + laid_out + end + self.after


def lettered(options: Sequence[object], style: Format = Format()) -> str:  # noqa: B008 (it is immutable)
    pairs = zip(ascii_uppercase, options, strict=False)
    return style.separator.join(f"{style.label.format(letter)}{option}" for letter, option in pairs)


USUAL = {"quotes": Format('"', '"'), "spaces": Format(" " * 8, " " * 8), "newlines": Format("\n" * 3, "\n" * 3)}
_OF_ANY_PROMPT = USUAL | {
    "leading_space": Format(" "),
    "leading_tab": Format("\t"),
    "leading_newline": Format("\n"),
    "trailing_space": Format(after=" "),
    "trailing_newline": Format(after="\n"),
    "blank_lines": Format("\r\n\r\n"),
    "rule": Format("---\n"),
    "double_rule": Format("=====\n"),
    "stars": Format("* * *\n"),
    "hashes": Format("###\n"),
    "bullet": Format("- "),
    "question": Format("Question: "),
    "question_above": Format("Question:\n"),
    "question_capitals": Format("QUESTION: "),
    "question_dash": Format("Question - "),
    "question_bold": Format("**Question:** "),
    "question_heading": Format("### Question\n\n"),
    "question_bracket": Format("[Question]\n"),
    "q": Format("Q: "),
    "problem": Format("Problem: "),
    "task": Format("Task:\n"),
    "input": Format("Input: "),
    "curly_quotes": Format("“", "”"),
    "guillemets": Format("«", "»"),
    "brackets": Format("[", "]"),
    "parentheses": Format("(", ")"),
    "tags": Format("<question>\n", "\n</question>"),
}
_OF_OPTIONS = {
    "label_parenthesis": Format(label="{}) "),
    "label_parentheses": Format(label="({}) "),
    "label_brackets": Format(label="[{}] "),
    "label_colon": Format(label="{}: "),
    "label_bold": Format(label="**{}.** "),
    "label_word": Format(label="Option {}: "),
    "label_bullet": Format(label="- {}. "),
    "label_indented": Format(label="    {}. "),
    "label_tab": Format(label="{}.\t"),
    "options_apart": Format(separator="\n\n"),
    "options_in_line": Format(label="({}) ", separator="  "),
    "options_bars": Format(separator=" | "),
    "options_heading": Format(heading="Options:\n"),
    "choices_heading": Format(heading="Choices:\n"),
}
MOST_FORMATS = len(_OF_ANY_PROMPT)


class Rotation:
    """Draws the names that have been used least so far, so that all are used equally often."""

    def __init__(self, seed: int) -> None:
        self._rng = Random(seed)
        self._used = Counter[str]()

    def draw(self, names: Iterable[str], count: int) -> list[str]:
        drawn = sorted(shuffled(list(names), self._rng), key=self._used.__getitem__)[:count]
        self._used.update(drawn)
        return sorted(drawn)


class FormatSampler:
    """Gives each item some of the formats that change its prompt."""

    def __init__(self, count: int | None, seed: int) -> None:
        self._count, self._rotation = count, Rotation(seed)

    def draw(self, prompt: str, options: Sequence[str]) -> dict[str, Format]:
        """By the names of their conditions. Without a count, the usual three."""
        if self._count is None:
            return {f"fmt_{name}": style for name, style in USUAL.items()}
        pool = _OF_ANY_PROMPT | (_OF_OPTIONS if options and lettered(options) in prompt else {})
        return {POOL + name: pool[name] for name in self._rotation.draw(pool, self._count)}
