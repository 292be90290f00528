"""Repeated trials: the chance that all of k runs on an item pass, and that any does.

An item's runs give an unbiased estimate of both, so these need no model.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Array, Floats, Ints, filled, ratio, sum_by
from refcal_bayes.measures.groups import reported_places
from refcal_bayes.measures.summary import INTERVAL
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import BASELINE, REPEAT

MOST_K = 64
_CLEARLY = 3.0  # standard errors
_LEAST_SHARE = 0.2  # of the items that must have k runs


class Trials(NamedTuple):
    all_of_k: pd.DataFrame
    any_of_k: pd.DataFrame
    retried: tuple[str, ...] = ()  # conditions that are left out, since their outcomes decided how often they were run


def trials(study: Study) -> Trials:
    """For each condition that was run several times. Repeats are further runs of the baseline."""
    if not study.outcome.is_binary or not ((study.calls > 1).any() or REPEAT in study.design.families):
        return Trials(pd.DataFrame(), pd.DataFrame())
    calls = study.table[study.table["value"].notna() & (study.pair_of_call >= 0)]
    condition = calls["condition"].mask(calls["family"].isin([BASELINE, REPEAT]), study.design.baseline or None)
    stopping = {study.design.conditions[step] for track in study.design.tracks if track.stops for step in track.steps}
    all_of_k, any_of_k, retried = [], [], []
    for name, of_condition in calls["value"].groupby(condition, observed=True):
        pair = study.pair_of_call[of_condition.index]
        runs = np.bincount(pair, minlength=len(study.pair_cell))
        passes = np.bincount(pair, study.outcome.shown(of_condition), len(runs))
        if runs.max() < 2 or name in stopping:
            continue
        if _follows_outcomes(study, pair, of_condition.to_numpy(), runs):
            retried.append(str(name))
        else:
            all_of_k.append(_estimates(study, str(name), _all_among(passes, runs)))
            any_of_k.append(_estimates(study, str(name), 1 - _all_among(runs - passes, runs)))
    every, some = (pd.concat(rows, ignore_index=True) if rows else pd.DataFrame() for rows in (all_of_k, any_of_k))
    return Trials(every, some, tuple(retried))


def _follows_outcomes(study: Study, pair: Ints, values: Floats, runs: Ints) -> bool:
    """Within cells, an item's number of runs goes with its first outcome, as when failures are retried."""
    pairs, first = np.unique(pair, return_index=True)
    both = pd.DataFrame({"runs": runs[pairs], "first": values[first]})
    residuals = (both - both.groupby(study.pair_cell[pairs]).transform("mean")).to_numpy()
    products = residuals.T @ residuals
    return bool(len(pairs) * products[0, 1] ** 2 > _CLEARLY**2 * products[0, 0] * products[1, 1])


def _all_among(passes: Array, runs: Array) -> Floats:
    """(pair, k): the chance that k runs drawn without replacement are all passes, or NaN where there are fewer."""
    drawn = np.arange(min(int(runs.max()), MOST_K))
    chance = ratio((passes[:, None] - drawn).clip(0), (runs[:, None] - drawn).clip(0))
    return np.cumprod(chance, axis=1)


def _estimates(study: Study, condition: str, by_pair: Floats) -> pd.DataFrame:
    groups, places, parts = reported_places(study), [], []
    for place, members in enumerate(groups.members):
        pairs = np.flatnonzero((members[study.pair_cell] > 0) & ~np.isnan(by_pair[:, 0]))
        if not len(pairs):
            continue
        values = by_pair[pairs][:, np.mean(~np.isnan(by_pair[pairs]), axis=0) >= _LEAST_SHARE]
        if (most_k := values.shape[1]) > 1:
            places += [place] * most_k
            parts.append({"k": np.arange(most_k) + 1} | _with_limits(study, pairs, values))
    if not parts:
        return pd.DataFrame()
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return groups.labels[["model", "benchmark"]].iloc[places].assign(condition=condition, **columns)


def _with_limits(study: Study, pairs: np.ndarray, values: Floats) -> dict[str, Floats]:
    """The Bayesian bootstrap over clusters, with one more at 0 for the lower limit and at 1 for the upper.

    For yes-or-no values these are Clopper and Pearson's limits. A beta distribution stands in for the resampling.
    """
    from scipy.special import betaincinv  # slow to import

    is_known = ~np.isnan(values)
    observed = filled(values).sum(axis=0) / is_known.sum(axis=0)
    cluster = np.unique(study.item_cluster[study.pair_item[pairs]], return_inverse=True)[1]
    sums, sizes = (sum_by(cluster, part, cluster.max() + 1) for part in (filled(values - observed), is_known))
    count = sizes.sum(axis=0) ** 2 / np.square(sizes).sum(axis=0)
    squares = count**2 * np.square(sums).sum(axis=0) / sizes.sum(axis=0) ** 2

    def limit(extra: int, probability: float) -> Floats:
        mean = (count * observed + extra) / (count + 1)
        variance = (squares + count / (count + 1) * (extra - observed) ** 2) / ((count + 1) * (count + 2))
        size = (ratio(mean * (1 - mean), variance) - 1).clip(1e-3)
        return filled(betaincinv(size * mean, size * (1 - mean), probability), extra)

    mean = (count * observed + 0.5) / (count + 1)
    return {"mean": mean, "lower": limit(0, INTERVAL[0]), "upper": limit(1, INTERVAL[1]), "observed": observed}
