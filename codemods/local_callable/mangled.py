"""A bound method pickles as its object and its __name__, which is not the mangled one."""

import ast
from functools import partial

from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import ancestors
from fixit_pickle.analysis.syntax.scopes import Scope
from fixit_pickle.editing.editor import Editor
from fixit_pickle.engine.rule import Fix

from .naming import is_name_read
from .source_text import name_span


def unmangling(project: Project, method: Scope) -> Fix | None:
    """Drop one underscore, if no file spells either the new name or the mangled one."""
    cls, name = method.owner_class, method.name
    if not cls or len(cls.bindings.get(name, ())) > 1 or name in method.module.index.names:
        return None
    if any(map(project.mentioning, (name[1:], f"_{cls.name.lstrip('_')}{name}"))):
        return None
    if name[1:].startswith("__") or is_name_read(project, method):
        return None
    return Fix(f"It is now called `{name[1:]}`.", partial(_rename, cls, method))


def _rename(cls: Scope, method: Scope, editor: Editor) -> None:
    file, name = editor.file(method.module), method.name
    offset = file.source.text.index(name, file.span(method.node)[0])
    file.splice(offset, offset + len(name), name[1:])
    for member in method.module.index.attributes.get(name, ()):
        if next((a for a in ancestors(member) if isinstance(a, ast.ClassDef)), None) is cls.node:
            file.splice(*name_span(file, member, name), name[1:])
