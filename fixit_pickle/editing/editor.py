"""Collects edits to the files of one snapshot, and turns them into new text."""

from __future__ import annotations

import ast
import copy
import keyword
import re
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from ..analysis.syntax.nodes import block_of, parent, top_statement
from ..analysis.syntax.scopes import BUILTINS, Module, Scope, module_of, scope_of
from ..source.file import SourceFile
from .imports import existing_spelling, place_for
from .style import Style
from .text import (
    NEWLINE,
    Unsafe,
    comments,
    first_line,
    first_line_with_comments,
    indent_of,
    last_line,
    reindent,
    span,
    stands_alone,
)

_IMPORT, _DEFINITION, _CLOSING, _OTHER = range(4)


class Overlap(Exception):
    """Another fix has edited this text. This one waits for the next round."""


class Edit(NamedTuple):
    start: int
    end: int
    # Orders the insertions at one offset.
    rank: int
    text: str


class FileEditor:
    """Code is given unindented, with `\\n`; it takes the indent and line ends of its place."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.source = module.source
        self.style = Style(module.source)
        self.edits: list[Edit] = []
        self._imports: dict[str, ast.stmt] = {}
        self._definitions: dict[str, ast.stmt] = {}
        self._helpers: dict[str, str] = {}
        self._new_names: set[str] = set()
        self._done: set[object] = set()

    def copy(self) -> FileEditor:
        twin = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, list | dict | set):
                setattr(twin, name, value.copy())
        return twin

    def first_time(self, key: object) -> bool:
        """For an edit that several fixes need, and that must be made once."""
        is_new = key not in self._done
        self._done.add(key)
        return is_new

    def span(self, node: ast.AST) -> tuple[int, int]:
        return span(self.source, node)

    def text(self, node: ast.AST) -> str:
        start, end = self.span(node)
        return self.source.text[start:end]

    def indent(self, statement: ast.stmt) -> str:
        return indent_of(self.source.lines[first_line(statement) - 1])

    def line_start(self, line: int) -> int:
        return self.source.line_starts[min(line - 1, len(self.source.lines))]

    def trailing_comment(self, statement: ast.stmt) -> str:
        """What follows the statement on its last line, with the spaces before the `#`."""
        rest = self.source.text[self.span(statement)[1] : self.line_start(last_line(statement) + 1)]
        return rest.rstrip() if comments(rest) else ""

    def splice(self, start: int, end: int, text: str, rank: int = _OTHER) -> None:
        for other in self.edits:
            if other.start < end and start < other.end:
                raise Overlap
        if start == len(self.source.text) and not NEWLINE.match(self.source.text[-1:] or "\n"):
            # The file has no final newline, and keeps that form.
            text = "\n" + text[:-1] if text.endswith("\n") else text
        self.edits.append(Edit(start, end, rank, NEWLINE.sub(self.style.newline_at(start), text)))

    def replace(self, node: ast.AST, code: str) -> None:
        """Verbatim: later lines of `code` are not indented."""
        self.splice(*self.span(node), code)

    def wrap(self, node: ast.AST, before: str, after: str) -> None:
        """Other fixes may still edit the inside."""
        start, end = self.span(node)
        self.splice(start, start, before)
        self.splice(end, end, after, _CLOSING)

    def replace_statement(self, statement: ast.stmt, code: str) -> None:
        """A trailing comment stays, after the last line of `code`."""
        if "\n" in code:
            self._require_own_lines(statement)
        self.replace(statement, reindent(code, "", self.indent(statement), keep_first=True))

    def insert_before(self, statement: ast.stmt, code: str) -> None:
        self._require_own_lines(statement)
        offset = self.line_start(self.first_line_with_comments(statement))
        self.splice(offset, offset, reindent(code, "", self.indent(statement)) + "\n")

    def insert_after(self, statement: ast.stmt, code: str) -> None:
        self._require_own_lines(statement)
        offset = self.line_start(last_line(statement) + 1)
        self.splice(offset, offset, reindent(code, "", self.indent(statement)) + "\n", _CLOSING)

    def remove(self, statement: ast.stmt) -> None:
        """Whole lines: the caller takes care of comments, and of a block left empty."""
        self._require_own_lines(statement)
        start, end = first_line(statement), last_line(statement) + 1
        self.splice(self.line_start(start), self.line_start(end), "")

    def first_line_with_comments(self, statement: ast.stmt) -> int:
        block = block_of(statement)
        index = block.index(statement)
        floor = last_line(block[index - 1]) if index else 0
        return first_line_with_comments(self.source, statement, floor)

    def _require_own_lines(self, statement: ast.stmt) -> None:
        if not stands_alone(self.source, statement):
            raise Unsafe(f"give the statement on line {statement.lineno} a line of its own")

    def define(self, code: str, before: ast.AST) -> None:
        """Add a module-level definition above the top-level statement that holds `before`."""
        statement = top_statement(before)
        earlier = self._definitions.get(code, statement)
        self._definitions[code] = min(earlier, statement, key=first_line)

    def helper(self, name: str, template: str, before: ast.AST) -> str:
        """Define one of our own functions or classes, once per file. Returns its name there."""
        if name not in self._helpers:
            if self._already_defines(name, template):
                return name
            self._helpers[name] = self.free_name(name)
        chosen = self._helpers[name]
        self.define(self.style.adapt(re.sub(rf"\b{name}\b", chosen, template)), before)
        return chosen

    def _already_defines(self, name: str, template: str) -> bool:
        wanted = ast.dump(ast.parse(template).body[0])
        return any(ast.dump(b) == wanted for b in self.module.scope.bindings.get(name, ()))

    def is_free(self, name: str) -> bool:
        """Whether a new variable of this name can clash with nothing in the file."""
        if name in self._new_names or name in BUILTINS or keyword.iskeyword(name):
            return False
        index = self.module.index
        return not self.module.mentions(name) or not (
            name in index.names or any(name in scope.bindings for scope in index.scopes)
        )

    def free_name(self, *preferred: str) -> str:
        numbered = (f"{preferred[-1]}_{number}" for number in count(2))
        name = next(filter(self.is_free, preferred), None) or next(filter(self.is_free, numbered))
        self._new_names.add(name)
        return name

    def shared_name(self, key: str, *preferred: str) -> str:
        """A free name, and the same one each time that `key` is given."""
        if key not in self._helpers:
            self._helpers[key] = self.free_name(*preferred)
        return self._helpers[key]

    def import_module(self, name: str, at: ast.AST, for_helper: bool = False) -> str:
        """Make a module usable at a node, and return its spelling.

        With `for_helper`, the code that uses it is a new definition above that node.
        """
        if spelling := existing_spelling(self.module, name, at, None if for_helper else at):
            return spelling
        top = name.partition(".")[0]
        owner = self.module.scope.owner_of(top) if for_helper else scope_of(at).owner_of(top)
        if owner and owner.outer and name == top and _is_imported_above(owner, name, at):
            return name
        if not owner or (owner is self.module.scope and self._only_imports(top)):
            self.add_import(f"import {name}", at)
            return name
        if name not in self._helpers:
            self._helpers[name] = self.free_name("_" + name.replace(".", "_"))
        self.add_import(f"import {name} as {self._helpers[name]}", at)
        return self._helpers[name]

    def import_name(self, module: str, name: str, at: ast.AST, for_helper: bool = False) -> str:
        """Likewise for `from module import name`."""
        dotted, code = f"{module}.{name}", f"from {module} import {name}"
        if spelling := existing_spelling(self.module, dotted, at, None if for_helper else at):
            return spelling
        if code not in self._imports and not self.is_free(name):
            return f"{self.import_module(module, at, for_helper)}.{name}"
        self._new_names.add(name)
        self.add_import(code, at)
        return name

    def _only_imports(self, name: str) -> bool:
        return all(
            isinstance(b, ast.alias) and not b.asname and isinstance(parent(b), ast.Import)
            for b in self.module.scope.bindings[name]
        )

    def add_import(self, code: str, at: ast.AST) -> None:
        statement = top_statement(at)
        self._imports[code] = min(self._imports.get(code, statement), statement, key=first_line)

    def result(self) -> str:
        final = self.copy()
        import_lines = final._write_imports()
        final._write_definitions(import_lines)
        parts, position = [], 0
        for edit in sorted(final.edits, key=lambda e: (e.start, e.end, e.rank)):
            parts += [self.source.text[position : edit.start], edit.text]
            position = edit.end
        return "".join([*parts, self.source.text[position:]])

    def _write_imports(self) -> set[int]:
        """Returns the lines above which they went."""
        groups: dict[tuple[int, bool], list[str]] = {}
        for code in sorted(self._imports, key=lambda code: (code.startswith("from"), code)):
            groups.setdefault(place_for(self.source, code, self._imports[code]), []).append(code)
        for (line, is_new_group), codes in sorted(groups.items()):
            following = "".join(self.source.lines[line - 1 : line])
            gap = "\n" * (2 if following.startswith(("def ", "class ", "@")) else 1)
            if any(line == self.first_line_with_comments(s) for s in self._definitions.values()):
                gap = ""
            offset = self.line_start(line)
            text = re.sub(r"(?m)^(from \S+ import )(\w+)\n\1", r"\1\2, ", "\n".join(codes))
            self.splice(offset, offset, text + "\n" + gap * is_new_group, _IMPORT)
        return {line for line, _ in groups}

    def _write_definitions(self, import_lines: set[int]) -> None:
        groups: dict[ast.stmt, list[str]] = {}
        for code, statement in self._definitions.items():
            groups.setdefault(statement, []).append(code.rstrip("\n"))
        for statement, codes in groups.items():
            if self.source.text[
                self.line_start(statement.lineno) : self.span(statement)[0]
            ].strip():
                raise Unsafe(f"give the statement on line {statement.lineno} a line of its own")
            line = self.first_line_with_comments(statement)
            missing = 2 if line in import_lines else self.missing_blank_lines(line)
            offset = self.line_start(line)
            text = "\n" * missing + "\n\n\n".join(codes) + "\n\n\n"
            self.splice(offset, offset, text, _DEFINITION)

    def missing_blank_lines(self, line: int) -> int:
        """How many to add above a line, for a definition that starts there."""
        above = self.source.lines[max(line - 3, 0) : line - 1]
        blank = next((n for n, text in enumerate(reversed(above)) if text.strip()), 2)
        return 2 - blank


def _is_imported_above(function: Scope, name: str, at: ast.AST) -> bool:
    """Whether the function's own `name` comes from a plain `import name` that has surely run."""
    return all(
        isinstance(binding, ast.alias)
        and isinstance(parent(binding), ast.Import)
        and binding.name == name
        and parent(parent(binding)) is function.node
        and binding.lineno < getattr(at, "lineno", 0)
        for binding in function.bindings[name]
    )


