"""A local class that captures variables. Its __init__ takes them, and its instances keep them."""

import ast

from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    ancestors,
    call_of,
    call_taking,
    contains,
    last_name,
    parent,
)
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self, owner_of, scope_of, where
from fixit_pickle.engine.rule import Unsafe

# These would notice another attribute, or build an instance without the new arguments.
_NOTICING = frozenset(
    "__slots__ __new__ __getstate__ __setstate__ __reduce__ __reduce_ex__ __getattr__ __setattr__ "
    "__getattribute__ __dict__ __class__ __copy__ __deepcopy__ vars type".split()
)


def attribute_for(name: str) -> str:
    return f"_{name.lstrip('_')}"


def check_class_captures(project: Project, cls: Scope, captures: list[str]) -> None:
    if problem := _problem(project, cls, captures):
        raise Unsafe(
            f"It uses the local variable `{captures[0]}`, and {problem}. Define the class at "
            "module level, and pass that value to its __init__."
        )


def _problem(project: Project, cls: Scope, captures: list[str]) -> str | None:
    classes = project.classes
    family = classes.mro(cls)
    # A model would take in what is stored on it as a part of itself.
    plain = () if kept_captures(cls, captures) else ("torch.nn.Module",)
    bases = (each for each in classes.library_bases(cls) if each not in plain)
    if cls.decorators or not all(map(project.library.is_dataset, bases)):
        return "a library takes part in building it"
    words = {
        getattr(node, "name", None) or last_name(node) for c in family for node in ast.walk(c.node)
    }
    attributes = set(map(attribute_for, captures))
    if clash := words & (_NOTICING | attributes):
        return f"it uses `{min(clash)}`"
    if {"args", "kwargs"} & set(captures) and not initializer(cls) and inherits_initializer(cls):
        return "its __init__ would have that name twice"
    if len(attributes) < len(captures):
        return "two of its variables have almost the same name"
    for read in cls.free_reads():
        if read.id in captures and not receiver_at(cls, read):
            return f"line {read.lineno} has no `self` at hand"
        if read.id == cls.name and not _is_given_to_super(read):
            return "it refers to itself"
    if (init := initializer(cls)) and (init.bindings.keys() & set(captures) or init.decorators):
        return "its __init__ cannot take another argument"
    reach = project.uses.of(cls.node)
    for use in reach.so_far:
        if not call_of(use.node) and not _is_given_to_super(use.node):
            return f"{where(use.node)} needs the class itself"
        if (call := call_of(use.node)) and any(k.arg in (None, *captures) for k in call.keywords):
            return f"{where(call)} may pass a keyword of that name"
    made = filter(None, (call_of(use.node) for use in reach.so_far))
    for node in (each for call in made for each in project.uses.of_itself(call).so_far):
        word = last_name(getattr(call_taking(node), "func", None) or parent(node))
        if word in ("type", "vars", "__class__", "__dict__", "__init__"):
            return f"{where(node)} would notice what its objects have to keep"
    for call in (call for each in family for method in each.children for call in method.calls):
        if last_name(call.func) == "__init__" and method_of_self(getattr(call.func, "value", call)):
            return f"{where(call)} calls its __init__ again"
    return f"the class itself may be needed, as {reach.gap}" if reach.gap else None


def kept_captures(cls: Scope, captures: list[str]) -> list[ast.Name]:
    """The reads outside its __init__, for which an instance has to keep the value."""
    init = initializer(cls)
    reads = (read for read in cls.free_reads() if read.id in captures)
    return [read for read in reads if not (init and contains(init.node, read))]


def inherits_initializer(cls: Scope) -> bool:
    assert isinstance(cls.node, ast.ClassDef)
    return any(last_name(b) not in ("object", "Dataset", "IterableDataset") for b in cls.node.bases)


def initializer(cls: Scope) -> Scope | None:
    return next((method for method in cls.children if method.name == "__init__"), None)


def receiver_at(cls: Scope, read: ast.Name) -> str | None:
    """What the instance is called where a method of the class reads a variable."""
    scope = scope_of(read)
    method = next((m for m in cls.children if scope in m.walk()), None)
    receiver = method.receiver_parameter if method else None
    if not method or not receiver or "classmethod" in method.decorators:
        return None
    is_visible = scope.owner_of(receiver.arg) is method and len(method.bindings[receiver.arg]) == 1
    in_class = any(
        isinstance(a, ast.ClassDef) and a is not cls.node and cls.node in ancestors(a)
        for a in ancestors(read)
    )
    return receiver.arg if is_visible and not in_class and owner_of(read) else None


def _is_given_to_super(node: ast.AST) -> bool:
    call = call_taking(node)
    return bool(call and last_name(call.func) == "super" and parent(node) is call)
