"""The property that takes an attribute's name, and whether a class can have one."""

import ast
from typing import NamedTuple

from fixit_pickle.analysis.processes.getstate import pickled_state
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import call_taking, constant_key, dotted, last_name, parent
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self, scope_of
from fixit_pickle.analysis.syntax.spellings import COPIED_DICT

_TAKES_OVER_ATTRIBUTES = ("__slots__", "__setattr__", "__getattribute__")
_STATE_METHODS = ("__getstate__", "__setstate__")
# Bases that set no attribute a user would choose for a handle.
PLAIN_BASES = ("torch.utils.data.", "torchvision.datasets.", "abc.", "typing.")


class Accessor(NamedTuple):
    cls: Scope
    name: str
    # The attribute that holds the lazy handle.
    backing: str


def accessor_for(project: Project, store: ast.AST) -> Accessor | None:
    """For `self.name = ...`, if nothing in the class stands in the way of a property."""
    method = method_of_self(store.value) if isinstance(store, ast.Attribute) else None
    if not method or not method.owner_class or not isinstance(store, ast.Attribute):
        return None
    if "classmethod" in method.decorators or isinstance(parent(store), ast.AugAssign):
        return None
    cls, name = method.owner_class, store.attr
    family = project.classes.family(cls)
    # Each class has a private name of its own.
    if name.startswith("__") and sum(name in project.classes.self_stores(c) for c in family) > 1:
        return None
    for each in family:
        if any(word in each.bindings for word in (name, *_TAKES_OVER_ATTRIBUTES)):
            return None
        if pickled_state(project.classes, each).is_allow_list or _goes_by_dict(each, name):
            return None
    if _is_dict_copied(project, family):
        return None
    taken = {last_name(node) for each in family for node in ast.walk(each.node)}
    taken |= {word for each in family for word in each.bindings}
    choices = [f"_{name}"] * (not name.startswith("_")) + [f"_lazy_{name.lstrip('_')}"]
    return next((Accessor(cls, name, each) for each in choices if each not in taken), None)


def _is_dict_copied(project: Project, family: list[Scope]) -> bool:
    """As a wrapper does by `self.__dict__.update(dataset.__dict__)`, which takes no property."""
    for module in project.spelling("__dict__", COPIED_DICT):
        for table in module.index.attributes.get("__dict__", ()):
            is_given = call_taking(table) or isinstance(parent(table), ast.Assign)
            if is_given and project.references.may_be_of(table.value, family, False):
                return True
    return False


def _goes_by_dict(cls: Scope, name: str) -> bool:
    """Whether the class reaches the attribute in a way that a property does not see."""
    for node in ast.walk(cls.node):
        if constant_key(node) == name and scope_of(node).name in _STATE_METHODS:
            return True
        if _is_own_dict(node) and scope_of(node).name not in _STATE_METHODS:
            return True
    return False


def _is_own_dict(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(owner, "__dict__") | ast.Call(ast.Name("vars"), [owner]):
            return bool(method_of_self(owner))
    return False


def other_stores(project: Project, accessor: Accessor, own: set[ast.Attribute]) -> list[ast.AST]:
    """What else may assign or delete the attribute, and so needs a setter or deleter."""
    family = project.classes.family(accessor.cls)
    changes = project.mutations.of_attribute(accessor.cls, accessor.name)
    found = [change.node for change in changes.so_far if change.node not in own]
    bases = {base for each in family for base in project.classes.library_bases(each)}
    if changes.gap or any(not base.startswith((*PLAIN_BASES, "torch.nn.")) for base in bases):
        found.append(accessor.cls.node)
    return found


def deletes(store: ast.AST) -> bool:
    if isinstance(store, ast.Call):
        return dotted(store.func) == "delattr"
    return isinstance(store, ast.Attribute) and isinstance(store.ctx, ast.Del)


def property_code(accessor: Accessor, helpers: list[str], others: list[ast.AST]) -> str:
    name, held = accessor.name, f"self.{accessor.backing}"
    getter = f"@property\ndef {name}(self):\n    return {held}.get()"
    if not others:
        return getter
    kinds = helpers[0] if len(helpers) == 1 else f"({', '.join(helpers)})"
    parts = [
        f"{getter} if isinstance({held}, {kinds}) else {held}",
        f"@{name}.setter\ndef {name}(self, value):\n    {held} = value",
    ]
    if any(map(deletes, others)):
        parts.append(f"@{name}.deleter\ndef {name}(self):\n    del {held}")
    return "\n\n".join(parts)
