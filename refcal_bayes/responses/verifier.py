"""math-verify, in a process that can be stopped, since one expression can keep SymPy busy for ever."""

import logging
import math
import os
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

_STEP_TIMEOUT = 2 if os.name == "posix" else None  # seconds after which math-verify gives up a step by itself
_DEADLINE = 8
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
        except TimeoutError, BrokenProcessPool:
            self.__exit__()
            return None

    def __exit__(self, *failure: object) -> None:
        if self._worker is not None:
            self._worker.shutdown(kill_workers=True)
            self._worker = None


def _verified(reference: str, answer: str) -> bool | None:
    from math_verify import verify
    from math_verify.errors import TimeoutException
    from math_verify.utils import timeout

    logging.disable()
    try:
        gold, given = _parsed(reference), _parsed(answer)
        if timeout(_STEP_TIMEOUT)(_differ_at_a_point)(gold[0], given[0]):
            return False
        return bool(verify(gold, given, timeout_seconds=_STEP_TIMEOUT, raise_on_error=True))
    except TimeoutException:
        return None
    except Exception:  # SymPy raises all kinds on what is no mathematics
        return False


@lru_cache(1024)
def _parsed(text: str) -> list[Any]:
    from math_verify import LatexExtractionConfig, parse

    settings = {"extraction_mode": "first_match", "parsing_timeout": _STEP_TIMEOUT, "raise_on_error": True}
    return list(parse(rf"$\boxed{{{text}}}$", [LatexExtractionConfig()], **settings))


def _differ_at_a_point(first: Any, second: Any) -> bool:
    """Most wrong answers do, which spares the long search for a proof that they are right."""
    from sympy import Expr

    for side in (first, second):
        if not (isinstance(side, Expr) and side.free_symbols and side.free_symbols == first.free_symbols):
            return False
    point = {symbol: 0.37 + 0.61 * at for at, symbol in enumerate(first.free_symbols)}
    values = [side.evalf(subs=point) for side in (first, second)]
    return all(value.is_Float for value in values) and not math.isclose(*values, rel_tol=1e-4, abs_tol=1e-4)
