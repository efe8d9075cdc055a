"""The globals of a script that workers and importers read."""

import ast
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from fixit_pickle.analysis.behaviour.introspection import imports_at_run_time
from fixit_pickle.analysis.behaviour.mutations import certain
from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.flow.values import Class, Function
from fixit_pickle.analysis.processes.inheritance import Variable
from fixit_pickle.analysis.processes.prerequisites import Script, key_read
from fixit_pickle.analysis.processes.reachable import Reachable
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    Key,
    bound_name,
    call_of,
    dotted,
    keys_match,
    last_name,
    member_of,
    parent,
)
from fixit_pickle.analysis.syntax.scopes import Module, Scope, module_of, owner_of, scope_of

_MAIN_IMPORT = re.compile(r"(?:from|import) __main__")


class Need(NamedTuple):
    # Another module's global counts too, since the script may set it.
    home: Module
    name: str
    keys: set[Key]
    # Who reads it, for the advice.
    reader: str
    by_workers: bool
    reads: Sequence[ast.expr] = ()
    # False if only a lost trail may lead workers to those reads.
    is_seen: bool = False

    def variable(self, project: Project) -> Variable:
        return Variable(project.imports.value_of(self.home), self.name)


def worker_needs(script: Script) -> Iterator[Need]:
    project, module = script.project, script.module
    own = project.worker_code.of_script(module)
    code = own or project.worker_code.at_most(module)
    surely_read = (own or project.worker_code.reachable.so_far).globals
    for need in _read_by(code, module, "Workers read", True):
        seen = surely_read.get((need.home, need.name))
        need = need._replace(reads=seen or need.reads, is_seen=bool(seen))
        if need.home is module or _may_be_set_for_workers(script, need):
            yield need
    yield from _taken_from_main(script, code)
    for sent in project.pickling.to_workers():
        if isinstance(sent.value, Function | Class) and sent.value.scope.outer is module.scope:
            if sent.value.scope.name in module.scope.bindings:
                yield Need(module, sent.value.scope.name, {None}, "Workers read", True)


def _may_be_set_for_workers(script: Script, need: Need) -> bool:
    """Another file's global counts if its use by workers, or its change by the script, is seen."""
    project = script.project
    is_imported = project.imports.is_loaded_by(need.home, script.module, False)
    if need.is_seen and (is_imported or any(imports_at_run_time(project, need.home))):
        return True
    writers = watched(lambda: script.writers(need.name, need.keys, need.home, only_certain=True))
    # Another script's variables only seem to be changed, by code that both of them call.
    files = {module_of(change.node) for change in writers.so_far.values()}
    return bool(files if is_imported else files & {need.home, script.module})


def _taken_from_main(script: Script, code: Reachable) -> Iterator[Need]:
    """What code in any file takes from `__main__`."""
    for scope in code.functions:
        if not scope.module.finds(_MAIN_IMPORT):
            continue
        names = {last_name(parent(read)) for read in scope.reads if read.id == "__main__"}
        for alias in scope.module.index.aliases:
            if getattr(parent(alias), "module", "") == "__main__":
                names.add(alias.name)
        for name in sorted(names & script.module.scope.bindings.keys()):
            yield Need(script.module, name, {None}, "Workers read", True)


def possible_importer_needs(script: Script) -> Iterator[Need]:
    """Every global, if an importer takes the module as a whole, as in `vars(config)`."""
    project, module = script.project, script.module
    for alias in project.imports.importers(module):
        if alias.name != "*" and project.imports.value_of(module) in project.flow.bound(alias):
            if not all(map(member_of, project.references.reads(alias))):
                who = f"{module_of(alias).path} may read"
                yield from (Need(module, n, {None}, who, False) for n in module.scope.bindings)
    for each in imports_at_run_time(project, module):
        if each.is_certain and each.is_handed_on:
            who = f"{module_of(each.node).path} may read"
            yield from (Need(module, n, {None}, who, False) for n in module.scope.bindings)


