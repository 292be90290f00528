"""The linear predictor: for each term, its effects and the sparse matrix that carries them to the parameters."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.errors import InputError, listed
from refcal_bayes.likelihoods.layout import NO_LEVEL
from refcal_bayes.model.parameters import Parameters
from refcal_bayes.term import Term

# A term over the only level of one of these would repeat a coarser term.
_NEED_TWO_LEVELS = ("model", "benchmark", "stratum", "resend", "format", "perturbation", "factor_")


class Levels(NamedTuple):
    """The combinations of some dimensions' levels that a study has, in sorted order."""

    dims: tuple[str, ...]
    codes: Ints  # (combination, dim)

    def of(self, dim: str) -> Ints:
        return self.codes[:, self.dims.index(dim)]


@dataclass(frozen=True, eq=False)
class PlacedTerm:
    """A term in one study."""

    term: Term
    effects: Levels
    matrix: sparse.csr_array  # (parameter, effect)
    scales: Levels | None  # if they are learned
    scale_of_effect: Ints
    scale_factor_of_effect: Ints | None  # positions in the grid of `Parameters.scale_factor_dims`


def place_terms(terms: Iterable[Term], parameters: Parameters) -> tuple[PlacedTerm, ...]:
    """Those that reach a parameter."""
    return tuple(placed for term in terms if (placed := _placed(term, parameters)))


def _placed(term: Term, parameters: Parameters) -> PlacedTerm | None:
    labels = parameters.labels
    if any(len(labels.get(dim, ())) < (2 if dim.startswith(_NEED_TWO_LEVELS) else 1) for dim in term.dims):
        return None
    is_reached = parameters.weight(term.target) != 0
    for dim in (*term.dims, *term.covariate):
        is_reached &= parameters.level(dim) != NO_LEVEL
    reached = np.flatnonzero(is_reached)
    if not len(reached := reached[_covariate(term, parameters, reached) != 0]):
        return None

    effects, effect, first = _combinations(parameters, term.dims, reached)
    example = reached[first]  # one parameter that each effect acts on
    weight = parameters.weight(term.target)[reached] * _covariate(term, parameters, reached)
    matrix = sparse.csr_array((weight, (reached, effect)), shape=(len(is_reached), len(example)))
    if term.cumulative:
        walk_dims = tuple("track" if dim == "step" else dim for dim in term.dims)
        matrix = matrix @ _running_sums(_combinations(parameters, walk_dims, example)[1], effects.of("step"))

    scales, scale_of_effect, _ = _combinations(parameters, term.scale_dims or (), example)
    scale_factor = None
    if term.has_scale_factor:
        if not set(parameters.scale_factor_dims) <= set(term.dims):
            raise InputError(f"For a scale factor, {term.name} needs the dims {listed(parameters.scale_factor_dims)}.")
        grid = [len(labels[dim]) for dim in parameters.scale_factor_dims]
        scale_factor = np.ravel_multi_index([effects.of(dim) for dim in parameters.scale_factor_dims], grid)
    return PlacedTerm(term, effects, matrix, None if term.scale_dims is None else scales, scale_of_effect, scale_factor)


def _combinations(parameters: Parameters, dims: tuple[str, ...], among: Ints) -> tuple[Levels, Ints, Ints]:
    """The levels that these parameters have, the number of each one's combination, and a first example of each."""
    codes = np.array([parameters.level(dim)[among] for dim in dims], int).reshape(len(dims), len(among))
    key = np.zeros(len(among), int)
    for along_dim in codes:
        key = key * (along_dim.max() + 1) + along_dim
    _, first, number = np.unique(key, return_index=True, return_inverse=True)
    return Levels(dims, codes.T[first]), number, first


def _covariate(term: Term, parameters: Parameters, reached: Ints) -> Floats:
    product = np.ones(len(reached))
    for dim, value_of in term.covariate.items():
        labels, level = parameters.labels[dim], parameters.level(dim)[reached]
        if lacking := [labels[code] for code in np.unique(level) if labels[code] not in value_of]:
            raise InputError(f"The covariate of the term {term.name} has no value for the {dim} {listed(lacking)}.")
        product *= np.array([value_of.get(label, np.nan) for label in labels])[level]
    return product


def _running_sums(walk: Ints, step: Ints) -> sparse.csr_array:
    """Each effect also acts at the later steps of its walk."""
    in_walk = sparse.csr_array((np.ones(len(walk)), (np.arange(len(walk)), walk)))
    later, earlier = (in_walk @ in_walk.T).nonzero()
    acts = step[later] >= step[earlier]
    return sparse.csr_array((np.ones(acts.sum()), (later[acts], earlier[acts])), shape=(len(walk), len(walk)))
