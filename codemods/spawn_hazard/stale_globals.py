"""Globals that the parent sets after import. A spawned worker has only what the import leaves."""

import ast
from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

from fixit_pickle.analysis.behaviour.mutations import Mutation, certain
from fixit_pickle.analysis.flow.values import Class, Function, Step
from fixit_pickle.analysis.processes.prerequisites import Script, key_read
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    Key,
    ancestors,
    assigned_expression,
    constant_key,
    keys_match,
    last_name,
    parent,
    start,
    under_main_guard,
)
from fixit_pickle.analysis.syntax.scopes import Module, method_of_self, module_of, scope_of
from fixit_pickle.engine.decision import Declined, decide
from fixit_pickle.engine.rule import Finding, Fix

from .decide import movable_statements
from .edit import move_above_guard
from .recomputed import recomputed_globals

_DESCRIPTION = "These assignments now come before the main guard, so workers run them too."
_ADVICE = (
    "Keep the value on the dataset, or pass it to the worker as an argument "
    "(functools.partial, or a Pool's initializer)."
)


class _Stale(NamedTuple):
    script: Script
    home: Module
    name: str
    change: Mutation
    read: ast.AST
    is_missing: bool
    # Only functions under the guard read it, and `local-callable` reports those.
    is_capture: bool = False


def stale_globals(project: Project) -> Iterator[Finding]:
    if not any(map(under_main_guard, _all_starts(project))):
        return
    yield from recomputed_globals(project)
    by_script: dict[Module, list[_Stale]] = {}
    for stale in _Search(project).run():
        by_script.setdefault(stale.script.module, []).append(stale)
    for found in by_script.values():
        script = found[0].script
        plans = {each: decide(partial(_plan, script, each)) for each in found}
        statements = [s for plan in plans.values() if isinstance(plan, list) for s in plan]
        fix = Fix(_DESCRIPTION, partial(move_above_guard, statements))
        for each in found:
            plan = plans[each]
            why = f"{plan.advice} " if isinstance(plan, Declined) else ""
            if plan and not why:
                yield _finding(each, fix, "")
            elif not each.is_capture:
                yield _finding(each, None, why + _ADVICE)


def _plan(script: Script, stale: _Stale) -> list[ast.stmt]:
    name, _, attribute = stale.name.partition(".")
    statements = movable_statements(script, name, stale.home, attribute or None)
    entries = script.project.call_graph.entries(stale.change.node)
    return statements if any(script.statement_at(e) in statements for e in entries) else []


def _all_starts(project: Project) -> Iterator[ast.AST]:
    for entries in project.startup.by_module.so_far.values():
        yield from entries


def _finding(stale: _Stale, fix: Fix | None, advice: str) -> Finding:
    outcome = "does not exist there" if stale.is_missing else "silently keeps its import-time value"
    message = f"Workers read `{stale.name}`, but only the parent runs this, so it {outcome}."
    evidence = [Step(stale.read, "read in a worker"), *list(stale.script.starts.values())[:1]]
    return Finding(stale.change.node, message, evidence, fix, None if fix else advice)


