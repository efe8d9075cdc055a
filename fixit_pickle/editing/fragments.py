"""Parsing and printing pieces of a file with libcst, and finding an `ast` node's libcst node."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from ..analysis.syntax.scopes import module_of
from .edits import Unsafe

Statement = cst.SimpleStatementLine | cst.BaseCompoundStatement
# Blank and comment lines stand by themselves, so statements have no `leading_lines`.
Line = cst.EmptyLine | Statement
BLANK = cst.EmptyLine(indent=False)
# libcst's parser recurses on the C stack, and its visitors on Python's.
_MAX_DEPTH = 400
_END = cst.SimpleStatementLine([cst.Pass()])


@contextmanager
def refusing(what: str) -> Iterator[None]:
    try:
        yield
    except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError) as error:
        raise Unsafe(f"libcst cannot handle {what}") from error


def require_shallow(statement: ast.stmt) -> None:
    pending: list[tuple[ast.AST, int]] = [(statement, 0)]
    for node, depth in pending:
        # libcst nests the operands of `or`, which `ast` lists.
        depth += len(node.values) if isinstance(node, ast.BoolOp) else 1
        if depth > _MAX_DEPTH:
            raise Unsafe(
                f"the statement on line {statement.lineno} is nested too deeply for libcst"
            )
        pending += ((child, depth) for child in ast.iter_child_nodes(node))


@dataclass(frozen=True)
class Setting:
    """A place in a file: its margin, one level of indent, and its line end."""

    margin: str
    indent: str
    newline: str

    @property
    def head(self) -> list[str]:
        """The lines above a fragment. libcst takes its indent and line end from the first two."""
        return ["if 1:", f"{self.indent}pass", "if 1:" if self.margin else "pass"]

    def module(self, text: str) -> cst.Module:
        head = "".join(line + self.newline for line in self.head)
        return cst.parse_module(f"{head}{text}{self.margin}pass{self.newline}")

    def lines_in(self, module: cst.Module) -> list[Line]:
        if not self.margin:
            return flattened(module.body[2:])[:-1]
        block = cst.ensure_type(cst.ensure_type(module.body[1], cst.If).body, cst.IndentedBlock)
        return flattened(block.body)[:-1]

    def code(self, lines: Sequence[Line]) -> str:
        body, _ = attached([*lines, _END])
        if self.margin:
            body = [cst.If(cst.Integer("1"), cst.IndentedBlock(body, indent=self.margin))]
        module = cst.Module(body, default_indent=self.indent, default_newline=self.newline)
        head = f"if 1:{self.newline}" if self.margin else ""
        return module.code.removeprefix(head).rpartition(f"{self.margin}pass")[0]

    def parse(self, code: str) -> list[Line]:
        """New code, which is given unindented."""
        plain = Setting("", self.indent, self.newline)
        text = self.newline.join(code.replace("\r\n", "\n").replace("\r", "\n").split("\n"))
        with refusing(f"the new code {code.strip()[:40]!r}, which must be whole statements"):
            lines = plain.lines_in(plain.module(text + self.newline))
        return shifted(lines, "", self.margin)


def flattened(statements: Sequence[cst.BaseStatement]) -> list[Line]:
    found: list[Line] = []
    for statement in statements:
        assert isinstance(statement, Statement)
        found += [*statement.leading_lines, statement.with_changes(leading_lines=())]
    return found


def attached(lines: Sequence[Line]) -> tuple[list[Statement], list[cst.EmptyLine]]:
    """The statements with their `leading_lines`, and the lines that are left at the end."""
    statements: list[Statement] = []
    above: list[cst.EmptyLine] = []
    for line in lines:
        if isinstance(line, cst.EmptyLine):
            above.append(line)
        else:
            statements.append(line.with_changes(leading_lines=above))
            above = []
    return statements, above


def is_blank(line: Line) -> bool:
    return isinstance(line, cst.EmptyLine) and not line.comment


class _Shift(cst.CSTTransformer):
    def __init__(self, old: str, new: str) -> None:
        self.old, self.new = old, new

    def leave_EmptyLine(
        self, original_node: cst.EmptyLine, updated_node: cst.EmptyLine
    ) -> cst.EmptyLine:
        return updated_node if updated_node.comment else updated_node.with_changes(indent=False)

    def leave_SimpleWhitespace(
        self, original_node: cst.SimpleWhitespace, updated_node: cst.SimpleWhitespace
    ) -> cst.SimpleWhitespace:
        text = updated_node.value
        return updated_node.with_changes(value=text.replace(f"\n{self.old}", f"\n{self.new}"))


def shifted(lines: Sequence[Line], old: str, new: str) -> list[Line]:
    """For another margin: libcst would pad blank lines, and not move lines after a backslash."""
    return [cst.ensure_type(line.visit(_Shift(old, new)), type(line)) for line in lines]


def located(
    module: cst.Module, first_line: int, wanted: Sequence[ast.AST]
) -> dict[cst.CSTNode, ast.AST]:
    """The libcst node of each; `first_line` is the file's number for the module's first line.

    A simple statement is found twice: as itself, and as the line that it starts.
    """
    by_line: dict[int, list[tuple[cst.CSTNode, CodeRange]]] = {}
    for each, place in positions(module).items() if wanted else ():
        by_line.setdefault(place.start.line + first_line - 1, []).append((each, place))
    found: dict[cst.CSTNode, ast.AST] = {}
    for node in wanted:
        assert isinstance(node, ast.expr | ast.stmt | ast.keyword)
        source, last = module_of(node).source, node.end_lineno or node.lineno
        start = (node.lineno, source.column(node.lineno, node.col_offset))
        end = (last, source.column(last, node.end_col_offset or 0))
        spans = {
            each: ((line, place.start.column), (place.end.line + first_line - 1, place.end.column))
            for line in range(node.lineno, last + 1)
            for each, place in by_line.get(line, ())
            if _may_be(each, node)
        }
        if isinstance(node, ast.stmt):
            same = [each for each, span in spans.items() if span[0] == start]
        elif isinstance(node, ast.Tuple | ast.GeneratorExp | ast.keyword):
            # `ast` counts their parentheses, and libcst does not.
            inside = [each for each, span in spans.items() if start <= span[0] and span[1] <= end]
            same = sorted(inside, key=lambda e: (spans[e][0], [-n for n in spans[e][1]]))[:1]
        else:
            same = [each for each, span in spans.items() if span == (start, end)][-1:]
        if not same:
            # Before Python 3.12, positions inside some f-strings are wrong.
            raise Unsafe(f"the code on line {node.lineno} can't be edited by itself there")
        found |= dict.fromkeys(same, node)
    return found


def positions(module: cst.Module) -> Mapping[cst.CSTNode, CodeRange]:
    return MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)


def _may_be(candidate: cst.CSTNode, node: ast.AST) -> bool:
    match node:
        case ast.stmt():
            return isinstance(candidate, cst.BaseStatement | cst.BaseSmallStatement)
        case ast.Name(name):
            return isinstance(candidate, cst.Name) and candidate.value == name
        case ast.keyword():
            return isinstance(candidate, cst.Arg)
        case ast.Tuple() | ast.GeneratorExp() | ast.Call() | ast.Attribute() | ast.Lambda():
            return type(candidate).__name__ == type(node).__name__
    return isinstance(candidate, cst.BaseExpression)
