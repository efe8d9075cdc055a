"""Globals that each spawned worker computes for itself, with another result."""

import ast
from collections.abc import Iterator
from itertools import islice

from fixit_pickle.analysis.behaviour.mutations import certain
from fixit_pickle.analysis.library.effects import Effect
from fixit_pickle.analysis.processes.inheritance import Variable
from fixit_pickle.analysis.processes.prerequisites import Script, is_parent_only, key_read
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    brief,
    evaluated_nodes,
    keys_match,
    last_name,
    parent,
    statement_of,
    under_main_guard,
)
from fixit_pickle.analysis.syntax.scopes import Module, module_of, owner_of, scope_of

from .arrays import is_over_shared_memory
from .losses import Loss, lost_variable

# A timer's start, and weights that may be loaded.
_HARMLESS = ("time.time", "time.perf_counter", "torchvision.", "builtins.id")
_MAX_INPUTS = 12
_FROM_FOLDER = ("abspath", "realpath", "getcwd", "cwd", "resolve", "absolute")
_GENERATORS = ("Random", "RandomState", "default_rng")


def recomputed_globals(project: Project) -> Iterator[Loss]:
    code = project.worker_code.reachable.so_far
    for (home, name), reads in code.globals.items():
        variable = Variable(project.imports.value_of(home), name)
        if variable in project.inheritance.handed or project.memo.is_spent:
            continue
        keys = set(map(key_read, reads))
        sources = [(home, name), *_imported_from(project, home, name)]
        changes = [c for each in sources for c in certain(project.mutations.of_global(*each, keys))]
        if any(c.is_binding and scope_of(c.node) in code.functions for c in changes):
            continue
        if any(last_name(getattr(c.node, "func", c.node)) == "load_state_dict" for c in changes):
            continue
        for change in changes:
            if scope_of(change.node).outer or is_parent_only(change.node):
                continue
            read = next((r for r in reads if keys_match(change.key, key_read(r))), None)
            statement = statement_of(change.node)
            loop = parent(statement)
            if isinstance(loop, ast.For) and Effect.VARIES in project.effects.of(loop):
                statement = (
                    loop if project.effects.of(loop)[Effect.VARIES] is loop.iter else statement
                )
            if not read or (hasattr(statement, "body") and statement is not loop):
                continue
            causes = (_cause(project, each) for each in _with_inputs(project, statement))
            is_guarded = not _is_unguarded(project, module_of(statement))
            if is_guarded and (cause := next(filter(None, causes), None)):
                message = (
                    f"Workers read `{name}`, but each runs `{brief(cause)}` again on import, and "
                    "gets another result than the parent."
                )
                yield lost_variable(project, variable, [read, *reads], statement, message)
                break


def _with_inputs(project: Project, statement: ast.stmt) -> Iterator[ast.stmt]:
    """And the top-level assignments that it is worked out from, as a path is from the date."""
    found = [statement]
    for each in islice(found, _MAX_INPUTS):
        yield each
        module = module_of(each)
        names = (n for n in evaluated_nodes(each) if isinstance(n, ast.Name))
        for name in dict.fromkeys(n.id for n in names if owner_of(n) is module.scope):
            for home, original in ((module, name), *_imported_from(project, module, name)):
                sources = (parent(binding) for binding in home.scope.bindings.get(original, ()))
                assignments = (s for s in sources if isinstance(s, ast.Assign) and s not in found)
                found += [s for s in assignments if isinstance(parent(s), ast.Module)]


def _imported_from(project: Project, home: Module, name: str) -> Iterator[tuple[Module, str]]:
    for alias in home.scope.bindings.get(name) or home.star_imports:
        if isinstance(alias, ast.alias) and isinstance(parent(alias), ast.ImportFrom):
            if source := getattr(project.imports.source_of(alias), "module", None):
                yield source, name if alias.name == "*" else alias.name


def _is_unguarded(project: Project, module: Module) -> bool:
    """Then `main-guard` reports it."""
    return not all(map(under_main_guard, project.startup.by_module.so_far.get(module, ())))


def _cause(project: Project, statement: ast.stmt) -> ast.expr | None:
    if isinstance(statement, ast.Assign) and is_over_shared_memory(project, statement.value):
        return statement.value
    effects = project.effects.of(statement)
    cause = effects.get(Effect.VARIES) or effects.get(Effect.DRAWS) or effects.get(Effect.OBSERVES)
    if not cause:
        return _path_before_chdir(project, statement)
    # A function that looks at the clock seldom returns the time.
    if Effect.VARIES in effects and cause not in evaluated_nodes(statement):
        return None
    if any(
        n.startswith(_HARMLESS) or n.endswith(_GENERATORS)
        for n in project.flow.names(getattr(cause, "func", cause))
    ):
        return None
    script = Script(project, module_of(statement))
    top = script.statement_at(statement)
    return (
        cause
        if top and script.obstacle(top, ignoring=Effect.PRINTS | Effect.WRITES | Effect.UNKNOWN)
        else None
    )


def _path_before_chdir(project: Project, statement: ast.stmt) -> ast.expr | None:
    """A worker starts in the folder that the parent has moved to."""
    nodes = evaluated_nodes(statement)
    calls = (n for n in nodes if isinstance(n, ast.Call) and last_name(n.func) in _FROM_FOLDER)
    call = None if "__file__" in map(last_name, nodes) else next(calls, None)
    moves = project.callers.of_library("os.chdir") if call else ()
    entries = (entry for move in moves for entry in project.call_graph.entries(move.node))
    return call if any(map(is_parent_only, entries)) else None
