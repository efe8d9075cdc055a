"""What a run has shown. It counts as known, whatever the library table says."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ..flow.values import Class, Flow, Function, Instance, Made, Step, invocation_of, merge
from ..library.boundaries import Kind
from ..library.calls import Keeps
from ..library.effects import REPEATABLE, Effect, effect_of
from ..library.handles import SEEN_HANDLE, SEEN_TOOL, Handle
from ..syntax.layout import first_line
from ..syntax.nodes import last_name, start, top_statement
from ..syntax.scopes import Module, Scope, module_of
from .crossings import Shipment
from .holdings import Held
from .part import ProcessPart


class Seen(Enum):
    DEFINITION = "defines a function or class that could not be pickled"
    HOLDER = "defines the class of an object that was sent"
    STORE = "sets the attribute that could not be pickled"
    SENDING = "handed it over"
    START = "started processes during a worker's import"
    GLOBAL = "sets a global that a worker lacked"
    IN_WORKER = "ran in a worker"


class Sighting(NamedTuple):
    what: Seen
    path: Path
    # The line, stripped. Its number would not outlast the next edit.
    text: str


class Evidence(NamedTuple):
    sightings: frozenset[Sighting] = frozenset()
    # For each object that could not be pickled, the attributes that lead to it.
    paths: frozenset[tuple[str, ...]] = frozenset()
    kind: Kind = Kind.LOADER


class Sightings(ProcessPart):
    def _modules(self, *wanted: Seen) -> Iterator[tuple[Module, set[int]]]:
        """Each with the numbers of its lines that were seen."""
        project, texts = self.project, dict[Path, set[str]]()
        for each in (each for each in project.evidence.sightings if each.what in wanted):
            texts.setdefault(each.path, set()).add(each.text)
        for path in sorted(p for p in texts if p.is_relative_to(project.tree.root)):
            if module := project.modules.get(path.relative_to(project.tree.root).as_posix()):
                lines = enumerate(module.source.lines, 1)
                yield module, {number for number, line in lines if line.strip() in texts[path]}

    def has_seen(self, node: ast.AST, *wanted: Seen) -> bool:
        """For a definition its header counts, and for other code any of its lines."""
        first = first_line(node) if isinstance(node, ast.stmt) else start(node)[0]
        last = start(node)[0] if hasattr(node, "name") else getattr(node, "end_lineno", first)
        return any(
            module is module_of(node) and any(first <= number <= last for number in numbers)
            for module, numbers in self._modules(*wanted)
        )

    def _scopes(self, what: Seen) -> Iterator[Scope]:
        for module, numbers in self._modules(what):
            for scope in (each for each in module.index.scopes if each.name):
                node, is_anywhere = scope.node, what is Seen.IN_WORKER and scope.is_function
                first = first_line(node) if isinstance(node, ast.stmt) else start(node)[0]
                last = getattr(node, "end_lineno", 0) if is_anywhere else start(node)[0]
                if any(first <= number <= last for number in numbers):
                    yield scope

    def shipments(self) -> Iterator[Shipment]:
        project, kind, note = self.project, self.project.evidence.kind, "pickled in a run"
        for module, numbers in self._modules(Seen.SENDING):
            for call in (c for s in module.index.scopes for c in s.calls if c.lineno in numbers):
                given = merge(flow for _, flow in project.calls.all_arguments(invocation_of(call)))
                yield Shipment(kind, call, note, given, is_assumed=True)
        for what in (Seen.DEFINITION, Seen.HOLDER, Seen.IN_WORKER):
            for scope in self._scopes(what):
                cls = scope if scope.is_class else scope.owner_class
                flow: Flow = {Instance(Class(cls)): None} if cls else {Function(scope): None}
                if cls and scope is not cls:
                    flow[Function(scope, None, Instance(Class(cls)))] = None
                if what is not Seen.IN_WORKER or not scope.is_local:
                    yield Shipment(kind, scope.node, note, flow, is_assumed=True)

    def starts(self) -> Iterator[Step]:
        note = "starts processes, as a run showed"
        for module, numbers in self._modules(Seen.START):
            calls: list[ast.expr] = [c for c in module.scope.calls if c.lineno in numbers]
            loops = (n for n in ast.walk(module.scope.node) if isinstance(n, ast.For))
            for node in calls or [each.iter for each in loops if each.lineno in numbers]:
                yield Step(node, note)
        # A worker lacked what the parent had set, so it started after that.
        for module, numbers in self._modules(Seen.GLOBAL):
            stores = (b for each in module.scope.bindings.values() for b in each)
            for store in (each for each in stores if start(each)[0] in numbers):
                for entry in self.project.call_graph.entries(store):
                    later = [n for n in ast.walk(top_statement(entry)) if isinstance(n, ast.Call)]
                    yield from (Step(call, note) for call in sorted(later, key=start)[-1:])

    def handle_of(self, made: Made) -> Handle | None:
        """For a library's object that the table lacks, if a run failed to pickle it."""
        if made.node not in self._culprits:
            return None
        is_repeatable = effect_of(made.name) in (Effect.NONE, *REPEATABLE)
        return SEEN_TOOL if is_repeatable else SEEN_HANDLE

    @cached_property
    def _culprits(self) -> set[ast.expr]:
        """On each path, what the last attribute that the repository sets holds."""
        stored: dict[str, list[Made]] = {}
        for pickled in self.project.pickling.all if self.project.evidence.paths else ():
            attribute = pickled.nearest_attribute()
            if attribute and attribute.place and pickled.held is not Held.CLASS:
                made = stored.setdefault(last_name(attribute.place), [])
                made += [pickled.value] if isinstance(pickled.value, Made) else []
        found: set[ast.expr] = set()
        for path in self.project.evidence.paths:
            for each in next((stored[name] for name in reversed(path) if name in stored), []):
                known = self.project.library.call(each.name)
                if not each.name.startswith(_NEVER_THE_CULPRIT) and isinstance(each.node, ast.Call):
                    found |= {each.node} if known.keeps is not Keeps.ARGUMENTS else set()
        return found


# Other rules know what these give.
_NEVER_THE_CULPRIT = tuple(
    "? builtins. collections. itertools. functools. importlib. os. glob. pathlib. argparse. "
    "types. numpy. worker_objects.".split()
)
