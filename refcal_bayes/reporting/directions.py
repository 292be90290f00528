"""Where a pooled figure would mislead: edits that credibly help in one place and harm in another."""

from typing import NamedTuple

from refcal_bayes.checks.check import critical_z
from refcal_bayes.measures.roles import net_measure
from refcal_bayes.outcomes.table import ALL
from refcal_bayes.reporting.lookup import Lookup

_FALSE_ALARMS = 0.1  # of either kind. It takes one of each to mislead
_Z = critical_z(1, 0.05)


class Split(NamedTuple):
    """Models or benchmarks, the most affected first."""

    helped: list[str]
    harmed: list[str]


def place_of(by: str, level: str) -> tuple[str, str]:
    return (level, ALL) if by == "model" else (ALL, level)


def opposite_ways(lookup: Lookup, condition: str, by: str = "model") -> Split | None:
    """Among many levels some look helped and some harmed by chance, so the number of looks is allowed for."""
    levels = lookup.study.models if by == "model" else lookup.study.benchmarks
    limit = critical_z(len(levels), _FALSE_ALARMS)

    def is_credible(level: str) -> bool:
        mean, lower, upper = lookup.values(condition, str(net_measure(lookup.study)), *place_of(by, level))
        return abs(mean) * _Z >= limit * (mean - lower if mean > 0 else upper - mean)

    ordered = sorted(levels, key=lambda level: -abs(lookup.damage(condition, *place_of(by, level))))
    helped, harmed = (
        [level for level in ordered if lookup.reading(condition, *place_of(by, level)) == way and is_credible(level)]
        for way in lookup.result.rule.ways[::-1]
    )
    return Split(helped, harmed) if helped and harmed else None


def is_mixed(lookup: Lookup, condition: str) -> bool:
    """The pooled figure is an average of help and harm."""
    return any(opposite_ways(lookup, condition, by) for by in ("model", "benchmark"))


def shown_reading(lookup: Lookup, condition: str, model: str = ALL, benchmark: str = ALL, suffix: str = "") -> str:
    """For a table, where a pooled row stands without the sentence that would explain it."""
    if (model == ALL or len(lookup.study.models) == 1) and benchmark == ALL and not suffix:
        for by in ("model", "benchmark"):
            if opposite_ways(lookup, condition, by):
                return f"{by}s go opposite ways"
    return lookup.qualified_reading(condition, model, benchmark, suffix)
