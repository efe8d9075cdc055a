"""What a program does with a handle, wherever the handle goes."""

import ast
from typing import NamedTuple

from fixit_pickle.analysis.flow.gaps import Answer, watched
from fixit_pickle.analysis.flow.values import Flow, origin
from fixit_pickle.analysis.library.handles import PROTOCOLS
from fixit_pickle.analysis.library.values import ADD_ITEM
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.by_name import accesses_by_name
from fixit_pickle.analysis.syntax.nodes import (
    brief,
    call_of,
    call_taking,
    constant_key,
    dotted,
    is_none,
    parent,
)

TEST = "__bool__"
# Nothing that the handle would notice, such as `is None`.
INERT = "inert"
SET_ATTRIBUTE = "__setattr__"
PASSED = "passed to a library"
OTHER = "other"


class HandleUse(NamedTuple):
    node: ast.expr
    # The name of a member or special method, or one of the constants above.
    action: str
    # False if the object is of unknown type, and only an attribute's name leads here.
    is_certain: bool

    @property
    def call(self) -> ast.Call | None:
        """The method call, or the call that the handle is passed to."""
        owner = parent(self.node)
        return call_of(owner) if isinstance(owner, ast.Attribute) else call_taking(self.node)

    @property
    def code(self) -> str:
        """For a message."""
        use = self.result or parent(self.node)
        return brief(use if isinstance(use, ast.expr) else self.node)

    @property
    def result(self) -> ast.expr | None:
        owner = parent(self.node)
        return owner if isinstance(owner, ast.Subscript) else self.call


class HandleUses(NamedTuple):
    found: Answer[list[HandleUse]]

    @property
    def all(self) -> list[HandleUse]:
        return self.found.in_repository()

    @property
    def certain(self) -> list[HandleUse]:
        """Any tensor has a `.data`: what is done to that says nothing about `self.data`."""
        return [use for use in self.all if use.is_certain]


def calls_naming(project: Project, builtin: str, attribute: str) -> list[ast.expr]:
    """Each `getattr(x, "attribute")`, or the like of another builtin."""
    accesses = (each for m in project.mentioning(attribute) for each in accesses_by_name(m))
    found = (each for each in accesses if constant_key(each.key) == attribute)
    return [each.node for each in found if dotted(getattr(each.node, "func", each.node)) == builtin]


def uses_of(project: Project, made: ast.expr) -> HandleUses:
    def search() -> list[HandleUse]:
        return [
            HandleUse(node, _action(project, node), _holds(project.flow.values(node), made))
            for node in project.uses.of_itself(made).everywhere()
        ]

    return HandleUses(watched(search))


def _holds(flow: Flow, made: ast.expr) -> bool:
    return any(origin(value) is made for value in flow)


def _action(project: Project, node: ast.expr) -> str:
    owner = parent(node)
    match owner:
        case ast.Attribute(attr=name, ctx=ast.Load()):
            return name
        case ast.Attribute():
            return SET_ATTRIBUTE
        case ast.Subscript(value, ctx=context) if value is node:
            return "__getitem__" if isinstance(context, ast.Load) else "__setitem__"
        case ast.For() | ast.comprehension(iter=_) if getattr(owner, "iter", None) is node:
            return "__iter__"
        case ast.Call(func) if func is node:
            return "__call__"
        case ast.withitem():
            return "__enter__"
        case ast.Compare(left, [ast.In() | ast.NotIn()]) if left is not node:
            return "__contains__"
        case ast.Compare(left, [_], [right]) if is_none(left) or is_none(right):
            return INERT
        case ast.Expr():
            return INERT
        case ast.If() | ast.While() | ast.IfExp() | ast.Assert() | ast.UnaryOp(op=ast.Not()):
            return TEST
    call = call_taking(node)
    if not call:
        return OTHER
    if isinstance(call.func, ast.Attribute) and call.func.attr in ADD_ITEM:
        # The analysis follows it into the container.
        return INERT
    actions = {PROTOCOLS.get(name, PASSED) for name in project.flow.names(call.func)}
    return actions.pop() if len(actions) == 1 else PASSED
