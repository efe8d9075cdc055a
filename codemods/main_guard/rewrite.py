"""Indent statements under a guard, where they stand."""

import ast

from fixit_pickle.analysis.scopes import Module
from fixit_pickle.analysis.syntax import DEFINITIONS, block_of, is_main_guard, parent
from fixit_pickle.editing.editor import Editor, FileEditor
from fixit_pickle.editing.text import (
    Unsafe,
    comments,
    first_line,
    last_line,
    lines_inside_strings,
    stands_alone,
)


def add_guards(module: Module, statements: list[ast.stmt], editor: Editor) -> None:
    file = editor.file(module)
    for run in _runs(statements):
        _guard(file, run)


def _runs(statements: list[ast.stmt]) -> list[list[ast.stmt]]:
    runs: list[list[ast.stmt]] = []
    for statement in statements:
        if runs and _neighbour(statement, -1) is runs[-1][-1]:
            runs[-1].append(statement)
        else:
            runs.append([statement])
    return runs


def _neighbour(statement: ast.stmt, step: int) -> ast.stmt | None:
    block = block_of(statement)
    index = block.index(statement) + step
    return block[index] if 0 <= index < len(block) else None


def _guard(file: FileEditor, run: list[ast.stmt]) -> None:
    above, below = _neighbour(run[0], -1), _neighbour(run[-1], 1)
    for neighbour, shared in ((above, first_line(run[0])), (below, last_line(run[-1]))):
        if neighbour and neighbour.lineno <= shared <= last_line(neighbour):
            raise Unsafe(
                f"split line {shared}, where an import or a setting shares a line with the work"
            )
    if not isinstance(parent(run[0]), ast.Module) and not stands_alone(file.source, run[0]):
        raise Unsafe(f"give the statement on line {run[0].lineno} a line of its own")
    top, bottom = file.first_line_with_comments(run[0]), last_line(run[-1])
    margin, indent = file.indent(run[0]), _indent_for(file, run)
    header = f"{margin}if __name__ == {file.style.string('__main__')}:\n"
    if guard := _plain_guard(file, above):
        top, indent, header = last_line(guard) + 1, file.indent(guard.body[0]), ""
    elif (guard := _plain_guard(file, below)) and _can_move_header(file, guard):
        # The guard that is there moves up, over the work.
        header, indent = file.source.lines[guard.lineno - 1], file.indent(guard.body[0])
        bottom = guard.lineno - 1
        file.splice(file.line_start(guard.lineno), file.line_start(guard.lineno + 1), "")
    if header:
        needs_gap = above and not margin and file.source.lines[top - 2].strip()
        gap = "\n" * (2 if isinstance(above, DEFINITIONS) else 1) if needs_gap else ""
        file.splice(file.line_start(top), file.line_start(top), gap + header)
    _indent_lines(file, top, bottom, indent, len(margin))


def _indent_for(file: FileEditor, run: list[ast.stmt]) -> str:
    """A tab ahead of spaces would be valid but untidy, so follow the blocks that move."""
    for statement in run:
        body: list[ast.stmt] = getattr(statement, "body", [])
        if body and stands_alone(file.source, body[0]) and not file.indent(statement):
            return file.indent(body[0])
    return file.style.indent


def _plain_guard(file: FileEditor, statement: ast.stmt | None) -> ast.If | None:
    if isinstance(statement, ast.If) and is_main_guard(statement) and not statement.orelse:
        if isinstance(statement.test, ast.Compare) and stands_alone(file.source, statement.body[0]):
            return statement
    return None


def _can_move_header(file: FileEditor, guard: ast.If) -> bool:
    line = file.source.lines[guard.lineno - 1]
    return line.rstrip().endswith(":") and not comments(line)


def _indent_lines(file: FileEditor, top: int, bottom: int, indent: str, margin: int) -> None:
    lines = file.source.lines[top - 1 : bottom]
    in_strings = lines_inside_strings("".join(lines))
    for number, line in enumerate(lines, 1):
        if line.strip() and number not in in_strings:
            # Python counts a line's indent from its last form feed.
            leading = line[: len(line) - len(line.lstrip())]
            column = max(leading.rfind("\f") + 1, min(margin, len(leading)))
            offset = file.line_start(top + number - 1) + column
            file.splice(offset, offset, indent)
