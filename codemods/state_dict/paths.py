"""What is known of a file's name, and whether two names may be the same."""

import ast
import posixpath
import re
from enum import IntEnum
from functools import lru_cache
from itertools import islice, product

from fixit_pickle.analysis.flow.values import (
    UNKNOWN,
    Built,
    External,
    Flow,
    Frame,
    Made,
    Passing,
    Value,
    origin,
)
from fixit_pickle.analysis.library.boundaries import Slot
from fixit_pickle.analysis.library.checkpoints import BUFFERS, PATH_JOINS, SAME_PATH
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.scopes import module_of

ANY = "*"
_MAX_PATTERNS = 24
_MAX_DEPTH = 8
_PERCENT_FIELD = re.compile(r"%(?:\(\w+\))?[-+ #0-9.]*[a-z]")
_BRACE_FIELD = re.compile(r"\{[^{}]*\}")
_EXTENSION = re.compile(r"(\.(pth|pt|tar|pkl|ckpt|bin|t7|model|gz|pytorch))+$")
_BUFFER = "<buffer>"
_FILE = Slot(0, "file")

Patterns = frozenset[str]
"""Paths with forward slashes, in which `*` stands for text that is known only at run time."""

_UNKNOWN = frozenset({ANY})


class Match(IntEnum):
    NONE = 0
    # Only because a part is unknown.
    POSSIBLE = 1
    SIMILAR = 2
    SAME_NAME = 3
    SAME_FOLDER = 4


def patterns(project: Project, flow: Flow, depth: int = _MAX_DEPTH) -> Patterns:
    found = {each for value in flow if depth for each in _of_value(project, value, depth - 1)}
    return frozenset(found) if 0 < len(found) <= _MAX_PATTERNS else _UNKNOWN


def _of_value(project: Project, value: Value, depth: int) -> Patterns:
    def of(node: ast.expr, frame: Frame | None) -> Patterns:
        return patterns(project, project.flow.values(node, frame), depth)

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
        return frozenset({f"{_BUFFER}{module_of(call).path.replace('/', ' ')}:{call.lineno}"})
    if value.name in SAME_PATH:
        return patterns(project, project.calls.argument(value.invocation, _FILE).flow, depth)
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
        case ast.Attribute(receiver, "open" | "resolve" | "as_posix" | "absolute"):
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


def spellings(project: Project, flow: Flow, depth: int = _MAX_DEPTH) -> frozenset[str]:
    """Equal for two paths that one file works out in the same way."""
    found: set[str] = set()
    for value in flow:
        if isinstance(value, Made) and value.name in SAME_PATH and depth:
            inner = project.calls.argument(value.invocation, _FILE).flow
            found |= spellings(project, inner, depth - 1)
        elif node := origin(value):
            found.add(ast.dump(node))
        elif isinstance(value, External) and value != UNKNOWN:
            found.add(value.name)
    return frozenset(found)


def is_literal(pattern: str) -> bool:
    return ANY not in posixpath.basename(pattern)


def best_match(saved: Patterns, loaded: str) -> Match:
    return max((_match(each, loaded) for each in saved), default=Match.NONE)


@lru_cache(maxsize=4096)
def _match(first: str, second: str) -> Match:
    if _BUFFER in first or _BUFFER in second:
        return Match.SAME_FOLDER if first == second else Match.NONE
    (folder, name), (other_folder, other) = posixpath.split(first), posixpath.split(second)
    if not _overlap(name, other):
        return Match.NONE
    stem, other_stem = _EXTENSION.sub("", name), _EXTENSION.sub("", other)
    if not _is_telling(stem) or not _is_telling(other_stem):
        return Match.POSSIBLE
    if name == other:
        same = posixpath.basename(folder).strip(".") == posixpath.basename(other_folder).strip(".")
        return Match.SAME_FOLDER if same else Match.SAME_NAME
    ends = (stem[0], other_stem[0]), (stem[-1], other_stem[-1])
    shares = is_literal(name) or is_literal(other) or any(ANY not in pair for pair in ends)
    return Match.SIMILAR if shares else Match.POSSIBLE


def _is_telling(stem: str) -> bool:
    return any(character.isalnum() for character in stem)


def _overlap(first: str, second: str) -> bool:
    if ANY not in first:
        first, second = second, first
    if ANY not in second:
        return bool(re.fullmatch(".*".join(map(re.escape, first.split(ANY))), second))
    heads = sorted((first.partition(ANY)[0], second.partition(ANY)[0]), key=len)
    tails = sorted((first.rpartition(ANY)[2], second.rpartition(ANY)[2]), key=len)
    return heads[1].startswith(heads[0]) and tails[1].endswith(tails[0])
