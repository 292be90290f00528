"""A simulated outcomes table, and the true value of every measure behind it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from refcal_bayes.arrays import Floats
from refcal_bayes.errors import InputError, unknown_name
from refcal_bayes.measures.definitions import measures
from refcal_bayes.measures.groups import reported_groups
from refcal_bayes.measures.rates import Rates, backgrounds
from refcal_bayes.measures.summary import by_benchmark, tabulate
from refcal_bayes.outcomes.study import FAILURE, Study, pair_calls
from refcal_bayes.outcomes.table import BASELINE, FORMAT, PERTURBATION, REPEAT, clean_table
from refcal_bayes.simulation.mechanisms import MECHANISMS, Luck, Mechanism, Strengths
from refcal_bayes.simulation.scenarios import FORMATS, SCENARIOS, Edit, Scenario

_MOST_ROWS = 50_000_000
_WRECKING_HARM = 1.25
_COMMON_TO_EDITS = 0.3  # of an edit's churn, the part that comes from leaving the baseline's wording at all


@dataclass(frozen=True, eq=False)
class Simulation:
    outcomes: pd.DataFrame
    truth: pd.DataFrame  # model, benchmark, condition, measure, truth


def simulate(
    scenario: str | Scenario = "small",
    *,
    mechanism: str = "threshold",
    models: int | None = None,
    benchmarks: int | None = None,
    items: int | None = None,
    repeats: int | None = None,
    formats: int | None = None,
    seed: int = 0,
) -> Simulation:
    """Simulate a study. The sizes that are given replace the scenario's; `items` is for each benchmark."""
    if isinstance(scenario, str) and scenario not in SCENARIOS:
        raise unknown_name("scenario", scenario, SCENARIOS)
    if mechanism not in MECHANISMS:
        raise unknown_name("mechanism", mechanism, MECHANISMS)
    plan = _resized(
        SCENARIOS[scenario] if isinstance(scenario, str) else scenario, models, benchmarks, items, repeats, formats
    )
    calls = (
        Edit(BASELINE, BASELINE, 0),
        *(Edit(f"repeat_{n + 1}", REPEAT, 0) for n in range(plan.repeats)),
        *plan.edits,
    )
    if plan.models * sum(plan.items) * len(calls) > _MOST_ROWS:
        raise InputError(f"That study would have more than {_MOST_ROWS:,} rows. Choose fewer models or items.")

    rng, how = np.random.default_rng(seed), MECHANISMS[mechanism]
    strengths = _strengths(plan, calls, rng)
    outcomes = pd.concat(
        [_benchmark(plan, calls, strengths, index, how, rng) for index in range(len(plan.items))], ignore_index=True
    )
    if all(edit.applied == 1 for edit in calls):
        outcomes = outcomes.drop(columns="applied")
    return Simulation(outcomes, _truth(pair_calls(clean_table(outcomes)), calls, strengths, how))


def _resized(
    plan: Scenario,
    models: int | None,
    benchmarks: int | None,
    items: int | None,
    repeats: int | None,
    formats: int | None,
) -> Scenario:
    if (
        any(size is not None and size < 1 for size in (models, benchmarks, items))
        or min(repeats or 0, formats or 0) < 0
    ):
        raise InputError("Models, benchmarks and items must be at least 1, and repeats and formats at least 0.")
    counts = np.resize(items or plan.items, benchmarks or len(plan.items))
    edits = plan.edits
    if formats is not None:
        more = (replace(FORMATS[0], name=f"fmt_{number + 1}") for number in range(len(FORMATS), formats))
        edits = (*FORMATS[:formats], *more, *(edit for edit in edits if edit.family != FORMAT))
    return replace(
        plan,
        models=models or plan.models,
        items=tuple(counts.tolist()),
        repeats=plan.repeats if repeats is None else repeats,
        edits=edits,
    )


