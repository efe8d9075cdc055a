"""The edits that let a worker make a class or a function again."""

import ast

from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    class_around,
    import_statement,
    is_docstring,
    parameters,
    top_statement,
)
from fixit_pickle.editing.editor import Editor, FileEditor
from fixit_pickle.editing.edits import Overlap
from fixit_pickle.editing.snippets import Snippet
from fixit_pickle.engine.rule import Unsafe

from .factories import Remake
from .naming import names_for_factory


def _helper(file: FileEditor, name: str, at: ast.AST, is_class_sent: bool) -> str:
    return file.snippet(Snippet(__package__, "factories", name), at, ["class"] * is_class_sent)


def remake(plan: Remake, editor: Editor) -> None:
    node, file = plan.scope.node, editor.file(plan.scope.module)
    assert isinstance(node, DEFINITIONS)
    helper = _helper(
        file, "_RebuiltBy" if plan.scope.is_class else "_Remade", node, plan.is_class_sent
    )
    if plan.factory:
        call = [plan.factory.name, *(each.arg for each in parameters(plan.factory.definition))]
        file.decorate(node, f"{helper}({', '.join(call)})")
        return
    words = (getattr(each, "attr", getattr(each, "id", "")) for each in ast.walk(node))
    if class_around(node) and any(w.startswith("__") and not w.endswith("__") for w in words):
        raise Unsafe("it uses a private name of the class around it; move it by hand")
    name = file.free_name(*names_for_factory(plan.scope))
    recipe = f"{helper}({', '.join([name, *plan.captures])})"
    draft, own_call = FileEditor(file.module), f"{name}({', '.join(plan.captures)})"
    if plan.scope.is_class:
        draft.decorate(node, recipe)
    first = [import_statement(alias) for alias in plan.imports]
    file.define(draft.factory_of(node, own_call, first), top_statement(node))
    file.remove(node, with_comments=True)
    file.insert_before(node, f"{node.name} = {own_call if plan.scope.is_class else recipe}")


def make_picklable(
    call: ast.Call, is_namedtuple: bool, is_class_sent: bool, editor: Editor
) -> None:
    file = editor.file(call)
    name = "_picklable_namedtuple" if is_namedtuple else "_picklable_class"
    maker = "" if is_namedtuple else file.text(call.func)
    file.redirect(call, f"{_helper(file, name, call, is_class_sent)}({maker})")


def move_to_top(statement: ast.Assign, editor: Editor) -> None:
    file = editor.file(statement)
    file.define(FileEditor(file.module).code_of(statement), statement)
    file.remove(statement, with_comments=True)


def name_at_top(call: ast.Call, name: str, editor: Editor) -> None:
    file = editor.file(call)
    if file.free_name(name) != name:
        raise Overlap
    file.define(f"{name} = {file.text(call)}", call)
    file.replace(call, name)


def set_name(statement: ast.Assign, name: str, path: str, editor: Editor) -> None:
    file = editor.file(statement)
    code = f"{name}.__qualname__ = {file.style.string(path)}  # the name that pickle looks up"
    file.insert_after(statement, code)


def add_own_name(definition: ast.AST, editor: Editor) -> None:
    assert isinstance(definition, DEFINITIONS)
    file = editor.file(definition)
    name = file.free_name(
        f"_First{definition.name}" if definition.name[0].isupper() else f"_first_{definition.name}"
    )
    naming = f"__qualname__ = {file.style.string(name)}  # the name that pickle looks up"
    alias = f"{name} = {definition.name}"
    if isinstance(definition, ast.ClassDef):
        # In its body, as a decorator may give back something else than the class.
        first = definition.body[0]
        (file.insert_after if is_docstring(first) else file.insert_before)(first, naming)
        file.insert_after(definition, alias)
    else:
        file.insert_after(definition, f"{alias}\n{name}.{naming}")
