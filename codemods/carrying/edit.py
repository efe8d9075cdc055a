"""Add the calls that hand state to workers, and the module that they come from."""

import ast

from fixit_pickle.analysis.flow.placement import Home
from fixit_pickle.analysis.syntax.layout import blank_lines_above, neighbour
from fixit_pickle.analysis.syntax.nodes import DEFINITIONS, statement_of
from fixit_pickle.analysis.syntax.scopes import module_of
from fixit_pickle.editing.editor import Editor
from fixit_pickle.editing.snippets import source_of
from fixit_pickle.editing.style import Style
from fixit_pickle.engine.rule import Unsafe

from .decide import Handover

_COMMENT = "# Spawned workers get {} from the parent, as forked ones do.\n"
_EITHER_IMPORT = """\
if __package__:
    from .{0} import {1}
else:
    from {0} import {1}
"""


def hand_over(handover: Handover, editor: Editor) -> None:
    for (line, names), user in zip(handover.lines.items(), handover.users(), strict=False):
        file = editor.file(user)
        function = "inherit" if line.owner else "inherit_random_state"
        imports, function = _imported(handover.homes.get(user), function, user, editor)
        code = imports + call_of_helper(function, line.owner, names, file.style)
        following = neighbour(line.statement, 1)
        if not file.first_time((line.statement, code)):
            continue
        if line.is_above:
            file.insert_before(line.statement, code + "\n" * (1 + (not line.statement.col_offset)))
        else:
            above = "\n" * (1 + isinstance(line.statement, DEFINITIONS))
            below = "\n" * bool(following and not blank_lines_above(following))
            file.insert_after(line.statement, above + code + below)
    for node in handover.settings:
        file, is_call = editor.file(node), isinstance(node, ast.Call)
        if not file.first_time(node):
            continue
        function = helper_function(
            handover.homes.get(node), "inherit" + "_call" * is_call, node, editor
        )
        if isinstance(node, ast.Call):
            file.redirect(node, f"{function}({file.text(node.func)})")
        else:
            code = f"{function}({file.text(node.value)}, {file.style.string(node.attr)})"
            file.insert_after(statement_of(node), code + "  # for spawned workers")


def call_of_helper(function: str, owner: str, names: list[str], style: Style) -> str:
    """With the comment above it. Without an owner, it is for the random state."""
    what = "their random state" if not owner else "these" if names[1:] else "this"
    arguments = [owner, *map(style.string, names)] if owner else []
    call = f"{function}({', '.join(arguments)})"
    if len(call) > 88:
        call = "".join([f"{function}(\n", *(f"{style.indent}{e},\n" for e in arguments), ")"])
    return _COMMENT.format(what) + call


def provide_helper(home: Home, user: ast.AST, editor: Editor) -> None:
    if not home.existing:
        editor.add_file(home.path, source_of(__package__, home.name.rpartition(".")[2]), like=user)


def helper_function(home: Home | None, name: str, user: ast.AST, editor: Editor) -> str:
    """Import a function of an added module, and return its name in the user's file."""
    imports, function = _imported(home, name, user, editor)
    if imports:
        editor.file(user).define(imports, user)
    return function


def _imported(home: Home | None, name: str, user: ast.AST, editor: Editor) -> tuple[str, str]:
    """Any lines that must go above the call, and the function's name in the file."""
    file = editor.file(user)
    if not home:
        raise Unsafe(f"{module_of(user).path} could not surely import a new module of helpers")
    if home.existing and name not in home.existing.scope.bindings:
        raise Unsafe(f"{home.path} lacks `{name}`; delete that file, and run this again")
    provide_helper(home, user, editor)
    if not home.is_either_way and not home.name.startswith("."):
        return "", file.import_name(home.name, name, user)
    if not file.is_free(name) and not file.module.mentions(home.name.rpartition(".")[2]):
        raise Unsafe(f"{file.module.path} has another use for the name `{name}`")
    if not home.is_either_way:
        file.add_import(f"from {home.name} import {name}", user)
        return "", name
    return file.style.adapt(_EITHER_IMPORT.format(home.name, name)) + "\n", name
