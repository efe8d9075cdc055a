"""Pass a closure the settings that it reads from `self`, so that all of `self` need not pickle."""

import ast

from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import call_of, end, last_name, member_of, parent, start
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self, scope_of

_DYNAMIC = ("setattr", "__setattr__", "__dict__", "vars", "__getattr__", "__getattribute__")


def fixed_attributes(project: Project, closure: Scope, name: str) -> dict[str, list[ast.Attribute]]:
    """If `name` is `self`, and the closure only reads what __init__ has set once: those reads."""
    reads = [read for read in closure.free_reads() if read.id == name]
    method = method_of_self(reads[0]) if reads else None
    cls = method.owner_class if method else None
    if not method or not cls or not closure.is_function or closure.definition.args.kwarg:
        return {}
    # A defaultdict pickles its factory first, so that must not lead straight back to it.
    if "default_factory" in map(last_name, getattr(parent(closure.node), "targets", ())):
        return {}
    if closure.outer is not method or len(method.bindings[name]) > 1:
        return {}
    taken = {n.id for n in ast.walk(closure.node) if isinstance(n, ast.Name)}
    taken |= {variable for scope in closure.walk() for variable in scope.bindings}
    found: dict[str, list[ast.Attribute]] = {}
    for read in sorted(reads, key=start):
        member = member_of(read)
        if not member or not isinstance(member.ctx, ast.Load) or call_of(member):
            return {}
        if member.attr in taken or member.attr.startswith("__"):
            return {}
        found.setdefault(member.attr, []).append(member)
    family = [*project.classes.mro(cls), *project.classes.subclasses(cls)]
    if any(
        (getattr(n, "name", None) or last_name(n)) in _DYNAMIC
        for c in family
        for n in ast.walk(c.node)
    ):
        return {}
    if any(attribute in each.bindings for each in family for attribute in found):
        return {}
    is_fixed = all(_is_set_once(project, closure, method, attribute) for attribute in found)
    return found if is_fixed else {}


def _is_set_once(project: Project, closure: Scope, method: Scope, attribute: str) -> bool:
    cls = method.owner_class
    assert cls
    stores = [each.node for each in project.mutations.of_attribute(cls, attribute).everywhere()]
    if len(stores) != 1 or not isinstance(stores[0], ast.Attribute):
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
