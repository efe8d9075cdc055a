"""The variables that a program hands to its workers, and what would keep one from being copied."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ..flow.gaps import watched
from ..flow.memo import query
from ..flow.values import (
    Class,
    External,
    Flow,
    Function,
    Generator,
    Instance,
    Made,
    RepoModule,
    merge,
    origin,
)
from ..library import Library
from ..library.boundaries import Kind
from ..library.handles import INHERITED_ONLY, NPZ, Handle
from ..library.inheritance import INHERIT, INHERIT_CALL, PICKLE_WELL, SEEDS, STAY_BEHIND
from ..syntax.nodes import both_spellings, constant_key, defaults, last_name, under_main_guard
from ..syntax.scopes import Module, module_of, where
from .crossings import Shipment
from .part import ProcessPart
from .pickling import Held, Pickled

Owner = RepoModule | Class | Function | External
NOTE = "handed to workers here"


class Variable(NamedTuple):
    """An attribute of a module, a class, a function or a library, by its name at run time."""

    owner: Owner
    name: str


class Hindrance(NamedTuple):
    # It completes "It holds ...".
    what: str
    # False for a library's object that may well pickle, or a handle that a rule can repair.
    is_certain: bool


class Seed(NamedTuple):
    call: ast.expr
    generator: str
    # The top-level code that leads to the call.
    entry: ast.AST
    is_guarded: bool


class Inheritance(ProcessPart):
    @cached_property
    def handed(self) -> dict[Variable, ast.expr]:
        """Each with its call of `inherit`."""
        found: dict[Variable, ast.expr] = {}
        for call in watched(lambda: self.project.callers.of_library(INHERIT)).so_far:
            nodes = [argument.node for argument in call.arguments]
            for owner in self._owners(nodes[0]) if nodes else ():
                found |= {Variable(owner, str(constant_key(n))): call.node for n in nodes[1:]}
        return found

    @query({}, is_table=True)
    def seeds(self) -> dict[Module, list[Seed]]:
        """By the module whose top level leads to them."""
        project, found = self.project, defaultdict[Module, list[Seed]](list)
        for name, generators in SEEDS.items():
            for call in self.memo.each(c for c in project.callers.of_library(name) if c.arguments):
                for entry in project.call_graph.entries(call.node):
                    seeds = (Seed(call.node, g, entry, under_main_guard(entry)) for g in generators)
                    found[module_of(entry)] += seeds
        return found

    def _owners(self, node: ast.expr) -> list[Owner]:
        if isinstance(node, ast.Call) and last_name(node.func) == "globals":
            return [self.project.imports.value_of(module_of(node))]
        values = self.project.flow.values(node)
        return [each for each in values if isinstance(each, Owner)]

    def values(self, variable: Variable) -> Flow:
        project, (owner, name) = self.project, variable
        if isinstance(owner, Function) and name.endswith("defaults__"):
            return merge(map(project.flow.values, defaults(owner.scope.definition).values()))
        module = owner.module if isinstance(owner, RepoModule) else None
        bindings = module.scope.bindings.get(name, ()) if module else ()
        names = both_spellings(name, owner.scope.node) if isinstance(owner, Class) else [name]
        stored = (project.attributes.of(owner, each) for each in names)
        return merge([*stored, *map(project.flow.bound, bindings)])

    def shipments(self) -> list[Shipment]:
        project, handed = self.project, self.handed.items()
        sent = [(call, self.values(v)) for v, call in handed if not isinstance(v.owner, External)]
        for call in watched(lambda: project.callers.of_library(INHERIT_CALL)).so_far:
            sent += ((call.node, flow) for _, flow in [*project.calls.all_arguments(call)][1:])
        return [Shipment(Kind.PROCESS, node, NOTE, flow, is_inherited=True) for node, flow in sent]

    def hindrance(self, flow: Flow, at: ast.AST) -> Hindrance | None:
        """The worst that is in sight. What is not fails loudly, when a worker starts."""
        found = watched(lambda: list(self.hindrances(flow, at))).so_far
        return max(found, key=lambda each: each.is_certain, default=None)

    def hindrances(self, flow: Flow, at: ast.AST) -> Iterator[Hindrance]:
        return filter(None, map(self._hindrance_of, self.project.pickling.parts_of(flow, at)))

    def _hindrance_of(self, pickled: Pickled) -> Hindrance | None:
        value, made = pickled.value, origin(pickled.value)
        attribute = pickled.nearest_attribute()
        is_on_object = bool(
            attribute and attribute.holder and isinstance(attribute.holder.value, Instance)
        )
        if made and (isinstance(value, Generator) or isinstance(made, ast.GeneratorExp)):
            return Hindrance(f"a generator ({where(made)})", not is_on_object)
        if isinstance(value, External) and value.name.startswith("sys.std"):
            return Hindrance(f"`{value.name}`", True)
        if not made or not isinstance(value, Made) or pickled.held is Held.CLASS:
            return None
        if handle := _handle_made_by(self.project.library, value):
            is_repaired = is_on_object and bool(handle.family)
            return Hindrance(f"{handle.title} ({where(made)})", not is_repaired)
        if title := STAY_BEHIND.get(value.name):
            return Hindrance(f"{title} ({where(made)})", not (is_on_object and "log" in value.name))
        if not value.name.startswith(PICKLE_WELL):
            return Hindrance(f"an object of `{value.name}`", False)
        return None


def _handle_made_by(library: Library, made: Made) -> Handle | None:
    root, _, method = made.name.partition("().")
    if whole := method and library.call(made.name).handle:
        return whole
    handle = library.call(root).handle
    if handle is NPZ:
        words = {constant_key(n) or getattr(n, "arg", "") for n in ast.walk(made.node)}
        if "mmap_mode" in words:
            return Handle("a memory map")
        return NPZ if not method and any(str(w).endswith(".npz") for w in words) else None
    if not handle or handle is INHERITED_ONLY:
        return None
    return handle.derives.get(method) if method else handle
