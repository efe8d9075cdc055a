"""Move a definition to module level, and leave a reference to it behind."""

import ast
import sys

from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    IMPORTS,
    block_of,
    bound_name,
    contains,
    evaluated_nodes,
    parent,
    start,
    top_statement,
    under_main_guard,
)
from fixit_pickle.analysis.syntax.scopes import Scope, owner_of, scope_of
from fixit_pickle.editing.editor import Editor, FileEditor, Overlap
from fixit_pickle.editing.text import Unsafe, first_line, last_line, reindent, stands_alone

from .hoist import Hoist, header_reads
from .naming import is_name_read, names_for_definition, names_for_lambda
from .source_text import Definition, import_statement, last_line_with_comments, name_span


def rewrite(project: Project, hoist: Hoist, editor: Editor) -> None:
    file = editor.file(hoist.scope.module)
    if not file.first_time(hoist.scope):
        return
    group = [hoist]
    for member in group:
        for companion in member.companions:
            if not any(companion is each for each in group):
                if not file.first_time(companion.scope):
                    raise Overlap
                group.append(companion)
    _Move(project, file, sorted(group, key=lambda each: start(each.scope.node))).run()


class _Move:
    def __init__(self, project: Project, file: FileEditor, group: list[Hoist]) -> None:
        self.project = project
        self.file = file
        self.group = group
        self.names = {
            each.scope: self._name(each) for each in group if each.scope.name.isidentifier()
        }

    def run(self) -> None:
        for hoist in self.group:
            node = hoist.scope.node
            definition = Definition(self.file, hoist, self._renames(hoist))
            if isinstance(node, ast.Lambda):
                self._move_lambda(hoist, node, definition)
            else:
                assert isinstance(node, DEFINITIONS)
                self._move_statement(hoist, node, definition)

    def _name(self, hoist: Hoist) -> str:
        scope, module = hoist.scope, self.file.module
        owners = [each for each in module.index.scopes if scope.name in each.bindings]
        is_unique = _is_only_binding(scope) and len(owners) == 1
        is_unique &= all(owner_of(read) for read in module.index.names.get(scope.name, ()))
        # A new public name could shadow another through `from module import *`.
        is_exported = any(a.name == "*" for a in self.project.imports.importers(module))
        is_private = scope.name.startswith("__")
        if is_unique and not (hoist.needs_partial or is_exported or is_private):
            return scope.name
        return self.file.free_name(*names_for_definition(scope))

    def _renames(self, hoist: Hoist) -> dict[str, str]:
        renames = {
            each.scope.name: self.names[each.scope]
            for each in hoist.companions
            if not each.needs_partial
        }
        if hoist.is_recursive and (hoist.scope.is_class or not hoist.needs_partial):
            renames[hoist.scope.name] = self.names[hoist.scope]
        if hoist.scope.is_function and hoist.scope.definition.args.kwarg:
            # A caller's keyword of the same name must still land in **kwargs.
            renames |= {
                name: self.file.free_name(f"_{name.lstrip('_')}") for name in hoist.captures
            }
        return renames

    def _reference(self, hoist: Hoist, name: str) -> str:
        if not hoist.needs_partial:
            return name
        partial = self.file.import_name("functools", "partial", hoist.scope.node)
        pinned = [f"{p.arg}={self.file.text(default)}" for p, default in hoist.pinned.items()]
        attributes = [ast.unparse(reads[0]) for reads in hoist.attributes.values()]
        return f"{partial}({', '.join([name, *hoist.captures, *attributes, *pinned])})"

    def _preamble(self, hoist: Hoist, definition: Definition) -> list[str]:
        module = self.file.module
        needed = []
        for alias in hoist.imports:
            same = module.scope.bindings.get(bound_name(alias), [])
            visible = [b for b in same if not under_main_guard(b)]
            code = import_statement(alias)
            if not visible or any(
                not isinstance(b, ast.alias) or import_statement(b) != code for b in visible
            ):
                name, scope = bound_name(alias), hoist.scope
                in_header = any(read.id == name for read in header_reads(scope))
                if in_header or (scope.is_class and not visible and self._is_loaded(alias, scope)):
                    self._import_at_top(alias, scope, bool(visible))
                elif scope.is_function:
                    needed.append(code)
                else:
                    for method in scope.children:
                        if any(read.id == name for read in method.free_reads()):
                            definition.prepend(method, code)
        return needed

    def _is_loaded(self, alias: ast.alias, user: Scope) -> bool:
        """Whether the file loads that package anyway. If not, the import may be late on purpose."""
        aliases, package = self.file.module.index.aliases, _package(alias)
        loaded = {_package(a) for a in aliases if isinstance(parent(parent(a)), ast.Module)}
        return package in sys.stdlib_module_names or package in loaded - {""} or not user.is_local

    def _import_at_top(self, alias: ast.alias, cls: Scope, is_taken: bool) -> None:
        statement, module = parent(alias), self.file.module
        if is_taken or not self._is_loaded(alias, cls):
            raise Unsafe(f"move the import on line {alias.lineno} to the top of the file first")
        self.file.add_import(import_statement(alias), cls.node)
        owner = scope_of(alias)
        reads = [n for n in module.index.names[bound_name(alias)] if owner_of(n) is owner]
        if (
            isinstance(statement, IMPORTS)
            and len(statement.names) == 1
            and self._can_remove(statement)
        ):
            if all(contains(cls.node, read) for read in reads) and not self.file.trailing_comment(
                statement
            ):
                self._remove_lines(statement, statement.lineno, last_line(statement))

    def _move_lambda(self, hoist: Hoist, node: ast.Lambda, definition: Definition) -> None:
        file, statement = self.file, parent(node)
        preamble = self._preamble(hoist, definition)
        if name := _global_named_by(hoist):
            assert isinstance(statement, ast.Assign)
            if stands_alone(file.source, statement) and statement.end_lineno == node.end_lineno:
                code = definition.of_lambda(node, name, preamble, file.trailing_comment(statement))
                return self._replace_with_def(statement, code + self._old_name(hoist.scope, name))
        # Equal lambdas share one function.
        key = definition.code("_", preamble) + self._old_name(hoist.scope, "_")
        name = file.shared_name(key, *names_for_lambda(hoist.scope))
        code = definition.code(name, preamble) + self._old_name(hoist.scope, name)
        file.define(code, self._anchor(hoist))
        return file.replace(node, self._reference(hoist, name))

    def _old_name(self, scope: Scope, name: str) -> str:
        """Keep a __name__ that the program reads. Pickle goes by __qualname__."""
        if name == scope.name or not is_name_read(self.project, scope):
            return ""
        return f"\n\n\n{name}.__name__ = {self.file.style.string(scope.name)}"

    def _replace_with_def(self, statement: ast.Assign, code: str) -> None:
        file, lines = self.file, self.file.source.lines
        top, bottom = file.first_line_with_comments(statement), last_line(statement)
        block = block_of(statement)
        index = block.index(statement)
        follows_def = index and file.first_time(("gap after", block[index - 1])) is False
        if index and not follows_def:
            file.splice(
                file.line_start(top), file.line_start(top), "\n" * file.missing_blank_lines(top)
            )
        file.first_time(("gap after", statement))
        blank = next((n for n, text in enumerate(lines[bottom : bottom + 2]) if text.strip()), 2)
        gap = "\n" * (2 - blank) if statement is not block[-1] else ""
        ending = "\n" if lines[bottom - 1].endswith(("\n", "\r")) else ""
        file.splice(
            file.line_start(statement.lineno), file.line_start(bottom + 1), code + ending + gap
        )

    def _move_statement(
        self,
        hoist: Hoist,
        node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef,
        definition: Definition,
    ) -> None:
        file, name = self.file, self.names[hoist.scope]
        preamble = self._preamble(hoist, definition)
        if hoist.is_recursive and hoist.needs_partial and hoist.scope.is_function:
            if hoist.pinned:
                raise Unsafe("it is recursive, and has a default that is computed in place")
            partial = file.import_name("functools", "partial", node)
            preamble.append(f"{node.name} = {partial}({', '.join([name, *definition.leading])})")
        for partner in (each.scope for each in hoist.companions if each.needs_partial):
            partial = file.import_name("functools", "partial", node)
            bound = ", ".join([self.names[partner], *definition.leading])
            preamble.append(f"{partner.name} = {partial}({bound})")
        code = definition.code(name, preamble)
        code += self._old_name(hoist.scope, name)
        top, bottom = file.first_line_with_comments(node), last_line_with_comments(file, node)
        header = "".join(
            line.lstrip() for line in file.source.lines[top - 1 : first_line(node) - 1]
        )
        file.define(header + code, self._anchor(hoist))
        if hoist.needs_partial or not _is_only_binding(hoist.scope) or not self._can_remove(node):
            if name != node.name:
                left = reindent(
                    f"{node.name} = {self._reference(hoist, name)}\n", "", file.indent(node)
                )
            else:
                left = f"{file.indent(node)}pass\n"
            if hoist.bound_after and hoist.needs_partial:
                self._remove_lines(node, top, bottom)
                offset = file.line_start(last_line_with_comments(file, hoist.bound_after) + 1)
                file.splice(offset, offset, left)
            else:
                file.splice(file.line_start(top), file.line_start(bottom + 1), left)
            return
        self._remove_lines(node, top, bottom)
        for read in self.project.references.reads(node) if name != node.name else ():
            if not any(contains(each.scope.node, read) for each in self.group):
                file.splice(*name_span(file, read, node.name), name)

    def _can_remove(self, statement: ast.stmt) -> bool:
        """Whether its block keeps a statement that no fix removes."""
        others = (each for each in block_of(statement) if each is not statement)
        return any(not isinstance(each, (*DEFINITIONS, *IMPORTS)) for each in others)

    def _remove_lines(self, statement: ast.stmt, top: int, bottom: int) -> None:
        lines, block = self.file.source.lines, block_of(statement)
        if statement is block[0] or not lines[top - 2].strip():
            while statement is not block[-1] and not lines[bottom].strip():
                bottom += 1
        self.file.splice(self.file.line_start(top), self.file.line_start(bottom + 1), "")

    def _anchor(self, hoist: Hoist) -> ast.stmt:
        """The statement to go above: the enclosing one, unless a base class is defined after it."""
        node, body = hoist.scope.node, self.file.source.tree.body
        first = last = body.index(top_statement(node))
        moving = {n for each in self.group for n in ast.walk(each.scope.node)}
        pinned = {n for default in hoist.pinned.values() for n in ast.walk(default)}
        for read in evaluated_nodes(node):
            if not isinstance(read, ast.Name) or read in pinned or not (owner := owner_of(read)):
                continue
            bindings = [b for b in owner.bindings[read.id] if b not in moving]
            if all(b in hoist.imports for b in bindings):
                if owner.outer or all(map(under_main_guard, bindings)):
                    continue
            if owner in hoist.scope.walk():
                continue
            if bindings and (owner.outer or any(scope_of(b).function for b in bindings)):
                raise Unsafe(f"its header uses the local name `{read.id}`; move it by hand")
            if bindings and min(body.index(top_statement(b)) for b in bindings) >= first:
                last = max(last, 1 + max(body.index(top_statement(b)) for b in bindings))
        between = body[first:last]
        if last == len(body) or any(not isinstance(s, DEFINITIONS) for s in between):
            raise Unsafe("its header uses a name that is defined further down; move it by hand")
        return body[last]


def _is_only_binding(scope: Scope) -> bool:
    owner = scope_of(scope.node).owner_of(scope.name)
    return owner is scope_of(scope.node) and len(owner.bindings[scope.name]) == 1


def _global_named_by(hoist: Hoist) -> str | None:
    """The `f` of a top-level `f = lambda ...`, which can simply become a def."""
    statement = parent(hoist.scope.node)
    if isinstance(statement, ast.Assign) and isinstance(parent(statement), ast.Module):
        target, *others = statement.targets
        if isinstance(target, ast.Name) and not others and not hoist.needs_partial:
            return target.id if len(hoist.scope.module.scope.bindings[target.id]) == 1 else None
    return None


def _package(alias: ast.alias) -> str:
    statement = parent(alias)
    if isinstance(statement, ast.ImportFrom):
        return "" if statement.level else (statement.module or "").partition(".")[0]
    return alias.name.partition(".")[0]
