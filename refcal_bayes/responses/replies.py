"""The text of a reply, from a string or from the objects in which chat interfaces return it."""

import json
import re

import numpy as np
import pandas as pd

from refcal_bayes.choices import structured
from refcal_bayes.errors import InputError

_SAVED_MESSAGE = re.compile(r"""[\[{].*["']role["']: ?["']assistant["']""", re.DOTALL)
_OF_A_REPLY = ("choices", "message", "content", "parts", "output_text", "text", "completion", "refusal")


def is_missing(value: object) -> bool:
    return value is None or value is pd.NA or (isinstance(value, float) and np.isnan(value))


def is_blank(value: object) -> bool:
    return is_missing(value) or (isinstance(value, str) and not value.strip())


def reply_text(value: object) -> str | None:
    """None for a call that gave none. A string is the reply itself, unless it is a message that CSV saved as text."""
    if is_missing(value):
        return None
    value = structured(value) if not isinstance(value, str) or _SAVED_MESSAGE.match(value) else value
    if isinstance(value, dict):
        return _of_an_object(value)
    if not isinstance(value, list):
        return str(value)
    if all(isinstance(message, dict) and "role" in message for message in value):
        return next((reply_text(message) for message in reversed(value) if message["role"] == "assistant"), None)
    if all(isinstance(part, dict) and part.keys() & {"type", "text"} for part in value):
        # Reasoning and tool calls are not the reply.
        spoken = (part for part in value if part.get("type") != "reasoning" and not part.get("thought"))
        return "".join(part.get("text") or part.get("refusal") or "" for part in spoken)
    if len(value) > 1:
        raise InputError("A response is a list of several replies. Give each a row of its own, numbered in `run`.")
    return reply_text(value[0])


def _of_an_object(value: dict[str, object]) -> str | None:
    if value.get("error"):
        return None
    if not value.keys() & {*_OF_A_REPLY, "role"}:
        return json.dumps(value, ensure_ascii=False, default=str)  # structured output
    return next((reply_text(value[name]) for name in _OF_A_REPLY if value.get(name) not in (None, [])), "")
