"""What an object takes in by other routes than its constructor or a plain attribute store."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..syntax.nodes import call_taking, last_name, member_of, method_call_on, parent
from ..syntax.scopes import method_of_self
from .values import Instance, Invocation, Value, frame_of, invocation_of, origin

if TYPE_CHECKING:
    from .layer import FlowLayer

_ADDING = ("append", "insert", "extend", "update")
_HOLD_A_DATASET = ("DataLoader", "Subset", "random_split")


def adding_calls(project: FlowLayer, holder: Value) -> Iterator[Invocation]:
    """Calls such as `compose.transforms.append(f)` and `self.__dict__.update(options)`."""
    site, frame = origin(holder), frame_of(holder)
    members = ("__dict__",) if isinstance(holder, Instance) else ("__dict__", "transforms")
    for node in project.uses.of_object(site, frame) if site else ():
        if call := _adds_to_member(node, members):
            yield invocation_of(call, frame)
    if isinstance(holder, Instance):
        for cls in project.classes.mro(holder.cls.scope):
            for read in cls.module.index.attributes.get("__dict__", ()):
                method = method_of_self(read.value)
                if method and method.owner_class is cls and method.name != "__setstate__":
                    if call := _adds_to_member(read.value, members):
                        yield invocation_of(call, project.calls.method_frame(method, holder))


def _adds_to_member(node: ast.expr, members: tuple[str, ...]) -> ast.Call | None:
    member = member_of(node)
    called = method_call_on(member) if member and member.attr in members else None
    return called[1] if called and called[0] in _ADDING else None


def through_wrappers(project: FlowLayer, nodes: list[ast.expr]) -> list[ast.expr]:
    """The `loader.dataset` and `subset.dataset` that lead back to the same object."""
    found = []
    for call in filter(None, map(call_taking, nodes)):
        if last_name(call.func) in _HOLD_A_DATASET:
            wrappers = project.uses.of_object(call, None)
            if last_name(call.func) == "random_split":
                wrappers = _parts_of_split(project, call)
            for member in filter(None, map(member_of, wrappers)):
                if member.attr == "dataset":
                    found += project.uses.of_object(member, None)
    return found


def _parts_of_split(project: FlowLayer, split: ast.Call) -> list[ast.expr]:
    targets = getattr(parent(split), "targets", ())
    parts = [part for target in targets for part in getattr(target, "elts", ())]
    return [node for part in parts for node in project.uses.of_object(part, None)]
