"""Globals that each spawned worker computes for itself, with another result."""

import ast
from collections.abc import Iterator

from fixit_pickle.analysis.behaviour.mutations import certain
from fixit_pickle.analysis.flow.values import Step
from fixit_pickle.analysis.library.effects import Effect
from fixit_pickle.analysis.processes.prerequisites import Script, key_read
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    brief,
    evaluated_nodes,
    keys_match,
    parent,
    statement_of,
    under_main_guard,
)
from fixit_pickle.analysis.syntax.scopes import Module, module_of, scope_of
from fixit_pickle.engine.rule import Finding

# A timer's start, a generator that is meant to differ, and weights that are loaded afterwards.
_HARMLESS = ("time.time", "time.perf_counter", "torch.nn.", "torchvision.", "builtins.id")
_GENERATORS = ("Random", "RandomState", "default_rng")


def recomputed_globals(project: Project) -> Iterator[Finding]:
    code, seen = project.worker_code.reachable.so_far, set()
    for (home, name), reads in code.globals.items():
        changes = certain(project.mutations.of_global(home, name, set(map(key_read, reads))))
        if any(c.is_binding and scope_of(c.node) in code.functions for c in changes):
            continue
        for change in changes:
            if scope_of(change.node).outer or under_main_guard(change.node):
                continue
            read = next((r for r in reads if keys_match(change.key, key_read(r))), None)
            statement = statement_of(change.node)
            loop = parent(statement)
            if isinstance(loop, ast.For) and Effect.VARIES in project.effects.of(loop):
                statement = (
                    loop if project.effects.of(loop)[Effect.VARIES] is loop.iter else statement
                )
            if (
                not read
                or statement in seen
                or (hasattr(statement, "body") and statement is not loop)
            ):
                continue
            if not _is_unguarded(project, module_of(statement)) and (
                cause := _cause(project, statement)
            ):
                seen.add(statement)
                yield Finding(
                    statement,
                    f"Workers read `{name}`, but each runs `{brief(cause)}` again on import, and "
                    "gets another result than the parent.",
                    [Step(read, "read in a worker")],
                    advice="Make it under the main guard, and pass it to the workers as an "
                    "argument. Or make it repeatable: seed the draw, sort the set.",
                )


def _is_unguarded(project: Project, module: Module) -> bool:
    """Then `main-guard` reports it."""
    return not all(map(under_main_guard, project.startup.by_module.so_far.get(module, ())))


def _cause(project: Project, statement: ast.stmt) -> ast.expr | None:
    effects = project.effects.of(statement)
    cause = effects.get(Effect.VARIES) or effects.get(Effect.DRAWS)
    if not cause or cause not in evaluated_nodes(statement):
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
