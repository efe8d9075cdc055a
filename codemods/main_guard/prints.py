"""Prints inside a statement that workers must run too."""

import ast

from fixit_pickle.analysis.library.effects import Effect
from fixit_pickle.analysis.processes.prerequisites import Script
from fixit_pickle.analysis.syntax.nodes import evaluated_nodes, last_name
from fixit_pickle.analysis.syntax.scopes import Scope

_PRINTERS = {"print", "pprint", "info", "debug", "warning"}


def separable_prints(script: Script, statement: ast.stmt) -> list[ast.stmt]:
    """Those that can each take a guard, if nothing else keeps the statement from running twice."""
    if script.obstacle(statement, ignoring=Effect.PRINTS) or _is_print(script, statement):
        return []
    prints: list[ast.stmt] = []
    bodies, seen = [evaluated_nodes(statement)], set()
    for nodes in bodies:
        own = [n for n in nodes if isinstance(n, ast.stmt) and _is_print(script, n)]
        covered = {inner for node in own for inner in ast.walk(node)}
        if any(_changes_something(script, node) for node in covered):
            return []
        prints += own
        for call in nodes:
            if not isinstance(call, ast.Call) or call in covered:
                continue
            if Effect.PRINTS not in script.project.effects.of(call):
                continue
            targets = map(script.project.calls.target_of, script.project.flow.values(call.func))
            functions = [target[0] for target in targets if target]
            if script.project.effects.of(call)[Effect.PRINTS] is call:
                return []
            for function in (each for each in functions if each not in seen):
                seen.add(function)
                if _may_take_guard(script, function):
                    body = function.definition.body
                    assert isinstance(body, list)
                    bodies.append([node for each in body for node in evaluated_nodes(each)])
                elif Effect.PRINTS in script.project.effects.of(function):
                    return []
    return prints


def _is_print(script: Script, statement: ast.stmt) -> bool:
    call = statement.value if isinstance(statement, ast.Expr) else None
    if not isinstance(call, ast.Call) or last_name(call.func) not in _PRINTERS:
        return False
    return Effect.PRINTS in script.project.effects.of(call)


def _changes_something(script: Script, node: ast.AST) -> bool:
    """As in `print(queue.pop())`, which a worker cannot leave out."""
    if isinstance(node, ast.Call):
        effects = script.project.effects.of(node)
        return Effect.DRAWS in effects or script.project.mutations.is_made_by(node)
    return isinstance(node, ast.NamedExpr)


def _may_take_guard(script: Script, function: Scope) -> bool:
    """In a function, a guard would also silence the calls of workers and importers."""
    project = script.project
    return (
        function.module is script.module
        and not isinstance(function.node, ast.Lambda)
        and function not in project.worker_code.reachable.in_read_code().functions
        and not project.imports.is_imported(script.module)
    )
