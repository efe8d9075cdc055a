"""What can be told of an argument's value from the source."""

import ast
from collections.abc import Iterator

from fixit_pickle.analysis.flow.values import Built, Made, invocation_of
from fixit_pickle.analysis.library.boundaries import Slot
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import constant_key, last_name

UNCERTAIN = object()
_MAX_DEPTH = 4
_MAKES_TEXT = frozenset({"str", "format", "join", "lower", "upper", "strip", "replace"})


def option(project: Project, call: ast.Call, slot: Slot, default: object) -> set[object]:
    """The constants that an argument may be, with UNCERTAIN for anything else."""
    passed = project.calls.argument(invocation_of(call), slot)
    found = {
        value.node.value
        if isinstance(value, Built) and isinstance(value.node, ast.Constant)
        else UNCERTAIN
        for value in passed.flow
    }
    return found or {UNCERTAIN if passed.is_certain else default}


def _sources(project: Project, node: ast.expr) -> list[ast.expr]:
    values = project.flow.values(node)
    made = [v.node for v in values if isinstance(v, Built | Made) and isinstance(v.node, ast.expr)]
    return made if isinstance(node, ast.Name | ast.Attribute | ast.IfExp) else [node]


def texts_in(project: Project, node: ast.expr, depth: int = 0) -> Iterator[str]:
    """The string literals from which a value is put together, in order."""
    if isinstance(text := constant_key(node), str):
        yield text
    elif depth < _MAX_DEPTH:
        for source in _sources(project, node):
            parts = [source] if isinstance(source, ast.Constant) else ast.iter_child_nodes(source)
            for part in parts:
                if isinstance(part, ast.Attribute) and part.attr == "format":
                    part = part.value
                if isinstance(part, ast.FormattedValue):
                    part = part.value
                if isinstance(part, ast.expr) and part is not node:
                    yield from texts_in(project, part, depth + 1)


def may_be_text(project: Project, node: ast.expr, depth: int = 0) -> bool:
    """Whether something shows it to be a string."""
    for source in _sources(project, node):
        if isinstance(source, ast.JoinedStr) or isinstance(constant_key(source), str):
            return True
        if isinstance(source, ast.Call) and last_name(source.func) in _MAKES_TEXT:
            return True
        if isinstance(source, ast.BinOp) and depth < _MAX_DEPTH:
            if any(may_be_text(project, side, depth + 1) for side in (source.left, source.right)):
                return True
    return False


def beginnings(project: Project, node: ast.expr, depth: int = 0) -> list[str]:
    """How each value of a string starts; empty text where that is not known."""
    if isinstance(text := constant_key(node), str):
        return [text]
    if depth > _MAX_DEPTH:
        return [""]
    match node:
        case ast.JoinedStr([first, *_]) | ast.BinOp(first):
            return beginnings(project, first, depth + 1)
        case ast.Call(ast.Attribute(first, "format" | "strip")):
            return beginnings(project, first, depth + 1)
        case ast.Name() | ast.Attribute() | ast.IfExp():
            sources = _sources(project, node)
            if sources and len(sources) == len(project.flow.values(node)):
                return [text for each in sources for text in beginnings(project, each, depth + 1)]
    return [""]
