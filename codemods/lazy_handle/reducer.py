"""An lmdb environment inside a library's class, which cannot be edited: register a reducer."""

import ast
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.flow.values import Instance, Made, origin
from fixit_pickle.analysis.library.handles import HOLDS_LMDB, REGISTERS_REDUCER
from fixit_pickle.analysis.processes.pickling import Pickled
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import ancestors, block_of, call_of, statement_of
from fixit_pickle.analysis.syntax.scopes import module_of, scope_of
from fixit_pickle.editing.editor import Editor
from fixit_pickle.engine.rule import Finding, Fix

_DESCRIPTION = (
    "The library's class cannot be edited, so a reducer is registered before the dataset is "
    "built: a worker gets the database's path and options, and opens it for itself."
)


def has_reducer(project: Project, library_type: str, at: ast.AST) -> bool:
    """Whether the repository says how to pickle a type, in this file or on some import."""
    for name in REGISTERS_REDUCER:
        for node in project.references.of_library(name):
            call = call_of(node)
            if call and call.args and library_type in project.flow.names(call.args[0]):
                if module_of(call) is module_of(at) or not scope_of(call).function:
                    return True
    return False


def library_findings(project: Project) -> Iterator[Finding]:
    found: dict[ast.AST, tuple[Pickled, str]] = {}
    for pickled in project.pickling.to_workers():
        node, name = origin(pickled.value), _library_class(project, pickled)
        if node and name and not has_reducer(project, "lmdb.open", node):
            found.setdefault(node, (pickled, name))
    for node, (pickled, name) in found.items():
        message = f"`{name}` keeps an lmdb environment, which cannot be pickled."
        optional = any(
            module_of(each) is module_of(node) and _is_one_choice(each) for each in found
        )
        fix = Fix(_DESCRIPTION, partial(_register, node, optional))
        yield Finding(node, message, pickled.steps(), fix, kind="lmdb.open")


def _library_class(project: Project, pickled: Pickled) -> str | None:
    value = pickled.value
    if isinstance(value, Made) and value.name in HOLDS_LMDB:
        return value.name.rpartition(".")[2]
    if isinstance(value, Instance) and not project.classes.lookup(value.cls.scope, "__getstate__"):
        if HOLDS_LMDB.intersection(project.classes.library_bases(value.cls.scope)):
            return value.cls.scope.name
    return None


def _is_one_choice(call: ast.AST) -> bool:
    """Whether the statement may run without building this dataset, and so without lmdb."""
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute | ast.Name):
        return True
    name = call.func.attr if isinstance(call.func, ast.Attribute) else call.func.id
    choices = (ast.IfExp, ast.Lambda, ast.BoolOp)
    return "LSUN" not in name or any(isinstance(node, choices) for node in ancestors(call))


def _register(node: ast.AST, optional: bool, editor: Editor) -> None:
    from .helpers import place_for_helpers, snippet

    file, statement = editor.file(node), statement_of(node)
    place, features = place_for_helpers(node), ["optional"] * optional
    name = file.snippet(snippet("_send_lmdb_by_path"), place, features, lmdb="lmdb")
    if file.first_time(("reducer", block_of(statement)[0])):
        file.insert_before(statement, f"{name}()")
