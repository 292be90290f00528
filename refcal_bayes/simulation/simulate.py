"""A simulated outcomes table, and the true value of every measure behind it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from refcal_bayes.arrays import Floats, Ints
from refcal_bayes.errors import InputError, unknown_name
from refcal_bayes.measures.groups import cell_labels
from refcal_bayes.outcomes.loading import read_outcomes
from refcal_bayes.outcomes.table import BASELINE, FORMAT, MOST_ROWS, PERTURBATION, REPEAT
from refcal_bayes.simulation import doses
from refcal_bayes.simulation.mechanisms import MECHANISMS, Luck, Strengths, clustered, shared_normal
from refcal_bayes.simulation.planted import planted_answers, planted_rates
from refcal_bayes.simulation.scenarios import FORMATS, SCENARIOS, Edit, Scenario
from refcal_bayes.simulation.scores import SCORES
from refcal_bayes.simulation.truth import sampled_chances, true_tables

_ARMS = ["visible", "masked"]
_WRECKING_HARM = 1.25
_WITHIN_CLUSTERS = 0.6  # the correlation of difficulty, and of what an edit does, between two items of a cluster
_COMMON_TO_EDITS = 0.3  # of an edit's churn, the part that comes from leaving the baseline's wording at all


@dataclass(frozen=True, eq=False)
class Simulation:
    outcomes: pd.DataFrame
    truth: pd.DataFrame  # model, benchmark, condition, measure, truth
    contrasts: pd.DataFrame  # the true differences between arms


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
    labels = pd.DataFrame(
        [(edit.name, edit.family, edit.applied, edit.refused) for edit in calls],
        columns=["condition", "family", "applied", "refused"],
    )
    if plan.doses:
        labels = pd.concat([labels, doses.step_labels().assign(applied=1.0)], ignore_index=True)
    if plan.models * sum(plan.items) * len(labels) * (1 + bool(plan.doses)) > MOST_ROWS:
        raise InputError(f"That study would have more than {MOST_ROWS:,} rows. Choose fewer models or items.")
    rng = np.random.default_rng(seed)
    strengths = _strengths(plan, calls, rng)
    tables = []
    chances = []
    planted = planted_rates(plan, calls, rng) if plan.is_planted else None
    for index, count in enumerate(plan.items):
        given = Strengths(*(values[:, index, None] for values in vars(strengths).values()))
        if planted is None:
            table, of_benchmark = (_dosed_benchmark if plan.doses else _plain_benchmark)(
                plan, labels, given, count, mechanism, rng
            )
        else:
            luck = _luck(plan, (plan.models, count, len(calls)), rng)
            table = _with_gaps(plan, labels, planted_answers(planted, luck, mechanism == "mixture"), rng)
            of_benchmark = planted[:, None]
        tables.append(table.assign(benchmark=f"benchmark_{index + 1}"))
        chances.append(of_benchmark)

    outcomes = pd.concat(tables, ignore_index=True)
    study = read_outcomes(outcomes, **plan.options)
    cells = cell_labels(study)
    arm = pd.Index(_ARMS).get_indexer(pd.Index(cells[study.design.arms[0]])) if study.design.arms else 0
    by_cell = np.array(chances)[_numbers(cells["benchmark"]), :, arm, _numbers(cells["model"])].swapaxes(0, 1)
    return Simulation(outcomes, *true_tables(study, by_cell, list(labels["condition"]), labels["applied"].to_numpy()))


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

    edits_differ = float(plan.edits_differ)
    by_family = np.array([edit.family == PERTURBATION and plan.edits_differ for edit in calls], int)
    jumpy = varying(0.3, 0.25, 0.15)
    churn = jumpy / 2 + varying(0.2, 0.15, 0.1, 2)[..., by_family] + edits_differ * varying(0.15, 0.15, 0.1, len(calls))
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


def _luck(plan: Scenario, shape: tuple[int, int, int], rng: np.random.Generator) -> Luck:
    def shared(width: int) -> Floats:
        draw = partial(shared_normal, plan.sharing, (*shape[:2], width), rng)
        return clustered(draw, plan.cluster_size, _WITHIN_CLUSTERS)

    churn = np.sqrt(_COMMON_TO_EDITS) * shared(1) + np.sqrt(1 - _COMMON_TO_EDITS) * shared(shape[2])
    return Luck(shared(1), churn, shared(shape[2]), rng.standard_normal(shape))


def _plain_benchmark(
    plan: Scenario, calls: pd.DataFrame, given: Strengths, items: int, mechanism: str, rng: np.random.Generator
) -> tuple[pd.DataFrame, Floats]:
    """The calls, and the true chances as (quantity, arm, model, call)."""
    shape = (plan.models, items, len(calls))
    luck = _luck(plan, shape, rng)
    applied = calls["family"].isin([FORMAT, PERTURBATION]).to_numpy() & (
        rng.random(shape[1:]) < calls["applied"].to_numpy()
    )
    edited = replace(given, churn=given.churn * applied, harm=given.harm * applied)
    if plan.outcome in SCORES:
        score = SCORES[plan.outcome][mechanism]
        answers = score(edited, luck).round(6)
        chances = sampled_chances(lambda count: score(given, _luck(plan, (plan.models, count, len(calls)), rng)))
    else:
        answers = 1.0 * MECHANISMS[mechanism].answer(edited, luck)
        (right, both) = MECHANISMS[mechanism].chances(given)
        rates = [given.accuracy + 0 * both, 1 - both / given.accuracy, (right - both) / (1 - given.accuracy)]
        chances = np.clip(rates, 0, 1)[:, :, 0]
    table = _with_gaps(plan, calls, answers, rng)
    if (calls["applied"] < 1).any():
        table["applied"] = np.broadcast_to(applied, shape).ravel().astype(np.int8)
    return table, chances[:, None]


def _with_gaps(plan: Scenario, calls: pd.DataFrame, answers: Floats, rng: np.random.Generator) -> pd.DataFrame:
    """The table of these (model, item, call) answers, less those that go missing."""
    is_missing = rng.random(answers.shape) < plan.missing + calls["refused"].to_numpy()
    is_missing[-1] |= plan.lost_model
    table = _long_form(plan, calls[["condition", "family"]], np.where(is_missing, np.nan, answers)[None])
    if plan.cluster_size > 1:
        table[plan.cluster_column] = (table["item_id"] - 1) // plan.cluster_size + 1
    return table


def _dosed_benchmark(
    plan: Scenario, calls: pd.DataFrame, given: Strengths, items: int, mechanism: str, rng: np.random.Generator
) -> tuple[pd.DataFrame, Floats]:
    harms = doses.step_harms(plan, rng)

    def answer(count: int) -> Floats:
        return doses.answer_tracks(plan, given, harms, count, mechanism == "mixture", rng)

    answers = answer(items)
    table = _long_form(plan, calls.drop(columns=["applied", "refused"]), answers).assign(
        identifier=np.repeat(_ARMS, answers[0].size)
    )
    return table[doses.were_asked(plan, answers, rng).ravel()], sampled_chances(answer)


def _long_form(plan: Scenario, calls: pd.DataFrame, answers: Floats) -> pd.DataFrame:
    """`answers` is (arm, model, item, call)."""
    _, model, item, call = np.indices(answers.shape).reshape(4, -1)
    names = np.array([f"simulated_{number + 1}" for number in range(plan.models)], object)
    values = pd.Series(answers.ravel(), dtype="Int8" if plan.outcome == "correct" else "float64")
    labels = {str(name): column.to_numpy()[call] for name, column in calls.items()}
    return pd.DataFrame({"model": names[model], "benchmark": "", "item_id": item + 1, **labels, plan.outcome: values})


def _numbers(names: pd.Series) -> Ints:
    return names.str.rpartition("_")[2].to_numpy(int) - 1
