"""What may an attribute hold?"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ..library.boundaries import Slot
from ..library.objects import MAPPINGS, NAMESPACES, WRAPPERS
from ..syntax.nodes import call_of, constant_key, dotted, last_name, parent
from ..syntax.reaching import reaching, surviving
from ..syntax.scopes import Scope, is_own_class, method_of_self, scope_of
from .additions import through_wrappers
from .imports import as_imported
from .memo import Part, query, shared_step
from .references import may_name_module
from .values import (
    LOST,
    NOTHING,
    UNKNOWN,
    Built,
    Class,
    External,
    Flow,
    Frame,
    Function,
    Instance,
    Invocation,
    Made,
    RepoModule,
    Super,
    Value,
    frame_of,
    is_unknown,
    may_be_same,
    merge,
    origin,
    via,
    without_context,
)

_MAX_LIBRARY_CHAIN = 4
_FEW = 3
_LITERAL_TYPES: dict[type, str] = {
    **dict.fromkeys((ast.Dict, ast.DictComp), "builtins.dict"),
    **dict.fromkeys((ast.List, ast.ListComp), "builtins.list"),
    **dict.fromkeys((ast.Set, ast.SetComp), "builtins.set"),
}


class Store(NamedTuple):
    """A place that sets an attribute: a target `x.name`, or a call `setattr(x, "name", ...)`."""

    name: str
    node: ast.Attribute | ast.Call
    frame: Frame | None


class Attributes(Part):
    def read(self, node: ast.Attribute, frame: Frame | None) -> Flow:
        flow, scope = self.project.flow, scope_of(node)
        own = NOTHING
        stores = [s for s in scope.attribute_stores if s.attr == node.attr]
        text = dotted(node) if stores else None
        stores = [s for s in stores if dotted(s) == text]
        if text and stores and not isinstance(scope.node, ast.Lambda):
            found = reaching(stores, node, scope)
            own = merge(flow.bound(store, frame) for store in found.stores)
            if not found.from_entry and not method_of_self(node.value):
                return own
        holders = flow.values(node.value, frame)
        held = merge(self.of(holder, node.attr) for holder in holders)
        if getattr(node.value, "attr", "") == "hparams":
            held = merge([held, *self._saved_arguments(node, frame)])
        return merge([own, held]) if own else held

    def _saved_arguments(self, node: ast.Attribute, frame: Frame | None) -> Iterator[Flow]:
        """Lightning's `save_hyperparameters()` puts those of `__init__` under `self.hparams`."""
        project = self.project
        assert isinstance(node.value, ast.Attribute)
        owners = project.flow.values(node.value.value, frame)
        for owner in (each for each in owners if isinstance(each, Instance)):
            init = project.classes.method(owner.cls.scope, "__init__")
            if init and "save_hyperparameters" in init.attribute_names:
                inside = project.calls.method_frame(init, owner)
                for each in init.bindings.get(node.attr, ())[:1]:
                    # Numbers stay out of sight: a count's default would go into checkpoints.
                    given = project.flow.bound(each, inside).items()
                    yield {v: s for v, s in given if not isinstance(origin(v), ast.Constant)}

    def of(self, holder: Value, name: str) -> Flow:
        if isinstance(holder, External):
            return self._library(holder.name, name)
        return self._of(holder, name)

    @query(NOTHING, LOST)
    def _of(self, holder: Value, name: str) -> Flow:
        if isinstance(holder, Super):
            return self._inherited(holder.receiver, name, holder.after)
        stored = merge(self.stored(store) for store in self.stores_named(holder, name))
        if isinstance(holder, RepoModule):
            return merge([self._of_module(holder, name), stored])
        if isinstance(holder, Instance):
            return merge([stored, self._of_instance(holder, name, bool(stored))])
        if isinstance(holder, Class):
            return merge([stored, self._inherited(holder, name, None)])
        if isinstance(holder, Made):
            return merge([self._of_library_object(holder, name), stored])
        kind = _LITERAL_TYPES.get(type(holder.node)) if isinstance(holder, Built) else None
        return stored or self._library(f"{kind}()" if kind else "?", name)

    def stored(self, store: Store) -> Flow:
        flow = self.project.flow
        if isinstance(store.node, ast.Call):
            found = flow.values(store.node.args[-1], store.frame)
        else:
            found = flow.bound(store.node, store.frame)
        return via(found, store.node, f"stored as `{dotted(store.node) or '.' + store.name}`")

    def stores_named(self, holder: Value, name: str) -> list[Store]:
        own = self._self_stores(holder, name) if isinstance(holder, Instance) else []
        if isinstance(holder, Class):
            own = [Store(name, node, None) for node in self._stores_on_cls(holder.scope, name)]
        if not self.project.references.attribute_stores(name, True):
            return own
        outside = self._outside_stores(without_context(holder), name)
        return own + [Store(name, node, frame_of(holder)) for node in outside]

    @shared_step
    def _stores_on_cls(self, cls: Scope, name: str) -> list[ast.Attribute]:
        classes = self.project.classes
        stores = (s for each in classes.mro(cls) for s in classes.self_stores(each).get(name, ()))
        return [s for s in stores if isinstance(s.ctx, ast.Store) and is_own_class(s.value)]

    @shared_step
    def _outside_stores(self, holder: Value, name: str) -> list[ast.Attribute]:
        stores = self.project.references.attribute_stores(name, True)
        if isinstance(holder, RepoModule) and not self.project.references.is_passed_on(holder):
            stores = [each for each in stores if may_name_module(each.value)]
        if stores[_FEW:] and self.memo.spares(stores[0]):
            return []
        return [s for s in stores if any(may_be_same(holder, r) for r in self._receivers(s))]

    def _receivers(self, store: ast.Attribute) -> Flow:
        return self.project.flow.quick_values(store.value).in_read_code()

    @query([])
    def all_stores(self, holder: Value) -> list[Store]:
        """Every store on an object, by its own methods and from outside."""
        stores = self._self_stores(holder, None) if isinstance(holder, Instance) else []
        created = origin(holder)
        sites = [created] if isinstance(created, ast.expr) else []
        if isinstance(holder, Instance) and not created:
            sites = [site.node for site in self.project.callers.constructions(holder.cls.scope)]
        for site in sites:
            nodes = self.project.uses.of_object(site, frame_of(holder))
            for node in (*nodes, *through_wrappers(self.project, nodes)):
                if store := _store_through(node, frame_of(holder)):
                    stores.append(store)
        return list({store.node: store for store in stores}.values())

    def _self_stores(self, instance: Instance, name: str | None) -> list[Store]:
        calls = self.project.calls
        return [
            Store(
                each, node, calls.nested_frame(scope_of(node), calls.method_frame(method, instance))
            )
            for each, node, method in self._class_stores(instance.cls.scope, name)
        ]

    @shared_step
    def _class_stores(
        self, cls: Scope, name: str | None
    ) -> list[tuple[str, ast.Attribute | ast.Call, Scope]]:
        """The stores on `self` that may run on an object of the class, each with its method."""
        found: list[tuple[str, ast.Attribute | ast.Call, Scope]] = []
        for base in self.project.classes.mro(cls):
            by_name = self.project.classes.self_stores(base)
            for each in by_name if name is None else [name] if name in by_name else []:
                for node in _final_stores(by_name[each]):
                    method = method_of_self(node.value)
                    if method and self._runs_on(method, cls):
                        found.append((each, node, method))
            found += (each for each in self._calls_that_store(base) if name in (None, each[0]))
        return found

    @shared_step
    def _calls_that_store(self, cls: Scope) -> list[tuple[str, ast.Call, Scope]]:
        self.memo.depend_on(cls.module)
        if not (cls.module.mentions("setattr") or cls.module.mentions("__setattr__")):
            return []
        calls = ((call, method) for method in cls.children for call in method.calls)
        return [(key, call, method) for call, method in calls if (key := _set_on_self(call))]

    @query(True)
    def _runs_on(self, method: Scope, cls: Scope) -> bool:
        """False if the class overrides the method without calling it."""
        for each in self.project.classes.mro(cls):
            if each is method.owner_class:
                break
            if method.name in each.bindings and not any(
                last_name(call.func) == method.name and not _is_self_call(call)
                for scope in each.walk()
                for call in scope.calls
            ):
                return False
        return True

    def _of_module(self, package: RepoModule, name: str) -> Flow:
        found = self.project.flow.exported(package.module, name) if package.module else NOTHING
        submodule = self.project.imports.submodule(package, name)
        # `from . import name` in `__init__.py` asks for itself, and comes back with nothing known.
        if submodule and all(map(is_unknown, found)):
            return {as_imported(submodule): None}
        return found

    def _of_instance(self, instance: Instance, name: str, is_stored: bool) -> Flow:
        classes, cls = self.project.classes, instance.cls.scope
        field = self.field(instance, name)
        if field or is_stored:
            return field
        if classes.lookup(cls, name) or not (hook := classes.method(cls, "__getattr__")):
            return self._inherited(instance, name, None)
        return self.project.calls.returned(self.project.calls.method_frame(hook, instance))

    def field(self, instance: Instance, name: str) -> Flow:
        """A dataclass field, from the constructor's arguments."""
        fields = self.project.classes.fields(instance.cls.scope)
        if name not in fields:
            return NOTHING
        slot, calls = Slot(fields.index(name), name), self.project.calls
        passed = [calls.argument(each, slot) for each in self.constructions(instance)]
        flows = [each.flow for each in passed]
        if not all(each.is_certain for each in passed):
            flows += map(
                self.project.flow.bound, self.project.classes.lookup(instance.cls.scope, name)
            )
        return merge(flows)

    def constructions(self, instance: Instance) -> list[Invocation]:
        if instance.invocation:
            return [instance.invocation]
        return self.project.callers.constructions(instance.cls.scope)

    def _inherited(self, receiver: Value, name: str, after: Scope | None) -> Flow:
        cls = receiver.cls if isinstance(receiver, Instance) else receiver
        if not isinstance(cls, Class):
            return LOST
        classes = self.project.classes
        bindings = classes.lookup(cls.scope, name, after)
        if bindings:
            found = merge(self.project.flow.bound(binding, cls.closure) for binding in bindings)
            return merge(self._bind(value, receiver, cls) for value in found)
        if name == "__class__":
            return {cls: None}
        bases = classes.library_bases(cls.scope) or ["?"]
        return merge(self._library(base if base == "?" else f"{base}()", name) for base in bases)

    def _bind(self, value: Value, receiver: Value, cls: Class) -> Flow:
        if not isinstance(value, Function) or not value.scope.receiver_parameter:
            return {value: None}
        if "classmethod" in value.scope.decorators:
            return {value._replace(receiver=cls): None}
        if not isinstance(receiver, Instance):
            return {value: None}
        if value.scope.is_property:
            calls = self.project.calls
            return calls.returned(calls.method_frame(value.scope, receiver))
        return (
            NOTHING
            if "setter" in value.scope.decorators
            else {value._replace(receiver=receiver): None}
        )

    def _of_library_object(self, made: Made, name: str) -> Flow:
        calls, library = self.project.calls, self.project.library
        if WRAPPERS.get(made.name) == name:
            return calls.argument(made.invocation, Slot(0, name)).flow
        if made.name in NAMESPACES or (made.name in MAPPINGS and "Dict" in made.name[-8:]):
            given = merge(
                [
                    calls.argument(made.invocation, Slot(None, name)).flow,
                    self.project.containers.item(
                        calls.argument(made.invocation, Slot(0, None)).flow, name
                    ),
                ]
            )
            if known := {value: step for value, step in given.items() if not is_unknown(value)}:
                return known
        return self._library("?" if is_unknown(made) else library.object_of(made.name), name)

    def _library(self, owner: str, name: str) -> Flow:
        if owner.startswith("?") or owner.count("(") > _MAX_LIBRARY_CHAIN or len(owner) > 160:
            owner = UNKNOWN.name
        return _only(self.project.library.canonical(f"{owner}.{name}"))


