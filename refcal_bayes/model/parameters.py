"""The parameters of all of a study's likelihoods, in one flat vector."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from refcal_bayes.arrays import Array, Floats, Ints
from refcal_bayes.likelihoods.axes import shared_labels
from refcal_bayes.likelihoods.interface import Likelihood
from refcal_bayes.likelihoods.layout import NO_LEVEL


@dataclass(frozen=True, eq=False)
class Parameters:
    likelihoods: tuple[Likelihood, ...]
    _flattened: dict[str, Array] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def labels(self) -> dict[str, list[str]]:
        """The levels of every dimension that a term can vary by."""
        first = self.likelihoods[0]
        labels = shared_labels(first.study, first.prompts)
        for likelihood in self.likelihoods:
            labels |= likelihood.labels
        return labels

    @property
    def scale_factor_dims(self) -> tuple[str, ...]:
        """Several terms' scales share a factor for each prompt. Without a baseline, it is for each model."""
        return ("direction", "prompt") if self.likelihoods[0].study.design.has_baseline else ("model",)

    @cached_property
    def starts(self) -> list[int]:
        """Where each likelihood's parameters begin."""
        sizes = [likelihood.layout.size for likelihood in self.likelihoods]
        return np.cumsum([0, *sizes[:-1]]).tolist()

    @cached_property
    def positions(self) -> list[dict[str, Ints]]:
        """For each likelihood, where the parameters of each of its blocks lie."""
        return [
            {name: start + positions.to_numpy() for name, positions in likelihood.layout.positions.items()}
            for likelihood, start in zip(self.likelihoods, self.starts, strict=True)
        ]

    @property
    def offset(self) -> Floats:
        return self._flat("offset", 0.0)

    def level(self, dim: str) -> Ints:
        """Each parameter's level of this dimension, or NO_LEVEL."""
        return self._flat(dim, NO_LEVEL)

    def weight(self, target: str) -> Floats:
        """How strongly a term with this target acts on each parameter."""
        return self._flat(target, 0.0)

    def _flat(self, name: str, default: float) -> Array:
        if name not in self._flattened:
            parts = [likelihood.layout.flat(name, default) for likelihood in self.likelihoods]
            self._flattened[name] = np.concatenate(parts).astype(type(default))
        return self._flattened[name]
