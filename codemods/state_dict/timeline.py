"""Of some places in a program, which may run next after a point, or last before it?

The answer errs towards too many: a path that can't be ruled out counts.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from typing import NamedTuple

from fixit_pickle.analysis.flow.values import Frame
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    COMPREHENSIONS,
    LOOPS,
    ancestors,
    block_of,
    dotted,
    parent,
)
from fixit_pickle.analysis.syntax.scopes import Scope, inner_scope, scope_of

from .contexts import frame_for

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_TRIES = (ast.Try, ast.TryStar)
_MAYBE = (ast.IfExp, ast.BoolOp, ast.Match, *COMPREHENSIONS, *_TRIES)
_MAX_VISITS = 20_000


class Verdict(Enum):
    PASS = "not about this object, in this frame"
    NOTE = "counts, and the path goes on"
    STOP = "counts, and hides what lies beyond"


Judge = Callable[[ast.AST, Frame | None], Verdict]


class Met(NamedTuple):
    nodes: list[ast.AST]
    # Whether some path gets to the program's start or end without being stopped.
    is_open: bool


class Timeline:
    def __init__(self, project: Project, nodes: Iterable[ast.AST], judge: Judge) -> None:
        self.project, self.judge = project, judge
        self.events = dict.fromkeys(nodes)
        # Everything that holds an event, or a call that leads to one.
        self.relevant: set[ast.AST] = set()
        self.callees: dict[ast.AST, list[Scope]] = defaultdict(list)
        self.called_back: list[Scope] = []
        self.uncalled: list[Scope] = []
        pending = list(self.events)
        for node in pending:
            for each in (node, *ancestors(node)):
                if each in self.relevant:
                    break
                self.relevant.add(each)
                if isinstance(each, _FUNCTIONS):
                    pending += self._link(inner_scope(each))
                    break

    def _link(self, function: Scope) -> list[ast.AST]:
        sites = self.project.callers.of(function)
        if not sites:
            self.uncalled.append(function)
        for site in sites:
            self.callees[site.node].append(function)
        if any(site.is_indirect for site in sites):
            self.called_back.append(function)
        return [site.node for site in sites]

    def after(self, point: ast.AST, frame: Frame | None = None) -> Met:
        return _Walk(self, is_forward=True).run(point, frame)

    def before(self, point: ast.AST, frame: Frame | None = None) -> Met:
        return _Walk(self, is_forward=False).run(point, frame)


def noting(project: Project, noted: Iterable[ast.AST], stops: Iterable[ast.AST] = ()) -> Timeline:
    stopping = dict.fromkeys(stops)
    return Timeline(
        project,
        [*noted, *stopping],
        lambda node, _: Verdict.STOP if node in stopping else Verdict.NOTE,
    )


class _Walk:
    """Each `_through` method says whether every path was stopped."""

    def __init__(self, timeline: Timeline, is_forward: bool) -> None:
        self.timeline, self.is_forward = timeline, is_forward
        self.met: dict[ast.AST, None] = {}
        self.is_open = False
        self.entered: dict[tuple[Scope, Frame | None], bool] = {}
        self.left: set[ast.AST] = set()
        self.visits = 0

    def run(self, point: ast.AST, frame: Frame | None) -> Met:
        self._leave(point, frame)
        # Code that nothing here calls is a library's or an importer's to call.
        late = self.timeline.uncalled if self.is_open and self.is_forward else []
        for function in late:
            self._through_function(function, None)
        if self.visits > _MAX_VISITS:
            return Met(list(self.timeline.events), True)
        return Met(list(self.met), self.is_open)

    def _leave(self, node: ast.AST, frame: Frame | None) -> None:
        """Go on from just outside a node."""
        if node in self.left:
            return
        self.left.add(node)
        may_have_jumped = False
        while not isinstance(node, ast.Module):
            owner = parent(node)
            beyond = self._beyond(node, owner)
            if self._through_all(beyond, frame) and not may_have_jumped:
                return
            if self.is_forward:
                may_have_jumped |= any(_jumps(each) for each in beyond)
            if isinstance(owner, _FUNCTIONS):
                self._return_from(inner_scope(owner), frame)
                return
            if isinstance(owner, (*LOOPS, *_TRIES, *COMPREHENSIONS)):
                self._through(owner, frame)
            elif self.is_forward and self._at(owner, frame) and not may_have_jumped:
                return
            node = owner
        self.is_open = True

    def _beyond(self, node: ast.AST, owner: ast.AST) -> list[ast.AST]:
        """The rest of the owner's parts, in the direction of the walk."""
        parts: list[ast.AST]
        if isinstance(node, ast.stmt):
            parts = [*getattr(owner, "items", []), *block_of(node)]
            if isinstance(owner, ast.If):
                parts.insert(0, owner.test)
        elif isinstance(owner, (*_FUNCTIONS, *_TRIES, *LOOPS)):
            return []
        elif isinstance(owner, ast.If):
            return [owner] if self.is_forward else []
        else:
            parts = _in_order(owner)
        if node not in parts:
            return []
        index = parts.index(node)
        return parts[index + 1 :] if self.is_forward else parts[:index][::-1]

    def _return_from(self, function: Scope, frame: Frame | None) -> None:
        if frame and frame.scope is function and frame.invocation:
            self._leave_call(frame.invocation.node, frame.invocation.frame)
            return
        sites = self.timeline.project.callers.of(function)
        self.is_open |= not sites or any(site.is_indirect for site in sites)
        for site in sites:
            self._leave_call(site.node, None)

    def _leave_call(self, call: ast.AST, frame: Frame | None) -> None:
        """Its arguments run just before the function does."""
        if self.is_forward or not self._through_all(_in_order(call)[::-1], frame):
            self._leave(call, frame)

    def _through_all(self, nodes: Sequence[ast.AST], frame: Frame | None) -> bool:
        may_have_jumped = False
        for node in nodes:
            if self._through(node, frame) and not may_have_jumped:
                return True
            may_have_jumped |= self.is_forward and _jumps(node)
        return False

    def _through_block(self, block: Sequence[ast.AST], frame: Frame | None) -> bool:
        if self.is_forward:
            return self._through_all(block, frame)
        # Backwards, the block may be entered at any of its jumps.
        first = next((n for n, each in enumerate(block) if _jumps(each)), len(block))
        if first == len(block) - 1 and isinstance(block[first], ast.Return):
            first += 1
        self._through_all(block[first:][::-1], frame)
        for index in range(first, len(block)):
            if _jumps(block[index]):
                self._through_all(block[first : index + 1][::-1], frame)
        return self._through_all(block[:first][::-1], frame)

    def _through(self, node: ast.AST, frame: Frame | None) -> bool:
        self.visits += 1
        if node not in self.timeline.relevant or self.visits > _MAX_VISITS:
            return False
        if isinstance(node, _FUNCTIONS):
            return False
        if isinstance(node, ast.If):
            if self.is_forward and self._through(node.test, frame):
                return True
            branches = [self._through_block(block, frame) for block in (node.body, node.orelse)]
            return all(branches) or self._through(node.test, frame)
        if isinstance(node, LOOPS):
            self._through(node.test if isinstance(node, ast.While) else node.iter, frame)
            self._through_block(node.orelse, frame)
            return self._through_block(node.body, frame) and _runs_at_least_once(node)
        if isinstance(node, _TRIES):
            for block in (node.body, node.orelse, *(each.body for each in node.handlers)):
                self._through_block(block, frame)
                # An exception may leave the block after any statement.
                for statement in block if not self.is_forward else ():
                    self._through(statement, frame)
            return self._through_block(node.finalbody, frame)
        if isinstance(node, _MAYBE):
            for part in _in_order(node):
                self._through(part, frame)
            return False
        if self.is_forward:
            return self._through_block(_in_order(node), frame) or self._at(node, frame)
        return self._at(node, frame) or self._through_block(_in_order(node), frame)

    def _at(self, node: ast.AST, frame: Frame | None) -> bool:
        """The node's own event, and the functions that it calls."""
        timeline = self.timeline
        verdict = timeline.judge(node, frame) if node in timeline.events else Verdict.PASS
        if verdict is not Verdict.PASS:
            self.met[node] = None
        stopped = []
        for function in timeline.callees.get(node, ()):
            inner = None
            if isinstance(node, ast.Call):
                inner = frame_for(timeline.project, function, node, frame)
            is_sure = function not in timeline.called_back
            stopped.append(self._through_function(function, inner) and is_sure)
        return verdict is Verdict.STOP or (stopped == [True] and self._has_one_callee(node, frame))

    def _has_one_callee(self, node: ast.AST, frame: Frame | None) -> bool:
        if not isinstance(node, ast.Call):
            return False
        callees = self.timeline.project.flow.values(node.func, frame)
        return len({getattr(callee, "scope", None) for callee in callees} - {None}) == 1

    def _through_function(self, function: Scope, frame: Frame | None) -> bool:
        key = (function, frame)
        if key not in self.entered:
            self.entered[key] = False
            body = function.definition.body
            stopped = self._through_block(body if isinstance(body, list) else [body], frame)
            self.entered[key] = stopped and not function.yields
        return self.entered[key]


def _in_order(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.Assign):
        return [node.value, *node.targets]
    return list(ast.iter_child_nodes(node))


def _jumps(node: ast.AST) -> bool:
    """Whether a statement may skip the ones after it."""
    if not isinstance(node, ast.stmt) or isinstance(node, _FUNCTIONS):
        return False
    if isinstance(node, ast.Return | ast.Break | ast.Continue):
        return True
    if isinstance(node, LOOPS):
        return any(node in ancestors(each) for each in scope_of(node).returns)
    handlers = [each for handler in getattr(node, "handlers", []) for each in handler.body]
    return any(map(_jumps, [*getattr(node, "body", []), *getattr(node, "orelse", []), *handlers]))


def _runs_at_least_once(loop: ast.AST) -> bool:
    match loop:
        case ast.For(iter=ast.Tuple([ast.Constant(), *_]) | ast.List([ast.Constant(), *_])):
            return True
        case ast.For(iter=ast.Call(func, bounds)) if dotted(func) == "range":
            numbers = [b.value for b in bounds if isinstance(b, ast.Constant)]
            integers = [number for number in numbers if isinstance(number, int)]
            return 0 < len(integers) == len(bounds) < 3 and bool(range(*integers))
    return False
