"""Does a read depend on where an earlier read left off? A new handle starts at the beginning."""

import ast

from fixit_pickle.analysis.flow.values import Instance
from fixit_pickle.analysis.library.handles import Handle
from fixit_pickle.analysis.syntax.nodes import constant_key, last_name
from fixit_pickle.analysis.syntax.scopes import scope_of

from .sites import Site
from .uses import INERT, OTHER, PASSED, SET_ATTRIBUTE, TEST, HandleUse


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
