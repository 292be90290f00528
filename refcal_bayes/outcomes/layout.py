"""The options that say how to read a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

from refcal_bayes.errors import InputError
from refcal_bayes.outcomes.table import BASELINE, NO_BASELINE, heading


class TableOptions(TypedDict, total=False):
    """The keywords of `Layout`."""

    outcome: str | None
    outcome_kind: str | None
    models: Sequence[str] | None
    benchmarks: Sequence[str] | None
    columns: Mapping[str, str] | None
    baseline: str | None
    families: Mapping[str, str] | None
    factors: Sequence[str] | None
    features: Sequence[str] | None
    without: Sequence[str] | None
    cluster: str | None
    missing: str | None
    sampled: bool
    harmless: Sequence[str] | None
    stops: Sequence[str] | None
    baseline_model: Sequence[str] | Mapping[str, str] | None
    event: str | None
    better: str | None
    scale: str | Sequence[float] | None


@dataclass(frozen=True)
class Layout:
    """How to read a table, and which part of it. `docs/outcomes.md` explains each."""

    outcome: str | None = None
    models: Sequence[str] | None = None
    benchmarks: Sequence[str] | None = None
    columns: Mapping[str, str] | None = None  # from a standard name to the table's own
    baseline: str | None = None
    families: Mapping[str, str] | None = None  # from a condition, or a pattern with *, to its family
    factors: Sequence[str] | None = None
    features: Sequence[str] | None = None
    without: Sequence[str] | None = None  # conditions to leave out
    cluster: str | None = None
    missing: str | None = None
    sampled: bool = False
    harmless: Sequence[str] | None = None
    stops: Sequence[str] | None = None
    outcome_kind: str | None = None
    baseline_model: Sequence[str] | Mapping[str, str] | None = None  # OLD, NEW=OLD, or from new to old
    event: str | None = None
    better: str | None = None
    scale: str | Sequence[float] | None = None

    def __post_init__(self) -> None:
        """Two options that contradict each other would leave one of them ignored."""
        for name, flag, given in (("correct", "--outcome", self.outcome), ("cluster", "--cluster", self.cluster)):
            if given not in (None, "correct") and heading(self._columns.get(name, given)) != heading(given):
                raise InputError(f"{flag} and --column {name}= name different columns. Give one of them.")
        if (self.families or {}).get(self.baseline or "", BASELINE).strip().casefold() != BASELINE:
            raise InputError(f"--baseline and --family give {self.baseline!r} different families. Give one of them.")

    @property
    def outcome_column(self) -> str:
        return heading(self.outcome or self._columns.get("correct", self.event) or "correct")

    def wants_no_baseline(self, conditions: Iterable[str]) -> bool:
        """Some tables call their unedited condition `none`."""
        return heading(self.baseline or "") == NO_BASELINE and self.baseline not in set(conditions)

    @property
    def stopping(self) -> Sequence[str]:
        return [self.stops] if isinstance(self.stops, str) else self.stops or ()

    @property
    def ignores_clusters(self) -> bool:
        return heading(self.cluster or "") in ("none", self.source_of("item_id"))

    @property
    def renamed(self) -> dict[str, str]:
        """From a standard name to the table's own, by either option."""
        is_named = self.cluster and not self.ignores_clusters
        return self._columns | ({"cluster": str(self.cluster)} if is_named else {})

    @property
    def _columns(self) -> dict[str, str]:
        return {heading(standard): given for standard, given in (self.columns or {}).items()}

    def source_of(self, name: str) -> str:
        sources = self.renamed if name == "cluster" else self._columns
        return heading(sources.get(name, self.outcome_column if name == "correct" else name))
