"""The text of a hoisted definition."""

import ast
from collections.abc import Iterator, Mapping

from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    ancestors,
    contains,
    is_docstring,
    parent,
)
from fixit_pickle.analysis.syntax.scopes import Scope, owner_of
from fixit_pickle.editing.concrete import without_defaults
from fixit_pickle.editing.editor import FileEditor
from fixit_pickle.editing.text import (
    Unsafe,
    comments,
    first_line,
    indent_of,
    last_line,
    reindent,
    without_strings_and_comments,
)
from fixit_pickle.source.decoding import split_lines

from .class_captures import attribute_for, inherits_initializer, initializer, receiver_at
from .hoist import Hoist

_Swap = tuple[int, int, str]


class Definition:
    """A definition's text, with variables renamed and private names mangled."""

    def __init__(self, file: FileEditor, hoist: Hoist, renames: Mapping[str, str]) -> None:
        self.file = file
        self.hoist = hoist
        self.leading = [renames.get(name, name) for name in hoist.captures] + [*hoist.attributes]
        self._swaps = _swaps(file, hoist.scope, renames)
        if hoist.scope.is_class:
            self._swaps += _capture_swaps(file, hoist)
        for name, reads in hoist.attributes.items():
            self._swaps += [(*name_span(file, read, ast.unparse(read)), name) for read in reads]
        self._swaps += _docstring_swaps(file, hoist.scope)
        self._swaps.sort()

    def prepend(self, method: Scope, statement: str) -> None:
        """Add a line at the top of a method of the class."""
        self._swaps = sorted([*self._swaps, _opening_lines(self.file, method.node, [statement])])

    def slice(self, start: int, end: int) -> str:
        text, parts = self.file.source.text, []
        for low, high, new in self._swaps:
            if start <= low and high <= end and low < end:
                parts += [text[start:low], new]
                start = high
        return "".join([*parts, text[start:end]])

    def code(self, name: str, preamble: list[str]) -> str:
        """`preamble` is the statements to add at the top of a function's body."""
        node = self.hoist.scope.node
        if isinstance(node, ast.Lambda):
            return self.of_lambda(node, name, preamble)
        assert isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        return self._of_statement(node, name, preamble)

    def _parameters(self, text: str) -> str:
        if self.hoist.pinned:
            text = without_defaults(text, {p.arg for p in self.hoist.pinned}, keyword_only=True)
        if not self.leading:
            return text
        lines = split_lines(text)
        if len(lines) > 1 and not lines[0].strip():
            return "".join(f"\n{indent_of(lines[1])}{name}," for name in self.leading) + text
        return ", ".join([*self.leading, text] if text.strip() else self.leading)

    def of_lambda(self, node: ast.Lambda, name: str, preamble: list[str], comment: str = "") -> str:
        file, (start, end) = self.file, self.file.span(node)
        mask = without_strings_and_comments(file.source.text[start:end])
        colon = start + mask.rindex(":", 0, file.span(node.body)[0] - start)
        parameters = self._parameters(self.slice(start + len("lambda"), colon).strip())
        body, indent = self.slice(colon + 1, end), file.style.indent
        opening = colon + 1 + len(body) - len(body.lstrip(" \t\r\n\\"))
        lines = [*preamble, f"return {self._returned(self.slice(opening, end), opening)}"]
        return f"def {name}({parameters}):{comment}\n" + "\n".join(indent + line for line in lines)

    def _returned(self, body: str, offset: int) -> str:
        """Keep continuation lines aligned with the bracket that they follow."""
        lines, indent = split_lines(body), self.file.style.indent
        if len(lines) == 1:
            return body
        try:
            ast.parse(f"_ = {body}")
            opening = closing = ""
        except SyntaxError:
            opening, closing = "(", ")"
        text = self.file.source.text
        before = text[max(text.rfind("\n", 0, offset), text.rfind("\r", 0, offset)) + 1 : offset]
        aligned = " " * len(before)
        if all(line.startswith(aligned) for line in lines[1:] if line.strip()):
            old, new = aligned, indent + " " * len(f"return {opening}")
        else:
            old, new = indent_of(before), indent
        return reindent(opening + body + closing, old, new, keep_first=True)

    def _of_statement(
        self,
        node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef,
        name: str,
        preamble: list[str],
    ) -> str:
        file = self.file
        top, keyword = file.line_start(first_line(node)), file.span(node)[0]
        end = file.line_start(last_line_with_comments(file, node) + 1)
        mask = without_strings_and_comments(file.source.text[keyword : file.span(node.body[0])[0]])
        word = "class" if isinstance(node, ast.ClassDef) else "def"
        named = mask.index(node.name, mask.index(word) + len(word))
        position = keyword + named + len(node.name)
        parts = [self.slice(top, keyword + named), name]
        if not isinstance(node, ast.ClassDef):
            opening = mask.index("(", named)
            closing = _matching_bracket(mask, opening)
            parameters = self.slice(keyword + opening + 1, keyword + closing)
            parts += [self.slice(position, keyword + opening + 1), self._parameters(parameters)]
            position = keyword + closing
        if preamble:
            offset, _, text = _opening_lines(file, node, preamble)
            parts += [self.slice(position, offset), text]
            position = offset
        return reindent(
            "".join([*parts, self.slice(position, end)]), file.indent(node), ""
        ).rstrip()


