"""What workers set for themselves: whether each comes to the same as its parent did."""

import ast
from collections.abc import Iterator

from fixit_pickle.analysis.behaviour.mutations import Mutation, certain
from fixit_pickle.analysis.flow.values import Instance, is_unknown
from fixit_pickle.analysis.library.values import ADD_ITEM
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    assigned_expression,
    constant_key,
    dotted,
    last_name,
    parent,
    statement_of,
)
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self, owner_of, scope_of

_FORGETTING = ("clear", "pop", "popitem", "move_to_end")


def sets_anew(change: Mutation) -> bool:
    """As a pool's initializer does, whatever the variable held."""
    function, name = scope_of(change.node).function, last_name(change.node)
    if not function or not (change.is_binding or change.key is not None):
        return False
    if isinstance(change.node, ast.Call) or isinstance(parent(change.node), ast.AugAssign):
        return False
    tests = (each.test for each in ast.walk(function.node) if isinstance(each, ast.If | ast.IfExp))
    words = {last_name(node) or constant_key(node) for test in tests for node in ast.walk(test)}
    is_tried = any(isinstance(each, ast.ExceptHandler) for each in ast.walk(function.node))
    return not is_tried and words.isdisjoint((name, change.key or name))


def runs_once(function: Scope) -> bool:
    """It sets a flag. Given the flag, a worker would skip its work; without it, repeat that."""
    assignments = (node for node in ast.walk(function.node) if isinstance(node, ast.Assign))
    flags = (each.targets[0] for each in assignments if getattr(each.value, "value", 0) is True)
    return any(map(_outlives_call, flags))


def _outlives_call(store: ast.AST) -> bool:
    if isinstance(store, ast.Name):
        return store.id in scope_of(store).declared
    method = method_of_self(getattr(store, "value", store))
    return isinstance(store, ast.Attribute) and (not method or "classmethod" in method.decorators)


def only_caches(project: Project, change: ast.AST, seen: frozenset[Scope] = frozenset()) -> bool:
    """Whether it drops an entry, or keeps a result that each process works out alike."""
    if isinstance(getattr(change, "ctx", None), ast.Del):
        return True
    if isinstance(change, ast.Call):
        targets = map(project.calls.target_of, project.flow.values(change.func))
        if methods := {target[0] for target in targets if target}:
            inner = (c for each in methods - seen for c in project.mutations.of_self(each))
            return all(only_caches(project, c.node, seen | methods) for c in inner if c.is_certain)
        if last_name(change.func) in _FORGETTING:
            return True
        if last_name(change.func) in (*ADD_ITEM, "update", "extend") and change.args:
            return _is_same_or_unknown(project, change.args[-1], None)
    function, entry = scope_of(change).function, _entry(change)
    if not function or not entry:
        return False
    table, key, value = entry
    looks = (n for n in ast.walk(function.node) if n is not table and dotted(n) == dotted(table))
    if project.callers.classes_made_by(function):
        return not _is_shaped(project, function)
    if not (isinstance(change, ast.Call) or any(looks)):
        return _is_unknown(project, value)
    if not key and Instance in map(type, project.flow.quick_values(value).so_far):
        return False
    if any(dotted(each) == dotted(table) and not _is_lookup(each) for each in _inputs(value)):
        return False
    # Its key may leave out arguments that never vary. Only what is handed in is no result.
    is_result = key and not (isinstance(value, ast.Name) and _parameters(value) == {value.id})
    return bool(is_result) or _is_same_or_unknown(project, value, key)


def _is_same_or_unknown(project: Project, value: ast.expr, key: ast.expr | None) -> bool:
    return _parameters(value) <= (_parameters(key) if key else set()) or _is_unknown(project, value)


def _is_unknown(project: Project, value: ast.expr) -> bool:
    """Then it may be anything that callers give, and a copy of that may well fail."""
    return any(map(is_unknown, project.flow.quick_values(value).so_far))


def _entry(change: ast.AST) -> tuple[ast.expr, ast.expr | None, ast.expr] | None:
    """What a change writes to, the key if it has one, and the value."""
    match change, assigned_expression(change):
        case ast.Call(ast.Attribute(table, "setdefault"), [key, value]), _:
            return table, key, value
        case ast.Subscript(table, key), ast.expr() as value:
            return table, key, value
        case (ast.Name() | ast.Attribute()) as table, ast.expr() as value:
            return table, None, value
    return None


def _is_shaped(project: Project, maker: Scope) -> bool:
    """Whether callers give a singleton arguments or change it, and a copy of it can be made."""
    signature = maker.definition.args
    if maker.name == "__new__" and signature.args[1 + len(signature.defaults) :]:
        return False
    calls = (site.invocation for site in project.callers.of(maker))
    return any(c.arguments or certain(project.mutations.of_value(c.node)) for c in calls)


def _is_lookup(table: ast.AST) -> bool:
    owner = parent(table)
    return isinstance(owner, ast.Subscript) or last_name(owner) == "get"


def _inputs(value: ast.expr) -> Iterator[ast.AST]:
    """Its nodes, and those of the statements that set the function's variables among them."""
    function, pending = scope_of(value).function, list[ast.AST]([value])
    for root in pending:
        for node in ast.walk(root):
            yield node
            if function and isinstance(node, ast.Name) and owner_of(node) is function:
                for binding in function.bindings[node.id]:
                    pending += (each for each in _sources(binding) if each not in pending)


def _sources(binding: ast.AST) -> list[ast.AST]:
    if not isinstance(binding, ast.Name):
        return []
    statement = statement_of(binding)
    items = [each.context_expr for each in getattr(statement, "items", ())]
    return [*items, *filter(None, (getattr(statement, each, None) for each in ("value", "iter")))]


def _parameters(value: ast.expr) -> set[str]:
    names = (n for n in _inputs(value) if isinstance(n, ast.Name) and not method_of_self(n))
    return {
        name.id
        for name in names
        if (owner := owner_of(name)) and isinstance(owner.bindings[name.id][0], ast.arg)
    }
