"""Positions, comments and indentation in source text."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator

from ..source.decoding import split_lines
from ..source.file import SourceFile

NEWLINE = re.compile(r"\r\n|\r|\n")
_STRING_STARTS = {getattr(tokenize, name, -1) for name in ("FSTRING_START", "TSTRING_START")}
_STRING_ENDS = {getattr(tokenize, name, -1) for name in ("FSTRING_END", "TSTRING_END")}
_STRING_OR_COMMENT = re.compile(
    r"""(#[^\r\n]*)|'''(?:\\.|.)*?'''|\"\"\"(?:\\.|.)*?\"\"\""""
    r"""|'(?:\\\r\n|\\.|[^'\\\n])*'|"(?:\\\r\n|\\.|[^"\\\n])*\"""",
    re.DOTALL,
)


class Unsafe(Exception):
    """An edit cannot be made here. The fix is withdrawn, and the message becomes its advice."""

    def __init__(self, reason: str, node: ast.AST | None = None) -> None:
        """`node` is the code that stands in the way."""
        super().__init__(reason)
        self.node = node


def span(source: SourceFile, node: ast.AST) -> tuple[int, int]:
    """Character offsets. A def or class starts at its keyword, after any decorators."""
    line, column = node.lineno, node.col_offset  # type: ignore[attr-defined]
    end_line, end_column = node.end_lineno, node.end_col_offset  # type: ignore[attr-defined]
    return source.offset(line, column), source.offset(end_line, end_column)


def first_line(statement: ast.stmt) -> int:
    decorators: list[ast.expr] = getattr(statement, "decorator_list", [])
    return decorators[0].lineno if decorators else statement.lineno


def last_line(statement: ast.stmt) -> int:
    return statement.end_lineno or statement.lineno


def first_line_with_comments(source: SourceFile, statement: ast.stmt, floor: int) -> int:
    """Include the comments right above, but no line up to `floor`, and no file header."""
    line = own = first_line(statement)
    while line - 1 > floor and source.lines[line - 2].lstrip().startswith("#"):
        line -= 1
    return own if line == 1 else line


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t\f"))].rpartition("\f")[2]


def stands_alone(source: SourceFile, statement: ast.stmt) -> bool:
    """False for the statements of `a; b` and `if a: b`."""
    start, end = span(source, statement)
    before = source.text[source.line_starts[statement.lineno - 1] : start]
    after = source.text[end : source.line_starts[last_line(statement)]].strip().lstrip("; \t")
    return not before.strip() and (not after or after.startswith("#"))


def comments(text: str) -> list[str]:
    return [match[1].rstrip() for match in _STRING_OR_COMMENT.finditer(text) if match[1]]


def without_strings_and_comments(text: str) -> str:
    """The same length as the text, so that offsets carry over."""
    return _STRING_OR_COMMENT.sub(lambda m: ("#" if m[1] else "_") * len(m[0]), text)


def _tokens(text: str) -> Iterator[tokenize.TokenInfo]:
    # Indentation is irrelevant here, and a fragment's may be inconsistent.
    lines = (line.strip(" \t\f\r\n") + "\n" for line in split_lines(text))
    try:
        yield from tokenize.generate_tokens(io.StringIO("".join(lines)).readline)
    except (tokenize.TokenError, SyntaxError) as error:
        raise Unsafe("the code here could not be split into tokens") from error


def lines_inside_strings(text: str) -> set[int]:
    """The lines, counted from 1, that begin within a string and so must not be indented."""
    inside: set[int] = set()
    opened: list[int] = []
    for token in _tokens(text):
        if token.type == tokenize.STRING:
            inside.update(range(token.start[0] + 1, token.end[0] + 1))
        elif token.type in _STRING_STARTS:
            opened.append(token.start[0])
        elif token.type in _STRING_ENDS:
            inside.update(range(opened.pop() + 1, token.end[0] + 1))
    return inside


def reindent(code: str, old: str, new: str, keep_first: bool = False) -> str:
    """Swap one leading indent for another, leaving multi-line strings and blank lines alone."""
    lines = split_lines(code)
    frozen = lines_inside_strings(code) if len(lines) > 1 else set()
    for number, line in enumerate(lines, 1):
        if number in frozen or not line.strip() or (keep_first and number == 1):
            continue
        lines[number - 1] = new + (line[len(old) :] if line.startswith(old) else line.lstrip(" \t"))
    return "".join(lines)
