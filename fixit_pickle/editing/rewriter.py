"""Carries out a file's edits. libcst gets only the statements that change, inner edits first."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import Any, cast

import libcst as cst

from ..analysis.syntax import layout
from ..analysis.syntax.nodes import ancestors, is_docstring, is_main_guard
from ..analysis.syntax.scopes import Module
from . import changes, moved
from .edits import PART, Action, Edit, Unsafe
from .fragments import (
    BLANK,
    Line,
    Setting,
    attached,
    flattened,
    is_blank,
    located,
    refusing,
    require_shallow,
    shifted,
)
from .imports import placed_imports
from .style import Style

_CHANGES: dict[Action, Callable[..., cst.CSTNode]] = {
    Action.RENAME: changes.rename,
    Action.PARAMETERS: changes.add_parameters,
    Action.DECORATE: changes.decorate,
    Action.ADD_ARGUMENT: changes.add_argument,
    Action.REDIRECT: changes.redirect,
    Action.LIST: changes.make_list,
    Action.REPLACE_ENTRY: changes.replace_entry,
    Action.REPLACE: changes.replace,
    Action.WRAP: changes.wrap,
}
# A statement that gets only these keeps its text, and is not parsed.
_BESIDE = {Action.SPACE, Action.IMPORT, Action.DEFINE, Action.BEFORE, Action.AFTER}
_GONE = {Action.REMOVE, Action.GUARDED}
_UNPARSED = cst.SimpleStatementLine([cst.Pass()])


def _line_of(node: ast.AST) -> ast.stmt:
    """The nearest statement that starts a line and holds the node, or precedes it on that line."""
    statement = next(each for each in (node, *ancestors(node)) if isinstance(each, ast.stmt))
    if layout.starts_line(statement):
        return statement
    return _line_of(layout.neighbour(statement, -1) or next(ancestors(statement)))


def _last_line(statement: ast.stmt) -> int:
    while (following := layout.neighbour(statement, 1)) and not layout.starts_line(following):
        statement = following
    return layout.closing_line(statement)


class Rewriter:
    def __init__(
        self, module: Module, style: Style, edits: list[Edit], parts: list[ast.expr]
    ) -> None:
        self.source, self.style, self.parts = module.source, style, parts
        self.edits: dict[ast.AST, list[Edit]] = defaultdict(list)
        wraps = [edit for edit in reversed(edits) if edit.action is Action.WRAP]
        others = [edit for edit in placed_imports(edits) if edit.action is not Action.WRAP]
        for edit in sorted([*others, *wraps], key=lambda edit: edit.action.value):
            self.edits[edit.node].append(edit)
        for statement in [node for node in self.edits if self._is_gone(node)]:
            # The blank lines on its two sides become one gap.
            assert isinstance(statement, ast.stmt)
            if following := layout.neighbour(statement, 1):
                self.edits.setdefault(following, [])
        # For each line that starts a statement: the nodes within it that a search must find.
        self.within: dict[ast.stmt, list[ast.AST]] = defaultdict(list)
        for node in dict.fromkeys([*self.edits, *parts]):
            holders = (each for each in (node, *ancestors(node)) if isinstance(each, ast.stmt))
            for line in dict.fromkeys(map(_line_of, holders)):
                self.within[line].append(node)

    def given(self, node: ast.AST | None, action: Action) -> list[tuple[Any, ...]]:
        return [e.arguments for e in self.edits.get(node, ()) if e.action is action] if node else []

    def _is_gone(self, node: ast.AST | None) -> bool:
        actions = {edit.action for edit in self.edits.get(node, ())} if node else set()
        return bool(actions) and actions <= _GONE

    def text(self) -> str:
        lines, pieces, done = list(self.source.lines), [], 0
        if lacks_end := bool(lines) and not lines[-1].endswith(("\n", "\r")):
            lines[-1] += self.style.newline_at(len(lines))
        for start, _, end, text in sorted(self._pieces()):
            pieces += [*lines[done:start], text]
            done = end
        text = "".join([*pieces, *lines[done:]])
        return text.rstrip("\r\n") if lacks_end else text

    def _pieces(self) -> Iterator[tuple[int, int, int, str]]:
        """Slices of the file's lines with their new text. The second number breaks a tie."""
        inner = (n for n, own in self.edits.items() if any(e.action not in _BESIDE for e in own))
        parsed, done = set(map(_line_of, inner)), 0
        for statement in sorted({_line_of(node) for node in self.edits}, key=layout.first_line):
            setting, first = self.setting_of(statement), layout.first_line(statement)
            top, bottom = layout.gap_line(statement), _last_line(statement)
            if first <= done:
                continue
            if statement in parsed:
                lines = self.laid_out(statement, self._edited(statement), setting)
                yield top - 1, 0, bottom, setting.code(lines)
                done = bottom
                continue
            gap = self._text(top, first - 1, setting)
            above = setting.lines_in(self._parsed(setting, gap, statement))
            lines = self.laid_out(statement, [*above, _UNPARSED], setting)
            at = lines.index(_UNPARSED)
            yield top - 1, 0, first - 1, setting.code(lines[:at])
            # What follows an inner statement comes before what follows the one around it.
            yield bottom, -first, bottom, setting.code(lines[at + 1 :])

    def setting_of(self, statement: ast.stmt) -> Setting:
        newline = self.style.newline_at(statement.lineno)
        return Setting(layout.margin_of(statement), self.style.indent, newline)

    def _text(self, first: int, last: int, setting: Setting) -> str:
        text = "".join(self.source.lines[first - 1 : last])
        return text + setting.newline if text and not text.endswith(("\n", "\r")) else text

    def _parsed(self, setting: Setting, text: str, statement: ast.stmt) -> cst.Module:
        with refusing(f"the statement on line {statement.lineno}"):
            module = setting.module(text)
            if setting.code(setting.lines_in(module)) != text:
                raise Unsafe(
                    f"libcst would not keep the spacing of line {statement.lineno} or below"
                )
        return module

    def _alone(self, node: ast.expr, setting: Setting) -> str:
        """An expression in brackets, at its own columns, from the line above its own."""
        assert node.end_lineno and node.end_col_offset
        lines = list(self.source.lines[node.lineno - 1 : node.end_lineno])
        lines[-1] = lines[-1][: self.source.column(node.end_lineno, node.end_col_offset)]
        column = self.source.column(node.lineno, node.col_offset)
        lines[0] = setting.margin[:column].ljust(column) + lines[0][column:]
        return f"{setting.margin}[{setting.newline}{''.join(lines)}]{setting.newline}"

    def _transformed(
        self, statement: ast.stmt, only: ast.expr | None = None
    ) -> tuple[cst.Module, "_Transformer"]:
        """`only` has all the edits. One statement may hold hundreds of lambdas."""
        setting = self.setting_of(statement)
        first = only.lineno - 1 if only else layout.gap_line(statement)
        require_shallow(statement)
        if only:
            text = self._alone(only, setting)
        else:
            text = self._text(first, _last_line(statement), setting)
        module = self._parsed(setting, text, statement)
        wanted = [n for n in self.within[statement] if n is not statement or self.changes_of(n)]
        with refusing(f"the edit of the statement on line {statement.lineno}"):
            nodes = located(module, first - len(setting.head), wanted)
            transformer = _Transformer(self, nodes, statement)
            module = module.visit(transformer) if wanted else module
            return moved.realigned(module, transformer.aligned), transformer

    def changes_of(self, node: ast.AST) -> list[Edit]:
        return [edit for edit in self.edits.get(node, ()) if not edit.action.is_of_lines]

    def _edited(self, statement: ast.stmt) -> list[Line]:
        """The lines above it and the statement itself, with the edits inside it."""
        return self.setting_of(statement).lines_in(self._transformed(statement)[0])

    def laid_out(self, statement: ast.stmt, lines: list[Line], setting: Setting) -> list[Line]:
        """What takes the place of a statement and of the lines above it."""
        gap, comments, own = self._split(statement, lines, with_headings=self._opens_run(statement))
        new = [
            each for (code,) in self.given(statement, Action.BEFORE) for each in setting.parse(code)
        ]
        if self._is_gone(statement):
            is_kept = self.given(statement, Action.REMOVE) == [(False,)]
            is_inside = self._is_inside_run(statement)
            return [] if is_inside else [*_without_last_blanks(gap), *comments * is_kept]
        if self.given(statement, Action.REMOVE):
            own, comments = [], comments * (self.given(statement, Action.REMOVE) == [(False,)])
        for (code,) in self.given(statement, Action.INSTEAD):
            own = setting.parse(code)
        for run, earlier, test in self.given(statement, Action.GUARD):
            comments, own = self._guard(run, earlier, test, setting)
        gap = self._after_gone(statement, gap)
        for (code,) in self.given(statement, Action.IMPORT):
            gap = [*gap, *setting.parse(code)]
        blanks = max((count for (count,) in self.given(statement, Action.SPACE)), default=0)
        if definitions := [code.strip("\r\n") for (code,) in self.given(statement, Action.DEFINE)]:
            new, blanks = [*setting.parse("\n\n\n".join(definitions) + "\n\n"), *new], 2
        if gap or layout.neighbour(statement, -1):
            gap += [BLANK] * (blanks - len(gap) + len(_without_last_blanks(gap)))
        after = [
            each for (code,) in self.given(statement, Action.AFTER) for each in setting.parse(code)
        ]
        return [*gap, *new, *comments, *own, *after]

    def _split(
        self, statement: ast.stmt, lines: list[Line], with_headings: bool = False
    ) -> tuple[list[Line], list[Line], list[Line]]:
        """The gap above a statement, the comments that go with it, and itself."""
        above = list(takewhile(lambda line: isinstance(line, cst.EmptyLine), lines))
        count = layout.first_line(statement) - layout.opening_line(statement, with_headings)
        at = max(len(above) - count, 0)
        return above[:at], above[at:], lines[len(above) :]

    def _runs(self) -> Iterator[Sequence[ast.stmt]]:
        for node in self.edits:
            for run, earlier, _ in self.given(node, Action.GUARD):
                yield from (run, *earlier)

    def _opens_run(self, statement: ast.stmt) -> bool:
        above = layout.neighbour(statement, -1)
        is_first = any(run[0] is statement for run in self._runs())
        return is_first and bool(above and not is_docstring(above)) and not is_main_guard(statement)

    def _is_inside_run(self, statement: ast.stmt) -> bool:
        return any(statement in run[1:] for run in self._runs())

    def _after_gone(self, statement: ast.stmt, gap: list[Line]) -> list[Line]:
        """Where statements are gone, the larger gap stays; at the top of a block, the first."""
        gone: list[ast.stmt] = []
        above = layout.neighbour(statement, -1)
        while above and self._is_gone(above):
            gone.append(above)
            above = layout.neighbour(above, -1)
        if not gone or (
            self.given(above, Action.GUARD)
            and self._is_inside_run(gone[0])
            and all(map(self._is_inside_run, gone))
        ):
            return gap
        sizes = [layout.blank_lines_above(each) for each in gone if not self._is_inside_run(each)]
        own = len(list(takewhile(is_blank, gap)))
        return [*[BLANK] * (max([own, *sizes]) if above else sizes[-1]), *gap[own:]]

    def _guard(
        self,
        run: Sequence[ast.stmt],
        earlier: Sequence[Sequence[ast.stmt]],
        test: str,
        setting: Setting,
    ) -> tuple[list[Line], list[Line]]:
        """The comments above the guard, and the guard."""
        existing = next(filter(is_main_guard, run), None)
        members = [each for stretch in (*earlier, run) for each in stretch]
        indent = self.style.indent_within([existing] if existing else members)
        test = test or f"__name__ == {self.style.string('__main__')}"
        guard = cst.ensure_type(setting.parse(f"if {test}:\n    pass")[0], cst.If)
        above: list[Line] = []
        body: list[Line] = []
        for stretch in (*earlier, run):
            for statement in filter(layout.starts_line, stretch):
                gap, comments, own = self._split(
                    statement, self._edited(statement), self._opens_run(statement)
                )
                lines = [*gap * (statement is not stretch[0]), *comments]
                if statement is not existing:
                    body += shifted([*lines, *own], setting.margin, setting.margin + indent)
                    continue
                guard = cst.ensure_type(own[0], cst.If)
                block = cst.ensure_type(guard.body, cst.IndentedBlock)
                above, lines = (lines, []) if statement is run[0] else ([], lines)
                body += [*shifted(lines, "", indent), *flattened(block.body), *block.footer]
            body += [BLANK] * (stretch is not run)
        statements, footer = attached(body)
        inside = guard.body.with_changes(body=statements, footer=footer, indent=indent)
        return above, [guard.with_changes(body=inside)]

    def code_of(self, statement: ast.stmt) -> str:
        setting = self.setting_of(statement)
        _, comments, own = self._split(statement, self._edited(statement))
        keeps_docstrings = "__doc__" in self.source.text
        return moved.unindented([*comments, *own], setting, keeps_docstrings)

    def factory_of(self, statement: ast.stmt, call: str, first: Sequence[str]) -> str:
        setting, indent = self.setting_of(statement), self.style.indent
        _, comments, own = self._split(statement, self._edited(statement))
        inside = Setting(indent, indent, setting.newline)
        head = [each for code in first for each in (*inside.parse(code), BLANK)]
        end = inside.parse(f"\nreturn {getattr(statement, 'name', '')}")
        body = [*head, *shifted([*comments, *own], setting.margin, indent), *end]
        return f"def {call}:{setting.newline}{inside.code(body)}".rstrip()

    def function_of(self, node: ast.Lambda, name: str, first: Sequence[str], comment: str) -> str:
        statement = _line_of(node)
        self.within[statement].append(node)
        edited = cst.ensure_type(self._transformed(statement, node)[1].done[node], cst.Lambda)
        start = self.source.lines[node.body.lineno - 1]
        before = start[: self.source.column(node.body.lineno, node.body.col_offset)]
        return moved.as_function(edited, name, first, comment, before, self.setting_of(statement))


