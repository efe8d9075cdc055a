"""What an object holds, and so what pickle visits after it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from enum import Enum
from functools import partial
from typing import NamedTuple

from ..flow.additions import adding_calls
from ..flow.attributes import Store
from ..flow.containers import is_container, is_mapping, is_row
from ..flow.gaps import watched
from ..flow.memo import query
from ..flow.values import (
    NOTHING,
    UNKNOWN,
    Built,
    Class,
    Flow,
    Function,
    Instance,
    Invocation,
    Made,
    Step,
    StepKind,
    Value,
    files_shown,
    frame_of,
    invocation_of,
    is_unknown,
    merge,
    origin,
    via,
)
from ..library.boundaries import Slot
from ..library.calls import UNKNOWN_CALL, Keeps
from ..library.framework_calls import DATA_MODULE, MODEL, TRAINER
from ..library.handles import OBJECTS_MODULE, REPLACING
from ..library.inheritance import REBUILT_BY, REMADE
from ..library.objects import CLASS_FACTORIES, MAPPINGS, SEQUENCES, USED_UP_AS, USED_UP_BY
from ..library.values import CONSUME_ARGUMENT
from ..syntax.nodes import (
    assigned_expression,
    block_of,
    call_taking,
    defaults,
    is_none,
    is_scalar,
    last_name,
    parent,
    start,
    statement_of,
)
from ..syntax.reaching import bindings_of
from ..syntax.scopes import Scope, method_of_self, scope_of
from .getstate import pickled_state
from .part import ProcessPart

_LISTS = (ast.List, ast.Tuple, ast.ListComp)
_SCALAR_TYPES = frozenset("int float bool str Path Optional Union Tuple tuple Literal".split())
_SCALAR_NAME = re.compile(
    r"_*((num|n|max|min|is|use|has)_\w+|(\w+_)?(idx|index|id|len|length|size|rate|ratio|prob|dim"
    r"|path|dir|name|count|seed|epoch|split|shuffle|pad|eos|bos|unk)s?)"
)


class Held(Enum):
    SENT = "given to the boundary itself"
    ATTRIBUTE = "attribute of its holder"
    ITEM = "item of a container"
    ARGUMENT = "argument that a library object keeps"
    CAPTURE = "variable that a local function captures"
    RECEIVER = "the object of a bound method"
    CLASS = "the class of an instance"


class Holding(NamedTuple):
    value: Value
    held: Held
    # Where the holder takes it: an attribute store, an argument, a captured name.
    place: ast.AST | None
    step: Step | None


class _Part(NamedTuple):
    held: Held
    place: ast.AST | None
    flow: Flow


class Holdings(ProcessPart):
    @query([])
    def of(self, value: Value, as_dataset: bool = False) -> list[Holding]:
        found = [
            Holding(each, part.held, part.place, step)
            for part in self._parts(value, as_dataset)
            for each, step in part.flow.items()
            if not isinstance(origin(each), ast.Constant) and not is_replaced(each)
        ]
        self.memo.rest_only_on(lambda: files_shown(value, *found))
        return found

    def _parts(self, value: Value, as_dataset: bool) -> list[_Part]:
        if isinstance(value, Instance):
            return [*self._of_instance(value), *self._hooks(value)]
        if isinstance(value, Function):
            return list(self._of_function(value))
        if isinstance(value, Class) and (recipe := recipe_of(value.scope)):
            return list(self._kept(invocation_of(recipe, value.closure)))
        parts = []
        if is_container(value) or is_row(value):
            parts.append(_Part(Held.ITEM, origin(value), self._items(value)))
        if isinstance(value, Made):
            parts += self._of_library_object(value, as_dataset and _may_be_constructor(value))
            parts += self._hooks(value)
        return parts

    def _hooks(self, model: Value) -> Iterator[_Part]:
        for hook in self.project.hooks.of(model):
            if not self.project.worker_only.only_in_workers(hook):
                yield _Part(Held.ITEM, hook, via(self._code_in(hook), hook, "registered as a hook"))

    def _of_library_object(self, made: Made, is_dataset: bool) -> Iterator[_Part]:
        """If a registry or an unlisted library built a dataset, that keeps its transforms."""
        project, node, frame = self.project, made.node, made.invocation.frame
        known = project.library.call(made.name)
        if made.name.removesuffix("()") in CLASS_FACTORIES and made.name.endswith("()"):
            assert isinstance(node, ast.Call)
            yield _Part(Held.CLASS, node, project.flow.values(node.func, frame))
        if made.name == "builtins.type" and made.invocation.arguments[1:]:
            yield from self._kept(made.invocation)
        is_presumed = known.keeps is Keeps.FUNCTIONS and _may_keep_functions(made)
        if made.name == "collections.defaultdict" and made.invocation.arguments:
            # Of another table it takes the items, and not the factory.
            factory, *tables = self._kept(made.invocation)
            yield from [factory] * (not self._has_lost_its_factory(made))
            yield from (t._replace(flow=project.containers.item(t.flow, None)) for t in tables)
        elif is_dataset or known.keeps is Keeps.ARGUMENTS:
            for invocation in (made.invocation, *adding_calls(project, made)):
                yield from self._kept(invocation, known.drops)
        elif is_presumed:
            yield from self._kept_functions(made.invocation)
        receiver = node.func if isinstance(node, ast.Call) else node
        if isinstance(receiver, ast.Attribute | ast.Subscript):
            if known.keeps_receiver or (is_presumed and "()." in made.name):
                links = project.flow.values(receiver.value, frame).items()
                kept = {
                    v: s
                    for v, s in links
                    if self._may_hold_code(v) or (known.keeps_receiver and type(v) is Instance)
                }
                yield _Part(Held.ARGUMENT, receiver.value, kept)
        if made.name in CONSUME_ARGUMENT:
            given = project.calls.argument(made.invocation, Slot(0, "datasets", True))
            yield _Part(Held.ARGUMENT, node, given.flow)
        if is_dataset or _takes_attributes(made):
            yield from self._attributes(project.attributes.all_stores(made))

    def _kept_functions(self, call: Invocation) -> Iterator[_Part]:
        for argument in (each for each in call.arguments if each.keyword not in USED_UP_AS):
            if code := self._code_in(argument.node):
                yield _Part(Held.ARGUMENT, argument.node, code)

    def _code_in(self, node: ast.expr) -> Flow:
        """For a presumption, so a search that stops short leaves no gap."""
        found = self.project.flow.quick_values(node).so_far
        return {v: s for v, s in found.items() if self._may_hold_code(v) or self._is_plugin(v)}

    def _is_plugin(self, value: Value) -> bool:
        """A library calls the methods of what extends one of its classes."""
        classes = self.project.classes
        return isinstance(value, Instance) and bool(classes.foreign_bases(value.cls.scope))

    def _may_hold_code(self, value: Value) -> bool:
        if isinstance(value, Instance):
            lookup = partial(self.project.classes.lookup, value.cls.scope)
            return any(map(lookup, ("__call__", "__getitem__", "__iter__")))
        if isinstance(value, Made):
            known = self.project.library.call(value.name)
            holds = known.keeps is not Keeps.NOTHING or known.keeps_receiver
            return holds and not known.handle and not value.name.startswith("builtins.")
        return isinstance(value, Function) or isinstance(origin(value), _LISTS)

    def _has_lost_its_factory(self, made: Made) -> bool:
        """`counts.default_factory = None` is how a defaultdict is made picklable by hand."""
        return any(
            store.name == "default_factory" and is_none(assigned_expression(store.node))
            for store in self.project.attributes.all_stores(made)
        )

    def _items(self, container: Value) -> Flow:
        items = self.project.containers.item({container: None}, None)
        if is_mapping(container):
            items = items | self.project.containers.keys(container)
        node = container.node if isinstance(container, Built) else None
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            # `dataset + dataset` is a ConcatDataset.
            sides = (node.left, node.right)
            operands = [self.project.flow.values(side, frame_of(container)) for side in sides]
            items = items | {
                v: s for flow in operands for v, s in flow.items() if self._may_be_dataset(v)
            }
        return {v: s for v, s in items.items() if not self._added_in_worker(s)}

    def _may_be_dataset(self, value: Value) -> bool:
        makes = isinstance(value, Made) and self.project.library.call(value.name).makes
        return bool(makes) or isinstance(value, Instance)

    def _added_in_worker(self, step: Step | None) -> bool:
        return bool(step and step.kind is StepKind.ADDED and self._runs_after_sending(step.node))

    def _runs_after_sending(self, node: ast.AST) -> bool:
        function = scope_of(node).function
        return bool(
            function and function.owner_class and self.project.worker_only.only_in_workers(node)
        )

    def _kept(self, invocation: Invocation, drops: tuple[str, ...] = ()) -> Iterator[_Part]:
        for argument, flow in self.project.calls.all_arguments(invocation):
            if argument.keyword not in drops:
                yield _Part(Held.ARGUMENT, argument.node, flow)

    def _of_function(self, function: Function) -> Iterator[_Part]:
        scope = function.scope
        if function.receiver:
            yield _Part(Held.RECEIVER, None, {function.receiver: None})
        elif scope.is_local and not scope.owner_class:
            frame = self.project.calls.frame(scope, closure=function.closure)
            for read in {read.id: read for read in scope.captured_reads()}.values():
                owner = scope.owner_of(read.id)
                # Hoisting repeats a function-level import, so that module is never pickled.
                if owner and not all(isinstance(b, ast.alias) for b in owner.bindings[read.id]):
                    inner = self.project.calls.nested_frame(scope_of(read), frame)
                    yield _Part(Held.CAPTURE, read, self.project.flow.values(read, inner))

    def _of_instance(self, instance: Instance) -> Iterator[_Part]:
        project, cls = self.project, instance.cls.scope
        yield _Part(Held.CLASS, origin(instance), {instance.cls: None})
        if cls.name.startswith(REMADE) and instance.invocation:
            yield from self._kept(instance.invocation)
            return
        state = pickled_state(project.classes, cls)
        stores = project.attributes.all_stores(instance)
        yield from self._attributes([store for store in stores if state.keeps(store.name)])
        for method in (each for base in project.classes.mro(cls) for each in base.children):
            # Its result lands in `__dict__` once the parent has read it.
            if "cached_property" in method.decorators and state.keeps(method.name):
                if not all(
                    project.worker_only.only_in_workers(s.node) for s in project.callers.of(method)
                ):
                    cached = project.calls.returned(project.calls.method_frame(method, instance))
                    yield _Part(Held.ATTRIBUTE, method.node, cached)
        for name in project.classes.fields(cls):
            if state.keeps(name):
                yield _Part(
                    Held.ARGUMENT, origin(instance), project.attributes.field(instance, name)
                )
        if state.is_allow_list:
            return
        bases = project.classes.library_bases(cls)
        is_collection = not (SEQUENCES | MAPPINGS).isdisjoint(bases)
        known = [project.library.call(base) for base in bases]
        if is_collection or any(each.keeps is Keeps.ARGUMENTS for each in known):
            for invocation in self._library_initializations(instance):
                yield from self._kept(invocation, sum((each.drops for each in known), ()))
        elif any(b != UNKNOWN.name and project.library.call(b) is UNKNOWN_CALL for b in bases):
            for invocation in self._library_initializations(instance):
                yield from self._kept_functions(invocation)
        if DATA_MODULE in bases:
            yield from self._of_trainer(cls)
        if is_collection and instance.invocation:
            yield _Part(
                Held.ITEM, origin(instance), merge(project.containers.added(instance, None))
            )
        for invocation in adding_calls(project, instance):
            yield from self._kept(invocation)

    def _of_trainer(self, data_module: Scope) -> Iterator[_Part]:
        """A data module keeps its trainer, and that keeps its callbacks, model and schedules."""
        project, note = self.project, "reached through the data module's trainer"
        for trainer in project.callers.of_library(TRAINER):
            callbacks = watched(partial(project.calls.argument, trainer, Slot(None, "callbacks")))
            yield _Part(Held.ITEM, None, via(callbacks.so_far.flow, data_module.node, note))
        for cls in project.classes.derived_from(MODEL):
            model = Instance(Class(cls))
            yield _Part(Held.ITEM, None, {model: Step(data_module.node, note)})
            if method := project.classes.method(cls, "configure_optimizers"):
                made = project.calls.returned(project.calls.method_frame(method, model))
                yield _Part(Held.ITEM, None, via(made, data_module.node, note))

    def _library_initializations(self, instance: Instance) -> Iterator[Invocation]:
        """The calls that reach the `__init__` of a base class from a library."""
        project = self.project
        if not project.classes.method(instance.cls.scope, "__init__"):
            if "torch.utils.data.Dataset" not in project.classes.library_bases(instance.cls.scope):
                yield from project.attributes.constructions(instance)
        for cls in project.classes.mro(instance.cls.scope):
            for method in cls.children:
                for call in method.calls if method.name == "__init__" else ():
                    if last_name(call.func) == "__init__" and project.flow.names(call.func):
                        yield invocation_of(call, project.calls.method_frame(method, instance))

    def _attributes(self, stores: list[Store]) -> Iterator[_Part]:
        for store in stores:
            given = assigned_expression(store.node)
            if is_scalar(given) or (self.memo.is_thrifty and _is_declared_scalar(given)):
                continue
            if _seems_scalar(store.name, given) and self.memo.spares(store.node):
                continue
            flow = self._stored(store)
            is_plain = all(isinstance(origin(value), ast.Constant) for value in flow)
            if not is_plain and self._is_set_when_sent(store.node):
                yield _Part(Held.ATTRIBUTE, store.node, flow)

    @query(NOTHING, is_table=True)
    def _stored(self, store: Store) -> Flow:
        """With an allowance of its own, so that one tangled attribute cannot hide the others."""
        flow = self.project.attributes.stored(store)
        self.memo.rest_only_on(lambda: files_shown(store, *flow.items()))
        return flow

    @query(True, is_table=True)
    def _is_set_when_sent(self, store: ast.Attribute | ast.Call) -> bool:
        method = method_of_self(store.value) if isinstance(store, ast.Attribute) else None
        if not method or not isinstance(store, ast.Attribute):
            return not self.project.worker_only.only_in_workers(store)
        if method.name == "__init__":
            return not self._is_cleared_after(store, store.attr)
        if self.project.worker_only.only_in_workers(store):
            return False
        sites = [s.node for s in self.project.callers.of(method) if not s.is_remote]
        in_parent = [node for node in sites if not self.project.worker_only.only_in_workers(node)]
        return not in_parent or not all(self._is_cleared_after(n, store.attr) for n in in_parent)

    def _is_cleared_after(self, node: ast.AST, name: str) -> bool:
        """Whether later statements of the block reset `self.name`, themselves or by a method."""
        statement = statement_of(node)
        method = scope_of(statement)
        if not method.owner_class:
            return False
        classes = self.project.classes
        stores = classes.self_stores(method.owner_class).get(name, ())
        clearing = [parent(store) for store in stores if _resets(store)]
        for call in method.calls if self._is_ever_reset(method.owner_class, name) else ():
            if isinstance(call.func, ast.Attribute) and method_of_self(call.func.value):
                callee = classes.method(method.owner_class, call.func.attr)
                if callee and any(s.attr == name and _resets(s) for s in callee.attribute_stores):
                    clearing.append(parent(call))
        later = [each for each in clearing if start(each) > start(statement)]
        return any(each in block_of(statement) for each in later)

    def _is_ever_reset(self, cls: Scope, name: str) -> bool:
        classes = self.project.classes
        return any(
            _resets(s) for c in classes.mro(cls) for s in classes.self_stores(c).get(name, ())
        )


def is_replaced(value: Value) -> bool:
    """Whether the added module sends something else in its place."""
    made = origin(value)
    call = call_taking(made) if type(made) is ast.Call else None
    return bool(call and f"{OBJECTS_MODULE}.{last_name(call.func)}" in REPLACING)


def recipe_of(cls: Scope) -> ast.Call | None:
    """The decorator whose arguments are pickled in the place of a run-time class."""
    calls = (each for each in getattr(cls.node, "decorator_list", ()) if isinstance(each, ast.Call))
    return next((call for call in calls if last_name(call.func).startswith(REBUILT_BY)), None)


def _seems_scalar(attribute: str, node: ast.expr | None) -> bool:
    """By its name, unless the value has a lambda in it, or is made by a class or by `open`."""
    if not node or not _SCALAR_NAME.fullmatch(attribute):
        return False
    maker = last_name(node.func) if type(node) is ast.Call else ""
    is_made = maker[:1].isupper() or "open" in maker
    return not is_made and (type(node) is ast.Name or ast.Lambda not in map(type, ast.walk(node)))


def _is_declared_scalar(node: ast.expr | None) -> bool:
    """A parameter whose annotation or default says that it holds only numbers and texts."""
    bindings = bindings_of(node) if isinstance(node, ast.Name) else []
    if len(bindings) != 1 or not isinstance(parameter := bindings[0], ast.arg):
        return False
    default = defaults(scope_of(parameter).definition).get(parameter)
    if isinstance(default, ast.Constant) and isinstance(default.value, int | float):
        return True
    words = set(map(last_name, ast.walk(parameter.annotation or parameter))) - {""}
    return words <= _SCALAR_TYPES and not words.isdisjoint(("int", "float", "bool", "str"))


def _resets(store: ast.Attribute) -> bool:
    return isinstance(store.ctx, ast.Del) or is_none(assigned_expression(store))


def _may_keep_functions(made: Made) -> bool:
    """Of an object that was lost track of, most methods are no library's."""
    word = last_name(made.node.func) if isinstance(made.node, ast.Call) else ""
    # A dataset applies its function to each sample as that is read.
    is_lazy = made.name.endswith(f"Dataset().{word}")
    return (is_lazy or word not in USED_UP_BY) and (not is_unknown(made) or word[:1].isupper())


def _may_be_constructor(made: Made) -> bool:
    if not isinstance(made.node, ast.Call):
        return False
    return made.name == "?" or made.name.rpartition(".")[2][:1].isupper()


def _takes_attributes(made: Made) -> bool:
    """An object that code may set attributes on, as opposed to a number, a string or an array."""
    word = made.name.rpartition(".")[2]
    is_object = _may_be_constructor(made) or "parse" in word or word == "defaultdict"
    return is_object and not is_unknown(made)
