"""Move repeatable assignments out from under the main guard."""

import ast

from fixit_pickle.analysis.processes.prerequisites import Script
from fixit_pickle.analysis.processes.reordering import globals_bound_by, may_go_first, prepares_for
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    IMPORTS,
    Key,
    evaluated_nodes,
    parent,
    under_main_guard,
)
from fixit_pickle.analysis.syntax.scopes import Module


def movable_statements(script: Script, name: str, home: Module, key: Key = None) -> list[ast.stmt]:
    """All that must move for workers to see a global; nothing if that is not safe."""
    last_start = max(script.position[statement] for statement in script.starts)
    writers = [s for s in script.writers(name, {key}, home) if script.position[s] <= last_start]
    moving = _with_all_they_need(script, writers)
    if not moving or not all(_is_repeatable(script, s) for s in moving):
        return []
    guard = parent(moving[0])
    assert isinstance(guard, ast.If)
    if not isinstance(guard.test, ast.Compare) or any(parent(s) is not guard for s in moving):
        return []
    # A `global` statement must stay above the assignments to its names.
    if any(isinstance(statement, ast.Global) for statement in guard.body):
        return []
    for statement in moving:
        passed = (s for s in guard.body[: guard.body.index(statement)] if s not in moving)
        if any(s in script.starts or not may_go_first(script, statement, s) for s in passed):
            return []
    return [] if _would_reach_importers(script, moving) else moving


def _with_all_they_need(script: Script, statements: list[ast.stmt]) -> list[ast.stmt]:
    """The checks of their input and the folders that they may use go along."""
    moving = [s for s in script.closure(statements) if under_main_guard(s)]
    before = [
        earlier
        for later in moving
        for earlier in script.statements[: script.position[later]]
        if under_main_guard(earlier) and earlier not in moving
        if prepares_for(script, earlier, later)
    ]
    return _with_all_they_need(script, moving + before) if before else moving


def _is_repeatable(script: Script, statement: ast.stmt) -> bool:
    if isinstance(statement, DEFINITIONS):
        return not statement.decorator_list
    return isinstance(statement, IMPORTS) or not script.obstacle(statement)


def _would_reach_importers(script: Script, moving: list[ast.stmt]) -> bool:
    """An importer would now parse its own command line, or get other values than before."""
    if not script.project.imports.importers(script.module):
        return False
    top = script.module.scope
    for statement in moving:
        nodes = evaluated_nodes(statement)
        if any(isinstance(n, ast.Call | ast.Attribute | ast.Subscript) for n in nodes):
            return True
        if any(
            not under_main_guard(b)
            for name in globals_bound_by(statement)
            for b in top.bindings[name]
        ):
            return True
    return False
