"""The models of an installable package, which its users save whole or give to `mp.spawn`."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterator

from ..flow.gaps import watched
from ..flow.values import Class, Function, Instance, Made, Value, via
from ..library.boundaries import Kind
from ..library.objects import CLASS_FACTORIES
from ..syntax.nodes import assigned_expression, dotted, is_scalar
from ..syntax.scopes import Module, Scope, module_of
from .crossings import Shipment
from .part import ProcessPart

_NOT_INSTALLED = re.compile(r"(^|/)(tests?|examples?|docs?|scripts|benchmarks?|tools)(/|_)")
# With less, the search would be cut short nearly at once.
_LEAST_FUEL = 50_000
_NOTE = "`{}` is a model of an installable package, whose users may save it whole"


class Published(ProcessPart):
    def shipments(self) -> list[Shipment]:
        """A presumption, so a search that stops short leaves no gap."""
        if self.memo.fuel < _LEAST_FUEL or not self.project.tree.is_installable:
            return []
        with self.memo.task("what models keep"):
            return watched(
                lambda: [each for cls in self._models() for each in self._of(cls)]
            ).so_far

    def _models(self) -> Iterator[Scope]:
        project = self.project
        for module in filter(self._is_installed, project.mentioning("class")):
            for cls in (each for each in module.scope.children if each.is_class):
                if self.memo.is_thrifty:
                    return
                if any(name.startswith("torch.nn.") for name in project.classes.library_bases(cls)):
                    yield cls

    def _is_installed(self, module: Module) -> bool:
        is_in_package = self.project.imports.is_package(posixpath.dirname(module.path))
        return is_in_package and not _NOT_INSTALLED.search(module.path)

    def _of(self, cls: Scope) -> Iterator[Shipment]:
        """Only the code that it keeps: a walk of every model would take too long."""
        for name, stores in self.project.classes.self_stores(cls).items():
            for store in self.memo.each(stores):
                given = assigned_expression(store)
                if not given or is_scalar(given) or _is_layer(given):
                    continue
                found = self.project.flow.quick_values(given).so_far
                if kept := {v: step for v, step in found.items() if self._is_own_code(v)}:
                    flow = via(kept, store, f"stored as `self.{name}`")
                    saved = Shipment(Kind.CHECKPOINT, cls.node, _NOTE.format(cls.name), flow)
                    yield saved._replace(is_assumed=True, is_up_to_users=True)

    def _is_own_code(self, value: Value) -> bool:
        """What pickle may not find by name, and the package itself has written."""
        code = value.cls if isinstance(value, Instance) else value
        if isinstance(code, Function | Class):
            is_nameless = code.scope.is_local or isinstance(code.scope.node, ast.Lambda)
            return is_nameless and self._is_installed(code.scope.module)
        return (
            isinstance(value, Made)
            and value.name.endswith("()")
            and value.name[:-2] in CLASS_FACTORIES
            and self._is_installed(module_of(value.node))
        )


def _is_layer(node: ast.expr) -> bool:
    name = dotted(node.func) if isinstance(node, ast.Call) else None
    return bool(name and name.startswith(("nn.", "torch.")))
