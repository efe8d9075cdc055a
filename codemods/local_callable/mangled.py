"""A method is pickled by its __name__, which is not the mangled one."""

from functools import partial

from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import mangled
from fixit_pickle.analysis.syntax.scopes import Scope
from fixit_pickle.engine.rule import Fix

from .naming import is_name_read


def unmangling(project: Project, method: Scope) -> Fix | None:
    """Drop one underscore, if no file spells either the new name or the mangled one."""
    cls, name = method.owner_class, method.name
    if not cls or len(cls.bindings.get(name, ())) > 1 or name in method.module.index.names:
        return None
    if any(map(project.mentioning, (name[1:], mangled(name, cls.node)))):
        return None
    if name[1:].startswith("__") or is_name_read(project, method):
        return None
    from .edit import unmangle

    return Fix(f"It is now called `{name[1:]}`.", partial(unmangle, cls, method))
