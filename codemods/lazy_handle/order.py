"""Does one piece of code always run before another, in the same process?"""

import ast
from collections.abc import Collection

from fixit_pickle.analysis.flow.values import is_unknown
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    ancestors,
    block_of,
    contains,
    parent,
    start,
    statement_of,
)
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self, scope_of

_CONSTRUCTORS = ("__init__", "__post_init__")
_MAX_CALL_DEPTH = 3


def precedes(first: ast.AST, second: ast.AST) -> bool:
    """Whether every run of a function that gets to `second` has passed `first`."""
    if scope_of(first).function is not scope_of(second).function or start(first) > start(second):
        return False
    statement = statement_of(first)
    if contains(statement, second):
        return True
    block = block_of(_outside_with(statement))
    return any(each in block for each in ancestors(second))


def with_callers(project: Project, anchors: list[ast.expr]) -> list[ast.expr]:
    """The anchors, and the calls of the functions that always pass one."""
    functions = dict.fromkeys(scope_of(node) for node in anchors if _always_runs(node))
    sites = (site for function in functions for site in project.callers.of(function))
    return [*anchors, *(site.node for site in sites if not site.is_indirect)]


def follows(
    project: Project,
    node: ast.AST,
    anchors: list[ast.expr],
    classes: Collection[Scope] = (),
    depth: int = 0,
) -> bool:
    """Whether an anchor comes first, here or in every caller.

    The constructors of `classes` count as anchored: they run before the object is sent.
    """
    function = scope_of(node).function
    if any(precedes(anchor, node) for anchor in anchors):
        return True
    if not function or depth == _MAX_CALL_DEPTH:
        return False
    if function.name in _CONSTRUCTORS:
        return function.owner_class in classes
    callers = [] if _may_have_unseen_callers(project, function) else project.callers.of(function)
    return bool(callers) and all(
        not caller.is_indirect and follows(project, caller.node, anchors, classes, depth + 1)
        for caller in callers
    )


def _may_have_unseen_callers(project: Project, function: Scope) -> bool:
    if function.name.startswith("__") and function.name.endswith("__"):
        return True
    loads = project.references.attribute_loads(function.name) if function.owner_class else ()
    receivers = (load.value for load in loads if not method_of_self(load.value))
    return any(is_unknown(value) for each in receivers for value in project.flow.values(each))


def _always_runs(node: ast.AST) -> bool:
    function = scope_of(node)
    if not isinstance(function.node, ast.FunctionDef):
        return False
    return parent(_outside_with(statement_of(node))) is function.node


def _outside_with(statement: ast.stmt) -> ast.stmt:
    while isinstance(owner := parent(statement), ast.With):
        statement = owner
    return statement
