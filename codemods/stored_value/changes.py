"""Is this object changed in place, and may that happen after a given point?"""

import ast
from collections.abc import Iterator

from fixit_pickle.analysis.flow.values import Made, origin
from fixit_pickle.analysis.library.values import MUTATING_FUNCTIONS, MUTATING_METHODS
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    LOOPS,
    ancestors,
    call_of,
    call_taking,
    contains,
    last_name,
    method_call_on,
    parent,
    start,
    statement_of,
)
from fixit_pickle.analysis.syntax.reaching import bindings_of
from fixit_pickle.analysis.syntax.scopes import Module, Scope, module_of, scope_of

_MAX_CALL_DEPTH = 5
_MAX_NESTING = 3


def mutations(project: Project, start_at: ast.AST, is_defaultdict: bool = False) -> list[ast.expr]:
    """The expressions through which the value of an expression or binding is changed in place."""
    return [
        use.node
        for use in project.uses.of(start_at).uses
        if not use.inside and mutates(use.node, is_defaultdict)
    ]


def deep_mutations(project: Project, start_at: ast.AST, depth: int = 0) -> list[ast.expr]:
    """Also those of its items and attributes."""
    found = mutations(project, start_at)
    for use in project.uses.of(start_at).uses if depth < _MAX_NESTING else ():
        owner = parent(use.node)
        if use.inside or mutates(use.node):
            continue
        if isinstance(owner, ast.For) and owner.iter is use.node:
            found += deep_mutations(project, owner.target, depth + 1)
        elif isinstance(owner, ast.Subscript | ast.Attribute) and owner.value is use.node:
            found += deep_mutations(project, call_of(owner) or owner, depth + 1)
    return found


def mutates(node: ast.expr, is_defaultdict: bool = False) -> bool:
    owner = parent(node)
    if isinstance(owner, ast.AugAssign):
        return owner.target is node
    if called := method_call_on(node):
        return called[0] in MUTATING_METHODS
    if isinstance(owner, ast.Subscript) and owner.value is node:
        return is_defaultdict or not isinstance(owner.ctx, ast.Load)
    if isinstance(owner, ast.Attribute):
        return not isinstance(owner.ctx, ast.Load)
    call = call_taking(node)
    return bool(call and last_name(call.func) in MUTATING_FUNCTIONS)


def later_change(
    project: Project, node: ast.expr, point: ast.AST, deep: bool = False
) -> ast.expr | None:
    """A place that may change what an expression holds, once `point` has run."""
    for made, is_defaultdict in _origins(project, node):
        if isinstance(made, ast.Constant):
            continue
        inner = deep_mutations(project, made) if deep else []
        for mutation in [*mutations(project, made, is_defaultdict), *inner]:
            if may_follow(project, mutation, point, made):
                return mutation
    return None


def _origins(project: Project, node: ast.expr) -> Iterator[tuple[ast.AST, bool]]:
    for value in project.flow.values(node):
        if made := origin(value):
            yield made, isinstance(value, Made) and value.name == "collections.defaultdict"
        elif isinstance(node, ast.Name):
            yield from ((binding, False) for binding in bindings_of(node))
        elif isinstance(node, ast.Attribute):
            stores = project.references.attribute_stores(node.attr)
            yield from ((s, False) for s in stores if node in project.references.reads_of_store(s))


def may_follow(project: Project, node: ast.AST, point: ast.AST, made: ast.AST) -> bool:
    """Whether `node` may run after `point`, within the life of the object from `made`."""
    points = leading_to(project, point)
    pending = [(node, 0)]
    seen = {node}
    for each, depth in pending:
        function = scope_of(each).function
        if rivals := points.get(function or module_of(each)):
            if any(_is_after(each, rival, made) for rival in rivals):
                return True
        elif function and not _only_builds(function, made):
            sites = project.callers.of(function)
            if depth > _MAX_CALL_DEPTH or (not sites and function.owner_class):
                return True
            if any(site.is_indirect for site in sites):
                return True
            pending += [(site.node, depth + 1) for site in sites if site.node not in seen]
            seen.update(site.node for site in sites)
        elif not function and module_of(each) is not module_of(made):
            return True
    return False


def _only_builds(function: Scope, made: ast.AST) -> bool:
    """The function that makes an object has returned before a function elsewhere sees it."""
    return scope_of(made).function is function


def leading_to(project: Project, point: ast.AST) -> dict[Scope | Module, list[ast.AST]]:
    """A point, and the calls that lead to it, by the function or module that they are in."""
    found: dict[Scope | Module, list[ast.AST]] = {}
    level = [point]
    for _ in range(_MAX_CALL_DEPTH):
        functions = []
        for node in level:
            function = scope_of(node).function
            if function and function not in found:
                functions.append(function)
            found.setdefault(function or module_of(node), []).append(node)
        level = [site.node for function in functions for site in project.callers.of(function)]
    return found


def _is_after(node: ast.AST, point: ast.AST, made: ast.AST) -> bool:
    if statement_of(node) is statement_of(point):
        return False
    if start(node) > start(point):
        return True
    # An object that is made inside the loop, or further down, is new on each turn.
    loops = [each for each in ancestors(point) if isinstance(each, LOOPS) and contains(each, node)]
    is_own = scope_of(made).function is scope_of(point).function or isinstance(
        parent(node), ast.Subscript
    )
    return any(is_own and not contains(loop, made) for loop in loops)
