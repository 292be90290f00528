"""How numbers and names are put into words, the same in every output."""

import re
from collections.abc import Sequence

from refcal_bayes.outcomes.table import ALL
from refcal_bayes.outcomes.units import POINTS

points, with_interval = POINTS.text, POINTS.with_interval


def condition_name(condition: str) -> str:
    pools = {"(baseline)": "Baseline", "(repeat)": "Repeats", "(format)": "Formats", "(adapt)": "Edits that matter"}
    pools |= {"(prompts)": "Mean over prompts", "(baseline runs)": "further baseline runs"}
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
