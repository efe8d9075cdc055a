"""Which attributes a class leaves out of its pickle."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, NamedTuple

from ..flow.values import Instance, is_unknown
from ..syntax.nodes import constant_key, last_name, parent
from ..syntax.scopes import Scope, method_of_self

if TYPE_CHECKING:
    from ..flow.classes import Classes
    from ..flow.layer import FlowLayer


class State(NamedTuple):
    """`names` are the attributes left out or, if `is_allow_list`, the only ones kept."""

    names: frozenset[str] = frozenset()
    is_allow_list: bool = False

    def keeps(self, name: str) -> bool:
        return (name in self.names) == self.is_allow_list


_KEEPS_NOTHING = State(is_allow_list=True)


def pickled_state(classes: Classes, cls: Scope) -> State:
    """Code that is too clever to read is trusted: it was written with pickling in mind."""
    if classes.lookup(cls, "__reduce__") or classes.lookup(cls, "__reduce_ex__"):
        return _KEEPS_NOTHING
    dropped: set[str] = set()
    for each in classes.mro(cls):
        method = classes.method(each, "__getstate__") if "__getstate__" in each.bindings else None
        if not method:
            continue
        nodes = list(ast.walk(method.node))
        spelt = {last_name(node) for node in nodes}
        if not spelt & {"__dict__", "vars", "__getstate__"}:
            kept = {n.attr for n in nodes if isinstance(n, ast.Attribute) and _is_state_item(n)}
            return State(frozenset(kept - dropped), True)
        if _picks_keys_at_run_time(nodes):
            return _KEEPS_NOTHING
        dropped |= _named_attributes(nodes)
        if "__getstate__" not in spelt:
            break
    return State(frozenset(dropped))


def may_be_copied(project: FlowLayer, family: list[Scope], functions: tuple[str, ...]) -> bool:
    """By one of these functions of `copy`, which go through `__getstate__` too."""
    return any(
        is_unknown(value) or (isinstance(value, Instance) and value.cls.scope in family)
        for function in functions
        for invocation in project.callers.of_library(f"copy.{function}")
        for _, flow in project.calls.all_arguments(invocation)
        for value in flow
    )


def _is_state_item(node: ast.Attribute) -> bool:
    return bool(method_of_self(node.value)) and isinstance(parent(node), ast.Dict | ast.Tuple)


def _picks_keys_at_run_time(nodes: list[ast.AST]) -> bool:
    for node in nodes:
        if isinstance(node, ast.For | ast.comprehension):
            listed = isinstance(node.iter, ast.Tuple | ast.List | ast.Set)
            tests = getattr(node, "ifs", None) or [None]
            if not listed and not all(_compares_with_literal(test) for test in tests):
                return True
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            # A helper method may drop anything.
            if method_of_self(node.func.value):
                return True
    return False


def _compares_with_literal(test: ast.expr | None) -> bool:
    literals = (ast.Constant, ast.Tuple, ast.List, ast.Set)
    return isinstance(test, ast.Compare) and isinstance(test.comparators[0], literals)


def _named_attributes(nodes: list[ast.AST]) -> set[str]:
    names = {key for node in nodes if isinstance(key := constant_key(node), str)}
    names |= {node.arg for node in nodes if isinstance(node, ast.keyword) and node.arg}
    return names | {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load)
    }
