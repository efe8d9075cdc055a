"""Where does this value end up? Forward value flow, the mirror of `flow`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from ..library.boundaries import Boundary
from ..library.objects import ITERATORS, MAPPINGS, RETURNS_ARGUMENT, RETURNS_RECEIVER, SEQUENCES
from ..syntax.nodes import (
    Key,
    call_of,
    call_taking,
    constant_key,
    defaults,
    keys_match,
    parent,
    positional_parameters,
)
from ..syntax.reaching import bindings_of
from ..syntax.scopes import Scope, inner_scope, method_of_self, scope_of
from ..syntax.spellings import RETURN_SELF
from .calls import direct_argument
from .memo import Part, query
from .values import Class, External, Frame, Value, invocation_of

_MAX_STATES = 600
_MAX_NESTING = 3
_MAX_CALLERS = 3
_SEARCH_STEPS = 800
Path = tuple[Key, ...]


class Use(NamedTuple):
    """An expression whose parent does more with the value than hand it on."""

    node: ast.expr
    # If the expression holds a container with the value in it: the keys that lead there.
    inside: Path = ()


class Reach(NamedTuple):
    uses: list[Use]
    # False if the value also goes where it could not be followed.
    is_complete: bool


class _State(NamedTuple):
    node: ast.AST
    inside: Path
    # The calls entered on the way, so that a return goes back to its own caller.
    callers: tuple[ast.expr, ...]

    def at(self, node: ast.AST, inside: Path | None = None) -> _State:
        return _State(node, self.inside if inside is None else inside, self.callers)

    def holds(self, key: Key) -> bool:
        return bool(self.inside) and keys_match(self.inside[0], key)


# A step gives states to go on from, a final use, or None where the trail is lost.
_Steps = Iterator[_State | Use | None]


class Uses(Part):
    def of_object(self, made: ast.AST, frame: Frame | None) -> list[ast.expr]:
        """A bounded search for what is done to one object, knowing the calls that made it."""
        callers: list[ast.expr] = []
        while frame and frame.scope is scope_of(callers[0] if callers else made).function:
            if not frame.invocation or len(callers) == _MAX_CALLERS:
                break
            callers.insert(0, frame.invocation.node)
            frame = frame.invocation.frame
        reach = self.memo.within(_SEARCH_STEPS, lambda: self.of(made, *callers))
        return [use.node for use in reach.uses if not use.inside]

    @query(Reach([], True), Reach([], False))
    def of(self, start: ast.AST, *callers: ast.expr) -> Reach:
        """Follow an expression, or what a binding receives, through names, calls and containers.

        A method call on the value is a use: `self` is not followed into the method.
        """
        pending = [_State(start, (), callers)]
        seen = set(pending)
        uses: dict[Use, None] = {}
        is_complete = True
        for state in pending:
            for step in self._steps(state):
                if isinstance(step, Use):
                    uses[step] = None
                elif step is None or len(seen) > _MAX_STATES or len(step.inside) > _MAX_NESTING:
                    is_complete = False
                elif step not in seen:
                    seen.add(step)
                    pending.append(step)
        return Reach(list(uses), is_complete and not self.memo.is_exhausted)

    def _steps(self, state: _State) -> _Steps:
        node = state.node
        if isinstance(parent(node), ast.AugAssign) and isinstance(node, ast.expr):
            return self._augmented(node, state)
        if isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", None), ast.Store):
            return self._from_expression(node, state)
        return self._from_target(node, state)

    def _augmented(self, node: ast.expr, state: _State) -> _Steps:
        statement = parent(node)
        assert isinstance(statement, ast.AugAssign)
        yield Use(node, state.inside)
        if node is statement.target:
            yield from self._from_target(node, state)
        elif state.inside:
            yield from self._from_target(
                statement.target, state.at(node, (None, *state.inside[1:]))
            )

    def _from_target(self, target: ast.AST, state: _State) -> _Steps:
        references = self.project.references
        if isinstance(target, ast.Tuple | ast.List):
            for index, element in enumerate(target.elts):
                if isinstance(element, ast.Starred):
                    yield None
                elif state.holds(index):
                    yield state.at(element, state.inside[1:])
            if not state.inside and isinstance(
                source := getattr(parent(target), "value", None), ast.expr
            ):
                yield Use(source)
        elif isinstance(target, ast.Subscript):
            yield from self._put_in(target.value, constant_key(target.slice), state)
        elif isinstance(target, ast.Attribute):
            yield from (_State(n, state.inside, ()) for n in references.reads_of_store(target))
        else:
            function = scope_of(target).function
            for read in references.reads(target):
                stays = scope_of(read).function is function
                yield _State(read, state.inside, state.callers if stays else ())

    def _put_in(self, container: ast.expr, key: Key, state: _State) -> _Steps:
        inside = (key, *state.inside)
        if isinstance(container, ast.Name):
            for binding in bindings_of(container):
                yield from self._from_target(binding, state.at(binding, inside))
                if isinstance(binding, ast.arg):
                    yield None
        elif isinstance(container, ast.Attribute | ast.Subscript):
            yield from self._from_target(container, state.at(container, inside))
        else:
            yield None

    def _from_expression(self, node: ast.expr, state: _State) -> _Steps:
        owner, inside = parent(node), state.inside
        match owner:
            case ast.Assign(targets):
                yield from (state.at(target) for target in targets)
            case ast.AnnAssign(target, value=value) if value is node:
                yield state.at(target)
            case ast.NamedExpr(target):
                yield from (state.at(target), state.at(owner))
            case ast.IfExp(test) if test is not node:
                yield state.at(owner)
            case ast.BoolOp() | ast.Await():
                yield state.at(owner)
            case ast.Tuple(elements) | ast.List(elements) | ast.Set(elements):
                exact = isinstance(owner, ast.Tuple | ast.List) and len(elements) < 64
                yield state.at(owner, (elements.index(node) if exact else None, *inside))
            case ast.Dict(keys, values) if node in values:
                key = keys[values.index(node)]
                yield state.at(owner, (constant_key(key), *inside) if key else inside)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                yield state.at(owner, (None, *inside))
            case ast.BinOp(op=ast.Add() | ast.Mult()) if inside:
                yield state.at(owner, (None, *inside[1:]))
            case ast.Subscript(value, index) if value is node and inside:
                if isinstance(index, ast.Slice):
                    yield state.at(owner, (None, *inside[1:]))
                elif isinstance(owner.ctx, ast.Load) and state.holds(constant_key(index)):
                    yield state.at(owner, inside[1:])
            case ast.For(target, iterable) | ast.comprehension(target, iterable) if (
                iterable is node and inside
            ):
                if not isinstance(inside[0], str):
                    yield state.at(target, inside[1:])
            case ast.withitem(optional_vars=ast.expr() as target):
                yield from (Use(node, inside), state.at(target))
            case ast.Return() | ast.Lambda():
                function = inner_scope(owner) if isinstance(owner, ast.Lambda) else scope_of(owner)
                yield from self._returned(function, state)
            case ast.Yield():
                yield from self._returned(scope_of(owner), state.at(owner, (None, *inside)))
            case ast.arguments():
                for parameter, default in defaults(scope_of(owner).definition).items():
                    if default is node:
                        yield state.at(parameter)
            case ast.Attribute():
                yield from self._member(node, owner, state)
            case _ if call := call_taking(node):
                yield from self._passed(node, call, state)
            case _:
                yield Use(node, inside)

    def _returned(self, function: Scope, state: _State) -> _Steps:
        if state.callers:
            yield _State(state.callers[-1], state.inside, state.callers[:-1])
            return
        sites = self.project.callers.of(function)
        if not sites:
            yield None
        for site in sites:
            yield None if site.is_indirect else state.at(site.invocation.node)

    def _member(self, node: ast.expr, attribute: ast.Attribute, state: _State) -> _Steps:
        call, method, inside = call_of(attribute), attribute.attr, state.inside
        if call and inside and method in ("get", "pop"):
            if state.holds(constant_key(call.args[0]) if call.args else None):
                yield state.at(call, inside[1:])
        elif call and inside and method in ("values", "items"):
            yield state.at(call, (None, *([1] if method == "items" else []), *inside[1:]))
        else:
            yield Use(node, inside)
            if call and (method in RETURNS_RECEIVER or method in self._methods_returning_self()):
                yield state.at(call)

    @query(frozenset(), is_table=True)
    def _methods_returning_self(self) -> frozenset[str]:
        """By name, which may follow a call too many but never loses the object."""
        return frozenset(
            scope.name
            for module in self.project.spelling("self", RETURN_SELF)
            for scope in module.index.scopes
            if any(
                statement.value and method_of_self(statement.value) for statement in scope.returns
            )
        )

    def _passed(self, node: ast.expr, call: ast.Call, state: _State) -> _Steps:
        callees = self.project.flow.values(call.func)
        if not callees:
            yield Use(node, state.inside)
        for callee in callees:
            if target := self.project.calls.target_of(callee):
                entered = _State(node, state.inside, (*state.callers[1 - _MAX_CALLERS :], call))
                yield from _received(node, call, *target, entered)
            else:
                yield from self._passed_to_library(node, call, callee, state)

    def _passed_to_library(
        self, node: ast.expr, call: ast.Call, callee: Value, state: _State
    ) -> _Steps:
        name = callee.name if isinstance(callee, External) else ""
        owner, inside = parent(node), state.inside
        method = call.func.attr if isinstance(call.func, ast.Attribute) else ""
        keyword = owner.arg if isinstance(owner, ast.keyword) else None
        if name in MAPPINGS:
            yield state.at(call, (keyword, *inside) if keyword else inside)
        elif inside and (name in SEQUENCES or name in ITERATORS):
            yield state.at(call, (None, *inside[1:]))
        elif inside and name in ("builtins.enumerate", "builtins.zip") and node in call.args:
            field = call.args.index(node) if name == "builtins.zip" else 1
            yield state.at(call, (None, field, *inside[1:]))
        elif isinstance(call.func, ast.Attribute) and method in ("append", "add", "insert"):
            yield Use(node, inside)
            yield from self._put_in(call.func.value, None, state)
        elif (
            isinstance(call.func, ast.Attribute)
            and method in ("extend", "update")
            and (inside or keyword)
        ):
            path = (keyword, *inside) if keyword else inside
            yield from self._put_in(call.func.value, path[0], state.at(node, path[1:]))
        elif isinstance(callee, Class) and keyword in self.project.classes.fields(callee.scope):
            assert keyword
            reads = self.project.references.member_reads(callee.scope, keyword)
            yield from (_State(read, inside, ()) for read in reads)
        else:
            yield Use(node, inside)
            if name in RETURNS_ARGUMENT:
                yield state.at(call)
            elif inside and (boundary := self.project.library.boundaries.get(name)):
                yield from self._handed_to_callback(node, call, boundary, state)

    def _handed_to_callback(
        self, node: ast.expr, call: ast.Call, boundary: Boundary, state: _State
    ) -> _Steps:
        """From the `args` of a Process to the parameters of its target."""
        calls, invocation = self.project.calls, invocation_of(call)
        index, inside = state.inside[0], state.inside[1:]
        for callback in boundary.callbacks:
            given = callback.args and direct_argument(invocation, callback.args)
            if not (callback.args and given and given.node is node):
                continue
            position = 0 if callback.args.each else index
            for callee in calls.argument(invocation, callback.function).flow:
                if isinstance(position, int) and (target := calls.target_of(callee)):
                    parameters = positional_parameters(target[0].definition)
                    for parameter in parameters[target[1] + callback.leading + position :][:1]:
                        yield _State(parameter, inside, ())


def _received(node: ast.expr, call: ast.Call, function: Scope, bound: int, state: _State) -> _Steps:
    """Go on from the parameter that takes an argument."""
    owner, signature = parent(node), function.definition.args
    positional = positional_parameters(function.definition)[bound:]
    key: Key
    if isinstance(owner, ast.keyword):
        key = owner.arg
    else:
        spelt = owner if isinstance(owner, ast.Starred) else node
        key = call.args.index(spelt)
        if any(isinstance(each, ast.Starred) for each in call.args[:key]):
            yield None
            return
    if isinstance(owner, ast.Starred) or (isinstance(owner, ast.keyword) and not owner.arg):
        if not state.inside:
            yield Use(node)
            return
        first, state = state.inside[0], state.at(node, state.inside[1:])
        key = first + key if isinstance(first, int) and isinstance(key, int) else first
    if isinstance(key, str):
        named = [p for p in (*positional, *signature.kwonlyargs) if p.arg == key]
        if named:
            yield state.at(named[0])
        elif signature.kwarg:
            yield state.at(signature.kwarg, (key, *state.inside))
    elif key is None:
        yield None
    elif key < len(positional):
        yield state.at(positional[key])
    elif signature.vararg:
        yield state.at(signature.vararg, (key - len(positional), *state.inside))
