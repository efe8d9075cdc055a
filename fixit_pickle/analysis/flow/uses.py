"""Where does this value end up? Forward value flow, the mirror of `flow`."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..library.objects import ITERATORS, MAPPINGS, RETURNS_ARGUMENT, RETURNS_RECEIVER, SEQUENCES
from ..library.values import ADD_ITEM
from ..syntax.nodes import (
    Key,
    brief,
    call_of,
    call_taking,
    constant_key,
    defaults,
    is_none,
    keys_match,
    last_name,
    parent,
    positional_parameters,
)
from ..syntax.reaching import bindings_of
from ..syntax.scopes import Scope, inner_scope, method_of_self, scope_of
from ..syntax.spellings import RETURN_SELF
from .calls import direct_argument
from .containers import is_container
from .gaps import Answer, Cause, lose, watched
from .memo import Part, query, shared_step
from .references import name_bound_by
from .values import Class, External, Flow, Frame, Value, invocation_of, origin

_MAX_STATES, _FEW_STATES = 3_000, 40
_MAX_HOPS = 10 * _MAX_STATES
# Where a value fans out, this many hops take as long as one question.
_HOPS_PER_QUESTION = 12
_MAX_NESTING = 3
# In a loop, the keys that lead to a value multiply. Past this many for one node, any key counts.
_MAX_PATHS = 8
_MAX_CALLERS = 3
_SEARCH_STEPS = 3_000
# Ends a path that was cut short, and stands for any number of further containers.
_DEEPER = "<deeper>"
_LOOK_AT_CONTAINER = frozenset((*ADD_ITEM, "setdefault", "len", "bool", "isinstance"))
Path = tuple[Key, ...]


class Use(NamedTuple):
    """An expression whose parent does more with the value than hand it on."""

    node: ast.expr
    # If the expression holds a container with the value in it: the keys that lead there.
    inside: Path = ()
    # It goes to another process there, and is followed on in the function that receives it.
    is_sent_on: bool = False


class _State(NamedTuple):
    node: ast.AST
    inside: Path
    # The calls entered on the way, so that a return goes back to its own caller.
    callers: tuple[ast.expr, ...]

    def at(self, node: ast.AST, inside: Path | None = None) -> _State:
        return _State(node, self.inside if inside is None else inside, self.callers)

    def holds(self, key: Key) -> bool:
        return bool(self.inside) and keys_match(self.inside[0], key)


# A step gives states to go on from, or a final use.
_Steps = Iterator[_State | Use]


class Uses(Part):
    def of_object(self, made: ast.AST, frame: Frame | None) -> list[ast.expr]:
        """A bounded search for what is done to one object, knowing the calls that made it."""
        callers: list[ast.expr] = []
        while frame and frame.scope is scope_of(callers[0] if callers else made).function:
            if not frame.invocation or len(callers) == _MAX_CALLERS:
                break
            callers.insert(0, frame.invocation.node)
            frame = frame.invocation.frame
        uses = self.memo.within(_SEARCH_STEPS, lambda: self.of(made, *callers))
        return [use.node for use in uses.in_read_code() if not use.inside]

    def of(self, start: ast.AST, *callers: ast.expr) -> Answer[list[Use]]:
        """Follow an expression, or what a binding receives, through names, calls and containers.

        A method call on the value is a use: `self` is not followed into the method.
        """
        return watched(lambda: self._follow(start, *callers))

    def of_itself(self, start: ast.AST) -> Answer[list[ast.expr]]:
        """The uses of the value alone. A container that takes it to a library leaves a gap."""

        def search() -> list[ast.expr]:
            uses = [use for use in self._follow(start) if not use.is_sent_on]
            for call in (call_taking(use.node) for use in uses if use.inside):
                if call and last_name(call.func) not in _LOOK_AT_CONTAINER:
                    lose(call, f"it is handed to `{brief(call.func)}`", Cause.OUTSIDE)
            return [use.node for use in uses if not use.inside]

        return watched(search)

    def first_places(self, start: ast.AST, is_wanted: Callable[[ast.AST], object]) -> list[ast.AST]:
        """A short search for the targets and parameters that take it, or a container of it."""
        states = [_State(start, (), ())]
        for state in states:
            if len(states) < _FEW_STATES and not is_wanted(state.node):
                states += [s for s in self._next(state) if type(s) is _State and s not in states]
        return list(dict.fromkeys(state.node for state in states if is_wanted(state.node)))

    @query([])
    def _follow(self, start: ast.AST, *callers: ast.expr) -> list[Use]:
        pending = [_State(start, (), callers)]
        seen = set(pending)
        uses: dict[Use, None] = {}
        paths: dict[ast.AST, int] = {}
        taken = 0
        for state in pending:
            steps = self._next(state)
            taken += len(steps)
            self.memo.count += len(steps) // _HOPS_PER_QUESTION
            is_thrifty = self.memo.is_thrifty
            for step in steps:
                if type(step) is Use:
                    uses[step] = None
                elif len(seen) > _FEW_STATES and is_thrifty:
                    continue
                elif type(step) is _State and step not in seen:
                    if step.inside:
                        paths[step.node] = paths.get(step.node, 0) + 1
                        step = _at_any_key(step) if paths[step.node] > _MAX_PATHS else step
                    pending += [step] * (step not in seen)
                    seen.add(step)
            if len(seen) > _FEW_STATES and self.memo.spares(start):
                break
            if len(seen) > _MAX_STATES or taken > _MAX_HOPS:
                lose(start, f"it goes to more than {_MAX_STATES} places")
                break
        return list(uses)

    @shared_step
    def _next(self, state: _State) -> list[_State | Use]:
        steps = dict.fromkeys(self._steps(state))
        if any(step.inside for step in steps):
            steps = {each: None for step in steps for each in _bounded(step)}
        return list(steps)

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
            is_exact = not any(isinstance(each, ast.Starred) for each in target.elts)
            for index, element in enumerate(target.elts):
                if isinstance(element, ast.Starred) and state.inside:
                    yield state.at(element.value, (None, *state.inside[1:]))
                elif state.holds(index if is_exact else None):
                    yield state.at(element, state.inside[1:])
            if not state.inside and isinstance(
                source := getattr(parent(target), "value", None), ast.expr
            ):
                yield Use(source)
        elif isinstance(target, ast.Subscript):
            yield from self._put_in(target.value, constant_key(target.slice), state)
        elif isinstance(target, ast.Attribute):
            yield from (_State(n, state.inside, ()) for n in self._reads_of_attribute(target))
        else:
            function, name = scope_of(target).function, name_bound_by(target)
            owner = scope_of(target).owner_of(name)
            if owner and owner.is_class:
                self.project.unread.check_member(owner, name, target)
            elif owner and not owner.outer and self.project.tree.unread:
                self.project.unread.check_global(owner.module, name, target)
            for read in references.reads(target):
                stays = scope_of(read).function is function
                yield _State(read, state.inside, state.callers if stays else ())

    def _reads_of_attribute(self, store: ast.Attribute) -> list[ast.expr]:
        references, method = self.project.references, method_of_self(store.value)
        cls = method.owner_class if method else None
        self.project.unread.check_member(cls, store.attr, store)
        return [*references.reads_of_store(store), *references.reads_by_name(cls, store.attr)]

    def _put_in(self, container: ast.expr, key: Key, state: _State) -> _Steps:
        inside = (key, *state.inside)
        if isinstance(container, ast.Name):
            for binding in bindings_of(container):
                yield from self._from_target(binding, state.at(binding, inside))
                if isinstance(binding, ast.arg):
                    yield from self._from_origin(container, inside)
        elif isinstance(container, ast.Attribute | ast.Subscript):
            yield from self._from_target(container, state.at(container, inside))
        else:
            yield from self._from_origin(container, inside)

    def _from_origin(self, container: ast.expr, inside: Path) -> _Steps:
        """Whoever else holds a container now holds the value too."""
        for value in self.project.flow.values(container):
            if is_container(value) and (made := origin(value)):
                yield _State(made, inside, ())
            elif not is_none(origin(value)):
                lose(container, f"it is put into `{brief(container)}`", Cause.OUTSIDE)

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
                elif _is_read(owner) and state.holds(constant_key(index)):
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
        self.project.unread.check_call(function, state.node)
        if not sites or any(site.is_indirect for site in sites):
            lose(state.node, "it is returned to a caller that is out of sight", Cause.OUTSIDE)
        yield from (state.at(site.node) for site in sites if not site.is_indirect)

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
                # That of an autograd Function gives a tensor.
                is_static = method == "apply" and _are_classes(self.project.flow.quick_values(node))
                yield from () if is_static else [state.at(call)]
            if call and method == "apply" and call.args and not inside:
                # A torch module gives itself and each of its layers to the function.
                for function, bound in self._targets(self.project.flow.values(call.args[0])):
                    yield from _received(function, bound, 0, _State(node, (), ()))

    def _targets(self, callees: Flow) -> list[tuple[Scope, int]]:
        return [t for callee in callees for t in self.project.calls.targets(callee) if t]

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
            for target in self.project.calls.targets(callee):
                if target:
                    entered = _State(node, state.inside, (*state.callers[1 - _MAX_CALLERS :], call))
                    yield from _as_argument(call, *target, entered)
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
        elif isinstance(call.func, ast.Attribute) and method in ADD_ITEM:
            yield Use(node, inside)
            yield from self._put_in(call.func.value, None, state)
        elif (
            isinstance(call.func, ast.Attribute)
            and method in ("extend", "update")
            and (inside or keyword)
        ):
            path = (keyword, *inside) if keyword else inside
            yield from self._put_in(call.func.value, path[0], state.at(node, path[1:]))
        elif isinstance(callee, Class) and (
            fields := self._fields_taking(callee.scope, call, node)
        ):
            reads = (
                r for f in fields for r in self.project.references.member_reads(callee.scope, f)
            )
            yield from (_State(read, inside, ()) for read in reads)
        else:
            steps, is_remote = self._handed_to_callback(call, name, state)
            yield from steps
            if not steps or is_remote:
                yield Use(node, inside, bool(steps))
            if name in RETURNS_ARGUMENT:
                yield state.at(call)

    def _fields_taking(self, cls: Scope, call: ast.Call, node: ast.expr) -> list[str]:
        fields = self.project.classes.fields(cls)
        if node in call.args:
            return fields[call.args.index(node) :][:1]
        return [name for name in fields if name == getattr(parent(node), "arg", None)]

    def _handed_to_callback(
        self, call: ast.Call, name: str, state: _State
    ) -> tuple[list[_State | Use], bool]:
        """From the arguments of a partial, or the `args` of a Process, into its function."""
        invocation, entered = invocation_of(call), _State(state.node, state.inside, ())
        steps: list[_State | Use] = []
        is_remote = False
        for library, callback, remote in self.project.callers.callbacks(call):
            given = direct_argument(invocation, callback.function)
            if library != name or not given or given.node is state.node:
                continue
            functions = self.project.calls.argument(invocation, callback.function).flow
            slots = (s and direct_argument(invocation, s) for s in (callback.args, callback.kwargs))
            is_packed = any(each and each.node is state.node for each in slots) and state.inside
            for function, bound in self._targets(functions):
                bound += callback.leading
                if callback.forwards_rest:
                    steps += _as_argument(call, function, bound, entered, skipped=1)
                elif is_packed and callback.args:
                    key = 0 if callback.args.each else state.inside[0]
                    steps += _received(function, bound, key, entered.at(call, state.inside[1:]))
            # A library's function among them takes the value out of sight.
            is_remote |= remote or not all(
                t for f in functions for t in self.project.calls.targets(f)
            )
        return steps, is_remote


def _are_classes(values: Answer[Flow]) -> bool:
    return bool(values.so_far) and all(isinstance(each, Class) for each in values.so_far)


def _at_any_key(state: _State) -> _State:
    return state.at(state.node, tuple(key if key == _DEEPER else None for key in state.inside))


def _bounded(step: _State | Use) -> _Steps:
    if len(step.inside) > _MAX_NESTING:
        yield step._replace(inside=(*step.inside[: _MAX_NESTING - 1], _DEEPER))
    elif step.inside == (_DEEPER,):
        yield from (step._replace(inside=()), step._replace(inside=(None, _DEEPER)))
    else:
        yield step


def _as_argument(
    call: ast.Call, function: Scope, bound: int, state: _State, skipped: int = 0
) -> _Steps:
    """Go on from the parameter that takes an argument. The first `skipped` are not passed."""
    node, owner = state.node, parent(state.node)
    assert isinstance(node, ast.expr)
    key: Key
    if isinstance(owner, ast.keyword):
        key = owner.arg
    else:
        index = call.args.index(owner if isinstance(owner, ast.Starred) else node)
        is_shifted = any(isinstance(each, ast.Starred) for each in call.args[:index])
        key = None if is_shifted else index - skipped
    if isinstance(owner, ast.Starred) or (isinstance(owner, ast.keyword) and not owner.arg):
        if not state.inside:
            yield Use(node)
            return
        first, state = state.inside[0], state.at(node, state.inside[1:])
        is_counted = isinstance(first, int) and isinstance(key, int)
        key = first + key if is_counted else first if isinstance(first, str) else None  # type: ignore[operator]
    yield from _received(function, bound, key, state)


def _received(function: Scope, bound: int, key: Key, state: _State) -> _Steps:
    """Go on from the parameter at a position or with a name; from all of them if it is None."""
    signature = function.definition.args
    positional = positional_parameters(function.definition)[bound:]
    if isinstance(key, int):
        named, pack = positional[key : key + 1], signature.vararg
    else:
        named = [p for p in (*positional, *signature.kwonlyargs) if key in (None, p.arg)]
        pack = signature.kwarg or (None if key else signature.vararg)
    yield from map(state.at, named)
    if pack and (key is None or not named):
        place = key - len(positional) if isinstance(key, int) else key
        yield state.at(pack, (place, *state.inside))


def _is_read(item: ast.Subscript) -> bool:
    return isinstance(item.ctx, ast.Load) or isinstance(parent(item), ast.AugAssign)
