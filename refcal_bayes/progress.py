"""How long work tells its caller where it is."""

from collections.abc import Callable

type Progress = Callable[[str, float | None], None]
"""Called with the stage, and with the part of it that is done where that is known. Counts may follow a tab."""


def silent(stage: str, done: float | None) -> None:
    pass
