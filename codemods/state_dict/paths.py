"""Whether two paths may name the same checkpoint."""

import ast
import posixpath
import re
from enum import IntEnum
from functools import lru_cache

from fixit_pickle.analysis.flow.strings import ANY, BUFFER, Patterns, overlap
from fixit_pickle.analysis.flow.values import UNKNOWN, External, Flow, Made, Value, origin
from fixit_pickle.analysis.library.boundaries import Slot
from fixit_pickle.analysis.library.checkpoints import SAME_PATH
from fixit_pickle.analysis.project import Project

_EXTENSION = re.compile(r"(\.(pth|pt|tar|pkl|ckpt|bin|t7|model|gz|pytorch))+$")
_FILE = Slot(0, "file")


class PathMatch(IntEnum):
    NONE = 0
    # Only because a part is unknown.
    POSSIBLE = 1
    SIMILAR = 2
    SAME_NAME = 3
    SAME_FOLDER = 4


def spellings(project: Project, flow: Flow, seen: tuple[Value, ...] = ()) -> frozenset[str]:
    """Equal for two paths that one file works out in the same way."""
    found: set[str] = set()
    for value in flow:
        if isinstance(value, Made) and value.name in SAME_PATH and value not in seen:
            inner = project.calls.argument(value.invocation, _FILE).flow
            found |= spellings(project, inner, (*seen, value))
        elif node := origin(value):
            found.add(ast.dump(node))
        elif isinstance(value, External) and value != UNKNOWN:
            found.add(value.name)
    return frozenset(found)


def is_literal(pattern: str) -> bool:
    return ANY not in posixpath.basename(pattern)


def best_match(saved: Patterns, loaded: str) -> PathMatch:
    return max((_match(each, loaded) for each in saved), default=PathMatch.NONE)


@lru_cache(maxsize=4096)
def _match(first: str, second: str) -> PathMatch:
    if BUFFER in first or BUFFER in second:
        return PathMatch.SAME_FOLDER if first == second else PathMatch.NONE
    (folder, name), (other_folder, other) = posixpath.split(first), posixpath.split(second)
    if not overlap(name, other):
        return PathMatch.NONE
    stem, other_stem = _EXTENSION.sub("", name), _EXTENSION.sub("", other)
    if not _is_telling(stem) or not _is_telling(other_stem):
        return PathMatch.POSSIBLE
    if name == other:
        same = posixpath.basename(folder).strip(".") == posixpath.basename(other_folder).strip(".")
        return PathMatch.SAME_FOLDER if same else PathMatch.SAME_NAME
    ends = (stem[0], other_stem[0]), (stem[-1], other_stem[-1])
    shares = is_literal(name) or is_literal(other) or any(ANY not in pair for pair in ends)
    return PathMatch.SIMILAR if shares else PathMatch.POSSIBLE


def _is_telling(stem: str) -> bool:
    return any(character.isalnum() for character in stem)
