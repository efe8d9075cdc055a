"""Indent the work under its guards."""

import ast

from fixit_pickle.analysis.processes.prerequisites import Script
from fixit_pickle.analysis.syntax.nodes import DEFINITIONS, block_of, is_docstring, parent
from fixit_pickle.editing.editor import Editor, FileEditor
from fixit_pickle.editing.text import (
    Unsafe,
    first_line,
    last_line,
    lines_inside_strings,
    stands_alone,
)

from .grouping import Group, Run, group_work, is_plain_guard, neighbour


def add_guards(script: Script, statements: list[ast.stmt], editor: Editor) -> None:
    file = editor.file(script.module)
    groups = group_work(script, statements)
    runs = [run for group in groups for run in (*group.sunk, group.home)]
    if joints := {joint for run in runs for joint in _shared_lines(file, run)}:
        # The next round finds whole lines, and guards them.
        for first, second in joints:
            file.splice(file.span(first)[1], file.span(second)[0], "\n" + file.indent(first))
        return
    for group in groups:
        _guard(file, group)


def _shared_lines(file: FileEditor, run: Run) -> list[tuple[ast.stmt, ast.stmt]]:
    """The semicolons between work and what stays outside."""
    block = block_of(run[0])
    if not isinstance(parent(run[0]), ast.Module):
        before = file.source.text[file.line_start(block[0].lineno) : file.span(block[0])[0]]
        if before.strip():
            raise Unsafe(f"give the statement on line {run[0].lineno} a line of its own")
    pairs = ((neighbour(run[0], -1), run[0]), (run[-1], neighbour(run[-1], 1)))
    return [(a, b) for a, b in pairs if a and b and last_line(a) == first_line(b)]


def _guard(file: FileEditor, group: Group) -> None:
    run = group.home
    above, below = neighbour(run[0], -1), neighbour(run[-1], 1)
    if is_plain_guard(run[0]):
        offset = file.line_start(run[0].lineno + 1)
        file.splice(offset, offset, _cut(file, group.sunk, _body_indent(file, run[0])))
        return
    top, bottom = _top(file, run), last_line(run[-1])
    margin, indent = file.indent(run[0]), _indent_for(file, [*group.sunk, run])
    header = f"{margin}if __name__ == {file.style.string('__main__')}:\n"
    if above and is_plain_guard(above):
        top, indent, header = last_line(above) + 1, _body_indent(file, above), ""
    elif below and is_plain_guard(below):
        # The guard that is there moves up, over the work.
        header, indent = file.source.lines[below.lineno - 1], _body_indent(file, below)
        bottom = below.lineno - 1
        file.splice(file.line_start(below.lineno), file.line_start(below.lineno + 1), "")
    if header:
        needs_gap = above and not margin and file.source.lines[top - 2].strip()
        gap = "\n" * (2 if isinstance(above, DEFINITIONS) else 1) if needs_gap else ""
        offset = file.line_start(top)
        file.splice(offset, offset, gap + header + _cut(file, group.sunk, indent))
    for line, column in _indent_points(file, top, bottom, len(margin)).items():
        offset = file.line_start(line) + column
        file.splice(offset, offset, indent)


def _cut(file: FileEditor, runs: list[Run], indent: str) -> str:
    """Take stretches of work from their places, and return them indented."""
    lines, parts = file.source.lines, []
    for run in runs:
        top, bottom = _top(file, run), last_line(run[-1])
        points = _indent_points(file, top, bottom, 0)
        for number in range(top, bottom + 1):
            line, column = lines[number - 1], points.get(number)
            parts.append(line if column is None else line[:column] + indent + line[column:])
        parts.append("\n")
        # Of the blank lines above and below, the larger gap stays.
        above, below = _blank_lines(lines[: top - 1][::-1]), _blank_lines(lines[bottom:])
        top, bottom = (top - above, bottom) if above <= below and top > 1 else (top, bottom + below)
        file.splice(file.line_start(top), file.line_start(bottom + 1), "")
    return "".join(parts)


def _blank_lines(lines: list[str]) -> int:
    return next((count for count, line in enumerate(lines) if line.strip()), 0)


def _top(file: FileEditor, run: Run) -> int:
    """The first line of a stretch, with the headings above it."""
    top, above = file.first_line_with_comments(run[0]), neighbour(run[0], -1)
    if not above or is_docstring(above) or file.indent(run[0]):
        return top
    lines, line = file.source.lines, last_line(above) + 1
    # Comments that touch the previous statement, or are indented, belong to that.
    while line < top and lines[line - 1].strip():
        line += 1
    headings = [n for n in range(line, top) if lines[n - 1].strip()]
    is_own = all(lines[number - 1].startswith("#") for number in headings)
    return headings[0] if headings and is_own else top


def _body_indent(file: FileEditor, statement: ast.stmt) -> str:
    return file.indent(statement.body[0])  # type: ignore[attr-defined]


def _indent_for(file: FileEditor, runs: list[Run]) -> str:
    """A tab ahead of spaces would be valid but untidy, so follow the blocks that move."""
    for statement in (each for run in runs for each in run):
        body: list[ast.stmt] = getattr(statement, "body", [])
        if body and stands_alone(file.source, body[0]) and not file.indent(statement):
            return file.indent(body[0])
    return file.style.indent


def _indent_points(file: FileEditor, top: int, bottom: int, margin: int) -> dict[int, int]:
    """For each line that needs it, the column at which the new indent goes."""
    lines = file.source.lines[top - 1 : bottom]
    in_strings = lines_inside_strings("".join(lines))
    points = {}
    for number, line in enumerate(lines, 1):
        if line.strip() and number not in in_strings:
            # Python counts a line's indent from its last form feed.
            leading = line[: len(line) - len(line.lstrip())]
            points[top + number - 1] = max(leading.rfind("\f") + 1, min(margin, len(leading)))
    return points
