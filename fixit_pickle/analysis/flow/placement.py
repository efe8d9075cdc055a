"""The names by which files are imported, and where a new module must lie for them to import it."""

from __future__ import annotations

import ast
import posixpath
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..syntax.nodes import DEFINITIONS, IMPORTS, is_docstring, parent, top_statement
from ..syntax.scopes import Module, module_of
from .imports import stem_of
from .values import RepoModule

if TYPE_CHECKING:
    from .layer import FlowLayer


_EXAMPLES = frozenset("example examples demo demos tutorials notebooks docs".split())


class Home(NamedTuple):
    path: str
    # What follows `from` in the file that uses it.
    name: str
    # True if the file may run both inside a package and by itself, so that `name` needs a dot
    # in the first case only.
    is_either_way: bool
    existing: Module | None


def place_module(
    project: FlowLayer, name: str, users: Sequence[ast.AST], is_ours: Callable[[Module], bool]
) -> dict[ast.AST, Home]:
    """As few copies as serve all the users. One that can import none is left out."""
    taken = {each.path for each in project.tree.unread} | {
        path
        for path, m in project.modules.items()
        if path.endswith(f"{name}.py") and not is_ours(m)
    }
    routes = {
        node: {
            f: r
            for f, r in _routes(project, node).items()
            if posixpath.join(f, f"{name}.py") not in taken
        }
        for node in users
    }
    homes: dict[ast.AST, Home] = {}
    while counts := Counter(
        f for node, found in routes.items() if node not in homes for f in found
    ):
        paths = {folder: posixpath.join(folder, f"{name}.py") for folder in counts}
        own = {posixpath.dirname(module_of(node).path) for node in users}
        sure = Counter(f for found in routes.values() for f in found if not found[f][1])
        best = max(
            counts,
            key=lambda f: (paths[f] in project.modules, counts[f], sure[f], f in own, -len(f)),
        )
        for node, found in routes.items():
            if best in found and node not in homes:
                prefix, is_either_way = found[best]
                existing = project.modules.get(paths[best])
                homes[node] = Home(paths[best], prefix + name, is_either_way, existing)
    return homes


def _routes(project: FlowLayer, node: ast.AST) -> dict[str, tuple[str, bool]]:
    """The folders that the node's file can import from, each with its spelling there."""
    module = module_of(node)
    here, prefixes = posixpath.dirname(module.path), _prefixes(project, module)
    found = {}
    for folder, prefix in _folders_imported_from(project, module, top_statement(node)):
        # An installed package has nothing around it.
        if prefix or "." not in prefixes:
            found[folder] = (prefix, False)
    for name in import_names(project, module) if prefixes == {"."} else ():
        # Plain folders are not installed, so the one that they are imported from comes along.
        parts = stem_of(module).split("/")[: -name.count(".") or None]
        if "." in name and not _may_be_installed(project, "/".join(parts)):
            found.setdefault("/".join(parts[:-1]), ("", False))
    # A script in a subfolder may also be started with `-m`, and any file of a package imported.
    is_top = not here and "__init__.py" not in project.modules
    is_sure = prefixes == {"."} or (prefixes == {""} and is_top)
    if not module.source.is_notebook:
        found.setdefault(here, (next(iter(prefixes)), False) if is_sure else ("", True))
    elif not module.source.runs_alone:
        found.setdefault(here, ("", False))
    own = {posixpath.dirname(source.path) for source in project.tree.files}
    return {folder: route for folder, route in found.items() if folder in own}


def _may_be_installed(project: FlowLayer, package: str) -> bool:
    setup = posixpath.join(posixpath.dirname(package), "setup.py")
    is_folder = f"{package}.py" not in project.modules
    return f"{package}/__init__.py" in project.modules or (is_folder and setup in project.modules)


