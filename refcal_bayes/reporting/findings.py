"""The design and the findings in plain sentences."""

from typing import NamedTuple

import numpy as np

from refcal_bayes.measures.definitions import ADAPTING, APPLIED, headline
from refcal_bayes.measures.verdicts import ADAPTS, ADDS, FEWER, STALE, WITHIN, Rule
from refcal_bayes.outcomes.kinds import BINARY, DRIFT, GRADED, outcome_name
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import ALL, EXPECTATIONS, FACTOR, FEATURE, FORMAT, PERTURBATION, REPEAT, columns_of
from refcal_bayes.outcomes.tracks import Track
from refcal_bayes.reporting.design_tables import dose_text
from refcal_bayes.reporting.tables import SHOW_APPLIED_BELOW, Lookup, level_name
from refcal_bayes.reporting.wording import condition_name, count, points, series
from refcal_bayes.results.fit import Fit
from refcal_bayes.results.report import Report


class _Words(NamedTuple):
    start: str
    cause: str
    effect: str
    masking: str


_WORDS = {
    BINARY: _Words(
        "Baseline accuracy was",
        "broke {} of the correct answers",
        "{} of the correct answers broke",
        "Recoveries fully masked the new failures",
    ),
    GRADED: _Words(
        "The mean baseline score was",
        "lost {} of the baseline's score",
        "{} of the baseline's score was lost",
        "Gains fully masked the losses",
    ),
    DRIFT: _Words("", "gave a drift of {}", "the drift was {}", ""),
}
_EXPECTED = {
    ADAPTS: ": answers adapt, as they should",
    STALE: ": answers do not adapt, though they should",
    "changes answers": ": it changes answers, which may be right or wrong",
    "changes fewer answers": ": it changes fewer answers than the background does",
}


def size_of(study: Study) -> str:
    return (
        f"{count(len(study.models), 'model')} on {count(len(study.benchmarks), 'benchmark')}, "
        f"{count(len(study.item_ids), 'item')} and {count(len(study.table), 'call')}"
    )


def design_lines(study: Study) -> list[tuple[str, str]]:
    """The design as it was understood, with what is missing."""
    steps = {study.conditions[step] for step in np.flatnonzero(study.is_step)}
    families = [
        (
            f"{family.capitalize()}s",
            series([name for name in study.names_in(family) if name not in steps], 12) or "none",
        )
        for family in (REPEAT, FORMAT, PERTURBATION)
        if not steps.issuperset(study.names_in(family) or [""])
    ]
    edits = [index for index, keep in enumerate(study.in_family(FORMAT, PERTURBATION)) if keep]
    shares = [
        f"{study.conditions[index]} {points(1 - study.unedited_calls[:, index].sum() / study.calls[:, index].sum())}%"
        for index in study.partial
    ]
    applied = (
        series([*shares, *["the rest 100%"] * (len(shares) < len(edits))]) if shares else "100% of each edit's calls"
    )
    return [
        ("Study", size_of(study)),
        ("Baseline", study.baseline),
        *families,
        *((label, text) for label, text in _optional_lines(study).items() if text),
        *[("Applied", applied)] * bool(edits),
        ("Missing", series(_gaps(study)) or "nothing"),
        ("Reference", reference_sentence(study)),
    ]


def _optional_lines(study: Study) -> dict[str, str]:
    name = outcome_name(study.table)
    tracks = [
        f"{track.name} ({count(len(track.steps), 'dose')} up to {track.doses[-1]:g}"
        f"{', stopping at the first failure' * track.stops})"
        for track in study.tracks
    ]
    by_track = {
        study.conditions[step]
        for track in study.tracks
        if track.mean_name in study.expectations
        for step in track.steps
    }
    expected = {
        own: [name for name, value in study.expectations.items() if value == own and name not in by_track]
        for own in EXPECTATIONS
    }
    factors = {own: f"{own.removeprefix(FACTOR)} ({series(list(study.strata[own].unique()))})" for own in study.factors}
    return {
        "Outcome": {BINARY: "", GRADED: f"{name}, a graded score", DRIFT: f"drift, which is 1 less {name}"}[study.kind],
        "Tracks": series(tracks),
        "Expect": "; ".join(f"{own}: {series(names)}" for own, names in expected.items() if names),
        "Arms": series([text for own, text in factors.items() if own in study.arms]),
        "Item factors": series([text for own, text in factors.items() if own not in study.arms]),
        "Features": series([own.removeprefix(FEATURE) for own in columns_of(study.table, FEATURE)]),
    }


def reference_sentence(study: Study) -> str:
    if PERTURBATION not in study.families:
        return (
            f"There are no perturbations, so only {'the background' if study.conditions else 'accuracy'} is estimated."
        )
    return {
        FORMAT: "Perturbations are held against the formats.",
        REPEAT: "There are no formats, so perturbations are held against the repeats.",
        None: "There are no repeats or formats, so nothing can be attributed to a perturbation.",
    }[study.reference]


def _gaps(study: Study) -> list[str]:
    absent_cells = len(study.models) * len(study.strata) - study.n_cells
    lost = [name for name in study.table["condition"].unique() if name not in (study.baseline, *study.conditions)]
    idle = [name for name in study.table["model"].unique() if name not in study.models]
    missing = np.count_nonzero((study.calls == 0) & study.is_due)
    gaps = {
        f"{count(absent_cells, 'model-benchmark cell')} not run": absent_cells,
        f"{missing:,} of {np.count_nonzero(study.is_due):,} item-condition outcomes": missing,
        f"{count(study.unscored, 'row')} without a verdict (not counted as wrong)": study.unscored,
        f"{count(study.unpaired, 'call')} with no baseline to pair with (left out)": study.unpaired,
        f"{count(study.past_failure, 'call')} after a first failure (left out)": study.past_failure,
        f"any paired call of {series([*lost, *idle])}": lost or idle,
    }
    return [gap for gap, present in gaps.items() if present]


