"""Whether a captured variable keeps its value once the closure exists.

A closure reads the variable when it is called; a partial takes the value when it is made.
"""

import ast

from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.reaching import reaching
from fixit_pickle.analysis.scopes import Scope, scope_of
from fixit_pickle.analysis.syntax import (
    COMPREHENSIONS,
    LOOPS,
    ancestors,
    block_of,
    call_taking,
    contains,
    end,
    last_name,
    method_call_on,
    parent,
    start,
    statement_of,
)

_KEEPS_FOR_LATER = {"append", "extend", "insert", "add", "update", "setdefault", "put", "setattr"}
_RUNS_LATER = {"submit", "apply_async", "map_async", "imap", "imap_unordered", "Thread"}


def instability(project: Project, closure: Scope, name: str, owner: Scope) -> str | None:
    """Why the variable cannot be bound early, if it cannot."""
    bindings = owner.bindings[name]
    made = _creation_in(closure, owner)
    if isinstance(owner.node, COMPREHENSIONS):
        return "is a loop variable, so every copy sees its last value"
    if foreign := next((b for b in bindings if scope_of(b).function is not owner.function), None):
        return f"is shared state, assigned from another function on line {start(foreign)[0]}"
    stores = [b for b in bindings if not isinstance(b, ast.arg)]
    for store in stores:
        if _runs_after(store, made):
            verb = "assigned again" if len(bindings) > 1 else "only assigned later,"
            return f"is {verb} on line {start(store)[0]}"
        loop = next((a for a in ancestors(made) if _repeats(a, store, owner)), None)
        if loop and not _dies_within(project, closure.node, loop):
            return "changes on each pass of the loop, and every copy sees its latest value"
    if len(stores) == len(bindings) and reaching(stores, made, owner).from_entry:
        if not all(_shares_condition(store, made) for store in stores):
            return "may not be assigned yet at this point"
    return None


def _creation_in(closure: Scope, owner: Scope) -> ast.AST:
    while closure.outer and closure.outer is not owner:
        closure = closure.outer
    return closure.node


def _runs_after(store: ast.AST, made: ast.AST) -> bool:
    statement = statement_of(made)
    is_same_assignment = statement_of(store) is statement and not hasattr(statement, "body")
    if start(store) < start(made) and not is_same_assignment:
        return False
    node: ast.AST = statement
    for owner in ancestors(statement):
        if isinstance(node, ast.stmt):
            block = block_of(node)
            if any(contains(each, store) for each in block):
                return True
            if isinstance(block[-1], ast.Return | ast.Raise):
                return False
        if isinstance(owner, ast.If) and contains(owner, store):
            return False
        node = owner
    return True


def _repeats(node: ast.AST, store: ast.AST, owner: Scope) -> bool:
    return isinstance(node, LOOPS) and scope_of(node) is owner and contains(node, store)


def _shares_condition(store: ast.AST, made: ast.AST) -> bool:
    """Set under `if flag:`, and captured under another `if flag:`."""
    tests = {ast.dump(a.test) for a in ancestors(made) if isinstance(a, ast.If)}
    return any(isinstance(a, ast.If) and ast.dump(a.test) in tests for a in ancestors(store))


def _dies_within(project: Project, carrier: ast.AST, loop: ast.AST) -> bool:
    """Whether a closure, and all that is built from it, is used up in one pass of the loop."""
    if not isinstance(carrier, ast.expr) or isinstance(getattr(carrier, "ctx", None), ast.Store):
        reads = project.references.reads(carrier)
        if not all(contains(loop, read) and start(read) >= end(carrier) for read in reads):
            return False
        # A Process has its own copy once it has started.
        if any((method := method_call_on(read)) and method[0] == "start" for read in reads):
            return True
        return all(_dies_within(project, read, loop) for read in reads)
    owner = parent(carrier)
    if call := call_taking(carrier):
        if last_name(call.func) in _KEEPS_FOR_LATER | _RUNS_LATER or _may_keep(project, call):
            return False
        consumed = last_name(call.func) in ("map", "starmap", "apply", "len", "list", "print")
        return consumed or _dies_within(project, call, loop)
    if isinstance(owner, ast.Assign):
        return all(
            isinstance(t, ast.Name) and _dies_within(project, t, loop) for t in owner.targets
        )
    if isinstance(owner, ast.List | ast.Tuple | ast.IfExp):
        return _dies_within(project, owner, loop)
    return isinstance(owner, ast.Expr | ast.For | ast.comprehension | ast.Attribute | ast.Call)


def _may_keep(project: Project, call: ast.Call) -> bool:
    """A method of the repository's may store its argument on an object that outlives the pass."""
    targets = (project.calls.target_of(callee) for callee in project.flow.values(call.func))
    for function, _ in filter(None, targets):
        names = {last_name(inner.func) for inner in function.calls}
        if function.name != "__init__" and (function.attribute_stores or names & _KEEPS_FOR_LATER):
            for parameter in function.definition.args.args[1 if function.owner_class else 0 :]:
                for read in project.references.reads(parameter):
                    taker = call_taking(read)
                    if isinstance(parent(read), ast.Assign) or (
                        taker and last_name(taker.func) in _KEEPS_FOR_LATER
                    ):
                        return True
    return False
