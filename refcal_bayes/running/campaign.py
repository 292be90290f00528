"""A study's calls: what they would cost, making them in rounds, and the table of their outcomes."""

from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, groupby
from random import Random
from typing import Any

import pandas as pd

from refcal_bayes.errors import InputError, listed
from refcal_bayes.outcomes.table import PROMPT_FIELDS, arm_of, carried_fields
from refcal_bayes.outcomes.values import strings_in
from refcal_bayes.progress import Progress
from refcal_bayes.prompts.stem import shuffled
from refcal_bayes.running.callers import Caller
from refcal_bayes.running.calling import call_all, try_one
from refcal_bayes.running.graders import Grader, Mark, Row
from refcal_bayes.running.log import Call, Log
from refcal_bayes.running.rounds import FIRST_ROUND, next_round, widest_headline

_CHARACTERS_A_TOKEN = 4


@dataclass(frozen=True)
class Preview:
    """What a run has still to pay for. With a `width`, it may stop sooner."""

    calls: dict[str, int]  # by model
    logged: int  # replies that are there already
    input_tokens: int  # a rough estimate
    prompt: Any
    editor_calls: int = 0  # at most. Until they are made, `calls` allows for every edit that they might write


@dataclass(frozen=True, eq=False)
class Campaign:
    rows: Sequence[Row]  # of `make-references`
    callers: Mapping[str, Caller]
    grader: Grader
    benchmark: str
    width: float | None
    budget: int | None
    seed: int
    _graded: dict[tuple[Call, int], list[Mark]] = field(default_factory=dict, init=False)

    @cached_property
    def _clusters(self) -> list[list[list[Row]]]:
        """In random order, each with the rows of its items. A round takes whole ones."""
        clusters: dict[object, list[list[Row]]] = {}
        for name, of_item in groupby(self.rows, lambda row: row["item_id"]):
            rows = list(of_item)
            clusters.setdefault(str(rows[0].get("cluster") or "") or (name,), []).append(rows)
        return shuffled(list(clusters.values()), Random(self.seed))

    @cached_property
    def _items(self) -> list[list[Row]]:
        return [rows for cluster in self._clusters for rows in cluster]

    @cached_property
    def _stops(self) -> list[int]:
        """The numbers of items at which a round can end."""
        return [0, *accumulate(map(len, self._clusters))]

    @cached_property
    def _cost(self) -> list[int]:
        """The calls of one model on the first so many items."""
        return [0, *accumulate(map(len, self._items))]

    def preview(self, log: Log) -> Preview:
        self._refuse_other_log(log)
        most = self._affordable(dict.fromkeys(self.callers, len(self._items)), {})
        if not all(most.values()):
            raise InputError(f"A budget of {self.budget:,} calls does not cover one item for each model.")
        is_finished = self._is_finished(log)
        due = {model: {} if is_finished else self._unanswered(log, model, items) for model, items in most.items()}
        return Preview(
            calls={model: len(rows) for model, rows in due.items()},
            logged=sum(log.is_answered(call) for call in log.entries if call.model in self.callers),
            input_tokens=estimated_tokens(row["prompt"] for rows in due.values() for row in rows.values()),
            prompt=self.rows[0]["prompt"],
        )

    def carry_out(self, log: Log, progress: Progress) -> dict[str, int]:
        """Gives each model's number of items."""
        self._refuse_other_log(log)
        tried: set[Call] = set()
        for items in self._rounds(log):
            due = {model: self._unanswered(log, model, count, tried) for model, count in items.items()}
            for model in filter(due.get, due):
                self.callers[model].prepare()
            for model in filter(due.get, due):
                if not any(call.model == model and log.is_answered(call) for call in log.entries):
                    try_one(self.callers[model], log, due[model])
            for model, rows in due.items():
                # In random order, so that a provider's drift falls on all conditions alike.
                order = shuffled([call for call in rows if not log.is_answered(call)], Random(self.seed))
                call_all(self.callers[model], log, {call: rows[call] for call in order}, progress)
                tried.update(order)
        return items

    def outcomes(self, log: Log, items: Mapping[str, int]) -> pd.DataFrame:
        """It holds no prompt and no reply."""
        records = []
        for row, call, mark in self.marked(log, items):
            place = {"model": call.model, "benchmark": self.benchmark}
            labels = {name: row[name] for name in (*PROMPT_FIELDS, *carried_fields(row))}
            who = log.entries[call].reply.answered_by if call in log.entries else ""
            records.append(place | labels | {self.grader.column: mark.value, "answered_by": who})
        return pd.DataFrame(records)

    def marked(self, log: Log, items: Mapping[str, int]) -> Iterator[tuple[Row, Call, Mark]]:
        for model, count in items.items():
            for rows in self._items[:count]:
                calls = [_call(model, row) for row in rows]
                yield from zip(rows, calls, self._marks(log, rows, calls), strict=True)

    def prompts_of(self, items: Mapping[str, int]) -> list[Row]:
        """Those that any model was asked."""
        return [row for rows in self._items[: max(items.values())] for row in rows]

    def layout(self, outcomes: pd.DataFrame) -> dict[str, Any]:
        """How to read them. A user's grader may give scores."""
        is_graded = self.grader.column == "correct" and outcomes["correct"].between(0, 1, "neither").any()
        return {"outcome": self.grader.column} | ({"outcome_kind": "graded"} if is_graded else {})

    def _marks(self, log: Log, rows: list[Row], calls: list[Call]) -> list[Mark]:
        """Rounds grade the same items again and again, and a grader may itself pay for calls."""
        answered = sum(map(log.is_answered, calls))
        if (key := (calls[0], answered)) not in self._graded:
            self._graded[key] = self.grader.marks(rows, list(log.responses(calls)) if answered else [None] * len(rows))
        return self._graded[key]

    def _rounds(self, log: Log) -> Iterator[dict[str, int]]:
        """Each round's items for each model, which the caller asks before the next. The log alone decides them."""
        wanted = dict.fromkeys(self.callers, FIRST_ROUND if self.width else len(self._items))
        items: dict[str, int] = {}
        while (grown := self._affordable(wanted, items)) != items:
            yield (items := grown)
            for model, count in items.items() if self.width else ():
                outcomes = self.outcomes(log, {model: count})
                wanted[model] = next_round(count, widest_headline(outcomes, **self.layout(outcomes)), self.width or 0)

    def _is_finished(self, log: Log) -> bool:
        return not any(self._unanswered(log, *of_model) for items in self._rounds(log) for of_model in items.items())

    def _affordable(self, wanted: Mapping[str, int], already: Mapping[str, int]) -> dict[str, int]:
        """Under a budget, all models that want more stop at one number of items."""
        stops = self._stops
        whole = {model: stops[min(bisect_left(stops, count), len(stops) - 1)] for model, count in wanted.items()}

        def capped(most: int) -> dict[str, int]:
            return {model: max(min(count, most), already.get(model, 0)) for model, count in whole.items()}

        if self.budget is None:
            return whole
        within = bisect_right(
            stops, self.budget, key=lambda most: sum(self._cost[count] for count in capped(most).values())
        )
        return capped(stops[within - 1])

    def _unanswered(self, log: Log, model: str, items: int, tried: Container[Call] = ()) -> dict[Call, Row]:
        calls = ((_call(model, row), row) for rows in self._items[:items] for row in rows)
        return {call: row for call, row in calls if not log.is_answered(call) and call not in tried}

    def _refuse_other_log(self, log: Log) -> None:
        hashes = {_call("", row): row["prompt_hash"] for row in self.rows}
        for call, entry in log.entries.items():
            if call.model not in self.callers or entry.reply.error:
                continue
            if entry.settings != self.callers[call.model].fingerprint:
                change = f"{listed([call.model])} had another endpoint or decoding"
            elif hashes.get(call._replace(model=""), entry.prompt_hash) != entry.prompt_hash:
                change = f"item {listed([call.item_id])} had another prompt under {listed([call.condition])}"
            else:
                continue
            raise InputError(f"In {log.path}, {change}. Such replies cannot be mixed, so choose another --out.")


def estimated_tokens(prompts: Iterable[Any]) -> int:
    return sum(len(text) for prompt in prompts for text in strings_in(prompt)) // _CHARACTERS_A_TOKEN


def _call(model: str, row: Row) -> Call:
    return Call(model, row["item_id"], row["condition"], arm_of(row))
