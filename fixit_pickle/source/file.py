"""One decoded and parsed file, and the way back to its bytes."""

from __future__ import annotations

import ast
import warnings
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from .async_keyword import respelt, torch_keywords
from .causes import Unreadable, rejected
from .decoding import decode, encode, split_lines
from .limits import MAX_DEPTH, check_size, too_deep_at

_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"


class Skipped(NamedTuple):
    path: str
    reason: str
    # What could be decoded, so that a rule can tell whether the file concerns it.
    # None if it could not be had, as for a folder.
    text: str | None = None


def parse(code: str | bytes, path: str) -> ast.Module:
    """Raises SyntaxError, or Unreadable if Python gives up for another reason."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(code, path)
    except RecursionError as error:
        raise Unreadable(_TOO_DEEP) from error
    except MemoryError as error:
        raise Unreadable("too large or too deeply nested for Python to parse") from error
    except ValueError as error:
        raise rejected(str(error)) from error


class SourceFile:
    """Immutable: an edit makes a new one."""

    def __init__(
        self,
        path: str,
        data: bytes,
        text: str,
        encoding: str,
        cells: list[tuple[int, int]] | None = None,
    ) -> None:
        self.path = path
        self.data = data
        self.text = text
        self.encoding = encoding
        # For a notebook: the cell, and the line in that cell, of each line of `text`.
        self.cells = cells
        # Why it is never edited or reported. It completes "PATH is ...".
        self.read_only: str | None = None
        # For a notebook: the cells with a cell magic or a shell command, as they are written.
        self.magic_cells: list[str] = []
        # For a notebook: the lines at which paths, the environment or packages may change.
        self.set_up_lines: list[int] = []
        # For a notebook: the cells that do not parse.
        self.left_out: Skipped | None = None
        # For a notebook: whether it may run where the files beside it can't be imported.
        self.runs_alone = False
        # The keywords that `data` spells `async`, and `text` by their new name.
        self.respelt: list[ast.keyword] = []
        check_size(text)
        try:
            self.tree = parse(text if self.is_notebook else data, path)
        except SyntaxError as error:
            raise rejected(error.msg, self._where(error.lineno)) from error
        if deep_line := too_deep_at(self.tree, text.encode(errors="replace")):
            raise Unreadable(f"{_TOO_DEEP} in {self._where(deep_line)}")

    @classmethod
    def decode(cls, path: str, data: bytes) -> SourceFile:
        text, encoding = decode(data)
        try:
            return cls(path, data, text, encoding)
        except Unreadable as error:
            if "async" in text and (source := cls._with_new_keyword(path, data, text, encoding)):
                return source
            raise error

    @classmethod
    def _with_new_keyword(
        cls, path: str, data: bytes, text: str, encoding: str
    ) -> SourceFile | None:
        check_size(text)
        new, places = respelt(text)
        try:
            source = cls(path, encode(new, encoding, text, data), new, encoding)
        except (Unreadable, UnicodeError):
            return None
        source.respelt = [
            each
            for each in torch_keywords(source.tree)
            if (each.lineno, source.column(each.lineno, each.col_offset)) in places
        ]
        source.data = data
        return source if len(source.respelt) == len(places) else None

    @property
    def is_notebook(self) -> bool:
        return self.cells is not None

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *accumulate(map(len, self.lines))]

    def column(self, line: int, utf8_offset: int) -> int:
        """Turn one of ast's byte columns into a count of characters."""
        text = self.lines[line - 1] if line <= len(self.lines) else ""
        if text.isascii():
            return utf8_offset
        return len(text.encode(errors="surrogatepass")[:utf8_offset].decode(errors="ignore"))

    def text_of(self, node: Any) -> str:
        """A def or class starts at its keyword, after any decorators."""
        places = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
        start, end = (self.line_starts[line - 1] + self.column(line, at) for line, at in places)
        return self.text[start:end]

    def with_text(self, text: str) -> SourceFile:
        old = decode(self.data)[0] if self.respelt else self.text
        data = encode(text, self.encoding, old, self.data)
        return SourceFile(self.path, data, text, self.encoding)

    def _where(self, line: int | None) -> str:
        if not line:
            return "it"
        if not self.cells:
            return f"line {line}"
        cell, line_in_cell = self.cells[min(line, len(self.cells)) - 1]
        return f"cell {cell}, line {line_in_cell}"
