"""The one error that users are meant to see, and help in wording it."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_LONGEST_QUOTE = 120
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class InputError(ValueError):
    """Bad input or usage. The message says what is wrong and how to mend it."""


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal or reorder the text around them."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), encodable(text))


def encodable(text: str) -> str:
    """JSON can hold half of a surrogate pair, which UTF-8 cannot. It is spelled out."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def listed(names: Iterable[object], most: int = 6) -> str:
    """Quote the first few names and count the rest."""
    quoted = [repr(text[:_LONGEST_QUOTE] + "…" * (len(text) > _LONGEST_QUOTE)) for text in map(str, names)]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def nearest(name: str, known: Iterable[str]) -> str:
    """A question that offers the known name most like this one, if any is."""
    by_folded = {option.casefold()[:_LONGEST_QUOTE]: option for option in known}
    matches = get_close_matches(name.casefold()[:_LONGEST_QUOTE], by_folded, n=1)
    return f" Did you mean {listed([by_folded[matches[0]]])}?" if matches else ""


def unknown_name(noun: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest as a hint."""
    choices = f" Choose from {listed(known, 12)}." if (known := list(known)) else ""
    return InputError(f"There is no {noun} {name!r}.{nearest(name, known)}{choices}")


def chosen(noun: str, names: str | Sequence[str] | None, known: Sequence[str]) -> list[str]:
    """The names that were asked for, or all known ones if none were."""
    wanted = [names] if isinstance(names, str) else list(dict.fromkeys(names or known))
    for name in wanted:
        if name not in known:
            raise unknown_name(noun, name, known)
    return wanted
