"""Move repeatable assignments out from under the main guard."""

import ast

from fixit_pickle.analysis.processes.prerequisites import Script
from fixit_pickle.analysis.processes.reordering import globals_bound_by, may_go_first
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    IMPORTS,
    Key,
    block_of,
    evaluated_nodes,
    parent,
    under_main_guard,
)
from fixit_pickle.analysis.syntax.scopes import Module
from fixit_pickle.editing.editor import Editor
from fixit_pickle.editing.text import Unsafe, last_line, reindent, stands_alone


def movable_statements(script: Script, name: str, home: Module, key: Key = None) -> list[ast.stmt]:
    """All that must move for workers to see a global; nothing if that is not safe."""
    last_start = max(script.position[statement] for statement in script.starts)
    writers = [s for s in script.writers(name, {key}, home) if script.position[s] <= last_start]
    moving = [s for s in script.closure(writers) if under_main_guard(s)]
    if not moving or not all(_is_repeatable(script, s) for s in moving):
        return []
    guard = parent(moving[0])
    assert isinstance(guard, ast.If)
    if not isinstance(guard.test, ast.Compare) or any(parent(s) is not guard for s in moving):
        return []
    for statement in moving:
        passed = (s for s in guard.body[: guard.body.index(statement)] if s not in moving)
        if any(s in script.starts or not may_go_first(script, statement, s) for s in passed):
            return []
    return [] if _would_reach_importers(script, moving) else moving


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


def move_above_guard(script: Script, statements: list[ast.stmt], editor: Editor) -> None:
    file = editor.file(script.module)
    moved: dict[ast.AST, list[str]] = {}
    for statement in sorted(set(statements), key=script.position.__getitem__):
        if not stands_alone(file.source, statement):
            raise Unsafe(f"give the statement on line {statement.lineno} a line of its own")
        top, bottom = file.first_line_with_comments(statement), last_line(statement)
        text = "".join(file.source.lines[top - 1 : bottom])
        moved.setdefault(parent(statement), []).append(reindent(text, file.indent(statement), ""))
        block = block_of(statement)
        if all(each in statements for each in block[: block.index(statement)]):
            while bottom < len(file.source.lines) and not file.source.lines[bottom].strip():
                moved[parent(statement)].append("\n")
                bottom += 1
        file.splice(file.line_start(top), file.line_start(bottom + 1), "")
    for guard, texts in moved.items():
        assert isinstance(guard, ast.If)
        line = file.first_line_with_comments(guard)
        offset = file.line_start(line)
        gap = "\n" if file.missing_blank_lines(line) == 2 else ""
        file.splice(offset, offset, gap + "".join(texts).rstrip() + "\n\n")
