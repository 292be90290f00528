"""The readings of all edits in a few sentences, for the top of every output."""

import re
from itertools import groupby

from refcal_bayes.measures.readings import CHANGES, CHURNS, DRIFTS, NO_CHANGE
from refcal_bayes.measures.roles import headline, main_conditions, net_measure
from refcal_bayes.measures.verdicts import ADAPTS, HARMS, HELPS, LOWERS, RAISES, STALE, UNCLEAR, WITHIN
from refcal_bayes.outcomes.table import FORMAT, PERTURBATION
from refcal_bayes.reporting.directions import is_mixed, opposite_ways, place_of
from refcal_bayes.reporting.effects import worst_first
from refcal_bayes.reporting.lookup import NET_UNKNOWN, Lookup
from refcal_bayes.reporting.tables import level_name, rate_name
from refcal_bayes.reporting.wording import condition_name, series

# What is said of one edit and of several, in the order in which it is said.
PREDICATES = {
    HARMS: ("harms", "harm"),
    LOWERS: ("lowers it", "lower it"),
    RAISES: ("raises it", "raise it"),
    DRIFTS: ("adds drift", "add drift"),
    STALE: (
        "leaves answers as they were, though they should adapt",
        "leave answers as they were, though they should adapt",
    ),
    NET_UNKNOWN: ("was put only to right answers", "were put only to right answers"),
    HELPS: ("helps", "help"),
    "less drift": ("gives less drift", "give less drift"),
    CHURNS: ("churns", "churn"),
    ADAPTS: ("makes answers adapt, as they should", "make answers adapt, as they should"),
    CHANGES: ("changes answers, rightly or not", "change answers, rightly or not"),
    "changes fewer answers": ("changes fewer answers than the background", "change fewer answers than the background"),
    WITHIN: ("is within the background", "are within the background"),
    NO_CHANGE: ("makes no net change", "make no net change"),
    UNCLEAR: ("has an unclear effect", "have unclear effects"),
}
_MOST_NAMED = 3


def predicate_of(lookup: Lookup, reading: str, is_plural: bool = False) -> str:
    return re.sub(r" it$", lambda _: f" the {level_name(lookup.study)}", PREDICATES[reading][is_plural])


def opposite_sentences(lookup: Lookup) -> list[str]:
    sentences, net = [], str(net_measure(lookup.study))
    worse, better = (way + " it for" * (way in (LOWERS, RAISES)) for way in lookup.result.rule.ways)
    for by in ("model", "benchmark"):
        found = {name: opposite_ways(lookup, name, by) for name in worst_first(lookup)}
        splits = {name: split for name, split in found.items() if split}
        for name, split in list(splits.items())[:_MOST_NAMED]:
            helped, harmed = (
                series([f"{level} ({lookup.text(name, net, *place_of(by, level))})" for level in levels], _MOST_NAMED)
                for levels in split
            )
            sentences.append(
                f"The {by}s go opposite ways under {condition_name(name)}: it {better} {helped} and {worse} {harmed}, "
                f"in {lookup.study.outcome.unit(net).short_name} of {level_name(lookup.study)}. "
                "A figure pooled over them describes neither."
            )
        if rest := list(splits)[_MOST_NAMED:]:
            sentences.append(f"So they do under {series(list(map(condition_name, rest)))}.")
    return sentences


def in_telling_order(lookup: Lookup, conditions: list[str]) -> list[str]:
    """By reading, with harm first, and then by size."""
    order = {reading: place for place, reading in enumerate(PREDICATES)}
    return sorted(conditions, key=lambda name: (order.get(lookup.reading(name), len(order)), -abs(lookup.damage(name))))


