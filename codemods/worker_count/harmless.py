"""The uses of a count that may follow an override without changing any result."""

import ast
import re

from fixit_pickle.analysis.flow.uses import Use
from fixit_pickle.analysis.syntax.nodes import (
    ancestors,
    call_taking,
    contains,
    dotted,
    is_none,
    last_name,
    parent,
)

_REPORTING = frozenset(
    "print pprint debug info warning log log_params add_text dump dumps safe_dump save".split()
)
_WORKER_SETUP = re.compile(
    "persistent|prefetch|timeout|_context|pin_memory|worker_init|start_method"
)


def is_harmless(use: Use) -> bool:
    """Whether it reports the count, or adapts the loader to there being no workers."""
    node, owner = use.node, parent(use.node)
    for outer in ancestors(node):
        if isinstance(outer, ast.Call) and last_name(outer.func) in _REPORTING:
            return _is_only_formatted(node, outer) and _only_reports(node, outer)
        if isinstance(outer, ast.stmt):
            break
    if use.inside:
        is_compared = isinstance(owner, ast.Compare) and type(owner.ops[0]) in (ast.Eq, ast.NotEq)
        return not call_taking(node) and not (
            is_compared or isinstance(owner, ast.BinOp | ast.FormattedValue)
        )
    if isinstance(owner, ast.Compare) and is_none(owner.comparators[0]):
        return True
    return isinstance(owner, ast.Expr) or _decides_worker_setup(node)


def _only_reports(node: ast.AST, report: ast.Call) -> bool:
    """The count may be part of a file's name, or of a text that is hashed or parsed again."""
    word = last_name(report.func)
    if word == "dumps":
        taker = call_taking(report)
        return taker is not None and last_name(taker.func) in {*_REPORTING, "write"}
    return word != "save" or (bool(report.args[1:]) and contains(report.args[0], node))


def _decides_worker_setup(node: ast.AST) -> bool:
    test = node
    while isinstance(owner := parent(test), ast.Compare | ast.BoolOp | ast.UnaryOp) or (
        isinstance(owner, ast.Call) and dotted(owner.func) == "bool"
    ):
        test = owner
    if isinstance(owner, ast.If):
        return all(map(_is_worker_setup, [*owner.body, *owner.orelse]))
    if isinstance(owner, ast.IfExp):
        test = owner
    elif test is node:
        return False
    owner = parent(test)
    if isinstance(owner, ast.Dict) and test in owner.values:
        test = owner.keys[owner.values.index(test)] or test
    elif isinstance(owner, ast.keyword | ast.Assign):
        test = owner
    return _is_worker_setup(test)


def _is_worker_setup(node: ast.AST) -> bool:
    code = ast.unparse(node)
    return bool(_WORKER_SETUP.search(code)) and "Loader(" not in code


def _is_only_formatted(node: ast.AST, report: ast.Call) -> bool:
    for owner in ancestors(node):
        if owner is report:
            break
        if isinstance(owner, ast.BinOp):
            if not (isinstance(owner.op, ast.Mod | ast.Add) and _has_text(owner.left)):
                return False
        elif isinstance(owner, ast.Call):
            if last_name(owner.func) not in ("format", "str"):
                return False
        elif isinstance(owner, ast.Subscript):
            return False
    return True


def _has_text(node: ast.expr) -> bool:
    return any(isinstance(n, ast.Constant) and isinstance(n.value, str) for n in ast.walk(node))
