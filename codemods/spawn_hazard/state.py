"""The state that workers read, with all that changes it: of modules, classes and functions."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from fixit_pickle.analysis.behaviour.mutations import Mutation, certain
from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.flow.roles import role_of
from fixit_pickle.analysis.flow.values import Class, Function, RepoModule, origin
from fixit_pickle.analysis.library.checkpoints import Role
from fixit_pickle.analysis.processes.inheritance import Variable
from fixit_pickle.analysis.processes.prerequisites import is_parent_only, key_read
from fixit_pickle.analysis.processes.reachable import Reachable
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    Key,
    assigned_expression,
    both_spellings,
    call_taking,
    class_around,
    constant_key,
    defaults,
    evaluated_nodes,
    keys_match,
    last_name,
    mangled,
    member_of,
    parent,
    statement_of,
)
from fixit_pickle.analysis.syntax.scopes import Module, Scope, is_own_class, module_of, scope_of

_MAY_CHANGE = (ast.Dict, ast.List, ast.Set, ast.Call, ast.DictComp, ast.ListComp, ast.Name)


class State(NamedTuple):
    variable: Variable
    # Those of the workers.
    reads: Sequence[ast.AST]
    changes: list[Mutation]


class StateSearch:
    def __init__(self, project: Project, code: Reachable) -> None:
        self.project, self.code = project, code

    def all(self) -> Iterator[State]:
        """Without what is handed over already."""
        return takewhile(lambda _: not self.project.memo.is_spent, self._all())

    def _all(self) -> Iterator[State]:
        for (home, name), reads in self.code.globals.items():
            variable = Variable(self.project.imports.value_of(home), name)
            # What a notebook's own code reads matters only once that code has moved out.
            reads = [read for read in reads if not module_of(read).source.is_notebook]
            if reads and not self._is_handed(variable):
                yield State(variable, reads, self._of_global(home, name, reads))
        for cls in takewhile(lambda _: not self.project.memo.is_spent, self.code.classes):
            yield from self._of_class(cls)
        for function in self.code.functions:
            if isinstance(function.node, ast.FunctionDef) and not function.is_local:
                yield from self._of_attributes(function)
                yield from self._of_defaults(function)

    def _is_handed(self, variable: Variable) -> bool:
        """A class's attribute is handed over with those of its subclasses."""
        (owner, name), handed = variable, self.project.inheritance.handed
        bases = self.project.classes.mro(owner.scope) if isinstance(owner, Class) else []
        return variable in handed or any(Variable(Class(each), name) in handed for each in bases)

    def _of_global(self, home: Module, name: str, reads: list[ast.expr]) -> list[Mutation]:
        project = self.project
        every = project.mutations.of_global(home, name, set(map(key_read, reads)))
        changes = certain(every)
        if not all(change.is_binding for change in every.so_far):
            values = project.flow.quick_values(reads[0]).so_far
            # These go by their names, and their attributes are variables of their own.
            if values and all(isinstance(each, Class | RepoModule) for each in values):
                return [change for change in changes if change.is_binding]
            # An optimizer changes a model without naming it.
            if any(role_of(project, value) is Role.MODEL for value in values):
                changes = every.so_far
        made_at_import = (c.node for c in changes if c.is_binding and not scope_of(c.node).outer)
        return [*changes, *(c for each in made_at_import for c in self._of_sources(each))]

    def _of_sources(self, binding: ast.AST) -> Iterator[Mutation]:
        """The changes of other globals that reach this one, though they don't name it."""
        project, module = self.project, module_of(binding)
        value = assigned_expression(binding)
        nodes = evaluated_nodes(value) if value else [binding]
        sources = [n for n in nodes if isinstance(n, ast.Name | ast.alias)]
        if sources and project.imports.is_imported_late(module):
            for source in sources:
                for change in self._before_import(source):
                    if value is None or keys_match(change.key, _key_taken(project, source)):
                        yield change._replace(key=None) if value else change
        elif isinstance(value, ast.Call | ast.List | ast.Tuple | ast.Dict):
            for source in sources:
                if isinstance(source, ast.Name) and _is_given_whole(source):
                    changes = certain(project.mutations.of_global(module, source.id))
                    later = [c for c in changes if not c.is_binding and _may_be_later(c.node)]
                    if later and self._holds(value, source):
                        yield from (change._replace(key=None) for change in later)

    def _before_import(self, source: ast.Name | ast.alias) -> Iterator[Mutation]:
        """What a file sees of other files' variables when it is imported."""
        project, module = self.project, module_of(source)
        if isinstance(source, ast.alias):
            holders, name = [project.imports.source_of(source)], source.name
        else:
            holders = [v for v in project.flow.quick_values(source).so_far if type(v) is RepoModule]
            name = str(key_read(source))
            for binding in module.scope.bindings.get(source.id, ()):
                if isinstance(binding, ast.alias) and not holders:
                    yield from self._before_import(binding)
        for home in filter(None, (getattr(each, "module", None) for each in holders)):
            changes = certain(project.mutations.of_global(home, name))
            yield from (change for change in changes if _may_be_later(change.node))

    def _holds(self, holder: ast.expr, part: ast.expr) -> bool:
        values = self.project.flow.values
        parts = set(map(origin, values(part))) - {None}
        held = watched(lambda: self.project.pickling.parts_of(values(holder), holder)).so_far
        return any(origin(each.value) in parts for each in held)

    def _of_class(self, cls: Scope) -> Iterator[State]:
        """`Dataset.size = n` is not pickled with an instance, nor is a dict of the class."""
        project, holders = self.project, list(self.project.references.of_definition(cls))
        for method in cls.children:
            holders += filter(is_own_class, (n for each in method.walk() for n in each.reads))
        stores = _stores_on(holders)
        is_computed = None in stores
        members = filter(None, map(member_of, holders if is_computed else ()))
        unbound = (m.attr for m in members if not project.classes.lookup(cls, m.attr))
        variables = (name for name, found in cls.bindings.items() if _is_variable(found[0], cls))
        wanted = (name for name in (*variables, *unbound) if name in self.code.attribute_names)
        for name in dict.fromkeys([*filter(None, stores), *(mangled(n, cls.node) for n in wanted)]):
            if not self._is_handed(variable := Variable(Class(cls), name)):
                is_setting = all(map(project.mutations.is_setting, cls.bindings.get(name, ())))
                own = [*stores.get(name, ()), *stores.get(None, []) * is_setting]
                if state := self._of_class_variable(variable, cls, own):
                    yield state

    def _of_class_variable(
        self, variable: Variable, cls: Scope, stores: list[ast.AST]
    ) -> State | None:
        project, functions = self.project, self.code.functions
        spelt = (each.attr for each in stores if isinstance(each, ast.Attribute))
        names = dict.fromkeys([*both_spellings(variable.name, cls.node), *spelt])
        bindings = [each for name in names for each in project.classes.lookup(cls, name)]
        for name in names if bindings else ():
            stores = stores + [s.node for s in project.attributes.stores_named(Class(cls), name)]
        values = map(assigned_expression, bindings)
        if not stores and not any(isinstance(each, _MAY_CHANGE) for each in values):
            return None
        reads = [read for name in names for read in project.references.member_reads(cls, name)]
        on_class = [read for read in reads if _may_be_class(read.value, cls)]
        tables = map(project.classes.self_stores, (cls, *project.classes.subclasses(cls)))
        own = (store for table in tables for name in names for store in table.get(name, ()))
        shadows = [store for store in own if not _may_be_class(store.value, cls)]
        visible = on_class if any(_is_set_by_init(store, cls) for store in shadows) else reads
        seen: list[ast.AST] = [read for read in visible if scope_of(read) in functions]
        seen = seen or [m.node for m in cls.children if m.name in names and m in functions]
        if not seen:
            return None
        changes = [Mutation(node, is_binding=True) for node in dict.fromkeys([*bindings, *stores])]
        for read in on_class if shadows else reads:
            changes += certain(project.mutations.of_value(read))
        return State(variable, seen, list(dict.fromkeys(changes)))

    def _of_attributes(self, function: Scope) -> Iterator[State]:
        """As in `load.size = n`."""
        own = function.module.index.names.get(function.name, ())
        if function.owner_class or not any(map(member_of, own)):
            return
        holders = self.project.references.of_definition(function)
        members = [each for each in map(member_of, holders) if each]
        for name, stores in _stores_on(holders).items():
            loads = [each for each in members if each.attr == name and each not in stores]
            reads = [each for each in loads if scope_of(each) in self.code.functions]
            variable = Variable(Function(function), name or "")
            if reads and not self._is_handed(variable):
                changes = [Mutation(each, is_binding=True) for each in stores]
                for each in loads:
                    changes += certain(self.project.mutations.of_value(each))
                yield State(variable, reads, changes)

    def _of_defaults(self, function: Scope) -> Iterator[State]:
        """A default is made once, at import. That of a global is the global's own object."""
        project, signature = self.project, function.definition.args
        for parameter, default in defaults(function.definition).items():
            if isinstance(default, ast.Name):
                found = project.mutations.of_global(function.module, default.id)
            elif ast.dump(default) in ("Dict(keys=[], values=[])", "Dict()"):
                found = project.mutations.of_value(default)
            else:
                continue
            name = "__kwdefaults__" if parameter in signature.kwonlyargs else "__defaults__"
            changes = [c for c in certain(found) if not c.is_binding and _may_be_later(c.node)]
            variable = Variable(Function(function), name)
            # A copy is no longer the global's object, and would miss what a worker does to that.
            is_shared = isinstance(default, ast.Name)
            if is_shared and any(scope_of(each.node) in self.code.functions for each in changes):
                continue
            if changes and not self._is_handed(variable) and self._is_used(parameter, default):
                binding = Mutation(default, is_binding=True)
                yield State(variable, project.references.reads(parameter), [binding, *changes])

    def _is_used(self, parameter: ast.arg, default: ast.expr) -> bool:
        """Whether a default is an object of the program's, which some call leaves in place."""
        flow = self.project.flow
        objects = (v for v in flow.values(default) if not isinstance(v, Class | RepoModule))
        given = watched(lambda: flow.bound(parameter)).so_far
        return bool(self.project.references.reads(parameter) and given.keys() & objects)