def summary_sentences(lookup: Lookup, conditions: list[str] | None = None) -> list[str]:
    """One sentence for each reading, with its strongest cases. A unit is named once."""
    study = lookup.study
    steps = {study.design.conditions[step] for track in study.design.tracks if not track.stops for step in track.steps}
    judged = [name for name in conditions or main_conditions(study) if lookup.reading(name) in PREDICATES]
    judged = [name for name in judged if name not in steps]  # their track's mean stands for them
    sentences, last_unit = [], ""
    for reading, group in groupby(in_telling_order(lookup, judged), lookup.reading):
        names = list(group)
        (measure, unit) = _measure_of(lookup, reading)
        points = study.outcome.unit(measure).short_name
        predicate = predicate_of(lookup, reading, len(names) > 1)
        predicate += " on average" * any(is_mixed(lookup, name) for name in names)
        if len(names) == 1:
            text = f"{condition_name(names[0])} {predicate}: {lookup.text(names[0], measure)}"
            text += f" {points} {unit}." if unit != last_unit else f" {points}."
        else:
            noun = f"{study.words.perturbation}s" if PERTURBATION in lookup.study.design.families else "formats"
            cases = series(
                [f"{condition_name(name)} ({lookup.text(name, measure)})" for name in names], _MOST_NAMED + 1
            )
            text = f"{len(names)} of {len(judged)} {noun} {predicate}: {cases}"
            text += f", in {points} {unit}." if unit != last_unit else "."
        sentences.append(text + _caveats(lookup, reading, names))
        last_unit = unit
    return sentences


def _measure_of(lookup: Lookup, reading: str) -> tuple[str, str]:
    """The one that a reading rests on, and its unit."""
    study, beyond = lookup.study, headline(lookup.study)
    if reading == NET_UNKNOWN:
        unit = f"of {rate_name(study).lower()}"
        return (beyond, f"{unit} beyond {reference_name(lookup)}") if beyond else ("new_failure", unit)
    if beyond and (reading in (ADAPTS, STALE, CHANGES) or not study.outcome.has_accuracy):
        return beyond, f"beyond {reference_name(lookup)}"
    return str(net_measure(study)), f"of {level_name(study)}{against(lookup)}"


def _caveats(lookup: Lookup, reading: str, names: list[str]) -> str:
    text = " Without recoveries, the net effect is unknown." * (reading == NET_UNKNOWN)
    if contrary := [condition_name(name) for name in names if is_contrary_to_baseline(lookup, name)]:
        side = "below" if reading == _rising(lookup) else "above"
        text += f" Yet {level_name(lookup.study)} under {series(contrary, _MOST_NAMED)} is {side} the baseline's."
    if reading == CHURNS:
        doubtful = [name for name in names if lookup.may_harm(name)]
        who = "" if len(doubtful) == len(names) else f" for {series(list(map(condition_name, doubtful)), _MOST_NAMED)}"
        text += f" Answers flip both ways beyond the background{f', and harm is not ruled out{who}' * bool(doubtful)}."
    if reading not in (UNCLEAR, WITHIN) and any(map(lookup.stands_out, names)):
        apart = [condition_name(name) for name in names if lookup.stands_out(name) == "yes"]
        text += f" {standing_out(apart, len(names))} from a new format."
    return text


def is_contrary_to_baseline(lookup: Lookup, name: str) -> bool:
    """An edit can beat a costly reference and still lose accuracy, or the reverse."""
    _, lower, upper = lookup.values(name, "net_change")
    reading = lookup.reading(name)
    return reading in lookup.result.rule.ways and (upper < 0 if reading == _rising(lookup) else lower > 0)


def _rising(lookup: Lookup) -> str:
    return lookup.result.rule.ways[lookup.study.outcome.sign > 0]


def standing_out(apart: list[str], total: int) -> str:
    if total == 1:
        return "It stands out" if apart else "It does not stand out"
    if len(apart) in (0, total):
        return "All stand out" if apart else "None stands out"
    return f"Only {series(apart, _MOST_NAMED + 1)} stand{'s' * (len(apart) == 1)} out"


def reference_name(lookup: Lookup) -> str:
    return "the formats that were run" if lookup.study.design.reference == FORMAT else "the repeats"


def against(lookup: Lookup) -> str:
    return f" against {reference_name(lookup) if headline(lookup.study) else 'the baseline'}"
