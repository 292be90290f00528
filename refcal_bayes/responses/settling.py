"""The answer that a reply settles on. The search is the same for every type of answer, and never sees the right one."""

from collections.abc import Iterator
from typing import Protocol

from refcal_bayes.responses import prose

UNDECIDED = ""  # the reply offers several answers
_LAST_SENTENCES, _LONGEST_CORRECTION = 3, 8


class AnswerType(Protocol):
    """How to read one type of answer. Each method gives None where the text has none."""

    def marked(self, span: str) -> str | None:
        """In a box, or after a phrase that announces it."""

    def leading(self, reply: str) -> str | None:
        """At the very start of a reply, before its reasons."""

    def stated(self, sentence: str) -> str | None:
        """In a sentence."""

    def unconcluded(self, said: list[str], ending: list[str]) -> Iterator[str | None]:
        """The likeliest first, in a reply without a conclusion.

        `ending` has its last sentences, backwards, and none if it was cut off.
        """


def marked_answer(reply: str, answer_type: AnswerType) -> str | None:
    for span, rest in prose.marked_answers(reply):
        if (answer := answer_type.marked(span)) is not None:
            return _corrected(rest, answer_type) or answer
    return None


def settled_answer(reply: str, answer_type: AnswerType) -> str:
    """Empty if there is none."""
    reply = prose.past_reasoning(reply)
    if (answer := marked_answer(reply, answer_type)) is not None:
        return answer
    return _corrected(reply, answer_type) or next(filter(None, _unmarked(reply, answer_type)), UNDECIDED)


def _corrected(text: str, answer_type: AnswerType) -> str | None:
    """A change of mind counts if it is brief, or soon comes to a conclusion."""
    after = prose.statements(prose.correction_in(text))
    if len(after) > 3:
        is_concluded = len(after) <= _LONGEST_CORRECTION and prose.concludes(after[-1])
        after = after[-1:] if is_concluded else []
    return next(filter(None, map(answer_type.stated, reversed(after))), None)


def _unmarked(reply: str, answer_type: AnswerType) -> Iterator[str | None]:
    said = prose.statements(reply)
    yield answer_type.leading("\n".join(said))
    ending = [] if prose.is_cut_off(reply) else said[-_LAST_SENTENCES:][::-1]
    yield from (answer_type.stated(sentence) for sentence in ending if prose.concludes(sentence))
    yield from map(answer_type.stated, reversed(prose.before_explanation(said)))
    yield from answer_type.unconcluded(said, ending)
