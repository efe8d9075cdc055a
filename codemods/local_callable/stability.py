"""Whether a captured variable keeps its value once the closure exists.

A closure reads the variable when it is called; a partial takes the value when it is made.
"""

import ast

from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.reaching import reaching
from fixit_pickle.analysis.scopes import Scope, owner_of, scope_of
from fixit_pickle.analysis.syntax import (
    COMPREHENSIONS,
    LOOPS,
    ancestors,
    block_of,
    call_of,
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
_CONSUMERS = {"map", "starmap", "apply", "len", "list", "print"}
_RUNS_LATER = {"submit", "apply_async", "map_async", "Thread"}


def instability(
    project: Project, closure: Scope, name: str, owner: Scope, after: ast.stmt | None = None
) -> str | None:
    """Why the variable cannot be bound in the closure's place, or after a statement."""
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
        if _runs_after(store, made) and not _dies_before(project, closure, made, store):
            verb = "assigned again" if len(bindings) > 1 else "only assigned later,"
            return f"is {verb} on line {start(store)[0]}"
        loop = next((a for a in ancestors(made) if _repeats(a, store, owner)), None)
        if loop and not _dies_within(project, closure.node, loop):
            return "changes on each pass of the loop, and every copy sees its latest value"
    if len(stores) == len(bindings) and reaching(stores, made, owner).from_entry:
        if not all(_shares_condition(store, made) for store in stores):
            return "may not be assigned yet at this point"
    return None


def _dies_before(project: Project, closure: Scope, made: ast.AST, store: ast.AST) -> bool:
    is_later = made is closure.node and start(store) > end(statement_of(made))
    return is_later and _dies_within(project, made, store)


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


def _dies_within(project: Project, carrier: ast.AST, limit: ast.AST) -> bool:
    """Whether a closure, and all that is built from it, is used up in time.

    The limit is a loop, for one pass of it, or else a store that comes later.
    """
    if not isinstance(carrier, ast.expr) or isinstance(getattr(carrier, "ctx", None), ast.Store):
        reads = project.references.reads(carrier)
        if not all(_is_in_time(read, carrier, limit) for read in reads):
            return False
        # A Process has its own copy once it has started.
        if any((method := method_call_on(read)) and method[0] == "start" for read in reads):
            return True
        return all(_dies_within(project, read, limit) for read in reads)
    owner = parent(carrier)
    if call := call_taking(carrier):
        awaited = method_call_on(call)
        if last_name(call.func) in _RUNS_LATER and awaited and awaited[0] in ("result", "get"):
            return True
        if last_name(call.func) in _KEEPS_FOR_LATER | _RUNS_LATER or _may_keep(project, call):
            return False
        if last_name(call.func) in _CONSUMERS and not _is_lazy_map(project, call):
            return True
        return _dies_within(project, call, limit)
    if isinstance(owner, ast.Assign):
        return all(
            isinstance(t, ast.Name) and _dies_within(project, t, limit) for t in owner.targets
        )
    if isinstance(owner, ast.List | ast.Tuple | ast.IfExp | ast.Dict | ast.BoolOp):
        return _dies_within(project, owner, limit)
    if isinstance(owner, ast.For | ast.comprehension):
        if isinstance(carrier, ast.List | ast.Tuple):
            return _dies_within(project, owner.target, limit)
        return not isinstance(parent(owner), ast.GeneratorExp) and not contains(owner, limit)
    if isinstance(owner, ast.Attribute):
        # As in `part = dataset.subset()`.
        result = call_of(owner) or owner
        return not isinstance(parent(result), ast.Assign) or _dies_within(project, result, limit)
    return isinstance(owner, ast.Expr | ast.Call)


def _is_in_time(read: ast.AST, binding: ast.AST, limit: ast.AST) -> bool:
    if start(read) < end(binding) or scope_of(read).function is not scope_of(binding).function:
        return False
    if not isinstance(limit, LOOPS):
        shares_loop = any(
            isinstance(a, LOOPS) and contains(a, limit) and not contains(a, binding)
            for a in ancestors(read)
        )
        return end(read) < start(limit) and not shares_loop
    owner = owner_of(read) if isinstance(read, ast.Name) else None
    if not owner or not isinstance(read, ast.Name) or not contains(limit, read):
        return False
    # Otherwise it may be what an earlier pass left.
    stores = [store for store in owner.bindings[read.id] if contains(limit, store)]
    return not reaching(stores, read, owner).from_entry


def _is_lazy_map(project: Project, call: ast.Call) -> bool:
    return last_name(call.func) == "map" and not any(
        "Pool()" in n for n in project.flow.names(call.func)
    )


def _may_keep(project: Project, call: ast.Call) -> bool:
    """A method of the repository's may store its argument on an object that outlives the pass."""
    targets = [project.calls.target_of(callee) for callee in project.flow.values(call.func)]
    if not any(targets) and last_name(call.func).startswith(("set_", "add_", "register")):
        return True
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
