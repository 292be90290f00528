"""How far the items that happened to be drawn move the cells that saw them together."""

import numpy as np

from refcal_bayes.arrays import Floats, Ints, filled, ratio, sum_by
from refcal_bayes.likelihoods.tallies import (
    Covariance,
    Tallies,
    leading_components,
    level_and_contrasts,
    with_fixed_signs,
)
from refcal_bayes.outcomes.study import Study


def shared_item_covariances(study: Study, tallies: Tallies, has_level: bool) -> list[Covariance]:
    """Those between different cells' residuals on the same item: of all cells, of a model's arms, and of kin models.

    Unless it `has_level`, a shift that all prompts share is left out.
    """
    same_items = study.strata.columns.drop(["name", *study.design.arms]).tolist()
    item_set = study.strata.groupby(same_items, sort=False).ngroup().to_numpy()[study.cell_stratum]

    all_residuals = tallies.residuals if has_level else np.vstack([*map(_less_level, tallies.split(tallies.residuals))])
    covariances = []
    for shared in np.flatnonzero(np.bincount(item_set) > 1):
        cells = np.flatnonzero(item_set == shared)
        pairs = np.flatnonzero(item_set[tallies.cell] == shared)
        cell = np.searchsorted(cells, tallies.cell[pairs])
        item = np.unique(tallies.item[pairs], return_inverse=True)[1]
        residuals, model = all_residuals[pairs], study.cell_model[cells]
        in_several_arms = [model == each for each in np.flatnonzero(np.bincount(model) > 1)]
        across_arms = [1.0 * is_member for is_member in in_several_arms if not is_member.all()]
        families = model_families(residuals, model[cell], item)[:, model]
        for loading in (np.ones(len(cells)), *across_arms, *families):
            information = loading**2 @ tallies.information[cells]
            inverse_sd = filled(ratio(1, np.sqrt(loading**2 @ (tallies.information * tallies.dispersion)[cells])))
            by_pair = residuals * loading[cell, None] * inverse_sd
            by_item = sum_by(item, by_pair, item.max() + 1)
            covariance = by_item.T @ by_item - by_pair.T @ by_pair
            if study.design.has_baseline or not information.any():
                components = leading_components(covariance)
            else:  # the prompts' many differences must not be taken for news of their common level
                components = level_and_contrasts(covariance, inverse_sd * information)[:, 1 - has_level :]
            in_log_odds = filled(ratio(1, inverse_sd * information))[:, None] * components
            covariances.append(Covariance(tallies.positions[cells].ravel(), in_log_odds, tuple(loading)))
    return covariances


def _less_level(residuals: Floats) -> Floats:
    """Of one cell: what each item's total does not explain."""
    total = residuals.sum(axis=1)
    return np.asarray(residuals - np.outer(total, filled(ratio(total @ residuals, total @ total))))


def model_families(residuals: Floats, model: Ints, item: Ints) -> Floats:
    """(contrast, model): contrasts that vary more than among unrelated models, as between two model families."""
    present, row = np.unique(model, return_inverse=True)
    n_models, n_items = len(present), item.max() + 1
    standardised = residuals * filled(ratio(1, residuals.std(axis=0)))
    by_model = sum_by(row * n_items + item, standardised, n_models * n_items).reshape(n_models, -1)
    products = by_model @ by_model.T
    inverse_norm = filled(ratio(1, np.sqrt(products.diagonal())))
    centring = np.eye(n_models) - 1 / n_models
    variances, contrasts = np.linalg.eigh(centring @ (products * np.outer(inverse_norm, inverse_norm)) @ centring)
    by_chance = (1 + np.sqrt(n_models / (2 * n_items))) ** 2  # the Marchenko-Pastur edge, at two readings an item
    return np.asarray(with_fixed_signs(contrasts[:, variances > by_chance]).T @ np.eye(model.max() + 1)[present])
