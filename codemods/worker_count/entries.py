"""Where an argument is spelt out: in the call, in a dict that it unpacks, or by a caller."""

import ast
from collections.abc import Iterator

from fixit_pickle.analysis.flow.calls import direct_argument
from fixit_pickle.analysis.flow.values import (
    Built,
    Invocation,
    Made,
    Passing,
    Value,
    invocation_of,
    origin,
)
from fixit_pickle.analysis.library.boundaries import Slot
from fixit_pickle.analysis.library.objects import MAPPINGS
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    assigned_expression,
    constant_key,
    method_call_on,
    parameters,
    parent,
)
from fixit_pickle.analysis.syntax.scopes import scope_of


def entries(project: Project, invocation: Invocation, slot: Slot) -> list[ast.expr]:
    """The expressions written after `keyword=` or `"keyword":` that a call may receive."""
    if direct := direct_argument(invocation, slot):
        return [direct.node] if direct.passing is Passing.PLAIN else []
    return list(dict.fromkeys(_Search(project, slot.keyword or "").in_call(invocation)))


class _Search:
    def __init__(self, project: Project, keyword: str) -> None:
        self.project = project
        self.keyword = keyword
        self.seen: set[ast.AST] = set()

    def in_call(self, invocation: Invocation) -> Iterator[ast.expr]:
        for argument in invocation.arguments:
            if argument.keyword == self.keyword:
                yield argument.node
            elif argument.passing is Passing.DOUBLE_STAR:
                yield from self._in_mapping(argument.node)

    def _in_mapping(self, node: ast.expr) -> Iterator[ast.expr]:
        for value in self.project.flow.values(node):
            made = origin(value)
            if made and made not in self.seen:
                self.seen.add(made)
                yield from self._given(value)
                yield from self._added(made)

    def _given(self, mapping: Value) -> Iterator[ast.expr]:
        if isinstance(mapping, Made) and mapping.name in MAPPINGS:
            yield from self._like_dict(mapping.invocation)
        elif isinstance(mapping, Built) and isinstance(mapping.node, ast.Dict):
            for key, value in zip(mapping.node.keys, mapping.node.values, strict=True):
                if key is None:
                    yield from self._in_mapping(value)
                elif constant_key(key) == self.keyword:
                    yield value
        elif isinstance(mapping, Built) and isinstance(mapping.node, ast.BinOp):
            yield from self._in_mapping(mapping.node.left)
            yield from self._in_mapping(mapping.node.right)
        elif isinstance(mapping, Built) and isinstance(mapping.node, ast.arg):
            function = scope_of(mapping.node)
            if all(each.arg != self.keyword for each in parameters(function.definition)):
                for invocation, _ in self.project.calls.invocations(function, None):
                    yield from self.in_call(invocation)

    def _like_dict(self, invocation: Invocation) -> Iterator[ast.expr]:
        if first := direct_argument(invocation, Slot(0, None)):
            yield from self._in_mapping(first.node)
        yield from self.in_call(invocation)

    def _added(self, made: ast.AST) -> Iterator[ast.expr]:
        for use in self.project.uses.of(made).in_repository():
            if use.inside:
                continue
            owner = parent(use.node)
            if isinstance(owner, ast.Subscript) and constant_key(owner.slice) == self.keyword:
                if isinstance(owner.ctx, ast.Store) and (value := assigned_expression(owner)):
                    yield value
            elif called := method_call_on(use.node):
                method, call = called
                if method == "update":
                    yield from self._like_dict(invocation_of(call))
                elif method == "setdefault" and len(call.args) == 2:
                    if constant_key(call.args[0]) == self.keyword:
                        yield call.args[1]