def findings(lookup: Lookup) -> list[str]:
    study, words = lookup.study, _WORDS[lookup.study.kind]
    sentences = [f"{words.start} {_percent(lookup, study.baseline, 'accuracy')}."] * bool(words.start)
    causes = {f"({REPEAT})": "Sending the same prompt again", f"({FORMAT})": "A harmless reformat"}
    sentences += [
        f"{cause} {words.cause.format(_percent(lookup, name, 'new_failure'))}{_identical(lookup, name)}."
        for name, cause in causes.items()
        if lookup.row(name, "new_failure").get("n")
    ]
    if study.reference != FORMAT or PERTURBATION not in study.families:
        sentences.append(reference_sentence(study))
    lone = [study.conditions[index] for index in np.flatnonzero(study.in_family(PERTURBATION) & ~study.is_step)]
    sentences += [_perturbation(lookup, name, f"Under {name}") for name in lone]
    sentences += [_track(lookup, track) for track in study.tracks]
    if lookup.row(ADAPTING, "selective_robustness").get("n"):
        sentences.append(
            "Selective robustness, the rate of change under edits that matter less that under edits to be ignored, "
            f"was {lookup.text(ADAPTING, 'selective_robustness')} points."
        )
    return sentences + masking_sentences(lookup.result)


def masking_sentences(result: Report) -> list[str]:
    if result.masking.empty or not result.study.conditions:
        return []
    row = result.masking.to_dict("records")[0]
    sentence = f"{_WORDS[result.study.kind].masking} in {row['observed']} of {count(row['comparisons'], 'comparison')}"
    if isinstance(result, Fit):
        sentence += f"; a rerun of the same size would show {row['lower']} to {row['upper']}"
    return [f"{sentence}."]


def _percent(lookup: Lookup, condition: str, measure: str) -> str:
    return lookup.text(condition, measure).replace(" [", "% [", 1)


def _identical(lookup: Lookup, name: str) -> str:
    return f", and {_percent(lookup, name, 'identical')} of responses scored as identical" * bool(
        lookup.row(name, "identical")
    )


def _track(lookup: Lookup, track: Track) -> str:
    if track.stops:
        failed = _percent(lookup, lookup.study.conditions[track.steps[-1]], "new_failure")
        text = f"{track.name} stops at the first failure: by dose {track.doses[-1]:g}, {failed} of answers had failed."
    else:
        text = _perturbation(
            lookup, track.mean_name, f"Averaged over the {count(len(track.steps), 'dose')} of {track.name}"
        )
    pooled = lookup.result.dose_thresholds
    pooled = pooled[(pooled[["model", "benchmark", "track"]] == [ALL, ALL, track.name]).all(axis=1)]
    for row in pooled.to_dict("records") if headline(lookup.study) else ():
        margin = f"{points(row['margin'])} points"
        if row["p_reached"] < 0.5:
            text += f" Probably no tested dose adds {margin}."
        else:
            text += f" It first adds {margin} at dose {dose_text(row).replace('none', 'beyond the last')}."
    return text


def _perturbation(lookup: Lookup, name: str, opening: str) -> str:
    study, words = lookup.study, _WORDS[lookup.study.kind]
    if not lookup.row(name, "new_failure").get("n"):
        return f"No correct answer was put to {condition_name(name)}, so the data say nothing of what it breaks."
    share = lookup.row(name, "applied_share").get("observed", 1)
    if share == 0:
        return f"{name} changed no prompt, so the data say nothing of what it does."
    effect = words.effect.replace("broke", "changed") if name in study.expectations else words.effect
    text = f"{opening}, {effect.format(_percent(lookup, name, 'new_failure'))}"
    measure = headline(study)
    if not measure or not lookup.row(name, measure).get("n"):
        net = f", and {level_name(study)} changed by {lookup.text(name, 'net_change')} points"
        return f"{text}{_identical(lookup, name) if study.kind is DRIFT else net}."

    background = "formatting" if study.reference == FORMAT else "resending"
    on_the_same_answers = lookup.row(name, measure)["n"] == lookup.row(name, "new_failure")["n"]
    text += ", which is" if on_the_same_answers else f". Where {study.reference}s were run too, it lies"
    text += f" {lookup.text(name, measure)} points beyond {background}"
    rule, verdict = Rule.of(study, 0), lookup.verdict(name, measure)
    adds, whole = rule.words(ADDS, name), "them" if study.kind is BINARY else "it"
    meaning = {
        adds: f": it {adds}, and accounts for {_percent(lookup, name, 'attributable_share')} of {whole}",
        rule.words(FEWER, name): f": it causes {rule.words(FEWER, name)} than {background}",
        WITHIN: ": it is within the background",
    } | _EXPECTED
    text += (meaning.get(verdict, ": the data cannot tell it from the background") if verdict else "") + "."
    if share < SHOW_APPLIED_BELOW and lookup.row(name, measure + APPLIED).get("n"):
        on_edited = lookup.text(name, measure + APPLIED)
        text += f" It changed {points(share)}% of the prompts, and on those its effect is {on_edited} points."
    models = [model for model in study.models if lookup.verdict(name, measure, model) not in ("", "no data")]
    moved = [model for model in models if lookup.verdict(name, measure, model) == adds]
    if len(models) > 1 and moved:
        who = "every model" if len(moved) == len(study.models) else series(moved)
        text += f" Taken one by one, {'answers adapt' if adds == ADAPTS else f'it {adds}'} for {who}."
    return text
