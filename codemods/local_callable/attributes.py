"""Pass a closure the fields that it reads of an object, so that all of it need not pickle."""

import ast
from itertools import pairwise, takewhile

from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.flow.roles import role_of, role_of_class
from fixit_pickle.analysis.flow.values import Instance
from fixit_pickle.analysis.library.checkpoints import Role
from fixit_pickle.analysis.library.objects import FIXED_MEMBERS
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    ancestors,
    call_of,
    end,
    last_name,
    member_of,
    parent,
    start,
)
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self, owner_of, scope_of

from .devices import moved_model
from .find import is_left_to_users
from .stability import instability

_DYNAMIC = ("setattr", "__setattr__", "__dict__", "vars", "__getattr__", "__getattribute__")


def fixed_attributes(
    project: Project, closure: Scope, name: str, given: list[str]
) -> dict[str, list[ast.Attribute]]:
    """The closure's reads of `name.field`, by field, if those fields can stand in for `name`.

    `given` are the fields of other objects that it takes already.
    """
    reads = [read for read in closure.free_reads() if read.id == name]
    if not reads or not closure.is_function or closure.definition.args.kwarg:
        return {}
    # A defaultdict pickles its factory first, so that must not lead straight back to it.
    if "default_factory" in map(last_name, getattr(parent(closure.node), "targets", ())):
        return {}
    taken = {*given, *(n.id for n in ast.walk(closure.node) if isinstance(n, ast.Name))}
    taken |= {variable for scope in closure.walk() for variable in scope.bindings}
    found: dict[str, list[ast.Attribute]] = {}
    for read in sorted(reads, key=start):
        member = member_of(read)
        if not member or not isinstance(member.ctx, ast.Load) or call_of(member):
            return {}
        if member.attr in taken or member.attr.startswith("__"):
            return {}
        found.setdefault(member.attr, []).append(member)
    method = method_of_self(reads[0])
    if is_left_to_users(project, closure) and not all(each.startswith("_") for each in found):
        return {}
    if method:
        return found if _are_set_once(project, closure, method, [*found]) else {}
    return found if _must_do_with_fields(project, closure, reads[0], found) else {}


def _must_do_with_fields(
    project: Project, closure: Scope, read: ast.Name, fields: dict[str, list[ast.Attribute]]
) -> bool:
    """Whether the whole can't be sent, and each field is there already and stays as it is."""
    owner, whole = owner_of(read), watched(lambda: project.flow.values(read)).so_far
    hindrance = watched(lambda: any(project.inheritance.hindrances(whole, read))).so_far
    if not hindrance and not watched(lambda: moved_model(project, closure, read.id)).so_far:
        return False
    if closure.outer is not owner or instability(
        project, closure, read.id, closure.outer or closure
    ):
        return False
    classes = [each.cls.scope for each in whole if isinstance(each, Instance)]
    if any(project.classes.method(cls, name) for cls in classes for name in (*fields, *_DYNAMIC)):
        return False
    for field, members in fields.items():
        if {f"{getattr(each, 'name', '')}().{field}" for each in whole} <= FIXED_MEMBERS:
            continue
        is_stored = any(project.attributes.stores_named(each, field) for each in whole)
        # Read early, a field that only some runs have would raise.
        if not is_stored and not any(map(_is_read_on_every_call, members)):
            return False
        if project.mutations.later_change(read, closure.node, (field,), only_stores=True):
            return False
    return True


def _is_read_on_every_call(member: ast.Attribute) -> bool:
    function = scope_of(member).function
    between = takewhile(lambda node: not function or node is not function.node, ancestors(member))
    return not any(
        isinstance(owner, ast.If | ast.IfExp | ast.BoolOp | ast.Try)
        and getattr(owner, "test", None) is not inner
        for inner, owner in pairwise((member, *between))
    )


def _are_set_once(project: Project, closure: Scope, method: Scope, found: list[str]) -> bool:
    """Whether each attribute of `self` gets its one value in __init__."""
    cls, receiver = method.owner_class, method.receiver_parameter
    assert cls and receiver
    if closure.outer is not method or len(method.bindings[receiver.arg]) > 1:
        return False
    family = [*project.classes.mro(cls), *project.classes.subclasses(cls)]
    if any(
        (getattr(n, "name", None) or last_name(n)) in _DYNAMIC
        for c in family
        if any(map(c.module.mentions, _DYNAMIC))
        for n in ast.walk(c.node)
    ):
        return False
    if any(attribute in each.bindings for each in family for attribute in found):
        return False
    return all(_is_set_once(project, closure, method, attribute) for attribute in found)


def _is_set_once(project: Project, closure: Scope, method: Scope, attribute: str) -> bool:
    cls = method.owner_class
    assert cls
    stores = [each.node for each in project.mutations.of_attribute(cls, attribute).everywhere()]
    if len(stores) != 1 or not isinstance(stores[0], ast.Attribute):
        return False
    # Libraries swap a model's parameters and layers, to prune, quantize or adapt them.
    is_model = role_of_class(project, cls) is Role.MODEL
    for value in watched(lambda: project.flow.bound(stores[0])).so_far if is_model else ():
        if role_of(project, value) or getattr(value, "name", "").endswith(".Parameter"):
            return False
    init = scope_of(stores[0])
    if init.name != "__init__" or init.owner_class is not cls:
        return False
    if parent(parent(stores[0])) is not init.node or not method_of_self(stores[0].value):
        return False
    if method is init:
        return end(parent(stores[0])) < start(closure.node)
    # No method may run, and so make the closure, before the attribute is there.
    for call in (call for call in init.calls if start(call) < end(parent(stores[0]))):
        if last_name(call.func) == "__init__" and len(project.classes.mro(cls)) > 1:
            return False
        if any(map(method_of_self, (getattr(call.func, "value", call), *call.args))):
            if last_name(call.func) != "super":
                return False
    return True
