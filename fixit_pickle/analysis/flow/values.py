"""What an expression may hold, and the steps by which it got there."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import NamedTuple

from ..syntax.scopes import Module, Scope, module_of
from .gaps import lose

MAX_VALUES = 128


class Passing(Enum):
    PLAIN = "x"
    STAR = "*x"
    DOUBLE_STAR = "**x"
    EACH = "one item of x at a time"
    OPAQUE = "supplied by a library"

    # Part of most cache keys, and Enum's own hash is written in Python.
    __hash__ = object.__hash__


class Argument(NamedTuple):
    node: ast.expr
    keyword: str | None = None
    passing: Passing = Passing.PLAIN

    @property
    def is_named(self) -> bool:
        return self.keyword is not None or self.passing is Passing.DOUBLE_STAR


class _Spelt(tuple[Argument, ...]):
    """A call's arguments as written. They are made once, and hashed with nearly every value."""

    __slots__ = ()
    __hash__ = object.__hash__


class Invocation(NamedTuple):
    """A call with its arguments, which a library may have rearranged, as Process does."""

    node: ast.expr
    arguments: tuple[Argument, ...]
    frame: Frame | None = None

    def after(self, bound: tuple[Argument, ...]) -> Invocation:
        """This call, made through a partial that has bound some arguments."""
        merged = sorted((*bound, *self.arguments), key=lambda argument: argument.is_named)
        return self._replace(arguments=tuple(merged))


class Frame:
    """One activation of a function. What is None is open: every caller counts.

    Frames are interned by `Calls.frame`, and so compare by identity.
    """

    __slots__ = ("closure", "depth", "invocation", "receiver", "scope")

    def __init__(
        self,
        scope: Scope,
        invocation: Invocation | None,
        receiver: Value | None,
        closure: Frame | None,
        depth: int,
    ) -> None:
        self.scope = scope
        self.invocation = invocation
        self.receiver = receiver
        self.closure = closure
        self.depth = depth


class RepoModule(NamedTuple):
    """A module of the repository, or a folder without `__init__.py`."""

    stem: str
    module: Module | None


class External(NamedTuple):
    """Something of a library's, by dotted name: `lmdb.open`, or `lmdb.open().begin`.

    A name that starts with `?` hangs off a value that the analysis lost track of.
    """

    name: str


class Function(NamedTuple):
    scope: Scope
    closure: Frame | None = None
    receiver: Value | None = None


class Class(NamedTuple):
    scope: Scope
    closure: Frame | None = None


class Instance(NamedTuple):
    """An object of a repository class. Without an invocation, any object of that very class."""

    cls: Class
    invocation: Invocation | None = None


class Made(NamedTuple):
    """The result of calling (or indexing, as `name.__getitem__`) something of a library's."""

    name: str
    invocation: Invocation

    @property
    def node(self) -> ast.expr:
        return self.invocation.node


class Built(NamedTuple):
    """The value of a literal, comprehension or operator, or of a `*args` or `**kwargs`."""

    node: ast.expr | ast.arg
    frame: Frame | None = None


class Generator(NamedTuple):
    """The result of calling a generator function."""

    frame: Frame
    node: ast.expr


class Super(NamedTuple):
    receiver: Value
    after: Scope


Value = RepoModule | External | Function | Class | Instance | Made | Built | Generator | Super
UNKNOWN = External("?")


class StepKind(Enum):
    ADDED = "put into a container that was made earlier"
    IMPORTED = "imported by a call"
    GUESSED = "one of all that a name known only at run time may give"
    SAVED = "written to a checkpoint"
    LEFT_TO_USERS = "only the package's users may pickle it"
    LOADER = "a loader starts its workers"


class Step(NamedTuple):
    node: ast.AST
    note: str
    earlier: Step | None = None
    kind: StepKind | None = None


Flow = dict[Value, Step | None]
"""Each possible value, with the last step of one route that it takes."""

NOTHING: Flow = {}
LOST: Flow = {UNKNOWN: None}


def merge(flows: Iterable[Flow]) -> Flow:
    """Give it a generator: it stops asking once there are too many values to be useful."""
    merged, owned = NOTHING, False
    for flow in flows:
        if not merged:
            merged = flow
        elif flow and flow is not merged:
            if not owned:
                merged, owned = dict(merged), True
            for value, step in flow.items():
                merged.setdefault(value, step)
            if len(merged) > MAX_VALUES:
                merged = _widened(merged)
            if len(merged) > MAX_VALUES:
                merged[UNKNOWN] = None
                lose(None, f"it may hold more than {MAX_VALUES} different values")
                break
    return merged


