"""An item's baseline prompt, split around its stem."""

import ast
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from refcal_bayes.errors import InputError, listed
from refcal_bayes.prompts.examples import without_examples
from refcal_bayes.prompts.stem import Stem, parse_stem

DEFAULT_TEMPLATE = "{stem}\n\n{options}\n\nAnswer with the letter of the correct option.\nAnswer:"
ID_FIELDS = ("item_id", "id", "task_id")

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
# A doctest with its output, or a line that shows an example or a constraint.
_EXAMPLE = re.compile(r"^ *>>>.*(\n *\S.*)*|^.*(\w\(|[=➞<>]|\\).*", re.MULTILINE)


@dataclass(frozen=True)
class Prompt:
    before: str
    stem: Stem
    after: str
    function: str = ""  # its name, if the prompt is code

    def with_stem(self, text: str) -> str:
        return self.before + text + self.after


def item_id(item: Mapping[str, Any], field: str | None) -> str:
    fields = [field] if field else ID_FIELDS
    if found := next(filter(None, (str(item[name]).strip() for name in fields if item.get(name) is not None)), ""):
        return found
    raise InputError(f"it has no id in {listed(fields)}. Name one of {listed(item)} with --id-field.")


def split_prompt(
    item: Mapping[str, Any], stem_field: str, template: str | None, strip_examples: bool = False, old_name: str = ""
) -> Prompt:
    """`old_name` is a function's name before it was masked, which stays as protected as it was."""

    def stem_of(text: str, names: frozenset[str] | None = None) -> Stem:
        text = without_examples(text) if strip_examples else text
        if names is None:
            return parse_stem(text)
        return parse_stem(text, (match.span() for match in _EXAMPLE.finditer(text)), names | {old_name})

    stem, whole = item.get(stem_field), item.get("prompt")
    if (
        isinstance(whole, str)
        and template is None
        and (stem is None or stem == whole)
        and (code := _around_docstring(item, stem_of))
    ):
        return code
    if not isinstance(stem, str) or not stem.strip():
        raise InputError(f"it has no text in {stem_field!r}. Name one of {listed(item)} with --stem-field.")
    if template is not None or not isinstance(whole, str):
        return _rendered(item, stem_of(stem), template or (DEFAULT_TEMPLATE if item.get("options") else "{stem}"))
    if whole.count(stem) != 1:
        raise InputError(f"its prompt must contain its stem exactly once, and has it {whole.count(stem)} times.")
    before, _, after = whole.partition(stem)
    code = _around_docstring(item, stem_of)
    return Prompt(before, stem_of(stem), after, code.function if code else "")


def parsed(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError):
        return None


def _rendered(item: Mapping[str, Any], stem: Stem, template: str) -> Prompt:
    def fill(match: re.Match[str]) -> str:
        if match[1] not in item:
            raise InputError(f"the template asks for {match[0]}, and it has only {listed(item)}.")
        value = item[match[1]]
        if isinstance(value, list) and len(value) <= len(ascii_uppercase):
            return "\n".join(f"{label}. {option}" for label, option in zip(ascii_uppercase, value, strict=False))
        if isinstance(value, list | dict) or (match[1] == "options" and not isinstance(value, str)):
            raise InputError(f"{match[1]!r} must be text, or a list of at most 26 options.")
        return str(value)

    before, after = (_PLACEHOLDER.sub(fill, part) for part in template.split("{stem}"))
    return Prompt(before, stem, after)


def _around_docstring(item: Mapping[str, Any], stem_of: Callable[[str, frozenset[str]], Stem]) -> Prompt | None:
    """The stem of a coding item is the prose in the docstring of its entry point, or else of its last function."""
    code = item["prompt"]
    if "def " not in code or not (module := parsed(code)):
        return None
    functions = [node for node in ast.walk(module) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    strings = [
        (function.name, statement.value)
        for function in sorted(functions, key=lambda node: (node.name != item.get("entry_point"), -node.lineno))
        for statement in function.body
        if isinstance(statement, ast.Expr)
        and isinstance(statement.value, ast.Constant)
        and isinstance(statement.value.value, str)
    ]
    if not strings:
        return None
    lines, (name, node) = code.encode().splitlines(keepends=True), strings[0]
    start, end = (
        len((b"".join(lines[: line - 1]) + lines[line - 1][:column]).decode())
        for line, column in ((node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset))
    )
    quote = code[end - 3 : end] if code[end - 3 : end] in ('"""', "'''") else code[end - 1]
    start, end = code.index(quote, start) + len(quote), end - len(quote)
    names = {node.arg for node in ast.walk(module) if isinstance(node, ast.arg)} | {node.name for node in functions}
    return Prompt(code[:start], stem_of(code[start:end], frozenset({*names, "True"})), code[end:], name)
