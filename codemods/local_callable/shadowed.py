"""A class or function whose name, by the end of its file, means something else."""

import ast
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.flow.values import Class, Function
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    assigned_expression,
    last_name,
    parent,
    statement_of,
)
from fixit_pickle.analysis.syntax.reaching import surviving
from fixit_pickle.analysis.syntax.scopes import Scope, scope_of, where
from fixit_pickle.engine.decision import decided
from fixit_pickle.engine.rule import Finding, Fix, Unsafe

from .find import fate_of


def shadowed_definitions(project: Project) -> Iterator[Finding]:
    seen: set[Scope] = set()
    for pickled in project.pickling.to_workers():
        value = pickled.value
        if isinstance(value, Function | Class) and value.scope not in seen:
            scope = value.scope
            seen.add(scope)
            later = _taking_its_name(scope, pickled.shipment.node)
            if later and _is_kept_in_time(project, scope):
                message = (
                    f"`{scope.name}` {fate_of(pickled)}, but pickle looks it "
                    f"up by a name that {where(later)} gives to something else."
                )
                yield decided(scope.node, message, pickled.steps(), partial(_fix, scope))


def _taking_its_name(definition: Scope, sending: ast.AST) -> ast.AST | None:
    module, node = definition.module, definition.node
    if not isinstance(parent(node), ast.Module) or module.source.is_notebook:
        return None
    bindings = [b for b in module.scope.bindings[definition.name] if scope_of(b) is module.scope]
    last = surviving(bindings, module.scope)
    if _is_renamed(definition):
        return None
    # As in `job = Process(target=job)`, which is pickled only when it starts.
    if last_name(getattr(sending, "func", sending)) == "Process":
        if own := next((b for b in bindings if assigned_expression(b) is sending), None):
            return own
    if node in last:
        return None
    # `collate = wrap(collate)` decorates it by hand, and may well give it back.
    return next((b for b in last if isinstance(b, (*DEFINITIONS, ast.alias))), None)


def _is_kept_in_time(project: Project, definition: Scope) -> bool:
    """Functions mostly run once the file has been read, and see only the later one."""
    reads = project.references.reads(definition.node)
    return bool(definition.decorators) or any(not scope_of(read).function for read in reads)


def _is_renamed(definition: Scope) -> bool:
    body = definition.module.source.tree.body
    match body[body.index(statement_of(definition.node)) + 1 :]:
        case [_, ast.Assign([target]), *_] if last_name(target) == "__qualname__":
            return True
    return "__qualname__" in definition.bindings


def _fix(definition: Scope) -> Fix:
    from .remaking import add_own_name

    if definition.decorators and not definition.is_class:
        raise Unsafe("Give one of the two another name.")
    description = "It gets a second name, by which pickle finds it. Its `__name__` stays."
    return Fix(description, partial(add_own_name, definition.definition))