def _widened(flow: Flow) -> Flow:
    """Fewer values that cover the same: no calling contexts, and the unknown for literals."""
    found: Flow = {}
    for value, step in flow.items():
        is_literal = isinstance(value, Built) and isinstance(value.node, ast.Constant)
        found.setdefault(UNKNOWN if is_literal else without_context(value), step)
    return found


def via(flow: Flow, node: ast.AST, note: str, kind: StepKind | None = None) -> Flow:
    # Much quicker than the class's own constructor, which is written in Python.
    return {value: tuple.__new__(Step, (node, note, step, kind)) for value, step in flow.items()}


def route(step: Step | None) -> list[Step]:
    """The steps from the value's origin on."""
    steps = []
    while step:
        steps.append(step)
        step = step.earlier
    return steps[::-1]


def is_unknown(value: Value) -> bool:
    return (type(value) is External or type(value) is Made) and value.name.startswith("?")


def is_partial(value: Value) -> bool:
    return isinstance(value, Made) and value.name == "functools.partial"


def origin(value: Value) -> ast.AST | None:
    """The node that creates the value, whatever the frame."""
    if type(value) is Made or type(value) is Instance:
        return value.invocation.node if value.invocation else None
    if type(value) is Built or type(value) is Generator:
        return value.node
    return value.scope.node if type(value) is Function or type(value) is Class else None


def frame_of(value: Value) -> Frame | None:
    """The frame in which the value was created."""
    if type(value) is Made or type(value) is Instance:
        return value.invocation.frame if value.invocation else None
    if type(value) is Built or type(value) is Generator:
        return value.frame
    return value.closure if type(value) is Function or type(value) is Class else None


def files_shown(*shown: object) -> set[Module]:
    """The files of all the nodes in some values, calling contexts and steps."""
    found, seen, pending = set(), set(), list(shown)
    for part in pending:
        if not part or id(part) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, tuple):
            # A call's arguments as written lie in its own file.
            pending += () if type(part) is _Spelt else part
        elif isinstance(part, ast.AST):
            found.add(module_of(part))
        elif type(part) is Scope:
            found.add(part.module)
        elif type(part) is Frame:
            pending += (part.scope, part.invocation, part.receiver, part.closure)
        elif type(part) is Module:
            found.add(part)
    return found


def without_context(value: Value) -> Value:
    """The value that the same expression makes for any caller."""
    if type(value) is Instance:
        made = value.invocation
        if value.cls.closure or (made and made.frame):
            return Instance(Class(value.cls.scope), made and Invocation(*made[:2]))
    if type(value) is Made and value.invocation.frame:
        return Made(value.name, Invocation(*value.invocation[:2]))
    if isinstance(value, Function):
        return Function(value.scope, None, value.receiver and without_context(value.receiver))
    if isinstance(value, Class):
        return Class(value.scope)
    return Built(value.node) if isinstance(value, Built) else value


def may_be_same(first: Value, second: Value) -> bool:
    if isinstance(first, Instance) and isinstance(second, Instance):
        return first.cls.scope is second.cls.scope and (
            not first.invocation or not second.invocation or origin(first) is origin(second)
        )
    node = origin(first)
    return node is origin(second) if node else first == second and not is_unknown(first)


def constants(flow: Flow) -> Iterator[object]:
    for value in flow:
        if isinstance(value, Built) and isinstance(value.node, ast.Constant):
            yield value.node.value


def may_be_true(flow: Flow) -> bool:
    literals = list(constants(flow))
    return any(literals) or len(literals) < len(flow)


def arguments_of(call: ast.Call) -> tuple[Argument, ...]:
    positional = [
        Argument(a.value, None, Passing.STAR) if isinstance(a, ast.Starred) else Argument(a)
        for a in call.args
    ]
    named = [
        Argument(k.value, k.arg, Passing.PLAIN if k.arg else Passing.DOUBLE_STAR)
        for k in call.keywords
    ]
    return _Spelt((*positional, *named))


def invocation_of(call: ast.Call, frame: Frame | None = None) -> Invocation:
    known = vars(call)
    if "invocation" not in known:
        known["invocation"] = Invocation(call, arguments_of(call))
    free: Invocation = known["invocation"]
    return Invocation(call, free.arguments, frame) if frame else free
