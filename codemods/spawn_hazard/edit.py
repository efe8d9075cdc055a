"""The two hazards that have a fix."""

import ast

from fixit_pickle.analysis.syntax.layout import blank_lines_above, neighbour
from fixit_pickle.analysis.syntax.nodes import DEFINITIONS, parent, start
from fixit_pickle.editing.editor import Editor


def move_above_guard(statements: list[ast.stmt], editor: Editor) -> None:
    moving = sorted(set(statements), key=start)
    for statement, following in zip(moving, [*moving[1:], None], strict=True):
        file, guard = editor.file(statement), parent(statement)
        assert isinstance(guard, ast.If)
        blank_lines = 2 if isinstance(statement, DEFINITIONS) else 1
        if following and following is neighbour(statement, 1):
            blank_lines = blank_lines_above(following)
        elif following and parent(following) is guard:
            blank_lines = 0
        file.space(guard, 1)
        file.move(statement, before=guard, blank_lines=blank_lines)


def compare_by_value(test: ast.Compare, editor: Editor) -> None:
    file, operator = editor.file(test), "==" if isinstance(test.ops[0], ast.Is) else "!="
    file.replace(test, f"{file.part(test.left)} {operator} {file.part(test.comparators[0])}")
