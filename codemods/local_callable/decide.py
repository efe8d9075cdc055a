"""Decide whether a definition can move to module level, and what must go with it."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from functools import partial

from fixit_pickle.analysis.behaviour.mutations import certain
from fixit_pickle.analysis.behaviour.order import runs_after
from fixit_pickle.analysis.flow.gaps import Gap, inherit, watched
from fixit_pickle.analysis.flow.values import Value, origin
from fixit_pickle.analysis.library.boundaries import Kind
from fixit_pickle.analysis.library.effects import is_immutable_result
from fixit_pickle.analysis.processes.inheritance import Variable
from fixit_pickle.analysis.processes.prerequisites import Script
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    ancestors,
    contains,
    defaults,
    evaluated_nodes,
    last_name,
    member_of,
    parent,
    start,
    under_main_guard,
)
from fixit_pickle.analysis.syntax.reaching import bindings_of
from fixit_pickle.analysis.syntax.scopes import Scope, inner_scope, module_of, owner_of, scope_of
from fixit_pickle.engine.decision import if_certain
from fixit_pickle.engine.rule import Unsafe

from ..carrying.decide import Handover, place_helper
from .attributes import fixed_attributes
from .class_captures import check_class_captures, kept_captures
from .copies import must_stay_shared
from .devices import check_no_model_on_device
from .disguise import may_be_seen_through, needs_disguise
from .factories import needs_remaking
from .naming import is_name_read
from .obstacles import (
    check_inspections,
    check_movable,
    check_nothing_is_set_on,
    check_partial,
    is_loaded_anyway,
    pinned_defaults,
)
from .stability import instability, is_unbound, last_late_store

_SENT_ONCE = ("Process", "spawn", "start_processes", "Pool", "ProcessPoolExecutor")


@dataclass
class Hoist:
    scope: Scope
    # Variables that become leading parameters.
    captures: list[str] = field(default_factory=list)
    # Defaults that must still be evaluated in the old place.
    pinned: dict[ast.arg, ast.expr] = field(default_factory=dict)
    # Imports of the enclosing function, which the hoisted code repeats.
    imports: list[ast.alias] = field(default_factory=list)
    # Neighbours that it uses and that capture nothing. They move along.
    companions: list[Hoist] = field(default_factory=list)
    is_recursive: bool = False
    # Whether a deep copy of its holder must go on using the same captures.
    is_shared: bool = False
    # Whether what stands in for it must pass for a closure in other ways too.
    is_disguised: bool = False
    # Attributes of a captured `self` that are passed in its place: parameter -> their reads.
    attributes: dict[str, list[ast.Attribute]] = field(default_factory=dict)
    # If it stands above what it captures: the statement after which its partial is made.
    bound_after: ast.stmt | None = None
    # The places that name it.
    reads: list[ast.expr] = field(default_factory=list)
    # Whether the program reads its `__name__`.
    is_name_read: bool = False
    # Whether `from module import *` would pass a new public name on.
    is_exported: bool = False
    # Captures that only some branches assign, with the statement above which each starts as None.
    presets: dict[str, ast.stmt] = field(default_factory=dict)
    # Where code asserts that it is a plain function, which a partial is not.
    assertions: list[ast.Call] = field(default_factory=list)
    # Globals that it goes on reading, and that workers are handed.
    handover: Handover = field(default_factory=Handover)

    @property
    def needs_partial(self) -> bool:
        return bool(self.captures or self.attributes or self.pinned or self.is_disguised)

    @property
    def description(self) -> str:
        if self.needs_partial and self.scope.is_class:
            return "It is now a module-level class, whose __init__ takes what it captured."
        if self.is_disguised:
            return (
                "It is now a module-level function. _Closure stands in its place, as other code "
                "may read its name or set attributes on it."
            )
        if self.is_shared:
            return (
                "It is now a module-level function. _SharedPartial binds what it captured, so that "
                "a deep copy of its holder still uses the original's objects, as it did before."
            )
        if self.needs_partial:
            return "It is now a module-level function; functools.partial binds what it captured."
        return "It is now defined at module level, where pickle finds it by name."


def header_reads(definition: Scope) -> list[ast.Name]:
    """The names that are read when the definition itself runs, but for a function's defaults."""
    nodes = evaluated_nodes(definition.node)
    given = defaults(definition.definition).values() if definition.is_function else ()
    skipped = {node for default in given for node in ast.walk(default)}
    return [node for node in nodes if isinstance(node, ast.Name) and node not in skipped]


