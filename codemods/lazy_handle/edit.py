"""The edits that make the handles of a set of layouts lazy."""

import ast

from fixit_pickle.analysis.library import handles
from fixit_pickle.analysis.library.handles import Family
from fixit_pickle.analysis.syntax.nodes import parent
from fixit_pickle.analysis.syntax.scopes import module_of, scope_of
from fixit_pickle.editing.editor import Editor, FileEditor
from fixit_pickle.engine.rule import Unsafe

from .accessor import property_code
from .decide import HandlePlan, Helpers
from .helpers import add_method, helper_name, remove_import
from .layout import Layout
from .sites import Site
from .uses import SET_ATTRIBUTE, HandleUse


def write(plan: HandlePlan, editor: Editor) -> None:
    def name_of(family: Family | None, at: ast.AST, helpers: Helpers) -> str:
        return helper_name(helpers, helpers.classes[family], at, editor)

    for layout in plan.layouts:
        node = layout.site.node
        helpers = plan.helpers[module_of(node)]
        _reroute_uses(layout, editor)
        if layout.is_stand_in:
            editor.file(node).wrap(node, f"{name_of(None, node, helpers)}(", ")")
        _make_lazy(
            editor.file(node), layout.site, name_of(layout.site.handle.family, node, helpers)
        )
    for accessor, store, families, others in plan.properties:
        helpers = plan.helpers[module_of(store)]
        if others and not families <= helpers.classes.keys():
            raise Unsafe(f"a subclass in another file keeps another kind of `{accessor.name}`")
        names = sorted(name_of(each, store, helpers) for each in families) if others else []
        add_method(editor.file(store), store, property_code(accessor, names, others))
    for alias in plan.spare_imports:
        remove_import(editor.file(alias), alias)


def _make_lazy(file: FileEditor, site: Site, helper: str) -> None:
    node = site.node
    assert isinstance(node, ast.Call | ast.Subscript)
    if site.receiver:
        file.redirect(node, f"{helper}({file.part(site.receiver)}, {_method(file, site.receiver)})")
        return
    assert isinstance(node, ast.Call)
    opener = file.text(node.func) if site.handle.family in (Family.FILE, Family.LOCK) else ""
    if site.handle is handles.PATH_FILE:
        assert isinstance(node.func, ast.Attribute)
        if scope_of(node).owner_of("open"):
            raise Unsafe("`open` is not the builtin here")
        opener = f"open, {file.part(node.func.value)}"
    elif opener and not node.args and node.keywords:
        file.replace(node.keywords[0], file.part(node.keywords[0].value))
    file.redirect(node, f"{helper}({opener})")


def _method(file: FileEditor, receiver: ast.expr) -> str:
    member = parent(receiver)
    return file.style.string(member.attr if isinstance(member, ast.Attribute) else "__getitem__")


def _reroute_uses(layout: Layout, editor: Editor) -> None:
    renames = {store: accessor.backing for store, accessor in layout.stores.items()}
    endings: dict[ast.expr, str] = {}
    closes = {use.node for use in layout.closes}
    for node in layout.wanted_lazy:
        if layout.is_stand_in and node not in closes:
            endings[node] = ".lazy"
        elif isinstance(node, ast.Attribute) and (read := layout.accessor_read_by(node)):
            renames[node] = read.backing
    endings |= {node: ".get()" for node in layout.local_reads if node not in layout.wanted_lazy}
    endings = dict.fromkeys(layout.wanted_open, ".lazy.get()") | endings
    for member, name in renames.items():
        if editor.file(member).first_time(("rename", member)):
            editor.file(member).rename(member, name)
    for node, ending in endings.items():
        if editor.file(node).first_time(("append", node)):
            editor.file(node).wrap(node, "", ending)
    for use in layout.options:
        if editor.file(use.node).first_time(("option", use.node)):
            _record_option(editor.file(use.node), use)


def _record_option(file: FileEditor, use: HandleUse) -> None:
    member = parent(use.node)
    statement, configure = parent(use.call or member), f"{file.part(use.node)}.configure"
    if use.action != SET_ATTRIBUTE and use.call and isinstance(statement, ast.Expr):
        file.redirect(use.call, f"{configure}({_method(file, use.node)})")
    elif isinstance(statement, ast.Assign) and statement.targets == [member]:
        names = f"{file.style.string(SET_ATTRIBUTE)}, {_method(file, use.node)}"
        file.replace(statement, f"{configure}({names}, {file.part(statement.value)})")
    else:
        raise Unsafe(f"set the option on line {use.node.lineno} in a statement of its own")
