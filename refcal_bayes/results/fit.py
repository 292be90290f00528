"""A fitted model. All of it follows from the DataTree that `posterior.nc` stores."""

import logging
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import ClassVar

import msgspec
import numpy as np
import pandas as pd
import xarray as xr

from refcal_bayes.arrays import Floats
from refcal_bayes.checks import agreement, convergence, predictive
from refcal_bayes.checks.check import Check
from refcal_bayes.checks.totals import family_totals
from refcal_bayes.errors import InputError
from refcal_bayes.measures.contrasts import level_differences
from refcal_bayes.measures.groups import reported_groups
from refcal_bayes.measures.posterior import COLUMNS, describe_draws, summarise_posterior
from refcal_bayes.measures.prompts import OverPrompts
from refcal_bayes.measures.rates import Rates
from refcal_bayes.measures.readings import readings
from refcal_bayes.measures.roles import in_the_data
from refcal_bayes.measures.summary import INTERVAL, KEY
from refcal_bayes.results.report import Report
from refcal_bayes.spec import load_spec
from refcal_bayes.storage.layout import check_layout, off_grid, stored_rates
from refcal_bayes.storage.migrations import migrated
from refcal_bayes.storage.netcdf import Provenance, provenance, provenance_attrs, read_tree
from refcal_bayes.storage.outcomes import stored_study


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Report):
    """The posterior's estimates beside the bootstrap's. `tree` goes straight into ArviZ."""

    tree: xr.DataTree

    columns: ClassVar[tuple[str, ...]] = COLUMNS
    point_and_interval: ClassVar[tuple[str, str, str]] = ("mean", "lower", "upper")

    @property
    def provenance(self) -> Provenance:
        return provenance(self.tree)

    def stored_tree(self) -> xr.DataTree:
        """The tree with this fit's settings, which `load` may have changed."""
        tree = self.tree.copy()
        run = msgspec.structs.replace(self.provenance, spec=self.spec, failed_checks=tuple(self.failed_checks))
        tree.attrs = provenance_attrs(run)
        return tree

    @cached_property
    def rates(self) -> Rates:
        return stored_rates(self.study, self.tree)

    @cached_property
    def posterior_summary(self) -> pd.DataFrame:
        return summarise_posterior(self.study, self._measures(), reported_groups(self.study), self.spec)

    @cached_property
    def intervals(self) -> pd.DataFrame:
        """Beside the data's columns, which have no interval for a new format."""
        posterior = self.posterior_summary
        key = [*KEY, "factor", "level"]
        places = posterior[key].assign(measure=posterior["measure"].map(in_the_data))
        data = places.merge(self.data.summary, how="left", on=key).drop(columns=key)
        data.loc[places["measure"] != posterior["measure"], ["boot_lower", "boot_upper", "boot_sd"]] = np.nan
        return posterior.join(data)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """An estimate with no answers of its own gets no verdict."""
        rows = self.intervals
        return rows.assign(verdict=self.rule.judge(rows).where(rows["n"] > 0)).join(
            readings(self.study, rows, self.rule)
        )

    @property
    def failed_checks(self) -> list[str]:
        """As stored, if these very checks gave that. Running them again would take most of a quick command's time."""
        run = self.provenance
        if run.failed_checks is None or run.spec != self.spec or not run.is_of_this_release:
            return super().failed_checks
        return list(run.failed_checks)

    @cached_property
    def masking(self) -> pd.DataFrame:
        """One row: the observed count, and the posterior predictive count in a study of the same size."""
        if not self.study.design.has_masking:
            return pd.DataFrame()
        flips = off_grid(self.study, self.tree["posterior_predictive"].dataset["flips"])
        counts = self._fully_masked(flips.swapaxes(0, 1))[0]
        lower, upper = np.quantile(counts, INTERVAL, method="inverted_cdf")
        return Report(self.study, self.spec).masking.assign(mean=counts.mean(), lower=lower, upper=upper)

    @cached_property
    def _prompts(self) -> OverPrompts | None:
        found = () if self.study.design.has_baseline else self._measures()
        return next((measure for measure in found if isinstance(measure, OverPrompts)), None)

    @property
    def _samples(self) -> Rates:
        return self.rates

    def _posterior_contrasts(self) -> dict[str, Floats]:
        return describe_draws(level_differences(self.study, self._measures())[1])

    def _checks(self) -> list[Check]:
        compared = agreement.compared_rows(self.summary, self.study)
        totals = family_totals(self.study, self.data.totals, self._measures())
        return [
            convergence.r_hat(self.summary, self.spec.sampler.chains),
            convergence.ess(self.summary),
            convergence.ess_tail(self.summary),
            convergence.divergences(self.provenance),
            agreement.location(compared, totals, self.study),
            agreement.width(compared, totals, self.study),
            predictive.flips(self.study, self.tree),
            predictive.flips_per_item(self.study, self.tree),
            predictive.overlap(self.study, self.tree),
            *super()._checks(),
        ]


type FitSource = Fit | str | PathLike[str]


def load(
    source: FitSource, *, rope: float | None = None, applied_only: bool | None = None, margin: float | None = None
) -> Fit:
    """Open a saved fit from its folder or its `posterior.nc`. These settings need no new sampling."""
    if isinstance(source, Fit):
        spec = load_spec(source.spec, rope=rope, applied_only=applied_only, margin=margin)
        return source if spec == source.spec else Fit(source.study, spec, source.tree)
    if not isinstance(source, str | PathLike):
        raise InputError("Pass a Fit or the path of a saved one. `from_pymc` makes one of a PyMC trace.")
    tree = read_tree(Path(source))
    try:
        tree = migrated(tree)
        fit = Fit(stored_study(tree["outcomes"].to_dataset()), provenance(tree).spec, tree)
        check_layout(fit.study, tree)
    except (LookupError, ValueError, TypeError) as error:
        raise InputError(f"The saved fit at {source} has lost or changed parts ({error}). Copy it again.") from error
    return load(fit, rope=rope, applied_only=applied_only, margin=margin)


def load_with_warning(source: FitSource) -> Fit:
    """For functions whose tables would not show that a check failed."""
    if (fit := load(source)).failed_checks:
        logging.getLogger("refcal_bayes").warning("This fit failed a check (%s).", ", ".join(fit.failed_checks))
    return fit
