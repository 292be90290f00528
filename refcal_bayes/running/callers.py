"""One call to a model, through the `openai` client or a plain function."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import msgspec

from refcal_bayes.files import text_hash
from refcal_bayes.responses.replies import reply_text
from refcal_bayes.running.endpoints import Endpoint

_LONGEST_ERROR = 500
_PLAIN_HEADERS = ("accept", "content-type", "user-agent")
_HIDDEN = "[key]"


class Reply(msgspec.Struct, frozen=True, omit_defaults=True):
    """It has a `response` or an `error`."""

    response: str | None = None
    error: str | None = None
    is_truncated: bool = False
    is_refusal: bool = False
    answered_by: str = ""
    input_tokens: int = 0
    output_tokens: int = 0


class Caller(Protocol):
    @property
    def concurrency(self) -> int: ...

    @property
    def fingerprint(self) -> str:
        """Of all that shapes a reply, besides the prompt."""

    @property
    def description(self) -> str: ...

    def prepare(self) -> None:
        """Raises InputError if no call could succeed."""

    def ask(self, prompt: Any) -> Reply: ...


class _Message(msgspec.Struct):
    content: Any = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice] | None = None
    error: Any = None
    model: str | None = None
    usage: _Usage | None = None


@dataclass(frozen=True, eq=False)
class EndpointCaller:
    endpoint: Endpoint

    @property
    def concurrency(self) -> int:
        return self.endpoint.concurrency

    @property
    def fingerprint(self) -> str:
        endpoint = self.endpoint
        parts = [endpoint.model, endpoint.base_url.rstrip("/"), endpoint.decoding]
        return text_hash(json.dumps(parts, sort_keys=True, default=str))

    @property
    def description(self) -> str:
        """For the methods, so it leaves out the further fields, which may be private."""
        endpoint = self.endpoint
        temperature = (
            "the default temperature" if endpoint.temperature is None else f"temperature {endpoint.temperature:g}"
        )
        return temperature + f" and at most {endpoint.max_tokens} tokens" * bool(endpoint.max_tokens)

    @cached_property
    def _client(self) -> Any:
        """It backs off on rate limits and outages by itself."""
        import openai

        endpoint = self.endpoint
        key = endpoint.key() or "none"
        return openai.OpenAI(
            api_key=key, base_url=endpoint.base_url, timeout=endpoint.timeout, max_retries=endpoint.retries
        )

    @cached_property
    def _headers(self) -> dict[str, object]:
        """The client takes an organisation and further headers from the environment. Those are meant for OpenAI."""
        import openai

        if self.endpoint.is_openai:
            return {}
        private = [name for name in self._client.default_headers if name.casefold() not in _PLAIN_HEADERS]
        return dict.fromkeys(private, openai.omit) | {"Authorization": f"Bearer {self._client.api_key}"}

    def prepare(self) -> None:
        _ = self._client, self._headers

    def ask(self, prompt: Any) -> Reply:
        import openai

        messages = prompt if isinstance(prompt, list) else [{"role": "user", "content": prompt}]
        body = {"model": self.endpoint.model, "messages": messages} | self.endpoint.decoding
        try:
            sent = self._client.post("/chat/completions", body=body, cast_to=bytes, options={"headers": self._headers})
            return self._read(msgspec.convert(json.loads(sent), _Completion))  # it takes half of a character
        except (openai.OpenAIError, msgspec.MsgspecError, ValueError, RecursionError) as error:
            return Reply(error=self._hidden(f"{type(error).__name__}: {error}")[:_LONGEST_ERROR])

    def _read(self, completion: _Completion) -> Reply:
        if not completion.choices or completion.choices[0].finish_reason == "error":
            raise ValueError(completion.error or "the server sent no reply")
        choice, usage = completion.choices[0], completion.usage or _Usage()
        return Reply(
            response=self._hidden(reply_text(choice.message.content) or choice.message.refusal or ""),
            is_truncated=choice.finish_reason == "length",
            is_refusal=bool(choice.message.refusal) or choice.finish_reason == "content_filter",
            answered_by=self._hidden(completion.model or ""),
            input_tokens=usage.prompt_tokens or 0,
            output_tokens=usage.completion_tokens or 0,
        )

    def _hidden(self, text: str) -> str:
        """Some servers echo the key. A dummy such as "ollama" or "none" is no secret, and may be part of an answer."""
        key = self.endpoint.key() or ""
        return text.replace(key, _HIDDEN) if len(key) >= 8 else text


@dataclass(frozen=True, eq=False)
class FunctionCaller:
    function: Callable[[Any], object]
    concurrency: int = 1

    fingerprint = "function"
    description = "a function of our own"

    def prepare(self) -> None:
        pass

    def ask(self, prompt: Any) -> Reply:
        try:
            text = reply_text(self.function(prompt))
        except Exception as error:  # the user's own
            return Reply(error=f"{type(error).__name__}: {error}"[:_LONGEST_ERROR])
        return Reply(error="The function returned no text.") if text is None else Reply(response=text)
