"""What a call returns, and what a parameter receives."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ..library.boundaries import Slot
from ..library.handles import WORKER_CACHE
from ..library.objects import CLASS_FACTORIES, RETURNS_ARGUMENT, RETURNS_RECEIVER, SUPPLY_ARGUMENTS
from ..syntax.nodes import defaults, last_name, positional_parameters
from ..syntax.scopes import Scope, module_of, scope_of
from .containers import TAKING
from .gaps import lose, watched
from .memo import Part, query
from .strings import ANY, patterns
from .values import (
    LOST,
    NOTHING,
    UNKNOWN,
    Argument,
    Built,
    Class,
    External,
    Flow,
    Frame,
    Function,
    Generator,
    Instance,
    Invocation,
    Made,
    Passing,
    RepoModule,
    Step,
    StepKind,
    Super,
    Value,
    frame_of,
    invocation_of,
    is_partial,
    may_be_true,
    merge,
    route,
    via,
    without_context,
)

if TYPE_CHECKING:
    from .layer import FlowLayer

_MAX_FRAME_DEPTH = 6
_MAX_ARGUMENTS = 64
# Without fuel, an annotation stands for no more than these.
_FEW_CLASSES = 32
_FIRST = Slot(0, None)
_MAKERS = ("__new__", "__call__")
_LOOKED_INTO = ("getattr", "super", "type", "import_module", "lru_cache", "field", *_MAKERS)
_FIELD_SLOTS = (Slot(None, "default"), Slot(None, "default_factory"))
_FEW_MODULES = 8
_CACHES = ("functools.lru_cache", WORKER_CACHE)


class Passed(NamedTuple):
    flow: Flow
    # False if the callee may fall back on its default.
    is_certain: bool


class Calls(Part):
    def __init__(self, project: FlowLayer) -> None:
        super().__init__(project)
        self.frames: dict[object, Frame] = {}

    def frame(
        self,
        scope: Scope,
        invocation: Invocation | None = None,
        receiver: Value | None = None,
        closure: Frame | None = None,
    ) -> Frame:
        """Context beyond a fixed depth is dropped, which bounds the number of frames."""
        limit = 1 if self.memo.is_thrifty else _MAX_FRAME_DEPTH
        if invocation and _depth(invocation.frame) >= limit:
            invocation = invocation._replace(frame=None)
        if isinstance(receiver, Instance) and _depth(frame_of(receiver)) >= limit:
            receiver = without_context(receiver)
        if _depth(closure) > _MAX_FRAME_DEPTH:
            closure = None
        key = (scope, invocation, receiver, closure)
        frame = self.frames.get(key)
        if frame is None:
            outer = (invocation and invocation.frame, receiver and frame_of(receiver), closure)
            frame = self.frames[key] = Frame(*key, 1 + max(_depth(each or None) for each in outer))
        return frame

    def method_frame(self, method: Scope, instance: Instance) -> Frame:
        """Any run of a method on this object."""
        classes = self.project.classes
        constructs = (
            method.name == "__init__" and classes.method(instance.cls.scope, "__init__") is method
        )
        invocation = instance.invocation if constructs else None
        return self.frame(method, invocation, instance, instance.cls.closure)

    def nested_frame(self, scope: Scope, frame: Frame | None) -> Frame | None:
        """The frame for code in `scope`, which lies in the frame's function or deeper."""
        function = scope.function
        if not frame or not function or function is frame.scope or not function.outer:
            return frame
        return self.frame(function, closure=self.nested_frame(function.outer, frame))

    def result(self, call: ast.Call, frame: Frame | None) -> Flow:
        flow, invocation = self.project.flow, invocation_of(call, frame)
        if isinstance(call.func, ast.Attribute) and call.func.attr in RETURNS_RECEIVER:
            method, receivers = call.func.attr, flow.values(call.func.value, frame)
            same = {v: step for v, step in receivers.items() if flow.is_fluent(v, method)}
            if same:
                others = (self.project.attributes.of(v, method) for v in receivers if v not in same)
                return merge([same, *(self.apply(f, invocation) for f in merge(others))])
        return merge(
            self.apply(callee, invocation)
            for callee, step in flow.values(call.func, frame).items()
            if not (step and _is_guessed(step) and self.would_recurse(callee, call))
        )

    def would_recurse(self, callee: Value, call: ast.AST) -> bool:
        """A call by a computed name is taken not to mean the very code that leads to it."""
        target, here = self.target_of(callee), scope_of(call).function
        if not target or not here or isinstance(callee, Instance):
            return False
        return target[0] is here or any(last_name(c.func) == here.name for c in target[0].calls)

    def apply(self, callee: Value, invocation: Invocation) -> Flow:
        """Most calls need no search, and so no question of their own."""
        if isinstance(callee, Class):
            return {Instance(callee, invocation): None}
        if isinstance(callee, External) and callee.name.rpartition(".")[2] not in self._followed:
            return {Made(callee.name, invocation): None}
        return self._apply(callee, invocation)

    @cached_property
    def _followed(self) -> frozenset[str]:
        """The last words of the library calls that may give something else than a new object."""
        varying = (name for name, call in self.project.library.calls.items() if call.variant)
        names = (*RETURNS_ARGUMENT, *varying, *TAKING, *_LOOKED_INTO)
        return frozenset(name.rpartition(".")[2] for name in names)

    @query(NOTHING, LOST)
    def _apply(self, callee: Value, invocation: Invocation) -> Flow:
        if isinstance(callee, Function):
            frame = self.frame(callee.scope, invocation, callee.receiver, callee.closure)
            if callee.scope.yields and "contextmanager" not in callee.scope.decorators:
                return {Generator(frame, invocation.node): None}
            return self.returned(frame)
        if isinstance(callee, External):
            return self._library_call(callee.name, invocation)
        if isinstance(callee, Instance) and (
            method := self.project.classes.method(callee.cls.scope, "__call__")
        ):
            return self.apply(Function(method, callee.cls.closure, callee), invocation)
        if isinstance(callee, Made) and callee.name == "functools.partial":
            return self._apply_partial(callee.invocation, invocation)
        if isinstance(callee, Made) and callee.name in (*CLASS_FACTORIES, *_CACHES):
            return {Made(f"{callee.name}()", invocation): None}
        return {Made(UNKNOWN.name, invocation): None}

    def _apply_partial(self, partial: Invocation, invocation: Invocation) -> Flow:
        merged = invocation.after(partial.arguments[1:])
        if len(merged.arguments) > _MAX_ARGUMENTS:
            lose(invocation.node, "a partial is wrapped again and again")
            return LOST
        return merge(self.apply(f, merged) for f in self.argument(partial, _FIRST).flow)

    @query(NOTHING, LOST)
    def returned(self, frame: Frame) -> Flow:
        flow, scope = self.project.flow, frame.scope
        if isinstance(scope.node, ast.Lambda):
            return flow.values(scope.node.body, frame)
        exits: list[ast.Return | ast.Yield | ast.YieldFrom] = [*scope.returns, *scope.yields]
        note = f"returned by `{scope.name}`"
        return merge(via(flow.values(e.value, frame), e, note) for e in exits if e.value)

    def _library_call(self, name: str, invocation: Invocation) -> Flow:
        if name in RETURNS_ARGUMENT:
            return self.argument(invocation, _FIRST).flow
        if name == "builtins.getattr" and len(invocation.arguments) >= 2:
            return self._getattr(invocation)
        if name == "builtins.super":
            return self._super(invocation)
        if name == "builtins.type" and len(invocation.arguments) == 1:
            objects = self.argument(invocation, _FIRST).flow
            return {v.cls if isinstance(v, Instance) else UNKNOWN: None for v in objects}
        if name == "importlib.import_module" and invocation.arguments:
            names = self.project.flow.key(invocation.arguments[0].node, invocation.frame)
            if names and not str(names[0]).startswith("."):
                importer, imports = module_of(invocation.node), self.project.imports
                step = Step(invocation.node, "imported", kind=StepKind.IMPORTED)
                return {imports.resolve(importer, str(each), 0): step for each in names}
            if guessed := self._modules_fitting(invocation):
                return guessed | {Made(name, invocation): None}
        method = scope_of(invocation.node).function
        if method and method.name in _MAKERS and name.endswith(f".{method.name}"):
            if classes := self.project.callers.classes_made_by(method):
                return {Instance(Class(each)): None for each in classes}
        if name == "dataclasses.field":
            default, factory = (self.argument(invocation, each).flow for each in _FIELD_SLOTS)
            made = (self.apply(each, Invocation(invocation.node, ())) for each in factory)
            if found := merge([default, *made]):
                return found
        if name == _CACHES[0]:
            # Without its parentheses, it takes the function at once.
            given = self.argument(invocation, _FIRST).flow
            name = "functools.cache" if any(isinstance(v, Function) for v in given) else name
        variant = self.project.library.call(name).variant
        if variant and may_be_true(self.argument(invocation, variant[0]).flow):
            name = variant[1]
        return self.project.containers.taken_by(name, invocation) or {Made(name, invocation): None}

    def _modules_fitting(self, call: Invocation) -> Flow:
        """The files of the package in `import_module("models." + name)`, if they are few."""
        imports, found = self.project.imports, list[RepoModule]()
        given = watched(lambda: patterns(self.project, self.argument(call, _FIRST).flow))
        for text in given.so_far:
            package, _, last = text.rpartition(".")
            if package and ANY not in package and not package.startswith("."):
                home = imports.resolve(module_of(call.node), package, 0)
                found += imports.submodules(home, last) if isinstance(home, RepoModule) else ()
        step = Step(call.node, "may be imported by name", kind=StepKind.GUESSED)
        return {} if found[_FEW_MODULES:] else dict.fromkeys(found, step)

    def _getattr(self, invocation: Invocation) -> Flow:
        attributes = self.project.attributes
        holders = self.argument(invocation, _FIRST).flow
        names = self.project.flow.key(invocation.arguments[1].node, invocation.frame)
        if names:
            found = merge(attributes.of(holder, str(n)) for holder in holders for n in names)
        else:
            members = merge(self.any_member(holder) for holder in holders)
            found = via(members, invocation.node, "may be picked by name", StepKind.GUESSED)
        return merge([found, self.argument(invocation, Slot(2, None)).flow])

    @query(NOTHING, LOST)
    def any_member(self, holder: Value) -> Flow:
        """A lookup by a name that is known only at run time."""
        if isinstance(holder, External) and not holder.name.startswith("?"):
            return {External(f"{holder.name}.Any"): None}
        if not isinstance(holder, RepoModule) or not holder.module:
            return LOST
        imports, flow = self.project.imports, self.project.flow
        members = merge(flow.exported(holder.module, name) for name in holder.module.scope.bindings)
        starred = (imports.source_of(alias) for alias in holder.module.star_imports)
        return (
            merge(
                [
                    {v: s for v, s in members.items() if isinstance(v, Class | Function | Built)},
                    *(self.any_member(each) for each in starred if isinstance(each, RepoModule)),
                ]
            )
            or LOST
        )

    def _super(self, invocation: Invocation) -> Flow:
        method = scope_of(invocation.node).function
        if not method or not method.receiver_parameter or not method.owner_class:
            return LOST
        receivers = self.project.flow.bound(method.receiver_parameter, invocation.frame)
        return {Super(receiver, method.owner_class): None for receiver in receivers}

    def parameter(self, parameter: ast.arg, frame: Frame | None) -> Flow:
        scope = scope_of(parameter)
        signature = scope.definition.args
        if parameter in (signature.vararg, signature.kwarg):
            return {Built(parameter, frame): None}
        if parameter is scope.receiver_parameter and not (frame and _is_unbound_call(frame)):
            return {frame.receiver: None} if frame and frame.receiver else self._any_self(scope)
        positional = positional_parameters(scope.definition)
        index = positional.index(parameter) if parameter in positional else None
        flows, needs_default = [], False
        for invocation, offset in self.invocations(scope, frame):
            slot = Slot(None if index is None else index - offset, parameter.arg)
            passed = self.argument(invocation, slot)
            note = f"passed to `{_title(scope)}` as `{parameter.arg}`"
            flows.append(via(passed.flow, invocation.node, note))
            needs_default |= not passed.is_certain
        if not (frame and frame.invocation) and self.project.unread.check_call(scope, parameter):
            flows.append(LOST)
            needs_default = True
        if not flows or any(UNKNOWN in each for each in flows):
            flows.append(
                self._annotated(parameter.annotation or _asserted_class(parameter)) or LOST
            )
            needs_default |= len(flows) == 1
        default = defaults(scope.definition).get(parameter)
        is_supplied = scope.decorators & SUPPLY_ARGUMENTS if default else scope.decorators
        if is_supplied and needs_default and not any(flows):
            # `main()` under `@hydra.main` or `@click.command`: the decorator supplies it.
            flows.append(self._annotated(parameter.annotation) or LOST)
        if default and needs_default:
            flows.append(self.project.flow.values(default, frame and frame.closure))
        return merge(flows)

    def invocations(self, scope: Scope, frame: Frame | None) -> Iterator[tuple[Invocation, int]]:
        """The calls behind a frame, each with the number of parameters bound before it."""
        if frame and frame.invocation:
            yield frame.invocation, int(frame.receiver is not None)
            return
        callers = self.project.callers
        receiver = frame.receiver if frame else None
        sites = callers.on(scope, receiver) if isinstance(receiver, Instance) else callers.of(scope)
        for site in sites:
            yield site.invocation, int(site.is_bound)

    def _any_self(self, method: Scope) -> Flow:
        assert method.owner_class
        instances = self.project.classes.any_instances(method.owner_class)
        if "classmethod" in method.decorators or method.name == "__new__":
            return {instance.cls: None for instance in instances}
        return dict.fromkeys(instances)

    def _annotated(self, annotation: ast.expr | None) -> Flow:
        if not (flows := list(self._types_in(annotation))):
            return NOTHING
        classes = [v.scope for flow in flows for v in flow if isinstance(v, Class)]
        found = [each for cls in classes for each in self.project.classes.any_instances(cls)]
        if found[_FEW_CLASSES:] and self.memo.spares(annotation):
            return LOST
        return dict.fromkeys([*found, UNKNOWN])

    def _types_in(self, annotation: ast.expr | None) -> Iterator[Flow]:
        match annotation:
            case ast.Name() | ast.Attribute():
                yield self.project.flow.values(annotation)
            case _ if self.memo.is_thrifty:
                # In typed code each would open a whole family of classes.
                return
            case ast.Constant(str(name)) if name.isidentifier():
                yield self.project.flow.exported(module_of(annotation), name)
            case ast.Subscript(kind, inner) if last_name(kind) in ("Optional", "Union"):
                for each in getattr(inner, "elts", [inner]):
                    yield from self._types_in(each)
            case ast.BinOp(left, ast.BitOr(), right):
                yield from (*self._types_in(left), *self._types_in(right))

    def argument(self, invocation: Invocation, slot: Slot) -> Passed:
        """What a call passes for one parameter, looking into `*args` and `**kwargs`."""
        flow, containers = self.project.flow, self.project.containers
        if direct := direct_argument(invocation, slot):
            if direct.passing is Passing.OPAQUE:
                return Passed(LOST, True)
            found = flow.values(direct.node, invocation.frame)
            iterated = direct.passing is Passing.EACH or slot.each
            return Passed(containers.iterate(found) if iterated else found, True)
        flows, stars = [], 0
        for index, argument in enumerate(invocation.arguments):
            if argument.passing is Passing.DOUBLE_STAR and slot.keyword:
                mapping = flow.values(argument.node, invocation.frame)
                flows.append(containers.item(mapping, slot.keyword))
            elif slot.position is None or argument.is_named or index - stars > slot.position:
                continue
            elif argument.passing is Passing.STAR:
                key = None if stars else slot.position - index
                flows.append(containers.item(flow.values(argument.node, invocation.frame), key))
                stars += 1
            elif stars:
                flows.append(flow.values(argument.node, invocation.frame))
        return Passed(merge(flows), False)

    def all_arguments(self, invocation: Invocation) -> Iterator[tuple[Argument, Flow]]:
        flow, containers = self.project.flow, self.project.containers
        for argument in invocation.arguments:
            if argument.passing is not Passing.OPAQUE:
                found = flow.values(argument.node, invocation.frame)
                is_plain = argument.passing is Passing.PLAIN
                yield argument, found if is_plain else containers.item(found, None)

    def targets(
        self, callee: Value, seen: tuple[Value, ...] = ()
    ) -> list[tuple[Scope, int] | None]:
        """As `target_of`, but also through a partial, which may stand for several."""
        if not isinstance(callee, Made) or not is_partial(callee) or callee in seen:
            return [self.target_of(callee)]
        bound = [each for each in callee.invocation.arguments[1:] if not each.is_named]
        if any(each.passing is Passing.STAR for each in bound):
            return [None]
        return [
            target and (target[0], target[1] + len(bound))
            for function in self.argument(callee.invocation, _FIRST).flow
            for target in self.targets(function, (*seen, callee))
        ]

    def target_of(self, callee: Value) -> tuple[Scope, int] | None:
        """The repository function that calling a value runs, and how many parameters are bound."""
        if isinstance(callee, Function):
            return callee.scope, int(callee.receiver is not None)
        classes = self.project.classes
        if isinstance(callee, Class):
            method = classes.method(callee.scope, "__init__")
        elif isinstance(callee, Instance):
            cls = callee.cls.scope
            method = classes.method(cls, "__call__") or classes.method(cls, "forward")
        else:
            return None
        return (method, 1) if method else None


def direct_argument(invocation: Invocation, slot: Slot) -> Argument | None:
    """The argument that is spelt out for a parameter."""
    if slot.keyword:
        for argument in reversed(invocation.arguments):
            if argument.keyword == slot.keyword:
                return argument
    for index, argument in enumerate(invocation.arguments):
        if argument.is_named or argument.passing is Passing.STAR:
            break
        if index == slot.position:
            return argument
    return None


def _asserted_class(parameter: ast.arg) -> ast.expr | None:
    """The `Trainer` of `assert isinstance(parameter, Trainer)`."""
    function = scope_of(parameter).node
    for statement in function.body if isinstance(function, ast.FunctionDef) else ():
        match statement:
            case ast.Assert(ast.Call(ast.Name("isinstance"), [ast.Name(parameter.arg), cls])):
                return cls
    return None


def _is_guessed(step: Step) -> bool:
    return any(each.kind is StepKind.GUESSED for each in route(step))


def _is_unbound_call(frame: Frame) -> bool:
    return frame.invocation is not None and frame.receiver is None


def _depth(frame: Frame | None) -> int:
    return frame.depth if frame else 0


def _title(function: Scope) -> str:
    cls = function.owner_class
    return cls.name if cls and function.name == "__init__" else function.name