def _only_binding(owner: Scope, name: str) -> ast.AST | None:
    only, *others = owner.bindings[name]
    return None if others else only


def _is_imported(read: ast.Name) -> bool:
    bindings = bindings_of(read)
    return len(bindings) == 1 and isinstance(bindings[0], ast.alias)


def _is_small(value: Value) -> bool:
    """A literal, a number, a path or the flags."""
    name, made = getattr(value, "name", ""), origin(value)
    is_flags = name.endswith(".parse_args") and not (made and module_of(made).mentions("FileType"))
    return isinstance(made, ast.Constant | ast.JoinedStr) or is_flags or is_immutable_result(name)


class Hoister:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._plans: dict[Scope, Hoist | Unsafe] = {}
        self._gaps: dict[Scope, Gap | None] = {}

    def plan(self, scope: Scope) -> Hoist:
        """Raises Unsafe, with advice."""
        if scope not in self._plans:
            hoist = self._plans[scope] = Hoist(scope)
            try:
                self._gaps[scope] = watched(lambda: self._fill(hoist)).gap
            except Unsafe as reason:
                self._plans[scope] = reason
        plan = self._plans[scope]
        inherit(self._gaps.get(scope))
        if isinstance(plan, Unsafe):
            raise plan
        return plan

    def _fill(self, hoist: Hoist) -> None:
        scope = hoist.scope
        check_movable(self.project, scope)
        variables: dict[str, Scope] = {}
        neighbours: dict[str, Scope] = {}
        partners = self._partners(scope)
        for name, owner in self._outer_variables(scope).items():
            only = _only_binding(owner, name)
            if only is scope.node:
                hoist.is_recursive = True
            elif isinstance(only, ast.alias):
                in_header = scope.is_class and any(n.id == name for n in header_reads(scope))
                if in_header and not is_loaded_anyway(only, scope):
                    raise Unsafe(f"Move the import on line {only.lineno} to the top of the file.")
                hoist.imports.append(only)
            elif isinstance(only, DEFINITIONS) and (
                inner_scope(only) in partners or self._is_closed(inner_scope(only), set())
            ):
                neighbours[name] = inner_scope(only)
            else:
                variables[name] = owner
        if partners:
            variables = self._shared_variables([scope, *partners])
        hoist.bound_after = last_late_store(self.project, scope, list(variables))
        for name, owner in variables.items():
            is_alone = not (hoist.is_recursive or partners)
            fixed = partial(fixed_attributes, self.project, scope, name, [*hoist.attributes])
            if attributes := if_certain(fixed) if is_alone else None:
                hoist.attributes |= attributes
            else:
                self._capture(hoist, name, owner)
        place_helper(self.project, [hoist.handover])
        if scope.is_function:
            hoist.pinned = pinned_defaults(scope)
        for parameter, default in hoist.pinned.items() if self._is_task(scope) else ():
            values = self.project.flow.values(default)
            is_shared = any(getattr(v, "name", "").startswith("multiprocessing.") for v in values)
            changes = certain(self.project.mutations.of_value(parameter))
            if changes or is_shared or self.project.inheritance.hindrance(values, default):
                raise Unsafe(
                    f"Each task would get its own copy of the default for `{parameter.arg}`. "
                    "Read the global in the function instead, and run this again."
                )
        if hoist.bound_after and hoist.pinned:
            raise Unsafe("It has a computed default, and stands above what it uses. Move it down.")
        hoist.is_disguised = (
            not (hoist.is_recursive or partners)
            and needs_disguise(self.project, scope, hoist.needs_partial)
            and not may_be_seen_through(self.project, scope)
        )
        self._check_stand_in(hoist)
        if partners and (hoist.pinned or hoist.bound_after):
            raise Unsafe("It and its neighbours call each other. Move them together, by hand.")
        hoist.reads = self.project.references.reads(scope.node) if scope.name.isidentifier() else []
        hoist.is_name_read = is_name_read(self.project, scope) or (
            hoist.is_disguised and bool(self.project.mentioning(".__name__"))
        )
        hoist.is_exported = bool(self.project.imports.star_importers(scope.module))
        hoist.companions = [self._plan_neighbour(name, each) for name, each in neighbours.items()]

    def _check_stand_in(self, hoist: Hoist) -> None:
        """Whether what is left in its place does all that the definition did."""
        project, scope = self.project, hoist.scope
        if not hoist.is_disguised:
            check_nothing_is_set_on(project, scope)
        if not hoist.needs_partial:
            return
        if scope.is_class:
            check_class_captures(project, scope, hoist.captures)
            is_kept = kept_captures(scope, hoist.captures)
            if is_kept and must_stay_shared(project, scope, hoist.captures, {}):
                raise Unsafe("A deep copy of its object shares what it captures. Move it by hand.")
            return
        if not hoist.is_disguised:
            hoist.assertions = check_inspections(project, scope, keeps_attributes=False)
            hoist.is_shared = must_stay_shared(project, scope, hoist.captures, hoist.pinned)
        check_partial(project, scope, hoist.captures, hoist.pinned)

    def _called_neighbours(self, function: Scope) -> list[Scope]:
        """The functions beside it that it uses, directly or not."""
        found = [function]
        for each in found:
            for name, owner in self._outer_variables(each).items():
                only = _only_binding(owner, name)
                if isinstance(only, ast.FunctionDef) and owner is function.outer:
                    found += [] if inner_scope(only) in found else [inner_scope(only)]
        return found[1:]

    def _partners(self, function: Scope) -> list[Scope]:
        """Neighbours that call it back. They all take the same captures, and bind each other."""
        if not function.is_local or not function.is_function:
            return []
        return [
            n for n in self._called_neighbours(function) if function in self._called_neighbours(n)
        ]

    def _shared_variables(self, functions: list[Scope]) -> dict[str, Scope]:
        found = {}
        for function in sorted(functions, key=lambda each: start(each.node)):
            for name, owner in self._outer_variables(function).items():
                only = _only_binding(owner, name)
                inner = inner_scope(only) if isinstance(only, DEFINITIONS) else None
                if inner in functions or isinstance(only, ast.alias):
                    continue
                if not (inner and self._is_closed(inner, set())):
                    found[name] = owner
        if (
            clash := {name for each in functions for name in (*each.bindings, *each.declared)}
            & found.keys()
        ):
            raise Unsafe(f"It and its neighbours use `{min(clash)}` for two things. Rename one.")
        return found

    def _plan_neighbour(self, name: str, neighbour: Scope) -> Hoist:
        try:
            return self.plan(neighbour)
        except Unsafe as reason:
            line = start(neighbour.node)[0]
            raise Unsafe(f"It uses `{name}` (line {line}), which must be moved first.") from reason

    def _capture(self, hoist: Hoist, name: str, owner: Scope) -> None:
        scope, after = hoist.scope, hoist.bound_after
        problem = instability(self.project, scope, name, owner, after, preset=not after)
        if not owner.outer and (problem or scope.is_class or self._must_stay_global(scope, name)):
            # It stays a global. `main-guard` sees to one that is not under a guard yet.
            if any(map(under_main_guard, owner.bindings[name])):
                reads = [node for node in ast.walk(scope.node) if getattr(node, "id", "") == name]
                if not all(scope_of(read).function for read in reads):
                    raise Unsafe(f"Its definition needs `{name}`. Move both above the guard.")
                variable = Variable(self.project.imports.value_of(scope.module), name)
                hoist.handover.add(self.project, variable, reads)
            return
        if problem:
            raise Unsafe(
                f"It captures `{name}`, which {problem}; binding it now could change results. "
                "Write a module-level function or callable class, and give it the value you mean."
            )
        check_no_model_on_device(self.project, scope, name)
        hoist.captures.append(name)
        if not after and is_unbound(scope, name, owner):
            first = min(owner.bindings[name], key=start)
            hoist.presets[name] = next(
                a for a in ancestors(first) if isinstance(a, ast.stmt) and parent(a) is owner.node
            )
        for binding in owner.bindings[name]:
            if isinstance(binding, DEFINITIONS) and not needs_remaking(inner_scope(binding)):
                self._plan_neighbour(name, inner_scope(binding))

    def _must_stay_global(self, scope: Scope, name: str) -> bool:
        """Whether a copy that is bound to a script's function would not do."""
        project, module = self.project, scope.module
        changes = certain(project.mutations.of_global(module, name))
        changes = [each for each in changes if not each.is_binding]
        if self._is_task(scope):
            bindings = module.scope.bindings[name]
            values = (value for each in bindings for value in project.flow.bound(each))
            has_members = any(map(member_of, project.references.reads(scope.node)))
            is_late = (scope_of(c.node).function or runs_after(c.node, scope.node) for c in changes)
            return has_members or any(is_late) or not all(map(_is_small, values))
        # Its changes must reach the functions that go on reading the global.
        if not any(contains(scope.node, each.node) for each in changes):
            return False
        reads = (read for read in module.index.names[name] if owner_of(read) is module.scope)
        readers = {scope_of(read).function for read in reads if not contains(scope.node, read)}
        return any(f and (self._is_task(f) or not project.pickling.of(f.node)) for f in readers)

    def _is_task(self, scope: Scope) -> bool:
        """A forked pool finds a script's function by name, and inherits what it reads.

        Bound to it, that would be pickled with every task, under fork too.
        """
        if scope.is_local or not scope.name.isidentifier():
            return False
        sent = self.project.pickling.of(scope.node)
        calls = (each.shipment.node for each in sent if each.shipment.kind is Kind.PROCESS)
        return any(last_name(getattr(call, "func", call)) not in _SENT_ONCE for call in calls)

    def _outer_variables(self, scope: Scope) -> dict[str, Scope]:
        """What it reads that module-level code in a worker would not see, in order of use."""
        reads = scope.free_reads()
        if isinstance(scope.node, ast.ClassDef):
            header = (*scope.node.bases, *scope.node.keywords, *scope.node.decorator_list)
            reads += [n for part in header for n in ast.walk(part) if isinstance(n, ast.Name)]
        else:
            reads += filter(_is_imported, header_reads(scope))
        return {
            read.id: owner
            for read in sorted(reads, key=start)
            if (owner := owner_of(read)) and (owner.outer or self._is_parent_only(scope, read.id))
        }

    def _is_parent_only(self, scope: Scope, name: str) -> bool:
        """For a global that script-level code reads: whether it is part of the script's work."""
        module = scope.module
        bindings = module.scope.bindings[name]
        if scope.is_local:
            return False
        if under_main_guard(scope.node):
            return all(map(under_main_guard, bindings))
        if any(isinstance(b, (ast.alias, *DEFINITIONS)) for b in bindings):
            return False
        if module.source.is_notebook:
            return True
        if module not in self.project.startup.by_module.so_far:
            return False
        script = Script(self.project, module)
        return not all(map(script.is_cheap, script.closure(list(script.writers(name, {None})))))

    def _is_closed(self, scope: Scope, visiting: set[Scope]) -> bool:
        """Whether it needs nothing from around it but imports and others like itself."""
        if scope in visiting:
            return True
        visiting.add(scope)
        if needs_remaking(scope) or (scope.is_function and pinned_defaults(scope)):
            return False
        if needs_disguise(self.project, scope, is_bound=False):
            return False
        for name, owner in self._outer_variables(scope).items():
            only, *others = owner.bindings[name]
            if others or not isinstance(only, (ast.alias, *DEFINITIONS)):
                return False
            if isinstance(only, DEFINITIONS) and not contains(only, scope.node):
                if not self._is_closed(inner_scope(only), visiting):
                    return False
        return True
