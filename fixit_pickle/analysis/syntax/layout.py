"""How statements lie on their lines, and the comments around them."""

import ast
import re

from .nodes import block_of, parent
from .scopes import module_of

_STRING_OR_COMMENT = re.compile(
    r"""(#[^\r\n]*)|'''(?:\\.|.)*?'''|\"\"\"(?:\\.|.)*?\"\"\""""
    r"""|'(?:\\\r\n|\\.|[^'\\\n])*'|"(?:\\\r\n|\\.|[^"\\\n])*\"""",
    re.DOTALL,
)


def comments(text: str) -> list[str]:
    return [match[1].rstrip() for match in _STRING_OR_COMMENT.finditer(text) if match[1]]


def without_strings_and_comments(text: str) -> str:
    """The same length as the text, so that offsets carry over."""
    return _STRING_OR_COMMENT.sub(lambda m: ("#" if m[1] else "_") * len(m[0]), text)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t\f"))].rpartition("\f")[2]


def margin_of(statement: ast.stmt) -> str:
    return indent_of(module_of(statement).source.lines[first_line(statement) - 1])


def neighbour(statement: ast.stmt, step: int) -> ast.stmt | None:
    block = block_of(statement)
    index = block.index(statement) + step
    return block[index] if 0 <= index < len(block) else None


def first_line(statement: ast.stmt) -> int:
    decorators: list[ast.expr] = getattr(statement, "decorator_list", [])
    return decorators[0].lineno if decorators else statement.lineno


def last_line(statement: ast.stmt) -> int:
    return statement.end_lineno or statement.lineno


def starts_line(statement: ast.stmt) -> bool:
    """False for the `b` of `a; b` and of `if a: b`, and for an `elif`."""
    source = module_of(statement).source
    line, column = source.lines[statement.lineno - 1], statement.col_offset
    is_elif = isinstance(statement, ast.If) and line.lstrip().startswith("elif")
    return not is_elif and not line[: source.column(statement.lineno, column)].strip()


def stands_alone(statement: ast.stmt) -> bool:
    following = neighbour(statement, 1)
    return starts_line(statement) and (not following or starts_line(following))


def trailing_comment(statement: ast.stmt) -> str:
    """What follows the statement on its last line, with the spaces before the `#`."""
    source, line = module_of(statement).source, last_line(statement)
    rest = source.lines[line - 1][source.column(line, statement.end_col_offset or 0) :]
    return rest.rstrip().replace(";", "", rest.lstrip().startswith(";")) if comments(rest) else ""


def closing_line(statement: ast.stmt) -> int:
    """Its last line, or that of the comments which end its body."""
    lines, depth = module_of(statement).source.lines, len(margin_of(statement))
    found = last_line(statement)
    has_block = isinstance(getattr(statement, "body", None), list)
    for number in range(found + 1, len(lines) + 1) if has_block else ():
        text = lines[number - 1]
        if text.strip() and (text.lstrip()[0] != "#" or len(indent_of(text)) <= depth):
            break
        found = number if text.strip() else found
    return found


def gap_line(statement: ast.stmt) -> int:
    """The first of the blank and comment lines above it; its own first line if there are none."""
    if above := neighbour(statement, -1):
        return closing_line(above) + 1
    lines, line = module_of(statement).source.lines, first_line(statement)
    while line > 1 and lines[line - 2].strip()[:1] in ("", "#"):
        line -= 1
    return line


def opening_line(statement: ast.stmt, with_headings: bool = False) -> int:
    """Its first line, or that of the comments which touch it, but never of the file's header.

    A heading is a comment that blank lines set apart from the statements on both sides.
    """
    lines, floor = module_of(statement).source.lines, gap_line(statement)
    line = own = first_line(statement)
    while line > floor and lines[line - 2].lstrip().startswith("#"):
        line -= 1
    if with_headings and isinstance(parent(statement), ast.Module):
        blank = next((n for n in range(floor, line) if not lines[n - 1].strip()), line)
        headings = [n for n in range(blank, line) if lines[n - 1].strip()]
        if headings and all(lines[number - 1].startswith("#") for number in headings):
            return headings[0]
    return own if line == 1 else line


def blank_lines_above(statement: ast.stmt) -> int:
    """Above the comments that touch it."""
    above = module_of(statement).source.lines[gap_line(statement) - 1 : opening_line(statement) - 1]
    return next((count for count, text in enumerate(reversed(above)) if text.strip()), len(above))
