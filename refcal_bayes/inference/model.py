"""A study made ready for the likelihood, and the way back from flat draws to its parameters."""

from dataclasses import dataclass

import numpy as np

from refcal_bayes.arrays import Bools, Floats, Ints
from refcal_bayes.inference.curves import flip_curves
from refcal_bayes.inference.patterns import Collapsed, Prompts, collapse, gather_prompts
from refcal_bayes.inference.terms import Design, build_design
from refcal_bayes.outcomes.study import Study
from refcal_bayes.spec import Priors


@dataclass(frozen=True, eq=False)
class Model:
    study: Study
    prompts: Prompts
    collapsed: Collapsed
    design: Design

    def rows(self, effects: Floats, these_items: bool = False) -> Floats:
        """(draw, group, parameter) for new items, or for the ones that were drawn."""
        matrix = self.design.matrix if these_items else self.design.population
        shifts = (matrix @ effects.T).T.reshape(len(effects), *self.design.offset.shape)
        return np.ascontiguousarray(shifts + self.design.offset)

    def curves(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """What `flip_curves` gives for one draw, without the accuracy groups."""
        patterns = self.collapsed.patterns
        return flip_curves(
            rows[: 2 * self.study.n_cells],
            len(self.prompts.names),
            patterns.nodes,
            patterns.group_start,
            patterns.kind_data,
        )

    def prompts_by_kind(self) -> tuple[Ints, Ints]:
        """For the kinds of the flip groups: their group, and the prompt that each condition sent to them."""
        n_kinds, partial = self.collapsed.patterns.group_start[2 * self.study.n_cells], self.study.partial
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
    prompts = gather_prompts(study)
    return Model(study, prompts, collapse(study, prompts), build_design(study, prompts, priors))
