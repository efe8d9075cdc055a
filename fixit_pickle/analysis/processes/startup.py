"""Where processes start, and which module-level code leads there."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property

from ..flow.memo import Part, query
from ..flow.values import Step
from ..library.boundaries import PROCESS, Kind
from ..library.objects import TRAINER_METHODS
from ..syntax.nodes import call_taking, last_name, method_call_on
from ..syntax.scopes import Module, module_of, scope_of
from .crossings import Crossing

_LOOKS_ONLY = {
    "len",
    "print",
    "isinstance",
    "hasattr",
    "getattr",
    "type",
    "str",
    "format",
    "append",
}
_MAX_ENTRIES = 400


class Startup(Part):
    @query({})
    def entries(self, node: ast.AST) -> dict[ast.AST, Step | None]:
        """The module-level expressions whose evaluation may run a node, with the calls between."""
        function = scope_of(node).function
        if not function:
            return {node: None}
        found: dict[ast.AST, Step | None] = {}
        for site in self.project.callers.of(function):
            if not site.is_remote and len(found) < _MAX_ENTRIES:
                for entry, step in self.entries(site.node).items():
                    found.setdefault(entry, Step(site.node, f"calls `{function.name}`", step))
        return found

    @cached_property
    def by_module(self) -> dict[Module, dict[ast.AST, Step]]:
        """For each module, its module-level expressions that start processes."""
        found: dict[Module, dict[ast.AST, Step]] = {}
        for node, note, origin in self._starts():
            homes = {module_of(entry) for entry in self.entries(origin)} if origin else set()
            for entry, step in self.entries(node).items():
                module = module_of(entry)
                # A shared function that loops over a loader starts nothing for a script whose own
                # loader has no workers.
                if not homes or any(self._may_use(module, home) for home in homes):
                    found.setdefault(module, {}).setdefault(entry, Step(node, note, step))
        return found

    def _may_use(self, module: Module, home: Module) -> bool:
        return home is module or bool(self.project.imports.importers(home))

    def _starts(self) -> Iterator[tuple[ast.AST, str, ast.AST | None]]:
        project = self.project
        processes = [c.node for c in project.crossings.active if c.name == PROCESS]
        for cls in project.classes.derived_from(PROCESS):
            processes += [each.node for each in project.callers.constructions(cls)]
        for node in processes:
            yield from ((call, "starts a process", node) for call in self._start_calls(node))
        loaders = [each for each in project.crossings.active if each.kind is Kind.LOADER]
        for loader in loaders:
            for node in self._iterations(loader):
                yield node, "starts the loader's workers", loader.node
        for name in TRAINER_METHODS if loaders else ():
            for invocation in project.callers.of_library(name):
                yield invocation.node, "starts the loaders' workers", None
        for crossing in project.crossings.active:
            if crossing.boundary.starts:
                yield crossing.node, "starts processes", None

    def _start_calls(self, process: ast.expr) -> Iterator[ast.expr]:
        reach = self.project.uses.of(process)
        methods = (method_call_on(use.node) for use in reach.uses if not use.inside)
        calls = [method[1] for method in methods if method and method[0] == "start"]
        yield from calls
        if not calls and not reach.is_complete:
            yield process

    def _iterations(self, loader: Crossing) -> Iterator[ast.expr]:
        project, objects = self.project, [loader.node]
        method = scope_of(loader.node).function
        if (
            method
            and method.owner_class
            and last_name(getattr(loader.node, "func", loader.node)) == "__init__"
        ):
            objects = [site.node for site in project.callers.of(method)]
        for made in objects:
            reach = project.uses.of(made)
            nodes = [
                use.node for use in reach.uses if self._may_iterate(use.node, bool(use.inside))
            ]
            yield from nodes
            if not reach.is_complete or (not nodes and scope_of(made).function):
                yield from self._if_never_imported(made)

    def _may_iterate(self, node: ast.expr, is_container: bool) -> bool:
        if not is_container and self.project.callers.iterates(node):
            return True
        call = call_taking(node)
        return bool(call and last_name(call.func) not in _LOOKS_ONLY)

    def _if_never_imported(self, loader: ast.expr) -> Iterator[ast.expr]:
        """The trail is lost, but a script without any guard builds a loader in order to use it."""
        for entry in self.entries(loader):
            module = module_of(entry)
            if not module.mentions("__main__") and not self.project.imports.importers(module):
                if isinstance(entry, ast.expr):
                    yield entry
