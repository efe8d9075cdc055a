"""The edits that are this rule's own."""

import ast

from fixit_pickle.analysis.flow.placement import Home
from fixit_pickle.analysis.syntax.nodes import top_statement
from fixit_pickle.editing.editor import Editor
from fixit_pickle.editing.snippets import Snippet

from ..carrying.edit import helper_function

KEEP_SHARED = "_keep_arrays_shared"


def move_above_guard(definition: ast.stmt, editor: Editor) -> None:
    file, guard = editor.file(definition), top_statement(definition)
    file.space(guard, 2)
    file.move(definition, before=guard, blank_lines=2)


def compare_by_value(test: ast.Compare, editor: Editor) -> None:
    file, operator = editor.file(test), "==" if isinstance(test.ops[0], ast.Is) else "!="
    file.replace(test, f"{file.part(test.left)} {operator} {file.part(test.comparators[0])}")


def call_above(name: str, home: Home | None, statement: ast.stmt, editor: Editor) -> None:
    function = helper_function(home, name, statement, editor)
    comment = "# Or each spawned worker would draw the same numbers."
    editor.file(statement).define(f"{comment}\n{function}()", statement)


def keep_arrays_shared(array: ast.AST, editor: Editor) -> None:
    file = editor.file(array)
    name = file.snippet(Snippet(__package__, "arrays", KEEP_SHARED), array)
    file.define(f"{name}()", array)
