"""A prompt that is a list of messages. The question is in the last of the user's."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from refcal_bayes.choices import structured
from refcal_bayes.errors import InputError

FIELDS = ("prompt", "messages")


@dataclass(frozen=True)
class Chat:
    messages: list[dict[str, Any]]
    field: str

    @property
    def text(self) -> str:
        holder, key = _question(self.messages)
        return str(holder[key])

    def with_text(self, text: str) -> list[dict[str, Any]]:
        messages = deepcopy(self.messages)
        holder, key = _question(messages)
        holder[key] = text
        return messages


def find_chat(item: Mapping[str, Any]) -> Chat | None:
    for field in FIELDS:
        value = structured(item.get(field))
        if isinstance(value, list) and value and all(isinstance(entry, dict) and "role" in entry for entry in value):
            # A reply that was begun for the model ends in mid-sentence.
            if value[-1]["role"] == "assistant" and not str(value[-1].get("content")).endswith((*":({[ \n", "is")):
                raise InputError(
                    f"its {field} end with the assistant's reply, which would give the answer away. Remove it."
                )
            return Chat(value, field)
        if isinstance(item.get(field), list | dict):
            raise InputError(f"its {field} must be text, or a list of messages with a `role` and `content`.")
    return None


def _question(messages: list[dict[str, Any]]) -> tuple[dict[str, Any], str]:
    last: dict[str, Any] = next((message for message in reversed(messages) if message["role"] == "user"), {})
    if isinstance(content := last.get("content"), str):
        return last, "content"
    parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []
    if texts := [part for part in parts if isinstance(part.get("text"), str)]:
        return texts[-1], "text"
    raise InputError("its messages have none of the user's with text in it.")
