"""The program that a reply gives for a coding item. It is only parsed here, and never run."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from textwrap import dedent, indent

from refcal_bayes.responses.prose import without_reasoning

_FENCE = re.compile(r"^[ \t]*(?:```|~~~).*\n?|```[ \t]*$|(?<=:) *```[\w+]*[ \t]*\n", re.MULTILINE)
_STATEMENT = re.compile(r"^(?:(?:async )?def |class |import |from \S+ import |@\w|\w+ = )", re.MULTILINE)
_MARGIN = re.compile(r"^[^\s#)\]}]", re.MULTILINE)  # where a top-level statement can begin
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_OF_TRIALS = frozenset({"print", "input", "__name__", "doctest", "unittest", "pytest"})
_LONGEST_REPLY = 100_000  # characters, which bounds the work
_INDENT = "    "

type Block = list[ast.stmt]


def solution(reply: str, prompt: str, name: str) -> str:
    """The reply may hold the whole function `name`, or only its body. `prompt` is the code that it continues."""
    pieces = _FENCE.split(without_reasoning(reply).replace("\r\n", "\n")[-_LONGEST_REPLY:])
    fenced, unfenced = pieces[1::2], pieces[::2]
    preamble = prompt.rstrip() + "\n"
    stub = _parsed(preamble) or _parsed(f"{preamble}{_INDENT}pass\n")
    for texts in (fenced, unfenced):
        blocks = [block for text in texts for block in _blocks(dedent(text))]
        if any(_defines(block, name) for block in blocks):
            return _source([*stub, *_needed(blocks, name)])
    completions = (_leading_code(preamble + body) for text in pieces for body in _bodies(text) if stub)
    fullest = max(completions, key=lambda block: _size(block, name), default=[])
    return _source(_without_trials(fullest, name) if _size(fullest, name) else stub)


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


def _blocks(text: str) -> Iterator[Block]:
    """The stretches of code in a text that may have prose between them."""
    while start := _STATEMENT.search(text):
        text = text[start.start() :]
        block = _leading_code(text)
        yield block
        text = "\n".join(text.split("\n")[block[-1].end_lineno if block else 1 :])


def _bodies(text: str) -> list[str]:
    """A body may come as it is, after a line of prose, with its first line stripped, or without any indentation."""
    indented = re.search(r"^[ \t]+\S", text, re.MULTILINE)
    flush = _source(_leading_code(text) if _MARGIN.match(text.lstrip("\n")) else _parsed(dedent(text)))
    bodies = [text[indented.start() :] if indented else "", _INDENT + text.lstrip(), indent(flush, _INDENT)]
    return [body + "\n" for body in bodies]


def _defines(block: Block, name: str) -> bool:
    """A reply may quote the prompt's empty function, before or after its own."""
    return any(_size([statement], name) or _assigns(statement, name) for statement in block)


def _size(block: Block, name: str) -> int:
    """The syntax nodes in the function's body, without those that do nothing."""
    functions = [node for node in block if isinstance(node, _DEFINITIONS) and node.name == name]
    return sum(len(list(ast.walk(line))) for function in functions for line in function.body if not _is_idle(line))


def _is_idle(statement: ast.stmt) -> bool:
    """Such as a docstring, or a line of prose that happens to parse."""
    if isinstance(statement, ast.Expr):
        return not isinstance(statement.value, ast.Call | ast.Yield | ast.YieldFrom | ast.Await)
    return isinstance(statement, ast.Pass) or (isinstance(statement, ast.AnnAssign) and statement.value is None)


def _needed(blocks: list[Block], name: str) -> Block:
    """All up to the function's last version, and the helpers after it."""
    last = max(at for at, block in enumerate(blocks) if _defines(block, name))
    statements = [statement for block in blocks[: last + 1] for statement in block]
    later = [statement for block in blocks[last + 1 :] for statement in block if isinstance(statement, _DEFINITIONS)]
    helpers = [helper for helper in later if helper.name != name and name not in _names(helper, ast.Load)]
    return _without_trials([*statements, *helpers], name)


def _without_trials(block: Block, name: str) -> Block:
    """The item's tests judge the function. A reply's own examples may be wrong, or wait for input."""
    of_trials = {name, *_OF_TRIALS}
    kept: Block = []
    for statement in block:
        uses_trials = not of_trials.isdisjoint(_names(statement, ast.Load))
        if isinstance(statement, _DEFINITIONS):
            of_trials |= {statement.name} if name in _names(statement, ast.Load) else set()
            kept.append(statement)
        elif (uses_trials and not _assigns(statement, name)) or isinstance(statement, ast.Assert):
            of_trials |= _names(statement, ast.Store)
        elif not (_is_idle(statement) or _imports_any(statement, of_trials)):
            kept.append(statement)
    return kept


def _names(statement: ast.stmt, use: type[ast.expr_context]) -> set[str]:
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, use)}


def _assigns(statement: ast.stmt, name: str) -> bool:
    return isinstance(statement, ast.Assign) and name in _names(statement, ast.Store)


def _imports_any(statement: ast.stmt, names: set[str]) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom) and all(
        (alias.asname or alias.name) in names for alias in statement.names
    )


def _source(statements: Iterable[ast.stmt]) -> str:
    """Imports from `__future__` must come first."""
    ordered = sorted(statements, key=lambda statement: getattr(statement, "module", "") != "__future__")
    try:
        return ast.unparse(ast.Module(ordered, []))
    except (RecursionError, ValueError):
        return ""
