"""Defaults that a program replaces by name, from its flags or a file, out of the flow's sight."""

import ast

from fixit_pickle.analysis.behaviour.introspection import uses_of_module
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    call_of,
    call_taking,
    constant_key,
    dotted,
    last_name,
    method_call_on,
    parent,
)
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self, scope_of


def is_set_by_name(project: Project, value: ast.expr) -> bool:
    """Whether `setattr(config, key, ...)` or the like may replace what this is assigned to."""
    statement = parent(value)
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return False
    target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
    scope = scope_of(statement)
    if isinstance(target, ast.Attribute):
        method = method_of_self(target.value)
        return bool(method and method.owner_class and _class_is_open(project, method.owner_class))
    if scope.is_class:
        # A dataclass's fields are what Hydra, tyro and their like turn into flags.
        is_parsed = bool(project.classes.fields(scope)) and _is_handed_on(project, scope)
        return is_parsed or _class_is_open(project, scope)
    if scope.outer or not isinstance(target, ast.Name):
        return False
    tables = [call for call in scope.calls if dotted(call.func) == "globals"]
    return (
        any(dotted(call.func) == "exec" for call in scope.calls)
        or any(map(_is_written_by_key, tables))
        or any(map(_sets_by_name, uses_of_module(project, scope.module)))
    )


def _is_handed_on(project: Project, cls: Scope) -> bool:
    references = project.references.of_definition(cls)
    return any(call_taking(node) for node in references)


def _class_is_open(project: Project, cls: Scope) -> bool:
    holders: list[ast.expr] = []
    for each in project.classes.family(cls):
        for method in each.children:
            if method.receiver_parameter:
                holders += project.references.reads(method.receiver_parameter)
        made = [invocation.node for invocation in project.callers.constructions(each)]
        for node in [*made, *project.references.of_definition(each)]:
            holders += [use.node for use in project.uses.of(node).uses if not use.inside]
    return any(map(_sets_by_name, holders))


def _sets_by_name(holder: ast.expr) -> bool:
    owner, call = parent(holder), call_taking(holder)
    if isinstance(owner, ast.Attribute):
        is_setter = owner.attr == "__setattr__" and call_of(owner) is not None
        return is_setter or (owner.attr == "__dict__" and _is_written_by_key(owner))
    if isinstance(owner, ast.keyword):
        return owner.arg == "namespace"
    if call and last_name(call.func) == "setattr" and len(call.args) == 3:
        return call.args[0] is holder and constant_key(call.args[1]) is None
    return bool(call and last_name(call.func) == "vars" and _is_written_by_key(call))


def _is_written_by_key(table: ast.expr) -> bool:
    owner, called = parent(table), method_call_on(table)
    if isinstance(owner, ast.Subscript):
        return isinstance(owner.ctx, ast.Store)
    return isinstance(getattr(table, "ctx", None), ast.Store) or bool(
        called and called[0] == "update"
    )
