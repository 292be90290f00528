"""The part of a reply's code that a function needs. Its examples and tests may be wrong, or wait for input."""

import ast

type Block = list[ast.stmt]

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_OF_TRIALS = frozenset({"print", "input", "__name__"})


def needed_by(name: str, block: Block) -> Block:
    """Imports come first, since a reply may add one as an afterthought."""
    candidates = [statement for statement in _last_versions(block) if not _is_trial(statement, name)]
    variables = {each for statement in candidates if _is_plain(statement) for each in _bound(statement)}
    needed, kept = {name}, set[ast.stmt]()
    while more := [each for each in candidates if each not in kept and _serves(each, needed, variables)]:
        kept.update(more)
        needed.update(*map(_used, more))
    ordered = [statement for statement in candidates if statement in kept]
    return sorted(ordered, key=lambda each: (not _is_future(each), not isinstance(each, _IMPORTS)))


def is_function(statement: ast.stmt, name: str) -> bool:
    return isinstance(statement, _FUNCTIONS) and statement.name == name


def body_size(function: ast.stmt) -> int:
    """Its syntax nodes, without those of lines that do nothing."""
    assert isinstance(function, _FUNCTIONS)
    return sum(len(list(ast.walk(line))) for line in function.body if not _is_idle(line))


def _last_versions(block: Block) -> Block:
    """Of each function. An empty one does not replace a real one."""
    functions = [statement for statement in block if isinstance(statement, _FUNCTIONS)]
    last = {function.name: function for function in sorted(functions, key=lambda each: body_size(each) > 0)}
    return [each for each in block if not isinstance(each, _FUNCTIONS) or last[each.name] is each]


def _is_trial(statement: ast.stmt, name: str) -> bool:
    if isinstance(statement, _IMPORTS):
        return name in _bound(statement)
    if isinstance(statement, _DEFINITIONS) or name in _bound(statement):
        return False
    return _is_idle(statement) or isinstance(statement, ast.Assert) or bool(_used(statement) & {name, *_OF_TRIALS})


def _serves(statement: ast.stmt, needed: set[str], variables: set[str]) -> bool:
    """It makes a needed name, may fill a needed variable, or changes how all code runs."""
    if _is_future(statement) or not _bound(statement).isdisjoint({*needed, "*"}):
        return True
    if isinstance(statement, ast.Expr) and getattr(getattr(statement.value, "func", None), "attr", "").startswith(
        "set"
    ):
        return _used(statement) == {"sys"}  # such as the limit on recursion
    is_new_variable = isinstance(statement, ast.Assign) and _bound(statement)
    return _is_plain(statement) and not is_new_variable and bool(_used(statement) & needed & variables)


def _is_plain(statement: ast.stmt) -> bool:
    return not isinstance(statement, (*_DEFINITIONS, *_IMPORTS))


def _is_future(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def _is_idle(statement: ast.stmt) -> bool:
    """Such as a docstring, or a line of prose that happens to parse."""
    if isinstance(statement, ast.Expr):
        return not isinstance(statement.value, ast.Call | ast.Yield | ast.YieldFrom | ast.Await)
    return isinstance(statement, ast.Pass) or (isinstance(statement, ast.AnnAssign) and statement.value is None)


def _bound(node: ast.AST) -> set[str]:
    """The names that it makes in the scope where it stands."""
    if isinstance(node, _DEFINITIONS):
        return {node.name}
    if isinstance(node, ast.alias):
        return {(node.asname or node.name).partition(".")[0]}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    if isinstance(node, ast.comprehension):
        return set()
    return set().union(*map(_bound, ast.iter_child_nodes(node)))


def _used(statement: ast.stmt) -> set[str]:
    """The names that it reads from outside."""
    nodes = list(ast.walk(statement))
    read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    if not isinstance(statement, _FUNCTIONS):
        return read
    shared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    in_defaults = {node.id for node in ast.walk(statement.args) if isinstance(node, ast.Name)}
    own = {argument.arg for argument in statement.args.args}.union(*map(_bound, statement.body))
    return (read - own) | shared | in_defaults
