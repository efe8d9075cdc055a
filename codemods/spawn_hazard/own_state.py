"""What workers set for themselves: whether each comes to the same as its parent did."""

import ast
from collections.abc import Iterator

from fixit_pickle.analysis.behaviour.mutations import Mutation, certain
from fixit_pickle.analysis.flow.roles import role_of
from fixit_pickle.analysis.flow.values import Step, StepKind, is_unknown
from fixit_pickle.analysis.library.boundaries import Kind
from fixit_pickle.analysis.library.checkpoints import Role
from fixit_pickle.analysis.library.effects import MUTATING_METHODS
from fixit_pickle.analysis.library.objects import CLASS_FACTORIES
from fixit_pickle.analysis.library.values import ADD_ITEM
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    ancestors,
    assigned_expression,
    call_of,
    constant_key,
    contains,
    dotted,
    keys_match,
    last_name,
    parent,
    statement_of,
)
from fixit_pickle.analysis.syntax.scopes import (
    Scope,
    is_own_class,
    method_of_self,
    owner_of,
    scope_of,
)

from .state import State

_FORGETTING = ("clear", "pop", "popitem", "move_to_end")


def is_left_to_workers(
    project: Project, state: State, change: Mutation, own: list[Mutation], start: Step
) -> bool:
    """Whether they make it for themselves, in an initializer or as a cache."""
    is_own = change in own
    own = [c for c in own if c.is_certain and _makes_up_for(c, change)]
    if not is_own and all(_builds_on_old_value(each.node) for each in own):
        return False
    if any(map(_sets_anew, own)) or all(map(_is_only_written, state.reads)):
        return True
    is_dropped = last_name(getattr(change.node, "func", change.node)) == "clear"
    if is_dropped or (is_own and _is_repeated(project, state, change, start)):
        return True
    values = project.inheritance.values(state.variable)
    is_class = not CLASS_FACTORIES.isdisjoint(getattr(each, "name", "") for each in values)
    if is_own and (is_class or any(role_of(project, each) is Role.MODEL for each in values)):
        return True
    # What may not be copied is mostly a handle, which each opens anew.
    found = project.inheritance.hindrance(values, change.node)
    return bool(found and (found.is_certain or is_own or change.is_binding))


def _is_repeated(project: Project, state: State, change: Mutation, start: Step) -> bool:
    """For a change that both sides make. One rank of `mp.spawn` is a parent too."""
    function = scope_of(change.node).function
    kind = Kind.LOADER if start.kind is StepKind.LOADER else Kind.PROCESS
    readers = project.worker_code.of_kinds(frozenset({kind})).so_far.functions
    # One that is only tested marks some other work as done, which a worker must do anew.
    used = (read for read in state.reads if not (_is_only_written(read) or _is_tested(read)))
    if not change.is_certain or all(scope_of(read) not in readers for read in used):
        return True
    if not function or _runs_once(function) or only_caches(project, change.node):
        return True
    # What is filled along with a table of handles must stay in step with that.
    filled = (read for read, _ in function.global_reads if any(project.mutations.at(read)))
    return any(project.inheritance.hindrance(project.flow.values(read), read) for read in filled)


def _sets_anew(change: Mutation) -> bool:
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


def _runs_once(function: Scope) -> bool:
    """It sets a flag. Given the flag, a worker would skip its work; without it, repeat that."""
    assignments = (node for node in ast.walk(function.node) if isinstance(node, ast.Assign))
    flags = (each.targets[0] for each in assignments if getattr(each.value, "value", 0) is True)
    return any(map(_outlives_call, flags))


def _outlives_call(store: ast.AST) -> bool:
    if isinstance(store, ast.Name):
        return store.id in scope_of(store).declared
    holder = store.value if isinstance(store, ast.Attribute) else None
    return bool(holder and (is_own_class(holder) or not method_of_self(holder)))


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


def _makes_up_for(own: Mutation, change: Mutation) -> bool:
    """To change an object, a worker must first have the parent's."""
    return keys_match(own.key, change.key) and (own.is_binding or not change.is_binding)


def _builds_on_old_value(change: ast.AST) -> bool:
    if isinstance(change, ast.Call):
        return last_name(change.func) in ("setdefault", "pop", "next")
    return isinstance(parent(change), ast.AugAssign)


def _is_tested(read: ast.AST) -> bool:
    return isinstance(parent(read), ast.Compare | ast.If | ast.UnaryOp | ast.BoolOp) and any(
        isinstance(each, ast.If) and contains(each.test, read) for each in ancestors(read)
    )


def _is_only_written(read: ast.AST) -> bool:
    """As in `log.append(x)` and `times[name] = t`."""
    owner = parent(read)
    if call := call_of(owner) if isinstance(owner, ast.Attribute) else None:
        return isinstance(parent(call), ast.Expr) and last_name(owner) in MUTATING_METHODS
    return isinstance(getattr(owner, "ctx", None), ast.Store)
