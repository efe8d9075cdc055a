"""Puts our helper classes into a file, each with only the features that the file needs."""

import ast
from collections.abc import Collection, Iterator

from fixit_pickle.analysis.library import handles
from fixit_pickle.analysis.library.handles import Family
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    IMPORTS,
    ancestors,
    block_of,
    bound_name,
    call_taking,
    parent,
    root_name,
    statement_of,
    top_statement,
)
from fixit_pickle.analysis.syntax.scopes import Module, inner_scope, module_of, scope_of
from fixit_pickle.editing.editor import Editor, FileEditor
from fixit_pickle.editing.text import (
    comments,
    first_line,
    indent_of,
    last_line,
    reindent,
    stands_alone,
)

from . import templates
from .layout import Layout
from .templates import Template
from .touches import TEST

_LIBRARY_OF = {templates.LAZY_LMDB: "lmdb", templates.LAZY_H5: "h5py"}
_THREAD_WORDS = ("Thread", "ThreadPool", "ThreadPoolExecutor")
_CONTAINER_ACTIONS = frozenset({"__getitem__", "__contains__", "__iter__", "__len__"})


class Helpers:
    def __init__(self, project: Project, layouts: list[Layout], editor: Editor) -> None:
        self.project = project
        self.layouts = layouts
        self.editor = editor
        self._used_imports: set[ast.AST] = set()

    def name(self, template: Template, at: ast.AST) -> str:
        """Define a helper above a node, and return what it is called in that file."""
        file = self.editor.file(at)
        features = set(self._features(template, file.module))
        spellings = {}
        if library := _LIBRARY_OF.get(template):
            alias = _top_level_import(file.module, library)
            spellings[library] = bound_name(alias) if alias else library
            if alias:
                self._used_imports.add(alias)
            elif _imports_at_top(file.module, library):
                spellings[library] = file.import_module(library, _place_for_helpers(at), True)
            else:
                features.add("local_import")
        return define(file, template, features, at, **spellings)

    def _features(self, template: Template, module: Module) -> Iterator[str]:
        here = [each for each in self.layouts if module_of(each.site.node) is module]
        if template is templates.STAND_IN:
            here = [each for each in here if each.is_stand_in]
            actions = {touch.action for each in here for touch in each.site.touches.all}
            if actions & _CONTAINER_ACTIONS:
                yield from ("container", "truth")
            if any(t.action == TEST for e in here if _is_hdf5(e) for t in e.site.touches.all):
                yield "truth"
            if "__enter__" in actions:
                yield "context"
        if any(each.closes for each in here):
            yield "close"
        if any(each.options for each in here):
            yield "options"
        databases = [each for each in self.layouts if each.site.handle is handles.LMDB_DATABASE]
        if databases:
            yield "databases"
        if any(call_taking(node) for each in databases for node in each.wanted_lazy):
            yield "nested"
        yield from filter(module.mentions, ("max_dbs", "core", "swmr", "uri"))
        kinds = [each.site.handle for each in here]
        yield from ["snapshot"] * (handles.LMDB_TRANSACTION in kinds)
        yield from ["archive"] * (handles.ZIP in kinds or handles.NPZ in kinds)
        opened = (each.site.node for each in here if each.site.handle is handles.LMDB)
        if any("readonly=True" not in ast.unparse(call) for call in opened):
            yield "creates"
        readers = {module_of(touch.node) for each in here for touch in each.site.touches.all}
        if any(each.mentions(word) for each in readers for word in _THREAD_WORDS):
            yield "threads"

    def remove_unused_imports(self) -> None:
        """Those whose only use was the call that a helper now makes."""
        replaced = {
            name
            for each in self.layouts
            if each.site.handle.family in (Family.LMDB, Family.HDF5)
            and (name := root_name(each.site.node))
        }
        owners = ((name, scope_of(name).owner_of(name.id)) for name in replaced)
        aliases = {b for name, owner in owners if owner for b in owner.bindings[name.id]}
        for alias in aliases - self._used_imports:
            if (
                isinstance(alias, ast.alias)
                and set(self.project.references.reads(alias)) <= replaced
            ):
                _remove_import(self.editor.file(alias), statement_of(alias))


def define(
    file: FileEditor, template: Template, features: Collection[str], at: ast.AST, **names: str
) -> str:
    """A `{name}` in the template that is not among `names` is a module to import."""
    place = _place_for_helpers(at)
    code = template.render(features, lambda n: names.get(n) or file.import_module(n, place, True))
    return file.helper(template.name, code, place)


def add_method(file: FileEditor, inside: ast.AST, code: str) -> None:
    """Add it after the method that holds a node."""
    method = next(
        node
        for node in ancestors(inside)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        and inner_scope(node).owner_class
    )
    indent, line = file.indent(method), last_line(method)
    # Comments at the end of the method stay with it.
    for number, text in enumerate(file.source.lines[line:], line + 1):
        if text.lstrip().startswith("#") and len(indent_of(text)) > len(indent):
            line = number
        elif text.strip():
            break
    offset = file.line_start(line + 1)
    file.splice(offset, offset, "\n" + reindent(file.style.adapt(code), "", indent) + "\n")


def _place_for_helpers(node: ast.AST) -> ast.stmt:
    """Above the class or function that needs them, but not in the midst of a script."""
    statement = top_statement(node)
    if isinstance(statement, DEFINITIONS):
        return statement
    body = block_of(statement)[: block_of(statement).index(statement) + 1]
    last_import = max((i for i, each in enumerate(body) if isinstance(each, IMPORTS)), default=None)
    return statement if last_import is None else body[last_import + 1]


def _is_hdf5(layout: Layout) -> bool:
    """Only these are false once closed."""
    return layout.site.handle in (handles.HDF5, handles.HDF5_MEMBER)


def _top_level_import(module: Module, library: str) -> ast.alias | None:
    """`import library`, if its name means nothing else in the file (or None, on failure)."""
    for alias in module.index.aliases:
        if alias.name == library and isinstance(parent(alias), ast.Import):
            if scope_of(alias) is module.scope and not any(
                isinstance(node, ast.If) for node in ancestors(alias)
            ):
                return alias
    return None


def _imports_at_top(module: Module, library: str) -> bool:
    body = module.source.tree.body
    return any(isinstance(s, ast.ImportFrom) and s.module == library for s in body)


def _remove_import(file: FileEditor, statement: ast.stmt) -> None:
    assert isinstance(statement, IMPORTS)
    # Within `try` or `if`, the import may be there to test for the library.
    if len(statement.names) > 1 or not isinstance(parent(statement), ast.Module | ast.FunctionDef):
        return
    lines = file.source.lines[first_line(statement) - 1 : last_line(statement) + 1]
    if stands_alone(file.source, statement) and not comments("".join(lines[:-1])):
        is_first = block_of(statement)[0] is statement and scope_of(statement).is_function
        stop = last_line(statement) + 1 + (is_first and not lines[-1].strip())
        file.splice(file.line_start(statement.lineno), file.line_start(stop), "")
