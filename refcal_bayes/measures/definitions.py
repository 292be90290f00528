"""The measures of a study that has a baseline."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from refcal_bayes.arrays import Array, Floats, filled, ratio
from refcal_bayes.measures.measure import Measure, add_up
from refcal_bayes.measures.observed import observed_rates
from refcal_bayes.measures.prompts import prompt_measures
from refcal_bayes.measures.rates import (
    NEW_FORMAT,
    REFERENCES,
    Rates,
    applied_only,
    backgrounds,
    evenly_asked,
    excess,
    family_mean,
    on_edited_items,
)
from refcal_bayes.measures.roles import (
    ADAPTING,
    APPLIED,
    BEYOND,
    headline,
    without_reference,
)
from refcal_bayes.outcomes.design import BASELINE_RUNS
from refcal_bayes.outcomes.outcome import FAILURE, RECOVERY, Outcome
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ADAPT, FORMAT, IGNORE, PERTURBATION, REPEAT


def measures(study: Study, rates: Rates, edited_items_only: bool = False) -> Iterator[Measure]:
    """Every measure that the design allows, under the name and in the units that it has for this outcome."""
    if not study.design.has_baseline:
        yield from prompt_measures(study, rates)
        return
    if rates.sizes:
        of_sizes = (measure for measure in _measures(study, rates.sizes, edited_items_only) if _is_of_level(measure))
        yield from (_in_users_terms(study.outcome, measure) for measure in of_sizes)
    for measure in _measures(study, rates, edited_items_only):
        is_lacking = not study.design.has_masking and (_is_of_level(measure) or measure.name == "masked_share")
        if not is_lacking and (study.outcome.has_accuracy or not measure.name.startswith("recovery")):
            yield _in_users_terms(study.outcome, measure)


def _is_of_level(measure: Measure) -> bool:
    return measure.name.startswith(("accuracy", "net_"))


def _in_users_terms(outcome: Outcome, measure: Measure) -> Measure:
    numerator = measure.numerator
    if _is_of_level(measure) and (outcome.sign, outcome.scale) != (1, (0, 1)):
        numerator = outcome.sign * outcome.span * numerator
        if measure.name == "accuracy":
            numerator = numerator + outcome.shown(0) * measure.denominator
    return replace(measure, name=outcome.named(measure.name), numerator=numerator)


def _measures(study: Study, rates: Rates, edited_items_only: bool) -> Iterator[Measure]:
    even = evenly_asked(study, rates)

    def of_edited_items() -> Iterator[Measure]:
        return _core_measures(study, *applied_only(study, rates), on_edited_items(study, rates, even))

    yield from of_edited_items() if edited_items_only else _core_measures(study, rates, excess(study, rates), even)
    if study.design.expecting(ADAPT).any() and study.design.expecting(IGNORE).any():
        yield _selective_robustness(study, applied_only(study, rates)[0])
    if not len(study.partial):
        return
    partial = [study.design.conditions[index] for index in study.partial]
    calls = rates.answers[:, :, study.partial]
    edited = (calls * filled(rates.edited_share)).sum(axis=0)
    yield Measure("applied_share", partial, edited, calls.sum(axis=0), study.was_run[:, study.partial])
    if not edited_items_only:
        for measure in of_edited_items():
            names = [name for name in partial if name in measure.conditions]
            if names and (measure.name == "new_failure" or measure.name.endswith(BEYOND)):
                yield replace(measure.of(names), name=measure.name + APPLIED)


def fully_masked(study: Study, flips: Array, members: Array) -> tuple[Array, int]:
    """How many comparisons have new failures and at least as many recoveries, and out of how many.

    A comparison is the repeat family, the format family or one perturbation, in one group of cells.
    `flips` is (direction, cell, condition, sample). They count as if both directions had been asked evenly.
    """
    observed = observed_rates(study)
    even = filled(flips * ratio(evenly_asked(study, observed), observed.answers))
    each_perturbation = np.eye(len(study.design.conditions))[study.design.in_family(PERTURBATION)]
    comparisons = np.vstack([*(study.design.in_family(family) for family in REFERENCES), each_perturbation])
    failures, recoveries = (add_up(members, comparisons @ one_way) for one_way in even)
    both_ways = study.was_run & ~study.left_out.any(axis=0)
    possible = np.count_nonzero(members @ both_ways.astype(float) @ comparisons.T)
    return ((failures > 0) & (recoveries >= failures)).sum(axis=(0, 1)), int(possible)


def _core_measures(study: Study, rates: Rates, excesses: dict[str, Floats], even: Floats) -> Iterator[Measure]:
    """`even` holds the answers as if both directions had been asked alike, for the measures that join them."""
    stopping = [track.mean_name for track in study.design.tracks if track.stops]
    pools = {name: members for name, members in study.design.pools.items() if name not in stopping}
    names = [*study.design.conditions, *pools]

    def with_means(values: Floats) -> Floats:
        means = [family_mean(values, members)[..., None, :] for members in pools.values()]
        return np.concatenate([values, *means], axis=-2)

    def with_sums(values: Array) -> Floats:
        sums = [values[..., members, :].sum(axis=-2, keepdims=True) for members in pools.values()]
        return np.concatenate([values, *sums], axis=-2)

    run = with_sums(study.was_run[..., None])[..., 0] > 0
    right, wrong = with_sums(rates.answers)
    even_right, even_wrong = with_sums(even)
    failures, recoveries = with_sums(even * filled(rates.flip_rate))
    new_failure, recovery = filled(with_means(rates.flip_rate))

    items = rates.items[:, None]
    at_baseline, baseline_calls, offset = items * filled(rates.baseline_accuracy[:, None]), items, 0 * items
    if BASELINE_RUNS in names:  # flips are from the baseline's first run, but its accuracy is that of all
        reruns = [names.index(BASELINE_RUNS)]
        at_baseline = at_baseline + (even_right - failures + recoveries)[:, reruns]
        baseline_calls = items + (even_right + even_wrong)[:, reruns]
        offset = filled(ratio((recoveries - failures)[:, reruns], baseline_calls))
    yield Measure(
        "accuracy",
        [study.design.baseline, *names],
        np.hstack([at_baseline, even_right - failures + recoveries]),
        np.hstack([baseline_calls, even_right + even_wrong]),
        np.hstack([np.ones((study.n_cells, 1), bool), run]),
    )
    if not names:
        return
    yield Measure("new_failure", names, right * new_failure, right, run)
    if rates.identical is not None:
        yield Measure("identical", names, right * filled(with_means(rates.identical)), right, run)
    yield Measure("recovery", names, wrong * recovery, wrong, run)
    asked = even_right + even_wrong
    yield Measure("net_change", names, recoveries - failures - offset * asked, asked, run)
    yield Measure("masked_share", names, recoveries, failures, run, most=1)

    perturbations = [
        *study.design.names_in(PERTURBATION),
        *(track.mean_name for track in study.design.tracks if not track.stops),
    ]
    perturbations = [name for name in perturbations if name not in without_reference(study)]
    formats = [*study.design.names_in(FORMAT), f"({FORMAT})"] if FORMAT in study.design.families else []
    for reference, added in excesses.items():
        judged = formats + perturbations if reference == REPEAT else perturbations
        if not judged:
            continue
        family = FORMAT if reference == NEW_FORMAT else reference
        name = f"beyond_{reference}"
        defined = run & run[:, [names.index(f"({family})")]]
        difference = with_means(added)
        weight = np.where(np.isnan(difference), 0, np.stack([right, wrong]))
        beyond, recovered = (
            Measure(side_name, names, weight[side] * filled(difference[side]), weight[side], defined)
            for side, side_name in ((FAILURE, name), (RECOVERY, f"recovery_{name}"))
        )
        yield beyond.of(judged)

        is_known = ~study.left_out[:, :, study.design.in_family(family)].all(axis=2).any(axis=0)
        compared = even * ~np.isnan(added) * is_known[:, None, None]
        lost, gained = with_sums(compared * filled(added))
        yield Measure(f"net_{name}", names, gained - lost, with_sums(compared).sum(axis=0), defined).of(judged)
        if reference != NEW_FORMAT:
            yield recovered.of(judged)
        if name == headline(study):
            share = replace(beyond, name="attributable_share", denominator=beyond.denominator * new_failure)
            yield share.of(perturbations)
    if study.design.tracks:
        yield _step_changes(study, rates)


def _step_changes(study: Study, rates: Rates) -> Measure:
    """Each step's new failures less those of the step before. Before the first comes the background."""
    rate = rates.flip_rate[FAILURE]
    start = (
        backgrounds(study, rate)[REFERENCES.index(study.design.reference)]
        if study.design.reference
        else np.zeros_like(rate[:, 0])
    )
    change = np.hstack([np.diff(rate[:, track.steps], axis=1, prepend=start[:, None]) for track in study.design.tracks])
    steps = study.design.steps
    weight = np.where(np.isnan(change), 0, rates.answers[FAILURE][:, steps])
    names = [study.design.conditions[step] for step in steps]
    return Measure("step_change", names, weight * filled(change), weight, study.was_run[:, steps])


def _selective_robustness(study: Study, edited: Rates) -> Measure:
    """How much more often answers change under the edits that should change them than under those that should not."""
    answers = edited.answers[FAILURE]
    rate = filled(edited.flip_rate[FAILURE])
    single_calls = ~np.isin(study.design.conditions, without_reference(study))
    sides = [study.design.expecting(expectation) & single_calls for expectation in (ADAPT, IGNORE)]
    adapts, slips = (ratio((answers * rate)[:, side].sum(axis=1), answers[:, side].sum(axis=1)) for side in sides)
    weight = np.where(np.isnan(adapts - slips), 0, edited.items * filled(edited.baseline_accuracy))[:, None]
    run = np.all([study.was_run[:, side].any(axis=1, keepdims=True) for side in sides], axis=0)
    return Measure("selective_robustness", [ADAPTING], weight * filled(adapts - slips)[:, None], weight, run)
