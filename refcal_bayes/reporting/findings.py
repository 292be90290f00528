"""The findings in plain sentences. The readings come first, and many edits are summed up, not listed."""

from refcal_bayes.measures.readings import CHURNS
from refcal_bayes.measures.roles import ADAPTING, APPLIED, headline, net_measure
from refcal_bayes.measures.verdicts import ADDS, UNCLEAR
from refcal_bayes.outcomes.table import ALL, FORMAT, PERTURBATION, REPEAT
from refcal_bayes.outcomes.tracks import Track
from refcal_bayes.reporting.design import reference_sentence
from refcal_bayes.reporting.design_tables import dose_text
from refcal_bayes.reporting.directions import is_mixed, opposite_ways
from refcal_bayes.reporting.lookup import NET_UNKNOWN, Lookup
from refcal_bayes.reporting.prompts import prompt_sentences
from refcal_bayes.reporting.summary import (
    PREDICATES,
    against,
    in_telling_order,
    is_contrary_to_baseline,
    opposite_sentences,
    predicate_of,
    reference_name,
    standing_out,
    summary_sentences,
)
from refcal_bayes.reporting.tables import SHOW_APPLIED_BELOW, level_name
from refcal_bayes.reporting.trials import trial_sentences
from refcal_bayes.reporting.wording import condition_name, count, points, series
from refcal_bayes.results.fit import Fit
from refcal_bayes.results.report import Report

_MOST_ONE_BY_ONE = 4


def findings(lookup: Lookup) -> list[str]:
    study = lookup.study
    if not study.design.has_baseline:
        return prompt_sentences(lookup) + trial_sentences(lookup)
    lone = study.design.names_of(study.design.is_lone_perturbation)
    sentences = opposite_sentences(lookup)
    if set(study.design.families) == {REPEAT} and study.outcome.is_binary:
        return trial_sentences(lookup) + _background(lookup)
    if len(lone) > _MOST_ONE_BY_ONE or PERTURBATION not in study.design.families:
        sentences += summary_sentences(lookup, lone or None)
        sentences += filter(None, (_without_reading(lookup, name) for name in lone))
    else:
        sentences += [_edit(lookup, name, condition_name(name)) for name in in_telling_order(lookup, lone)]
    sentences += [_track(lookup, track) for track in study.design.tracks]
    if lookup.row(ADAPTING, "selective_robustness").get("n"):
        sentences.append(
            "Selective robustness, the rate of change under edits that matter less that under edits to be ignored, "
            f"was {lookup.text(ADAPTING, 'selective_robustness')} points."
        )
    return sentences + _background(lookup) + masking_sentences(lookup.result) + trial_sentences(lookup)


def _without_reading(lookup: Lookup, name: str) -> str:
    if lookup.row(name, "applied_share").get("observed", 1) == 0:
        return f"{name} changed no prompt, so the data say nothing of what it does."
    if not lookup.row(name, "new_failure").get("n"):
        return f"No correct answer was put to {condition_name(name)}, so the data say nothing of what it breaks."
    return ""


def _edit(lookup: Lookup, name: str, subject: str) -> str:
    """The reading, accuracy and its change, the new failures, a new format, and the single models."""
    if reason := _without_reading(lookup, name):
        return reason
    study, reading = lookup.study, lookup.reading(name)
    predicate = predicate_of(lookup, reading) if reading in PREDICATES else "has no reading"
    predicate += " on average" * is_mixed(lookup, name)
    text = f"{subject} {predicate}{', and harm is not ruled out' * (reading == CHURNS and lookup.may_harm(name))}"
    if lookup.row(name, net := str(net_measure(study))).get("n"):
        text += f": {level_name(study)} is {lookup.level(name, 'accuracy')}, a change of {lookup.text(name, net)}"
        text += f" {study.outcome.unit(net).short_name}{against(lookup)}"
        if is_contrary_to_baseline(lookup, name):
            text += f", but of {lookup.text(name, 'net_change')} against the baseline"
    elif reading == NET_UNKNOWN:
        text += ", so its net effect is unknown"
    cause = study.words.caused
    cause = cause.replace("broke", "changed") if name in study.design.expectations else cause
    text += f". It {cause.format(lookup.level(name, 'new_failure'))}"
    return f"{text}{_attribution(lookup, name)}.{_by_model(lookup, name)}"