def _stores_on(holders: Sequence[ast.expr]) -> dict[str | None, list[ast.AST]]:
    """By the attribute's name at run time; under None, those by a computed name."""
    found: dict[str | None, list[ast.AST]] = defaultdict(list)
    for holder in holders:
        member, call = member_of(holder), call_taking(holder)
        if member and isinstance(member.ctx, ast.Store):
            found[mangled(member.attr, class_around(member))].append(member)
        elif call and last_name(call.func) == "setattr" and call.args[:-2] == [holder]:
            key = constant_key(call.args[1])
            found[key if isinstance(key, str) else None].append(call)
    return dict(found)


def _is_variable(binding: ast.AST, cls: Scope) -> bool:
    """A dataclass gives each object its own fields, and an enum's members can't be replaced."""
    is_field = cls.decorators and isinstance(parent(binding), ast.AnnAssign)
    is_member = any("Enum" in last_name(base) for base in getattr(cls.node, "bases", ()))
    return isinstance(binding, ast.Name) and not (is_field or is_member)


def _is_set_by_init(store: ast.Attribute, cls: Scope) -> bool:
    method = scope_of(store)
    is_own = method.name == "__init__" and method.owner_class is cls
    return is_own and parent(statement_of(store)) is method.node


def _key_taken(project: Project, source: ast.AST) -> Key:
    """Of the variable that a name, or a module's attribute, stands for."""
    values = project.flow.quick_values(source).so_far if isinstance(source, ast.Name) else ()
    return key_read(parent(source) if RepoModule in map(type, values) else source)


def _is_given_whole(name: ast.Name) -> bool:
    return bool(call_taking(name)) or isinstance(parent(name), ast.List | ast.Tuple | ast.Dict)


def _may_be_later(change: ast.AST) -> bool:
    """Than the import, which a worker repeats."""
    return bool(scope_of(change).function) or is_parent_only(change)


def _may_be_class(node: ast.expr, cls: Scope) -> bool:
    """The class by its name, a class method's `cls`, `type(self)` or `self.__class__`."""
    word = last_name(getattr(node, "func", node))
    return is_own_class(node) or word in (cls.name, "type", "__class__")
