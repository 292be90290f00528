"""The sparse matrices that carry the terms' effects to the likelihood's parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from refcal_bayes.arrays import Array, Floats, Ints
from refcal_bayes.inference.slots import Section
from refcal_bayes.inference.terms import Term
from refcal_bayes.spec import Priors

_NEED_TWO_LEVELS = ("model", "benchmark", "resend", "format", "perturbation", "factor_")
_PROMPT_SPREAD = 0.75  # of `scale_spread`


@dataclass(frozen=True, eq=False)
class Block:
    """Where a term's effects and scales lie in the flat vectors, and which levels they stand for."""

    term: Term
    effects: slice
    levels: Ints  # (effect, dim)
    scales: slice
    scale_levels: Ints


@dataclass(frozen=True, eq=False)
class Design:
    """The likelihood's parameters are `offset + (population + sampled_items) @ effects`, section after section.

    The effects' log scales are `log_median + scale_map @ deviations`, with normal deviations of SD
    `spread`. The first `n_heavy` effects are Student-t, and the rest normal.
    """

    offset: Floats
    shapes: tuple[tuple[int, ...], ...]  # (group, parameter) of each section
    population: sparse.csr_array
    sampled_items: sparse.csr_array  # the mean effect of the items that happened to be drawn
    log_median: Floats
    scale_map: sparse.csr_array
    spread: Floats
    n_heavy: int
    tail_df: float
    likelihood_power: float
    blocks: tuple[Block, ...]
    prompt_scales: slice  # the deviations that widen or narrow all interactions of one prompt
    labels: dict[str, list[str]]

    @cached_property
    def matrix(self) -> sparse.csr_array:
        return self.population + self.sampled_items

    def sections(self, parameters: Floats) -> list[Floats]:
        """The last axis as each section's (group, parameter)."""
        parts = np.split(parameters, np.cumsum(np.prod(self.shapes, axis=1))[:-1], axis=-1)
        return [
            np.ascontiguousarray(part).reshape(*parameters.shape[:-1], *shape)
            for part, shape in zip(parts, self.shapes, strict=True)
        ]


def build_design(
    sections: Sequence[Section],
    terms: Sequence[Term],
    labels: dict[str, list[str]],
    shared: Sequence[tuple[Ints, Floats]],
    priors: Priors,
) -> Design:
    """`shared` holds sets of parameters, each with the matrix that carries standard normal effects to them."""

    def flat(arrays: list[Array | int]) -> Array:
        return np.concatenate(
            [np.broadcast_to(own, part.offset.shape).ravel() for own, part in zip(arrays, sections, strict=True)]
        )

    offset = flat([part.offset for part in sections])
    codes = {dim: flat([part.levels.get(dim, -1) for part in sections]) for dim in labels}
    weights = {
        target: flat([part.weights.get(target, 0) for part in sections]) for target in {term.target for term in terms}
    }
    n_prompts = len(labels["prompt"])
    n_prompt_scales = len(labels["direction"]) * n_prompts

    columns, scale_entries, blocks = [], [np.empty((2, 0), int)], []
    n_effects, n_scales = 0, n_prompt_scales
    for term in sorted(terms, key=lambda term: not term.heavy):
        slots = np.flatnonzero(np.all([weights[term.target] != 0, *(codes[dim] >= 0 for dim in term.dims)], axis=0))
        if not len(slots) or any(len(labels[dim]) < 2 for dim in term.dims if dim.startswith(_NEED_TWO_LEVELS)):
            continue
        level, first, levels = _combinations(codes, term.dims, slots)
        column = sparse.csr_array((1.0 * weights[term.target][slots], (slots, level)), shape=(len(offset), len(levels)))
        if term.cumulative:
            column = column @ _running_sums(_combinations(codes, (*term.dims[:-1], "track"), slots[first])[0])
        columns.append(column)
        effects, scale_levels = n_effects + np.arange(len(levels)), np.empty((0, 0), int)
        if term.scale_dims is not None:
            scale, _, scale_levels = _combinations(codes, term.scale_dims, slots[first])
            scale_entries.append(np.array([effects, n_scales + scale]))
            if term.target == "flip" and "prompt" in term.dims and len(term.dims) > 2:
                scale_entries.append(np.array([effects, levels[:, 0] * n_prompts + levels[:, -1]]))
        ends = n_effects + len(levels), n_scales + len(scale_levels)
        blocks.append(Block(term, slice(n_effects, ends[0]), levels, slice(n_scales, ends[1]), scale_levels))
        n_effects, n_scales = ends

    population, sampled = sparse.hstack(columns, format="csr"), _sampled_items(shared, len(offset))
    effect, deviation = np.hstack(scale_entries)
    medians = [np.full(len(block.levels), block.term.scale) for block in blocks]
    spread = np.where(np.arange(n_scales) < n_prompt_scales, _PROMPT_SPREAD, 1.0)
    return Design(
        offset=offset,
        shapes=tuple(part.offset.shape for part in sections),
        population=sparse.hstack([population, sparse.csr_array(sampled.shape)], format="csr"),
        sampled_items=sparse.hstack([sparse.csr_array(population.shape), sampled], format="csr"),
        log_median=np.log(np.concatenate([*medians, np.ones(sampled.shape[1])])),
        scale_map=sparse.csr_array(
            (np.ones(len(effect)), (effect, deviation)), shape=(n_effects + sampled.shape[1], n_scales)
        ),
        spread=priors.scale_spread * priors.prior_power**-0.5 * spread,
        n_heavy=sum(len(block.levels) for block in blocks if block.term.heavy),
        tail_df=priors.tail_df,
        likelihood_power=priors.likelihood_power,
        blocks=tuple(blocks),
        prompt_scales=slice(0, n_prompt_scales),
        labels=labels,
    )


def _combinations(codes: dict[str, Ints], dims: tuple[str, ...], slots: Ints) -> tuple[Ints, Ints, Ints]:
    """Number the combinations of levels among the slots: each slot's number, a first example, the levels."""
    levels = np.array([codes[dim][slots] for dim in dims], int).reshape(len(dims), len(slots)).T
    key = levels @ (levels.max(initial=0) + 1) ** np.arange(len(dims))[::-1]
    _, first, number = np.unique(key, return_index=True, return_inverse=True)
    return number, first, levels[first]


def _running_sums(walk: Ints) -> sparse.csr_array:
    """Each level gets its own effect and those of the earlier levels of its walk, which lie just before it."""
    return sparse.csr_array(sparse.block_diag([sparse.coo_array(np.tri(length)) for length in np.bincount(walk)]))


def _sampled_items(factors: Sequence[tuple[Ints, Floats]], n_slots: int) -> sparse.csr_array:
    blocks = [sparse.coo_array((n_slots, 0))]
    for slots, factor in factors:
        values = sparse.coo_array(factor)
        blocks.append(
            sparse.coo_array((values.data, (slots[values.row], values.col)), shape=(n_slots, factor.shape[1]))
        )
    return sparse.hstack(blocks, format="csr")
