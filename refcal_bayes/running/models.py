"""The callers of the models that a user names."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from refcal_bayes.errors import InputError
from refcal_bayes.running.callers import Caller, EndpointCaller, FunctionCaller
from refcal_bayes.running.endpoints import endpoints

type Function = Callable[[Any], object]
type Models = str | Function | Sequence[str | Function] | Mapping[str, Function] | None
type Settings = str | PathLike[str] | None


def callers_of(model: Models, options: Mapping[str, Any], settings: Settings) -> dict[str, Caller]:
    given = [model] if isinstance(model, str) or callable(model) else model or []
    named = given.items() if isinstance(given, Mapping) else [(getattr(each, "__name__", each), each) for each in given]
    if not all(isinstance(name, str) and name.strip() for name, _ in named) or len(dict(named)) < len(named):
        raise InputError("Each model needs a name of its own. For functions, pass a dict such as {'mine': function}.")
    functions = {str(name): each for name, each in named if callable(each)}
    names = [str(name) for name, _ in named if name not in functions]
    callers: dict[str, Caller] = {
        name: FunctionCaller(function, options.get("concurrency") or 1) for name, function in functions.items()
    }
    if names or (settings and not functions):
        found = endpoints(names, options, Path(settings) if settings else None)
        callers |= {name: EndpointCaller(endpoint) for name, endpoint in found.items()}
    if not callers:
        raise InputError("Name a model with --model, or a file of them with --settings.")
    return callers


def editor_caller(editor: str | Function, options: Mapping[str, Any], settings: Settings) -> tuple[str, Caller]:
    """It shares the tested models' endpoint, but not their decoding."""
    shared = {name: value for name, value in options.items() if name not in ("temperature", "max_tokens")}
    named = {getattr(editor, "__name__", "editor"): editor} if callable(editor) else editor
    return next(iter(callers_of(named, shared, settings).items()))
