"""What the engine is given to sample, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from refcal_bayes.arrays import Array, Bools, Floats


class BoundKernel(NamedTuple):
    """A compiled log-likelihood with its data.

    `function(rows, *data)` gives the log-likelihood as a vector to be summed, and its gradient by `rows`. These are
    the parameters, as (group, parameter). No two groups may share a factor of the likelihood.
    """

    function: Callable[..., tuple[Floats, Floats]]
    shape: tuple[int, int]
    data: tuple[Any, ...]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def __call__(self, rows: Floats) -> tuple[Floats, Floats]:
        return self.function(rows, *self.data)


@dataclass(frozen=True, eq=False)
class Prior:
    """Effects are centred at zero. Their log scales are `log_median + scale_map @ log_multipliers`.

    The log multipliers are normal, with the SDs `spread`.
    """

    log_median: Floats  # (effect,)
    is_heavy_tailed: Bools  # (effect,): Student-t, and else normal
    tail_df: float
    scale_map: sparse.csr_array  # (effect, multiplier)
    spread: Floats  # (multiplier,)

    def scales(self, log_multipliers: Floats) -> Floats:
        return np.asarray(np.exp(self.log_median + log_multipliers @ self.scale_map.T))


@dataclass(frozen=True, eq=False)
class Posterior:
    """The parameters of the kernels, one kernel after another, are `offset + matrix @ effects`."""

    prior: Prior
    offset: Floats
    outer: sparse.csr_array  # `matrix` is their product
    inner: sparse.csr_array
    kernels: tuple[BoundKernel, ...]
    likelihood_power: float
    n_observations: float

    @cached_property
    def matrix(self) -> sparse.csr_array:
        return sparse.csr_array(self.outer @ self.inner)

    def log_likelihood(self, parameters: Floats) -> tuple[float, Floats]:
        """With its gradient by the parameters."""
        values, gradients = zip(*(kernel(rows) for kernel, rows in self.kernels_at(parameters)), strict=True)
        return float(np.concatenate(values).sum()), np.concatenate(gradients, axis=None)

    def kernels_at(self, parameters: Floats) -> list[tuple[BoundKernel, Floats]]:
        """Each kernel, with its rows of parameters."""
        return list(zip(self.kernels, split_rows(parameters, self.kernels), strict=True))


def split_rows(parameters: Array, kernels: Sequence[BoundKernel]) -> list[Array]:
    """The last axis as each kernel's (group, parameter)."""
    ends = np.cumsum([kernel.size for kernel in kernels])
    parts = np.split(parameters, ends[:-1], axis=-1)
    return [
        np.ascontiguousarray(part).reshape(*parameters.shape[:-1], *kernel.shape)
        for part, kernel in zip(parts, kernels, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class Draws:
    """Every array begins with (chain, draw)."""

    effects: Floats
    log_multipliers: Floats
    log_likelihood: Floats  # the total, times its power
    stats: dict[str, Array]
    tune: int | None
    target_accept: float | None
    thin: int
    divergences: int  # among all draws after tuning, kept or not

    @property
    def chains(self) -> int:
        return len(self.effects)

    def spaced_effects(self, each_chain: int | None = None) -> Floats:
        """(chain × draw, effect), from all draws or from some that are evenly spaced."""
        effects, total = self.effects, self.effects.shape[1]
        if each_chain and each_chain < total:
            effects = effects[:, np.linspace(0, total - 1, each_chain).astype(int)]
        return effects.reshape(-1, effects.shape[-1])