def _is_vendored(project: FlowLayer, user: Module, package: str) -> bool:
    """A package in whose place a file outside it may get an installed release."""
    above, name = posixpath.split(package)
    if user.path.startswith(f"{package}/") or posixpath.dirname(user.path) == above:
        return False
    is_example = not _EXAMPLES.isdisjoint(user.path.split("/"))
    is_published = posixpath.join(above, "setup.py") in project.modules
    return project.imports.is_library(name) or is_published or is_example


def _prefixes(project: FlowLayer, module: Module) -> set[str]:
    """How it must name a neighbour: "" as a script or a top-level module, "." in a package."""
    if any(getattr(parent(alias), "level", 0) for alias in module.index.aliases):
        return {"."}
    if posixpath.basename(module.path) in ("__init__.py", "__main__.py"):
        return {"."}
    return {"." * ("." in name) for name in import_names(project, module, must_be_sure=True)}


def _folders_imported_from(
    project: FlowLayer, module: Module, before: ast.stmt
) -> Iterator[tuple[str, str]]:
    for alias in module.index.aliases:
        statement = parent(alias)
        if not isinstance(parent(statement), ast.Module) or alias.lineno > before.lineno:
            continue
        source = project.imports.source_of(alias)
        if isinstance(source, RepoModule) and project.imports.imported_by(alias):
            dots = "." * getattr(statement, "level", 0)
            parts = list(filter(None, (getattr(statement, "module", alias.name) or "").split(".")))
            folder, is_in_package = source.stem, False
            if not dots and _is_vendored(
                project, module, source.stem.rsplit("/", len(parts) - 1)[0]
            ):
                continue
            # Inside a package, a bare name that fits one of its members may be a library's.
            root = posixpath.dirname(source.stem)
            is_far = root not in ("", posixpath.dirname(module.path))
            if not (dots or parts[1:]) and is_far and project.imports.is_package(root):
                continue
            for count in range(len(parts), -1, -1):
                # A package may be installed, without the folder around it.
                is_beside = folder == posixpath.dirname(module.path)
                if (
                    count
                    or dots
                    or is_beside
                    or not is_in_package
                    or "sys.path" in module.source.text
                ):
                    yield folder, dots + "".join(f"{part}." for part in parts[:count])
                if not folder:
                    break
                is_in_package = _may_be_installed(project, folder)
                folder = posixpath.dirname(folder)


def import_names(project: FlowLayer, module: Module, must_be_sure: bool = False) -> set[str]:
    """What its `__name__` may be."""
    parts, importers = stem_of(module).split("/"), project.imports.importers(module)
    found = {"__main__"} if _is_script(module, bool(importers)) else set()
    for alias in importers:
        statement = parent(alias)
        if getattr(statement, "level", 0):
            found.add(_name_in_package(project, parts, at_least=2))
        else:
            name = getattr(statement, "module", alias.name)
            found.add(name if name.rpartition(".")[2] == parts[-1] else f"{name}.{parts[-1]}")
    if not found:
        name = _name_in_package(project, parts, at_least=1)
        if "." in name or len(parts) == 1:
            return {name}
        return set() if must_be_sure else {name, ".".join(parts[-2:])}
    return found


def _name_in_package(project: FlowLayer, parts: list[str], at_least: int) -> str:
    """From the outermost folder that is a package, or that an import names."""
    for index in range(len(parts) - at_least):
        folder = "/".join(parts[: index + 1])
        names = (
            getattr(parent(alias), "module", alias.name) or ""
            for importer in project.mentioning(parts[index])
            for alias in importer.index.aliases
        )
        is_named = any(name.startswith(f"{parts[index]}.") for name in names)
        if is_named or f"{folder}/__init__.py" in project.modules:
            return ".".join(parts[index:])
    return ".".join(parts[-at_least:])


def _is_script(module: Module, is_imported: bool) -> bool:
    if module.source.is_notebook or (
        "__name__" in module.index.names and module.mentions("__main__")
    ):
        return True
    work = (s for s in module.source.tree.body if not isinstance(s, (*DEFINITIONS, *IMPORTS)))
    return not is_imported and any(
        isinstance(node, ast.Call) for s in work if not is_docstring(s) for node in ast.walk(s)
    )
