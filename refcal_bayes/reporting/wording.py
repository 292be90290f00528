"""How numbers and names are put into words, the same in every output."""

import re
from collections.abc import Sequence

import pandas as pd

from refcal_bayes.outcomes.table import ALL

MEASURE_NAMES = {
    "accuracy": "Accuracy",
    "new_failure": "New failures",
    "recovery": "Recoveries",
    "net_change": "Net change",
    "masked_share": "Masked share",
    "beyond_repeat": "Beyond repeats",
    "beyond_format": "Beyond formatting",
    "beyond_new_format": "Beyond a new format",
    "net_beyond_repeat": "Net against repeats",
    "net_beyond_format": "Net against formats",
    "net_beyond_new_format": "Net against a new format",
    "net_loss": "Net loss",
    "attributable_share": "Attributable share",
    "step_change": "Change from last step",
}
NO_VALUE = "–"


def points(value: float, signed: bool = False) -> str:
    """A proportion in percentage points."""
    if pd.isna(value):
        return NO_VALUE
    text = f"{100 * value:z.1f}"
    return ("+" * (signed and float(text) > 0) + text).replace("-", "−")


def with_interval(values: Sequence[float], signed: bool = False) -> str:
    point, lower, upper = values
    return NO_VALUE if pd.isna(point) else f"{points(point, signed)} [{points(lower)}, {points(upper)}]"


def measure_name(measure: str) -> str:
    return MEASURE_NAMES.get(measure, measure.replace("_", " ").capitalize())


def condition_name(condition: str) -> str:
    pools = {"(baseline)": "Baseline", "(repeat)": "Repeats", "(format)": "Formats", "(adapt)": "Edits that matter"}
    return pools.get(condition) or re.sub(r"^\((.*) track\)$", r"\1, mean of steps", condition)


def group_name(name: str, noun: str) -> str:
    return f"All {noun}s" if name == ALL else name


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def failure_notice(failed_checks: Sequence[str]) -> str:
    return f"A check failed ({', '.join(failed_checks)}), so do not rely on these results." * bool(failed_checks)


def series(names: Sequence[str], most: int = 8) -> str:
    """Such as "a, b and c"."""
    shown = [*names[: most - 1], f"{len(names) - most + 1} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
