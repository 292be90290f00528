"""The terms of the hierarchical model, and the sparse matrices that they make for a study."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import sparse

from refcal_bayes.arrays import Floats, Ints, smoothed_log_odds
from refcal_bayes.inference.patterns import ACCURACY, BUMP_CENTRES, Prompts
from refcal_bayes.inference.shared_items import shared_item_factors
from refcal_bayes.outcomes.study import DIRECTIONS, FAILURE, Study
from refcal_bayes.outcomes.table import FORMAT, PERTURBATION, REPEAT
from refcal_bayes.spec import Priors

type Target = Literal["flip", "slope", "accuracy", "loading", "stickiness", "shape", "tilt"]

_TYPICAL_LOADING = -1.3  # a loading of about 2.6
_NEED_TWO_LEVELS = ("model", "benchmark", "resend", "format", "perturbation")
_PROMPT_SPREAD = 0.75  # of `scale_spread`


@dataclass(frozen=True)
class Term:
    """One effect for each combination of `dims`.

    Without `scale_dims` the scale is fixed. With them one is learned for each combination of
    `scale_dims`, and `scale` is its prior median. Effects are Student-t if `heavy`, else normal.
    """

    name: str
    target: Target
    dims: tuple[str, ...]
    scale: float
    scale_dims: tuple[str, ...] | None = None
    heavy: bool = False


def model_terms(priors: Priors) -> list[Term]:
    main, small = priors.main_scale, priors.interaction_scale
    by_direction, by_family = ("direction",), ("direction", "family")
    by_plural = ("direction", "plural_family")  # in a family of one prompt, the prompt's own terms do this job
    terms = [
        Term("common_effect", "flip", by_direction, priors.common_sd),
        Term("family_effect", "flip", by_family, priors.family_sd),
        Term("resend_effect", "flip", ("direction", "resend"), priors.perturbation_scale, by_direction, heavy=True),
        Term("format_effect", "flip", ("direction", "format"), priors.format_scale, by_direction, heavy=True),
        Term(
            "perturbation_effect",
            "flip",
            ("direction", "perturbation"),
            priors.perturbation_scale,
            by_direction,
            heavy=True,
        ),
        Term("baseline_slope", "slope", by_direction, priors.slope_sd),
        Term("baseline_slope_condition", "slope", ("direction", "prompt"), small, by_family),
        Term("accuracy_intercept", "accuracy", (), priors.accuracy_sd),
        Term("loading_intercept", "loading", by_direction, 0.7),
        Term("loading_condition", "loading", ("direction", "prompt"), 0.4, by_direction),
        Term("loading_model", "loading", ("direction", "model"), 0.2, ()),
        Term("loading_benchmark", "loading", ("direction", "benchmark"), 0.2, ()),
        Term("stickiness_intercept", "stickiness", by_direction, 2.0),
        Term("stickiness_condition", "stickiness", ("direction", "prompt"), 0.7, ()),
        Term("stickiness_model", "stickiness", ("model",), 1.0, ()),
        Term("shape", "shape", ("direction", "bump"), 0.4),
        Term("edit_tilt", "tilt", ("direction", "partial_edit"), 0.7),
    ]
    for name, dims in (("model", ("model",)), ("benchmark", ("benchmark",)), ("cell", ("model", "benchmark"))):
        size = main / len(dims)
        terms += [
            Term(f"{name}_churn", "flip", dims, size, ()),
            Term(f"{name}_effect", "flip", ("direction", *dims), size / 2, by_direction),
            Term(f"{name}_family", "flip", ("direction", *dims, "plural_family"), small, by_plural, heavy=True),
            Term(f"{name}_condition", "flip", ("direction", *dims, "prompt"), small, by_family, heavy=True),
            Term(
                f"{name}_tilt", "tilt", ("direction", *dims, "partial_edit"), 0.5 if name == "benchmark" else 0.15, ()
            ),
            Term(f"{name}_accuracy", "accuracy", dims, 2 * size, (), heavy=len(dims) > 1),
        ]
    # Raising a normal density to a power divides its variance by that power.
    tightening = priors.prior_power**-0.5
    return [
        replace(term, scale=term.scale * tightening) if term.scale_dims is None else term
        for term in terms
        if term.scale
    ]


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
    """The likelihood's parameters are `offset + (population + sampled_items) @ effects`.

    The effects' log scales are `log_median + scale_map @ deviations`, with normal deviations of SD
    `spread`. The first `n_heavy` effects are Student-t, and the rest normal.
    """

    offset: Floats  # (group, parameter)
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

    @property
    def matrix(self) -> sparse.csr_array:
        return self.population + self.sampled_items


def build_design(study: Study, prompts: Prompts, priors: Priors) -> Design:
    labels, codes, weights = _slots(study, prompts)
    shape, n_prompts = codes["model"].shape, len(prompts.names)
    terms = [
        term
        for term in model_terms(priors)
        if all(len(labels[dim]) > (dim in _NEED_TWO_LEVELS) for dim in term.dims) and weights[term.target].any()
    ]

    columns, scale_entries, blocks = [], [], []
    n_effects, n_scales = 0, 2 * n_prompts
    for term in sorted(terms, key=lambda term: not term.heavy):
        slots = np.flatnonzero(np.all([weights[term.target] != 0, *(codes[dim] >= 0 for dim in term.dims)], axis=0))
        level, first, levels = _combinations(codes, term.dims, slots)
        values = weights[term.target].ravel()[slots]
        columns.append(sparse.csr_array((values, (slots, level)), shape=(np.prod(shape), len(levels))))
        effects, scale_levels = n_effects + np.arange(len(levels)), np.empty((0, 0), int)
        if term.scale_dims is not None:
            scale, _, scale_levels = _combinations(codes, term.scale_dims, slots[first])
            scale_entries.append((effects, n_scales + scale))
            if term.target == "flip" and "prompt" in term.dims and len(term.dims) > 2:
                scale_entries.append((effects, levels[:, 0] * n_prompts + levels[:, -1]))
        ends = n_effects + len(levels), n_scales + len(scale_levels)
        blocks.append(Block(term, slice(n_effects, ends[0]), levels, slice(n_scales, ends[1]), scale_levels))
        n_effects, n_scales = ends

    shared = _sampled_items(study, shared_item_factors(study, prompts) if priors.shared_items else [], n_prompts, shape)
    population = sparse.hstack(columns, format="csr")
    effect, deviation = np.concatenate(scale_entries, axis=1)
    medians = [np.full(len(block.levels), block.term.scale) for block in blocks]
    family_mean = np.array([priors.new_failure_mean, priors.recovery_mean])[codes["direction"]]
    return Design(
        offset=family_mean * weights["flip"]
        + priors.accuracy_mean * weights["accuracy"]
        + _TYPICAL_LOADING * weights["loading"],
        population=sparse.hstack([population, sparse.csr_array(shared.shape)], format="csr"),
        sampled_items=sparse.hstack([sparse.csr_array(population.shape), shared], format="csr"),
        log_median=np.log(np.concatenate([*medians, np.ones(shared.shape[1])])),
        scale_map=sparse.csr_array(
            (np.ones(len(effect)), (effect, deviation)), shape=(n_effects + shared.shape[1], n_scales)
        ),
        spread=priors.scale_spread
        * priors.prior_power**-0.5
        * np.where(np.arange(n_scales) < 2 * n_prompts, _PROMPT_SPREAD, 1.0),
        n_heavy=sum(len(block.levels) for block in blocks if block.term.heavy),
        tail_df=priors.tail_df,
        likelihood_power=priors.likelihood_power,
        blocks=tuple(blocks),
        prompt_scales=slice(0, 2 * n_prompts),
        labels=labels,
    )


def _slots(study: Study, prompts: Prompts) -> tuple[dict[str, list[str]], dict[str, Ints], dict[Target, Floats]]:
    """Describe each (group, parameter): its level on every dimension (-1 for none), and what it is."""
    families = list(dict.fromkeys(prompts.families))
    members = {
        dim: [name for name, own in zip(prompts.names, prompts.families, strict=True) if own == family]
        for dim, family in (("resend", REPEAT), ("format", FORMAT), ("perturbation", PERTURBATION))
    }
    labels = members | {
        "direction": list(DIRECTIONS),
        "model": list(study.models),
        "benchmark": list(study.strata["name"]),
        "prompt": list(prompts.names),
        "family": families,
        "plural_family": [family for family in families if prompts.families.count(family) > 1],
        "bump": [f"at {centre:+}" for centre in BUMP_CENTRES],
        "partial_edit": [study.conditions[condition] for condition in study.partial],
    }
    n_prompts = len(prompts.names)
    widths = [n_prompts, n_prompts, n_prompts * prompts.sticky, len(labels["bump"]), len(labels["partial_edit"])]
    role = np.repeat(np.array(["flip", "loading", "stickiness", "shape", "tilt"]), widths)
    index = np.concatenate([np.arange(width) for width in widths])
    part, cell = np.divmod(np.arange(3 * study.n_cells)[:, None], study.n_cells)
    flips = part != ACCURACY
    prompt = np.where(np.isin(role, ["flip", "loading", "stickiness"]), index, -1)

    def code(dim: str, of_prompt: tuple[str, ...]) -> Ints:
        known = labels[dim]
        return np.array([known.index(name) if name in known else -1 for name in of_prompt] + [-1])[prompt]

    codes = {dim: code(dim, prompts.names) for dim in members} | {
        "direction": np.where(flips, part, -1),
        "model": study.cell_model[cell],
        "benchmark": study.cell_stratum[cell],
        "prompt": prompt,
        "family": code("family", prompts.families),
        "plural_family": code("plural_family", prompts.families),
        "bump": np.where(role == "shape", index, -1),
        "partial_edit": np.where(role == "tilt", index, -1),
    }
    accuracy = smoothed_log_odds(study.baseline_counts[FAILURE], study.baseline_counts.sum(axis=0))
    centred = accuracy - accuracy.mean() + np.finfo(float).tiny  # a weight of zero would mark a slot as unused
    weights: dict[Target, Floats] = {
        "flip": 1.0 * (flips & (role == "flip")),
        "slope": centred[cell] * (study.n_cells > 1) * (flips & (role == "flip")),
        "accuracy": 1.0 * (~flips & (role == "flip") & (index == 0)),
        "loading": 1.0 * (flips & (role == "loading")),
        "stickiness": 1.0 * (flips & (role == "stickiness")),
        "shape": 1.0 * (flips & (role == "shape")),
        "tilt": 1.0 * (flips & (role == "tilt")),
    }
    shape = (len(part), len(role))
    return labels, {dim: np.broadcast_to(levels, shape) for dim, levels in codes.items()}, weights


def _combinations(codes: dict[str, Ints], dims: tuple[str, ...], slots: Ints) -> tuple[Ints, Ints, Ints]:
    """Number the combinations of levels among the slots: each slot's number, a first example, the levels."""
    levels = np.array([codes[dim].ravel()[slots] for dim in dims], int).reshape(len(dims), len(slots)).T
    key = levels @ (levels.max(initial=0) + 1) ** np.arange(len(dims))[::-1]
    _, first, number = np.unique(key, return_index=True, return_inverse=True)
    return number, first, levels[first]


def _sampled_items(
    study: Study, factors: list[tuple[Ints, Floats]], n_prompts: int, shape: tuple[int, ...]
) -> sparse.csr_array:
    """Columns that carry standard normal effects to the models of a benchmark together."""
    part, prompt = np.divmod(np.arange(2 * n_prompts + 1), n_prompts)
    blocks = [sparse.coo_array((int(np.prod(shape)), 0))]
    for cells, factor in factors:
        slots = ((part * study.n_cells + cells[:, None]) * shape[1] + prompt).ravel()
        values = sparse.coo_array(factor)
        size = (int(np.prod(shape)), factor.shape[1])
        blocks.append(sparse.coo_array((values.data, (slots[values.row], values.col)), shape=size))
    return sparse.hstack(blocks, format="csr")
