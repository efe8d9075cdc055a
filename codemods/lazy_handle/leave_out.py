"""The smallest rewrite: leave a handle out of the pickle, if no worker would miss it.

That holds when no worker reads it, and when the class already opens it on demand.
"""

import ast
from typing import NamedTuple

from fixit_pickle.analysis.flow.values import is_unknown
from fixit_pickle.analysis.library.effects import MUTATING_METHODS
from fixit_pickle.analysis.library.handles import INHERITED_ONLY, Family
from fixit_pickle.analysis.processes.getstate import may_be_copied
from fixit_pickle.analysis.processes.pickling import Held
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    IMPORTS,
    ancestors,
    assigned_expression,
    constant_key,
    dotted,
    is_none,
    last_name,
    parent,
    start,
)
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self, scope_of
from fixit_pickle.editing.editor import Editor

from .accessor import PLAIN_BASES
from .helpers import add_method
from .sending import uses_in_workers
from .sites import Site
from .uses import calls_naming

_OWN_PICKLING = ("__getstate__", "__setstate__", "__reduce__", "__reduce_ex__", "__slots__")


class Omission(NamedTuple):
    cls: Scope
    stores: list[ast.Attribute]
    is_reopened: bool
    # The class tests for it with `hasattr`, so it must be absent rather than None.
    is_removed: bool = False
    is_read_by_parent: bool = False


def unused_later(project: Project, group: list[Site]) -> Omission | None:
    found = _own_attributes(project, group)
    if not found or _is_read_out_of_sight(project, group, found):
        return None
    names = {store.attr for store in found.stores}
    reads: list[ast.expr] = [
        r for n in names for r in project.references.reads_by_name(found.cls, n)
    ]
    reads += [read for n in names for read in project.references.member_reads(found.cls, n)]
    for site in group:
        reads += [use.node for use in site.uses.found.everywhere()]
    family = project.classes.family(found.cls)
    return found if all(project.order.always_after(read, [], family) for read in reads) else None


def unused_by_workers(project: Project, group: list[Site]) -> Omission | None:
    """A copy of the object goes through `__getstate__` too, and would lack it."""
    found = _own_attributes(project, group)
    if not found or any(site.handle is INHERITED_ONLY for site in group):
        return None
    if may_be_copied(project, project.classes.family(found.cls), ("copy", "deepcopy")):
        return None
    is_read = any(uses_in_workers(project, group))
    return None if is_read else found._replace(is_read_by_parent=True)


def reopened_on_demand(project: Project, group: list[Site]) -> Omission | None:
    """Not for lmdb, which refuses the second open that a copy of the object would make."""
    found = _own_attributes(project, group)
    if not found or any(site.handle.family is Family.LMDB for site in group):
        return None
    guard = next((n for n in ancestors(found.stores[0]) if isinstance(n, ast.If)), None)
    names = {store.attr for store in found.stores}
    if not guard or _missing_attribute(guard.test) not in names:
        return None
    # A worker runs the whole block again, in the folder that the parent has moved to.
    work = [each for each in guard.body if not isinstance(each, IMPORTS)]
    if work != list(map(parent, found.stores)) or project.mentioning("chdir"):
        return None
    if not MUTATING_METHODS.isdisjoint(map(last_name, ast.walk(guard))):
        return None
    anchors = project.order.with_callers([guard.test])
    for name in names:
        project.unread.check_member(found.cls, name, guard)
        if project.references.reads_by_name(found.cls, name):
            return None
        for store, *_ in project.mutations.of_attribute(found.cls, name).everywhere():
            if store not in found.stores and not is_none(assigned_expression(store)):
                return None
        for read in project.references.member_reads(found.cls, name):
            if not _only_closes(read) and not project.order.always_after(read, anchors):
                return None
    if _is_read_out_of_sight(project, group, found):
        return None
    return found._replace(is_reopened=True, is_removed=_is_hasattr(guard.test))


