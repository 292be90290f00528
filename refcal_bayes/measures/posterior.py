"""The posterior's columns of `estimates.csv`."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Bools, Floats, ratio
from refcal_bayes.measures.definitions import SHARES, Measure, main_conditions
from refcal_bayes.measures.groups import Groups, group_by
from refcal_bayes.measures.summary import INTERVAL, OBSERVED_COLUMNS, Columns, mean_and_sd, quantiles, tabulate
from refcal_bayes.outcomes.study import FAILURE, Study

COLUMNS = ["mean", "sd", "lower", "upper", "p_positive", "verdict", *OBSERVED_COLUMNS, "ess", "r_hat"]


def describe_draws(draws: Floats, by_median: bool = False) -> Columns:
    mean, sd = mean_and_sd(draws)
    lower, median, upper = quantiles(draws, (INTERVAL[0], 0.5, INTERVAL[1]))
    positive = ratio((draws > 0).sum(axis=-1), (~np.isnan(draws)).sum(axis=-1))
    return {"mean": median if by_median else mean, "sd": sd, "lower": lower, "upper": upper, "p_positive": positive}


def summarise_posterior(chosen: Iterable[Measure], groups: Groups, chains: int | None) -> pd.DataFrame:
    """Without `chains` the draws are not in chain order, and get no diagnostics."""

    def describe(measure: Measure) -> Columns:
        draws = measure.pooled(groups.members)
        columns = describe_draws(draws, by_median=measure.name in SHARES)
        if chains and measure.name not in (*SHARES, "applied_share"):
            from refcal_bayes.measures.diagnostics import ess_and_r_hat  # only now, since Numba is slow to import

            columns["ess"], columns["r_hat"] = ess_and_r_hat(draws, chains)
        return columns

    return tabulate(chosen, groups, describe)


def summarise_main(
    study: Study, measure: Measure, chains: int | None = None, cells: Bools | None = None
) -> pd.DataFrame:
    """The rows that conclusions rest on: each perturbation, pooled and by model, over these cells.

    Rows with no answers of their own are left out.
    """
    groups = group_by(study, [], *[["model"]] * (len(study.models) > 1))
    groups = replace(groups, members=groups.members * (1 if cells is None else cells))
    own = measure.of([name for name in main_conditions(study) if name in measure.conditions])
    if study.conditions:
        answers = study.totals(study.calls)[FAILURE]
        informed = [
            answers[:, study.pools.get(name, np.equal(study.conditions, name))].sum(axis=1) for name in own.conditions
        ]
        own = replace(own, defined=own.defined & (np.transpose(informed) > 0))
    return summarise_posterior([own], groups, chains).drop(columns=["factor", "level"])
