"""Responses in, and the outcomes table out, with one column for each metric and no prompt or reply."""

import dataclasses
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from refcal_bayes.choices import structured
from refcal_bayes.errors import InputError, chosen, unknown_name
from refcal_bayes.extras import EMBEDDING_MODEL
from refcal_bayes.outcomes.cleaning import clean_labels
from refcal_bayes.outcomes.columns import SAVED_INDEX
from refcal_bayes.outcomes.layout import Layout
from refcal_bayes.outcomes.outcome import SIMILARITIES, UNBOUNDED
from refcal_bayes.outcomes.pairing import baseline_rows
from refcal_bayes.outcomes.reading import read_parts
from refcal_bayes.outcomes.table import EXTRACTED, GROUPING, columns_of, heading, is_of_prompts
from refcal_bayes.outcomes.values import UNREADABLE, as_text, says_something
from refcal_bayes.outcomes.values import numbers as as_numbers
from refcal_bayes.responses import extras, similarity
from refcal_bayes.responses.marking import Marking, marks
from refcal_bayes.responses.replies import is_blank, reply_text
from refcal_bayes.responses.saving import check_files, save_scores

type Metric = Callable[[str, Sequence[str]], list[float]]

DEFAULT_METRICS = ("bleu", "rouge_l", "jaccard")
MOST_CHARACTERS = 1_000_000  # in one response
_TEXTS = ("response", "reference")
_log = logging.getLogger("refcal_bayes")


def score(
    responses: pd.DataFrame | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    metrics: Sequence[str] | None = None,
    correct: str | None = None,
    lists: str | None = None,
    numbers: str | None = None,
    no_answer: str | None = None,
    embedding_model: str | None = None,
    columns: Mapping[str, str] | None = None,
    baseline: str | None = None,
    families: Mapping[str, str] | None = None,
    factors: Sequence[str] | None = None,
    replace: bool = False,
) -> pd.DataFrame:
    """Each response's similarity to its baseline's. With `correct`, also its grade against `reference`.

    The settings of the metrics are in the result's `attrs`, and with `out` in a JSON file beside the table.
    """
    names = chosen("metric", metrics or DEFAULT_METRICS, [*SIMILARITIES, *UNBOUNDED])
    marking = Marking(correct, lists, numbers, no_answer) if correct else None
    for option, is_idle, needs in (
        ("--lists, --numbers or --no-answer", (lists or numbers or no_answer) and not correct, "--correct"),
        ("--embedding-model", embedding_model and "embedding" not in names, "--metrics embedding"),
    ):
        if is_idle:
            raise InputError(f"{option} has no effect without {needs}.")
    if out is not None:
        check_files(Path(out), responses, replace)
    sources = {heading(name): heading(given) for name, given in (columns or {}).items()}
    layout = Layout(
        columns={name: given for name, given in sources.items() if name not in (*_TEXTS, "correct")},
        baseline=baseline,
        families=families,
        factors=factors,
    )
    table, source, texts = _calls(responses, layout, sources.get("response", "response"))
    if max(map(len, filter(None, texts)), default=0) > MOST_CHARACTERS:
        raise InputError(f"A response has more than {MOST_CHARACTERS:,} characters, which is the limit.")

    lead = baseline_rows(table, np.array([text is not None for text in texts]))
    if is_of_prompts(table):
        if metrics or not marking:
            raise InputError("Without a baseline there are no similarities to it. Pass --correct, and no --metrics.")
        names = []
    elif (lead < 0).all():
        raise InputError("No baseline call has a response, so there is nothing to compare the others with.")
    model = embedding_model or EMBEDDING_MODEL
    known: dict[str, Any] = {"bleu": similarity.bleu, "rouge_l": similarity.rouge_l, "jaccard": similarity.jaccard}
    known |= {"halstead": extras.halstead} | ({"embedding": extras.embedding(model)} if "embedding" in names else {})
    scores = {name: _scored(texts, lead, known[name], name in SIMILARITIES) for name in names}
    # The rows of `make-references` have the item's own field for it.
    usual = "answer" if "reference" not in source and {"answer", "prompt_hash"} <= set(source) else "reference"
    if marking:
        scores |= marks(table, source, texts, lead, _column(source, sources.get("reference", usual)), marking)
    _warn_of_gaps(texts, lead[: len(lead) * bool(names)])

    labels = _labels(table)
    # Clusters and groupings have been numbered. Where the user's own labels are numbers, those stay.
    renumbered = ["cluster", *(name.removeprefix(GROUPING) for name in columns_of(table, GROUPING))]
    taken = [*labels.columns.difference(renumbered), *sources.values(), *_TEXTS, "step", "error", usual]
    result = labels.assign(**(_own_numbers(source.drop(columns=taken, errors="ignore")) | scores))
    result.attrs["settings"] = _settings([name for name in scores if name != EXTRACTED], model, marking)
    if out is not None:
        save_scores(result, Path(out))
    return result


