"""What a file that a script imports does to the disk, and so each worker would do again."""

import ast
import re
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.flow.values import Step
from fixit_pickle.analysis.library.effects import Effect
from fixit_pickle.analysis.processes.inheritance import Variable
from fixit_pickle.analysis.processes.prerequisites import Script
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    IMPORTS,
    ancestors,
    brief,
    contains,
    evaluated_nodes,
    is_main_guard,
    last_name,
)
from fixit_pickle.analysis.syntax.scopes import Module, module_of, owner_of, scope_of, where
from fixit_pickle.engine.decision import decided
from fixit_pickle.engine.rule import Finding, Fix, Unsafe

from .find import runs_only_in_parent

# Only calls of such names are followed: all the top-level calls of a package would take too long.
_SUSPECT = re.compile(r"^rm|remove|unlink|clea[nr]|reset|dir|folder|open|log|FileH|basicC", re.I)
_HARMLESS = ("getLogger", "get_logger", "dirname")
_ONLY_ON_DISK = {Effect.CLOBBERS, Effect.WRITES, Effect.PRINTS, Effect.OBSERVES}
_UNSTEADY = {Effect.OBSERVES, Effect.VARIES}
_DESCRIPTION = "It now runs only in the parent, as it did under fork."


def repeated_clean_ups(project: Project) -> Iterator[Finding]:
    scripts = project.startup.by_module.so_far
    for module in project.modules.values() if scripts else ():
        if module in scripts or not any(map(_is_suspect, module.source.tree.body)):
            continue
        script = _script_importing(project, module)
        for statement in filter(_is_suspect, getattr(module.scope.node, "body", ())):
            if script and (cause := _cause(project, statement)):
                call = brief(getattr(cause, "func", cause))
                message = f"Each worker imports this file, and so runs `{call}` again."
                steps = [Step(cause, "loses data, or fails, the second time")]
                steps += [*scripts[script].values()][:1]
                yield decided(statement, message, steps, partial(_fix, project, statement))


def _is_suspect(statement: ast.stmt) -> bool:
    """By its text alone, so that no file is indexed for this."""
    if isinstance(statement, (*DEFINITIONS, *IMPORTS)) or is_main_guard(statement):
        return False
    names = (last_name(each.func) for each in ast.walk(statement) if isinstance(each, ast.Call))
    return any(_SUSPECT.search(name) and name not in _HARMLESS for name in names)


def _script_importing(project: Project, module: Module) -> Module | None:
    """One that starts processes, and imports it before that."""
    found, startup = [module], project.startup
    for each in found:
        if each in startup.by_module.so_far and not startup.never_forks(each):
            return each
        importers = map(module_of, filter(_always_runs, project.imports.importers(each)))
        found += [other for other in dict.fromkeys(importers) if other not in found]
    return None


def _always_runs(alias: ast.alias) -> bool:
    return not scope_of(alias).outer and ast.If not in map(type, ancestors(alias))


def _cause(project: Project, statement: ast.stmt) -> ast.expr | None:
    calls = [node for node in evaluated_nodes(statement) if isinstance(node, ast.Call)]
    effects = project.effects.of(statement)
    cause = effects.get(Effect.CLOBBERS)
    if not cause or runs_only_in_parent(cause) or all(map(runs_only_in_parent, calls)):
        return None
    # A helper that does more, as one that makes a logger, mostly touches files only if asked to.
    return cause if cause in calls or effects.keys() <= _ONLY_ON_DISK else None


def _fix(project: Project, statement: ast.stmt) -> Fix:
    from ..carrying.decide import Handover, helper_homes, place_helper
    from .edit import run_in_parent

    module, nodes = module_of(statement), list(evaluated_nodes(statement))
    if not _leaves_nothing(project, statement, nodes):
        raise Unsafe("Workers need what it makes. Open a log to append, or do this in main().")
    workers = project.worker_code.reachable.so_far.functions
    if late := next((a for a in project.imports.importers(module) if scope_of(a) in workers), None):
        raise Unsafe(f"A worker may be the first to import it ({where(late)}). Do this in main().")
    handover, script = Handover(), Script(project, module)
    for read in (each for each in nodes if isinstance(each, ast.Name) and owner_of(each)):
        # A worker would come to another name, such as the next free one.
        writers = (s for s in script.writers(read.id, {None}) if s is not statement)
        if any(project.effects.of(s).keys() & _UNSTEADY for s in script.closure([*writers])):
            handover.add(project, Variable(project.imports.value_of(module), read.id), [read])
    place_helper(project, [handover])
    home = helper_homes(project, [statement]).get(statement)
    return Fix(_DESCRIPTION, partial(run_in_parent, statement, home, handover))


def _leaves_nothing(project: Project, statement: ast.stmt, nodes: list[ast.AST]) -> bool:
    if isinstance(statement, ast.Assign) or project.effects.of(statement).keys() - _ONLY_ON_DISK:
        return False
    functions = project.call_graph.functions_reached_by(statement).in_read_code()
    for node in (*nodes, *(each for function in functions for each in ast.walk(function.node))):
        if isinstance(node, ast.Call):
            is_on_disk = Effect.WRITES in project.effects.of_library_call(node)
            if not is_on_disk and project.mutations.is_made_by(node):
                return False
        elif isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            is_variable = isinstance(node, ast.Name | ast.Tuple)
            if not is_variable or _is_read_later(project, node, statement):
                return False
    return not any(isinstance(node, (ast.alias, *DEFINITIONS)) for node in nodes)


def _is_read_later(project: Project, store: ast.AST, statement: ast.stmt) -> bool:
    owner = owner_of(store) if isinstance(store, ast.Name) else None
    reads = project.references.reads(store) if owner and not owner.outer else ()
    return not all(contains(statement, read) for read in reads)
