"""The one vocabulary of edits. They are recorded on `ast` nodes, and carried out with libcst."""

from __future__ import annotations

import ast
import copy
import json
import keyword
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count
from typing import TYPE_CHECKING

from ..analysis.syntax.layout import first_line, stands_alone, trailing_comment
from ..analysis.syntax.nodes import ancestors, top_statement
from ..analysis.syntax.scopes import BUILTINS, Module, module_of, scope_of
from ..source.file import SourceFile
from ..source.notebook import NEW_CELL
from .edits import PART, Action, Edit, Overlap, Unsafe
from .imports import existing_spelling, is_imported_above, only_imports
from .snippets import Snippet
from .style import Style

if TYPE_CHECKING:
    from .rewriter import Rewriter

_DISCARDING = (Action.REPLACE, Action.INSTEAD, Action.REMOVE)
_AROUND = (Action.WRAP, Action.BEFORE, Action.AFTER, Action.SPACE)
# Whether other code lets a module import a name: from a source, or as a module if that is empty.
MayImport = Callable[[Module, str, str], bool]


class FileEditor:
    """Code is given unindented, with `\\n`; it takes the indent and line ends of its place."""

    def __init__(self, module: Module, may_import: MayImport = lambda *_: True) -> None:
        self.module, self._may_import = module, may_import
        # Where its code comes from: for a new file, another one.
        self.origin = module
        self.style = Style(module.source)
        self._edits: list[Edit] = []
        self._parts: list[ast.expr] = []
        self._changed: set[ast.AST] = set()
        self._discarded: set[ast.AST] = set()
        self._imports: dict[str, ast.stmt] = {}
        self._definitions: dict[str, ast.stmt] = {}
        self._helpers: dict[str, str] = {}
        self._new_names: set[str] = set()
        self._done: set[object] = set()
        # Code that has gone to another file or cell, with its comments.
        self.exported: list[str] = []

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

    def text(self, node: ast.AST) -> str:
        """The node as the file has it."""
        return self.module.source.text_of(node)

    def part(self, node: ast.expr) -> str:
        """Stands for a node, with its edits, in the code that replaces one around it."""
        self._parts.append(node)
        return f"{PART}{len(self._parts) - 1}"

    def _record(self, action: Action, node: ast.AST, *arguments: object) -> None:
        if action.is_of_lines and action not in (Action.SPLIT, Action.GUARD, Action.GUARDED):
            assert isinstance(node, ast.stmt)
            if not stands_alone(node):
                raise Unsafe(f"give the statement on line {node.lineno} a line of its own")
        for each in (*[node] * (action not in _AROUND), *ancestors(node)):
            if each in self._parts:
                break
            if each in self._discarded:
                raise Overlap
        if action in _DISCARDING:
            if any(each in self._changed for each in self._inside(node)):
                raise Overlap
            self._discarded.add(node)
        self._changed.add(node)
        self._edits.append(Edit(action, node, arguments))

    def _inside(self, node: ast.AST) -> Iterator[ast.AST]:
        for child in (each for each in ast.iter_child_nodes(node) if each not in self._parts):
            yield from (child, *self._inside(child))

    def replace(self, node: ast.AST, code: str) -> None:
        """An expression, a keyword argument or a simple statement, with one of its kind."""
        self._record(Action.REPLACE, node, code)

    def wrap(self, node: ast.AST, before: str, after: str) -> None:
        """Other fixes may still edit the inside. Of two wraps, the first is the outer."""
        self._record(Action.WRAP, node, f"{before}{PART}{after}")

    def rename(self, node: ast.AST, name: str) -> None:
        """A variable, the last name of an attribute, or a def or class."""
        self._record(Action.RENAME, node, name)

    def add_argument(self, call: ast.Call, code: str) -> None:
        self._record(Action.ADD_ARGUMENT, call, code)

    def redirect(self, node: ast.Call | ast.Subscript, call: str) -> None:
        """Give its arguments, or its index, to another call, after those that `call` spells."""
        self._record(Action.REDIRECT, node, call)

    def replace_entry(self, value: ast.expr, code: str) -> None:
        """The entry of a dict display that has this value becomes `**code`."""
        self._record(Action.REPLACE_ENTRY, next(ancestors(value)), value, code)

    def make_list(self, generator: ast.GeneratorExp) -> None:
        self._record(Action.LIST, generator)

    def decorate(self, definition: ast.stmt, code: str) -> None:
        self._record(Action.DECORATE, definition, code)

    def add_parameters(
        self, function: ast.AST, names: Sequence[str], at: int = 0, required: Collection[str] = ()
    ) -> None:
        """The parameters in `required` lose their defaults, and become keyword-only."""
        self._record(Action.PARAMETERS, function, names, at, required)

    def replace_statement(self, statement: ast.stmt, code: str) -> None:
        """A trailing comment stays, after the last line of `code`."""
        if "\n" in code or stands_alone(statement):
            self._record(Action.INSTEAD, statement, code.rstrip() + trailing_comment(statement))
        else:
            self._record(Action.REPLACE, statement, code)

    def insert_before(self, statement: ast.stmt, code: str) -> None:
        self._record(Action.BEFORE, statement, code)

    def insert_after(self, statement: ast.stmt, code: str) -> None:
        self._record(Action.AFTER, statement, code)

    def remove(self, statement: ast.stmt, with_comments: bool = False) -> None:
        """The caller sees to its trailing comment, and to a block that would be left empty."""
        self._record(Action.REMOVE, statement, with_comments)

    def move(self, statement: ast.stmt, before: ast.stmt, blank_lines: int = 0) -> None:
        self.insert_before(before, FileEditor(self.module).code_of(statement) + "\n" * blank_lines)
        self.remove(statement, with_comments=True)

    def space(self, statement: ast.stmt, blank_lines: int) -> None:
        """At least so many above it, and above what is inserted before it."""
        self._record(Action.SPACE, statement, blank_lines)

    def split_line(self, statement: ast.stmt) -> None:
        """Start a line with a statement that follows a semicolon."""
        self._record(Action.SPLIT, statement)

    def guard(
        self, run: Sequence[ast.stmt], earlier: Sequence[Sequence[ast.stmt]] = (), test: str = ""
    ) -> None:
        """Put neighbours under a main guard; one among them that is a guard already is joined.

        The `earlier` runs move down to the top of it. A `test` takes the place of the usual one.
        """
        self._record(Action.GUARD, run[0], run, earlier, test)
        for statement in (*run[1:], *(each for moved in earlier for each in moved)):
            self._record(Action.GUARDED, statement)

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

    def snippet(
        self, snippet: Snippet, before: ast.AST, features: Collection[str] = (), **spelt: str
    ) -> str:
        """Likewise, with the imports and other snippets that it uses, unless they are `spelt`."""

        def spell(name: str) -> str:
            if name.startswith("_"):
                return self.snippet(snippet._replace(name=name), before, features, **spelt)
            return spelt.get(name) or self.import_module(name, before, for_helper=True)

        return self.helper(snippet.name, snippet.code(features, spell), before)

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
        package, _, last = name.rpartition(".")
        if package:
            # `a.b.c` can't be spelled while `a.b` is being imported: `a` has no `b` until then.
            alias = self.shared_name(name, f"_{last}")
            self.add_import(f"from {package} import {last} as {alias}", at)
            return alias
        owner = self.module.scope.owner_of(name) if for_helper else scope_of(at).owner_of(name)
        if owner and owner.outer and is_imported_above(owner, name, at):
            return name
        is_new = not owner and self._may_import(self.module, name, "")
        if is_new or (owner is self.module.scope and only_imports(self.module, name)):
            self.add_import(f"import {name}", at)
            return name
        alias = self.shared_name(name, f"_{name}")
        self.add_import(f"import {name} as {alias}", at)
        return alias

    def import_name(self, module: str, name: str, at: ast.AST, for_helper: bool = False) -> str:
        """Likewise for `from module import name`."""
        dotted, code = f"{module}.{name}", f"from {module} import {name}"
        if spelling := existing_spelling(self.module, dotted, at, None if for_helper else at):
            return spelling
        is_free = self.is_free(name) and self._may_import(self.module, name, module)
        if code not in self._imports and not is_free:
            return f"{self.import_module(module, at, for_helper)}.{name}"
        self._new_names.add(name)
        self.add_import(code, at)
        return name

    def add_import(self, code: str, at: ast.AST) -> None:
        statement = top_statement(at)
        self._imports[code] = min(self._imports.get(code, statement), statement, key=first_line)

    def add_cell(self, before: ast.stmt, source: str) -> None:
        """In a notebook, above the cell that holds a statement."""
        self.insert_before(before, NEW_CELL + json.dumps(source))

    def code_of(self, statement: ast.stmt) -> str:
        """With its comments and edits, and unindented. Edit a copy in a FileEditor of its own."""
        return self._rewriter([]).code_of(statement)

    def factory_of(self, statement: ast.stmt, call: str, first: Sequence[str]) -> str:
        """Likewise a definition, inside a new function `call` that returns it."""
        return self._rewriter([]).factory_of(statement, call, first)

    def function_of(self, node: ast.Lambda, name: str, first: Sequence[str], comment: str) -> str:
        """Likewise a lambda as a def, with the statements `first` and a comment on its header."""
        return self._rewriter([]).function_of(node, name, first, comment)

    def result(self) -> str:
        added = [Edit(Action.IMPORT, at, (code,)) for code, at in self._imports.items()]
        added += (Edit(Action.DEFINE, at, (code,)) for code, at in self._definitions.items())
        return self._rewriter(added).text()

    def _rewriter(self, added: list[Edit]) -> Rewriter:
        # libcst takes longer to import than a small `check` runs.
        from .rewriter import Rewriter

        return Rewriter(self.module, self.style, [*added, *self._edits], self._parts)


