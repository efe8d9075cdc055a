"""Does a read depend on where an earlier read left off? A new handle starts at the beginning."""

import ast

from fixit_pickle.analysis.library.handles import FILE, Handle
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.scopes import Scope, scope_of
from fixit_pickle.analysis.syntax import (
    ancestors,
    block_of,
    constant_key,
    contains,
    last_name,
    parent,
    start,
    statement_of,
)

from .touches import OTHER, PASSED, Touch

CONSTRUCTORS = ("__init__", "__post_init__")
_MAX_CALL_DEPTH = 3


def stray_read(
    project: Project, made: ast.expr, handle: Handle, touches: list[Touch]
) -> Touch | None:
    """A read that may run in a worker with no seek before it."""
    if not handle.advances:
        return None
    seeks = [t for t in touches if t.action in handle.seeks and _is_absolute(t, handle)]
    anchors = [made, *(touch.node for touch in seeks)]
    for function in {scope_of(touch.node) for touch in seeks if _always_runs(touch.node)}:
        anchors += [site.node for site in project.callers.of(function) if not site.is_indirect]
    for touch in touches:
        depends = touch.action in (*handle.advances, *handle.seeks, PASSED, OTHER)
        if depends and touch not in seeks and scope_of(touch.node).function:
            if not _is_anchored(project, touch.node, anchors, 0):
                return touch
    return None


def _is_absolute(seek: Touch, handle: Handle) -> bool:
    call = seek.call
    if not call or handle is not FILE:
        return bool(call)
    return all(
        constant_key(whence) in (0, 2) or last_name(whence) in ("SEEK_SET", "SEEK_END")
        for whence in (*call.args[1:], *(keyword.value for keyword in call.keywords))
    )


def _always_runs(node: ast.AST) -> bool:
    function = scope_of(node)
    if not isinstance(function.node, ast.FunctionDef):
        return False
    return parent(_outside_with(statement_of(node))) is function.node


def _outside_with(statement: ast.stmt) -> ast.stmt:
    while isinstance(owner := parent(statement), ast.With):
        statement = owner
    return statement


def _is_anchored(project: Project, node: ast.AST, anchors: list[ast.expr], depth: int) -> bool:
    function = scope_of(node).function
    if any(precedes(anchor, node) for anchor in anchors):
        return True
    if not function or depth == _MAX_CALL_DEPTH:
        return False
    if function.name in CONSTRUCTORS:
        return True
    callers = [] if _is_special(function) else project.callers.of(function)
    return bool(callers) and all(
        not caller.is_indirect and _is_anchored(project, caller.node, anchors, depth + 1)
        for caller in callers
    )


def _is_special(function: Scope) -> bool:
    return function.name.startswith("__") and function.name.endswith("__")


def precedes(first: ast.AST, second: ast.AST) -> bool:
    """Whether every run of a function that gets to `second` has passed `first`."""
    if scope_of(first).function is not scope_of(second).function or start(first) > start(second):
        return False
    statement = statement_of(first)
    if contains(statement, second):
        return True
    block = block_of(_outside_with(statement))
    return any(each in block for each in ancestors(second))
