"""How a module gets to a worker: as a class attribute, by `__getstate__`, or else in a wrapper."""

import ast

from fixit_pickle.analysis.flow.classes import definition_of
from fixit_pickle.analysis.processes.getstate import may_be_copied
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.layout import stands_alone
from fixit_pickle.analysis.syntax.nodes import dotted, parent, root_name
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self, owner_of, scope_of

from .delegation import has_plain_bases
from .transport import Transport

_PICKLING_HOOKS = ("__getstate__", "__setstate__", "__reduce__", "__reduce_ex__", "__slots__")


def can_move_to_class(project: Project, store: ast.Attribute) -> bool:
    """Whether `self.name = module` gives every object the same module, for good."""
    method, statement = method_of_self(store.value), parent(store)
    if not method or not (cls := method.owner_class) or method.name != "__init__":
        return False
    if not isinstance(statement, ast.Assign) or statement.targets != [store]:
        return False
    body, source = getattr(method.node, "body", []), cls.module.source
    if statement not in body or len(body) == 1 or not stands_alone(statement):
        return False
    root = root_name(statement.value)
    if not root or not dotted(statement.value) or owner_of(root) is not cls.module.scope:
        return False
    imports = cls.module.scope.bindings[root.id]
    return (
        all(isinstance(b, ast.alias) and b.lineno < definition_of(cls).lineno for b in imports)
        and not any(scope_of(binding).outer for binding in imports)
        and root.id not in cls.bindings
        and not source.lines[statement.lineno - 2].lstrip().startswith("#")
        and [c.node for c in project.mutations.of_attribute(cls, store.attr).everywhere()]
        == [store]
        and not any(
            {store.attr, "__slots__", "__setattr__"} & each.bindings.keys()
            for each in project.classes.family(cls)
        )
    )


def can_define_state(project: Project, cls: Scope, name: str, transport: Transport) -> bool:
    family = project.classes.family(cls)
    if transport not in (Transport.COPY, Transport.IMPORT) or name.startswith("__"):
        return False
    for each in family:
        if each.bindings.keys() & {*_PICKLING_HOOKS, "__setattr__"}:
            return False
        if project.classes.method(each, name) or not has_plain_bases(project, each):
            return False
    # `copy.copy` goes through `__getstate__` too, and its copy would miss later changes.
    return transport is Transport.IMPORT or not may_be_copied(project, family, ("copy",))
