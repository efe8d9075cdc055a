"""Where a plain partial might be told from a closure, a subclass that passes for one will do."""

import ast

from fixit_pickle.analysis.flow.gaps import Cause
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import member_of
from fixit_pickle.analysis.syntax.scopes import Scope

# What tells even that subclass from a function.
_SEEING_THROUGH = tuple(
    "isfunction FunctionType LambdaType getsource __code__ __defaults__ __closure__".split()
)


def needs_disguise(project: Project, function: Scope) -> bool:
    """Whether its name is read, an attribute is set on it, or its trail is lost."""
    if function.is_class or not function.is_local:
        return False
    uses = project.uses.of(function.node)
    members = filter(None, (member_of(use.node) for use in uses.so_far if not use.inside))
    is_seen = any(each.attr == "__name__" or isinstance(each.ctx, ast.Store) for each in members)
    return is_seen or bool(uses.gap and uses.gap.cause is Cause.LIMIT)


def may_be_seen_through(project: Project, function: Scope) -> bool:
    return project.unread.check_words(_SEEING_THROUGH, function.node) or any(
        module.index.names.get(word) or module.index.attributes.get(word)
        for word in _SEEING_THROUGH
        for module in project.mentioning(word)
    )
