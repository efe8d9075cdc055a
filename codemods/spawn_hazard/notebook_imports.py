"""Which of a notebook's imports a module that is made from its cells may repeat."""

import ast
import re

from fixit_pickle.analysis.flow.values import RepoModule
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import import_statement, member_of, parent, start
from fixit_pickle.analysis.syntax.scopes import Module, module_of

_CHANGES_FOLDER = re.compile(rb'\bchdir\(|%cd\s|(?:"|\\n)\s*cd\s')
# Importing one of these loads the submodules that code names through it.
_LOADED_WHOLE = ("torch", "torchvision", "numpy", "os", "tensorflow")


def changes_folder(project: Project, notebook: Module) -> bool:
    return bool(_CHANGES_FOLDER.search(notebook.source.data)) or any(
        project.imports.is_loaded_by(module, notebook, False)
        for module in project.mentioning("chdir")
        if any(ast.unparse(call.func).endswith("chdir") for call in module.scope.calls)
    )


def is_set_up_between(first: ast.stmt | ast.alias, last: ast.stmt | ast.alias) -> bool:
    """Whether the search path, the environment or the installed packages may change there."""
    lines = module_of(first).source.set_up_lines
    return any(first.lineno <= line <= last.lineno for line in lines)


def repeatable(
    project: Project, read: ast.Name, bindings: list[ast.AST], user: ast.stmt
) -> list[ast.alias]:
    """The imports that give a name its value; none if only the notebook can tell what it is."""
    aliases = [each for each in bindings if isinstance(each, ast.alias)]
    is_plain = all(isinstance(parent(a), ast.Import) and not a.asname for a in aliases)
    if aliases != bindings or not (is_plain or len({*map(import_statement, aliases)}) == 1):
        return []
    sure = [a for a in aliases if _is_unconditional(a) and not is_set_up_between(user, a)]
    if any(_may_be_set_again(project, alias) for alias in sure):
        return []
    return sure and [*sure, *(_loading_submodule(read, user) if is_plain else ())]


def stars_above(user: ast.stmt) -> list[ast.alias]:
    stars = module_of(user).star_imports
    return [each for each in stars if _is_unconditional(each) and start(each) < start(user)]


def _is_unconditional(alias: ast.alias) -> bool:
    return isinstance(parent(parent(alias)), ast.Module | ast.With)


def _may_be_set_again(project: Project, alias: ast.alias) -> bool:
    """`from config import SIZE` gives what the module had at that moment."""
    if isinstance(parent(alias), ast.Import):
        return False
    is_own = isinstance(project.imports.source_of(alias), RepoModule)
    stores = project.references.attribute_stores(alias.name)
    notebook = module_of(alias)
    return is_own and (notebook.mentions("reload") or notebook in map(module_of, stores))


def _loading_submodule(read: ast.Name, user: ast.stmt) -> list[ast.alias]:
    """`PIL.Image` works because of `from PIL import Image`."""
    member = member_of(read)
    if not member or read.id in _LOADED_WHOLE:
        return []
    return [
        alias
        for alias in module_of(read).index.aliases
        if _is_unconditional(alias) and start(alias) < start(user) and alias.name != "*"
        if f"{getattr(parent(alias), 'module', '')}.{alias.name}.".lstrip(".").startswith(
            f"{read.id}.{member.attr}."
        )
    ]