class _Search:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.code = project.worker_code.reachable.so_far
        self.scripts: dict[Module, Script] = {}

    def run(self) -> Iterator[_Stale]:
        seen = set()
        for stale in (*self._variables(), *self._class_attributes(), *self._shared_containers()):
            if (stale.script, stale.change.node) not in seen:
                seen.add((stale.script, stale.change.node))
                yield stale

    def _variables(self) -> Iterator[_Stale]:
        for (home, name), reads in self.code.globals.items():
            changes = certain(
                self.project.mutations.of_global(home, name, set(map(key_read, reads)))
            )
            # A worker that sets it for itself, in an initializer or as a cache, needs no more.
            in_workers = [c for c in changes if scope_of(c.node) in self.code.functions]
            own = [change for change in in_workers if not _builds_on_old_value(change.node)]
            bindings = [c.node for c in changes if c.is_binding]
            is_missing = all(under_main_guard(b) or scope_of(b).function for b in bindings)
            reported: set[Script] = set()
            for change in sorted(changes, key=lambda change: start(change.node)):
                if change in in_workers or any(keys_match(change.key, each.key) for each in own):
                    continue
                if isinstance(change.node, DEFINITIONS) and change.node in self._sent_definitions:
                    continue
                read = next((r for r in reads if self._may_see(r, change.key)), None)
                if _repeats_the_import(change.node, bindings):
                    continue
                if not read or self._sets_unread_key(change.node):
                    continue
                script = self._parent_only(change.node, read)
                if script and script not in reported:
                    reported.add(script)
                    is_capture = is_missing and all(map(self._is_in_guarded_function, reads))
                    yield _Stale(script, home, name, change, read, is_missing, is_capture)

    def _may_see(self, read: ast.AST, key: Key) -> bool:
        """An object that is handed on whole is read only by what its receivers look at."""
        if key is None or key_read(read) is not None:
            return keys_match(key, key_read(read))
        reach = self.project.uses.of(read)
        seen = (None if use.inside else key_read(use.node) for use in reach.so_far)
        return bool(reach.gap) or not reach.so_far or any(keys_match(key, each) for each in seen)

    def _is_in_guarded_function(self, read: ast.AST) -> bool:
        return under_main_guard(read) and not self._sent_definitions.isdisjoint(ancestors(read))

    def _sets_unread_key(self, change: ast.AST) -> bool:
        """As in `settings.set("rate", 0.1)`, if workers only read settings by other names."""
        if not isinstance(change, ast.Call) or not last_name(change.func).startswith("set"):
            return False
        key = constant_key(change.args[-2]) if len(change.args) > 1 else None
        if not isinstance(key, str) or key in self.code.attribute_names:
            return False
        nodes = (node for function in self.code.functions for node in ast.walk(function.node))
        return key not in map(constant_key, nodes)

    @cached_property
    def _sent_definitions(self) -> set[ast.AST]:
        """`local-callable` moves these."""
        sent = (each.value for each in self.project.pickling.to_workers())
        return {value.scope.node for value in sent if isinstance(value, Function | Class)}

    def _class_attributes(self) -> Iterator[_Stale]:
        """`Dataset.size = n` is not pickled with an instance."""
        project = self.project
        for cls in self.code.classes:
            holders = list(project.references.of_definition(cls))
            for method in cls.children:
                if "classmethod" in method.decorators and method.receiver_parameter:
                    holders += project.references.reads(method.receiver_parameter)
            for store in filter(None, map(_store_on, holders)):
                if store.attr in project.classes.self_stores(cls) and not method_of_self(
                    store.value
                ):
                    continue
                if scope_of(store) in self.code.functions:
                    continue
                reads = project.references.member_reads(cls, store.attr)
                read: ast.AST | None = next(
                    (r for r in reads if scope_of(r) in self.code.functions), None
                )
                methods = (m for m in cls.children if m.name == store.attr)
                read = read or next((m.node for m in methods if m in self.code.functions), None)
                if read and (script := self._parent_only(store, read)):
                    is_missing = not project.classes.lookup(cls, store.attr)
                    yield _Stale(
                        script,
                        cls.module,
                        f"{cls.name}.{store.attr}",
                        Mutation(store),
                        read,
                        is_missing,
                    )

    def _shared_containers(self) -> Iterator[_Stale]:
        """`self.cache[k] = v` fills a dict of the class, which is not pickled either."""
        project, functions = self.project, self.code.functions
        for cls in self.code.classes:
            for name, bindings in cls.bindings.items():
                value = assigned_expression(bindings[0])
                if not isinstance(value, ast.Dict | ast.List | ast.Call) or cls.decorators:
                    continue
                if any(
                    name in project.classes.self_stores(c)
                    for c in (cls, *project.classes.subclasses(cls))
                ):
                    continue
                reads = project.references.member_reads(cls, name)
                read = next((r for r in reads if scope_of(r) in functions), None)
                changes = (
                    [c for r in reads for c in certain(project.mutations.of_value(r))]
                    if read
                    else []
                )
                if not read or any(scope_of(change.node) in functions for change in changes):
                    continue
                for change in changes:
                    if script := self._parent_only(change.node, read):
                        yield _Stale(script, cls.module, f"{cls.name}.{name}", change, read, False)
                        break

    def _parent_only(self, change: ast.AST, read: ast.AST) -> Script | None:
        """A script that makes the change under its guard, before it has started its last worker."""
        for entry in self.project.call_graph.entries(change):
            module = module_of(entry)
            if not under_main_guard(entry) or module not in self.project.startup.by_module.so_far:
                continue
            if module not in self.scripts:
                self.scripts[module] = Script(self.project, module)
            script = self.scripts[module]
            statement = script.statement_at(entry)
            if statement and any(
                script.position[s] >= script.position[statement] for s in script.starts
            ):
                if self.project.imports.is_loaded_by(module_of(read), module):
                    return script
        return None


def _repeats_the_import(change: ast.AST, bindings: list[ast.AST]) -> bool:
    """Whether it only gives a global what importing the file does: that module, or a constant."""
    top = [b for b in bindings if not scope_of(b).outer and not under_main_guard(b)]
    if len(top) != 1 or change not in bindings:
        return False
    if isinstance(change, ast.alias):
        first, second = (
            (getattr(each, "name", None), getattr(parent(each), "module", None))
            for each in (change, top[0])
        )
        return first == second
    values = [assigned_expression(each) for each in (change, top[0])]
    if not values[0] or not values[1] or any(isinstance(n, ast.Name) for n in ast.walk(values[0])):
        return False
    return ast.dump(values[0]) == ast.dump(values[1])


def _builds_on_old_value(change: ast.AST) -> bool:
    if isinstance(change, ast.Call):
        return last_name(change.func) in ("setdefault", "pop", "next")
    return isinstance(parent(change), ast.AugAssign)


def _store_on(node: ast.expr) -> ast.Attribute | None:
    owner = parent(node)
    return owner if isinstance(owner, ast.Attribute) and isinstance(owner.ctx, ast.Store) else None
