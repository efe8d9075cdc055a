"""Finding an import that is already there, and the place for a new one."""

import ast
import sys

from ..analysis.syntax.nodes import IMPORTS, bound_name, is_docstring, parent, top_statement
from ..analysis.syntax.scopes import Module, scope_of
from ..source.file import SourceFile
from .text import first_line, first_line_with_comments, last_line, stands_alone


def existing_spelling(
    module: Module, dotted: str, before: ast.AST, at: ast.AST | None
) -> str | None:
    """How the file can already spell a dotted name at import time, above `before`."""
    limit = top_statement(before).lineno
    for alias in module.index.aliases:
        statement, name = parent(alias), bound_name(alias)
        if not isinstance(parent(statement), ast.Module) or alias.lineno > limit:
            continue
        if at is not None and scope_of(at).owner_of(name) is not module.scope:
            continue
        meanings = {_meaning(b) for b in module.scope.bindings[name]}
        meaning = meanings.pop() if len(meanings) == 1 else None
        if meaning and (dotted == meaning or dotted.startswith(meaning + ".")):
            # `import torch` need not have loaded every submodule, only the one that it spells.
            rest = dotted[len(meaning) :]
            if min(rest.count("."), dotted.removeprefix(alias.name).count(".")) <= 1:
                return name + rest
    return None


def _meaning(binding: ast.AST) -> str | None:
    if not isinstance(binding, ast.alias):
        return None
    statement = parent(binding)
    if isinstance(statement, ast.ImportFrom):
        return f"{'.' * statement.level}{statement.module or ''}.{binding.name}"
    return binding.name if binding.asname else bound_name(binding)


def is_standard(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ImportFrom):
        name = "" if statement.level else statement.module or ""
    else:
        name = statement.names[0].name if isinstance(statement, ast.Import) else ""
    return name.partition(".")[0] in sys.stdlib_module_names


def _sort_key(statement: ast.stmt) -> tuple[bool, str]:
    if isinstance(statement, ast.ImportFrom):
        return True, statement.module or ""
    return False, statement.names[0].name if isinstance(statement, ast.Import) else ""


def _is_future(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def place_for(source: SourceFile, code: str, before: ast.stmt) -> tuple[int, bool]:
    """The line above which a new import goes, and whether it starts a group of its own."""
    new = ast.parse(code).body[0]
    body = source.tree.body[: source.tree.body.index(before)]
    header = [s for i, s in enumerate(body) if _is_future(s) or (i == 0 and is_docstring(s))]
    imports = [s for s in body if isinstance(s, IMPORTS) and s not in header]
    imports = [s for s in imports if stands_alone(source, s)]
    if imports and not is_standard(new):
        # It may depend on a `sys.path` edit, as the imports before it may.
        return last_line(imports[-1]) + 1, False
    standard = [s for s in imports if is_standard(s)]
    if standard:
        group = [s for n, s in enumerate(standard) if body.index(s) - body.index(standard[0]) == n]
        earlier = [s for s in group if _sort_key(s) <= _sort_key(new)]
        return (last_line(earlier[-1]) + 1 if earlier else first_line(group[0])), False
    first = imports[0] if imports else source.tree.body[len(header)]
    floor = last_line(header[-1]) if header else 0
    if not imports and not header and first_line(first) > 1 and source.lines[0].startswith("#"):
        return _after_file_header(source, first), True
    return first_line_with_comments(source, first, floor), True


def _after_file_header(source: SourceFile, first: ast.stmt) -> int:
    line = first_line_with_comments(source, first, 0)
    return line if line > 2 else first_line(first)