def _own_attributes(project: Project, group: list[Site]) -> Omission | None:
    """The stores, if all are `self.name = ...` in one class that leaves pickling to Python."""
    stores: dict[ast.Attribute, Scope | None] = {}
    for pickled in (each for site in group for each in site.pickled):
        if pickled.held is not Held.ATTRIBUTE or not isinstance(pickled.place, ast.Attribute):
            return None
        method = method_of_self(pickled.place.value)
        stores[pickled.place] = method and method.owner_class
    cls = next(iter(stores.values()))
    if not cls or set(stores.values()) != {cls} or any(s.attr.startswith("__") for s in stores):
        return None
    for each in project.classes.family(cls):
        bases = project.classes.library_bases(each)
        if each.bindings.keys() & _OWN_PICKLING or not all(
            b.startswith(PLAIN_BASES) for b in bases
        ):
            return None
    return Omission(cls, sorted(stores, key=start), is_reopened=False)


def _is_read_out_of_sight(project: Project, group: list[Site], found: Omission) -> bool:
    """Whether `x.name`, on an object of unknown type, is used as such a handle would be."""
    members = {name for site in group for name in site.handle.members}
    for store in found.stores:
        for read in project.references.attribute_loads(store.attr):
            owner = parent(read)
            if method_of_self(read.value) or (
                isinstance(owner, ast.Attribute) and owner.attr not in members
            ):
                continue
            if any(map(is_unknown, project.flow.values(read.value))):
                return True
    return False


def _missing_attribute(test: ast.expr) -> str | int | None:
    """The name in `self.name is None`, `not self.name` or `not hasattr(self, "name")`."""
    match test:
        case ast.Compare(ast.Attribute(owner, name), [ast.Is() | ast.Eq()], [other]) if is_none(
            other
        ):
            return name if method_of_self(owner) else None
        case ast.UnaryOp(ast.Not(), ast.Attribute(owner, name)):
            return name if method_of_self(owner) else None
        case ast.UnaryOp(_, ast.Call(_, [owner, key])) if _is_hasattr(test):
            return constant_key(key) if method_of_self(owner) else None
    return None


def _is_hasattr(test: ast.expr) -> bool:
    match test:
        case ast.UnaryOp(ast.Not(), ast.Call(ast.Name("hasattr"))):
            return True
    return False


def _only_closes(read: ast.Attribute) -> bool:
    """The reads of `if self.name is not None: self.name.close()`."""
    for node in ancestors(read):
        if isinstance(node, ast.If) and dotted(read) in map(dotted, ast.walk(node.test)):
            calls = [n for each in node.body for n in ast.walk(each) if isinstance(n, ast.Call)]
            closes = [dotted(call.func) == f"{dotted(read)}.close" for call in calls]
            return scope_of(node) is scope_of(read) and not node.orelse and closes == [True]
    return False


def add_getstate(project: Project, left_out: list[Omission], editor: Editor) -> None:
    """For the attributes of one class."""
    names = {store.attr: each for each in left_out for store in each.stores}
    reasons = {
        "each process opens its own"
        if each.is_reopened
        else "no worker needs it"
        if each.is_read_by_parent
        else "only the constructor needs it"
        for each in left_out
    }
    lines = [f"# This can't be pickled, and {' or '.join(sorted(reasons))}."]
    if not any(calls_naming(project, "hasattr", name) for name in names):
        lines.append(f"return dict(self.__dict__, {', '.join(f'{name}=None' for name in names)})")
    else:
        lines.append("state = self.__dict__.copy()")
        for name, each in names.items():
            blank = [f'if "{name}" in state:', f'    state["{name}"] = None']
            lines += [f'state.pop("{name}", None)'] if each.is_removed else blank
        lines.append("return state")
    first = min((store for each in left_out for store in each.stores), key=start)
    add_method(editor.file(first), first, "\n    ".join(["def __getstate__(self):", *lines]))
