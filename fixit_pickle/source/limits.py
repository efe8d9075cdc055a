"""How large and how deeply nested a file may be. Each limit is far above real code."""

import ast
import os
import re
import stat
from itertools import accumulate, islice
from typing import Any

from .causes import Unreadable

MAX_SOURCE_BYTES = 10_000_000
MAX_NOTEBOOK_BYTES = 100_000_000
MAX_SETTINGS_BYTES = 1_000_000
# tomllib's memory grows with the square of a dotted key's length.
MAX_SETTINGS_DOTS = 10_000
MAX_PATTERNS = 10_000
# For code that is only read: entries listed in one left-out folder and in all, then bytes read,
# and files and characters parsed.
MAX_FOLDER_ENTRIES = 20_000
MAX_ENTRIES = 200_000
MAX_READER_BYTES = 200_000_000
MAX_READERS = 5_000
MAX_READER_CODE = 10_000_000
# The text that is kept of all the code that was not parsed.
MAX_UNREAD_BYTES = 50_000_000
MAX_LINKS = 20_000
# Python's parser needs up to two kilobytes for a token and the comma after it.
MAX_TOKENS = 500_000
MAX_JSON_ITEMS = 5_000_000
# Levels of the syntax tree. Each `elif`, and each term of `a + b + c`, is one.
MAX_DEPTH = 500
# A level takes at least one byte of source, but for a few wrappers such as ast.Expr.
_WRAPPERS = 10

# A number ends where a keyword begins, as in `1or 2`. Escapes in a row are one piece of a string.
_PIECE = re.compile(r"0x[\da-fA-F]+|\d+(?:\.\d+)?|[\w\\]+|[^\s,]")
_TOKEN = re.compile(
    r"""\#[^\r\n]*
    | (?P<f_string>(?i:[ft]r?|r[ft])['"])
    | (?P<quote>'{3}|"{3}|'|") (?:\\.|(?!(?P=quote)).)*+ (?P=quote)?
    | """
    + _PIECE.pattern,
    re.VERBOSE | re.DOTALL,
)


def max_bytes(path: str) -> int:
    return MAX_NOTEBOOK_BYTES if path.endswith(".ipynb") else MAX_SOURCE_BYTES


def check_bytes(size: int, limit: int) -> None:
    if size > limit:
        raise Unreadable(f"{size:,} bytes is over the limit of {limit // 10**6} MB")


def read_bytes(file: str | os.PathLike[str], limit: int) -> bytes:
    """Raises Unreadable, and nothing else."""
    try:
        status = os.stat(file)
        # Reading a pipe would wait for ever.
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("not a regular file")
        check_bytes(status.st_size, limit)
        with open(file, "rb") as stream:
            return stream.read(status.st_size)
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from error


def check_size(code: str) -> None:
    """Raises Unreadable if parsing the code could take too much memory."""
    if len(code) <= MAX_TOKENS:
        return
    count = code.count("\n") + code.count("\r") - code.count("\r\n")
    for token in islice(_TOKEN.finditer(code), MAX_TOKENS + 1):
        # Only a parser knows where an f-string ends, so from here on all text counts as code.
        if token["f_string"]:
            count += sum(1 for _ in islice(_PIECE.finditer(code, token.start()), MAX_TOKENS + 1))
            break
        count += 1
    if count > MAX_TOKENS:
        raise Unreadable(f"over the limit of {MAX_TOKENS:,} tokens")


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
