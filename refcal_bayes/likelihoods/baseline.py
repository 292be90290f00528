"""The likelihood of the baseline's verdicts, which are binomial in each cell."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import xarray as xr
from scipy import sparse

from refcal_bayes.arrays import Array, Floats, logistic
from refcal_bayes.engine.posterior import BoundKernel
from refcal_bayes.jit import kernel
from refcal_bayes.likelihoods.axes import cell_axis
from refcal_bayes.likelihoods.interface import Algebra, Likelihood, Named, equal_shares
from refcal_bayes.likelihoods.layout import Layout, block
from refcal_bayes.likelihoods.tallies import Tallies, binary_tallies
from refcal_bayes.outcomes.outcome import FAILURE


@kernel
def binomial_likelihood(rows: Floats, right: Floats, wrong: Floats) -> tuple[Floats, Floats]:
    """The log-probability of each cell's right answers and then of its wrong ones, and the gradient."""
    n_cells = len(rows)
    value, gradient = np.empty(2 * n_cells), np.empty((n_cells, 1))
    for cell in range(n_cells):
        log_accuracy = -np.logaddexp(0.0, -rows[cell, 0])
        value[cell] = right[cell] * log_accuracy
        value[n_cells + cell] = wrong[cell] * (log_accuracy - rows[cell, 0])
        gradient[cell, 0] = right[cell] - (right[cell] + wrong[cell]) * np.exp(log_accuracy)
    return value, gradient


class Baseline(Likelihood):
    name = "baseline_correct"

    @cached_property
    def layout(self) -> Layout:
        return Layout(("cell",), {"accuracy": block([cell_axis(self.study)], self.priors.accuracy_mean, accuracy=1)})

    @cached_property
    def kernel(self) -> BoundKernel:
        right, wrong = map(np.ascontiguousarray, self.study.baseline_counts)
        return BoundKernel(binomial_likelihood, self.layout.shape, (right, wrong))

    @property
    def tallies(self) -> Tallies:
        right = self.observed.to_numpy()[:, None]
        return binary_tallies(self.study, np.ones_like(right), right, self.layout.positions["accuracy"].to_numpy())

    def rates(self, parameters: Mapping[str, Named], algebra: Algebra) -> dict[str, Named]:
        return {"baseline_accuracy": algebra.logistic(parameters["accuracy"])}

    @property
    def observed(self) -> xr.DataArray:
        return xr.DataArray((self.study.pair_direction == FAILURE).astype(np.int32), dims="pair")

    @property
    def unit_shares(self) -> sparse.csr_array:
        return equal_shares(self.study.pair_group, 2 * self.study.n_cells)

    def simulate(self, rows: Floats, rng: np.random.Generator) -> Array:
        return rng.binomial(1, logistic(rows[self.study.pair_cell, 0]))

    def words(self, terms: set[str]) -> str:
        kind = "hierarchical logistic" if self.study.n_cells > 1 else "logistic"
        return f"The {self.study.words.subject} at baseline has a separate {kind} model."