class Editor:
    """What a fix writes to. Nothing reaches the disk from here."""

    def __init__(self) -> None:
        self._files: dict[str, FileEditor] = {}
        self._before: dict[str, FileEditor | None] = {}

    def file(self, place: ast.AST | Module) -> FileEditor:
        module = place if isinstance(place, Module) else module_of(place)
        if module.source.is_notebook:
            raise Unsafe(f"notebooks are not rewritten; make the change by hand in {module.path}")
        if not module.path.endswith(".py"):
            raise Unsafe(f"only .py files are rewritten; name it {module.path}.py for one run")
        current = self._files.get(module.path)
        if module.path not in self._before:
            self._before[module.path] = current
            current = self._files[module.path] = current.copy() if current else FileEditor(module)
        assert current
        return current

    def add_file(self, path: str, code: str, like: ast.AST) -> None:
        """Add a module, once, with the line ends of the file that holds `like`."""
        if path not in self._files:
            self._before[path] = None
            self._files[path] = file = FileEditor(Module(SourceFile.decode(path, b"")))
            newline = Style(module_of(like).source).newline_at(0)
            file.edits.append(Edit(0, 0, _OTHER, NEWLINE.sub(newline, code)))
        self._before.setdefault(path, self._files[path])

    def touched(self) -> Iterator[FileEditor]:
        """The files that the current fix has asked for."""
        return (self._files[path] for path in self._before)

    def keep(self) -> None:
        self._before = {}

    def roll_back(self) -> None:
        for path, earlier in self._before.items():
            if earlier:
                self._files[path] = earlier
            else:
                del self._files[path]
        self._before = {}

    def files(self) -> list[FileEditor]:
        return list(self._files.values())