class _NewFile(FileEditor):
    def __init__(self, path: str, text: str, like: Module) -> None:
        super().__init__(Module(SourceFile.decode(path, b"")))
        self.origin = like
        self._text = text

    def result(self) -> str:
        return self._text


class Editor:
    """What a fix writes to. Nothing reaches the disk from here."""

    def __init__(self, may_import: MayImport = lambda *_: True) -> None:
        self._may_import = may_import
        self._files: dict[str, FileEditor] = {}
        self._before: dict[str, FileEditor | None] = {}

    def file(self, place: ast.AST | Module) -> FileEditor:
        module = place if isinstance(place, Module) else module_of(place)
        if module.source.respelt:
            raise Unsafe(f"{module.path} does not parse until `async-keyword` has rewritten it")
        current = self._files.get(module.path)
        if module.path not in self._before:
            self._before[module.path] = current
            current = current.copy() if current else FileEditor(module, self._may_import)
            self._files[module.path] = current
        assert current
        return current

    def add_file(self, path: str, code: str, like: ast.AST) -> None:
        """Add a module, once, with the line ends of the file that holds `like`."""
        newline = Style(module_of(like).source).newline_at(1)
        if path not in self._files:
            self._before[path] = None
            self._files[path] = _NewFile(path, code.replace("\n", newline), module_of(like))
        elif self._files[path].result().replace("\r", "").split() != code.split():
            raise Overlap
        self._before.setdefault(path, self._files[path])

    def write_as_read(self, module: Module) -> None:
        """For a file whose text was mended so that it could be read."""
        self._before[module.path] = None
        self._files[module.path] = FileEditor(module)

    def touched(self) -> Iterator[FileEditor]:
        """The files that the current fix has asked for."""
        return (self._files[path] for path in self._before)

    def added(self) -> list[FileEditor]:
        return [file for file in self.touched() if isinstance(file, _NewFile)]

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
