"""Where processes start, and which module-level code leads there."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ..flow.gaps import Answer, watched
from ..flow.memo import query
from ..flow.values import Class, Instance, Invocation, Step, StepKind, constants
from ..library.boundaries import PROCESS, START_METHOD_CHOICES, Kind
from ..library.framework_calls import WEB_LOADER
from ..syntax.nodes import call_taking, last_name, method_call_on, under_main_guard
from ..syntax.nodes import start as position
from ..syntax.scopes import Module, Scope, module_of, scope_of
from .crossings import Crossing
from .part import ProcessPart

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


class _Makers(NamedTuple):
    nodes: list[ast.AST]
    homes: frozenset[Module]
    # Whether any file may get at what they make.
    is_shared: bool


class Startup(ProcessPart):
    @cached_property
    def by_module(self) -> Answer[dict[Module, dict[ast.AST, Step]]]:
        """For each module, its module-level expressions that start processes."""
        with self.memo.task("what starts processes"):
            return watched(self._by_module)

    def _by_module(self) -> dict[Module, dict[ast.AST, Step]]:
        found: dict[Module, dict[ast.AST, Step]] = {}
        entries = self.project.call_graph.entries
        origins: dict[ast.AST, tuple[Step, dict[ast.AST | None, None]]] = {}
        for start, origin in self._found_starts.everywhere():
            origins.setdefault(start.node, (start, {}))[1][origin] = None
        for start, made_at in origins.values():
            # For each loader or process, the top-level code that leads to its making.
            ways = [self._makers(origin) for origin in made_at]
            for entry, step in entries(start.node).items():
                module = module_of(entry)
                if entry not in found.get(module, ()) and any(_may_start(entry, w) for w in ways):
                    found.setdefault(module, {})[entry] = start._replace(earlier=step)
        return found

    @query(_Makers([], frozenset(), True), is_table=True)
    def _makers(self, origin: ast.AST | None) -> _Makers:
        nodes = list(self.project.call_graph.entries(origin)) if origin else []
        homes = frozenset(map(module_of, nodes))
        return _Makers(nodes, homes, not homes or any(map(self.project.imports.is_imported, homes)))

    @cached_property
    def _found_starts(self) -> Answer[list[tuple[Step, ast.AST | None]]]:
        with self.memo.task("where processes start"):
            return watched(lambda: list(self._starts()))

    def makes_what_it_starts(self, script: Module) -> bool:
        """Whether each loader or process that it starts comes from a listed call in its text."""
        own = {e.node for e in self.project.crossings.active if module_of(e.node) is script}
        started = {step.node for step in self.by_module.so_far.get(script, {}).values()}
        starts = (each for each in self._found_starts.so_far if each[0].node in started)
        return own.issuperset(made or step.node for step, made in starts)

    def never_forks(self, script: Module) -> bool:
        """Whether it spawns its processes on every platform, so that none inherits a thing."""
        project = self.project
        for name, slot in START_METHOD_CHOICES.items():
            for call in project.callers.of_library(name):
                given = project.calls.argument(call, slot).flow
                methods = list(constants(given)) if given else ["spawn"] * name.endswith("spawn")
                if methods == ["spawn"] and len(given) <= 1:
                    if script in map(module_of, project.call_graph.entries(call.node)):
                        return True
        return False

    @cached_property
    def steps(self) -> list[Step]:
        """Each place that starts processes, whether or not a script leads there."""
        return list(dict.fromkeys(step for step, _ in self._found_starts.so_far))

    def _starts(self) -> Iterator[tuple[Step, ast.AST | None]]:
        project = self.project
        for cls in project.classes.derived_from(PROCESS):
            for node in (each.node for each in project.callers.constructions(cls)):
                calls = self._start_calls(node, ("start",))
                yield from ((Step(call, "starts a process"), node) for call in calls)
        for crossing in project.crossings.active:
            boundary, node = crossing.boundary, crossing.node
            kind = StepKind.LOADER if crossing.kind is Kind.LOADER else None
            note = "starts the loader's workers" if kind else "starts processes"
            if boundary.starts:
                yield Step(node, note, kind=kind), None
            elif boundary.started_by:
                note = "starts a process" if crossing.name == PROCESS else note
                calls = self._start_calls(node, boundary.started_by)
                yield from ((Step(call, note, kind=kind), node) for call in calls)
            elif kind:
                yield from ((Step(e, note, kind=kind), node) for e in self._iterations(crossing))
        yield from ((step, None) for step in project.sightings.starts())
        runners = (name for name, call in project.library.calls.items() if call.runs_loaders)
        for name in runners if project.crossings.loaders else ():
            for call in project.callers.of_library(name):
                yield Step(call.node, "starts the loaders' workers", kind=StepKind.LOADER), None

    def _start_calls(self, made: ast.expr, names: tuple[str, ...]) -> Iterator[ast.expr]:
        reach = self.project.uses.of(made)
        methods = (method_call_on(use.node) for use in reach.in_read_code() if not use.inside)
        calls = [method[1] for method in methods if method and method[0] in names]
        yield from calls
        if not calls and reach.gap:
            yield made

    def _iterations(self, loader: Crossing) -> Iterator[ast.expr]:
        project, objects = self.project, [loader.node]
        method = scope_of(loader.node).function
        if (
            method
            and method.owner_class
            and last_name(getattr(loader.node, "func", loader.node)) == "__init__"
        ):
            sites = project.callers.of(method)
            objects = [
                s.node for s in sites if self._is_given_workers(loader, method, s.invocation)
            ]
        for made in objects:
            reach = project.uses.of(made)
            nodes = [
                use.node
                for use in reach.in_read_code()
                if self._may_iterate(use.node, bool(use.inside))
            ]
            yield from nodes
            if loader.name == WEB_LOADER:
                # Each of its methods gives the loader with one more stage.
                calls = filter(None, (method_call_on(use.node) for use in reach.so_far))
                objects += [call for _, call in calls if call not in objects]
            if reach.gap or (not nodes and scope_of(made).function):
                yield from self._if_never_imported(made)

    def _is_given_workers(self, loader: Crossing, init: Scope, call: Invocation) -> bool:
        """Whether one construction of a loader's subclass passes it a count."""
        calls, slot = self.project.calls, loader.boundary.workers
        if not slot or not init.owner_class:
            return True
        if last_name(getattr(call.node, "func", call.node)) == "__init__":
            return True
        frame = calls.frame(init, call, Instance(Class(init.owner_class), call), None)
        count = watched(lambda: calls.argument(loader.invocation._replace(frame=frame), slot))
        return bool(count.gap or count.so_far.flow)

    def _may_iterate(self, node: ast.expr, is_container: bool) -> bool:
        if not is_container and self.project.callers.iterates(node):
            return True
        call = call_taking(node)
        return bool(call and last_name(call.func) not in _LOOKS_ONLY)

    def _if_never_imported(self, loader: ast.expr) -> Iterator[ast.expr]:
        """The trail is lost, but a script without any guard builds a loader in order to use it."""
        for entry in self.project.call_graph.entries(loader):
            module = module_of(entry)
            if not module.mentions("__main__") and not self.project.imports.is_imported(module):
                if isinstance(entry, ast.expr):
                    yield entry


def _may_start(entry: ast.AST, makers: _Makers) -> bool:
    """A shared loop over a loader starts nothing for a script whose own loader has no workers."""
    if not makers.is_shared and module_of(entry) not in makers.homes:
        return False
    return not makers.nodes or not all(_is_made_later(each, entry) for each in makers.nodes)


def _is_made_later(maker: ast.AST, entry: ast.AST) -> bool:
    """Whether a main guard makes the object only once that code has run."""
    if not under_main_guard(maker) or under_main_guard(entry):
        return False
    return module_of(maker) is not module_of(entry) or position(entry) < position(maker)
