"""A fitted model. All of it follows from the DataTree that `posterior.nc` stores."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import ClassVar

import msgspec
import numpy as np
import pandas as pd
import xarray as xr

from refcal_bayes.checks import agreement, convergence, predictive
from refcal_bayes.checks.check import Check
from refcal_bayes.measures.definitions import measures
from refcal_bayes.measures.groups import reported_groups
from refcal_bayes.measures.posterior import COLUMNS, summarise_posterior, with_verdicts
from refcal_bayes.measures.rates import Rates
from refcal_bayes.measures.summary import INTERVAL, summarise_data
from refcal_bayes.outcomes.study import pair_calls
from refcal_bayes.results.report import Report
from refcal_bayes.spec import load_spec
from refcal_bayes.storage.layout import off_grid, outcomes_table, stored_rates
from refcal_bayes.storage.netcdf import Provenance, provenance, provenance_attrs, read_tree


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Report):
    """The posterior's estimates beside the bootstrap's. `tree` goes straight into ArviZ."""

    tree: xr.DataTree

    columns: ClassVar[list[str]] = COLUMNS
    point_and_interval: ClassVar[tuple[str, str, str]] = ("mean", "lower", "upper")

    @property
    def provenance(self) -> Provenance:
        return provenance(self.tree)

    def stored_tree(self) -> xr.DataTree:
        """The tree with this fit's settings, which `load` may have changed."""
        tree = self.tree.copy()
        tree.attrs = provenance_attrs(msgspec.structs.replace(self.provenance, spec=self.spec))
        return tree

    @cached_property
    def rates(self) -> Rates:
        return stored_rates(self.study, self.tree)

    @cached_property
    def posterior_summary(self) -> pd.DataFrame:
        chosen = measures(self.study, self.rates, self.spec.analysis.applied_only)
        return summarise_posterior(chosen, reported_groups(self.study), self.spec.sampler.chains)

    @cached_property
    def summary(self) -> pd.DataFrame:
        both = self.posterior_summary.combine_first(summarise_data(self.study, self.spec.analysis))
        return with_verdicts(both, self.spec.analysis.rope)

    @cached_property
    def masking(self) -> pd.DataFrame:
        """One row: the observed count, and the posterior predictive count in a study of the same size."""
        flips = off_grid(self.study, self.tree["posterior_predictive"].dataset["flips"])
        counts = self._fully_masked(flips.swapaxes(0, 1))[0]
        lower, upper = np.quantile(counts, INTERVAL, method="inverted_cdf")
        return Report(self.study, self.spec).masking.assign(mean=counts.mean(), lower=lower, upper=upper)

    def _checks(self) -> list[Check]:
        compared = agreement.compared_rows(self.summary, self.study.baseline)
        return [
            convergence.r_hat(self.summary),
            convergence.ess(self.summary),
            convergence.divergences(self.provenance),
            agreement.location(compared),
            agreement.width(compared),
            predictive.flips(self.tree),
            predictive.flips_per_item(self.tree),
            predictive.overlap(self.study, self.tree),
            *super()._checks(),
        ]


type FitSource = Fit | str | PathLike[str]


def load(source: FitSource, *, rope: float | None = None, applied_only: bool | None = None) -> Fit:
    """Open a saved fit from its folder or its `posterior.nc`. The two settings need no new sampling."""
    if isinstance(source, Fit):
        spec = load_spec(source.spec, rope=rope, applied_only=applied_only)
        return source if spec == source.spec else Fit(source.study, spec, source.tree)
    tree = read_tree(Path(source))
    spec = load_spec(provenance(tree).spec, rope=rope, applied_only=applied_only)
    return Fit(pair_calls(outcomes_table(tree["outcomes"].to_dataset())), spec, tree)
