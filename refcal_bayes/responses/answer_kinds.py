"""How options, yes or no, and short texts are read."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase

import regex

from refcal_bayes.responses import prose
from refcal_bayes.responses.settling import UNDECIDED
from refcal_bayes.responses.tokens import normalised, places, tokens

YES_OR_NO = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}
_USUAL_LETTERS = 10

_MARKUP = regex.compile(r"\\(?:text|math)\w{0,2}|[*_`${}]|\\[()\[\]]")
_LETTER = regex.compile(
    r"""
      (?<![A-Za-z0-9]) [(\[] (?<letter>[A-Za-z]) [)\]]                    # (b)
    | (?<=\b(?i:option|choice|letter)[ ]) (?<letter>[A-Zb-z]) (?![A-Za-z0-9'])
      # A capital by itself, unless it is a unit, a variable or a kind of something,
    | (?<![A-Za-z0-9'°/^+=\\-] | \w\. | [0-9=][ ]
        | \b(?i:vitamin|type|plan|figure|point|group|class|part|step|and[ ]an?|degrees)[ ])
      # or the word I or A, or an initial.
      (?! I[ ](?!is\b|or\b)[a-z] | (?<=^\W{0,4}|[.!?:][ ]) A[ ](?!(?:is|and|or|because|since|seems|looks|would)\b)\w )
      (?! (?<=[A-Z][a-z]{2,20}[ ])(?<!Option[ ]|Choice[ ]|Answer[ ]) [A-Z]\.[ ][A-Z][a-z] )
      (?<letter>[A-Z]) (?![A-Za-z0-9'+=/^(-] | \.\w | [ ][=<>+])
    """,
    regex.VERBOSE,
)
_LABEL = regex.compile(
    r"\W{0,4}(?:(?i:option|choice) )?\(?(?<letter>[A-Za-z])(?:[).:,\]](?!\w\.)|\s*$|\n| [-–—(]| because\b)"
)
_JOINED = regex.compile(r"\W{0,2}(?:,|/|,? (?:or|and))(?: (?:maybe|possibly|perhaps|option))? ?")
_NO_OPTION = regex.compile(r"\W*(?:none|not)\b", regex.I)
_PRAISE = regex.compile(
    r"\b(?:(?<!not (?:the )?)(?:correct|right|best|closest|choose|pick|select|go with|say|matches)|it(?:'s| is))\b",
    regex.I,
)
_POLAR = regex.compile(
    r"""(?<![\w-]) (?<!\b(?:or|and)[ ])
        (?: (?:yes|true|false) (?![\w-] | [ ](?:or|and[ ]no|that)\b)
          | (?: no | nope | yeah | yep | ^(?:correct|incorrect|not[ ]quite|probably[ ]not) )   # only by themselves
            (?= \W{0,3}$ | [.,;:!\n*"] | [ ][-–—(] | [ ]because\b ) )""",
    regex.IGNORECASE | regex.VERBOSE,
)


@dataclass(frozen=True)
class Option:
    """An option's letter, whether the reply gives that or the option's text."""

    texts: tuple[str, ...] = ()

    @cached_property
    def _letters(self) -> str:
        return ascii_uppercase[: len(self.texts) or _USUAL_LETTERS]

    @cached_property
    def _tokens(self) -> dict[str, list[str]]:
        return dict(zip(self._letters, map(tokens, self.texts), strict=False))

    def marked(self, span: str) -> str | None:
        plain = _MARKUP.sub("", span).strip()
        found = self._letters_in(plain)
        if len(plain.strip("().")) > 1 and (whole := self._with_text(span)):
            return whole
        if len(found) > 1 and _JOINED.fullmatch(plain[found[0].end() : found[1].start()]):
            return UNDECIDED if found[0]["letter"] != found[1]["letter"] else found[0]["letter"].upper()
        answer = self._label(plain)
        if not answer:
            answer = found[0]["letter"].upper() if found else self._by_text(span)
        return answer or (UNDECIDED if _NO_OPTION.match(plain) else None)

    def leading(self, reply: str) -> str | None:
        """Not where it goes through the options one by one."""
        first, *rest = _MARKUP.sub("", reply).split("\n")
        letter = (self._label(first) and self.marked(first)) or self._with_text(first)
        other_labels = {self._label(line) for line in rest} - {None, letter}
        return None if other_labels else letter

    def stated(self, sentence: str) -> str | None:
        """Its reasons may name other options."""
        claim = regex.split(r"\b(?:because|since|whereas|while)\b", sentence, maxsplit=1)[0]
        return self._only_one(claim) or self._only_one(sentence)

    def _only_one(self, sentence: str) -> str | None:
        letters = {found["letter"].upper() for found in self._letters_in(_MARKUP.sub("", sentence))}
        if not letters:
            return self._by_text(sentence)
        return letters.pop() if len(letters) == 1 else None

    def unconcluded(self, said: list[str], ending: list[str]) -> Iterator[str | None]:
        if not ending:
            return
        at_either_end = said[:40] + said[40:][-40:]
        letter_in = {sentence: letter for sentence in at_either_end if (letter := self.stated(sentence))}
        praised = {letter for sentence, letter in letter_in.items() if _PRAISE.search(sentence)}
        for letters in (praised, set(letter_in.values())):
            if len(letters) == 1:
                yield letters.pop()
        labels = {self._label(sentence) for sentence in said} - {None}
        for sentence in [*said[:1], *ending[:1]]:
            if len(labels) < 2 or len(sentence) < 6:
                yield letter_in.get(sentence)

    def _label(self, text: str) -> str | None:
        found = _LABEL.match(text)
        return found["letter"].upper() if found and found["letter"].upper() in self._letters else None

    def _letters_in(self, text: str) -> list[regex.Match[str]]:
        found = _LETTER.finditer(normalised(text))
        return [
            match
            for match in found
            if match["letter"].upper() in self._letters and not prose.is_denied(match.string, *match.span())
        ]

    def _with_text(self, text: str) -> str | None:
        """Some options differ only in letter case or punctuation, such as genotypes."""
        said = tokens(text) if self.texts else None
        alike = [letter for letter, option in self._tokens.items() if option and option == said]
        if len(alike) > 1:
            spelled = text.strip(" .*")
            alike = [letter for letter in alike if self.texts[self._letters.index(letter)].strip(" .") == spelled]
        return alike[0] if alike else None

    def _by_text(self, text: str) -> str | None:
        """An option that is a part of another does not count beside it."""
        found = {letter: option for letter, option in self._tokens.items() if affirms(text, option)}
        whole = [
            letter
            for letter, option in found.items()
            if not any(other != option and places(option, other) for other in found.values())
        ]
        return whole[0] if len(whole) == 1 else None


class YesOrNo:
    def marked(self, span: str) -> str | None:
        return self.stated(span)

    def leading(self, reply: str) -> str | None:
        found = _POLAR.search(reply[:40])
        return self._said(found) if found and not regex.search(r"\w", reply[: found.start()]) else None

    def stated(self, sentence: str) -> str | None:
        return self._said(found) if (found := _POLAR.search(_MARKUP.sub("", sentence))) else None

    def unconcluded(self, said: list[str], ending: list[str]) -> Iterator[str | None]:
        return map(self.stated, [*ending[:1], *said[:2], *ending[1:]])

    def _said(self, found: regex.Match[str]) -> str:
        is_denied = regex.search(r"(?:\bnot|n't) $", found.string[: found.start()])
        is_affirmative = found[0].lower() in ("yes", "true", "yeah", "yep", "correct")
        return "yes" if is_affirmative != bool(is_denied) else "no"


class ShortText:
    """Nothing marks where a name begins, so the answer is a whole statement."""

    def marked(self, span: str) -> str | None:
        return span

    def leading(self, reply: str) -> str | None:
        first = reply.partition("\n")[0]
        is_heading = first.rstrip("* ").endswith(":") or first.startswith("#")
        return first if len(first.split()) <= 4 and not is_heading else None

    def stated(self, sentence: str) -> str | None:
        return sentence if regex.search(r"\w", sentence) else None

    def unconcluded(self, said: list[str], ending: list[str]) -> Iterator[str | None]:
        yield " … ".join(dict.fromkeys([*said[:2], *ending[:1]]))


def affirms(text: str, sought: list[str]) -> bool:
    """The text has these tokens, and neither denies them nor offers them as one of several."""
    said = tokens(regex.sub(r", or\b|\b(?:even though|although|whereas)\b[^,.]*", ",", text))
    for at in places(sought, said):
        before = said[max(at - 4, 0) : at]
        after = said[at + len(sought) :][:8]
        start = len(" ".join(before))
        if "or" not in (*before[-1:], *after[:1]) and not prose.is_denied(" ".join([*before, *after]), start, start):
            return True
    return False
