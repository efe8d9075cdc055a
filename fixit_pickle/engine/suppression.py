"""`# fixit-pickle: ignore` comments: the findings that they hide, the lines that they protect."""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ..analysis.project import Project
from ..analysis.syntax.layout import without_strings_and_comments
from ..analysis.syntax.nodes import end, start
from ..analysis.syntax.scopes import Module, module_of
from ..editing.editor import FileEditor
from ..errors import Refusal, suggestion
from ..source.decoding import split_lines
from ..source.file import SourceFile
from .diagnostic import Place, place_at
from .registry import rule_named

_MARK = re.compile(r"fixit[-_]pickle\s*:")
_DIRECTIVE = re.compile(r"#\s*fixit[-_]pickle\s*:\s*(?P<verb>[\w-]+)(?P<rest>[^#]*)")
_RULE_LIST = re.compile(r"\s*\[(?P<names>[^\]]*)\]")
_VERBS = ("ignore", "ignore-file")
# Misspellings and other tools' words. A comment that begins with any other word is prose.
_MEANT_AS_VERB = re.compile(
    r"(ig[nor]|ingo).*|.*ignore.*|(noqa|disable|skip|off)([-_].*)?", re.IGNORECASE
)


class _Comment(NamedTuple):
    place: Place
    # Empty for every rule.
    rules: frozenset[str]
    # None for the whole file.
    lines: range | None


_READ: WeakKeyDictionary[SourceFile, list[_Comment]] = WeakKeyDictionary()


class Suppressions:
    """The comments that concern one rule in one snapshot."""

    def __init__(self, rule: str, project: Project) -> None:
        self._comments: dict[Module, list[_Comment]] = {}
        for module in project.modules.values():
            if module.finds(_MARK) and not module.source.read_only:
                if module.source not in _READ:
                    _READ[module.source] = list(_read_comments(module.source))
                if ours := [c for c in _READ[module.source] if not c.rules or rule in c.rules]:
                    self._comments[module] = ours

    def __bool__(self) -> bool:
        return bool(self._comments)

    def hiding(self, node: ast.AST) -> Place | None:
        """The comment that hides a finding at this node."""
        first = start(node)[0]
        # A comment in the body of a def or a loop says nothing about its header.
        last = end(node)[0] if isinstance(node, ast.expr) else first
        for comment in self._comments.get(module_of(node), ()):
            lines = comment.lines
            if lines is None or (lines.start <= last and first < lines.stop):
                return comment.place
        return None

    def forbidding(self, file: FileEditor) -> Place | None:
        """The comment whose lines these edits would change."""
        if file.module not in self._comments:
            return None
        old, new = file.module.source.text, file.result()
        for comment in self._comments[file.module]:
            if comment.lines is None:
                if new != old:
                    return comment.place
                continue
            covered = _framed("".join(file.module.source.lines[line - 1] for line in comment.lines))
            if _framed(new).count(covered) < _framed(old).count(covered):
                return comment.place
        return None


def _framed(text: str) -> str:
    """Each line between marks of its own, so that a search matches whole lines only."""
    return "".join("\0" + line.rstrip("\r\n") + "\n" for line in split_lines(text))


def _read_comments(source: SourceFile) -> Iterator[_Comment]:
    masked = without_strings_and_comments(source.text)
    code = [masked[begin:stop] for begin, stop in pairwise(source.line_starts)]
    for number, line in enumerate(source.lines, 1):
        column = code[number - 1].find("#")
        for match in _DIRECTIVE.finditer(line, column) if column >= 0 else ():
            verb, place = match["verb"], place_at(source, number, match.start())
            if verb in _VERBS:
                lines = _covered_lines(source, code, number) if verb == "ignore" else None
                yield _Comment(place, _rules_in(match["rest"], place), lines)
            elif _MEANT_AS_VERB.fullmatch(verb):
                raise Refusal(f"{place}: unknown directive {verb!r}; {suggestion(verb, _VERBS)}")


def _rules_in(rest: str, place: Place) -> frozenset[str]:
    """A mistake here stops the run: going on could rewrite what the comment was to protect."""
    listed = _RULE_LIST.match(rest)
    if not listed and not rest.startswith(("=", "(")) and not rest.lstrip().startswith("["):
        return frozenset()
    names = listed["names"].replace(",", " ").split() if listed else []
    if not names:
        raise Refusal(
            f"{place}: name the rules in brackets, as in `ignore[main-guard, state-dict]`"
        )
    return frozenset(rule_named(name, place).name for name in names)


def _covered_lines(source: SourceFile, code: list[str], comment: int) -> range:
    """The comment's own line of code, or else the next; at either end of a statement, all of it."""
    lines = (n for n in range(comment, len(code) + 1) if code[n - 1].partition("#")[0].strip())
    line = next(lines, None)
    if not line or (source.cells and source.cells[line - 1][0] != source.cells[comment - 1][0]):
        return range(comment, comment + 1)
    first, last = next(each for each in _statements(code) if line <= each[1])
    if line in (first, last):
        return range(min(first, comment), last + 1)
    # Inside brackets, it is for the item that begins or ends on this line.
    items = [
        (node.lineno, end(node)[0])
        for node in ast.walk(source.tree)
        if isinstance(node, ast.expr) and first < node.lineno and end(node)[0] < last
        if line in (node.lineno, end(node)[0])
    ]
    edges = [comment, line, *(edge for item in items for edge in item)]
    return range(min(edges), max(edges) + 1)


def _statements(code: list[str]) -> Iterator[tuple[int, int]]:
    """The first and last line of each simple statement, and each header with its decorators."""
    first, depth, is_decorator, begins = 1, 0, False, True
    for number, text in enumerate(code, 1):
        if begins and text.partition("#")[0].strip():
            is_decorator = text.lstrip().startswith("@")
        depth += sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))
        # A line that ends inside a string has lost its newline to the mask.
        begins = depth <= 0 and text.endswith(("\n", "\r")) and not text.rstrip().endswith("\\")
        if (begins and not is_decorator) or number == len(code):
            yield first, number
            first = number + 1
