"""Code that takes DataParallel or DDP off a model, if it is there."""

import ast

from fixit_pickle.analysis.flow.values import Function
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    ancestors,
    assigned_expression,
    block_of,
    constant_key,
    contains,
    dotted,
    parent,
    start,
    statement_of,
)
from fixit_pickle.analysis.syntax.reaching import bindings_of
from fixit_pickle.analysis.syntax.scopes import scope_of

from .objects import cores_of

_MAX_DEPTH = 4


def is_unwrapped(project: Project, node: ast.expr, depth: int = _MAX_DEPTH) -> bool:
    """Whether an expression gives the bare model, although what it starts from may be wrapped."""
    found = cores_of(project, node)
    if not any(core.wrappers for core in found):
        return True
    if not depth or any(core.prefix not in ((), ("module",)) for core in found):
        return False
    if dotted(node) and _is_after_test(project, node):
        return True
    sources: list[ast.expr | None] = []
    match node:
        case ast.IfExp(_, first, second):
            sources = [first, second]
        case ast.Call(ast.Name("getattr"), [_, name, _]):
            return constant_key(name) == "module"
        case ast.Name():
            sources = [assigned_expression(binding) for binding in bindings_of(node)]
        case ast.Call(func):
            for callee in project.flow.values(func):
                is_known = isinstance(callee, Function)
                returns = callee.scope.returns if isinstance(callee, Function) else []
                sources += [each.value for each in returns] if is_known else [None]
    return bool(sources) and all(
        each and is_unwrapped(project, each, depth - 1) for each in sources
    )


def _is_after_test(project: Project, node: ast.expr) -> bool:
    """In the `else` of a test for a wrapper, or below an `if` that has dealt with one."""
    for owner in ancestors(node):
        if isinstance(owner, ast.If | ast.IfExp) and _tests_wrapper(project, owner.test, node):
            others = owner.orelse if isinstance(owner, ast.If) else [owner.orelse]
            if any(contains(each, node) for each in others):
                return _is_unchanged(node, owner)
    statement = statement_of(node)
    block = block_of(statement)
    for each in reversed(block[: block.index(statement)]):
        if isinstance(each, ast.If) and _tests_wrapper(project, each.test, node):
            peeling = f"{dotted(node)} = {dotted(node)}.module"
            last = each.body[-1]
            is_dealt_with = isinstance(last, ast.Return) or ast.unparse(last) == peeling
            return is_dealt_with and not each.orelse and _is_unchanged(node, last)
    return False


def _is_unchanged(node: ast.expr, since: ast.stmt | ast.expr) -> bool:
    return not any(
        isinstance(getattr(each, "ctx", None), ast.Store)
        and isinstance(each, ast.expr)
        and dotted(each) == dotted(node)
        and start(since) < start(each) < start(node)
        and not contains(parent(each), node)
        for each in ast.walk(scope_of(node).node)
    )


def _tests_wrapper(project: Project, test: ast.expr, model: ast.expr) -> bool:
    match test:
        case ast.Call(ast.Name("hasattr"), [subject, name]):
            return dotted(subject) == dotted(model) and constant_key(name) == "module"
        case ast.Call(ast.Name("isinstance"), [subject, kinds]) if dotted(subject) == dotted(model):
            each_kind = kinds.elts if isinstance(kinds, ast.Tuple) else [kinds]
            tested = {name for kind in each_kind for name in project.flow.names(kind)}
            return all(w.name in tested for c in cores_of(project, model) for w in c.wrappers)
    return False
