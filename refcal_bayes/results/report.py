"""The results that need only the data."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import pandas as pd

from refcal_bayes.arrays import Array
from refcal_bayes.checks.artefacts import data_checks
from refcal_bayes.checks.check import Check
from refcal_bayes.errors import unknown_name
from refcal_bayes.measures.definitions import Measure, fully_masked, measures
from refcal_bayes.measures.groups import group_by
from refcal_bayes.measures.observed import observed_rates
from refcal_bayes.measures.rates import Rates
from refcal_bayes.measures.summary import OBSERVED_COLUMNS, by_benchmark, by_level, summarise_data
from refcal_bayes.outcomes.study import Study
from refcal_bayes.spec import Spec


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """Observed measures with intervals from the paired bootstrap."""

    study: Study
    spec: Spec

    columns: ClassVar[list[str]] = OBSERVED_COLUMNS
    point_and_interval: ClassVar[tuple[str, str, str]] = ("observed", "boot_lower", "boot_upper")

    @cached_property
    def summary(self) -> pd.DataFrame:
        """All estimates in one table, with the working columns that the files leave out."""
        return summarise_data(self.study, self.spec.analysis)

    @cached_property
    def rates(self) -> Rates:
        """What the point estimates come from: here the observed rates, and in a fit the posterior's draws."""
        return observed_rates(self.study)

    def measure(self, name: str, rates: Rates | None = None) -> Measure:
        """One measure at the level of cells, from this result's rates or from others on the same study."""
        known = []
        for measure in measures(self.study, rates or self.rates, self.spec.analysis.applied_only):
            if measure.name == name:
                return measure
            known.append(measure.name)
        raise unknown_name("measure", name, known)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """One row for each model, benchmark, condition and measure."""
        return by_benchmark(self.summary, self.columns)

    @cached_property
    def estimates_by_level(self) -> pd.DataFrame:
        """The same for each domain. Empty without a `domain` column."""
        return by_level(self.summary, self.columns)

    @cached_property
    def masking(self) -> pd.DataFrame:
        """One row: the number of comparisons, and how many of them are fully masked."""
        count, comparisons = self._fully_masked(self.study.totals(self.study.flips)[..., None])
        return pd.DataFrame({"comparisons": [comparisons], "observed": count})

    @cached_property
    def checks(self) -> pd.DataFrame:
        return pd.DataFrame(self._checks())

    @property
    def passed(self) -> bool:
        """No check failed."""
        return not (self.checks["status"] == "fail").any()

    def _checks(self) -> list[Check]:
        return data_checks(self.study)

    def _fully_masked(self, flips: Array) -> tuple[Array, int]:
        return fully_masked(self.study, flips, group_by(self.study, ["model", "benchmark"]).members)

    def __repr__(self) -> str:
        study = self.study
        return (
            f"<{type(self).__name__}: {len(study.models)} models, {len(study.benchmarks)} benchmarks, "
            f"{len(study.item_ids):,} items, {len(study.conditions) + 1} conditions>"
        )
