"""Posterior predictive checks: the real study against those that the fitted model replicates."""

import numpy as np
import xarray as xr

from refcal_bayes.checks.check import Check, critical_z
from refcal_bayes.outcomes.study import Study
from refcal_bayes.storage.layout import DRAW, cell_dims

_GROSS_Z = 6.0
# A large study shows up any misfit. Below these shares it changes no statement about an item.
_ITEM_SHARE = 0.02
_OVERLAP_SHARE = 0.1


def surprise(tree: xr.DataTree, name: str) -> xr.Dataset:
    """Observed and expected counts, and their distance on the square-root scale, where counts are near normal."""
    observed = tree["observed_data"].dataset[name]
    replicated = tree["posterior_predictive"].dataset[name]
    root = (replicated + 3 / 8) ** 0.5
    # The floor is for counts that are all but constant, such as no flips from a deterministic model.
    spread = root.std(DRAW, skipna=False).clip(min=0.4 / (1 + observed / 10) ** 0.5)
    z = abs((observed + 3 / 8) ** 0.5 - root.mean(DRAW, skipna=False)) / spread
    return xr.Dataset({"observed": observed, "expected": replicated.mean(DRAW, skipna=False), "z": z})


def flips(study: Study, tree: xr.DataTree) -> Check:
    counts = surprise(tree, "flips").to_dataframe().dropna().reset_index()
    worst = counts.iloc[counts["z"].argmax()]
    limit = critical_z(len(counts))
    if worst["z"] <= limit:
        totals = study.words.flip_totals
        return Check("predictive_flips", "pass", f"All {len(counts):,} {totals} are as the model predicts.")
    return Check(
        "predictive_flips",
        "fail" if worst["z"] > _GROSS_Z else "warn",
        f"{worst['model']} on {worst[study.stratum_dim]} has a total of {worst['observed']:.0f} in "
        f"{_named(study, worst['direction'])} under "
        f"{worst['condition']}, where the model predicts {worst['expected']:.0f}. Look at those calls.",
    )


def _named(study: Study, direction: str) -> str:
    return study.words.label(study.outcome.named(direction)).lower()


def flips_per_item(study: Study, tree: xr.DataTree) -> Check:
    if "items_by_flips" not in tree["observed_data"].dataset:
        return Check("predictive_flips_per_item", "unavailable", "This needs right or wrong answers outside tracks.")
    counts = surprise(tree, "items_by_flips")
    gap = abs(counts["observed"] - counts["expected"]) / counts["observed"].sum("flip_count").clip(min=1)
    table = counts.assign(gap=gap).to_dataframe().reset_index()
    misfits = table[(table["z"] > critical_z(len(table))) & (table["gap"] > _ITEM_SHARE)]
    if misfits.empty:
        return Check("predictive_flips_per_item", "pass", "Flips gather on items as the model predicts.")
    worst = misfits.iloc[misfits["gap"].argmax()]
    return Check(
        "predictive_flips_per_item",
        "warn",
        f"{worst['observed']:,} items have a count of {worst['flip_count']} in {_named(study, worst['direction'])}, "
        f"where the model predicts {worst['expected']:,.0f}. "
        "Rates are checked apart; take single items' results as rough.",
    )


def overlap(study: Study, tree: xr.DataTree) -> Check:
    if not study.design.reference or "overlap" not in tree["observed_data"].dataset:
        return Check("predictive_overlap", "unavailable", "This needs a reference, and flips outside tracks.")
    table = surprise(tree, "overlap").to_dataframe().reset_index()
    failures = (
        tree["observed_data"].dataset["flips"].sel(direction="new_failure", condition=table["perturbation"].to_numpy())
    )
    gap = (table["observed"] - table["expected"]).abs() / np.maximum(failures.sum(cell_dims(study)).to_numpy(), 1)
    misfits = table[(table["z"] > critical_z(len(table))) & (gap > _OVERLAP_SHARE)]
    if misfits.empty:
        return Check("predictive_overlap", "pass", "Perturbation and background failures overlap as predicted.")
    worst = misfits.iloc[misfits["z"].argmax()]
    return Check(
        "predictive_overlap",
        "warn",
        f"{worst['observed']:,} failures under {worst['perturbation']} also fail in the background, where the model "
        f"predicts {worst['expected']:,.0f}. Rates are checked apart; take single items' results as rough.",
    )
