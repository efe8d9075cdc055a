"""Code that treats a module's globals as a table, and so notices one that is added or changed."""

import ast

from ..flow.values import RepoModule
from ..project import Project
from ..syntax.nodes import call_of, call_taking, last_name, parent
from ..syntax.scopes import Module, scope_of

_LISTING = ("vars", "dir", "getmembers")


def is_listed(project: Project, module: Module) -> bool:
    """Whether its globals are gone through, as in `vars(config)` or `globals().items()`."""
    for word in ("globals", "vars", "locals", "dir"):
        for name in module.index.names.get(word, ()):
            call = call_of(name)
            if call and not call.args and not isinstance(parent(call), ast.Subscript | ast.Compare):
                if word == "globals" or not scope_of(call).function:
                    return True
    return any(_lists(node) for node in uses_of_module(project, module))


def _lists(node: ast.expr) -> bool:
    call = call_taking(node)
    return last_name(parent(node)) == "__dict__" or bool(call and last_name(call.func) in _LISTING)


def uses_of_module(project: Project, module: Module) -> list[ast.expr]:
    """The expressions in other files that hold the module object and do something with it."""
    found: dict[ast.expr, None] = {}
    for alias in project.imports.importers(module):
        for read in project.references.reads(alias):
            # `import package.module` binds the package.
            while not _holds(project, read, module) and isinstance(
                owner := parent(read), ast.Attribute
            ):
                read = owner
            if _holds(project, read, module):
                found |= {use.node: None for use in project.uses.of(read).uses if not use.inside}
    return list(found)


def _holds(project: Project, node: ast.expr, module: Module) -> bool:
    return any(isinstance(v, RepoModule) and v.module is module for v in project.flow.values(node))
