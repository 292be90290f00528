"""What the user has declared about a study, because its table cannot show it."""

import msgspec

WRONG, RANDOM = MISSING_KINDS = ("wrong", "random")


class Declared(msgspec.Struct, frozen=True):
    missing: str | None = None  # what calls without a verdict are
    sampled: bool = False  # absent rows were never meant to be asked
    harmless: tuple[str, ...] = ()  # formats that the user vouches for, whatever they do to the answers
    stops: tuple[str, ...] = ()  # the tracks that end at an item's first wrong answer


NOTHING_DECLARED = Declared()
