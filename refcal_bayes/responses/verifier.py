"""math-verify, in a process that can be stopped, since one expression can keep SymPy busy for ever."""

import logging
import os
from contextlib import AbstractContextManager
from typing import Any

_SECONDS = 2  # after which math-verify gives up by itself, where it can
_DEADLINE = 3 * _SECONDS + 1
_LONGEST = 1000


class Verifier(AbstractContextManager["Verifier"]):
    """It starts with the first comparison that needs it."""

    def __init__(self) -> None:
        self.given_up = 0
        self._worker: Any = None
        self._known: dict[tuple[str, str], bool | None] = {}

    def are_equal(self, reference: str, answer: str) -> bool:
        if (reference, answer) not in self._known:
            self._known[reference, answer] = self._asked(reference, answer) if len(answer) <= _LONGEST else None
        self.given_up += self._known[reference, answer] is None
        return bool(self._known[reference, answer])

    def _asked(self, reference: str, answer: str) -> bool | None:
        from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

        if self._worker is None:
            self._worker = ProcessPoolExecutor(1)
            self._worker.submit(_verified, "1", "1").result()  # its imports do not count against the deadline
        try:
            return self._worker.submit(_verified, reference, answer).result(_DEADLINE)
        except (TimeoutError, BrokenProcessPool):
            self.__exit__()
            return None

    def __exit__(self, *failure: object) -> None:
        if self._worker is not None:
            self._worker.shutdown(kill_workers=True)
            self._worker = None


def _verified(reference: str, answer: str) -> bool | None:
    from math_verify import LatexExtractionConfig, parse, verify
    from math_verify.errors import TimeoutException

    logging.disable()
    seconds = _SECONDS if os.name == "posix" else None
    try:
        gold, given = (
            parse(
                rf"$\boxed{{{text}}}$",
                [LatexExtractionConfig()],
                extraction_mode="first_match",
                parsing_timeout=seconds,
                raise_on_error=True,
            )
            for text in (reference, answer)
        )
        return bool(verify(gold, given, timeout_seconds=seconds, raise_on_error=True))
    except TimeoutException:
        return None
    except Exception:  # SymPy raises all kinds on what is no mathematics
        return False
