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
    found = _WITH_UNIT.fullmatch(_plain(text)) if len(text) <= 200 else None
    if not found:
        return set()
    denominator = int(found["below"] or 1)
    if denominator == 0:
        return set()
    value = Fraction(found["value"].replace(",", "")) / denominator
    if found["minus"]:
        value = -value
    scaled = value / 100 if found["percent"] else value * SCALES.get(found["scale"], 1)
    return {value, scaled}


def is_expression(text: str) -> bool:
    """Mathematics, and no sentence about it. Two short variables may be multiplied, as in `ab + 1`."""
    text = _TEXT.sub("", text)
    if not _MATHEMATICAL.search(text):
        return False
    return all(len(word) < 3 and word not in ("is", "or") for word in _WORD.findall(text))


def _plain(text: str) -> str:
    """Without markup, and with one spelling for 4 2/3, 70 000, 70k and seven."""
    text = regex.sub(r"\^\{?\\circ\}?", "°", text)
    text = normalised(_TEXT.sub(r" \1", text))
    text = regex.sub(r"\b([0-9]{1,3}) ([1-9])/([2-9])\b", _as_improper_fraction, text)
    text = regex.sub(r"(?<=[0-9])k\b", " thousand", text)
    text = regex.sub(r"(?<=\b[0-9]{1,3}(?: [0-9]{3}){0,3}) (?=[0-9]{3}\b)", "", text)
    return _IN_WORDS.sub(_as_digits, text)


def _as_improper_fraction(mixed_number: regex.Match[str]) -> str:
    whole, numerator, denominator = map(int, mixed_number.groups())
    return f"{whole * denominator + numerator}/{denominator}"


def _as_digits(in_words: regex.Match[str]) -> str:
    return str(sum((UNITS | TENS)[word.lower()] for word in in_words.groups() if word))


def _offers_several(claim: str) -> bool:
    """With a percentage or a fraction, it may be one number said twice."""
    return bool(_SEVERAL.search(claim)) and not regex.search(r"[%/]", claim)


@dataclass(frozen=True)
class Mathematics:
    """A number, or an expression."""

    is_number: bool = True
    question: str = ""  # its numbers are seldom the answer

    def marked(self, span: str) -> str | None:
        span = with_plain_signs(span)
        if values_of(span):
            return _plain(span).strip(" *$.!")
        claim = self._claim(span)
        if solutions := self._solutions(claim):
            return solutions
        undelimited = regex.sub(r"^(?:\\[(\[]|[\s*$])+|(?:\\[)\]]|[\s*$.])+$", "", claim)
        if is_expression(undelimited) and "$" not in undelimited:
            return self._result(undelimited)
        if _offers_several(claim):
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
        claim = _CIRCUMSTANCE.sub("", self._claim(sentence))
        if _offers_several(claim):
            return None
        for text in dict.fromkeys([claim, sentence]):
            if found := self._formula(text) or self._zero(text) or next(reversed(self._quantities(text)), None):
                return found
        return None

    def unconcluded(self, said: list[str], ending: list[str]) -> Iterator[str | None]:
        yield from map(self._bold, said[::-1] if ending else ())
        yield from map(self.stated, ending)

    def _claim(self, text: str) -> str:
        """Without the reasons that follow a number, or the unit that follows an expression."""
        return _REASONS.split(text, 1)[0] if self.is_number else _OF_A_MEASURE.sub("", text)

    def _solutions(self, text: str) -> str | None:
        """As in "x = 1 or x = 2", where an expression is wanted."""
        if self.is_number:
            return None
        found = regex.findall(r"\b([a-z]) ?= ?(-?[0-9][0-9./]*(?<=[0-9]))(?![\w^])", text)
        variables = {variable for variable, _ in found}
        return ", ".join(value for _, value in found) if len(found) > 1 and len(variables) == 1 else None

    def _bold(self, sentence: str) -> str | None:
        return next((self.marked(span) for span in reversed(_BOLD.findall(sentence)) if values_of(span)), None)

    def _formula(self, text: str) -> str | None:
        """The last, unless a number is wanted and one follows it."""
        written = _WRITTEN_FORMULA.findall(text) or _BARE_FORMULA.findall(_TEXT.sub("", text))
        spans = (span.strip(" *") for span in written)
        formulas = [span for span in spans if is_expression(span)]
        if not formulas:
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
        found = [match for match in _QUANTITY.finditer(text) if not prose.is_denied(text, *match.span())]
        if len(found) > 1:
            given = {match["value"] for match in _QUANTITY.finditer(self.question)}
            found = [match for match in found if match["value"] not in given] or found
            found = [match for match in found if not _BESIDE_THE_POINT.search(text[: match.start()][-20:])] or found
        return [match[0] for match in found]

    def _zero(self, text: str) -> str | None:
        return "0" if self.is_number and _NONE.search(text) else None
