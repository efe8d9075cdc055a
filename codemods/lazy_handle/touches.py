"""What a program does with a handle, wherever the handle goes."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fixit_pickle.analysis.flow.uses import Use
from fixit_pickle.analysis.flow.values import Class, Flow, Function, Instance, origin
from fixit_pickle.analysis.library.handles import PROTOCOLS
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    brief,
    call_of,
    call_taking,
    constant_key,
    is_none,
    parameters,
    parent,
)

TEST = "__bool__"
# Nothing that the handle would notice, such as `is None`.
INERT = "inert"
SET_ATTRIBUTE = "__setattr__"
PASSED = "passed to a library"
OTHER = "other"
_CONTAINER_METHODS = frozenset({"append", "add", "insert", "setdefault"})


class Touch(NamedTuple):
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


class Touches(NamedTuple):
    all: list[Touch]
    # False if the handle also goes where it could not be followed.
    is_complete: bool

    @property
    def certain(self) -> list[Touch]:
        """Any tensor has a `.data`: what is done to that says nothing about `self.data`."""
        return [touch for touch in self.all if touch.is_certain]


def calls_naming(project: Project, builtin: str, attribute: str) -> list[ast.Call]:
    """Each `getattr(x, "attribute")`, or the like of another builtin."""
    names = (n for m in project.mentioning(attribute) for n in m.index.names.get(builtin, ()))
    calls = (call for name in names if (call := call_of(name)))
    return [c for c in calls if len(c.args) > 1 and constant_key(c.args[1]) == attribute]


def touches_of(project: Project, made: ast.expr, attributes: Iterable[str] = ()) -> Touches:
    """`attributes` are the names under which `getattr` may find it."""
    found: dict[Touch, None] = {}
    starts: list[ast.AST] = [made]
    for name in attributes:
        lookups = calls_naming(project, "getattr", name)
        starts += [call for call in lookups if _holds(project.flow.values(call), made)]
    is_complete = True
    for start in starts:
        reach = project.uses.of(start)
        is_complete &= reach.is_complete
        for use in reach.uses:
            call = call_taking(use.node)
            if call and (onward := list(_handed_on(project, use, call, made))):
                starts += [each for each in onward if each not in starts]
            elif not use.inside:
                is_certain = _holds(project.flow.values(use.node), made)
                found[Touch(use.node, _action(project, use.node), is_certain)] = None
            elif call and not _only_looks_at_container(project, call):
                is_complete = False
    return Touches(list(found), is_complete)


def _handed_on(project: Project, use: Use, call: ast.Call, made: ast.expr) -> Iterator[ast.AST]:
    """Where it arrives through `partial(f, x)`, `Process(target=f, args=(x,))` or a dataclass."""
    for callee in project.flow.values(call.func):
        if isinstance(callee, Class) and use.node in call.args:
            index = call.args.index(use.node)
            for name in project.classes.fields(callee.scope)[index : index + 1]:
                yield from project.references.member_reads(callee.scope, name)
    for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
        for value in project.flow.values(argument):
            if isinstance(value, Function | Instance) and (found := project.calls.target_of(value)):
                for parameter in parameters(found[0].definition):
                    if _holds(project.flow.bound(parameter), made):
                        yield parameter


def _holds(flow: Flow, made: ast.expr) -> bool:
    return any(origin(value) is made for value in flow)


def _only_looks_at_container(project: Project, call: ast.Call) -> bool:
    if isinstance(call.func, ast.Attribute) and call.func.attr in _CONTAINER_METHODS:
        return True
    names = project.flow.names(call.func)
    return bool(names) and names <= {"builtins.len", "builtins.bool", "builtins.isinstance"}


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
    if isinstance(call.func, ast.Attribute) and call.func.attr in ("append", "add", "insert"):
        # The analysis follows it into the container.
        return INERT
    actions = {PROTOCOLS.get(name, PASSED) for name in project.flow.names(call.func)}
    return actions.pop() if len(actions) == 1 else PASSED
