"""The tables of a study without a baseline: quantiles over prompts, the best prompt, wins and disagreement."""

from itertools import permutations

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Floats, filled, ratio, sum_by
from refcal_bayes.measures.groups import Groups, reported_places
from refcal_bayes.measures.measure import add_up
from refcal_bayes.measures.observed import once, resampled, weighted_totals
from refcal_bayes.measures.population_of_prompts import new_prompt
from refcal_bayes.measures.prompts import OverPrompts, where_known
from refcal_bayes.measures.summary import INTERVAL, quantiles
from refcal_bayes.outcomes.outcome import FAILURE, LOWER
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL, ALL_PROMPTS, pair_key
from refcal_bayes.spec import Analysis

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
RESENDS = "(resends)"
_PLACE = ["model", "benchmark"]


def _crossed(groups: Groups, column: str, levels: list[object]) -> pd.DataFrame:
    return groups.labels[_PLACE].merge(pd.DataFrame({column: levels}), how="cross")


def prompt_quantiles(study: Study, measure: OverPrompts, as_scored: bool) -> pd.DataFrame:
    """Of the prompts that were run: their true levels, or what they would score on as many items as the study has."""
    groups = reported_places(study)
    levels = measure.levels(groups.members)
    if as_scored:
        luck = np.random.default_rng(0).standard_normal(levels.shape[1:])
        levels = (levels + _sd_of_luck(study, measure, groups)[:, None, None] * luck).clip(*study.outcome.scale)
    draws = np.vstack([np.quantile(where_known(of_group), QUANTILES, axis=0) for of_group in levels])
    lower, upper = quantiles(draws, INTERVAL)
    return _crossed(groups, "quantile", list(QUANTILES)).assign(mean=draws.mean(axis=1), lower=lower, upper=upper)


def _sd_of_luck(study: Study, measure: OverPrompts, groups: Groups) -> Floats:
    """How far the draw of items moves one prompt's score against the others'.

    An item's values vary over the prompts by this luck, and by the prompts' true differences.
    """
    values = study.outcome.span * ratio(study.flips, study.calls)
    prompts = (study.calls > 0).sum(axis=1, keepdims=True)
    means = ratio(filled(values).sum(axis=1, keepdims=True), prompts)
    squares = filled((values - means) ** 2).sum(axis=1, keepdims=True)
    within, freedom = sum_by(study.pair_cell, np.hstack([squares, (prompts - 1).clip(0)]), study.n_cells).T
    by_cell = map(where_known, measure.levels(np.eye(study.n_cells)))
    between = np.array([levels.var(axis=0, ddof=1).mean() if len(levels) > 1 else 0 for levels in by_cell])
    variance, items = filled(ratio(within, freedom) - between).clip(0), study.baseline_counts.sum(axis=0)
    return np.asarray(np.sqrt(groups.members @ (items * variance)) / (groups.members @ items))


def _goodness(study: Study, levels: Floats) -> Floats:
    """Where neither way is better, the higher level counts as such."""
    return -levels if study.outcome.better == LOWER else levels


def best_prompts(study: Study, measure: OverPrompts) -> pd.DataFrame:
    groups = reported_places(study)
    goodness = _goodness(study, measure.levels(groups.members))
    is_highest = goodness == np.nanmax(goodness, axis=1, keepdims=True)
    is_best = ratio(is_highest, is_highest.sum(axis=1, keepdims=True))  # rounded draws can tie
    table = _crossed(groups, "condition", list(study.design.conditions)).assign(p_best=is_best.mean(axis=-1).ravel())
    return table[~np.isnan(goodness).all(axis=-1).ravel()].reset_index(drop=True)


def model_wins(study: Study, level: Floats) -> pd.DataFrame:
    """The chance that `first` is better than `second` on a new prompt. `level` is (cell, prompt, sample).

    Two models are compared on the strata and prompts that both have, so it rests on as many `prompts`.
    """
    cell = np.full((len(study.models), len(study.strata)), -1)
    cell[study.cell_model, study.cell_stratum] = np.arange(study.n_cells)
    items, goodness, rows = study.baseline_counts.sum(axis=0), _goodness(study, level), []
    for first, second in permutations(range(len(study.models)), 2):
        for benchmark in (ALL, *study.benchmarks):
            is_chosen = (study.strata["benchmark"] == benchmark).to_numpy() | (benchmark == ALL)
            ones, others = cell[[first, second]][:, is_chosen & (cell[[first, second]] >= 0).all(axis=0)]
            gaps = goodness[ones] - goodness[others]
            weight = np.minimum(items[ones], items[others])[:, None, None] * ~np.isnan(gaps)
            if len(by_prompt := where_known(ratio((weight * filled(gaps)).sum(axis=0), weight.sum(axis=0)))) > 1:
                chance = np.mean(new_prompt(by_prompt) > 0)
                rows.append((study.models[first], study.models[second], benchmark, chance, len(by_prompt)))
    return pd.DataFrame(rows, columns=["first", "second", "benchmark", "probability", "prompts"])


def disagreement(study: Study, settings: Analysis) -> pd.DataFrame:
    """How often a prompt's value on an item is `higher` or `lower` than another prompt's, or either.

    The rows `(prompts)` are for any two prompts, and `(resends)` for two runs of one prompt.
    """
    calls = study.table[study.table["value"].notna()]
    value = study.outcome.shown(calls["value"]).round(12)
    of_pair = [calls[name] for name in pair_key(calls)]

    def compared(key: list[pd.Series]) -> Floats:
        """(call, 3): the calls of its group, and how many of those it is above and below."""
        group = value.groupby(key, observed=True)
        size = group.transform("size")
        return np.column_stack([size, group.rank(method="min") - 1, size - group.rank(method="max")])

    with_resends = compared([*of_pair, calls["condition"]])
    with_others = compared(of_pair) - with_resends
    with_resends[:, 0] -= 1
    names = [*study.design.conditions, ALL_PROMPTS, RESENDS]
    column = pd.Index(names).get_indexer(pd.Index(calls["condition"]))
    pair = study.pair_of_call[calls.index]
    counts = np.zeros((len(study.pair_cell), len(names), 3), np.float32)
    for place, against in ((column, with_others), (len(names) - 2, with_others), (len(names) - 1, with_resends)):
        np.add.at(counts.reshape(-1, 3), pair * len(names) + place, filled(ratio(against, against[:, :1])))

    groups, flat = reported_places(study), counts.reshape(len(counts), -1)
    tables = []
    sums = [
        weighted_totals(study, flat, weights)[FAILURE]
        for weights in (once, resampled(settings.resamples, settings.seed))
    ]
    pooled = add_up(groups.members, np.concatenate(sums, axis=-1))
    asked, higher, lower = np.moveaxis(pooled.reshape(-1, 3, pooled.shape[-1]), 1, 0)
    unseen = np.repeat(settings.unseen_flips / (groups.members @ study.baseline_counts.sum(axis=0)), len(names))
    for measure, events in (("disagreement", higher + lower), ("higher", higher), ("lower", lower)):
        share = ratio(events, asked)
        least, most = quantiles(share[:, 1:], INTERVAL)
        limits = {"boot_lower": least, "boot_upper": np.maximum(most, unseen).clip(max=1)}
        tables.append(
            _crossed(groups, "condition", list(names)).assign(measure=measure, observed=share[:, 0], **limits)
        )
    return pd.concat(tables).dropna(subset="observed").sort_index(kind="stable").reset_index(drop=True)
