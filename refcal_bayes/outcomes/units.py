"""The units in which numbers are printed and drawn."""

import math
from collections.abc import Sequence
from typing import NamedTuple

NO_VALUE = "–"


class Unit(NamedTuple):
    factor: float  # from a number in the files to the printed one
    digits: int
    span: float  # of the numbers in the files
    name: str
    short_name: str
    symbol: str  # after a level

    def text(self, value: float | None, signed: bool = False) -> str:
        if value is None or math.isnan(value):
            return NO_VALUE
        text = f"{self.factor * value:z.{self.digits}f}"
        return ("+" * (signed and float(text) > 0) + text).replace("-", "−")

    def with_interval(self, values: Sequence[float], signed: bool = False, symbol: str = "") -> str:
        point, lower, upper = self.text(values[0], signed), self.text(values[1]), self.text(values[2])
        return point if point == NO_VALUE else point + symbol + f" [{lower}, {upper}]" * (lower != NO_VALUE)

    def level(self, values: Sequence[float]) -> str:
        """Such as "71.2% [69.0, 73.1]"."""
        return self.with_interval(values, symbol=self.symbol)


POINTS = Unit(100, 1, 1, "percentage points", "points", "%")


def rating_unit(span: float) -> Unit:
    return Unit(1, max(3 - math.ceil(math.log10(span)), 0), span, "units of the scale", "units", "")
