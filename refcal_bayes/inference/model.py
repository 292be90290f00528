"""A study made ready for the likelihood, and the way back from flat draws to its parameters."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from refcal_bayes.arrays import Bools, Floats, Ints
from refcal_bayes.inference import chains, scores, slots
from refcal_bayes.inference.clusters import cluster_factors
from refcal_bayes.inference.curves import flip_curves
from refcal_bayes.inference.design import Design, build_design
from refcal_bayes.inference.likelihood import log_likelihood
from refcal_bayes.inference.patterns import NO_PATTERNS, Collapsed, Patterns, collapse
from refcal_bayes.inference.prompts import Prompts, gather_prompts
from refcal_bayes.inference.shared_items import lasting_item_factors, shared_item_factors
from refcal_bayes.inference.terms import model_terms
from refcal_bayes.outcomes.kinds import BINARY
from refcal_bayes.outcomes.study import Study
from refcal_bayes.spec import Priors


class Evidence(NamedTuple):
    """The data of the likelihood's three factors. A study leaves empty those that it does not need."""

    patterns: Patterns = NO_PATTERNS
    links: chains.Links = chains.NO_LINKS
    summaries: scores.Summaries = scores.NO_SUMMARIES


class Parameters(NamedTuple):
    """(draw, group, parameter) for each of those factors."""

    items: Floats
    chains: Floats
    scores: Floats


KERNELS: tuple[Any, ...] = (log_likelihood, chains.chain_likelihood, scores.score_likelihood)


@dataclass(frozen=True, eq=False)
class Model:
    study: Study
    prompts: Prompts
    evidence: Evidence
    design: Design
    collapsed: Collapsed  # of no pairs, for scores
    clusters: list[tuple[Ints, Floats]]  # see `cluster_factors`

    def parameters(self, effects: Floats, these_items: bool = False) -> Parameters:
        """For new items, or for the ones that were drawn."""
        matrix = self.design.matrix if these_items else self.design.population
        return Parameters(*self.design.sections((matrix @ effects.T).T + self.design.offset))

    def on_new_clusters(self, effects: Floats, seed: int) -> Parameters:
        """For new items, from new clusters if there are any. The seed fixes which, for each draw."""
        rng, values = np.random.default_rng([seed, 2]), (self.design.population @ effects.T).T + self.design.offset
        for places, factor in self.clusters:
            values[:, places] += rng.standard_normal((len(effects), factor.shape[1])) @ factor.T
        return Parameters(*self.design.sections(values))

    def curves(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """What `flip_curves` gives for one draw, without the accuracy groups."""
        patterns = self.evidence.patterns
        return flip_curves(
            rows[: 2 * self.study.n_cells],
            len(self.prompts.names),
            patterns.nodes,
            patterns.group_start,
            patterns.kind_data,
        )

    def prompts_by_kind(self) -> tuple[Ints, Ints]:
        """For the kinds of the flip groups: their group, and the prompt that each condition sent to them."""
        n_kinds, partial = self.evidence.patterns.group_start[2 * self.study.n_cells], self.study.partial
        prompt = np.tile(self.prompts.of_condition, (n_kinds, 1))
        prompt[:, partial] = np.where(self.collapsed.kind_edited[:n_kinds], prompt[:, partial], -1)
        return self.collapsed.kind_group[:n_kinds], prompt


@dataclass(frozen=True, eq=False)
class Draws:
    """What the sampler gives. Every array begins with (chain, draw)."""

    effects: Floats
    deviations: Floats
    log_likelihood: Floats
    stats: dict[str, Floats | Bools]
    target_accept: float
    thin: int
    divergences: int  # among all draws after tuning, kept or not

    def spaced_effects(self, each_chain: int | None = None) -> Floats:
        """(chain × draw, effect), from all draws or from some that are evenly spaced."""
        total = self.effects.shape[1]
        chosen = np.linspace(0, total - 1, min(each_chain or total, total)).astype(int)
        return self.effects[:, chosen].reshape(-1, self.effects.shape[-1])


def prepare_model(study: Study, priors: Priors) -> Model:
    prompts, sections = gather_prompts(study), [slots.NO_SECTION] * 3
    dispersion: Floats | float = 1.0
    if study.kind is BINARY:
        patterns, collapsed = collapse(study, prompts)
        evidence, transitions, sections[0] = Evidence(patterns), None, slots.item_section(study, prompts, priors)
        if study.tracks:
            first, transitions = chains.transitions(study)
            evidence = Evidence(patterns, chains.link_steps(study, first, transitions))
            sections[1] = slots.chain_section(study, prompts, priors)
        tallies = slots.flip_tallies(study, prompts, sections[0].offset.shape[1], transitions)
    else:
        tallies, collapsed = scores.tally_scores(study, prompts), Collapsed()
        evidence, dispersion = Evidence(summaries=scores.summarise_scores(tallies)), scores.dispersions(tallies)
        sections[2] = slots.score_section(study, prompts, priors, tallies)
    shared = shared_item_factors(study, tallies, dispersion) if priors.shared_items else []
    if prompts.is_chained.any():
        shared += lasting_item_factors(tallies, slots.tallied_tracks(study, tallies))
    terms = model_terms(priors, list(slots.factor_dims(study).values()), study.kind is BINARY)
    design = build_design(sections, terms, slots.level_names(study, prompts), shared, priors)
    clusters = cluster_factors(study, tallies, dispersion) if study.is_clustered else []
    return Model(study, prompts, evidence, design, collapsed, clusters)
