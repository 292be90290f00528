"""A reply against its gold reference."""

from collections import Counter
from fractions import Fraction
from itertools import product, starmap
from typing import NamedTuple

import regex

from refcal_bayes.responses import prose
from refcal_bayes.responses.answer_kinds import YES_OR_NO, Option, ShortText, YesOrNo, affirms
from refcal_bayes.responses.golds import Gold
from refcal_bayes.responses.numbers import Mathematics, is_expression, values_of
from refcal_bayes.responses.settling import AnswerType, marked_answer, settled_answer
from refcal_bayes.responses.tokens import CURRENCIES, tokens, with_plain_signs
from refcal_bayes.responses.verifier import Verifier

ANSWER, EXACT, CONTAINS, F1 = RULES = ("answer", "exact", "contains", "f1")
_CURRENCY = regex.compile(r"\\?[$€£¥]")
_AS_LATEX = {
    "**": "^",
    "π": r"\pi ",
    "∞": r"\infty ",
    "≤": r"\le ",
    "≥": r"\ge ",
    "<=": r"\le ",
    ">=": r"\ge ",
}


class Grade(NamedTuple):
    mark: float
    answer: str = ""  # as it was extracted; empty if the reply has none


def grade(reply: str, gold: Gold, rule: str, needs_all: bool, verifier: Verifier) -> Grade:
    """Several references are alternatives, unless the reply `needs_all`."""
    references = [" ".join(gold.references)] if needs_all and rule in (EXACT, F1) else gold.references
    if rule in (EXACT, F1):
        text = prose.past_reasoning(reply)
        return Grade(max(_overlap(text, reference, rule) for reference in [*references, *gold.option_texts]))
    if needs_all and len(references) > 1:
        text = _final_text(reply)
        return Grade(float(all(affirms(text, tokens(reference)) for reference in references)), text)
    grades = (_graded(reply, reference, _answer_type_of(reference, gold), rule, verifier) for reference in references)
    return max(grades, key=lambda candidate: (candidate.mark, bool(candidate.answer)))


def _answer_type_of(reference: str, gold: Gold) -> AnswerType:
    if gold.is_option:
        return Option(gold.options)
    if reference.strip(" .").casefold() in YES_OR_NO:
        return YesOrNo()
    if values_of(reference) and (reference.isalpha() or not regex.search("[A-Za-z]{2}", reference)):
        return Mathematics(True, gold.question)
    return Mathematics(False) if is_expression(reference) else ShortText()


def _graded(reply: str, reference: str, answer_type: AnswerType, rule: str, verifier: Verifier) -> Grade:
    """A letter, a yes or a no stands in any long reply, so `contains` too must ask which the reply means."""
    if rule == CONTAINS and not isinstance(answer_type, Option | YesOrNo):
        answer = (
            marked_answer(prose.past_reasoning(reply), answer_type) if isinstance(answer_type, Mathematics) else None
        )
        text = _final_text(reply) if answer is None else answer
        return Grade(float(affirms(*_in_common_units(text, reference))))
    answer = settled_answer(reply, answer_type)
    return Grade(float(bool(answer) and _is_right(answer, reference, answer_type, verifier)), answer)


def _final_text(reply: str) -> str:
    reply = prose.past_reasoning(reply)
    return marked_answer(reply, ShortText()) or reply


def _is_right(answer: str, reference: str, answer_type: AnswerType, verifier: Verifier) -> bool:
    if isinstance(answer_type, Option):
        return answer == reference
    if isinstance(answer_type, YesOrNo):
        return answer == YES_OR_NO[reference.strip(" .").casefold()]
    if isinstance(answer_type, ShortText):
        return affirms(*_in_common_units(answer, reference))
    given = values_of(answer)
    if given and (wanted := values_of(reference)):
        if "%" in answer and "%" in reference:
            given, wanted = {max(given, key=abs)}, {max(wanted, key=abs)}
        return any(starmap(_are_one_number, product(given, wanted)))
    return answer.split() == reference.split() or verifier.are_equal(_as_latex(reference), _as_latex(answer))


def _are_one_number(first: Fraction, second: Fraction) -> bool:
    """As in math-verify, a decimal with six places stands for the fraction that it rounds."""
    is_long = max(first.denominator, second.denominator) > 10**4 and abs(first) > 1e-3
    return first == second or (is_long and round(first, 6) == round(second, 6))


def _as_latex(text: str) -> str:
    text = with_plain_signs(text)
    for sign, latex in _AS_LATEX.items():
        text = text.replace(sign, latex)
    text = regex.sub(r"(?:√|(?<!\\)sqrt) ?(?:\(([^()]{1,80})\)|(\w+))", r"\\sqrt{\1\2}", text.strip("$ "))
    return regex.sub(r"(?<![\\a-z])(pi|sin|cos|tan|log|ln)\b", r"\\\1", text)


def _in_common_units(text: str, reference: str) -> tuple[str, list[str]]:
    """A currency counts only where both name one, and an exclamation mark only where the reference has a factorial."""
    if "!" not in tokens(reference):
        text = text.replace("!", ".")
    if CURRENCIES.isdisjoint(tokens(text)) or CURRENCIES.isdisjoint(tokens(reference)):
        text = _CURRENCY.sub("", text)
        reference = _CURRENCY.sub("", reference)
    return text, tokens(reference)


def _overlap(reply: str, reference: str, rule: str) -> float:
    reply, gold = _in_common_units(reply, reference)
    said = tokens(reply)
    if rule == F1:
        shared = (Counter(said) & Counter(gold)).total()
        return 2 * shared / max(len(said) + len(gold), 1)
    return float(said == gold and (bool(gold) or reply.strip() == reference.strip()))
