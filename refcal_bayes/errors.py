"""The one error that users are meant to see, and help in wording it."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class InputError(ValueError):
    """Bad input or usage. The message says what is wrong and how to mend it."""


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal or reorder the text around them."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def listed(names: Iterable[object], most: int = 6) -> str:
    """Quote the first few names and count the rest."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest as a hint."""
    by_folded = {option.casefold(): option for option in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    hint = f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
    choices = f" Choose from {listed(by_folded.values(), 12)}." if by_folded else ""
    return InputError(f"There is no {kind} {name!r}.{hint}{choices}")


def chosen(kind: str, names: str | Sequence[str] | None, known: Sequence[str]) -> list[str]:
    """The names that were asked for, or all known ones if none were."""
    wanted = [names] if isinstance(names, str) else list(dict.fromkeys(names or known))
    for name in wanted:
        if name not in known:
            raise unknown_name(kind, name, known)
    return wanted
