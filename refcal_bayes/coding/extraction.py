"""The program that a reply gives for a coding item. It is only parsed here, and never run."""

import ast
import re
import warnings
from collections.abc import Iterator
from textwrap import dedent, indent

from refcal_bayes.coding.slicing import Block, body_size, is_function, needed_by
from refcal_bayes.responses.prose import without_reasoning

_FENCE = re.compile(
    r"^[ \t]*(?:```|~~~).*\n?|```[ \t]*$|(?<=:) *```[\w+]*[ \t]*\n|^(?:<pre>)?<code>|</code>(?:</pre>)?$", re.MULTILINE
)
_END_TOKEN = re.compile(r"(?:<\|\w+\|>|</s>)\s*\Z")
_MARGIN = re.compile(r"^[^\s#)\]}]", re.MULTILINE)  # where a top-level statement can begin
_LONGEST_REPLY = 50_000  # characters, which bounds the work
_INDENT = "    "


def solution(reply: str, prompt: str, name: str) -> str:
    """The reply may hold the whole function `name`, or only its body. `prompt` is the code that it continues."""
    try:
        return _source(_solution(reply, prompt, name))
    except RecursionError, ValueError:  # of absurdly deep expressions, or long numbers
        return ""


def _solution(reply: str, prompt: str, name: str) -> Block:
    text = without_reasoning(reply).replace("\r\n", "\n")[-_LONGEST_REPLY:]
    pieces = _FENCE.split(_END_TOKEN.sub("", text))
    fenced, unfenced = pieces[1::2], pieces[::2]
    stub = _stub(prompt)
    for texts in (fenced, unfenced):
        statements = [statement for text in texts for statement in _statements(dedent(text), name)]
        if any(_defines(statement, name) for statement in statements):
            return needed_by(name, [*stub, *statements])
    completions = [_completed(prompt, text, name) for text in (*unfenced, *fenced) if stub]
    best = max(
        reversed(completions), key=lambda block: (_gives_a_value(block, name), _size(block, name) > 0), default=[]
    )
    return needed_by(name, best) if _size(best, name) else stub


def preamble(prompt: str) -> str:
    """The prompt as code that runs, or nothing if it is prose."""
    return _source(_stub(prompt))


def _stub(prompt: str) -> Block:
    return _parsed(prompt) or _parsed(f"{prompt.rstrip()}\n{_INDENT}pass\n")


def _parsed(code: str) -> Block:
    try:
        return _parse(code)
    except SyntaxError:
        return []


def _parse(code: str) -> Block:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code).body
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError from error


def _leading_code(text: str) -> Block:
    """Up to the first statement that is not Python. A function with a syntax error goes whole, and is not mended."""
    while True:
        try:
            return _parse(text)
        except SyntaxError as error:
            through_the_error = "\n".join(text.split("\n")[: error.lineno or 1])
            text = text[: max((match.start() for match in _MARGIN.finditer(through_the_error)), default=0)]


def _statements(text: str, name: str) -> Iterator[ast.stmt]:
    """The code in a text that may have prose too. A version of the function that does not parse is still a version."""
    while start := _MARGIN.search(text):
        text = text[start.start() :]
        block = _leading_code(text)
        if not block and re.match(rf"def {re.escape(name)}\(.*\n+[ \t]+\S", text):
            yield from _parsed(f"def {name}(*arguments): return NotImplemented")
        yield from block
        text = "\n".join(text.split("\n")[block[-1].end_lineno if block else 1 :])


def _defines(statement: ast.stmt, name: str) -> bool:
    """A reply may quote the prompt's empty function, before or after its own."""
    if isinstance(statement, ast.Assign):
        return any(isinstance(target, ast.Name) and target.id == name for target in statement.targets)
    return is_function(statement, name) and body_size(statement) > 0


def _completed(prompt: str, text: str, name: str) -> Block:
    """A body may come as it is, after a line of prose, with its first line stripped, or without any indentation."""
    indented = re.search(r"^[ \t]+\S", text, re.MULTILINE)
    flush = _source(_leading_code(text) if _MARGIN.match(text.lstrip("\n")) else _parsed(dedent(text)))
    bodies = [text[indented.start() :] if indented else "", _INDENT + text.lstrip(), indent(flush, _INDENT)]
    readings = [_leading_code(f"{prompt.rstrip()}\n{body}\n") for body in bodies]
    return max(readings, key=lambda block: _size(block, name))


def _size(block: Block, name: str) -> int:
    return sum(body_size(statement) for statement in block if is_function(statement, name))


def _gives_a_value(block: Block, name: str) -> bool:
    """This tells a body from an example of the function's use."""
    nodes = (node for statement in block if is_function(statement, name) for node in ast.walk(statement))
    return any(isinstance(node, ast.Return | ast.Yield | ast.YieldFrom) for node in nodes)


def _source(statements: Block) -> str:
    return ast.unparse(ast.Module(statements, []))