@lru_cache(1 << 14)
def _only(library_name: str) -> Flow:
    return {External(library_name): None}


def _final_stores(stores: list[ast.Attribute]) -> Iterator[ast.Attribute]:
    """Leave out what the same function always overwrites or deletes."""
    for scope in dict.fromkeys(map(scope_of, stores)):
        here = [store for store in stores if scope_of(store) is scope]
        plain = [store for store in here if not isinstance(parent(store), ast.AugAssign)]
        for store in surviving(plain, scope):
            if isinstance(store, ast.Attribute) and isinstance(store.ctx, ast.Store):
                yield store


def _set_on_self(call: ast.Call) -> str | None:
    """The attribute that `setattr` sets, or the `__setattr__` by which a frozen class does."""
    match last_name(call.func), call.args:
        case "setattr", [holder, key, _] if method_of_self(holder):
            return str(constant_key(key) or "<computed>")
        case "__setattr__", [holder, ast.Constant(str(name)), _] if method_of_self(holder):
            return name
        case "__setattr__", [ast.Constant(str(name)), _] if "super(" in ast.unparse(call.func):
            return name
    return None


def _store_through(node: ast.expr, frame: Frame | None) -> Store | None:
    owner = parent(node)
    if isinstance(owner, ast.Attribute) and isinstance(owner.ctx, ast.Store):
        return Store(owner.attr, owner, frame)
    if isinstance(owner, ast.Call) and call_of(node) is None and dotted(owner.func) == "setattr":
        if len(owner.args) == 3 and owner.args[0] is node:
            return Store(str(constant_key(owner.args[1]) or "<computed>"), owner, frame)
    return None


def _is_self_call(call: ast.Call) -> bool:
    return isinstance(call.func, ast.Attribute) and bool(method_of_self(call.func.value))
