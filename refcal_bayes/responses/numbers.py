"""How numbers and expressions are read."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import regex

from refcal_bayes.number_words import SCALES, TENS, UNITS
from refcal_bayes.responses import prose
from refcal_bayes.responses.settling import UNDECIDED
from refcal_bayes.responses.tokens import NUMBER, normalised, with_plain_signs

_IN_WORDS = regex.compile(
    r"""\b (?<! (?:the|this|that|each|which|no|any|every) [ ] (?=one) )
        (?: (\L<tens>) (?: [- ] (\L<units>) )? | (\L<units>) ) \b
        (?! [- ] (?:half|third|fourth|quarter) | (?<=one) [ ]of\b )""",
    regex.VERBOSE | regex.IGNORECASE,
    tens=list(TENS),
    units=list(UNITS),
)
_VALUE = rf"""
    (?<minus>-)? [$€£¥]? (?<minus>-)? (?<value>{NUMBER}) (?: [ ]?/[ ]? (?<below>[0-9]+) )?
    (?: [ ]? (?<percent> % | percent\b ) | [ ] (?<scale> {"|".join(SCALES)} ) \b )?
"""
_QUANTITY = regex.compile(rf"(?<! [A-Za-z0-9.^_] | \^\{{?-? ) {_VALUE} (?! [0-9] | (?:st|nd|rd|th)\b )", regex.VERBOSE)
_UNIT = r"""(?: [\s*$°]* \b(?!pi\b|or\b) [A-Za-z]{2,} | [A-Za-z]{2,3}+ | [ ][gmsLKNJVW]\b | [ ]?°[CF]? )
            (?: /[a-z]+ | \^[23] )?"""
_WITH_UNIT = regex.compile(rf"[\s*$]*+ {_VALUE} (?!pi\b) (?:{_UNIT}){{0,3}} [\s*$.!]*+", regex.VERBOSE)

_TEXT = regex.compile(r"\\(?:text|math)\w{0,2}\s?\{([^{}]{0,80})\}|\\(?:boxed|fbox)\b")
_FUNCTION = "sqrt|sin|cos|tan|log|ln|pi"
_WORD = regex.compile(rf"(?<![\\a-z{{])(?!{_FUNCTION})[a-z]{{2,}}(?= |$)", regex.IGNORECASE)
_WRITTEN_FORMULA = regex.compile(r"(?s)(?|\$\$?([^$]{1,400}?)\$(?![0-9])|\\\((.{1,400}?)\\\)|\\\[(.{1,400}?)\\\])")
_BARE_FORMULA = regex.compile(
    rf"""(?<![\w']) (?: (?: \\[a-z]+ | {_FUNCTION} | [0-9]+ (?:[.,][0-9]+)?
                          | (?<![A-Za-z']) [A-Za-z] (?![A-Za-z'])
                          | [-+*/^=<>≤≥≠±√π∞(){{}}\[\]_|] | , (?=[^()]{{1,40}}[)\]]) ) [ ]? ){{1,200}}+""",
    regex.VERBOSE,
)
_MATHEMATICAL = regex.compile(
    r"""\\[a-z]{2} | [√π∞^²³] | sqrt
      | [0-9)] [ ]? [+*/] [ ]? [\w(]                                      # 2 + x
      | \b [0-9]* [a-z] [ ]? [-+*/=<>≤≥]=? [ ]? (?: [0-9(-] | [a-z]\b )   # 2x - y
      | ^ -? [0-9][0-9./]* (?: ,[ ]? -? [0-9][0-9./]* )+ $                # several solutions
      | ^ [(\[{] -? [0-9] [0-9., /-]* [)\]}] $ | ^ -? [0-9]+ [a-z] $      # (1, 2) and 2x""",
    regex.VERBOSE,
)
# What stands before a range, a rate or a step's number.
_BESIDE_THE_POINT = regex.compile(
    r"""(?: \b (?:between|from|for|in|after|per|over|on|at|with|within|by|than|step|all|each|since|range)
          | \b (?:of[ ]the|out[ ]of|(?:across|among)(?:[ ]the)?) | [0-9] [ ] (?:and|to|through) ) [ ] \W{0,2} $""",
    regex.VERBOSE | regex.IGNORECASE,
)
_REASONS = regex.compile(
    r""",? [ ] (?:because|since|which|namely|as|given) \b
      | (?<=[ ]) \( (?= [^()]* (?:[a-z]{2}|[-+*×,]) ) (?<=[\w%*$][ ]\()   # an aside
      | : [ ] (?= [0-9][0-9., ]* (?:,|and) )                              # a list of what was counted""",
    regex.VERBOSE,
)
# What follows the number that a sentence is about, as in "$18 by selling 9 eggs".
_CIRCUMSTANCE = regex.compile(
    r"""(?<=[0-9][^=]{0,40}) ,? [ ]
        (?: (?:by|from|after|for)[ ]\w+ing | on[ ](?:his|her|their|its) | during|when|if|attained|to[ ][a-z]+ ) \b
        (?: [^=,] | ,(?=[0-9]) | (?<=[ $][a-z][ ]?)= )*+ $""",
    regex.VERBOSE,
)
_OF_A_MEASURE = regex.compile(r"(?<=[\w}]) (?:square |cubic )?(?:[cmk]m|units|inches|feet|meters)(?:\^[23])?(?=\W*$)")
_SEVERAL = regex.compile(r"[0-9]\W{0,2} or (?:maybe |perhaps )?\W{0,2}[0-9]")
_NONE = regex.compile(r"\b(?:there (?:are|is|were) no|none of)\b", regex.IGNORECASE)
_BOLD = regex.compile(r"\*\*([^*]{1,80})\*\*")


def values_of(text: str) -> set[Fraction]:
    """What a plain number may stand for, with any unit. 5% is 5 or 0.05, and 2 million is 2 or 2,000,000."""
    if len(text) > 200 or not (found := _WITH_UNIT.fullmatch(_plain(text))) or int(found["below"] or 1) == 0:
        return set()
    value = Fraction(found["value"].replace(",", "")) / int(found["below"] or 1) * (-1 if found["minus"] else 1)
    return {value, value / 100 if found["percent"] else value * SCALES.get(found["scale"], 1)}


def is_expression(text: str) -> bool:
    """Mathematics, and no sentence about it. Two short variables may be multiplied, as in `ab + 1`."""
    prose_words = _WORD.findall(_TEXT.sub("", text))
    return bool(_MATHEMATICAL.search(_TEXT.sub("", text))) and all(
        len(word) < 3 and word not in ("is", "or") for word in prose_words
    )


def _plain(text: str) -> str:
    """Without markup, and with one spelling for 4 2/3, 70 000, 70k and seven."""
    text = normalised(_TEXT.sub(r" \1", regex.sub(r"\^\{?\\circ\}?", "°", text)))
    text = regex.sub(
        r"\b([0-9]{1,3}) ([1-9])/([2-9])\b", lambda own: f"{int(own[1]) * int(own[3]) + int(own[2])}/{own[3]}", text
    )
    text = regex.sub(
        r"(?<=\b[0-9]{1,3}(?: [0-9]{3}){0,3}) (?=[0-9]{3}\b)", "", regex.sub(r"(?<=[0-9])k\b", " thousand", text)
    )
    return _IN_WORDS.sub(lambda found: str(sum((UNITS | TENS)[own.lower()] for own in found.groups() if own)), text)


@dataclass(frozen=True)
class Mathematics:
    """A number, or an expression."""

    is_number: bool = True
    question: str = ""  # its numbers are seldom the answer

    def marked(self, span: str) -> str | None:
        span = with_plain_signs(span)
        if values_of(span):
            return _plain(span).strip(" *$.!")
        claim = _REASONS.split(span, 1)[0] if self.is_number else _OF_A_MEASURE.sub("", span)
        if solutions := self._solutions(claim):
            return solutions
        if (
            is_expression(whole := regex.sub(r"^(?:\\[(\[]|[\s*$])+|(?:\\[)\]]|[\s*$.])+$", "", claim))
            and "$" not in whole
        ):
            return self._result(whole)
        if _SEVERAL.search(claim) and not regex.search(r"[%/]", claim):
            return UNDECIDED
        if regex.fullmatch(r"[a-z]|∞", claim):
            return claim
        is_first = _QUANTITY.match(_plain(claim).strip(" *$")) and not self._formula(claim)
        return next(iter(self._quantities(claim)), None) if is_first else self.stated(claim)

    def leading(self, reply: str) -> str | None:
        first = _REASONS.split(reply.partition("\n")[0], 1)[0]
        is_list = regex.match(r"\W{0,3}1[.)]\W{0,3} ", first)
        return self.marked(first) if not is_list and values_of(first) else None

    def stated(self, sentence: str) -> str | None:
        sentence = with_plain_signs(sentence)
        if found := self._solutions(sentence) or self._bold(sentence):
            return found
        claim = _CIRCUMSTANCE.sub(
            "", _REASONS.split(sentence, 1)[0] if self.is_number else _OF_A_MEASURE.sub("", sentence)
        )
        if _SEVERAL.search(claim) and not regex.search(r"[%/]", claim):
            return None
        for text in dict.fromkeys([claim, sentence]):
            if found := self._formula(text) or self._zero(text) or next(reversed(self._quantities(text)), None):
                return found
        return None

    def unconcluded(self, said: list[str], ending: list[str]) -> Iterator[str | None]:
        yield from map(self._bold, said[::-1] if ending else ())
        yield from map(self.stated, ending)

    def _solutions(self, text: str) -> str | None:
        """As in "x = 1 or x = 2", where an expression is wanted."""
        found = [] if self.is_number else regex.findall(r"\b([a-z]) ?= ?(-?[0-9][0-9./]*(?<=[0-9]))(?![\w^])", text)
        return ", ".join(value for _, value in found) if len(found) > 1 and len(dict(found)) == 1 else None

    def _bold(self, sentence: str) -> str | None:
        return next((self.marked(own) for own in reversed(_BOLD.findall(sentence)) if values_of(own)), None)

    def _formula(self, text: str) -> str | None:
        """The last, unless a number is wanted and one follows it."""
        written = _WRITTEN_FORMULA.findall(text) or _BARE_FORMULA.findall(_TEXT.sub("", text))
        if not (formulas := [own.strip(" *") for own in written if is_expression(own.strip(" *"))]):
            return None
        is_followed = regex.search(r"[0-9]", text.rpartition(formulas[-1])[2])
        return None if self.is_number and is_followed else self._result(formulas[-1])

    def _result(self, formula: str) -> str:
        """A number is what a calculation comes to."""
        last = regex.split(r"(?<![<>!])=|≈|\\approx", formula)[-1] if self.is_number else formula
        return last.strip(" =") or formula.strip(" =")

    def _quantities(self, text: str) -> list[str]:
        """Those that may be the answer. Ranges, rates and the question's own numbers give way to any other."""
        text = _plain(text).rpartition("=")[2]
        found = [own for own in _QUANTITY.finditer(text) if not prose.is_denied(text, *own.span())]
        if len(found) > 1:
            given = {own["value"] for own in _QUANTITY.finditer(self.question)}
            found = [own for own in found if own["value"] not in given] or found
            found = [own for own in found if not _BESIDE_THE_POINT.search(text[: own.start()][-20:])] or found
        return [own[0] for own in found]

    def _zero(self, text: str) -> str | None:
        return "0" if self.is_number and _NONE.search(text) else None
