"""The rates that a plan needs, read off a pilot fit."""

import numpy as np
import pandas as pd

from refcal_bayes.arrays import filled, ratio, sum_by
from refcal_bayes.outcomes.clusters import effective_count
from refcal_bayes.outcomes.outcome import FAILURE
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import FORMAT, PERTURBATION, REPEAT
from refcal_bayes.results.fit import Fit

USUAL_OVERLAP = 0.4
_PRIOR_FAILURES = 5  # the weight of the usual overlap against a pilot's own


def pilot_rates(fit: Fit) -> dict[str, float]:
    study = fit.study

    def pooled(measure: str, condition: str) -> float:
        return float(fit.measure(measure).of([condition]).pooled(np.ones((1, study.n_cells))).mean())

    known = {
        f"{family}_rate": pooled("new_failure", f"({family})")
        for family in (REPEAT, FORMAT)
        if family in study.design.families
    }
    known |= {"accuracy": study.outcome.inner(pooled("accuracy", study.design.baseline)), "models": len(study.models)}
    known["perturbations"] = max(len(study.design.names_in(PERTURBATION)), 1)
    return known | (_dependence(study) | _clustering(study) if study.design.reference else {})


def _dependence(study: Study) -> dict[str, float]:
    """How failures coincide in the pilot, drawn towards usual values where it has few."""
    right = study.pair_direction == FAILURE
    (calls, flips), (edit_calls, edit_flips) = (
        [counts[right][:, study.design.in_family(family)].sum(axis=1) for counts in (study.calls, study.flips)]
        for family in (str(study.design.reference), PERTURBATION)
    )

    def coincide(failed: np.ndarray, asked: np.ndarray, usual: float) -> float:
        weight = flips * (asked > 0)
        return float(
            (weight @ filled(ratio(failed, asked)) + _PRIOR_FAILURES * usual) / (weight.sum() + _PRIOR_FAILURES)
        )

    overlap = coincide(flips - 1, calls - 1, USUAL_OVERLAP)
    known = {"overlap": overlap}
    if edit_calls.any():
        rate = flips.sum() / max(calls.sum(), 1)
        at_most = overlap + (1 - overlap) * max(edit_flips.sum() / edit_calls.sum() - rate, 0) / max(1 - rate, 1e-9)
        known["overlap_kept"] = coincide(edit_flips, edit_calls, at_most) / at_most
        if (
            sharing := _sharing(study, right, study.design.in_family(PERTURBATION), filled(ratio(flips, calls)))
        ) is not None:
            known["sharing"] = sharing
    return known


def _clustering(study: Study) -> dict[str, float]:
    """The size of an item's own cluster, on average, and the correlation in it of the effects summed over models."""
    if not study.is_clustered:
        return {}
    right = study.pair_direction == FAILURE
    is_reference = study.design.in_family(str(study.design.reference))
    effects = ratio(study.flips, study.calls)[right]
    if PERTURBATION in study.design.families:
        background = ratio(study.flips[right] @ is_reference, study.calls[right] @ is_reference)
        effects = effects[:, study.design.in_family(PERTURBATION)] - background[:, None]
    frame = pd.DataFrame(effects)
    residuals = filled((frame - frame.groupby(study.pair_cell[right]).transform("mean")).to_numpy())
    by_item = sum_by(study.pair_item[right], residuals, len(study.items))
    by_cluster = sum_by(study.item_cluster, by_item, study.n_clusters)
    size = len(study.items) / effective_count(study.item_cluster)
    design_effect = filled(ratio(np.square(by_cluster).sum(), np.square(by_item).sum()), 1)
    return {"cluster_size": size, "cluster_correlation": float(np.clip((design_effect - 1) / (size - 1), 0, 1))}


def _sharing(study: Study, right: np.ndarray, edits: np.ndarray, background: np.ndarray) -> float | None:
    differences = pd.DataFrame(ratio(study.flips[right][:, edits], study.calls[right][:, edits]) - background[:, None])
    residuals = differences - differences.groupby(study.pair_cell[right]).transform("mean")
    by_item = residuals.groupby(study.pair_item[right])
    squares = (residuals**2).sum().sum()
    counts = by_item.count().to_numpy()
    if not squares or not (pairs := (counts * (counts - 1)).sum()):
        return None
    return float(np.clip(((by_item.sum() ** 2).sum().sum() - squares) / pairs / (squares / counts.sum()), 0, 1))
