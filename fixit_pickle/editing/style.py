"""A file's habits, which inserted code follows."""

import ast
import re
from collections.abc import Iterable
from functools import cached_property

from ..analysis.syntax.layout import indent_of, margin_of, starts_line
from ..source.file import SourceFile

_SHORT_STRING = re.compile(r"""#.*|'''|\"\"\"|'[^'\n]*'|"[^"\n]*\"""")
_TEMPLATE_STRING = re.compile(r'"""(?s:.*?)"""|#.*|"([^"\'\n]*)"')


class Style:
    def __init__(self, source: SourceFile) -> None:
        self.source = source

    @cached_property
    def indent(self) -> str:
        """One level, as the file's first indented block has it."""
        for statement in self.source.tree.body:
            body: list[ast.stmt] = getattr(statement, "body", [])
            if body and (indent := indent_of(self.source.lines[body[0].lineno - 1])):
                if not self.source.lines[body[0].lineno - 1][: body[0].col_offset].strip():
                    return indent
        return "    "

    @cached_property
    def quote(self) -> str:
        tokens = _SHORT_STRING.findall(self.source.text)
        marks = [token[0] for token in tokens if token not in ("'''", '"""')]
        return "'" if marks.count("'") > marks.count('"') else '"'

    def indent_within(self, statements: Iterable[ast.stmt]) -> str:
        """A tab ahead of spaces would be valid but untidy, so follow the blocks among these."""
        for statement in statements:
            body: list[ast.stmt] = getattr(statement, "body", [])
            if body and starts_line(body[0]) and not margin_of(statement):
                return margin_of(body[0])
        return self.indent

    def newline_at(self, line: int) -> str:
        lines = self.source.lines
        endings = (
            text[len(text.rstrip("\r\n")) :] for text in (*lines[line - 1 : line], *lines[:1])
        )
        return next(filter(None, endings), "\n")

    def string(self, text: str) -> str:
        return f"{self.quote}{text}{self.quote}"

    def adapt(self, template: str) -> str:
        """Restyle our own code, written with four spaces and double quotes."""
        lines = []
        for line in template.splitlines(keepends=True):
            levels, rest = divmod(len(line) - len(line.lstrip(" ")), 4)
            lines.append(self.indent * levels + " " * rest + line.lstrip(" "))
        return _TEMPLATE_STRING.sub(
            lambda match: match[0] if match[1] is None else self.string(match[1]), "".join(lines)
        )
