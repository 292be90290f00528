"""The features of an edit that need a tokenizer or a pretrained model."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from refcal_bayes.errors import InputError, chosen, encodable
from refcal_bayes.extras import EMBEDDING_MODEL, Embedder
from refcal_bayes.outcomes.table import BASELINE, EMBEDDING_FEATURES, SHIFT_FEATURES, TOKEN_FEATURES, kind_of_condition
from refcal_bayes.outcomes.values import strings_in
from refcal_bayes.prompts import semantic_shift
from refcal_bayes.prompts.tokenizing import Tokenizer

EMBEDDING, SHIFT = DISTANCES = ("embedding", "semantic_shift")
_log = logging.getLogger("refcal_bayes")

type Row = Mapping[str, Any]


class ModelFeatures:
    """The models are loaded as it is made, so that a wrong name stops a run before any call."""

    def __init__(self, tokenizer: str | None, distances: Sequence[str] | None, embedding_model: str | None) -> None:
        self._distances = chosen("distance", distances, DISTANCES) if distances else []
        if embedding_model and not self._distances:
            raise InputError("--embedding-model has no effect without --distances.")
        self._tokenizer = Tokenizer(str(tokenizer)) if tokenizer else None
        self.names = [*TOKEN_FEATURES] if tokenizer else []
        if self._distances:
            self._vector = lru_cache(4096)(Embedder(embedding_model or EMBEDDING_MODEL).vector)
        if EMBEDDING in self._distances:
            self.names += EMBEDDING_FEATURES
        if SHIFT in self._distances:
            self._scorers = semantic_shift.load_bertscore(), semantic_shift.load_entailment()
            self.names += SHIFT_FEATURES

    def added_to(self, rows: Iterable[Row]) -> Iterator[dict[str, Any]]:
        for row, before, after in _with_baselines(rows):
            values = self._values(before, after) if row["applied"] else [0] * len(self.names)
            yield {**row, **dict(zip(self.names, values, strict=True))}

    def warn_of_erased_edits(self, rows: Iterable[Row]) -> None:
        edited, erased = Counter[str](), Counter[str]()
        for row, before, after in _with_baselines(rows) if self.names else ():
            if self._tokenizer and row["applied"]:
                edited[kind := kind_of_condition(row["condition"])] += 1
                erased[kind] += self._tokenizer.erases(before, after)
        if shares := [f"{kind} {count:,} of {edited[kind]:,}" for kind, count in erased.items() if count]:
            _log.warning(
                "The tokenizer erases some edits, so a model that uses it reads the baseline again: %s. "
                "A format that is erased is only a repeat, and makes the background look smaller.",
                ", ".join(shares),
            )

    def _values(self, before: str, after: str) -> list[float]:
        values: list[float] = [*self._tokenizer.features(before, after)] if self._tokenizer else []
        if EMBEDDING in self._distances:
            values.append(max(1 - float(self._vector(before) @ self._vector(after)), 0))
        if SHIFT in self._distances:
            values += semantic_shift.semantic_shift(before, after, self._vector, *self._scorers)
        return [round(value, 5) for value in values]


def _with_baselines(rows: Iterable[Row]) -> Iterator[tuple[Row, str, str]]:
    """Each row, the text of the last baseline before it, and its own text."""
    baseline = None
    for row in rows:
        if row["family"] == BASELINE:
            baseline = _text(row["prompt"])
        if baseline is None:
            raise InputError("With --templates no prompt is the baseline, so there are no features of edits.")
        yield row, baseline, _text(row["prompt"])


def _text(prompt: Any) -> str:
    contents = [message.get("content") for message in prompt] if isinstance(prompt, list) else str(prompt)
    return encodable("\n".join(strings_in(contents)))
