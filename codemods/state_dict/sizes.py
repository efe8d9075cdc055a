"""Whether a run-time argument shows in a model's shapes, so that a wrong one fails to load."""

import ast
from collections import defaultdict

from fixit_pickle.analysis.flow.calls import direct_argument
from fixit_pickle.analysis.flow.values import invocation_of
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    ancestors,
    call_of,
    call_taking,
    constant_key,
    last_name,
    parent,
)

from .history import builds_model
from .workings import is_device

_MAX_DEPTH = 6
_SAME_NUMBER = frozenset({"len", "int", "size"})


def silent_use(project: Project, nodes: list[ast.expr], depth: int = 0) -> ast.expr | None:
    """A use of a value that shapes no tensor: another value there would go unnoticed.

    Each attribute or item of the value is judged by itself.
    """
    if all(is_device(project, node) or last_name(node) == "device" for node in nodes):
        return None
    if depth > _MAX_DEPTH:
        return nodes[0]
    members: dict[object, list[ast.expr]] = defaultdict(list)
    others = []
    for node in nodes:
        reach = project.uses.of(node)
        others += [] if not reach.gap else [node]
        for use in reach.in_repository():
            owner = parent(use.node)
            if _is_size(project, use.node):
                return None
            if use.inside:
                others.append(use.node)
            elif derived := _derived(use.node):
                if (
                    silent_use(project, [derived], depth + 1)
                    or not project.uses.of(derived).in_repository()
                ):
                    others.append(use.node)
                elif _determines(project, derived, use.node):
                    return None
            elif isinstance(owner, ast.Attribute) and isinstance(owner.ctx, ast.Load):
                members[owner.attr].append(call_of(owner) or owner)
            elif isinstance(owner, ast.Subscript) and owner.value is use.node:
                members[constant_key(owner.slice)].append(owner)
            else:
                others.append(use.node)
    found = (silent_use(project, each, depth + 1) for each in members.values())
    return others[0] if others else next(filter(None, found), None)


def _derived(node: ast.expr) -> ast.expr | None:
    """A number that is worked out from this one."""
    match parent(node):
        case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult()) as operation:
            return operation
        case ast.BinOp(left, ast.FloorDiv()) as operation if left is node:
            return operation
        case ast.Call(func) as call if func is not node and last_name(func) in _SAME_NUMBER:
            return call
    return None


def _determines(project: Project, derived: ast.expr, operand: ast.expr) -> bool:
    """False for `heads * width` and `width // 2`, which other values would give too."""
    if not isinstance(derived, ast.BinOp):
        return True
    other = derived.right if derived.left is operand else derived.left
    is_fixed = len(project.flow.key(other, None) or ()) == 1
    return not isinstance(derived.op, ast.FloorDiv) and (
        is_fixed or ast.dump(other) == ast.dump(operand)
    )


def _is_size(project: Project, node: ast.expr) -> bool:
    call = call_taking(node)
    if not call:
        return False
    for name in project.flow.names(call.func):
        if name == "builtins.range":
            loop = parent(call)
            body = parent(loop) if isinstance(loop, ast.comprehension) else loop
            calls = (each for each in ast.walk(body) if isinstance(each, ast.Call))
            return any(each is not call and _has_weights(project, each) for each in calls)
        slots = facts.SIZES.get(name, ())
        if name in facts.TENSOR_SIZES and any(
            isinstance(each, ast.Call) and last_name(each.func) in facts.STATE_MAKERS
            for each in ancestors(call)
        ):
            slots = facts.TENSOR_SIZES[name]
        given = (direct_argument(invocation_of(call), slot) for slot in slots)
        if any(each and each.node is node for each in given):
            return True
    return False


def _has_weights(project: Project, call: ast.Call) -> bool:
    names = project.flow.names(call.func)
    return bool(names & facts.SIZES.keys()) if names else builds_model(project, call)
