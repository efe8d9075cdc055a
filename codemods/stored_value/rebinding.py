"""`import model`, then `model = model.Net()`: functions that run later don't see the module."""

import ast

from fixit_pickle.analysis.reaching import surviving
from fixit_pickle.analysis.scopes import owner_of, scope_of
from fixit_pickle.analysis.syntax import DEFINITIONS, start, top_statement


def are_rebound(carriers: list[ast.expr]) -> bool:
    """Whether they only seem to hand a module on, as they hold something else by then."""
    return bool(carriers) and all(
        isinstance(node, ast.Name) and _is_rebound(node) for node in carriers
    )


def _is_rebound(read: ast.Name) -> bool:
    owner, definition = owner_of(read), top_statement(read)
    if not owner or owner.outer or not scope_of(read).function:
        return False
    if not isinstance(definition, DEFINITIONS) or definition.decorator_list:
        return False
    own = [each for each in owner.bindings[read.id] if scope_of(each) is owner]
    last = surviving(own, owner)
    is_imported = any(isinstance(each, ast.alias) for each in own)
    if not is_imported or any(isinstance(each, ast.alias) for each in last):
        return False
    rebinding = next(
        top_statement(store)
        for count, store in enumerate(own, 1)
        if not any(isinstance(each, ast.alias) for each in surviving(own[:count], owner))
    )
    # Whatever calls it before the name is rebound has to name it further up.
    mentions = owner.module.index.names.get(definition.name, ())
    return all(start(top_statement(each)) > start(rebinding) for each in mentions)
