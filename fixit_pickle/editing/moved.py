"""Keeps continuation lines and docstrings in shape when code moves sideways."""

import ast
from collections.abc import Callable, Sequence
from typing import Any, cast

import libcst as cst

from ..analysis.syntax.layout import indent_of
from ..analysis.syntax.scopes import module_of
from .fragments import Line, Setting, positions, shifted

# A line break within a call whose arguments stand below the first, and the margin of that call.
Aligned = tuple[cst.ParenthesizedWhitespace, str]


class _Mapper(cst.CSTTransformer):
    def __init__(self, change: Callable[[Any, Any], Any]) -> None:
        self.change = change

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        return self.change(original_node, updated_node)


def _breaks(node: cst.CSTNode) -> list[cst.ParenthesizedWhitespace]:
    found = [node] if isinstance(node, cst.ParenthesizedWhitespace) else []
    return found + [each for child in node.children for each in _breaks(child)]


def _at(line_break: cst.ParenthesizedWhitespace, spaces: str) -> cst.ParenthesizedWhitespace:
    return line_break.with_changes(indent=True, last_line=cst.SimpleWhitespace(spaces))


def aligned_in(call: ast.Call, node: cst.Call, margin: str) -> list[Aligned]:
    given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
    first = min(given, key=lambda each: (each.lineno, each.col_offset), default=None)
    if not first or first.lineno != call.lineno:
        return []
    spaces = " " * (module_of(call).source.column(first.lineno, first.col_offset) - len(margin))
    commas = (each.comma for each in node.args if isinstance(each.comma, cst.Comma))
    return [(e, margin) for comma in commas for e in _breaks(comma) if e.last_line.value == spaces]


def realigned(module: cst.Module, aligned: Sequence[Aligned]) -> cst.Module:
    """Puts those lines below the first argument again, wherever that is now."""
    margins = dict(aligned)
    spaces: dict[cst.CSTNode, str] = {}
    places = positions(module) if aligned else {}
    for call in (each for each in places if isinstance(each, cst.Call) and each.args):
        for line_break in (b for each in call.args for b in _breaks(each) if b in margins):
            column = places[call.args[0]].start.column
            spaces.setdefault(line_break, " " * (column - len(margins[line_break])))
    mapper = _Mapper(lambda old, new: _at(new, spaces[old]) if old in spaces else new)
    return module.visit(mapper) if spaces else module


def unindented(lines: Sequence[Line], setting: Setting, keeps_docstrings: bool) -> str:
    """Other strings keep their indent, but a docstring moves left with its code."""

    def dedent(original: Any, node: Any) -> Any:
        match node:
            case cst.FunctionDef(body=block) | cst.ClassDef(body=block) if not keeps_docstrings:
                match block.body[0]:
                    case cst.SimpleStatementLine([cst.Expr(cst.SimpleString() as text)]) if (
                        len(text.quote) == 3
                    ):
                        value = text.value.replace(f"\n{setting.margin}", "\n")
                        return node.deep_replace(text, text.with_changes(value=value))
        return node

    edited = [cst.ensure_type(line.visit(_Mapper(dedent)), type(line)) for line in lines]
    code = Setting("", setting.indent, setting.newline).code(shifted(edited, setting.margin, ""))
    return code.rstrip()


def as_function(
    node: cst.Lambda, name: str, first: Sequence[str], comment: str, before: str, setting: Setting
) -> str:
    """`before` is the text of its line up to the lambda's body."""
    body, breaks = node.body, _breaks(node.body)
    try:
        cst.parse_statement(f"return {cst.Module([]).code_for_node(body)}")
    except cst.ParserSyntaxError:
        # It spans lines within brackets that stay behind.
        body = body.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    old = " " * (len(before) - len(setting.margin))
    new = " " * len("return " + "(" * len(body.lpar))
    if not all(each.last_line.value.startswith(old) for each in breaks):
        old, new = indent_of(before).removeprefix(setting.margin), ""

    def realign(original: Any, each: Any) -> Any:
        if not isinstance(each, cst.ParenthesizedWhitespace):
            return each
        spaces = each.last_line.value
        return _at(each, new + (spaces.removeprefix(old) if spaces.startswith(old) else ""))

    returned = cst.Return(cast("cst.BaseExpression", body.visit(_Mapper(realign))))
    lines = [*map(cst.parse_statement, first), cst.SimpleStatementLine([returned])]
    header = cst.TrailingWhitespace()
    if comment:
        header = cst.TrailingWhitespace(cst.SimpleWhitespace("  "), cst.Comment(comment.strip()))
    # The blank of `lambda x : x` belongs to its last parameter.
    blank = {"whitespace_after_param": cst.SimpleWhitespace("")}
    trim = _Mapper(lambda _, n: n.with_changes(**blank) if isinstance(n, cst.Param) else n)
    parameters = cst.ensure_type(node.params.visit(trim), cst.Parameters)
    function = cst.FunctionDef(cst.Name(name), parameters, cst.IndentedBlock(lines, header))
    plain = Setting("", setting.indent, setting.newline)
    return plain.code(shifted([function], indent_of(before), setting.indent)).rstrip()
