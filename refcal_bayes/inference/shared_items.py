"""How far the items that happened to be drawn move the cells that saw them together."""

import numpy as np

from refcal_bayes.arrays import Floats, Ints, filled, logistic, ratio, smoothed_log_odds, sum_by
from refcal_bayes.inference.prompts import Tallies
from refcal_bayes.outcomes.study import Study

# A direction is dropped if it would add less than this to the variance of a rate pooled over models.
_NEGLIGIBLE = 0.05


def shared_item_factors(study: Study, tallies: Tallies, dispersion: Floats | float) -> list[tuple[Ints, Floats]]:
    """Sets of log-odds, each with F such that F F' is the covariance of an effect that they share.

    The covariance is that between different cells' residuals on the same item.
    """
    residuals, information = tallies.residuals, information_of(tallies)
    variance = information * dispersion
    same_items = study.strata.columns.drop(["name", *study.arms]).tolist()
    item_set = study.strata.groupby(same_items, sort=False).ngroup().to_numpy()[study.cell_stratum]

    factors: list[tuple[Ints, Floats]] = []
    for shared in np.flatnonzero(np.bincount(item_set) > 1):
        cells, pairs = np.flatnonzero(item_set == shared), np.flatnonzero(item_set[tallies.cell] == shared)
        cell, item = np.searchsorted(cells, tallies.cell[pairs]), np.unique(tallies.item[pairs], return_inverse=True)[1]
        model = study.cell_model[cells]
        across_arms = [1.0 * (model == own) for own in np.flatnonzero(np.bincount(model) > 1) if (model != own).any()]
        for loading in (np.ones(len(cells)), *across_arms, *_kinships(residuals[pairs], model[cell], item)[:, model]):
            unit = filled(ratio(1, np.sqrt(loading**2 @ variance[cells])))
            own = residuals[pairs] * loading[cell, None] * unit
            together = sum_by(item, own, item.max() + 1)
            variances, directions = np.linalg.eigh(together.T @ together - own.T @ own)
            kept = variances > _NEGLIGIBLE
            log_odds = filled(ratio(1, unit * (loading**2 @ information[cells])))[:, None]
            factor = np.kron(loading[:, None], log_odds * directions[:, kept] * np.sqrt(variances[kept]))
            factors.append((tallies.slots[cells].ravel(), factor))
    return factors


def lasting_item_factors(tallies: Tallies, track_of: Ints) -> list[tuple[Ints, Floats]]:
    """The same for each cell's tracks: an item that is fragile at one step is so at distant ones too.

    A chain takes the residuals of its steps to be uncorrelated. What their sums vary beyond that
    moves all transitions of a track together. `track_of` numbers each statistic's direction and track, or is -1.
    """
    members = 1.0 * (track_of[:, None] == np.arange(track_of.max() + 1))
    variance, factors = information_of(tallies) @ members, []
    for cell, own in enumerate(tallies.split(tallies.residuals)):
        unit = filled(ratio(1, np.sqrt(variance[cell])))
        sums = own @ members * unit
        variances, directions = np.linalg.eigh(sums.T @ sums - np.diag(np.square(own).sum(axis=0) @ members * unit**2))
        kept = variances > _NEGLIGIBLE
        factors.append(
            (tallies.slots[cell], members @ (unit[:, None] * directions[:, kept] * np.sqrt(variances[kept])))
        )
    return factors


def information_of(tallies: Tallies) -> Floats:
    trials = tallies.by_cell(tallies.trials)
    rate = logistic(smoothed_log_odds(tallies.by_cell(tallies.events), trials))
    return np.asarray(trials * rate * (1 - rate))


def _kinships(residuals: Floats, model: Ints, item: Ints) -> Floats:
    """(contrast, model): contrasts that vary more than among unrelated models, as between two model families."""
    present, row = np.unique(model, return_inverse=True)
    n_models, n_items = len(present), item.max() + 1
    scaled = residuals * filled(ratio(1, residuals.std(axis=0)))
    flat = sum_by(row * n_items + item, scaled, n_models * n_items).reshape(n_models, -1)
    products = flat @ flat.T
    size = filled(ratio(1, np.sqrt(products.diagonal())))
    centring = np.eye(n_models) - 1 / n_models
    variances, contrasts = np.linalg.eigh(centring @ (products * np.outer(size, size)) @ centring)
    by_chance = (1 + np.sqrt(n_models / (2 * n_items))) ** 2  # the Marchenko-Pastur edge, at two readings an item
    return np.asarray(contrasts.T[variances > by_chance] @ np.eye(model.max() + 1)[present])
