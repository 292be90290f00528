"""An item's baseline prompt, split around its stem."""

import ast
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Any

from refcal_bayes.choices import FIELDS as OPTION_FIELDS
from refcal_bayes.choices import find_options
from refcal_bayes.errors import InputError, listed
from refcal_bayes.prompts.chat import Chat, find_chat
from refcal_bayes.prompts.examples import without_examples
from refcal_bayes.prompts.formats import lettered
from refcal_bayes.prompts.published import PASSAGES, STEM_FIELDS, Item, field_named
from refcal_bayes.prompts.stem import Stem, parse_stem

_WITH_OPTIONS = "{stem}\n\n{options}\n\nAnswer with the letter of the correct option.\nAnswer:"
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
# A doctest with its output, or a line that shows an example or a constraint.
_EXAMPLE = re.compile(r"^ *>>>.*(\n *\S.*)*|^.*(\w\(|[=➞<>]|\\).*", re.MULTILINE)


@dataclass(frozen=True)
class Prompt:
    before: str
    stem: Stem
    after: str
    function: str = ""  # its name, if the prompt is code
    chat: Chat | None = None  # the messages around the text
    wrapper: tuple[str, str] = ("", "")  # the parts of `before` and `after` that a template put around code

    @property
    def text(self) -> str:
        return self.with_stem(self.stem.text)

    def with_stem(self, text: str) -> str:
        return self.before + text + self.after

    def unwrapped(self, text: str) -> str:
        return text.removeprefix(self.wrapper[0]).removesuffix(self.wrapper[1])

    def sent(self, text: str) -> object:
        return self.chat.with_text(text) if self.chat else text


@dataclass(frozen=True)
class PromptLayout:
    """How an item's fields make its prompt."""

    stem_field: str | None = None
    template: str | None = None
    strip_examples: bool = False
    leave_out: Sequence[str] = ()

    def stem_field_of(self, item: Item) -> str:
        if self.stem_field:
            return field_named(item, self.stem_field)
        return next((name for name in STEM_FIELDS if name in item), STEM_FIELDS[0])

    def template_of(self, item: Item) -> str:
        if self.template:
            return self.template
        shown = {name: value for name, value in item.items() if name not in self.leave_out and value}
        passages = [
            f"{{{name}}}\n\n"
            for name in PASSAGES
            if isinstance(shown.get(name), str) and name != self.stem_field_of(item)
        ]
        has_options = "options" in shown and set(OPTION_FIELDS).isdisjoint(self.leave_out)
        return "".join(passages) + (_WITH_OPTIONS if has_options else "{stem}")

    def accounted_for(self, item: Item) -> set[str]:
        """The fields that are the stem, are left out on purpose, or are placed by the user's template."""
        named = {field_named(item, name) for name in (*self.leave_out, *_PLACEHOLDER.findall(self.template or ""))}
        if not named.isdisjoint(OPTION_FIELDS):
            named.update(OPTION_FIELDS)
        return {self.stem_field_of(item), *named}


def split_prompt(item: Item, layout: PromptLayout, old_name: str = "") -> Prompt:
    """`old_name` is a function's name before it was masked, which stays as protected as it was."""
    if not (chat := find_chat(item)):
        return _split_text(item, layout, old_name)
    if layout.template:
        raise InputError("its prompt is a list of messages, which a --template cannot replace.")
    stem_field = layout.stem_field_of(item)
    in_the_message = item | {
        "prompt": chat.text,
        stem_field: chat.text if stem_field == chat.field else item.get(stem_field, chat.text),
    }
    return replace(_split_text(in_the_message, layout, old_name), chat=chat)


def _split_text(item: Item, layout: PromptLayout, old_name: str) -> Prompt:
    def stem_of(text: str, names: frozenset[str] | None = None) -> Stem:
        text = without_examples(text, names is not None) if layout.strip_examples else text
        if names is None:
            return parse_stem(text)
        return parse_stem(text, (match.span() for match in _EXAMPLE.finditer(text)), names | {old_name})

    stem_field = layout.stem_field_of(item)
    template = layout.template
    stem = item.get(stem_field)
    whole = item.get("prompt")
    has_only_a_prompt = isinstance(whole, str) and (stem is None or stem == whole)
    if has_only_a_prompt and (code := _around_docstring(item, stem_of)):
        around = _rendered(item, code.stem, template or "{stem}")
        before, after = around.before + code.before, code.after + around.after
        return replace(code, before=before, after=after, wrapper=(around.before, around.after))
    if not isinstance(stem, str) or not stem.strip():
        raise InputError(f"it has no text in {stem_field!r}. Name one of {listed(item)} with --stem-field.")
    if template is not None or not isinstance(whole, str):
        return _rendered(item, stem_of(stem), layout.template_of(item))
    if whole.count(stem) != 1:
        raise InputError(f"its prompt must contain its stem exactly once, and has it {whole.count(stem)} times.")
    before, _, after = whole.partition(stem)
    code = _around_docstring(item, stem_of)
    return Prompt(before, stem_of(stem), after, code.function if code else "")


def parsed(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except SyntaxError, ValueError:
        return None


def _rendered(item: Item, stem: Stem, template: str) -> Prompt:
    def fill(match: re.Match[str]) -> str:
        name = field_named(item, match[1])
        if name not in item:
            raise InputError(f"the template asks for {match[0]}, and it has only {listed(item)}.")
        value = item[name]
        if name in OPTION_FIELDS and (options := find_options({name: value})):
            return lettered(options.texts)
        if isinstance(value, list) and len(value) <= len(ascii_uppercase):
            return lettered(value)
        if isinstance(value, list | dict) or (name == "options" and not isinstance(value, str)):
            raise InputError(f"{name!r} must be text, or a list of at most 26 options.")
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
    name, docstring = strings[0]
    start, end = _span_inside_quotes(code, docstring)
    arguments = {node.arg for node in ast.walk(module) if isinstance(node, ast.arg)}
    names = frozenset({*arguments, *(function.name for function in functions), "True"})
    return Prompt(code[:start], stem_of(code[start:end], names), code[end:], name)


def _span_inside_quotes(code: str, literal: ast.expr) -> tuple[int, int]:
    """In characters, whereas the parser counts columns in bytes."""
    lines = code.encode().splitlines(keepends=True)

    def offset(line: int, column: int | None) -> int:
        return len((b"".join(lines[: line - 1]) + lines[line - 1][:column]).decode())

    start = offset(literal.lineno, literal.col_offset)
    end = offset(literal.end_lineno or 0, literal.end_col_offset)
    quote = code[end - 3 : end] if code[end - 3 : end] in ('"""', "'''") else code[end - 1]
    return code.index(quote, start) + len(quote), end - len(quote)
