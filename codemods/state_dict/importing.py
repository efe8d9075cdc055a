"""How a loading file can get at a class, function or constant of the repository."""

import ast
import posixpath
from typing import NamedTuple

from fixit_pickle.analysis.flow.imports import stem_of
from fixit_pickle.analysis.flow.references import name_bound_by
from fixit_pickle.analysis.flow.values import RepoModule, origin
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    IMPORTS,
    bound_name,
    evaluated_nodes,
    is_docstring,
    is_main_guard,
    parent,
    top_statement,
)
from fixit_pickle.analysis.syntax.scopes import Module, module_of
from fixit_pickle.editing.editor import FileEditor


class Import(NamedTuple):
    module: str
    name: str | None
    # At the top of the file it would be circular, or come before a `sys.path` edit.
    is_local: bool = False

    @property
    def statement(self) -> str:
        return f"from {self.module} import {self.name}"

    def spelt(self, file: FileEditor, at: ast.AST, for_helper: bool) -> str:
        if self.name is None:
            return file.import_module(self.module, at, for_helper)
        if self.is_local:
            return self.name
        return file.import_name(self.module, self.name, at, for_helper)


def spelling_in(project: Project, module: Module, binding: ast.AST, place: ast.AST) -> str | None:
    """Through an import that the module already has, or its own copy of the definition."""
    name, home = name_bound_by(binding), module_of(binding)
    if isinstance(binding, DEFINITIONS):
        # Pickle looks a class of `__main__` up in whichever script is running.
        twins = module.scope.bindings.get(name, [])
        if len(twins) == 1 and ast.dump(twins[0]) == ast.dump(binding):
            if home is module or _uses_only_libraries(project, binding):
                return name
    for alias in module.index.aliases:
        is_early = alias.lineno < top_statement(place).lineno
        if not is_early or not isinstance(parent(parent(alias)), ast.Module):
            continue
        if alias.name == "*":
            is_hidden = (
                name.startswith("_") or name in module.scope.bindings or home.mentions("__all__")
            )
            if not is_hidden and home in project.imports.imported_by(alias):
                return name
        elif len(module.scope.bindings[bound_name(alias)]) == 1:
            for value in project.flow.bound(alias):
                if origin(value) is binding:
                    return bound_name(alias)
                if isinstance(value, RepoModule) and value.module is home:
                    return f"{bound_name(alias)}.{name}"
            if alias.name == name and home in project.imports.imported_by(alias):
                if isinstance(parent(alias), ast.ImportFrom):
                    return bound_name(alias)
    return None


def _uses_only_libraries(project: Project, definition: ast.AST) -> bool:
    scope = definition.inner  # type: ignore[attr-defined]
    return all(read.id == scope.name or project.flow.names(read) for read in scope.free_reads())


def import_of(project: Project, importer: Module, binding: ast.AST) -> Import | None:
    home, name = module_of(binding), name_bound_by(binding)
    if home.source.is_notebook or not _may_be_imported(project, home, importer):
        return None
    dotted = _module_name(project, importer, home)
    if not dotted:
        return None
    is_local = "sys.path" in importer.source.text or _imports(project, home, importer)
    if is_local and importer.mentions(name):
        return None
    return Import(dotted, name, is_local)


def _may_be_imported(project: Project, home: Module, importer: Module) -> bool:
    importers = {module_of(alias) for alias in project.imports.importers(home)}
    if importer in importers:
        return True
    works = [
        node
        for statement in home.source.tree.body
        if not is_main_guard(statement) and not isinstance(statement, DEFINITIONS)
        for node in evaluated_nodes(statement)
        if isinstance(node, ast.Call)
    ]
    if not works or not importers:
        return all(_is_quiet(project, call) for call in works)
    # Unpickling imported it too, unless it is the script that saves.
    return not any(
        name in ("torch.save", "argparse.ArgumentParser")
        for call in works
        for name in project.flow.names(call.func)
    )


def _is_quiet(project: Project, call: ast.Call) -> bool:
    names = project.flow.names(call.func)
    quiet = {"torch.device", "torch.cuda.is_available", "logging.getLogger", "builtins.dict"}
    return bool(names) and names <= quiet


def _module_name(project: Project, importer: Module, home: Module) -> str | None:
    parts = stem_of(home).split("/")
    if not parts[-1].isidentifier():
        return None
    statements = [parent(alias) for alias in importer.index.aliases]
    if any(isinstance(each, ast.ImportFrom) and each.level for each in statements):
        return _relative_name(project, importer, home)
    names = [".".join(parts[start:]) for start in range(len(parts))]
    names = [
        name
        for name in names
        if all(part.isidentifier() for part in name.split("."))
        and getattr(project.imports.resolve(importer, name, 0), "module", None) is home
    ]
    # The name under which others import it is the one in old checkpoints, so it is known to work.
    used = {_absolute_name(alias) for alias in project.imports.importers(home)}
    known = [name for name in names if any(f"{each}.".startswith(f"{name}.") for each in used)]
    beside = posixpath.relpath(stem_of(home), posixpath.dirname(importer.path) or ".")
    return next(
        iter(
            [
                name
                for name in names
                if name == beside.replace("/", ".") and (name in known or not known)
            ]
            or known
            or names
        ),
        None,
    )


def _absolute_name(alias: ast.alias) -> str:
    statement = parent(alias)
    if isinstance(statement, ast.ImportFrom):
        return "" if statement.level else f"{statement.module}.{alias.name}"
    return alias.name


def _relative_name(project: Project, importer: Module, home: Module) -> str | None:
    folder, level = posixpath.dirname(importer.path), 1
    while folder and posixpath.join(folder, "__init__.py") in project.modules:
        if home.path.startswith(f"{folder}/"):
            return "." * level + stem_of(home)[len(folder) + 1 :].replace("/", ".")
        folder, level = posixpath.dirname(folder), level + 1
    return None


def _imports(project: Project, module: Module, other: Module) -> bool:
    """Directly or not; importing a module also runs its package."""
    package = project.modules.get(posixpath.join(posixpath.dirname(module.path), "__init__.py"))
    pending = [module, *([package] if package else [])]
    for each in pending:
        found = (m for alias in each.index.aliases for m in project.imports.imported_by(alias))
        pending += [m for m in dict.fromkeys(found) if m not in pending]
    return other in pending


def definition_place(node: ast.AST) -> ast.stmt:
    """The statement above which a helper goes: in a script, before its run of statements."""
    statement = top_statement(node)
    body = module_of(node).source.tree.body
    index = body.index(statement)
    while index and not isinstance(statement, DEFINITIONS) and not is_main_guard(statement):
        if isinstance(body[index - 1], (*DEFINITIONS, *IMPORTS)) or is_docstring(body[index - 1]):
            break
        index -= 1
    return body[index]
