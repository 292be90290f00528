"""The design and the findings in plain sentences."""

import numpy as np

from refcal_bayes.measures.definitions import APPLIED, headline
from refcal_bayes.measures.posterior import ADDS, FEWER, WITHIN
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import FORMAT, PERTURBATION, REPEAT
from refcal_bayes.reporting.tables import SHOW_APPLIED_BELOW, Lookup
from refcal_bayes.reporting.wording import count, points, series
from refcal_bayes.results.fit import Fit
from refcal_bayes.results.report import Report


def size_of(study: Study) -> str:
    return (
        f"{count(len(study.models), 'model')} on {count(len(study.benchmarks), 'benchmark')}, "
        f"{count(len(study.item_ids), 'item')} and {count(len(study.table), 'call')}"
    )


def design_lines(study: Study) -> list[tuple[str, str]]:
    """The design as it was understood, with what is missing."""
    families = [
        (f"{family.capitalize()}s", series(study.names_in(family), 12) or "none")
        for family in (REPEAT, FORMAT, PERTURBATION)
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
        *[("Applied", applied)] * bool(edits),
        ("Missing", series(_gaps(study)) or "nothing"),
        ("Reference", reference_sentence(study)),
    ]


def reference_sentence(study: Study) -> str:
    if PERTURBATION not in study.families:
        return (
            f"There are no perturbations, so only {'the background' if study.conditions else 'accuracy'} is estimated."
        )
    return {
        FORMAT: "Perturbations are held against the formats.",
        REPEAT: "There are no formats, so perturbations are held against the repeats.",
        None: "There are no repeats or formats, so no failure can be attributed to a perturbation.",
    }[study.reference]


def _gaps(study: Study) -> list[str]:
    absent_cells = len(study.models) * len(study.strata) - study.n_cells
    lost = [name for name in study.table["condition"].unique() if name not in (study.baseline, *study.conditions)]
    idle = [name for name in study.table["model"].unique() if name not in study.models]
    gaps = {
        f"{count(absent_cells, 'model-benchmark cell')} not run": absent_cells,
        f"{np.count_nonzero(study.calls == 0):,} of {study.calls.size:,} item-condition outcomes": (
            study.calls == 0
        ).any(),
        f"{count(study.unscored, 'row')} without a verdict (not counted as wrong)": study.unscored,
        f"{count(study.unpaired, 'call')} with no baseline to pair with (left out)": study.unpaired,
        f"any paired call of {series([*lost, *idle])}": lost or idle,
    }
    return [gap for gap, present in gaps.items() if present]


def findings(lookup: Lookup) -> list[str]:
    study = lookup.study
    sentences = [f"Baseline accuracy was {_percent(lookup, study.baseline, 'accuracy')}."]
    causes = {REPEAT: "Sending the same prompt again", FORMAT: "A harmless reformat"}
    sentences += [
        f"{cause} broke {_percent(lookup, f'({family})', 'new_failure')} of the correct answers."
        for family, cause in causes.items()
        if lookup.row(f"({family})", "new_failure").get("n")
    ]
    if study.reference != FORMAT or PERTURBATION not in study.families:
        sentences.append(reference_sentence(study))
    sentences += [_perturbation(lookup, name) for name in study.names_in(PERTURBATION)]
    return [*sentences, masking_sentence(lookup.result)] if study.conditions else sentences


def masking_sentence(result: Report) -> str:
    row = result.masking.to_dict("records")[0]
    sentence = (
        f"Recoveries fully masked the new failures in {row['observed']} of {count(row['comparisons'], 'comparison')}"
    )
    if isinstance(result, Fit):
        sentence += f"; a rerun of the same size would show {row['lower']} to {row['upper']}"
    return f"{sentence}."


def _percent(lookup: Lookup, condition: str, measure: str) -> str:
    return lookup.text(condition, measure).replace(" [", "% [", 1)


def _perturbation(lookup: Lookup, name: str) -> str:
    if not lookup.row(name, "new_failure")["n"]:
        return f"No correct answer was put to {name}, so the data say nothing of its new failures."
    share = lookup.row(name, "applied_share").get("observed", 1)
    if share == 0:
        return f"{name} changed no prompt, so the data say nothing of what it does."
    text = f"Under {name}, {_percent(lookup, name, 'new_failure')} of the correct answers broke"
    measure = headline(lookup.study)
    if not measure or not lookup.row(name, measure).get("n"):
        return f"{text}, and accuracy changed by {lookup.text(name, 'net_change')} points."
    background = "formatting" if lookup.study.reference == FORMAT else "resending"
    on_the_same_answers = lookup.row(name, measure)["n"] == lookup.row(name, "new_failure")["n"]
    text += ", which is" if on_the_same_answers else f". Where {lookup.study.reference}s were run too, it lies"
    text += f" {lookup.text(name, measure)} points beyond {background}"
    verdict = lookup.verdict(name, measure)
    meaning = {
        ADDS: f": it adds failures, and accounts for {_percent(lookup, name, 'attributable_share')} of them",
        FEWER: f": it causes fewer failures than {background}",
        WITHIN: ": it is within the background",
    }
    text += (meaning.get(verdict, ": the data cannot tell it from the background") if verdict else "") + "."
    if share < SHOW_APPLIED_BELOW and lookup.row(name, measure + APPLIED).get("n"):
        on_edited = lookup.text(name, measure + APPLIED)
        text += f" It changed {points(share)}% of the prompts, and on those it adds {on_edited} points."
    models = [model for model in lookup.study.models if lookup.verdict(name, measure, model) not in ("", "no data")]
    harmed = [model for model in models if lookup.verdict(name, measure, model) == ADDS]
    if len(models) > 1 and harmed:
        who = "every model" if len(harmed) == len(lookup.study.models) else series(harmed)
        text += f" Taken one by one, it adds failures for {who}."
    return text
