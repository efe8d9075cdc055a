"""Forked workers go on from the parent's random state, and spawned ones from what import leaves."""

import ast

from fixit_pickle.analysis.flow.values import UNKNOWN, StepKind
from fixit_pickle.analysis.library.effects import Effect
from fixit_pickle.analysis.processes.prerequisites import Script
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import under_main_guard
from fixit_pickle.engine.rule import Unsafe

_MAY_DRAW = (Effect.DRAWS, Effect.UNKNOWN)
_ADVICE = "Pass each worker a seed, and set it there; then add the guard."


def seeds_to_repeat(script: Script, outside: set[ast.stmt]) -> list[ast.stmt]:
    """What workers must run to start from the state that they did. Raises Unsafe if none will."""
    project, effects = script.project, script.project.effects
    # A DataLoader seeds its workers itself.
    starts = [
        script.position[s] for s, step in script.starts.items() if step.kind is not StepKind.LOADER
    ]
    before = script.statements[: max(starts) + 1] if starts else []
    seeds = [s for s in before if Effect.SEEDS in effects.of(s) and not under_main_guard(s)]
    functions = project.worker_code.reachable.in_read_code().functions if seeds else {}
    found = [
        (effect, cause) for function in functions for effect, cause in effects.causes(function)
    ]
    draws = [cause for effect, cause in found if effect in _MAY_DRAW]
    seeded = {
        library
        for effect, cause in found
        if effect is Effect.SEEDS
        for library in _libraries(project, cause)
    }
    drawn = {library for cause in draws for library in _libraries(project, cause)} - seeded
    wanted = []
    for statement in seeds:
        causes = (cause for effect, cause in effects.causes(statement) if effect is Effect.SEEDS)
        libraries = {library for cause in causes for library in _libraries(project, cause)}
        is_needed = bool(libraries - seeded - {"random"}) and bool(drawn - {"random"})
        # After a fork, `random` seeds itself anew.
        if "random" in libraries & drawn and (is_needed or statement in outside):
            raise Unsafe(f"Line {statement.lineno} would make all workers draw alike. {_ADVICE}")
        wanted += [statement] * is_needed
    kept = script.closure(wanted)
    for statement in before[script.position[wanted[0]] :] if wanted else ():
        is_repeated = statement in kept or statement in outside
        causes = (c for effect, c in effects.causes(statement) if effect in _MAY_DRAW)
        if script.obstacle(statement) if is_repeated else any(causes):
            raise Unsafe(
                f"Forked workers go on from the random state that line {statement.lineno} may "
                f"have moved, and spawned ones would start from the seed. {_ADVICE}"
            )
    return kept


def _libraries(project: Project, call: ast.expr) -> set[str]:
    names = project.flow.names(getattr(call, "func", call))
    return {name.partition(".")[0] for name in names} or {UNKNOWN.name}
