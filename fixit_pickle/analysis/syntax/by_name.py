"""The ways to get at an attribute through a string: `getattr`, `setattr` and `__dict__`."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from .nodes import call_of, method_call_on, parent
from .scopes import Module


class Access(NamedTuple):
    # A call, or a subscript of the object's dict.
    node: ast.expr
    holder: ast.expr
    # For `update`, which may set any attribute, this is the call itself.
    key: ast.expr


def accesses_by_name(module: Module) -> Iterator[Access]:
    names, attributes = module.index.names, module.index.attributes
    for word in ("getattr", "hasattr", "setattr", "delattr"):
        for call in filter(None, map(call_of, names.get(word, ()))):
            if len(call.args) > 1:
                yield Access(call, *call.args[:2])
    for member in attributes.get("__setattr__", ()):
        if (setter := call_of(member)) and len(setter.args) > 1:
            yield Access(setter, *[member.value, *setter.args][-3:-1])
    parsings = (
        call_of(m) for w in ("parse_args", "parse_known_args") for m in attributes.get(w, ())
    )
    for call in filter(None, parsings):
        yield from (Access(call, k.value, call) for k in call.keywords if k.arg == "namespace")
    tables: dict[ast.expr, ast.expr] = {node: node.value for node in attributes.get("__dict__", ())}
    tables |= {c: c.args[0] for c in map(call_of, names.get("vars", ())) if c and c.args}
    for table, holder in tables.items():
        owner, called = parent(table), method_call_on(table)
        if isinstance(owner, ast.Subscript) and owner.value is table:
            yield Access(owner, holder, owner.slice)
        elif called and called[0] == "update":
            yield Access(called[1], holder, called[1])
        elif isinstance(getattr(table, "ctx", None), ast.Store):
            yield Access(table, holder, table)


def writes(access: Access) -> bool:
    node = access.node
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", "") not in ("getattr", "hasattr")
    return not isinstance(getattr(node, "ctx", None), ast.Load)


def reads(access: Access) -> bool:
    return not writes(access) and getattr(getattr(access.node, "func", None), "id", "") != "hasattr"
