"""Signs in the data that a result comes from the pipeline and not from the model under test."""

import numpy as np
import pandas as pd

from refcal_bayes.checks.check import Check
from refcal_bayes.errors import listed
from refcal_bayes.measures.groups import cell_labels
from refcal_bayes.outcomes.study import Study
from refcal_bayes.outcomes.table import CHANGE, FORMAT, PERTURBATION, REPEAT, call_key, same_prompt_as_baseline

# Two real models can agree on a few items, or on items that nearly all go one way.
_LEAST_TELLING_ITEMS = 20
_MOST_TWINS = 20
_KEYS_AT_ONCE = 50_000


def data_checks(study: Study) -> list[Check]:
    return [
        edits_applied(study),
        distinct_models(study),
        reference_run(study),
        repeats_vary(study),
        *([one_version(study)] if "answered_by" in study.table else []),
    ]


def one_version(study: Study) -> Check:
    """A provider can point a name at another model at any time."""
    table = study.table[(study.table["answered_by"] != "") & (study.table["family"] != CHANGE)]
    for (model, *_), versions in table.groupby(["model", *study.design.arms], observed=True)["answered_by"]:
        if versions.nunique() > 1:
            detail = f"The calls to {listed([model])} were answered by {listed(versions.unique())}."
            return Check("one_version", "fail", f"{detail} Name one fixed version, and run it in a new folder.")
    return Check("one_version", "pass", "One version of each model answered throughout.")


def edits_applied(study: Study) -> Check:
    table = study.table
    same = same_prompt_as_baseline(table).where(table["family"].isin([FORMAT, PERTURBATION]))
    if same.isna().all():
        return Check("edits_applied", "unavailable", "This needs the prompt_hash of edits and their baselines.")
    if len(idle := table[(same == 1) & (table["applied"] == 1)]):
        return Check(
            "edits_applied",
            "fail",
            f"{len(idle):,} calls under {listed(idle['condition'].unique())} are marked as applied but have their "
            "baseline's prompt_hash. Check that the edit was sent, or set applied to 0.",
        )
    if len(changed := table[(same == 0) & (table["applied"] == 0)]):
        return Check(
            "edits_applied",
            "warn",
            f"{len(changed):,} calls under {listed(changed['condition'].unique())} are marked as not applied but "
            "differ from their baseline's prompt_hash. They count as adding nothing.",
        )
    return Check("edits_applied", "pass", "Every edit marked as applied changed its prompt.")


def distinct_models(study: Study) -> Check:
    if len(study.models) < 2:
        return Check("distinct_models", "unavailable", "There is only one model.")
    scored = study.table[study.table["value"].notna()]
    call = scored.groupby(call_key(scored)[1:], observed=True).ngroup().to_numpy()
    names = scored["model"].cat.categories
    model = scored["model"].cat.codes.to_numpy()
    (value, values) = pd.factorize(scored["value"])
    shared, agreed = (_in_common(model, key, len(names)) for key in (call, pd.factorize(call * len(values) + value)[0]))
    twins = np.argwhere(np.triu((agreed == shared) & (shared > 0), 1))

    def telling_items(pair: np.ndarray) -> int:
        both = scored[(model == pair[0]) & np.isin(call, call[model == pair[1]])]
        items = both.groupby(["benchmark", "item_id"], observed=True)["value"]
        return int(min((items.min() < 1).sum(), (items.max() > 0).sum()))

    if not len(twins):
        return Check("distinct_models", "pass", "No two models have the same outcomes throughout.")
    pair = max(sorted(twins, key=lambda pair: -shared[*pair])[:_MOST_TWINS], key=telling_items)
    detail = f"{listed(names[pair])} have identical outcomes on all {shared[*pair]:,.0f} calls that they share."
    if telling_items(pair) < _LEAST_TELLING_ITEMS:
        return Check("distinct_models", "warn", f"{detail} With so little variation that may be chance.")
    return Check("distinct_models", "fail", f"{detail} Look for a shared response cache or a copied file.")


def _in_common(model: np.ndarray, key: np.ndarray, models: int) -> np.ndarray:
    """(model, model): how many keys both have. A key that only one has cannot count, and the rest go in blocks."""
    held = np.bincount(key)[key] > 1
    model, key = model[held], pd.factorize(key[held])[0]
    order = np.argsort(key, kind="stable")
    total = np.zeros((models, models))
    for block in np.split(order, np.searchsorted(key[order], np.arange(0, key.max(initial=0), _KEYS_AT_ONCE)[1:])):
        has = np.zeros((models, _KEYS_AT_ONCE + 1), np.float32)
        has[model[block], key[block] - key[block[:1]].sum()] = 1
        total += has @ has.T
    return total


def reference_run(study: Study) -> Check:
    if not study.design.reference or PERTURBATION not in study.design.families:
        return Check("reference_run", "unavailable", "This needs a perturbation, and repeats or formats.")
    perturbed, referenced = (
        study.was_run[:, study.design.in_family(family)].any(axis=1)
        for family in (PERTURBATION, study.design.reference)
    )
    if not len(bare := cell_labels(study)[perturbed & ~referenced]):
        return Check("reference_run", "pass", f"Every perturbed model and benchmark has {study.design.reference}s.")
    return Check(
        "reference_run",
        "warn",
        f"There are no {study.design.reference}s for "
        f"{listed((bare['model'] + ' on ' + bare['benchmark']).unique(), 3)}. "
        f"Those answers count in new_failure, but not in beyond_{study.design.reference} or its verdicts.",
    )


def repeats_vary(study: Study) -> Check:
    if REPEAT not in study.design.families:
        return Check("repeats_vary", "unavailable", "There are no repeats.")
    repeats = study.design.in_family(REPEAT)
    counts = pd.DataFrame({"calls": study.calls[:, repeats].sum(axis=1), "flips": study.flips[:, repeats].sum(axis=1)})
    by_model = counts.groupby(study.cell_model[study.pair_cell]).sum()
    if steady := [study.models[index] for index in by_model.query("calls > 0 and flips == 0").index]:
        return Check(
            "repeats_vary",
            "warn",
            f"Repeats never differ from the baseline for {listed(steady)}. That is normal for a local model with "
            "greedy decoding. For an API it suggests a response cache, which hides background brittleness.",
        )
    return Check("repeats_vary", "pass", "Every model's repeats sometimes differ from its baseline.")
