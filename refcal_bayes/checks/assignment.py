"""Whether the calls that were made were chosen without regard to their outcomes."""

from collections.abc import Iterator

import numpy as np

from refcal_bayes.arrays import filled, ratio
from refcal_bayes.checks.check import Check, critical_z
from refcal_bayes.errors import listed
from refcal_bayes.measures.trials import Trials
from refcal_bayes.outcomes.outcome import FAILURE
from refcal_bayes.outcomes.study import Study

_FALSE_ALARMS = 0.002


def assignment_checks(study: Study, trials: Trials) -> Iterator[Check]:
    """Each only for the designs that need it."""
    if trials.retried:
        yield Check(
            "planned_runs",
            "warn",
            f"Under {listed(trials.retried)}, an item's number of runs follows its first outcome, as when failures are "
            "retried. The chances for k runs would be biased, and are left out. Give every item as many runs.",
        )
    if study.design.sampled and not study.design.has_baseline:
        yield _random_prompts(study)


def _random_prompts(study: Study) -> Check:
    """The items that a prompt got should be as hard as any, going by their other calls."""
    calls, flips = study.calls, study.flips
    rate = filled(ratio(study.totals(flips), study.totals(calls)))[FAILURE][study.pair_cell]
    residuals, is_asked = filled(ratio(flips, calls) - rate), calls > 0
    others = residuals.sum(axis=1, keepdims=True) - residuals
    by_item = np.zeros((study.n_clusters, calls.shape[1]))
    np.add.at(by_item, study.item_cluster[study.pair_item], others * is_asked)
    typical = np.square(others).sum(where=is_asked) / is_asked.sum() * is_asked.sum(axis=0)
    z = abs(filled(ratio(by_item.sum(axis=0), np.sqrt(np.maximum(np.square(by_item).sum(axis=0), typical)))))
    if not (is_apart := z > critical_z(len(z), _FALSE_ALARMS)).any():
        return Check("random_prompts", "pass", "No prompt got credibly easier or harder items than the others.")
    return Check(
        "random_prompts",
        "fail",
        f"{listed(study.design.names_of(is_apart))} got items that the other prompts find unusually easy or hard, so "
        "its level is not comparable. Assign the prompts at random, or leave it out with --without.",
    )
