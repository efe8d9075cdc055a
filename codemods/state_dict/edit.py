"""The edits to saves and loads."""

import ast
import json
import re
from typing import NamedTuple

from fixit_pickle.analysis.flow.placement import Home
from fixit_pickle.analysis.library.checkpoints import STATE_MODULE
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    IMPORTS,
    is_docstring,
    is_main_guard,
    top_statement,
)
from fixit_pickle.analysis.syntax.scopes import module_of
from fixit_pickle.editing.editor import Editor
from fixit_pickle.editing.snippets import source_of

_OLDER_DATA = "\n\n# Older files hold"
_EITHER_IMPORT = """\
if __package__:
    from .{0} import from_state, to_state
else:
    from {0} import from_state, to_state"""


class Helper(NamedTuple):
    homes: dict[ast.AST, Home]
    allowed: list[str]
    # Whether files that exist hold a Namespace or NumPy values, which loads should accept.
    allows_older_data: bool


def use_state_dicts(saved: list[ast.expr], loads: list[ast.Assign], editor: Editor) -> None:
    for node in saved:
        editor.file(node).wrap(node, "", ".state_dict()")
    for statement in loads:
        file = editor.file(statement)
        average, load = file.text(statement.targets[0]), file.text(statement.value)
        file.replace_statement(statement, f"{average}.load_state_dict({load})")


def use_helper(
    saved: dict[ast.expr, bool],
    loads: list[ast.expr],
    helper: Helper,
    editor: Editor,
) -> None:
    calls = [(node, "to_state", ", bare=True" * is_bare) for node, is_bare in saved.items()]
    for node, function, options in (*calls, *((node, "from_state", "") for node in loads)):
        home, file = helper.homes[node], editor.file(node)
        _provide(editor, home, helper, node)
        if home.is_either_way:
            if {"to_state", "from_state"}.isdisjoint(file.module.scope.bindings):
                file.define(
                    file.style.adapt(_EITHER_IMPORT.format(home.name)), _definition_place(node)
                )
        else:
            function = file.import_name(home.name, function, node)
        file.wrap(node, f"{function}(", f"{options})")


def _provide(editor: Editor, home: Home, helper: Helper, user: ast.AST) -> None:
    allowed = helper.allowed
    if not home.existing:
        code = source_of(__package__, STATE_MODULE)
        if not helper.allows_older_data:
            code = code.partition(_OLDER_DATA)[0]
        listed = re.sub(r"(?m)^ALLOWED = .*$", lambda _: f"ALLOWED = {_listed(allowed)}", code)
        editor.add_file(home.path, listed, like=user)
        return
    for statement in home.existing.source.tree.body:
        match statement:
            case ast.Assign([ast.Name("ALLOWED")], ast.List(entries) as listing):
                known = [ast.literal_eval(entry) for entry in entries]
                if set(allowed) - set(known) and editor.file(listing).first_time(listing):
                    editor.file(listing).replace(listing, _listed(sorted({*known, *allowed})))


def _listed(names: list[str]) -> str:
    if len(line := json.dumps(names)) <= 78:
        return line
    return "".join(["[\n", *(f"    {json.dumps(name)},\n" for name in names), "]"])


_OPTIONS = """\
# Lets a checkpoint run code, so load only files that you trust. torch 1.12 has no such keyword.
{name} = (
    {{"weights_only": False}}
    if "weights_only" in {inspect}.signature({torch}.load).parameters
    else {{}}
)
"""


def trust_all(calls: list[ast.Call], editor: Editor) -> None:
    for call in calls:
        _trust(call, editor)


def _trust(call: ast.Call, editor: Editor) -> None:
    file = editor.file(call)
    name = _existing_options(call) or file.shared_name("trusted", "_TRUSTED")
    if name not in module_of(call).scope.bindings:
        above = _definition_place(call)
        modules = {each: file.import_module(each, above, True) for each in ("inspect", "torch")}
        file.define(file.style.adapt(_OPTIONS.format(name=name, **modules)), above)
    file.add_argument(call, f"**{name}")


def _existing_options(call: ast.Call) -> str | None:
    module = module_of(call)
    for binding in module.scope.bindings.get("_TRUSTED", ()):
        line = getattr(binding, "lineno", call.lineno)
        if line < call.lineno and "weights_only" in "".join(
            module.source.lines[line - 1 : line + 1]
        ):
            return "_TRUSTED"
    return None


def _definition_place(node: ast.AST) -> ast.stmt:
    """The statement above which a helper goes: in a script, before its run of statements."""
    statement = top_statement(node)
    body = module_of(node).source.tree.body
    index = body.index(statement)
    while index and not isinstance(statement, DEFINITIONS) and not is_main_guard(statement):
        if isinstance(body[index - 1], (*DEFINITIONS, *IMPORTS)) or is_docstring(body[index - 1]):
            break
        index -= 1
    return body[index]


def import_class(statement: str, load: ast.expr, editor: Editor) -> None:
    editor.file(load).add_import(f"{statement}  # noqa: F401, the saved file names it", load)
