"""The objects of an installable package, which its users save whole or give to other processes."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterator

from ..flow.gaps import watched
from ..flow.values import Class, Flow, Function, Instance, Made, Value, may_be_true, via
from ..library.boundaries import Kind
from ..library.calls import Keeps
from ..library.handles import LMDB_READONLY
from ..library.objects import CLASS_FACTORIES, NEVER_PICKLED, STORE_ARGUMENTS, USED_UP_AS
from ..syntax.nodes import (
    assigned_expression,
    call_of,
    call_taking,
    dotted,
    is_scalar,
    last_name,
    member_of,
    parent,
)
from ..syntax.scopes import Module, Scope, method_of_self, module_of, scope_of
from .crossings import Shipment
from .getstate import pickled_state
from .part import ProcessPart

_NOT_INSTALLED = re.compile(r"(^|/)(tests?|testing|examples?|docs?|scripts|benchmarks?|tools)(/|_)")
_MODELS = ("torch.nn.", "torch.quantization.", "torch.ao.")
# With less, the search would be cut short nearly at once.
_LEAST_FUEL = 50_000
_NOTE = "`{}` is a class of an installable package, whose users may pickle its objects"


class Published(ProcessPart):
    def shipments(self) -> list[Shipment]:
        """Only some kinds of what they keep: a walk of every object would take too long.

        A presumption, so a search that stops short leaves no gap.
        """
        if self.memo.fuel < _LEAST_FUEL or not self.project.tree.is_installable:
            return []
        with self.memo.task("what a package's objects keep"):
            return watched(lambda: [*self._functions(), *self._classes(), *self._readers()]).so_far

    def _scopes(self, word: str) -> Iterator[Scope]:
        for module in filter(self.is_installed, self.project.mentioning(word)):
            for scope in self.memo.each(module.index.scopes):
                if self.memo.is_thrifty:
                    return
                yield scope

    def is_installed(self, module: Module) -> bool:
        is_in_package = self.project.imports.is_package(posixpath.dirname(module.path))
        return is_in_package and not _NOT_INSTALLED.search(module.path)

    def _is_model(self, cls: Scope) -> bool:
        return any(name.startswith(_MODELS) for name in self.project.classes.library_bases(cls))

    def _functions(self) -> Iterator[Shipment]:
        scopes = dict.fromkeys((*self._scopes("lambda"), *self._scopes("def")))
        for code in (each for each in scopes if each.is_function and _is_nameless(each)):
            if code.owner_class or self.memo.is_thrifty:
                continue
            for carrier in self._carriers(code):
                flow = self._flow_of(carrier, code)
                for store in self.project.uses.first_places(carrier, _keeper) if flow else ():
                    cls, name = _keeper(store), getattr(store, "arg", last_name(_member(store)))
                    if cls and self._may_be_pickled(cls, name, code):
                        yield _shipment(cls, _stored(flow, store, name))

    def _carriers(self, code: Scope) -> Iterator[ast.AST]:
        """Itself, and each call whose result may keep it, as a defaultdict or a layer does."""
        yield code.node
        for node in self.project.uses.first_places(code.node, _taker):
            if (call := _taker(node)) and getattr(parent(node), "arg", "") not in USED_UP_AS:
                yield call

    def _flow_of(self, carrier: ast.AST, code: Scope) -> Flow:
        if not isinstance(carrier, ast.Call):
            return {Function(code): None}
        found = self.project.flow.quick_values(carrier).so_far
        made = (v for v in found if type(v) is Made and v.node is carrier)
        # A function of an unknown library mostly just calls it.
        is_class, entry = last_name(carrier.func)[:1].isupper(), self.project.library.call
        return {v: found[v] for v in made if is_class or entry(v.name).keeps is Keeps.ARGUMENTS}

    def _may_be_pickled(self, cls: Scope, attribute: str, code: Scope) -> bool:
        classes = self.project.classes
        if not self.is_installed(cls.module) or not pickled_state(classes, cls).keeps(attribute):
            return False
        if self._is_model(cls):
            return True
        # One that calls its object back is mostly part of a service, which nobody pickles.
        members = (member_of(read) for read in code.captured_reads() if method_of_self(read))
        return all(each and not call_of(each) for each in members) and not any(
            name.startswith(NEVER_PICKLED) for name in classes.library_bases(cls)
        )

    def _readers(self) -> Iterator[Shipment]:
        """What keeps a read-only lmdb database is there to be a part of a dataset."""
        project = self.project
        for call in self.memo.each(project.callers.of_library("lmdb.open")):
            if may_be_true(project.calls.argument(call, LMDB_READONLY).flow):
                for store in project.uses.first_places(call.node, _keeper):
                    cls = _keeper(store)
                    if cls and self.is_installed(cls.module):
                        yield _shipment(cls, {Instance(Class(cls)): None}, Kind.LOADER)

    def _classes(self) -> Iterator[Shipment]:
        for cls in (each for each in self._scopes("class") if each.is_class):
            stores = self.project.classes.self_stores(cls) if self._is_model(cls) else {}
            for store in self.memo.each(each for group in stores.values() for each in group):
                given = assigned_expression(store)
                if given and not is_scalar(given) and not _is_layer(given):
                    found = self.project.flow.quick_values(given).so_far
                    if kept := {v: step for v, step in found.items() if self._has_own_class(v)}:
                        yield _shipment(cls, _stored(kept, store, store.attr))

    def _has_own_class(self, value: Value) -> bool:
        """One that pickle may not find by name, and that the package itself has written."""
        cls = value.cls if isinstance(value, Instance) else value
        if isinstance(cls, Class):
            return cls.scope.is_local and self.is_installed(cls.scope.module)
        return (
            isinstance(value, Made)
            and value.name.endswith("()")
            and value.name[:-2] in CLASS_FACTORIES
            and self.is_installed(module_of(value.node))
        )


def _shipment(cls: Scope, flow: Flow, kind: Kind = Kind.CHECKPOINT) -> Shipment:
    sent = Shipment(kind, cls.node, _NOTE.format(cls.name), flow)
    return sent._replace(is_assumed=True, is_up_to_users=True)


def _stored(kept: Flow, store: ast.AST, name: str) -> Flow:
    return via(kept, store, f"stored as `self.{name}`")


def _keeper(place: ast.AST) -> Scope | None:
    """The class whose objects keep what an attribute or a parameter is given."""
    method = None
    if isinstance(place, ast.Attribute | ast.Subscript) and isinstance(place.ctx, ast.Store):
        method = method_of_self(getattr(_member(place), "value", place))
    elif isinstance(place, ast.arg) and (init := scope_of(place)).name == "__init__":
        method = init if any(last_name(c.func) in STORE_ARGUMENTS for c in init.calls) else None
    return method.owner_class if method else None


def _taker(node: ast.AST) -> ast.Call | None:
    return call_taking(node) if isinstance(node, ast.expr) else None


def _member(store: ast.AST) -> ast.AST:
    """The `x.table` of `x.table.at[key]`."""
    while isinstance(inner := getattr(store, "value", None), ast.Attribute | ast.Subscript):
        store = inner
    return store


def _is_nameless(function: Scope) -> bool:
    return function.is_local or isinstance(function.node, ast.Lambda)


def _is_layer(node: ast.expr) -> bool:
    name = dotted(node.func) if isinstance(node, ast.Call) else None
    return bool(name and name.startswith(("nn.", "torch.")))
