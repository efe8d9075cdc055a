"""Where a plain partial might be told from a closure, a subclass that passes for one will do."""

import ast

from fixit_pickle.analysis.flow.gaps import Cause
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import call_taking, last_name, parent
from fixit_pickle.analysis.syntax.scopes import Scope

from .naming import may_give_name
from .obstacles import (
    OF_PARTIAL,
    attribute_read,
    is_given_attribute,
    is_member_of_made_class,
    needs_function,
)

# What tells even that subclass from a function.
_SEEING_THROUGH = tuple(
    "isfunction FunctionType LambdaType getsource get_type_hints __code__ __defaults__ "
    "__closure__".split()
)


def needs_disguise(project: Project, function: Scope, is_bound: bool) -> bool:
    """Whether it must be an object of its own, its trail is lost, or a partial lacks its name."""
    if function.is_class or not function.is_local:
        return False
    uses = project.uses.of(function.node)
    if is_bound and is_member_of_made_class(project, function):
        return True
    takers = (call_taking(use.node) for use in uses.so_far if use.inside and not is_bound)
    if any(call and last_name(call.func) == "fromkeys" for call in takers):
        return True
    return bool(uses.gap and uses.gap.cause is Cause.LIMIT) or any(
        is_given_attribute(node)
        or (may_give_name(project, node) if is_bound else _is_told_apart(node))
        for node in (use.node for use in uses.so_far if not use.inside)
    )


def _is_told_apart(node: ast.expr) -> bool:
    """From others of its kind, as a key or by `if hook not in hooks`. Hoisted, all are one."""
    match parent(node):
        case ast.Compare(left, [ast.In() | ast.NotIn()], [ast.Name() | ast.Attribute()]):
            return left is node
        case ast.Dict(keys):
            return node in keys
    return False


def may_be_seen_through(project: Project, function: Scope) -> bool:
    uses = project.uses.of(function.node)
    for node in (use.node for use in uses.so_far if not use.inside):
        name, call = attribute_read(node), call_taking(node)
        if name in OF_PARTIAL or (name.endswith("__") and name != "__name__"):
            return True
        if call and needs_function(call) and last_name(call.func) != "signature":
            return True
    if not uses.gap:
        return False
    return (
        project.unread.check_words(_SEEING_THROUGH, function.node)
        or any(_spelling(project, word) for word in _SEEING_THROUGH)
        or any(map(_is_tested_for, _spelling(project, "partial")))
    )


def _spelling(project: Project, word: str) -> list[ast.expr]:
    indexes = (module.index for module in project.mentioning(word))
    return [n for i in indexes for n in (*i.names.get(word, ()), *i.attributes.get(word, ()))]


def _is_tested_for(cls: ast.expr) -> bool:
    call = call_taking(owner if isinstance(owner := parent(cls), ast.Tuple) else cls)
    return bool(call and last_name(call.func) == "isinstance")
