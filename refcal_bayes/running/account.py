"""What became of the calls, and how they were made, for `calls.csv` and the methods."""

import logging
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

import pandas as pd

from refcal_bayes.errors import listed
from refcal_bayes.outcomes.table import BASELINE, kind_of_condition
from refcal_bayes.running.campaign import Campaign, Preview, estimated_tokens
from refcal_bayes.running.editor import Editor
from refcal_bayes.running.graders import Mark, Row
from refcal_bayes.running.log import Call, Log
from refcal_bayes.running.rounds import widest_headline

_TROUBLES = {
    "errors": "failed, and are missing. The same command tries them again",
    "truncated": "were cut off at the token limit, and are graded as they stand",
    "refusals": "were refused, and are graded as they stand",
    "empty": "had an empty reply",
    "timeouts": "had code that ran out of time, and are wrong",
    "ungraded": "could not be graded, and are missing. The same command grades them again",
}
_log = logging.getLogger("refcal_bayes")


def call_counts(log: Log, marked: Iterable[tuple[Row, Call, Mark]]) -> pd.DataFrame:
    def counts(call: Call, mark: Mark) -> tuple[object, ...]:
        entry = log.entries[call]
        reply, is_error = entry.reply, entry.reply.error is not None
        of_the_reply = is_error, reply.is_truncated, reply.is_refusal, entry.is_empty
        of_the_mark = mark.is_timeout, math.isnan(mark.value) and not is_error
        return call.model, call.condition, 1, *of_the_reply, *of_the_mark, reply.input_tokens, reply.output_tokens

    columns = ["model", "condition", "calls", *_TROUBLES, "input_tokens", "output_tokens"]
    table = pd.DataFrame((counts(call, mark) for _, call, mark in marked), columns=columns)
    return table.groupby(["model", "condition"]).sum().reset_index()


def warn_of_troubles(counts: pd.DataFrame) -> None:
    by_kind = counts.groupby(counts["condition"].map(kind_of_condition))
    for trouble, meaning in _TROUBLES.items():
        if total := counts[trouble].sum():
            sums = by_kind[[trouble, "calls"]].sum().query(f"{trouble} > 0")
            shares = ", ".join(f"{name} {count:,} of {calls:,}" for name, count, calls in sums.itertuples())
            _log.warning("%s calls %s: %s.", f"{total:,}", meaning, shares)


def warn_of_other_models(campaign: Campaign, log: Log) -> None:
    if others := {call.model: None for call in log.entries if call.model not in campaign.callers}:
        _log.warning("The log also has replies of %s. Name them again to have them in the results.", listed(others))


def warn_of_wide_intervals(campaign: Campaign, outcomes: pd.DataFrame) -> None:
    if campaign.width:
        widths = {model: widest_headline(rows, **campaign.layout(rows)) for model, rows in outcomes.groupby("model")}
        if short := [model for model, width in widths.items() if width > campaign.width]:
            _log.warning(
                "The items or the budget ran out before the intervals of %s were narrow enough.", listed(short)
            )


def how_collected(campaign: Campaign, items: Mapping[str, int]) -> str:
    settings = {caller.description for caller in campaign.callers.values()}
    by_model = "; ".join(f"{model} with {caller.description}" for model, caller in campaign.callers.items())
    text = (
        f"We called {f'with {settings.pop()}' if len(settings) == 1 else by_model}, in random order and with no seed. "
    )
    text += f"Replies were graded {campaign.grader.description}."
    counts = " and ".join(f"{count:,}" for count in dict.fromkeys(items.values()))
    if campaign.width:
        return (
            f"{text} Items were taken in random order and in rounds, until a model's bootstrap intervals of the main "
            f"effects were at most {100 * campaign.width:g} points wide or the items or the budget ran out, "
            f"which gave {counts} items."
        )
    return text + f" A budget of {campaign.budget or 0:,} calls allowed a random sample of {counts} items." * bool(
        campaign.budget
    )


def with_room_for_edits(preview: Preview, campaign: Campaign, editor: Editor) -> Preview:
    """Before the editor has written, the cost allows for every step of every track."""
    baselines = [row["prompt"] for row in campaign.rows if row["family"] == BASELINE]
    calls = editor.most_edits * len(baselines)
    tokens = editor.most_edits * estimated_tokens(baselines) * len(preview.calls)
    return replace(
        preview,
        calls={model: count + calls for model, count in preview.calls.items()},
        input_tokens=preview.input_tokens + tokens,
        editor_calls=editor.most_calls,
    )
