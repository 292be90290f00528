"""The answer that a reply settles on. The search is the same for every kind of answer, and never sees the right one."""

from collections.abc import Iterator
from typing import Protocol

from refcal_bayes.responses import prose

UNDECIDED = ""  # the reply offers several answers
_LAST_SENTENCES, _LONGEST_CORRECTION = 3, 8


class Kind(Protocol):
    """How to read one kind of answer. Each method gives None where the text has none."""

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


def marked_answer(reply: str, kind: Kind) -> str | None:
    for span, rest in prose.marked_answers(reply):
        if (answer := kind.marked(span)) is not None:
            return _corrected(rest, kind) or answer
    return None


def settled_answer(reply: str, kind: Kind) -> str:
    """Empty if there is none."""
    reply = prose.past_reasoning(reply)
    if (answer := marked_answer(reply, kind)) is not None:
        return answer
    return _corrected(reply, kind) or next(filter(None, _unmarked(reply, kind)), UNDECIDED)


def _corrected(text: str, kind: Kind) -> str | None:
    """A change of mind counts if it is brief, or soon comes to a conclusion."""
    after = prose.statements(prose.correction_in(text))
    if len(after) > 3:
        after = [own for own in after[-1:] if prose.concludes(own) and len(after) <= _LONGEST_CORRECTION]
    return next(filter(None, map(kind.stated, reversed(after))), None)


def _unmarked(reply: str, kind: Kind) -> Iterator[str | None]:
    said = prose.statements(reply)
    yield kind.leading("\n".join(said))
    ending = [] if prose.is_cut_off(reply) else said[-_LAST_SENTENCES:][::-1]
    yield from (kind.stated(sentence) for sentence in ending if prose.concludes(sentence))
    yield from map(kind.stated, reversed(prose.before_explanation(said)))
    yield from kind.unconcluded(said, ending)
