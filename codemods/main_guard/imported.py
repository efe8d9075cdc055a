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
    ancestors,
    brief,
    contains,
    evaluated_nodes,
    last_name,
    under_main_guard,
)
from fixit_pickle.analysis.syntax.scopes import Module, module_of, owner_of, scope_of, where
from fixit_pickle.engine.decision import decided
from fixit_pickle.engine.rule import Finding, Fix, Unsafe

from .find import runs_only_in_parent

# Only calls of such names are followed: all the top-level calls of a package would take too long.
_SUSPECT = re.compile(r"rm|remove|unlink|clea[nr]|reset|dir|folder|open|log|FileH|basicC", re.I)
_ONLY_ON_DISK = {Effect.CLOBBERS, Effect.WRITES, Effect.PRINTS, Effect.OBSERVES}
_DESCRIPTION = "It now runs only in the parent, as it did under fork."


def repeated_clean_ups(project: Project) -> Iterator[Finding]:
    for module, script in _imported_by_scripts(project).items():
        for statement in module.source.tree.body:
            cause = None if isinstance(statement, DEFINITIONS) else _cause(project, statement)
            if cause and not project.startup.never_forks(script):
                call = brief(getattr(cause, "func", cause))
                message = f"Each worker imports this file, and so runs `{call}` again."
                steps = [Step(cause, "loses data, or fails, the second time")]
                steps += [*project.startup.by_module.so_far[script].values()][:1]
                yield decided(statement, message, steps, partial(_fix, project, statement))


def _imported_by_scripts(project: Project) -> dict[Module, Module]:
    """Each with one that starts processes, and imports it before that."""
    scripts = project.startup.by_module.so_far
    found = {script: script for script in scripts}
    pending = list(found)
    for module in pending:
        early = (a for a in module.index.aliases if _always_runs(a))
        for each in (m for alias in early for m in project.imports.imported_by(alias)):
            pending += [each] * (each not in found)
            found.setdefault(each, found[module])
    return {module: script for module, script in found.items() if module not in scripts}


def _always_runs(alias: ast.alias) -> bool:
    return not scope_of(alias).outer and ast.If not in map(type, ancestors(alias))


def _cause(project: Project, statement: ast.stmt) -> ast.expr | None:
    calls = [node for node in evaluated_nodes(statement) if isinstance(node, ast.Call)]
    if under_main_guard(statement) or not any(_SUSPECT.search(last_name(c.func)) for c in calls):
        return None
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
        raise Unsafe("Workers need what it makes. Open the file to append, or do this in main().")
    workers = project.worker_code.reachable.so_far.functions
    if late := next((a for a in project.imports.importers(module) if scope_of(a) in workers), None):
        raise Unsafe(f"A worker may be the first to import it ({where(late)}). Do this in main().")
    handover, script = Handover(), Script(project, module)
    for read in (each for each in nodes if isinstance(each, ast.Name) and owner_of(each)):
        # A worker would come to the next free name, as the parent has taken this one.
        writers = (s for s in script.writers(read.id, {None}) if s is not statement)
        if any(Effect.OBSERVES in project.effects.of(s) for s in script.closure([*writers])):
            handover.add(project, Variable(project.imports.value_of(module), read.id), [read])
    place_helper(project, [handover])
    home = helper_homes(project, [statement]).get(statement)
    return Fix(_DESCRIPTION, partial(run_in_parent, statement, home, handover))


def _leaves_nothing(project: Project, statement: ast.stmt, nodes: list[ast.AST]) -> bool:
    if project.effects.of(statement).keys() - _ONLY_ON_DISK:
        return False
    functions = project.call_graph.functions_reached_by(statement).in_read_code()
    if any(function.declared or function.attribute_stores for function in functions):
        return False
    names = module_of(statement).index.names
    stores = (n for n in nodes if isinstance(getattr(n, "ctx", None), ast.Store | ast.Del))
    if any(isinstance(n, (ast.Assign, ast.AnnAssign, ast.alias, *DEFINITIONS)) for n in nodes):
        return False
    return all(
        isinstance(n, ast.Name) and all(contains(statement, e) for e in names[n.id]) for n in stores
    )
