"""A study's flips in patterns, and the chances that one draw's parameters give them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xarray as xr

from refcal_bayes.arrays import Bools, Floats, Ints, ratio, sum_by
from refcal_bayes.likelihoods.flips.curves import flip_curves
from refcal_bayes.likelihoods.flips.patterns import FLIP, Membership, Patterns
from refcal_bayes.likelihoods.prompts import Prompts
from refcal_bayes.measures.axes import named_backgrounds
from refcal_bayes.outcomes.study import Study


class Curves(NamedTuple):
    weights: Floats  # (subgroup, node): the distribution of fragility
    chances: Floats  # (group, prompt, outcome, node)
    lines: Floats  # (group, prompt, 2): the intercept and the loading of its log-odds
    overdispersion: Floats  # (group, prompt)


@dataclass(frozen=True, eq=False)
class Collapsed:
    study: Study
    prompts: Prompts
    patterns: Patterns
    membership: Membership
    has_shift: bool  # as the last of a row's parameters. It concerns the likelihood alone

    def curves(self, rows: Floats) -> Curves:
        patterns, rows = self.patterns, rows[:, :-1].copy() if self.has_shift else rows
        return Curves(
            *flip_curves(rows, patterns.orientation, patterns.nodes, patterns.group_start, patterns.subgroups)
        )

    def risks(self, curves: Curves) -> Floats:
        """(subgroup, condition, node): the chance of a flip under the prompt that the condition sent, if it was run."""
        study, group = self.study, self.membership.subgroup_group
        prompt: Ints = np.tile(self.prompts.of_condition, (len(group), 1))
        unedited_prompt = len(self.prompts.names) - 1
        prompt[:, study.partial] = np.where(self.membership.subgroup_edited, prompt[:, study.partial], unedited_prompt)
        was_run = study.was_run[group % study.n_cells, :, None]
        return np.where(was_run, curves.chances[group[:, None], prompt, FLIP], np.nan)

    def rates_by_edit(self, rows: Floats) -> xr.Dataset:
        """Each partial edit's rate on the items that it edited and on the rest, and the references' on the former."""
        study, edited = self.study, self.membership.subgroup_edited
        by_draw = [np.matvec(self.risks(curves), curves.weights) for curves in map(self.curves, rows)]
        rate = xr.DataArray(np.stack(by_draw, axis=-1), dims=("subgroup", "condition", "sample"))
        under_edit = rate.isel(condition=study.partial).rename(condition="partial_edit")
        is_tilted = xr.DataArray(~self.prompts.is_chained[study.partial], dims="partial_edit")
        return xr.Dataset(
            {
                "edited": self._mean_among(under_edit, edited),
                "unedited": self._mean_among(under_edit, ~edited),
                "background": self._mean_among(named_backgrounds(study, rate), edited),
            }
        ).where(is_tilted)

    def _mean_among(self, rate: xr.DataArray, among: Bools) -> xr.DataArray:
        """Over the subgroups of each group that are marked (subgroup, partial edit), with NaN where none is."""
        size = xr.DataArray(self.patterns.subgroups[:, :1] * among, dims=("subgroup", "partial_edit"))

        def by_group(values: xr.DataArray) -> xr.DataArray:
            flat = values.to_numpy().reshape(len(values), -1)
            sums = sum_by(self.membership.subgroup_group, flat, 2 * self.study.n_cells)
            return xr.DataArray(sums.reshape(2, -1, *values.shape[1:]), dims=("direction", "cell", *values.dims[1:]))

        return xr.apply_ufunc(ratio, by_group(size * rate), by_group(size))
