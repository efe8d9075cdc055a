"""Does this value get pickled, and by which steps? A walk from each boundary, as pickle's own."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from enum import Enum
from functools import cached_property, partial
from typing import NamedTuple

from ..flow.additions import adding_calls
from ..flow.attributes import Store
from ..flow.containers import is_container
from ..flow.gaps import Answer, Gap, watched
from ..flow.memo import query
from ..flow.values import (
    NOTHING,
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
    invocation_of,
    is_unknown,
    merge,
    origin,
    route,
    without_context,
)
from ..library.boundaries import Kind, Slot
from ..library.inheritance import REBUILT_BY
from ..library.objects import CLASS_FACTORIES, MAPPINGS, SEQUENCES, is_dataset, keeps_arguments
from ..library.values import CONSUME_ARGUMENT
from ..syntax.nodes import assigned_expression, block_of, is_none, last_name, parent, statement_of
from ..syntax.scopes import Scope, method_of_self, scope_of
from .crossings import Shipment
from .getstate import pickled_state
from .part import ProcessPart

# The objects that one expression makes are told apart in this many calling contexts. Past that,
# one object stands for those of every caller.
_MAX_CONTEXTS = 8
_LOADER_OPTIONS_NOT_KEPT = ("sampler", "batch_sampler")


class Held(Enum):
    SENT = "given to the boundary itself"
    ATTRIBUTE = "attribute of its holder"
    ITEM = "item of a container"
    ARGUMENT = "argument that a library object keeps"
    CAPTURE = "variable that a local function captures"
    RECEIVER = "the object of a bound method"
    CLASS = "the class of an instance"


class Pickled(NamedTuple):
    """One value that gets pickled, and one way in which it does."""

    value: Value
    shipment: Shipment
    holder: Pickled | None
    held: Held
    # Where the holder takes it: an attribute store, an argument, a captured name.
    place: ast.AST | None
    step: Step | None

    def lineage(self) -> Iterator[Pickled]:
        """Itself, then what holds it, out to the boundary."""
        current: Pickled | None = self
        while current:
            yield current
            current = current.holder

    def nearest_attribute(self) -> Pickled | None:
        """Itself or the closest container around it that is an attribute of something."""
        for each in self.lineage():
            if each.held is not Held.ITEM:
                return each if each.held is Held.ATTRIBUTE else None
        return None

    def steps(self) -> list[Step]:
        """The evidence: from where the value was made to the boundary."""
        steps = []
        for each in self.lineage():
            steps += route(each.step)
            if each.place and each.holder and each.held in (Held.ARGUMENT, Held.CAPTURE):
                keeper = origin(each.holder.value)
                name = last_name(keeper.func) if isinstance(keeper, ast.Call) else ""
                note = f"kept by `{name}`" if name else "captured here"
                steps.append(Step(keeper if keeper and name else each.place, note))
        kind = StepKind.SAVED if self.shipment.kind is Kind.CHECKPOINT else None
        return [*steps, Step(self.shipment.node, self.shipment.note, kind=kind)]


class _Part(NamedTuple):
    held: Held
    place: ast.AST | None
    flow: Flow


class Pickling(ProcessPart):
    @property
    def all(self) -> list[Pickled]:
        """Breadth first, so each comes with its shortest chain, once for each kind of boundary.

        A local function's captures are included: once it is hoisted, they are pickled.
        It shows what is pickled, and `gaps` shows where more may be.
        """
        return self._walk[0]

    @property
    def gaps(self) -> list[tuple[Shipment | None, Gap]]:
        """Where a trail was lost, with the boundary that it came from, if it had one."""
        return self._walk[1]

    def to_workers(self) -> list[Pickled]:
        return self.sent_to_workers.so_far

    @cached_property
    def sent_to_workers(self) -> Answer[list[Pickled]]:
        kinds = (Kind.LOADER, Kind.PROCESS)
        gaps = (gap for shipment, gap in self.gaps if not shipment or shipment.kind in kinds)
        return Answer([each for each in self.all if each.shipment.kind in kinds], next(gaps, None))

    @cached_property
    def _walk(self) -> tuple[list[Pickled], list[tuple[Shipment | None, Gap]]]:
        shipments = watched(self.project.crossings.shipments)
        found, gaps = self.held_by(shipments.so_far)
        return found, [*gaps, *([(None, shipments.gap)] if shipments.gap else [])]

    def held_by(
        self, shipments: list[Shipment]
    ) -> tuple[list[Pickled], list[tuple[Shipment, Gap]]]:
        found: list[Pickled] = []
        gaps = [(each, each.gap) for each in shipments if each.gap]
        seen: dict[object, set[Value]] = {}
        for is_assumed in (False, True):
            pending = [
                Pickled(value, shipment, None, Held.SENT, shipment.node, step)
                for shipment in shipments
                if shipment.is_assumed == is_assumed
                for value, step in shipment.flow.items()
            ]
            for pickled in pending:
                children = watched(partial(self._children, pickled, seen))
                pending += children.so_far
                gaps += [(pickled.shipment, children.gap)] if children.gap else []
            found += pending
        return found, gaps

    def _children(self, pickled: Pickled, seen: dict[object, set[Value]]) -> list[Pickled]:
        made = pickled.value
        source = made.cls.scope if isinstance(made, Instance) else None
        contexts = seen.setdefault((origin(made), source, pickled.shipment.kind), set())
        if made not in contexts and len(contexts) >= _MAX_CONTEXTS and origin(made):
            made = without_context(made)
        if made in contexts:
            return []
        contexts.add(made)
        as_dataset = pickled.shipment.is_dataset and pickled.held is Held.SENT
        return [
            Pickled(value, pickled.shipment, pickled, part.held, part.place, step)
            for part in self.parts(made, as_dataset)
            for value, step in part.flow.items()
            if not (isinstance(value, Built) and isinstance(value.node, ast.Constant))
        ]

    @query([])
    def parts(self, value: Value, as_dataset: bool = False) -> list[_Part]:
        """What pickle visits next."""
        if isinstance(value, Instance):
            return list(self._of_instance(value))
        if isinstance(value, Function):
            return list(self._of_function(value))
        if isinstance(value, Class) and (recipe := recipe_of(value.scope)):
            return list(self._kept(invocation_of(recipe, value.closure)))
        parts = []
        if is_container(value):
            parts.append(_Part(Held.ITEM, origin(value), self._items(value)))
        if isinstance(value, Made):
            if value.name.removesuffix("()") in CLASS_FACTORIES and value.name.endswith("()"):
                assert isinstance(value.node, ast.Call)
                classes = self.project.flow.values(value.node.func, value.invocation.frame)
                parts.append(_Part(Held.CLASS, value.node, classes))
            # A registry or an unlisted library built the dataset: it keeps its transforms.
            keeps = keeps_arguments(value.name) and not self._has_lost_its_factory(value)
            if keeps or (as_dataset and _may_be_constructor(value)):
                for invocation in (value.invocation, *adding_calls(self.project, value)):
                    parts += self._kept(invocation)
            if value.name in CONSUME_ARGUMENT:
                given = self.project.calls.argument(value.invocation, Slot(0, "datasets", True))
                parts.append(_Part(Held.ARGUMENT, value.node, given.flow))
            if _takes_attributes(value) or (as_dataset and _may_be_constructor(value)):
                parts += self._attributes(self.project.attributes.all_stores(value))
        return parts

    def _has_lost_its_factory(self, made: Made) -> bool:
        """`counts.default_factory = None` is how a defaultdict is made picklable by hand."""
        return made.name == "collections.defaultdict" and any(
            store.name == "default_factory" and is_none(assigned_expression(store.node))
            for store in self.project.attributes.all_stores(made)
        )

    def _items(self, container: Value) -> Flow:
        items = self.project.containers.item({container: None}, None)
        if isinstance(container, Built) and isinstance(container.node, ast.BinOp):
            # `dataset + dataset` is a ConcatDataset.
            sides = (container.node.left, container.node.right)
            operands = [self.project.flow.values(side, container.frame) for side in sides]
            items = items | {
                v: s for flow in operands for v, s in flow.items() if _may_be_dataset(v)
            }
        return {v: s for v, s in items.items() if not self._added_in_worker(s)}

    def _added_in_worker(self, step: Step | None) -> bool:
        return bool(step and step.kind is StepKind.ADDED and self._runs_after_sending(step.node))

    def _runs_after_sending(self, node: ast.AST) -> bool:
        function = scope_of(node).function
        return bool(
            function and function.owner_class and self.project.worker_only.only_in_workers(node)
        )

    def _kept(self, invocation: Invocation) -> Iterator[_Part]:
        for argument, flow in self.project.calls.all_arguments(invocation):
            if argument.keyword not in _LOADER_OPTIONS_NOT_KEPT:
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
        if is_collection or any(map(keeps_arguments, bases)):
            for invocation in self._library_initializations(instance):
                yield from self._kept(invocation)
        if is_collection and instance.invocation:
            yield _Part(
                Held.ITEM, origin(instance), merge(project.containers.added(instance, None))
            )
        for invocation in adding_calls(project, instance):
            yield from self._kept(invocation)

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
            flow = self._stored(store)
            is_plain = all(isinstance(origin(value), ast.Constant) for value in flow)
            if not is_plain and self._is_set_when_sent(store.node):
                yield _Part(Held.ATTRIBUTE, store.node, flow)

    @query(NOTHING, is_table=True)
    def _stored(self, store: Store) -> Flow:
        """With an allowance of its own, so that one tangled attribute cannot hide the others."""
        return self.project.attributes.stored(store)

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
        block = block_of(statement)
        for later in block[block.index(statement) + 1 :]:
            call = later.value if isinstance(later, ast.Expr) else None
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
                callee = self.project.classes.method(method.owner_class, call.func.attr)
                if callee and method_of_self(call.func.value) and _resets(callee, name):
                    return True
            if any(parent(store) is later for store in _resets(method, name)):
                return True
        return False


def recipe_of(cls: Scope) -> ast.Call | None:
    """The decorator whose arguments are pickled in the place of a run-time class."""
    calls = (each for each in getattr(cls.node, "decorator_list", ()) if isinstance(each, ast.Call))
    return next((call for call in calls if last_name(call.func).startswith(REBUILT_BY)), None)


def _resets(method: Scope, name: str) -> list[ast.Attribute]:
    return [
        store
        for store in method.attribute_stores
        if store.attr == name
        and (isinstance(store.ctx, ast.Del) or is_none(assigned_expression(store)))
    ]


def _may_be_dataset(value: Value) -> bool:
    return isinstance(value, Instance) or (isinstance(value, Made) and is_dataset(value.name))


def _may_be_constructor(made: Made) -> bool:
    if not isinstance(made.node, ast.Call):
        return False
    return made.name == "?" or made.name.rpartition(".")[2][:1].isupper()


def _takes_attributes(made: Made) -> bool:
    """An object that code may set attributes on, as opposed to a number, a string or an array."""
    word = made.name.rpartition(".")[2]
    is_object = _may_be_constructor(made) or "parse" in word or word == "defaultdict"
    return is_object and not is_unknown(made)