def possible_worker_needs(script: Script) -> Iterator[Need]:
    """Those of the callables that are handed to code that the analysis cannot see into."""
    project, top = script.project, script.module.scope
    handed_on = [
        scope
        for scope in top.children
        if {"__call__", "__getitem__"} & scope.bindings.keys()
        or (scope.is_function and not all(map(call_of, project.references.of_definition(scope))))
    ]
    yield from _read_by(Reachable(project, handed_on, ()), script.module, "Workers may read", True)
    own = (
        scope
        for scope in project.worker_code.reachable.so_far.functions
        if scope.module is top.module
    )
    if any(dotted(call.func) in ("globals", "eval") for scope in own for call in scope.calls):
        yield from (Need(top.module, n, {None}, "Workers may read", True) for n in top.bindings)


def conceivable_worker_needs(script: Script) -> Iterator[Need]:
    """Of all its code but the functions that it only calls by name, whether that is sent or not."""
    project, module = script.project, script.module
    calls = (call for scope in module.index.scopes[1:] for call in scope.calls)
    lookup = next((c for c in calls if dotted(c.func) in ("globals", "eval")), None)
    is_open = lookup or module.mentions(".modules")
    roots = [
        each
        for top in module.scope.children
        if is_open
        or top.decorators
        or not isinstance(top.node, ast.FunctionDef)
        or not all(map(call_of, module.index.names.get(top.name, ())))
        for each in top.walk()
        if each.is_function
    ]
    reads = watched(partial(Reachable, project, roots, ())).so_far.globals
    for name in module.scope.bindings:
        if found := reads.get((module, name)) or ([lookup] if lookup else []):
            yield Need(module, name, set(map(key_read, found)), "Workers may read", True, found)


def may_change_unseen(script: Script, need: Need) -> bool:
    """By code that no statement is seen to run, but which Python or a library may call."""
    project, graph = script.project, script.project.call_graph
    in_workers = project.worker_code.reachable.so_far.functions
    for change in certain(project.mutations.of_global(need.home, need.name, need.keys)):
        is_read = any(keys_match(change.key, key) for key in need.keys)
        if not is_read or watched(partial(graph.entries, change.node)).so_far:
            continue
        for code in watched(partial(graph.leading_to, change.node)).so_far:
            if isinstance(code, Scope) and code not in in_workers:
                names = watched(partial(project.references.of_definition, code)).so_far
                if graph.callers(code).gap or not all(map(call_of, names)):
                    return True
    return False


def importer_needs(script: Script) -> Iterator[Need]:
    project, module = script.project, script.module
    project.unread.check_import(module, script.statements[0])
    taken = {m.attr: m for each in imports_at_run_time(project, module) for m in each.members}
    for name in module.scope.bindings if taken or project.imports.is_imported(module) else ():
        reader = taken.get(name) or next(_importers_of(project, module, name), None)
        if reader:
            who = f"{module_of(reader).path} imports"
            yield Need(module, name, {None}, who, False)
            yield from _read_by(
                Reachable(project, _definitions(script, name), ()), module, who, False
            )


def _importers_of(project: Project, module: Module, name: str) -> Iterator[ast.AST]:
    references = project.references
    yield from (n for n in references.imported_as(module, name) if getattr(n, "name", "") != "*")
    yield from references.imported_reads(module, name)


def _definitions(script: Script, name: str) -> list[Scope]:
    values = script.project.flow.exported(script.module, name)
    scopes = [v.scope for v in values if isinstance(v, Function | Class)]
    return [each for scope in scopes for each in (scope, *scope.children)]


def _read_by(code: Reachable, module: Module, reader: str, by_workers: bool) -> Iterator[Need]:
    for (home, name), reads in code.globals.items():
        if home is module or by_workers:
            yield Need(home, name, set(map(key_read, reads)), reader, by_workers, reads)


def imported_to_run(script: Script) -> ast.AST | None:
    """An import that takes nothing from the script, and so is there for its effect."""
    project, module = script.project, script.module
    for alias in project.imports.importers(module):
        importer = module_of(alias)
        if alias.name == "*":
            reads = (
                n for name in module.scope.bindings for n in importer.index.names.get(name, ())
            )
            if all(map(owner_of, reads)):
                return alias
        elif project.flow.bound(alias).keys() & {project.imports.value_of(module)} or isinstance(
            parent(alias), ast.Import
        ):
            if not project.references.reads(alias) and scope_of(alias).owner_of(bound_name(alias)):
                return alias
    found = imports_at_run_time(project, module)
    return next((each.node for each in found if not (each.members or each.is_handed_on)), None)
