"""Which models to call, where, with what key and how they are to decode."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import msgspec

from refcal_bayes.errors import InputError, listed

OPENAI_URL, OPENAI_KEY = "https://api.openai.com/v1", "OPENAI_API_KEY"
_NOT_SETTINGS = {
    "seed": "a fixed seed would make the repeats identical, and erase the background",
    **dict.fromkeys(["n", "stream", "messages", "model"], "each call asks for one whole reply to its own prompt"),
}


class Endpoint(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One model's settings. What is None is left to the provider."""

    model: str = ""  # as the provider calls it, if not as the results do
    base_url: str = OPENAI_URL
    key_variable: str | None = None
    temperature: Annotated[float, msgspec.Meta(ge=0, le=10)] | None = None
    max_tokens: Annotated[int, msgspec.Meta(ge=1)] | None = None
    extra: dict[str, Any] = {}  # further fields of the request
    concurrency: Annotated[int, msgspec.Meta(ge=1, le=1024)] = 8
    timeout: Annotated[float, msgspec.Meta(gt=0)] = 600.0  # seconds
    retries: Annotated[int, msgspec.Meta(ge=0, le=20)] = 6

    def __post_init__(self) -> None:
        address = urlsplit(self.base_url)
        if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise ValueError("base_url must look like http://localhost:11434/v1")
        if address.username is not None or address.query or address.fragment:
            raise ValueError("base_url may hold no password or query. Put a key in a variable, and name that")
        if self.key_variable is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.key_variable):
            raise ValueError("key_variable is the name of an environment variable in capitals, and never the key")
        for name in self.extra.keys() & _NOT_SETTINGS:
            raise ValueError(f"`{name}` cannot be set, since {_NOT_SETTINGS[name]}")

    @property
    def is_openai(self) -> bool:
        return urlsplit(self.base_url)[:2] == urlsplit(OPENAI_URL)[:2]

    @property
    def decoding(self) -> dict[str, Any]:
        """OpenAI's reasoning models refuse `max_tokens`, and Ollama ignores the newer name."""
        limit = "max_completion_tokens" if self.is_openai else "max_tokens"
        given = {"temperature": self.temperature, limit: self.max_tokens}
        return {name: value for name, value in given.items() if value is not None} | self.extra

    def key(self) -> str | None:
        """OpenAI's key goes to OpenAI alone. Any other host gets only a key that was named for it."""
        if not (variable := self.key_variable or (OPENAI_KEY if self.is_openai else None)):
            return None
        if not (key := os.environ.get(variable, "").strip()):
            whose = OPENAI_KEY if variable == OPENAI_KEY else "that key_variable names"
            raise InputError(
                f"The variable {whose} is not set. For another provider or a local server, pass --base-url."
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError("The key has a line break or another character that no key has.")
        return key


def endpoints(names: list[str], options: Mapping[str, Any], settings: Path | None) -> dict[str, Endpoint]:
    """The named models, or else all of the file's. A model's own settings win over the options."""
    tables = _read(settings) if settings else {}
    if tables and (unknown := [name for name in names if name not in tables]) and not options.get("base_url"):
        raise InputError(f"{settings} has no model {listed(unknown)}. It has {listed(tables)}.")
    found = {}
    for name in names or tables:
        own, shared = tables.get(name, {}), {key: value for key, value in options.items() if value is not None}
        if "base_url" in own:  # a key that was named for one host must not follow a model to another
            shared.pop("key_variable", None)
        try:
            found[name] = msgspec.convert({"model": name} | shared | own, Endpoint)
        except msgspec.ValidationError as error:
            has_dot = any(isinstance(value, dict) for key, value in own.items() if key != "extra")
            hint = ' Put a name with a dot in quotes, as in [models."llama3.1"].' * has_dot
            raise InputError(f"The settings of {listed([name])}: {error}.{hint}") from None
    return found


def _read(path: Path) -> dict[str, dict[str, Any]]:
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
        if set(content) != {"models"}:
            raise ValueError("it must have a table [models.NAME] for each model, and nothing else")
        return msgspec.convert(content["models"], dict[str, dict[str, Any]])
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise InputError(f"Cannot read the settings in {path}: {error}.") from None