def _without_last_blanks(lines: list[Line]) -> list[Line]:
    return lines[: len(lines) - len(list(takewhile(is_blank, reversed(lines))))]


class _Transformer(cst.CSTTransformer):
    """The edits within one statement. Those of the statement's own lines are left to the caller."""

    def __init__(
        self, rewriter: Rewriter, nodes: dict[cst.CSTNode, ast.AST], top: ast.stmt
    ) -> None:
        self.rewriter, self.nodes, self.top = rewriter, nodes, top
        self.done: dict[ast.AST, cst.CSTNode] = {}
        self.aligned: list[moved.Aligned] = []

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        if isinstance(updated_node, cst.IndentedBlock):
            return self._block(original_node, updated_node)
        if isinstance(updated_node, cst.FormattedStringExpression) and updated_node.equal:
            if not updated_node.deep_equals(original_node):
                raise Unsafe("an f-string with `=` prints the very code that would change")
        if isinstance(updated_node, cst.SimpleStatementLine):
            return self._split_line(original_node, updated_node)
        node = self.nodes.get(original_node)
        for action, _, arguments in self.rewriter.changes_of(node) if node else ():
            if action is Action.REPLACE_ENTRY and isinstance(node, ast.Dict):
                arguments = (node.values.index(arguments[0]), arguments[1])
            if action is Action.REDIRECT and isinstance(node, ast.Call):
                self.aligned += moved.aligned_in(
                    node, updated_node, layout.margin_of(_line_of(node))
                )
            updated_node = _CHANGES[action](updated_node, self._part, *arguments)
        if node:
            self.done[node] = updated_node
        return updated_node

    def _part(self, placeholder: str) -> cst.BaseExpression:
        node = self.rewriter.parts[int(placeholder.removeprefix(PART))]
        return cast("cst.BaseExpression", self.done[node])

    def _split_line(self, original: cst.SimpleStatementLine, line: cst.SimpleStatementLine) -> Any:
        groups: list[list[cst.BaseSmallStatement]] = [[]]
        for old, new in zip(original.body, line.body, strict=True):
            groups += [[]] * len(self.rewriter.given(self.nodes.get(old), Action.SPLIT)[:1])
            groups[-1].append(new)
        if len(groups) == 1:
            return line
        ends = ([*g[:-1], g[-1].with_changes(semicolon=cst.MaybeSentinel.DEFAULT)] for g in groups)
        lines = [cst.SimpleStatementLine(each) for each in ends]
        lines[0] = lines[0].with_changes(leading_lines=line.leading_lines)
        lines[-1] = lines[-1].with_changes(trailing_whitespace=line.trailing_whitespace)
        return cst.FlattenSentinel(lines)

    def _block(self, original: cst.IndentedBlock, block: cst.IndentedBlock) -> cst.IndentedBlock:
        statements = [self.nodes.get(each) for each in original.body]
        if len(block.body) != len(statements) or not set(statements) - {None, self.top}:
            return block
        lines: list[Line] = []
        for statement, new in zip(statements, block.body, strict=True):
            own = flattened([new])
            if isinstance(statement, ast.stmt):
                own = self.rewriter.laid_out(statement, own, self.rewriter.setting_of(statement))
            lines += own
        body, footer = attached(lines)
        return block.with_changes(body=body, footer=[*footer, *block.footer])
