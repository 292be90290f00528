"""The conditions as the model tells them apart."""

from dataclasses import dataclass

import numpy as np

from refcal_bayes.arrays import Array, Bools, Ints
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import REPEAT

MANY_PROMPTS = 9  # from here on, an item's calls say much of it, and a misjudged model of the items would show
UNEDITED = "(unedited)"
_ALL_REPEATS = (f"({REPEAT})", REPEAT)


@dataclass(frozen=True, eq=False)
class Prompts:
    """All repeats share one *prompt*, and each format and perturbation is one.

    Calls that an edit left untouched share a last one in the repeat family. It is kept apart because harnesses
    often copy those from the baseline without asking again. The steps of a Markov chain are no prompts.
    """

    names: tuple[str, ...]
    families: tuple[str, ...]
    of_condition: Ints  # -1 for a step of a chain
    calls: Array  # (pair, prompt)
    flips: Array

    @property
    def is_chained(self) -> Bools:
        return self.of_condition < 0

    @property
    def are_many(self) -> bool:
        return bool((self.calls > 0).sum(axis=1).mean() >= MANY_PROMPTS)

    def in_family(self, family: str | None) -> Bools:
        return np.array([member == family for member in self.families])


def gather_prompts(study: Study, in_chains: list[int]) -> Prompts:
    design = study.design
    prompt_of = {
        position: _ALL_REPEATS if family == REPEAT else (name, family)
        for position, (name, family) in enumerate(zip(design.conditions, design.families, strict=True))
        if position not in in_chains
    }
    # Chains start from a background, so there must be one, if only under the prior.
    prompts = list(dict.fromkeys(prompt_of.values())) or [_ALL_REPEATS]
    if len(study.partial):
        prompts.append((UNEDITED, REPEAT))
    of_condition = np.full(len(design.conditions), -1)
    of_condition[list(prompt_of)] = [prompts.index(prompt) for prompt in prompt_of.values()]
    names, families = zip(*prompts, strict=True)
    calls = by_prompt(of_condition, len(prompts), study.calls - study.unedited_calls, study.unedited_calls)
    flips = by_prompt(of_condition, len(prompts), study.flips - study.unedited_flips, study.unedited_flips)
    return Prompts(names, families, of_condition, calls, flips)


def by_prompt(of_condition: Ints, n_prompts: int, edited: Array, unedited: Array) -> Array:
    """From (pair, condition) to (pair, prompt)."""
    counts = np.zeros((len(edited), n_prompts), edited.dtype)
    for condition in np.flatnonzero(of_condition >= 0):
        counts[:, of_condition[condition]] += edited[:, condition]
    counts[:, -1] += unedited.sum(axis=1)
    return counts
