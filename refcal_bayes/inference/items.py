"""What the posterior says of each model-item pair, once its integrated-out fragility is recovered."""

from dataclasses import dataclass

import numpy as np

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.inference.model import Model
from refcal_bayes.inference.patterns import FLIP
from refcal_bayes.inference.products import node_posteriors
from refcal_bayes.jit import kernel
from refcal_bayes.measures.rates import family_mean
from refcal_bayes.measures.summary import INTERVAL, quantiles
from refcal_bayes.outcomes.study import FAILURE
from refcal_bayes.outcomes.table import PERTURBATION

STATISTICS = ("mean", "lower", "upper")


@dataclass(frozen=True, eq=False)
class ItemEffects:
    """Each ends in an axis of STATISTICS, and is NaN where it does not apply."""

    fragility: Floats  # (pair,): rank among the cell's items with the same baseline outcome, given all calls
    background_risk: Floats  # (pair,): chance of a flip under the reference, given the repeats and formats alone
    excess_fraction: Floats  # (pair, perturbation): 1 - reference risk / perturbation risk, for new failures


def recover_items(model: Model, effects: Floats, rng: np.random.Generator) -> ItemEffects:
    """Means are exact over fragility. Intervals take one stratified value of it for each draw."""
    study, prompts, collapsed, patterns = model.study, model.prompts, model.collapsed, model.evidence.patterns
    example = np.unique(collapsed.pair_pattern, return_index=True)[1]
    kind = collapsed.pair_kind[example]

    families = np.array(prompts.families)
    perturbations = np.flatnonzero(families == PERTURBATION)
    failed = (prompts.flips[example][:, perturbations] > 0) & (study.pair_direction[example] == FAILURE)[:, None]
    pattern, column = np.nonzero(failed)
    kind_group, kind_prompt = model.prompts_by_kind()
    was_run = study.was_run[kind_group % study.n_cells, :, None]
    everyone = np.arange(len(example))

    means, samples = [], []
    for rows, level in zip(
        model.parameters(effects).items, (rng.permutation(len(effects)) + 0.5) / len(effects), strict=True
    ):
        weights, chances, stickiness = model.curves(rows)
        risk = chances[:, :, FLIP].copy()
        reference = family_mean(
            np.where(was_run, risk[kind_group[:, None], kind_prompt], np.nan), study.in_family(str(study.reference))
        )
        given_all = node_posteriors(weights, chances, stickiness, patterns)
        chances[:, perturbations] = 1
        given_references = node_posteriors(weights, chances, stickiness, patterns)
        fraction = (1 - reference[:, None] / risk[kind_group]).reshape(-1, weights.shape[1])
        parts = [
            _expect(given_all, everyone, weights.cumsum(axis=1) - weights / 2, kind, level),
            _expect(given_references, everyone, reference, kind, level),
            _expect(given_all, pattern, fraction, kind[pattern] * len(families) + perturbations[column], level),
        ]
        mean, sample = np.concatenate(parts, axis=1)
        means.append(mean)
        samples.append(sample)

    summary = np.column_stack([np.mean(means, axis=0), *quantiles(np.transpose(samples), INTERVAL)])
    fragility, background, fractions = np.split(summary, [len(example), 2 * len(example)])
    excess = np.full((*failed.shape, len(STATISTICS)), np.nan, np.float32)
    excess[failed] = fractions
    return ItemEffects(*(values[collapsed.pair_pattern] for values in (fragility, background, excess)))


@kernel
def _expect(mass: Floats, mass_row: Ints, values: Floats, value_row: Ints, level: float) -> Floats:
    """The mean of values over the nodes, and the value where the mass passes `level`, between nodes."""
    result, last = np.zeros((2, len(mass_row)), np.float32), mass.shape[1] - 1
    for index in range(len(mass_row)):
        own_mass, own_values = mass[mass_row[index]], values[value_row[index]]
        mean, node, below = 0.0, 0, 0.0
        for k in range(last + 1):
            mean += own_mass[k] * own_values[k]
        while node < last and below + own_mass[node] < level:
            below += own_mass[node]
            node += 1
        offset = (level - below) / own_mass[node] - 0.5
        neighbour = min(node + 1, last) if offset > 0 else max(node - 1, 0)
        result[0, index] = mean
        result[1, index] = own_values[node] + abs(offset) * (own_values[neighbour] - own_values[node])
    return result
