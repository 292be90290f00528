"""The posterior's columns of `estimates.csv`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from refcal_bayes.arrays import Bools, Floats, ratio
from refcal_bayes.measures.groups import Groups, concluding_groups
from refcal_bayes.measures.measure import Measure
from refcal_bayes.measures.readings import with_companions
from refcal_bayes.measures.roles import BY_MEDIAN, SHARES, is_signed, main_conditions
from refcal_bayes.measures.summary import INTERVAL, OBSERVED_COLUMNS, Columns, mean_and_sd, quantiles, tabulate
from refcal_bayes.outcomes.outcome import FAILURE, SPREAD
from refcal_bayes.outcomes.study import Study
from refcal_bayes.spec import Spec

COLUMNS = (
    *("mean", "sd", "lower", "upper", "p_positive", "verdict", *OBSERVED_COLUMNS, "ess", "r_hat"),
    *("ess_tail", "reading", "stands_out"),
)


def describe_draws(draws: Floats, by_median: bool = False) -> Columns:
    mean, sd = mean_and_sd(draws)
    lower, median, upper = quantiles(draws, (INTERVAL[0], 0.5, INTERVAL[1]))
    positive = ratio((draws > 0).sum(axis=-1), (~np.isnan(draws)).sum(axis=-1))
    return {"mean": median if by_median else mean, "sd": sd, "lower": lower, "upper": upper, "p_positive": positive}


def summarise_posterior(
    study: Study, chosen: Iterable[Measure], groups: Groups, spec: Spec, in_chain_order: bool = True
) -> pd.DataFrame:
    """Draws that are not in chain order get no diagnostics."""
    if in_chain_order:
        from refcal_bayes.measures.diagnostics import diagnose  # only now, since Numba is slow to import

    def describe(measure: Measure) -> Columns:
        draws = measure.pooled(groups.members)
        columns = describe_draws(draws, by_median=measure.name in BY_MEDIAN)
        if measure.name in (*SHARES, "applied_share"):
            return columns
        span = study.outcome.unit(measure.name).span
        if measure.name != SPREAD and (is_signed(measure.name) or span == 1):
            reach = ratio(spec.analysis.unseen_flips, _own_answers(study, measure, groups))
            shares = {name: columns[name] / span for name in ("mean", "sd", "lower", "upper")}
            limits = reaching(shares, reach, is_signed(measure.name), study.outcome.is_binary)
            columns |= {name: span * limit for name, limit in limits.items()}
        if in_chain_order:
            columns |= diagnose(draws, spec.sampler.chains)
        return columns

    return tabulate(chosen, groups, describe)


def reaching(columns: Columns, reach: Floats, signed: bool, is_binary: bool = True) -> Columns:
    """Limits that allow for unseen flips: n answers miss a rate of 3/n one time in twenty, whatever other models do.

    A score can be precise without any flips, so it is widened only where it claims to be nearer to zero than that.
    """
    mean, lower, upper = columns["mean"], columns["lower"], columns["upper"]
    least, most = (mean - reach, mean + reach) if signed else (1 - reach, reach)
    applies = (columns["sd"] > 0) & (reach > 0) & (is_binary | (np.maximum(-lower, upper) < reach))
    return {
        "lower": np.where(applies, np.minimum(lower, least.clip(-1 if signed else 0)), lower),
        "upper": np.where(applies, np.maximum(upper, most.clip(max=1)), upper),
    }


def _own_answers(study: Study, measure: Measure, groups: Groups) -> Floats:
    """(group, condition): of the group's models, on all their benchmarks. Further runs of an item add none."""
    answers = np.minimum(measure.denominator.mean(axis=-1), study.baseline_counts.sum(axis=0)[:, None])
    cells_of_model = 1.0 * (study.cell_model == np.arange(len(study.models))[:, None])
    return np.asarray((groups.members @ cells_of_model.T > 0) @ (cells_of_model @ answers))


def summarise_main(
    study: Study, chosen: Sequence[Measure], spec: Spec, cells: Bools | None = None, in_chain_order: bool = True
) -> pd.DataFrame:
    """The rows that conclusions rest on: each perturbation, pooled and by model, over these cells.

    They are of the first measure, and the others are its companions. Rows with no answers of their own are left out.
    """
    groups = concluding_groups(study)
    groups = replace(groups, members=groups.members * (1 if cells is None else cells))
    conditions = main_conditions(study)
    main, *others = (measure.of([name for name in conditions if name in measure.conditions]) for measure in chosen)
    if study.design.conditions:
        answers = study.totals(study.calls)[FAILURE]
        informed = [
            answers[:, study.design.pools.get(name, np.equal(study.design.conditions, name))].sum(axis=1)
            for name in main.conditions
        ]
        main = replace(main, defined=main.defined & (np.transpose(informed) > 0))
    rows = summarise_posterior(study, [main, *others], groups, spec, in_chain_order)
    return with_companions(study, rows, main.name).drop(columns=["factor", "level"]).reset_index(drop=True)
