"""Whether a column that nobody named groups the items into clusters that react together."""

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Floats, Ints, filled, ratio, sum_by
from refcal_bayes.checks.check import Check
from refcal_bayes.checks.doubts import FALSE_ALARMS, Conclusions
from refcal_bayes.errors import listed
from refcal_bayes.measures.roles import headline, main_conditions
from refcal_bayes.outcomes.clusters import are_too_few, cluster_numbers
from refcal_bayes.outcomes.outcome import FAILURE
from refcal_bayes.outcomes.pairing import make_study
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import GROUPING, columns_of

_NAME = "unnamed_clusters"
_LEAST_DESIGN_EFFECT = 1.2  # below it, intervals are within a tenth of their right width


def unnamed_clusters(conclusions: Conclusions) -> Check:
    study = conclusions.study
    if "cluster" in study.items:
        return Check(_NAME, "pass", f"The items lie in {study.n_clusters:,} clusters, which every interval allows for.")
    benchmarks = study.items.groupby("benchmark", observed=True).indices.values()
    groupings = {name: cluster_numbers(study.items, name) for name in columns_of(study.items, GROUPING)}
    groupings = {
        name: cluster
        for name, cluster in groupings.items()
        if not any(are_too_few(cluster[rows]) for rows in benchmarks)
    }
    if not groupings or not study.design.conditions:
        return Check(_NAME, "unavailable", "No further column groups the items.")

    effects = _item_effects(study)
    limit = FALSE_ALARMS / (len(groupings) * sum(by_item.shape[1] for by_item in effects))
    found = {
        name: max(_design_effect(by_item, cluster, limit) for by_item in effects) for name, cluster in groupings.items()
    }
    suspects = sorted((name for name in found if found[name] > _LEAST_DESIGN_EFFECT), key=lambda name: -found[name])
    checks = []
    for name in suspects:
        checks.append(_worked_out(conclusions, name, groupings[name], found[name]))
        if checks[-1].status == "fail":
            return checks[-1]
    names = listed(name.removeprefix(GROUPING) for name in groupings)
    return checks[0] if checks else Check(_NAME, "pass", f"The effects do not credibly vary along {names}.")


def _item_effects(study: Study) -> list[Floats]:
    """(item, effect): each item's part in the net and headline effects, less its cell's mean. Pooled, then by model."""

    def mean_flips(members: np.ndarray) -> Floats:
        return ratio(study.flips[:, members].sum(axis=1), study.calls[:, members].sum(axis=1))

    added = np.column_stack(
        [
            mean_flips(study.design.pools.get(name, np.equal(study.design.conditions, name)))
            for name in main_conditions(study)
        ]
    )
    if headline(study):
        added -= mean_flips(study.design.in_family(str(study.design.reference)))[:, None]
    was_right = (study.pair_direction == FAILURE)[:, None]
    values = pd.DataFrame(np.hstack([np.where(was_right, -added, added), np.where(was_right, added, np.nan)]))
    weight = values.notna() * study.pair_weight[:, None]
    weighted, total = (part.groupby(study.pair_cell).transform("sum") for part in (values * weight, weight))
    residuals = filled(((values - weighted / total) * weight).to_numpy())
    model = study.cell_model[study.pair_cell]
    among = [model >= 0]
    if len(study.models) > 1:
        among += [model == index for index in range(len(study.models))]
    return [sum_by(study.pair_item[pairs], residuals[pairs], len(study.items)) for pairs in among]


def _design_effect(effects: Floats, cluster: Ints, limit: float) -> float:
    """The most that clusters multiply the variance of an effect, among those where chance would seldom do so much.

    The products of different items in one cluster sum to about zero if items are independent. Their own
    squares give that sum's variance, so that a few rare flips which happen to meet prove nothing.
    """
    from scipy.special import chdtrc  # slow to import, and few tables need it

    sums, squares, fourths = (sum_by(cluster, effects**power, cluster.max() + 1) for power in (1, 2, 4))
    products = (sums**2 - squares).sum(axis=0)
    variances = 2 * (squares**2 - fourths).clip(0)
    z = filled(ratio(products, np.sqrt(variances.sum(axis=0))))
    freedom = filled(ratio(variances.sum(axis=0) ** 2, np.square(variances).sum(axis=0)), 1)
    is_credible = chdtrc(freedom, (freedom + z * np.sqrt(2 * freedom)).clip(0)) < limit
    return float(1 + ratio(products, squares.sum(axis=0))[is_credible].max(initial=0))


def _worked_out(conclusions: Conclusions, column: str, cluster: Ints, design_effect: float) -> Check:
    study, name = conclusions.study, column.removeprefix(GROUPING)
    return conclusions.verdict_on(
        _NAME,
        make_study(study.table.rename(columns={column: "cluster"}), study.design),
        f"The column {listed([name])} joins the items into {cluster.max() + 1:,} groups, and the effects vary along "
        f"it, which would make an interval up to {np.sqrt(design_effect):.1f} times as wide.",
        "With those as clusters",
        f"Pass --cluster {name} to speak of new groups, or --cluster none to speak only of these.",
    )
