"""What reaches a loader through an object that was lost track of, told by a member's name."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..flow.calls import direct_argument
from ..flow.gaps import watched
from ..flow.values import Flow, Function, is_partial, is_unknown, merge, via
from ..library.boundaries import Kind
from ..library.objects import TRANSFORM_ATTRIBUTES
from ..syntax.nodes import assigned_expression, dotted
from ..syntax.reaching import bindings_of
from ..syntax.scopes import module_of
from .crossings import NOTES, Crossing, Shipment
from .part import ProcessPart


class Namesakes(ProcessPart):
    def shipments(self) -> list[Shipment]:
        """A presumption, so a search that stops short leaves no gap."""
        loaders = self.project.crossings.loaders
        found = (each for loader in self.memo.each(loaders) for each in self._functions_of(loader))
        return watched(lambda: [*found, *self._transforms()] if loaders else []).so_far

    def _functions_of(self, loader: Crossing) -> Iterator[Shipment]:
        """As in `collate_fn=task.collate` and `collate_fn=dataset.make_collate()`."""
        for slot in loader.boundary.sends[1:]:
            given = direct_argument(loader.invocation, slot)
            for node in _spelt_as(given.node) if given else ():
                member = node.func if isinstance(node, ast.Call) else node
                if isinstance(member, ast.Attribute) and self._is_lost(member.value):
                    name = member.attr
                    flow = self._stored_as(name) if member is node else self._returned_by(name)
                    code = {v: s for v, s in flow.items() if type(v) is Function or is_partial(v)}
                    flow = via(code, member, f"may be the `.{name}` that is meant here")
                    yield _presumed_sent(flow, loader)

    def _is_lost(self, holder: ast.expr) -> bool:
        return any(map(is_unknown, self.project.flow.quick_values(holder).so_far))

    def _stored_as(self, name: str) -> Flow:
        stores = self.memo.each(self.project.references.attribute_stores(name))
        return merge(map(self.project.flow.bound, stores))

    def _returned_by(self, name: str) -> Flow:
        calls = self.project.calls
        scopes = (s for module in self.project.mentioning(name) for s in module.index.scopes)
        methods = self.memo.each(s for s in scopes if s.name == name and s.owner_class)
        return merge(calls.returned(calls.frame(method)) for method in methods)

    def _transforms(self) -> Iterator[Shipment]:
        """As in `dataset.transform = ...`, where that object also goes to a loader."""
        project = self.project
        for name in TRANSFORM_ATTRIBUTES:
            for store in self.memo.each(project.references.attribute_stores(name, True)):
                if self._is_lost(store.value) and (loader := self._loader_of(store.value)):
                    flow = via(project.flow.bound(store), store, f"stored as `.{name}`")
                    yield _presumed_sent(flow, loader)

    def _loader_of(self, dataset: ast.expr) -> Crossing | None:
        """One in the same file that is given that variable, or what it is a part of."""
        path = f"{dotted(dataset)}."
        for loader in self.project.crossings.loaders:
            given = direct_argument(loader.invocation, loader.boundary.sends[0])
            if given and module_of(given.node) is module_of(dataset):
                if (name := dotted(given.node)) and path.startswith(f"{name}."):
                    return loader
        return None


def _presumed_sent(flow: Flow, loader: Crossing) -> Shipment:
    return Shipment(Kind.LOADER, loader.node, NOTES[Kind.LOADER], flow, is_assumed=True)


def _spelt_as(node: ast.expr) -> Iterator[ast.expr]:
    """The expression, or those that a variable or a choice stands for."""
    if isinstance(node, ast.IfExp):
        yield from (node.body, node.orelse)
    elif isinstance(node, ast.Name):
        yield from filter(None, map(assigned_expression, bindings_of(node)))
    else:
        yield node
