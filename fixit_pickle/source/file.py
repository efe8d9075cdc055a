"""One decoded and parsed file, and the way back to its bytes."""

from __future__ import annotations

import ast
import io
import re
import tokenize
import warnings
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class Unreadable(Exception):
    """A file cannot be analysed; the message says why."""


class Skipped(NamedTuple):
    path: str
    reason: str
    # What could be decoded, so that a rule can tell whether the file concerns it.
    text: str = ""


def split_lines(text: str) -> list[str]:
    """Split as Python's tokenizer does; str.splitlines also breaks at form feeds."""
    return _LINE.findall(text)


def parse(text: str, path: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text, path)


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
        try:
            self.tree = parse(text, path)
        except SyntaxError as error:
            raise Unreadable(f"{error.msg} on line {error.lineno}") from error
        except (ValueError, RecursionError, MemoryError) as error:
            raise Unreadable(f"Python cannot parse it: {error}") from error

    @classmethod
    def decode(cls, path: str, data: bytes) -> SourceFile:
        try:
            encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
            text = data.decode(encoding)
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise Unreadable(f"cannot be decoded: {error}") from error
        return cls(path, data, text, encoding)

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

    def offset(self, line: int, utf8_offset: int) -> int:
        return self.line_starts[line - 1] + self.column(line, utf8_offset)

    def with_text(self, text: str) -> SourceFile:
        return SourceFile(self.path, self._encode(text), text, self.encoding)

    def _encode(self, text: str) -> bytes:
        if self.text.encode(self.encoding) == self.data:
            return text.encode(self.encoding)
        # cp932 and big5 spell some characters in two ways: reuse the bytes of unchanged lines.
        original = dict(zip(self.lines, self.data.splitlines(keepends=True), strict=False))
        return b"".join(
            original.get(line) or line.encode(self.encoding) for line in split_lines(text)
        )