def _opening_lines(file: FileEditor, definition: ast.AST, lines: list[str]) -> _Swap:
    assert isinstance(definition, DEFINITIONS)
    body = definition.body
    first = body[1] if is_docstring(body[0]) and body[1:] else body[0]
    before = file.source.text[file.line_start(first.lineno) : file.span(first)[0]]
    if before.strip():
        raise Unsafe(f"give the body of `{definition.name}` a line of its own")
    offset = file.line_start(file.first_line_with_comments(first))
    text = "".join(f"{file.indent(first)}{line}\n" for line in lines)
    return offset, offset, text


def _docstring_swaps(file: FileEditor, scope: Scope) -> Iterator[_Swap]:
    """Other strings keep their indent, but a docstring moves left with its code."""
    if not isinstance(scope.node, DEFINITIONS) or file.module.mentions("__doc__"):
        return
    margin = file.indent(scope.node)
    for node in ast.walk(scope.node):
        if isinstance(node, DEFINITIONS) and is_docstring(text := node.body[0]):
            if file.text(text).endswith(('"""', "'''")):
                for line in range(text.lineno + 1, last_line(text) + 1):
                    if file.source.lines[line - 1].startswith(margin):
                        yield file.line_start(line), file.line_start(line) + len(margin), ""


def _capture_swaps(file: FileEditor, hoist: Hoist) -> Iterator[_Swap]:
    """Hand a class's captures to its __init__, and have its methods read them from `self`."""
    cls, names = hoist.scope, hoist.captures
    if not names:
        return
    init = initializer(cls)
    receiver = init.receiver_parameter if init else None
    holder = receiver.arg if receiver else "self"
    if holder in names:
        raise Unsafe(f"it captures `{holder}`; pass that to its __init__ under another name")
    kept: set[str] = set()
    for read in cls.free_reads():
        if read.id in names and not (init and contains(init.node, read)):
            kept.add(read.id)
            attribute = f"{receiver_at(cls, read)}.{attribute_for(read.id)}"
            yield (*name_span(file, read, read.id), attribute)
    stores = [f"{holder}.{attribute_for(name)} = {name}" for name in names if name in kept]
    if init and receiver:
        offset = file.span(receiver)[1]
        yield offset, offset, ", " + ", ".join(names)
        yield _opening_lines(file, init.node, stores)
        return
    method = next(m.node for m in cls.children if isinstance(m.node, ast.FunctionDef))
    assert isinstance(method, ast.FunctionDef)
    indent, offset = file.indent(method), file.line_start(file.first_line_with_comments(method))
    if inherits_initializer(cls):
        names = [*names, "*args", "**kwargs"]
        stores.append("super().__init__(*args, **kwargs)")
    lines = [f"def __init__(self, {', '.join(names)}):", *(file.style.indent + s for s in stores)]
    yield offset, offset, "".join(f"{indent}{line}\n" for line in lines) + "\n"


def last_line_with_comments(file: FileEditor, definition: ast.stmt) -> int:
    """Comments that end its body belong to it."""
    lines, depth = file.source.lines, len(file.indent(definition))
    line = last_line(definition)
    while line < len(lines) and comments(lines[line]) and lines[line].lstrip().startswith("#"):
        if len(indent_of(lines[line])) <= depth:
            break
        line += 1
    return line


def import_statement(alias: ast.alias) -> str:
    statement = parent(alias)
    if isinstance(statement, ast.ImportFrom):
        return ast.unparse(ast.ImportFrom(statement.module, [alias], statement.level))
    return ast.unparse(ast.Import([alias]))


def _matching_bracket(mask: str, opening: int) -> int:
    depth = 0
    for index in range(opening, len(mask)):
        depth += (mask[index] in "([{") - (mask[index] in ")]}")
        if not depth:
            return index
    raise Unsafe("its parameter list could not be parsed")


def name_span(file: FileEditor, node: ast.AST, name: str) -> tuple[int, int]:
    """Where a Name, or the last part of an Attribute, is spelt."""
    end = file.span(node)[1]
    # Before Python 3.12, positions inside some f-strings are wrong.
    if file.source.text[end - len(name) : end] != name or _is_echoed(file, node):
        raise Unsafe(
            f"`{name}` cannot be renamed inside the f-string on line {getattr(node, 'lineno', 0)}"
        )
    return end - len(name), end


def _is_echoed(file: FileEditor, node: ast.AST) -> bool:
    """`f"{x=}"` prints the name itself."""
    field = next((a for a in ancestors(node) if isinstance(a, ast.FormattedValue)), None)
    end = file.span(field.value)[1] if field else 0
    return bool(field) and file.source.text[end : end + 8].lstrip().startswith("=")


def _swaps(file: FileEditor, scope: Scope, renames: Mapping[str, str]) -> list[_Swap]:
    inside = list(scope.walk())
    cls = next((a for a in ancestors(scope.node) if isinstance(a, ast.ClassDef)), None)
    swaps = []
    for node in ast.walk(scope.node):
        old = node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")
        owner = owner_of(node) if isinstance(node, ast.Name) else None
        if not old or owner in inside:
            continue
        new = renames.get(old, old) if isinstance(node, ast.Name) else old
        is_private = old.startswith("__") and not old.endswith("__") and not (owner and owner.outer)
        if (
            cls
            and is_private
            and next(a for a in ancestors(node) if isinstance(a, ast.ClassDef)) is cls
        ):
            new = f"_{cls.name.lstrip('_')}{old}"
        if new != old:
            swaps.append((*name_span(file, node, old), new))
    return swaps
