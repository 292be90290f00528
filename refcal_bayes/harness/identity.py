"""Whether the calls that an id would pair are of one item, asked in one way, and answered by one model."""

import logging
import re
from itertools import combinations

import numpy as np
import pandas as pd
from rapidfuzz import fuzz, process

from refcal_bayes.errors import InputError, listed
from refcal_bayes.files import text_hash
from refcal_bayes.harness.sketches import distances
from refcal_bayes.harness.verdicts import KEEP
from refcal_bayes.outcomes.table import ARMS, BASELINE, CHANGE, PERTURBATION, REPEAT

_ADVICE = (
    "A harness's own ids are often positions, so name a stable field with --id-field. "
    "If the condition changes that on purpose, vouch for its ids with --same-items."
)
_MOST_COMPARED = 200  # texts of a condition
_MOST_CANDIDATES = 3000  # texts of the baseline
_ALIKE, _CLEARLY = 80, 15  # in rapidfuzz's percent
_NEAR, _MUCH_NEARER = 36, 20  # bits of a sketch, of which unrelated texts differ in about 60
_UNRELATED, _BY_CHANCE = 48, 6
_MISPAIRED_SHARE = 0.05
_log = logging.getLogger("refcal_bayes")


def with_distinct_ids(calls: pd.DataFrame) -> pd.DataFrame:
    """Where ids restart in each part of a benchmark, the part's name goes before them."""
    parted = calls[calls["part"] != ""]
    for _, rows in parted.groupby("condition"):
        _refuse_parts_with_the_same_items(rows)
    if not parted.drop_duplicates(["condition", "item_id", "part"]).duplicated(["condition", "item_id"]).any():
        return calls
    names = calls["part"].map(_distinguishing_names(parted))
    return calls.assign(item_id=calls["item_id"].mask(calls["part"] != "", names + "::" + calls["item_id"]))


def _refuse_parts_with_the_same_items(calls: pd.DataFrame) -> None:
    """Two tasks that ask the same items in other words are two conditions."""
    calls = calls.assign(item_id=calls["item_id"].str.replace("^.*::", "", regex=True))
    parts = {
        part: rows.groupby("item_id")[["excerpt", "prompt_hash"]].first()[:8] for part, rows in calls.groupby("part")
    }
    for first, second in combinations(parts, 2):
        if not _are_the_same_items(parts[first]["excerpt"], parts[second]["excerpt"]):
            continue
        if not parts[first].equals(parts[second]):
            raise InputError(
                f"The tasks {listed([first, second])} hold the same items, so they are not parts of one benchmark. "
                "Give each condition its own logs, or choose with --choose task=NAME."
            )
        _log.warning(
            "The tasks %s begin with the very same prompts, and count as separate items.", listed([first, second])
        )


def _distinguishing_names(calls: pd.DataFrame) -> dict[str, str]:
    """Each part by those words of its name that differ within a condition, since others may name the condition."""
    words_of = {part: re.split("[,_]", part) for part in calls["part"].unique()}
    differing = set[str]()
    for _, parts in calls.groupby("condition")["part"]:
        word_sets = [set(words_of[part]) for part in parts.unique()]
        differing |= set.union(*word_sets) - set.intersection(*word_sets)
    return {part: ",".join(word for word in words if word in differing) for part, words in words_of.items()}


def _are_the_same_items(first: pd.Series, second: pd.Series) -> bool:
    """Texts with one id are much more alike than those with different ids."""
    ids = first[first != ""].index.intersection(second.index)
    if not len(ids):
        return False
    alike = process.cdist(first[ids].tolist(), second[ids].tolist(), scorer=fuzz.ratio)
    others = alike[~np.eye(len(ids), dtype=bool)].mean() if len(ids) > 1 else _ALIKE - _CLEARLY
    return bool(alike.diagonal().mean() >= min(others + _CLEARLY, 100))


def of_one_model(calls: pd.DataFrame, other_models: str | None) -> pd.DataFrame:
    """The model that is meant is the one that gave most of the baseline's answers. A change may be any other."""
    answered = (calls["model"] != "") & calls["correct"].notna() & (calls["family"] != CHANGE)
    asked = calls[answered & ~calls["is_stand_in"]]
    baselines = asked[asked["family"] == BASELINE]
    models = (baselines if len(baselines) else asked)["model"]
    meant = models.value_counts().index[0] if len(models) else ""
    by_other_model = answered & ((calls["model"] != meant) | calls["is_stand_in"])
    if by_other_model.any() and other_models is None:
        rows = calls[by_other_model]
        raise InputError(
            f"{len(rows):,} answers under {listed(rows['condition'].unique())} came from "
            f"{listed(rows['model'].unique())}, and not from {repr(meant) if meant else 'the model that was asked'}. "
            "Collect each model and setting by itself. Or pass --other-models missing to leave those answers out, or "
            "--other-models keep if it is all one model to you."
        )
    if by_other_model.any() and other_models != KEEP:
        _log.warning("%d answers came from another model, and stay missing.", by_other_model.sum())
        calls = calls.assign(correct=calls["correct"].mask(by_other_model))
    is_known = answered & ~by_other_model & (other_models != KEEP)
    return calls.assign(model_hash=np.where(is_known, text_hash(meant)[:8], ""))