def _attribution(lookup: Lookup, name: str) -> str:
    study, measure = lookup.study, headline(lookup.study)
    if not measure or not (beyond := lookup.row(name, measure)).get("n"):
        return _identical(lookup, name)
    on_the_same_answers = beyond["n"] == lookup.row(name, "new_failure")["n"]
    text = ", which is" if on_the_same_answers else f". Where {study.design.reference}s were run too, it lies"
    was_named = lookup.row(name, str(net_measure(study))).get("n")
    reference = f"those {study.design.reference}s" if was_named else reference_name(lookup)
    text += f" {lookup.text(name, measure)} points beyond {reference}"
    if beyond.get("verdict") == lookup.result.rule.words(ADDS, "") and name not in study.design.expectations:
        text += f", so it accounts for {lookup.level(name, 'attributable_share')} of the {study.words.harm}"
    share = lookup.row(name, "applied_share").get("observed", 1)
    if share < SHOW_APPLIED_BELOW and lookup.row(name, measure + APPLIED).get("n"):
        on_edited = lookup.text(name, measure + APPLIED)
        text += f". It changed {points(share)}% of the prompts, and on those adds {on_edited} points"
    if stands_out := lookup.stands_out(name):
        text += f". {standing_out([name] * (stands_out == 'yes'), 1)} from a new format, beyond which it adds "
        text += f"{lookup.text(name, 'beyond_new_format')} points of {study.words.added_harm or study.words.harm}"
        if lookup.row(name, "net_beyond_new_format").get("n"):
            text += f", for a net {lookup.text(name, 'net_beyond_new_format')}"
    return text


def _by_model(lookup: Lookup, name: str) -> str:
    by_reading: dict[str, list[str]] = {}
    for model in lookup.study.models:
        by_reading.setdefault(lookup.reading(name, model), []).append(model)
    clear = [reading for reading in PREDICATES if reading in by_reading and reading not in (UNCLEAR, NET_UNKNOWN)]
    if len(lookup.study.models) < 2 or not clear or opposite_ways(lookup, name):
        return ""
    parts = [
        f"“{reading}” for {'every model' if len(by_reading) == 1 else series(by_reading[reading], 5)}"
        for reading in clear
    ]
    return f" Taken one by one, the reading is {', and '.join(parts)}."


def _background(lookup: Lookup) -> list[str]:
    study, words = lookup.study, lookup.study.words
    accuracy = lookup.level(study.design.baseline, "accuracy")
    sentences = [f"{words.baseline_was} {accuracy}."] if words.baseline_was else []
    for family, cause in ((REPEAT, "Sending the same prompt again"), (FORMAT, "A reformat")):
        if lookup.row(name := f"({family})", "new_failure").get("n"):
            rate = words.caused.format(lookup.level(name, "new_failure"))
            sentences.append(f"{cause} {rate}{_identical(lookup, name)}{format_range(lookup) * (family == FORMAT)}.")
    if study.design.reference != FORMAT or PERTURBATION not in study.design.families:
        sentences.append(reference_sentence(study))
    return sentences


def format_range(lookup: Lookup) -> str:
    formats = [name for name in lookup.study.design.names_in(FORMAT) if lookup.row(name, "new_failure").get("n")]
    if len(rates := sorted((lookup.values(name, "new_failure")[0], name) for name in formats)) < 2:
        return ""
    least, most = (f"{points(rate)}% under {name}" for rate, name in (rates[0], rates[-1]))
    return f", from {least} to {most}"


def masking_sentences(result: Report) -> list[str]:
    if result.masking.empty or not (row := result.masking.to_dict("records")[0])["comparisons"]:
        return []
    sentence = f"{result.study.words.masked} in {row['observed']} of {count(row['comparisons'], 'comparison')}"
    if isinstance(result, Fit):
        sentence += f"; a rerun of the same size would show {row['lower']} to {row['upper']}"
    return [f"{sentence}."]


def _identical(lookup: Lookup, name: str) -> str:
    if not lookup.row(name, "identical"):
        return ""
    return f", and {lookup.level(name, 'identical')} of responses scored as identical"


def _track(lookup: Lookup, track: Track) -> str:
    if track.stops:
        failed = lookup.level(lookup.study.design.conditions[track.steps[-1]], "new_failure")
        text = f"{track.name} stops at the first failure: by dose {track.doses[-1]:g}, {failed} of answers had failed."
    else:
        text = _edit(lookup, track.mean_name, f"Averaged over its {count(len(track.steps), 'dose')}, {track.name}")
    pooled = lookup.result.dose_thresholds
    pooled = pooled[(pooled[["model", "benchmark", "track"]] == [ALL, ALL, track.name]).all(axis=1)]
    for row in pooled.to_dict("records") if headline(lookup.study) else ():
        margin = f"{points(row['margin'])} points"
        if row["p_reached"] < 0.5:
            text += f" Probably no tested dose adds {margin}."
        else:
            text += f" It first adds {margin} at dose {dose_text(row).replace('none', 'beyond the last')}."
    return text
