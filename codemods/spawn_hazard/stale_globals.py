"""Globals that the parent sets after import. A spawned worker has only what the import leaves."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import takewhile

from fixit_pickle.analysis.behaviour.mutations import Mutation, certain
from fixit_pickle.analysis.behaviour.order import runs_after
from fixit_pickle.analysis.flow.roles import role_of
from fixit_pickle.analysis.flow.values import Class, Function, Step
from fixit_pickle.analysis.library.checkpoints import Role
from fixit_pickle.analysis.processes.inheritance import Variable
from fixit_pickle.analysis.processes.prerequisites import Script, is_parent_only, key_read
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    Key,
    ancestors,
    assigned_expression,
    both_spellings,
    class_around,
    constant_key,
    evaluated_nodes,
    is_main_guard,
    keys_match,
    last_name,
    mangled,
    parent,
    start,
    statement_of,
    under_main_guard,
)
from fixit_pickle.analysis.syntax.scopes import Module, Scope, method_of_self, module_of, scope_of
from fixit_pickle.engine.rule import Finding, Fix

from .edit import move_above_guard
from .losses import Loss, lost_variable


class StaleSearch:
    def __init__(self, project: Project, scripts: list[Script]) -> None:
        self.project = project
        self.code = project.worker_code.reachable.so_far
        self.scripts = {script.module: script for script in scripts}

    def losses(self) -> Iterator[Loss]:
        for (home, name), reads in self.code.globals.items():
            # What a notebook's own code reads matters only once that code has moved out.
            reads = [read for read in reads if not module_of(read).source.is_notebook]
            if self.project.memo.is_spent:
                return
            if reads and not self._guarded_definition(home, name):
                yield from self._variable(home, name, reads)
        yield from self._class_attributes()
        yield from self._shared_containers()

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

    def _variable(self, home: Module, name: str, reads: list[ast.expr]) -> Iterator[Loss]:
        project = self.project
        variable = Variable(project.imports.value_of(home), name)
        if variable in project.inheritance.handed:
            return
        every = project.mutations.of_global(home, name, set(map(key_read, reads)))
        changes = certain(every)
        # An optimizer changes a model without naming it.
        if len(changes) < len(every.so_far) and self._is_model(reads[0]):
            changes = every.so_far
        # A worker that sets it for itself, in an initializer or as a cache, needs no more.
        in_workers = [c for c in changes if self._is_for_workers(scope_of(c.node))]
        own = [c for c in in_workers if c.is_certain and not _builds_on_old_value(c.node)]
        bindings = [c.node for c in changes if c.is_binding]
        is_missing = all(is_parent_only(b) or scope_of(b).function for b in bindings)
        # `local-callable` binds these to the functions that read them.
        if is_missing and all(map(self._is_in_guarded_function, reads)):
            return
        reported: set[Module] = set()
        for change in sorted(changes, key=lambda change: start(change.node)):
            is_own = any(_makes_up_for(each, change) for each in own)
            if is_own or change in in_workers or change.node in self._sent_under_guard:
                continue
            seeing = [r for r in reads if self._may_see(r, change.key)]
            if not seeing or self._sets_unread_key(change.node):
                continue
            if not is_missing and _repeats_the_import(change.node, bindings):
                continue
            step = self._starts_after(change.node, seeing[0])
            if step and module_of(change.node) not in reported:
                reported.add(module_of(change.node))
                yield self._loss(variable, seeing, change.node, is_missing, step)

    def _loss(
        self,
        variable: Variable,
        reads: Sequence[ast.AST],
        change: ast.AST,
        is_missing: bool,
        step: Step,
    ) -> Loss:
        owner, name = variable
        name = f"{owner.scope.name}.{name}" if isinstance(owner, Class) else name
        outcome = "does not exist there" if is_missing else "silently keeps its import-time value"
        message = f"Workers read `{name}`, but only the parent runs this, so it {outcome}."
        return lost_variable(self.project, variable, reads, change, message, [step])

    def _is_for_workers(self, code: Scope) -> bool:
        """What starts them is the parent's, though they may call a method of the same name."""
        return code in self.code.functions and code not in self._starts_by_function

    def _is_model(self, read: ast.expr) -> bool:
        values = self.project.flow.quick_values(read).so_far
        return any(role_of(self.project, value) is Role.MODEL for value in values)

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

    @cached_property
    def _sent_under_guard(self) -> set[ast.AST]:
        return set(filter(under_main_guard, self._sent_definitions))

    def _is_handed(self, variable: Variable) -> bool:
        """A class's attribute is handed over with those of its subclasses."""
        assert isinstance(variable.owner, Class)
        bases, handed = (
            self.project.classes.mro(variable.owner.scope),
            self.project.inheritance.handed,
        )
        return any(Variable(Class(base), variable.name) in handed for base in bases)

    def _class_attributes(self) -> Iterator[Loss]:
        """`Dataset.size = n` is not pickled with an instance."""
        project = self.project
        for cls in takewhile(lambda _: not project.memo.is_spent, self.code.classes):
            holders = list(project.references.of_definition(cls))
            for method in cls.children:
                if "classmethod" in method.decorators and method.receiver_parameter:
                    holders += project.references.reads(method.receiver_parameter)
            for store in filter(None, map(_store_on, holders)):
                if scope_of(store) in self.code.functions:
                    continue
                real = mangled(store.attr, class_around(store))
                names = dict.fromkeys([*both_spellings(real, cls.node), store.attr])
                reads = [r for name in names for r in project.references.member_reads(cls, name)]
                if self._is_always_shadowed(cls, store.attr):
                    reads = [r for r in reads if _may_be_class(r.value, cls)]
                read: ast.AST | None = next(
                    (r for r in reads if scope_of(r) in self.code.functions), None
                )
                methods = (m for m in cls.children if m.name in names)
                read = read or next((m.node for m in methods if m in self.code.functions), None)
                variable = Variable(Class(cls), real)
                if read and not self._is_handed(variable):
                    if step := self._starts_after(store, read):
                        is_missing = not any(project.classes.lookup(cls, each) for each in names)
                        yield self._loss(variable, [read], store, is_missing, step)

    def _is_always_shadowed(self, cls: Scope, name: str) -> bool:
        """Whether `__init__` gives each object an attribute of its own by that name."""
        stores = self.project.classes.self_stores(cls).get(name, ())
        owners = (parent(statement_of(store)) for store in stores)
        return any(getattr(each, "name", "") == "__init__" for each in owners)

    def _shared_containers(self) -> Iterator[Loss]:
        """`self.cache[k] = v` fills a dict of the class, which is not pickled either."""
        project, functions = self.project, self.code.functions
        for cls in takewhile(lambda _: not project.memo.is_spent, self.code.classes):
            for name, bindings in cls.bindings.items():
                value = assigned_expression(bindings[0])
                if not isinstance(value, ast.Dict | ast.List | ast.Call) or cls.decorators:
                    continue
                variable = Variable(Class(cls), mangled(name, cls.node))
                family = (cls, *project.classes.subclasses(cls))
                stores = (s for c in family for s in project.classes.self_stores(c).get(name, ()))
                is_shared = all(_may_be_class(store.value, cls) for store in stores)
                if self._is_handed(variable) or not is_shared:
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
                    if step := self._starts_after(change.node, read):
                        yield self._loss(variable, [read], change.node, False, step)
                        break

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
        calls = [site.node for site in project.callers.of(function)] if function else []
        for point in (each for each in (change, *calls) if scope_of(each).function):
            for node, step in self._starts_by_function.get(scope_of(point).function, ()):
                if runs_after(node, point):
                    return step
        for entry in filter(is_parent_only, project.call_graph.entries(change)):
            script = self.scripts.get(module_of(entry))
            if script and (statement := script.statement_at(entry)):
                later = (
                    s for s in script.starts if script.position[s] >= script.position[statement]
                )
                first = next(later, None)
                if first and project.imports.is_loaded_by(module_of(read), script.module):
                    return script.starts[first]
        return None


def _makes_up_for(own: Mutation, change: Mutation) -> bool:
    """To change an object, a worker must first have the parent's."""
    return keys_match(own.key, change.key) and (own.is_binding or not change.is_binding)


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


def _may_be_class(node: ast.expr, cls: Scope) -> bool:
    """The class by its name, a class method's `cls`, `type(self)` or `self.__class__`."""
    if method := method_of_self(node):
        return "classmethod" in method.decorators
    return last_name(getattr(node, "func", node)) in (cls.name, "type", "__class__")


def _store_on(node: ast.expr) -> ast.Attribute | None:
    owner = parent(node)
    return owner if isinstance(owner, ast.Attribute) and isinstance(owner.ctx, ast.Store) else None
