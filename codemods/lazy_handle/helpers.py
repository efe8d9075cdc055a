"""Puts our helper classes into a file, each with only the features that the file needs."""

import ast

from fixit_pickle.analysis.syntax.layout import (
    stands_alone,
    trailing_comment,
)
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    IMPORTS,
    ancestors,
    block_of,
    bound_name,
    parent,
    statement_of,
    top_statement,
)
from fixit_pickle.analysis.syntax.scopes import Module, inner_scope, scope_of
from fixit_pickle.editing.editor import Editor, FileEditor
from fixit_pickle.editing.snippets import Snippet, source_of

from .decide import MODULE, SHORT_LMDB, Helpers

_STANDARD = ("os", "threading", "weakref")
_LIBRARIES = {"_LazyLmdb": "lmdb", SHORT_LMDB: "lmdb", "_LazyH5": "h5py"}


def snippet(name: str) -> Snippet:
    return Snippet(__package__, MODULE, name)


def helper_name(helpers: Helpers, name: str, at: ast.AST, editor: Editor) -> str:
    """Define or import a helper above a node, and return what it is called in that file."""
    file = editor.file(at)
    if helpers.home:
        editor.add_file(helpers.home.path, _shared_module(helpers, file), like=at)
        return file.import_name(helpers.home.name, name[1:], at)
    place, features, spelt = place_for_helpers(at), set(helpers.features), {}
    if library := _LIBRARIES.get(name):
        if alias := _top_level_import(file.module, library):
            spelt[library] = bound_name(alias)
            file.first_time(alias)
        elif not _imports_at_top(file.module, library):
            spelt[library] = library
            features.add("local_import")
    return file.snippet(snippet(name), place, features, **spelt)


def _shared_module(helpers: Helpers, like: FileEditor) -> str:
    imports: set[str] = set()
    classes = []
    for name in helpers.classes.values():
        library = _LIBRARIES.get(name)
        # A library stays optional unless every file that shares the module imports it anyway.
        is_late = library and not all(_top_level_import(m, library) for m in helpers.users)
        features = helpers.features | ({"local_import"} if is_late else set())
        code = snippet(name).code(features, str)
        imports |= {each for each in _STANDARD if f"{each}." in code}
        imports |= {library} if library and not is_late else set()
        classes.append(code.replace(name, name[1:]))
    groups = (imports - {*_LIBRARIES.values()}, imports & {*_LIBRARIES.values()})
    lines = ["".join(f"import {each}\n" for each in sorted(group)) for group in groups if group]
    title = source_of(__package__, MODULE).partition("\n")[0]
    return like.style.adapt("\n\n".join(["\n".join([f"{title}\n", *lines]), *classes]))


def add_method(file: FileEditor, inside: ast.AST, code: str) -> None:
    """Add it after the method that holds a node."""
    method = next(
        node
        for node in ancestors(inside)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        and inner_scope(node).owner_class
    )
    file.insert_after(method, "\n" + file.style.adapt(code))


def place_for_helpers(node: ast.AST) -> ast.stmt:
    """Above the class or function that needs them, but not in the midst of a script."""
    statement = top_statement(node)
    if isinstance(statement, DEFINITIONS):
        return statement
    body = block_of(statement)[: block_of(statement).index(statement) + 1]
    last_import = max((i for i, each in enumerate(body) if isinstance(each, IMPORTS)), default=None)
    return statement if last_import is None else body[last_import + 1]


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


def remove_import(file: FileEditor, alias: ast.alias) -> None:
    """Unless a helper in the file uses it, or it may be there to test for the library."""
    statement = statement_of(alias)
    assert isinstance(statement, IMPORTS)
    is_plain = len(statement.names) == 1 and isinstance(
        parent(statement), ast.Module | ast.FunctionDef
    )
    if (
        is_plain
        and stands_alone(statement)
        and not trailing_comment(statement)
        and file.first_time(alias)
    ):
        file.remove(statement)
