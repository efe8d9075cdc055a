"""Finding an import that is already there, and the place for a new one."""

import ast
import re
import sys

from ..analysis.syntax.layout import stands_alone
from ..analysis.syntax.nodes import (
    DEFINITIONS,
    IMPORTS,
    block_of,
    bound_name,
    is_docstring,
    parent,
    start,
    top_statement,
)
from ..analysis.syntax.scopes import Module, Scope, scope_of
from .edits import Action, Edit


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


def placed_imports(edits: list[Edit]) -> list[Edit]:
    """The same edits, with each import beside the statement where it belongs."""
    groups: dict[tuple[Action, ast.stmt, bool], list[str]] = {}
    wanted = {e.arguments[0]: e.node for e in edits if e.action is Action.IMPORT}
    for code in sorted(wanted, key=lambda code: (code.startswith("from"), code)):
        source = code.rpartition(" import ")[0] or code
        users = (
            top_statement(at)
            for other, at in wanted.items()
            if other == code or other.startswith(f"{source} import ")
        )
        groups.setdefault(_place_for(code, min(users, key=start)), []).append(code)
    placed = []
    for (action, statement, is_new_group), codes in groups.items():
        text = re.sub(r"(?m)^(from \S+ import )(\w+)\n\1", r"\1\2, ", "\n".join(codes))
        gap = "\n" * (2 if isinstance(statement, DEFINITIONS) else 1)
        placed.append(Edit(action, statement, (text + gap * is_new_group,)))
    return [*placed, *(edit for edit in edits if edit.action is not Action.IMPORT)]


def _place_for(code: str, before: ast.stmt) -> tuple[Action, ast.stmt, bool]:
    """Above or below which statement it goes, and whether it starts a group of its own."""
    new, block = ast.parse(code).body[0], block_of(before)
    body = block[: block.index(before)]
    header = [s for i, s in enumerate(body) if _is_future(s) or (i == 0 and is_docstring(s))]
    imports = [s for s in body if isinstance(s, IMPORTS) and s not in header and stands_alone(s)]
    if imports and not is_standard(new):
        # It may depend on a `sys.path` edit, as the imports before it may.
        return Action.AFTER, imports[-1], False
    if standard := [s for s in imports if is_standard(s)]:
        group = [s for n, s in enumerate(standard) if body.index(s) - body.index(standard[0]) == n]
        earlier = [s for s in group if _sort_key(s) <= _sort_key(new)]
        return (Action.AFTER, earlier[-1], False) if earlier else (Action.IMPORT, group[0], False)
    return Action.IMPORT, imports[0] if imports else block[len(header)], True


def is_imported_above(function: Scope, name: str, at: ast.AST) -> bool:
    """Whether the function's own `name` comes from a plain `import name` that has surely run."""
    return all(
        isinstance(binding, ast.alias)
        and isinstance(parent(binding), ast.Import)
        and binding.name == name
        and parent(parent(binding)) is function.node
        and binding.lineno < getattr(at, "lineno", 0)
        for binding in function.bindings[name]
    )


def only_imports(module: Module, name: str) -> bool:
    return all(
        isinstance(b, ast.alias) and not b.asname and isinstance(parent(b), ast.Import)
        for b in module.scope.bindings[name]
    )
