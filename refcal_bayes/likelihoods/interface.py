"""What a likelihood provides. `baseline.py` is the smallest example."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import xarray as xr
from scipy import sparse

from refcal_bayes.arrays import Array, Floats, Ints, logistic
from refcal_bayes.engine.posterior import BoundKernel
from refcal_bayes.likelihoods.layout import Layout
from refcal_bayes.likelihoods.prompts import Prompts
from refcal_bayes.likelihoods.tallies import Covariance, Tallies
from refcal_bayes.outcomes.study import Study
from refcal_bayes.spec import Priors
from refcal_bayes.term import Term

type Named = Any
"""An array with named axes: xarray's for draws, or PyTensor's for the PyMC model. Both have `isel` and arithmetic."""


class Algebra(NamedTuple):
    """The two functions on `Named` arrays that are not methods."""

    logistic: Callable[[Named], Named]
    concat: Callable[[list[Named], str], Named]


WITH_XARRAY = Algebra(lambda log_odds: log_odds.copy(data=logistic(log_odds.to_numpy())), xr.concat)


@dataclass(frozen=True, eq=False)
class Likelihood(ABC):
    """One part of a study's calls, as a function of log-odds. `rows` are always laid out as `layout` says."""

    study: Study
    prompts: Prompts
    priors: Priors

    name: ClassVar[str]  # of its observed variable
    is_of_calls: ClassVar[bool] = True  # and not of their summaries
    family_sd_factor: ClassVar[float] = 1.0

    @property
    def labels(self) -> dict[str, list[str]]:
        """The levels of the dimensions that it brings."""
        return {}

    @property
    @abstractmethod
    def layout(self) -> Layout:
        """Its parameters, and the terms' targets among them."""

    def terms(self) -> list[Term]:
        """Those that act on it alone. `model/terms.py` has the terms of flips and accuracy, which several share."""
        return []

    @property
    @abstractmethod
    def kernel(self) -> BoundKernel:
        """Its log-likelihood and gradient."""

    @property
    @abstractmethod
    def tallies(self) -> Tallies:
        """Its calls as events out of trials, from which the covariances between models and within clusters come."""

    def item_covariances(self) -> list[Covariance]:
        """What else the items that were drawn do to several of its parameters at once."""
        return []

    def later_covariances(self) -> list[Covariance]:
        """Errors that its kernel leaves out, and that are added to the draws."""
        return []

    @property
    def conditions(self) -> Ints:
        """The positions of the conditions whose rates it gives."""
        return np.empty(0, int)

    @abstractmethod
    def rates(self, parameters: Mapping[str, Named], algebra: Algebra) -> dict[str, Named]:
        """From the blocks of `layout`, any of these. A partial edit's rates are as if it applied to every item.

        - `baseline_accuracy` (cell)
        - `flip_rate` (direction, cell, condition), over `conditions`
        - `prompt_flip_rate` (direction, cell, prompt)
        - `prompt_change_rate` (cell, prompt): the chance that a similarity is below 1
        - `size_rate`, `prompt_size_rate`: of ratings, the loss and gain. Their flips are moves of any size
        """

    def rates_by_edit(self, rows: Floats) -> xr.Dataset:
        """If edits may pick items unlike the rest: `edited`, `unedited` and `background` rates on `partial_edit`."""
        return xr.Dataset()

    @property
    @abstractmethod
    def observed(self) -> xr.DataArray:
        """Its data, with a first axis of independent units."""

    @property
    @abstractmethod
    def unit_shares(self) -> sparse.csr_array:
        """Times the kernel's vector, this gives the log-likelihood of each unit."""

    @abstractmethod
    def simulate(self, rows: Floats, rng: np.random.Generator) -> Array:
        """New data like `observed`, from the parameters of one draw."""

    def observed_statistics(self) -> xr.Dataset:
        """For the predictive checks. `flips` (direction, cell, condition) is added up over the likelihoods."""
        return xr.Dataset()

    def replicated_statistics(self, rows: Floats, rng: np.random.Generator) -> xr.Dataset:
        """The same for one replicated study of each draw, along `sample`."""
        return xr.Dataset()

    def item_effects(self, rows: Floats, rng: np.random.Generator) -> xr.Dataset:
        """What these draws say of single pairs."""
        return xr.Dataset()

    @abstractmethod
    def words(self, terms: set[str]) -> str:
        """Its sentences in the methods of a fit that has these terms."""


def equal_shares(entry_of_unit: Ints, n_entries: int) -> sparse.csr_array:
    """The `unit_shares` where each entry of the kernel's vector is a sum over like units."""
    shares = 1 / np.bincount(entry_of_unit)[entry_of_unit]
    return sparse.csr_array((shares, (np.arange(len(shares)), entry_of_unit)), shape=(len(shares), n_entries))