def _strengths(plan: Scenario, calls: tuple[Edit, ...], rng: np.random.Generator) -> Strengths:
    """Each is (model, benchmark, call). They vary by model, by benchmark and by cell."""

    def varying(model: float, benchmark: float, cell: float, width: int = 1) -> Floats:
        m, b = plan.models, len(plan.items)
        parts = ((model, (m, 1, width)), (benchmark, (1, b, width)), (cell, (m, b, width)))
        return np.asarray(sum(rng.normal(0, sd, shape) for sd, shape in parts))

    own = float(plan.edits_differ)
    by_family = np.array([edit.family == PERTURBATION and plan.edits_differ for edit in calls], int)
    jumpy = varying(0.3, 0.25, 0.15)
    churn = jumpy / 2 + varying(0.2, 0.15, 0.1, 2)[..., by_family] + own * varying(0.15, 0.15, 0.1, len(calls))
    harm = np.array([edit.harm for edit in calls]) * np.exp(varying(0.35, 0.35, 0.2, len(calls)))
    noise = plan.noise * np.exp(jumpy)
    noise[0] *= not plan.deterministic
    harm[-1, -1, -1] += _WRECKING_HARM * plan.wrecked
    return Strengths(
        accuracy=ndtr(ndtri(plan.accuracy) + plan.accuracy_spread * varying(0.25, 0.4, 0.12)),
        noise=noise.clip(max=0.9),
        churn=(np.array([edit.churn for edit in calls]) * np.exp(churn)).clip(max=0.95),
        harm=harm,
    )


def _benchmark(
    plan: Scenario, calls: tuple[Edit, ...], cells: Strengths, index: int, how: Mechanism, rng: np.random.Generator
) -> pd.DataFrame:
    shape = (plan.models, plan.items[index], len(calls))

    def shared(width: int) -> Floats:
        common, own = rng.standard_normal((1, shape[1], width)), rng.standard_normal((*shape[:2], width))
        return np.asarray(np.sqrt(plan.sharing) * common + np.sqrt(1 - plan.sharing) * own)

    churn = np.sqrt(_COMMON_TO_EDITS) * shared(1) + np.sqrt(1 - _COMMON_TO_EDITS) * shared(len(calls))
    luck = Luck(shared(1), churn, shared(len(calls)), rng.standard_normal(shape))
    is_edit = np.array([edit.family in (FORMAT, PERTURBATION) for edit in calls])
    applied = is_edit & (rng.random(shape[1:]) < [edit.applied for edit in calls])
    here = np.s_[:, index, None]
    given = Strengths(cells.accuracy[here], cells.noise[here], cells.churn[here] * applied, cells.harm[here] * applied)
    correct = pd.array(how.answer(given, luck).ravel().astype(np.int8), "Int8")
    correct[rng.random(len(correct)) < plan.missing] = pd.NA

    model, item, call = np.indices(shape).reshape(3, -1)
    return pd.DataFrame(
        {
            "model": np.array([f"simulated_{number + 1}" for number in range(plan.models)], object)[model],
            "benchmark": f"benchmark_{index + 1}",
            "item_id": item + 1,
            "condition": np.array([edit.name for edit in calls], object)[call],
            "family": np.array([edit.family for edit in calls], object)[call],
            "correct": correct,
            "applied": applied[item, call].astype(np.int8),
        }
    )


def _truth(study: Study, calls: tuple[Edit, ...], cells: Strengths, how: Mechanism) -> pd.DataFrame:
    right, both = how.chances(cells)
    by_call = np.stack([1 - both / cells.accuracy, (right - both) / (1 - cells.accuracy)]).clip(0, 1)
    model = np.array([int(name.rpartition("_")[2]) - 1 for name in study.models])[study.cell_model]
    benchmark = np.array([int(name.rpartition("_")[2]) - 1 for name in study.benchmarks])[study.cell_stratum]
    call = [[edit.name for edit in calls].index(name) for name in study.conditions]

    edited, resent = (by_call[:, model, benchmark][:, :, index, None] for index in (call, [0]))
    share = np.broadcast_to(np.array([calls[index].applied for index in call])[:, None], edited.shape)
    flip_rate = share * edited + (1 - share) * resent
    items, accuracy = study.baseline_counts.sum(axis=0)[:, None], cells.accuracy[model, benchmark]
    rates = Rates(
        items=items,
        baseline_accuracy=accuracy,
        answers=(items * np.stack([accuracy, 1 - accuracy]))[:, :, None] * study.was_run[..., None],
        flip_rate=flip_rate,
        edited_share=share[:, :, study.partial],
        edited_flip_rate=edited[:, :, study.partial],
        edited_background=backgrounds(study, flip_rate[FAILURE])[:, :, None],
    )
    groups = reported_groups(study)
    table = tabulate(measures(study, rates), groups, lambda measure: {"truth": measure.pooled(groups.members)[..., 0]})
    return by_benchmark(table, ["truth"]).round(12)
