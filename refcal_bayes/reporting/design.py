"""The design as it was understood, in plain words."""

import numpy as np

from refcal_bayes.outcomes.design import RANDOM
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import (
    CHANGE,
    EXPECTATIONS,
    FACTOR,
    FEATURE,
    FORMAT,
    PERTURBATION,
    REPEAT,
    columns_of,
)
from refcal_bayes.reporting.wording import count, points, series


def size_of(study: Study) -> str:
    changes = f" with {count(len(study.design.names_in(PERTURBATION)), CHANGE)}" * (study.design.tested == CHANGE)
    return (
        f"{count(len(study.models), 'model')}{changes} on {count(len(study.benchmarks), 'benchmark')}, "
        f"{count(len(study.item_ids), 'item')}{f' in {study.n_clusters:,} clusters' * study.is_clustered} and "
        f"{count(len(study.table), 'call')}"
    )


def design_lines(study: Study) -> list[tuple[str, str]]:
    """The design as it was understood, with what is missing."""
    design = study.design
    optional = [(label, text) for label, text in _optional_lines(study).items() if text]
    missing = ("Missing", series(_gaps(study)) or "nothing")
    if not design.has_baseline:
        prompts = f"{len(design.conditions)}, with no baseline: {series(design.conditions)}"
        return [("Study", size_of(study)), ("Prompts", prompts), *optional, missing]
    families = [(f"{family.capitalize()}s", series(design.names_in(family)) or "none") for family in (REPEAT, FORMAT)]
    lone = design.names_of(design.is_lone_perturbation)
    # Tracks have a line of their own, beside which "none" would mislead.
    if lone or not design.tracks:
        families.append((f"{design.words.perturbation.capitalize()}s", series(lone) or "none"))
    edits = [index for index, keep in enumerate(study.design.in_family(FORMAT, PERTURBATION)) if keep]
    edited = {index: 1 - study.unedited_calls[:, index].sum() / study.calls[:, index].sum() for index in study.partial}
    shares = [f"{study.design.conditions[index]} {points(share)}%" for index, share in edited.items()]
    if shares and len(shares) < len(edits):
        shares.append("the rest 100%")
    applied = series(shares) if shares else "100% of each edit's calls"
    return [
        ("Study", size_of(study)),
        ("Baseline", study.design.baseline),
        *families,
        *optional,
        *[("Applied", applied)] * bool(edits and design.tested != CHANGE),
        missing,
        ("Reference", reference_sentence(study)),
    ]


def _optional_lines(study: Study) -> dict[str, str]:
    outcome = study.words.description
    if study.outcome.event or study.outcome.is_rating:
        outcome += f", where {study.outcome.better} is better".replace("neither", "neither way")
    elif study.outcome.is_assumed and study.outcome.is_binary:
        outcome = f"{study.outcome.column}, where 1 is taken for a right answer (else pass --better)"
    elif study.outcome.is_assumed:
        outcome = f"{study.outcome.column}, assumed to be a graded score against a gold answer"
        outcome += " (else pass --outcome-kind similarity)"
    tracks = [
        f"{track.name} ({count(len(track.steps), 'dose')} up to {track.doses[-1]:g}"
        f"{', stopping at the first failure' * track.stops})"
        for track in study.design.tracks
    ]
    by_track = {
        study.design.conditions[step]
        for track in study.design.tracks
        if track.mean_name in study.design.expectations
        for step in track.steps
    }
    expected = {
        expectation: [
            name for name, value in study.design.expectations.items() if value == expectation and name not in by_track
        ]
        for expectation in EXPECTATIONS
    }
    factors = {
        column: f"{column.removeprefix(FACTOR)} ({series(list(study.strata[column].unique()))})"
        for column in study.factors
    }
    declared = {
        "calls are missing at random": study.design.missing == RANDOM,
        "absent rows were not sampled": study.design.sampled,
        f"harmless: {series(study.design.harmless)}": bool(study.design.harmless),
    }
    return {
        "Outcome": outcome,
        "Tracks": series(tracks),
        "Expect": "; ".join(f"{expectation}: {series(names)}" for expectation, names in expected.items() if names),
        "Arms": series([text for column, text in factors.items() if column in study.design.arms]),
        "Item factors": series([text for column, text in factors.items() if column not in study.design.arms]),
        "Declared": series([text for text, is_so in declared.items() if is_so]),
        "Features": series([column.removeprefix(FEATURE) for column in columns_of(study.table, FEATURE)]),
    }


def reference_sentence(study: Study) -> str:
    if PERTURBATION not in study.design.families:
        estimated = "the background" if study.design.conditions else "accuracy"
        return f"There are no perturbations, so only {estimated} is estimated."
    if study.design.tested == CHANGE:
        return {
            REPEAT: "Changes are held against resends to the baseline's version.",
            None: "The baseline's version has no resends, so the flips include those that a resend would cause.",
        }[study.design.reference]
    return {
        FORMAT: "Perturbations are held against the formats.",
        REPEAT: "There are no formats, so perturbations are held against the repeats.",
        None: "There are no repeats or formats, so the flips include the background's, and none can be attributed.",
    }[study.design.reference]


def _gaps(study: Study) -> list[str]:
    absent_cells = len(study.models) * len(study.strata) - study.n_cells
    lost = [*study.lost_conditions, *study.lost_models]
    missing = np.count_nonzero((study.calls == 0) & study.is_due)
    gaps = {
        f"{count(absent_cells, 'model-benchmark cell')} not run": absent_cells,
        f"{missing:,} of {np.count_nonzero(study.is_due):,} item-condition outcomes": missing,
        f"{count(study.unscored, 'row')} without a verdict (not counted as wrong)": study.unscored,
        f"{count(study.unpaired, 'call')} with no baseline to pair with (left out)": study.unpaired,
        f"{count(study.past_failure, 'call')} after a first failure (left out)": study.past_failure,
        f"any paired call of {series(lost)}": lost,
        f"{count(study.counted_wrong, 'call')} (counted as wrong)": study.counted_wrong,
    }
    return [gap for gap, present in gaps.items() if present]
