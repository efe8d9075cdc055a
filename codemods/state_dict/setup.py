"""The statements after a construction that can be run again to the same effect."""

import ast
from collections.abc import Iterator

from fixit_pickle.analysis.flow.values import Function
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    block_of,
    contains,
    dotted,
    last_name,
    parent,
    root_name,
)
from fixit_pickle.analysis.syntax.scopes import scope_of

from .history import builds_model
from .objects import cores_of, role_of
from .workings import is_local_to

FLUENT = facts.MODES | facts.MOVES | facts.CASTS | {"apply", "requires_grad_"}
_SETTING_UP = FLUENT | facts.MUTATORS | facts.PARAMETER_ITERATORS | facts.LAYER_ITERATORS
_TESTS = frozenset({"isinstance", "startswith", "endswith", "enumerate", "list"})
_STATEMENTS = (ast.Assign, ast.Expr, ast.For, ast.If)


def until_saved(statement: ast.stmt, barriers: set[ast.AST]) -> Iterator[ast.stmt]:
    """The statements that follow, up to the first that saves, loads or copies anything."""
    block = block_of(statement)
    for each in block[block.index(statement) + 1 :]:
        if not isinstance(each, DEFINITIONS):
            if each in barriers or "deepcopy" in map(last_name, ast.walk(each)):
                return
            yield each


def setup_among(
    project: Project, statements: list[ast.stmt], variable: ast.expr, changes: list[ast.expr]
) -> Iterator[ast.stmt]:
    for statement in statements:
        if "backward" in map(last_name, ast.walk(statement)):
            return
        if any(_leads_to(project, statement, change) for change in changes):
            nodes = list(ast.walk(statement))
            if dotted(variable) in map(dotted, nodes) and all(
                _can_be_repeated(project, node, statement, variable) for node in nodes
            ):
                yield statement


def _leads_to(project: Project, statement: ast.stmt, node: ast.AST, depth: int = 3) -> bool:
    function = scope_of(node).function
    if contains(statement, node) or not function or not depth or function.name == "__init__":
        return contains(statement, node)
    callers = [site.node for site in project.callers.of(function)]
    callers += project.references.of_definition(function)
    return any(_leads_to(project, statement, each, depth - 1) for each in callers)


def _can_be_repeated(
    project: Project, node: ast.AST, statement: ast.stmt, variable: ast.expr
) -> bool:
    """Whether its effect is the same whatever the weights are, and touches no other model."""
    if isinstance(node, ast.For):
        return dotted(variable) in map(dotted, ast.walk(node.iter))
    if isinstance(node, ast.stmt):
        return isinstance(node, _STATEMENTS)
    if isinstance(node, ast.Call):
        return _is_repeatable_call(project, node, statement, variable)
    if not isinstance(node, ast.Name | ast.Attribute) or not isinstance(node.ctx, ast.Load):
        return True
    owner = parent(node)
    if isinstance(node, ast.Attribute) and node.attr.startswith(facts.STATE_PREFIXES):
        return isinstance(owner, ast.Assign) or last_name(owner).startswith("requires_grad")
    found = cores_of(project, node)
    if dotted(node) == dotted(variable):
        return not any(core.wrappers for core in found)
    if _is_part(node, statement, variable) or isinstance(owner, ast.Assign):
        return True
    return not any(role_of(project, core.value) for core in found)


def _is_part(node: ast.AST, statement: ast.stmt, variable: ast.expr) -> bool:
    """Whether an expression starts with the variable, or with a loop's variable over it."""
    root = root_name(node)
    if root and is_local_to(root, [statement]):
        return True
    text, name = ast.unparse(node), ast.unparse(variable)
    return text == name or text.startswith((f"{name}.", f"{name}["))


def _is_repeatable_call(
    project: Project, call: ast.Call, statement: ast.stmt, variable: ast.expr
) -> bool:
    if any(name.startswith(facts.SURGERY) for name in project.flow.names(call.func)):
        return False
    if last_name(call.func) in _SETTING_UP | _TESTS or builds_model(project, call):
        return True
    operands = (call.func, *call.args, *(keyword.value for keyword in call.keywords))
    if any(_is_part(each, statement, variable) for each in operands):
        return _only_assigns(project, call)
    return True


def _only_assigns(project: Project, call: ast.Call) -> bool:
    """A repository function such as `freeze(model)`."""
    callees = project.flow.values(call.func)
    functions = [callee.scope for callee in callees if isinstance(callee, Function)]
    for node in (node for function in functions for node in ast.walk(function.node)):
        reads_weights = last_name(node).startswith(("data", *facts.STATE_PREFIXES))
        if isinstance(node, ast.AugAssign | ast.While) or reads_weights:
            return False
        if isinstance(node, ast.Call) and last_name(node.func) not in _SETTING_UP | _TESTS:
            if not builds_model(project, node):
                return False
    return 0 < len(functions) == len(callees)
