"""The groups of cells that estimates are reported for."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Array, Floats
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL, FACTOR


@dataclass(frozen=True, eq=False)
class Groups:
    labels: pd.DataFrame  # model, benchmark, factor, level; each ALL where pooled
    members: Floats  # (group, cell), 1 or 0


_KNOWN: WeakKeyDictionary[Study, dict[str, Groups]] = WeakKeyDictionary()  # a report asks dozens of times


def cell_labels(study: Study) -> pd.DataFrame:
    strata = study.strata.iloc[study.cell_stratum].reset_index(drop=True)
    return strata.assign(model=np.array(study.models, object)[study.cell_model])[
        ["model", "benchmark", "domain", *study.factors]
    ]


def group_by(study: Study, *keys: list[str]) -> Groups:
    """One group for each combination of the levels of each key, in the study's order.

    Beside the model and the benchmark, a key may hold the domain or one factor.
    """
    known, name = _KNOWN.setdefault(study, {}), repr(keys)
    if name not in known:
        known[name] = _grouped(study, keys)
    return known[name]


def _grouped(study: Study, keys: tuple[list[str], ...]) -> Groups:
    cells = cell_labels(study)
    labels: list[pd.DataFrame] = []
    members: list[Array] = []
    for key in keys:
        factor = next((column for column in key if column not in ("model", "benchmark")), None)
        pooled = cells[["model", "benchmark"]].assign(
            **{column: ALL for column in ("model", "benchmark") if column not in key},
            factor=factor.removeprefix(FACTOR) if factor else ALL,
            level=cells[factor] if factor else ALL,
        )
        number = pooled.groupby(list(pooled.columns), sort=False).ngroup().to_numpy()
        labels.append(pooled.drop_duplicates())
        members.append(number == np.arange(number.max() + 1)[:, None])
    table = pd.concat(labels, ignore_index=True)
    named = (table["level"] != "").to_numpy()
    return Groups(table[named].reset_index(drop=True), np.vstack(members)[named].astype(float))


def concluding_groups(study: Study) -> Groups:
    """Those that conclusions are drawn for: all cells pooled, and each model if there are several."""
    return group_by(study, [], ["model"]) if len(study.models) > 1 else group_by(study, [])


def reported_places(study: Study) -> Groups:
    """All cells pooled, each model, each benchmark, and each model on each benchmark."""
    return group_by(study, [], ["model"], ["benchmark"], ["model", "benchmark"])


def reported_groups(study: Study) -> Groups:
    by_level = ([*model, factor] for factor in ("domain", *study.factors) for model in ([], ["model"]))
    return group_by(study, [], ["model"], ["benchmark"], ["model", "benchmark"], *by_level)