def refuse_other_prompts(calls: pd.DataFrame) -> None:
    """Only the edit may differ between an item's calls."""
    if len(rows := _differing(calls, "examples_hash")):
        raise InputError(
            f"Item {rows['item_id'].iloc[0]!r} got other few-shot examples under {rows['condition'].iloc[0]!r} than "
            "elsewhere, because the harness samples them for each row. Give every row the same ones, with "
            "`sampler: first_n` and examples that are not among the prompts."
        )
    if len(rows := _differing(calls[calls["family"].isin([BASELINE, REPEAT])], "prompt_hash")):
        raise InputError(
            f"Item {rows['item_id'].iloc[0]!r} got another prompt under {rows['condition'].iloc[0]!r} than at "
            "baseline, so that is no repeat. Few-shot examples or options may have been drawn afresh, or the ids may "
            "be positions, for which see --id-field."
        )


def refuse_other_items(calls: pd.DataFrame) -> None:
    """By the hashes, which a table keeps too. Those of calls that were vouched for are empty."""
    if "target_hash" in calls and len(rows := _differing(calls, "target_hash")):
        raise _mispaired(rows, "has another target")
    if "document_hash" in calls:
        known = _beside_reference(calls, "document_hash")
        moved = known[(known["document_hash"] != known["reference"]) & known["document_hash"].isin(known["reference"])]
        # An edit can turn an item into its twin, but hardly many.
        shares = moved["condition"].value_counts() / known["condition"].value_counts()
        shares = shares.reindex(moved["condition"])
        is_common = moved.duplicated("condition", keep=False) & (shares.to_numpy() >= _MISPAIRED_SHARE)
        if len(rows := moved[is_common | (moved["family"] != PERTURBATION)]):
            raise _mispaired(rows, "has the text of another item")
    if "document_sketch" in calls:
        _refuse_other_texts(calls)


def _refuse_other_texts(calls: pd.DataFrame) -> None:
    """Edited texts match no hash, but are still more like their own baseline's than like any other."""
    known = _beside_reference(calls[calls["document_sketch"].str.fullmatch("[0-9a-f]{32}")], "document_sketch")
    candidates = known["reference"].unique()[:_MOST_CANDIDATES]
    edited = known[known["document_sketch"] != known["reference"]]
    for _, rows in edited.groupby("condition"):
        sample = rows[:_MOST_COMPARED]
        to_nearest = distances(sample["document_sketch"], candidates).min(axis=1)
        to_reference = distances(sample["document_sketch"], sample["reference"]).diagonal()
        moved = (to_nearest <= _NEAR) & (to_nearest + _MUCH_NEARER <= to_reference)
        if moved.sum() >= max(_MISPAIRED_SHARE * len(sample), 2):
            raise _mispaired(sample[moved], "reads like another item")


def refuse_unrelated_texts(calls: pd.DataFrame) -> None:
    """Where most texts of a condition are no more like their baseline's than like others, it is another benchmark."""
    known = _beside_reference(calls, "document_sketch")
    for _, rows in known[~known["has_own_target"]].groupby("condition"):
        bits_apart = distances(rows["document_sketch"][:_MOST_COMPARED], rows["reference"][:_MOST_COMPARED])
        if len(rows) > 2 and np.median(bits_apart.diagonal()) > max(_UNRELATED, np.median(bits_apart) - _BY_CHANCE):
            raise _mispaired(rows, "has an unrelated text")


def refuse_strangers(calls: pd.DataFrame, conditions: list[str]) -> None:
    """Each of these conditions must have an item in common with the baseline, once there is one."""
    examples = calls.drop_duplicates("condition").set_index("condition")["item_id"]
    baseline_ids = calls["item_id"][calls["condition"] == BASELINE]
    paired = calls["condition"][calls["item_id"].isin(baseline_ids)].unique()
    unpaired = [name for name in conditions if name not in paired]
    if BASELINE in examples and unpaired:
        first = unpaired[0]
        raise InputError(
            f"{first!r} has no item in common with the baseline: their ids look like {examples[first]!r} and "
            f"{examples[BASELINE]!r}. Give all logs of a condition at once, as for the baseline, or name the field "
            "that identifies an item with --id-field, such as doc_id."
        )


def _beside_reference(calls: pd.DataFrame, column: str) -> pd.DataFrame:
    """The calls that have this value, with that of their item's baseline, or failing that of its first call."""
    known = calls[calls[column] != ""].sort_values("family", key=lambda family: family != BASELINE, kind="stable")
    key = ["item_id", *calls.columns.intersection(ARMS)]
    return known.assign(reference=known.groupby(key)[column].transform("first"))


def _differing(calls: pd.DataFrame, column: str) -> pd.DataFrame:
    """A value may be several hashes, of which one has to agree."""
    known = _beside_reference(calls, column)
    unequal = known[known[column] != known["reference"]]
    pairs = unequal[[column, "reference"]].to_numpy()
    disagree = [set(hashes.split()).isdisjoint(reference.split()) for hashes, reference in pairs]
    return unequal[np.array(disagree, bool)]


def _mispaired(rows: pd.DataFrame, evidence: str) -> InputError:
    item, condition = rows[["item_id", "condition"]].iloc[0]
    more = f", as do {len(rows) - 1:,} more calls" if len(rows) > 1 else ""
    return InputError(f"Item {item!r} {evidence} under {condition!r}{more}, so the ids pair other items. {_ADVICE}")
