"""Does a read depend on where an earlier read left off? A new handle starts at the beginning."""

import ast

from fixit_pickle.analysis.flow.values import Instance
from fixit_pickle.analysis.library.handles import Handle
from fixit_pickle.analysis.syntax.nodes import constant_key, last_name, parent
from fixit_pickle.analysis.syntax.scopes import scope_of

from .sites import Site
from .uses import INERT, OTHER, PASSED, SET_ATTRIBUTE, TEST, HandleUse

_LAZY = ("iter", "map", "filter", "zip", "enumerate", "islice", "cycle", "chain")


def stray_read(site: Site) -> HandleUse | None:
    """A read that may run in a worker with no seek before it."""
    project, handle, uses = site.project, site.handle, site.uses.all
    if not handle.advances:
        return None
    seeks = [use for use in uses if use.action in handle.seeks and _is_absolute(use)]
    anchors = [site.node, *project.order.with_callers([use.node for use in seeks])]
    holders = (each.value for pickled in site.pickled for each in pickled.lineage())
    classes = {
        c for v in holders if isinstance(v, Instance) for c in project.classes.mro(v.cls.scope)
    }
    for use in uses:
        if _may_depend(handle, use) and use not in seeks and scope_of(use.node).function:
            if not project.order.always_after(use.node, anchors, classes):
                return use
    return None


def second_holder(site: Site) -> HandleUse | None:
    """A reader or a bound method that is kept, and would go on with the handle of the parent."""
    for use in site.uses.certain if site.handle.advances else ():
        made, word = use.call or parent(use.node), last_name(getattr(use.call, "func", use.node))
        if isinstance(made, ast.comprehension):
            made = parent(made)
        if use.action == PASSED or (use.action == "__iter__" and use.call):
            is_kept = not word or word[0].isupper() or "reader" in word or word in _LAZY
        else:
            is_method = use.action in (*site.handle.advances, *site.handle.seeks)
            is_kept = is_method and isinstance(made, ast.Attribute | ast.GeneratorExp)
        targets = getattr(parent(made), "targets", ())
        if (is_kept or use.action == "fileno") and ast.Attribute in map(type, targets):
            return use
    return None


def _may_depend(handle: Handle, use: HandleUse) -> bool:
    if use.action in (*handle.advances, *handle.seeks, PASSED, OTHER):
        return True
    # A member that the table lacks, such as `__next__` or `buffer`, may well read on.
    harmless = (*handle.members, INERT, TEST, SET_ATTRIBUTE, "__enter__", "__exit__")
    return use.is_certain and use.action not in harmless


def _is_absolute(seek: HandleUse) -> bool:
    call = seek.call
    if not call or seek.action != "seek":
        return bool(call)
    whences: list[ast.expr] = [*call.args[1:], *(keyword.value for keyword in call.keywords)]
    # `seek(f.tell() + 2)` goes on from the old position too.
    if any(last_name(node) == "tell" for node in ast.walk(call)):
        return False
    return all(
        constant_key(n) in (0, 2) or last_name(n) in ("SEEK_SET", "SEEK_END") for n in whences
    )
