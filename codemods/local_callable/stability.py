"""Whether a captured variable keeps its value once the closure exists.

A closure reads the variable when it is called; a partial takes the value when it is made.
"""

import ast
from itertools import takewhile

from fixit_pickle.analysis.behaviour.lifetime import dies_within
from fixit_pickle.analysis.behaviour.order import precedes, runs_after, shared_loops
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    COMPREHENSIONS,
    LOOPS,
    ancestors,
    block_of,
    contains,
    end,
    start,
    statement_of,
)
from fixit_pickle.analysis.syntax.reaching import reaching
from fixit_pickle.analysis.syntax.scopes import Scope, scope_of

_CHOICES = (ast.IfExp, ast.BoolOp, ast.Compare, ast.Assert)


def instability(
    project: Project,
    closure: Scope,
    name: str,
    owner: Scope,
    after: ast.stmt | None = None,
    preset: bool = False,
) -> str | None:
    """Why the variable cannot be bound in the closure's place, or after a statement.

    With `preset`, the caller gives it a first value if only some branches assign it.
    """
    bindings = owner.bindings[name]
    made = _creation_in(closure, owner)
    if after and made is closure.node:
        block = block_of(after)
        made = block[min(block.index(after) + 1, len(block) - 1)]
    if isinstance(owner.node, COMPREHENSIONS):
        return "is a loop variable, so every copy sees its last value"
    if foreign := next((b for b in bindings if scope_of(b).function is not owner.function), None):
        return f"is shared state, assigned from another function on line {start(foreign)[0]}"
    stores = [b for b in bindings if not isinstance(b, ast.arg)]
    for store in stores:
        if runs_after(store, made) and not _dies_before(project, closure, made, store):
            verb = "assigned again" if len(bindings) > 1 else "only assigned later,"
            return f"is {verb} on line {start(store)[0]}"
        loop = next(
            (a for a in shared_loops(store, made) if scope_of(a) is owner and isinstance(a, LOOPS)),
            None,
        )
        if loop and not dies_within(project, closure.node, loop):
            return "changes on each pass of the loop, and every copy sees its latest value"
    if is_unbound(closure, name, owner, made) and not (preset and _may_preset(owner, name)):
        return "may not be assigned yet at this point"
    return None


def is_unbound(closure: Scope, name: str, owner: Scope, made: ast.AST | None = None) -> bool:
    """Whether some path gets to the closure with the variable neither assigned nor read."""
    stores, made = owner.bindings[name], made or _creation_in(closure, owner)
    if any(isinstance(each, ast.arg) for each in stores):
        return False
    if not reaching(stores, made, owner).from_entry:
        return False
    if all(_shares_condition(store, made) for store in stores):
        return False
    reads = (read for read in owner.reads if read.id == name and _is_surely_read(read))
    is_deleted = any(isinstance(getattr(each, "ctx", None), ast.Del) for each in stores)
    return is_deleted or not any(end(read) < start(made) and precedes(read, made) for read in reads)


def _is_surely_read(read: ast.Name) -> bool:
    """Whenever its statement runs to its end."""
    statement = statement_of(read)
    between = takewhile(lambda node: node is not statement, ancestors(read))
    return not hasattr(statement, "body") and not any(isinstance(n, _CHOICES) for n in between)


def _may_preset(owner: Scope, name: str) -> bool:
    """Whether starting it as None changes only runs that end in a NameError today."""
    is_deleted = any(isinstance(getattr(b, "ctx", None), ast.Del) for b in owner.bindings[name])
    words = {getattr(node, "id", "") for node in ast.walk(owner.node)}
    reads = (read for scope in owner.walk() for read in scope.reads if read.id == name)
    catches = any(isinstance(each, ast.Try) for read in reads for each in ancestors(read))
    is_function = isinstance(owner.node, ast.FunctionDef)
    return is_function and not (is_deleted or catches or words & {"locals", "vars", "dir"})


def _dies_before(project: Project, closure: Scope, made: ast.AST, store: ast.AST) -> bool:
    is_later = made is closure.node and start(store) > end(statement_of(made))
    return is_later and dies_within(project, made, store)


def last_late_store(project: Project, closure: Scope, names: list[str]) -> ast.stmt | None:
    """For a def above what it uses: the statement after which all is there, if it can wait."""
    node = closure.node
    if not isinstance(node, ast.FunctionDef) or not closure.is_local:
        return None
    block, owner = block_of(node), scope_of(node)
    stores = [store for name in names for store in owner.bindings.get(name, ())]
    late = [s for s in block[block.index(node) + 1 :] if any(contains(s, b) for b in stores)]
    if not late or owner.bindings.get(closure.name) != [node]:
        return None
    reads = (read for read in project.references.reads(node) if not contains(node, read))
    return late[-1] if all(start(read) > end(late[-1]) for read in reads) else None


def _creation_in(closure: Scope, owner: Scope) -> ast.AST:
    while closure.outer and closure.outer is not owner:
        closure = closure.outer
    return closure.node


def _shares_condition(store: ast.AST, made: ast.AST) -> bool:
    """Set under `if flag:`, and captured under another `if flag:`."""
    tests = {ast.dump(a.test) for a in ancestors(made) if isinstance(a, ast.If)}
    return any(isinstance(a, ast.If) and ast.dump(a.test) in tests for a in ancestors(store))