def _calls(
    responses: pd.DataFrame | str | PathLike[str], layout: Layout, column: str
) -> tuple[pd.DataFrame, pd.DataFrame, list[str | None]]:
    """The labels of the calls, and the given rows and their replies in the same order."""
    if not isinstance(responses, pd.DataFrame):
        parts = [part.astype(object) for _, part in read_parts(Path(responses), layout.source_of("item_id"))]
        responses = pd.concat(parts or [pd.DataFrame()])
    given = responses.rename(columns=heading)
    errors = given[_column(given, "error")] if "error" in given else [None] * len(given)
    replies = [
        None if _has_failed(error) or (text := reply_text(reply)) is None else similarity.plain(text)
        for reply, error in zip(given[_column(given, column)], errors, strict=True)
    ]
    labelled = given.drop(columns=[column, "correct", "reference", "prompt"], errors="ignore")
    filled_rows = np.flatnonzero(~given.map(is_blank).all(axis="columns"))
    table = clean_labels(labelled.iloc[filled_rows], dataclasses.replace(layout, features=[]))
    rows = filled_rows[table.index]
    return table.reset_index(drop=True), given.iloc[rows], [replies[row] for row in rows]


def _has_failed(error: object) -> bool:
    return not is_blank(error) and says_something(structured(error))


def _column(table: pd.DataFrame, name: str) -> str:
    if list(table.columns).count(name) != 1:
        problem = unknown_name("single column", name, table.columns)
        raise InputError(f"{problem} Name yours with --column response=NAME or reference=NAME.")
    return name


def _scored(texts: list[str | None], lead: np.ndarray, metric: Metric, is_similarity: bool) -> np.ndarray:
    """Identical texts score 1, even empty ones. An empty text scores 0 against any other."""
    scores = np.full(len(texts), np.nan)
    for first, rows in groupby(np.argsort(lead, kind="stable").tolist(), lead.tolist().__getitem__):
        if first < 0 or (baseline := texts[first]) is None:
            continue
        replies = {row: text for row in rows if (text := texts[row]) is not None}
        found = dict.fromkeys(replies.values(), 0.0) | {baseline: 1.0}
        open_ = [text for text in found if not is_similarity or (text != baseline and text and baseline)]
        found |= zip(open_, metric(baseline, open_) if open_ else (), strict=True)
        scores[list(replies)] = [found[text] for text in replies.values()]
    return scores


def _warn_of_gaps(texts: list[str | None], lead: np.ndarray) -> None:
    for count, message in (
        (texts.count(""), "responses are empty. They score 1 against an empty baseline, and 0 against any other"),
        (texts.count(None), "calls have an error or no response, and stay missing"),
        (int((lead < 0).sum()), "calls have no baseline response to compare with, and stay missing"),
    ):
        if count:
            _log.warning("%d of %d %s.", count, len(texts), message)


def _labels(table: pd.DataFrame) -> pd.DataFrame:
    said = [name for name, column in table.items() if (column.notna() & (column != "")).any()]
    return table[said].rename(columns=lambda name: name.rpartition(":")[2])


def _own_numbers(others: pd.DataFrame) -> dict[str, np.ndarray]:
    """The user's numeric columns stay, since they may be features or grades."""
    columns = {
        str(name): as_text(column) for name, column in others.items() if not re.fullmatch(SAVED_INDEX, str(name))
    }
    values = {name: as_numbers(pd.Series(column)) for name, column in columns.items()}
    return {
        name: numbers
        for name, numbers in values.items()
        if np.isfinite(numbers).any() and (numbers != UNREADABLE).all()
    }


def _settings(names: list[str], model: str, marking: Marking | None) -> dict[str, Any]:
    describe: dict[str, Callable[[], str]] = {
        "bleu": lambda: f"sacrebleu sentence BLEU over 100, {similarity.bleu_signature()}",
        "rouge_l": lambda: f"F1 of the longest common subsequence, unstemmed, by rapidfuzz {version('rapidfuzz')}",
        "jaccard": lambda: "over sets of tokens",
        "embedding": lambda: f"cosine, {Path(model).name}, sentence-transformers {version('sentence-transformers')}",
        "halstead": lambda: f"difficulty less the baseline's, radon {version('radon')}",
    }
    metrics = {name: describe[name]() if name in describe else str(marking) for name in names}
    return {"refcal-bayes": version("refcal-bayes"), "tokens": similarity.TOKENS, "metrics": metrics}
