"""How large and how deeply nested a file may be. Each limit is far above real code."""

import ast
from itertools import accumulate
from typing import Any

MAX_SOURCE_BYTES = 10_000_000
MAX_NOTEBOOK_BYTES = 100_000_000
# Python's parser needs over a kilobyte for each statement, and each item of a table.
MAX_LINES_AND_COMMAS = 1_000_000
# Levels of the syntax tree. Each `elif`, and each term of `a + b + c`, is one.
MAX_DEPTH = 500
# A level takes at least one byte of source, but for a few wrappers such as ast.Expr.
_WRAPPERS = 10


def max_bytes(path: str) -> int:
    return MAX_NOTEBOOK_BYTES if path.endswith(".ipynb") else MAX_SOURCE_BYTES


def is_too_dense(text: str) -> bool:
    return len(text) > MAX_LINES_AND_COMMAS and sum(map(text.count, "\n,")) > MAX_LINES_AND_COMMAS


def too_deep_at(tree: ast.Module, utf8: bytes) -> int | None:
    """A line at which the tree is nested past the limit.

    Only nodes whose source is long enough to get there are opened, which in real code is few.
    """
    ends = [0, *accumulate(map(len, utf8.splitlines(keepends=True)))]
    level: list[Any] = tree.body
    for depth in range(1, MAX_DEPTH + 1):
        room = MAX_DEPTH - depth - _WRAPPERS
        level = [
            child
            for node in level
            if _size(node, ends) > room
            for child in ast.iter_child_nodes(node)
            if child._fields
        ]
        if not level:
            return None
    return next((node.lineno for node in level if hasattr(node, "lineno")), 1)


def _size(node: Any, ends: list[int]) -> int:
    """No less than the bytes of its source."""
    try:
        first, last = node.lineno, node.end_lineno
        # A definition's position leaves out its decorators.
        if decorators := getattr(node, "decorator_list", None):
            first = decorators[0].lineno
        size: int = ends[last - 1] + node.end_col_offset - ends[first - 1] - node.col_offset
    except (AttributeError, IndexError):
        return MAX_DEPTH
    return size
