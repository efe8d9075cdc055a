"""Whether one piece of code always runs before another, or may run after it, in one process."""

from __future__ import annotations

import ast
from collections.abc import Collection
from typing import TYPE_CHECKING

from ..flow.gaps import Cause
from ..flow.memo import Part
from ..syntax.nodes import (
    COMPREHENSIONS,
    LOOPS,
    ancestors,
    block_of,
    contains,
    parent,
    start,
    statement_of,
)
from ..syntax.scopes import Scope, module_of, scope_of

if TYPE_CHECKING:
    from .layer import BehaviourLayer

_CONSTRUCTORS = ("__init__", "__post_init__")
# Past it, an anchor is not known to come first.
_MAX_CALL_DEPTH = 4


def precedes(first: ast.AST, second: ast.AST) -> bool:
    """Whether every run of a function that gets to `second` has passed `first`."""
    if scope_of(first).function is not scope_of(second).function or start(first) > start(second):
        return False
    statement = statement_of(first)
    if contains(statement, second):
        return True
    block = block_of(_outside_with(statement))
    return any(each in block for each in (second, *ancestors(second)))


def runs_after(node: ast.AST, point: ast.AST) -> bool:
    """Whether it may run after a point of the same function, within one pass of any loop."""
    statement = statement_of(point)
    is_same_assignment = statement_of(node) is statement and not hasattr(statement, "body")
    if start(node) < start(point) and not is_same_assignment:
        return False
    inner: ast.AST = statement
    if any(contains(s, node) for a in ancestors(statement) for s in getattr(a, "finalbody", ())):
        return True
    for owner in ancestors(statement):
        if isinstance(inner, ast.stmt):
            block = block_of(inner)
            if any(contains(each, node) for each in block):
                return True
            if isinstance(block[-1], ast.Return | ast.Raise):
                return False
        if isinstance(owner, ast.If) and contains(owner, node):
            return False
        inner = owner
    return True


def shared_loops(node: ast.AST, point: ast.AST) -> list[ast.AST]:
    """The loops that repeat both, innermost first."""
    loops = (each for each in ancestors(point) if isinstance(each, (*LOOPS, *COMPREHENSIONS)))
    return [loop for loop in loops if contains(loop, node)]


class Order(Part):
    project: BehaviourLayer

    def with_callers(self, anchors: list[ast.expr]) -> list[ast.expr]:
        """The anchors, and the calls of the functions that always pass one."""
        functions = dict.fromkeys(scope_of(node) for node in anchors if _always_runs(node))
        sites = (
            s for function in functions for s in self.project.call_graph.callers(function).so_far
        )
        return [*anchors, *(site.node for site in sites if not site.is_indirect)]

    def always_after(
        self,
        node: ast.AST,
        anchors: Collection[ast.AST],
        classes: Collection[Scope] = (),
        entered: tuple[Scope, ...] = (),
    ) -> bool:
        """Whether an anchor is known to come first, here or in every caller.

        The constructors of `classes` count as anchored: they run before the object is sent.
        """
        function = scope_of(node).function
        if any(precedes(anchor, node) for anchor in anchors):
            return True
        if not function or function in entered or len(entered) > _MAX_CALL_DEPTH:
            return False
        if function.name in _CONSTRUCTORS:
            return function.owner_class in classes
        callers = self.project.call_graph.callers(function)
        return bool(callers.so_far and not callers.gap) and all(
            not site.is_indirect
            and self.always_after(site.node, anchors, classes, (*entered, function))
            for site in callers.so_far
        )

    def may_follow(self, node: ast.AST, point: ast.AST, made: ast.AST) -> bool:
        """Whether `node` may run after `point`, within the life of the object from `made`."""
        graph = self.project.call_graph
        points, pending = graph.leading_to(point), [node]
        for each in pending:
            function = scope_of(each).function
            if rivals := points.get(function or module_of(each)):
                if any(_is_after(each, rival, made) for rival in rivals):
                    return True
            elif not function:
                if module_of(each) is not module_of(made):
                    return True
            # The function that makes an object has returned before one elsewhere sees it.
            elif scope_of(made).function is not function:
                callers = graph.callers(function)
                sites, gap = callers.so_far, callers.gap
                is_open = gap and (function.name != "__init__" or gap.cause > Cause.OUTSIDE)
                if is_open or (not sites and function.owner_class):
                    return True
                if any(site.is_indirect for site in sites):
                    return True
                pending += [site.node for site in sites if site.node not in pending]
        return False


def _is_after(node: ast.AST, point: ast.AST, made: ast.AST) -> bool:
    if statement_of(node) is statement_of(point):
        # A call runs after its arguments.
        return isinstance(node, ast.Call) and node is not point and contains(node, point)
    # An object that is made inside the loop, or further down, is new on each turn.
    is_own = scope_of(made).function is scope_of(point).function or isinstance(node, ast.Subscript)
    return runs_after(node, point) or any(
        (is_own or start(node) > start(point)) and not contains(loop, made)
        for loop in shared_loops(node, point)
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
