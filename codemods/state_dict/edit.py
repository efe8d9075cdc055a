"""The three forms of the rewrite."""

import ast
import json
import re
from importlib.resources import files
from typing import NamedTuple

from fixit_pickle.analysis.flow.placement import Home
from fixit_pickle.analysis.library.checkpoints import STATE_MODULE
from fixit_pickle.analysis.syntax.nodes import statement_of
from fixit_pickle.editing.editor import Editor

from .same_model import SameModelLoad

_OLDER_DATA = "\n\n# Older files hold"
_EITHER_FORM = """\
{saved} = {load}
if isinstance({saved}, dict):
    {model}.load_state_dict({saved})
else:  # an older checkpoint, which holds the whole object
    {model} = {saved}"""


class Helper(NamedTuple):
    homes: dict[ast.AST, Home]
    allowed: list[str]
    # Whether files that exist hold a Namespace or NumPy values, which loads should accept.
    allows_older_data: bool


def convert(conversions: dict[ast.expr, str], editor: Editor) -> None:
    for node, function in conversions.items():
        if editor.file(node).first_time(node):
            editor.file(node).wrap(node, f"{function}(", ")")


def use_state_dicts(saved: list[ast.expr], loads: list[SameModelLoad], editor: Editor) -> None:
    for node in saved:
        editor.file(node).wrap(node, "", ".state_dict()")
    for statement, may_be_older in loads:
        file = editor.file(statement)
        model, load = file.text(statement.targets[0]), file.text(statement.value)
        code = f"{model}.load_state_dict({load})"
        if may_be_older:
            name = file.shared_name(f"saved {model}", f"saved_{model}")
            code = file.style.adapt(_EITHER_FORM).format(saved=name, load=load, model=model)
        file.replace_statement(statement, code)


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
        if home.is_local:
            if file.first_time((function, statement_of(node))):
                file.insert_before(statement_of(node), f"from {home.name} import {function}")
        else:
            function = file.import_name(home.name, function, node)
        file.wrap(node, f"{function}(", f"{options})")


def _provide(editor: Editor, home: Home, helper: Helper, user: ast.AST) -> None:
    allowed = helper.allowed
    if not home.existing:
        code = files(__package__).joinpath(f"snippets/{STATE_MODULE}.py").read_text("utf-8")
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
