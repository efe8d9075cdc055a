"""State that the parent sets after import. A spawned worker has only what the import leaves."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import islice

from fixit_pickle.analysis.behaviour.mutations import Mutation, certain
from fixit_pickle.analysis.behaviour.order import runs_after
from fixit_pickle.analysis.flow.values import Class, Function, Step
from fixit_pickle.analysis.library.inheritance import LOG_METHODS
from fixit_pickle.analysis.processes.inheritance import Variable
from fixit_pickle.analysis.processes.prerequisites import Script, is_parent_only, key_read
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    Key,
    ancestors,
    assigned_expression,
    constant_key,
    evaluated_nodes,
    is_main_guard,
    keys_match,
    last_name,
    parent,
    start,
    under_main_guard,
)
from fixit_pickle.analysis.syntax.scopes import Module, Scope, module_of, scope_of
from fixit_pickle.engine.rule import Finding, Fix

from .edit import move_above_guard
from .losses import Loss, lost_variable
from .own_state import is_left_to_workers, only_caches
from .state import State, StateSearch

_CACHING = re.compile("(lru_)?cache|memoi[sz]ed?|singleton", re.IGNORECASE)


class StaleSearch:
    def __init__(self, project: Project, scripts: list[Script]) -> None:
        self.project = project
        self.code = project.worker_code.reachable.so_far
        self.scripts = {script.module: script for script in scripts}

    def losses(self) -> Iterator[Loss]:
        for state in StateSearch(self.project, self.code).all():
            home = getattr(state.variable.owner, "module", None)
            if not (home and self._guarded_definition(home, state.variable.name)):
                yield from self._losses_of(state)

    def changed_results(self) -> Iterator[Finding]:
        """Those that a decorator keeps, where they can't be read or replaced from outside."""
        for code in (*self.code.functions, *self.code.classes):
            if any(map(_CACHING.fullmatch, code.decorators)):
                yield from islice(self._changed_results_of(code), 1)

    def _changed_results_of(self, code: Scope) -> Iterator[Finding]:
        project, callers = self.project, self.project.callers
        sites = callers.constructions(code) if code.is_class else callers.of(code)
        calls = [site.node for site in sites]
        reads = [call for call in calls if self._is_for_workers(scope_of(call))]
        message = f"This shapes a result that `{code.name}` keeps, and which workers make anew."
        advice = "Keep that object in a global instead, and run this again."
        for call in (each for each in calls if any(_may_share_result(each, r) for r in reads)):
            nodes = [change.node for change in certain(project.mutations.of_value(call))]
            # Only the first call's arguments count, which in a worker may be another's.
            nodes += [call] * (code.is_class and ast.dump(call) != ast.dump(reads[0]))
            for node in nodes:
                is_own = self._is_for_workers(scope_of(node)) or only_caches(project, node)
                if not is_own and (step := self._starts_after(node, reads[0])):
                    evidence = [Step(reads[0], "read in a worker"), step]
                    yield Finding(node, message, evidence, advice=advice)

    def guarded_definitions(self) -> Iterator[Finding]:
        """Those that workers call by name. `local-callable` moves the ones that are sent."""
        for (home, name), reads in self.code.globals.items():
            node = self._guarded_definition(home, name)
            if not node or node in self._sent_definitions or not self._starts_after(node, reads[0]):
                continue
            message = f"Workers read `{name}`, but it is defined only under the main guard."
            evidence = [Step(reads[0], "read in a worker")]
            header = (n.id for n in evaluated_nodes(node) if isinstance(n, ast.Name))
            needed = (b for each in header for b in home.scope.bindings.get(each, ()))
            is_free = not node.decorator_list and not any(map(under_main_guard, needed))
            if is_free and is_main_guard(parent(node)):
                fix = Fix("It is now defined above the guard.", partial(move_above_guard, node))
                yield Finding(node, message, evidence, fix)
            else:
                yield Finding(node, message, evidence, advice="Define it above the guard.")

    @staticmethod
    def _guarded_definition(
        home: Module, name: str
    ) -> ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | None:
        match home.scope.bindings.get(name):
            case [only] if isinstance(only, DEFINITIONS) and under_main_guard(only):
                return only
        return None

    def _losses_of(self, state: State) -> Iterator[Loss]:
        variable, reads, changes = state
        bindings = [c.node for c in changes if c.is_binding]
        is_missing = all(is_parent_only(b) or scope_of(b).function for b in bindings)
        # `local-callable` binds these to the functions that read them.
        if is_missing and all(map(self._is_in_guarded_function, reads)):
            return
        in_workers = [c for c in changes if self._is_for_workers(scope_of(c.node))]
        reported: set[Module] = set()
        for change in sorted(changes, key=lambda change: start(change.node)):
            if module_of(change.node) in reported or change.node in self._sent_under_guard:
                continue
            seeing = [r for r in reads if self._may_see(r, change.key)]
            if not seeing or (not change.is_binding and self._sets_unread_key(change.node)):
                continue
            # A logger notes what it has said, which bears on no result.
            if _is_logging(change.node):
                continue
            if not is_missing and _repeats_the_import(change.node, bindings):
                continue
            step = self._starts_after(change.node, seeing[0])
            if not step or self._is_unlikely(variable, change):
                continue
            if not is_left_to_workers(self.project, state, change, in_workers, step):
                reported.add(module_of(change.node))
                yield self._loss(variable, seeing, change.node, is_missing, step)

    def _is_unlikely(self, variable: Variable, change: Mutation) -> bool:
        """That a `setattr` by a computed name is meant for what can't be copied."""
        call = change.node if change.is_binding and isinstance(change.node, ast.Call) else None
        if not call or any(constant_key(each) == variable.name for each in call.args):
            return False
        inheritance = self.project.inheritance
        return bool(inheritance.hindrance(inheritance.values(variable), call))

    def _loss(
        self,
        variable: Variable,
        reads: Sequence[ast.AST],
        change: ast.AST,
        is_missing: bool,
        step: Step,
    ) -> Loss:
        owner, name = variable
        name = f"{owner.scope.name}.{name}" if isinstance(owner, Class | Function) else name
        outcome = "does not exist there" if is_missing else "silently keeps its import-time value"
        message = f"Workers read `{name}`, but only the parent runs this, so it {outcome}."
        return lost_variable(self.project, variable, reads, change, message, [step])

    def _is_for_workers(self, code: Scope) -> bool:
        """What starts them is the parent's, though they may call a method of the same name."""
        return code in self.code.functions and code not in self._starts_by_function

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
        # A dict may be read without a key.
        if last_name(change.func) in ("setdefault", "setitem"):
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

    @cached_property
    def _sent_under_guard(self) -> set[ast.AST]:
        return set(filter(under_main_guard, self._sent_definitions))

    @cached_property
    def _starts_by_function(self) -> dict[Scope | None, list[tuple[ast.AST, Step]]]:
        """Each start of workers, and each call of a function that has one."""
        found = defaultdict(list)
        for step in self.project.startup.steps:
            function = scope_of(step.node).function
            sites = self.project.callers.of(function) if function else []
            for node in (step.node, *(site.node for site in sites if not site.is_remote)):
                found[scope_of(node).function].append((node, step))
        return found

    def _starts_after(self, change: ast.AST, read: ast.AST) -> Step | None:
        """A start of workers that follows a change which their import does not repeat."""
        project, function = self.project, scope_of(change).function
        if module_of(read).source.is_notebook:
            return None
        sites = project.callers.of(function) if function else []
        calls = [site.node for site in sites if not site.is_remote]
        for point in (each for each in (change, *calls) if scope_of(each).function):
            for node, step in self._starts_by_function.get(scope_of(point).function, ()):
                if runs_after(node, point):
                    return step
        entries = list(project.call_graph.entries(change))
        for module in dict.fromkeys(map(module_of, entries)) if function else ():
            # A registry that is filled by an import which only the parent makes.
            if module is not module_of(read) and project.imports.is_imported_late(module):
                aliases = project.imports.importers(module)
                if not any(self._is_for_workers(scope_of(each)) for each in aliases):
                    entries += (e for each in aliases for e in project.call_graph.entries(each))
        for entry in filter(is_parent_only, entries):
            script = self.scripts.get(module_of(entry))
            if script and (statement := script.statement_at(entry)):
                later = (
                    s for s in script.starts if script.position[s] >= script.position[statement]
                )
                first = next(later, None)
                if first and project.imports.is_loaded_by(module_of(read), script.module):
                    return script.starts[first]
        return None


def _is_logging(change: ast.AST) -> bool:
    match change:
        case ast.Call(ast.Attribute(logger, method)):
            return method in LOG_METHODS and "log" in last_name(logger).lower()
    return False


def _may_share_result(first: ast.expr, second: ast.expr) -> bool:
    pairs = zip(getattr(first, "args", ()), getattr(second, "args", ()), strict=False)
    return all(keys_match(constant_key(a), constant_key(b)) for a, b in pairs)


def _repeats_the_import(change: ast.AST, bindings: list[ast.AST]) -> bool:
    """Whether it only gives a global what importing the file does: that module, or a constant."""
    top = [b for b in bindings if not scope_of(b).function and not under_main_guard(b)]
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
