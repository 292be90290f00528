"""From draws of some prompts' levels, as (prompt, sample), to the population that those prompts came from.

Each function adds to every draw the uncertainty of having only so many prompts. Observed values, which are a single
sample, get none.
"""

import numpy as np

from refcal_bayes.arrays import Floats, filled, ratio


def population_mean(levels: Floats, seed: int = 0) -> Floats:
    count, samples = levels.shape
    if count < 2 or samples == 1:
        return np.asarray(ratio(levels.sum(axis=0), count))
    student = np.random.default_rng([seed, 0]).standard_t(count - 1, samples)
    return np.asarray(levels.mean(axis=0) + student * levels.std(axis=0, ddof=1) / np.sqrt(count))


def population_spread(levels: Floats, seed: int = 0) -> Floats:
    """Their SD. One that rests on a few outliers has fewer degrees of freedom."""
    count, samples = levels.shape
    if count < 2:
        return np.full(samples, np.nan)
    sd = levels.std(axis=0, ddof=1)
    if samples == 1:
        return np.asarray(sd)
    squares = (levels - levels.mean(axis=0)) ** 2
    kurtosis = filled(ratio((squares**2).mean(axis=0), squares.mean(axis=0) ** 2), 3)
    freedom = np.minimum(2 * count / (kurtosis.clip(2) - 1), count - 1)
    return np.asarray(sd * np.sqrt(freedom / np.random.default_rng([seed, 1]).chisquare(freedom)))


def new_prompt(levels: Floats) -> Floats:
    """A new prompt is as likely to fall in any gap between the others. Past the outermost, it has Student's tails."""
    from scipy.special import stdtrit  # slow to import

    count, samples = levels.shape
    if count < 2 or samples == 1:
        return population_mean(levels)
    probability = (np.random.default_rng(0).permutation(samples) + 0.5) / samples
    inside = probability.clip(1 / (count + 1), count / (count + 1))
    position = (inside * (count + 1) - 1).clip(0, count - 1)
    ordered = np.sort(levels, axis=0)
    below, above = (ordered[edge(position).astype(int), np.arange(samples)] for edge in (np.floor, np.ceil))
    tail = stdtrit(count - 1, probability) - stdtrit(count - 1, inside)
    return np.asarray(
        below + (above - below) * (position % 1) + tail * levels.std(axis=0, ddof=1) * (1 + 1 / count) ** 0.5
    )
