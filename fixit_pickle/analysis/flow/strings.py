"""What is known of a string, such as a path or a name, as patterns that it may match.

Past a bound a part becomes `*`, which matches anything, so the answer stays complete.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from functools import partial
from itertools import islice, product
from typing import TYPE_CHECKING

from ..library.boundaries import Slot
from ..library.checkpoints import BUFFERS, PATH_JOINS, SAME_PATH
from ..syntax.scopes import module_of
from .values import Built, Flow, Frame, Made, Passing, Value

if TYPE_CHECKING:
    from .layer import FlowLayer

ANY = "*"
_MAX_PATTERNS = 24
_MAX_DEPTH = 8
_PERCENT_FIELD = re.compile(r"%(?:\(\w+\))?[-+ #0-9.]*[a-z]")
_BRACE_FIELD = re.compile(r"\{[^{}]*\}")
BUFFER = "<buffer>"
_FILE = Slot(0, "file")

Patterns = frozenset[str]
"""Texts with forward slashes, in which `*` stands for text that is known only at run time."""

_UNKNOWN = frozenset({ANY})


def patterns_of(project: FlowLayer, node: ast.expr) -> Patterns:
    return patterns(project, project.flow.values(node))


def patterns(project: FlowLayer, flow: Flow) -> Patterns:
    known: dict[Value, Patterns] = {}

    def of_flow(flow: Flow, depth: int) -> Patterns:
        for value in flow if depth else ():
            if value not in known:
                # A text that is built from itself may be anything there.
                known[value] = _UNKNOWN
                known[value] = _of_value(project, value, partial(of_flow, depth=depth - 1))
        found = {each for value in flow for each in known.get(value, _UNKNOWN)}
        return frozenset(found) if 0 < len(found) <= _MAX_PATTERNS else _UNKNOWN

    return of_flow(flow, _MAX_DEPTH)


def _of_value(project: FlowLayer, value: Value, of_flow: Callable[[Flow], Patterns]) -> Patterns:
    def of(node: ast.expr, frame: Frame | None) -> Patterns:
        return of_flow(project.flow.values(node, frame))

    if isinstance(value, Built):
        frame = value.frame
        match value.node:
            case ast.Constant(str(text)):
                return frozenset({text.replace("\\", "/")})
            case ast.Constant(None):
                return frozenset()
            case ast.JoinedStr(parts):
                return _joined([of(part, frame) for part in parts])
            case ast.FormattedValue(inner, format_spec=None):
                return of(inner, frame)
            case ast.BinOp(left, ast.Add() | ast.Div() as op, right):
                return _joined([of(left, frame), of(right, frame)], "/" * isinstance(op, ast.Div))
            case ast.BinOp(left, ast.Mod(), right):
                fields = right.elts if isinstance(right, ast.Tuple) else [right]
                return _filled(of(left, frame), _PERCENT_FIELD, [of(f, frame) for f in fields])
    if not isinstance(value, Made) or not isinstance(call := value.node, ast.Call):
        return _UNKNOWN
    frame = value.invocation.frame
    if value.name in BUFFERS and not call.args:
        return frozenset({f"{BUFFER}{module_of(call).path.replace('/', ' ')}:{call.lineno}"})
    if value.name in SAME_PATH:
        return of_flow(project.calls.argument(value.invocation, _FILE).flow)
    given = [
        of(a.node, frame) if a.passing is Passing.PLAIN else _UNKNOWN
        for a in value.invocation.arguments
        if not a.is_named
    ]
    if value.name in PATH_JOINS:
        return _joined(given, "/")
    match call.func:
        case ast.Attribute(receiver, "format"):
            return _filled(of(receiver, frame), _BRACE_FIELD, given)
        case ast.Attribute(receiver, "joinpath"):
            return _joined([of(receiver, frame), *given], "/")
        case ast.Attribute(receiver, "open" | "resolve" | "as_posix" | "absolute" | "strip"):
            return of(receiver, frame)
    return _UNKNOWN


def _joined(parts: list[Patterns], separator: str = "") -> Patterns:
    choices = list(islice(product(*parts), _MAX_PATTERNS + 1))
    if len(choices) > _MAX_PATTERNS:
        widest = max(parts, key=len)
        return _joined([_UNKNOWN if part is widest else part for part in parts], separator)
    return frozenset(re.sub(r"\*+", ANY, separator.join(choice)) for choice in choices)


def _filled(templates: Patterns, field: re.Pattern[str], given: list[Patterns]) -> Patterns:
    found: set[str] = set()
    for template in templates:
        texts, fields = field.split(template), field.findall(template)
        in_order = len(fields) == len(given) and not any(re.match(r"\{\w|%\(", f) for f in fields)
        parts = [frozenset({texts[0]})]
        for index, spelt in enumerate(fields):
            is_verbatim = in_order and spelt in ("{}", "%s")
            parts += [given[index] if is_verbatim else _UNKNOWN, frozenset({texts[index + 1]})]
        found |= _joined(parts)
    return frozenset(found)


def overlap(first: str, second: str) -> bool:
    """Whether one text may match both patterns."""
    if ANY not in first:
        first, second = second, first
    if ANY not in first or first == ANY:
        return first in (second, ANY)
    if ANY not in second:
        return bool(re.fullmatch(".*".join(map(re.escape, first.split(ANY))), second))
    heads = sorted((first.partition(ANY)[0], second.partition(ANY)[0]), key=len)
    tails = sorted((first.rpartition(ANY)[2], second.rpartition(ANY)[2]), key=len)
    return heads[1].startswith(heads[0]) and tails[1].endswith(tails[0])
