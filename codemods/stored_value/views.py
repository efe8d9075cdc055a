"""A dict's keys(), values() or items() on an object that gets pickled."""

import ast
import re
from functools import partial

from fixit_pickle.analysis.flow.values import Made, Value
from fixit_pickle.analysis.library.values import NOT_DICTS, VIEW_METHODS
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import brief, call_taking, dotted, method_call_on, parent
from fixit_pickle.analysis.syntax.scopes import owner_of, where
from fixit_pickle.engine.rule import Fix, Unsafe

from .edit import copy_view, keep_the_dict

_KINDS = re.compile(r"\b(list|Sequence|\w+View)\b")


def is_view(project: Project, value: Value) -> bool:
    if not isinstance(value, Made) or not isinstance(call := value.node, ast.Call):
        return False
    if not isinstance(call.func, ast.Attribute) or call.func.attr not in VIEW_METHODS:
        return False
    if call.args or call.keywords or value.name.startswith(NOT_DICTS):
        return False
    if not value.name.endswith(call.func.attr):
        return False
    if value.name.startswith(("builtins.dict", "collections.", "json.")):
        return True
    # Of an unknown object: no dict's view is indexed, or has attributes.
    owners = (parent(use.node) for use in project.uses.of(call).so_far if not use.inside)
    return not any(
        isinstance(owner, ast.Subscript) or getattr(owner, "attr", "isdisjoint") != "isdisjoint"
        for owner in owners
    )


def fix_view(project: Project, call: ast.Call) -> Fix:
    assert isinstance(call.func, ast.Attribute)
    mapping, method = call.func.value, call.func.attr
    uses = project.uses.of_itself(call).in_repository()
    for test in filter(None, map(call_taking, uses)):
        # An assertion that the view fails decides nothing in a run that works.
        is_choice = dotted(test.func) == "isinstance" and not isinstance(parent(test), ast.Assert)
        if is_choice and _KINDS.search(ast.unparse(test.args[-1])):
            raise Unsafe(f"{where(test)} would take a copy for something else. Copy it by hand.")
    as_set = next(filter(_is_set_operand, uses), None)
    changes = (project.mutations.later_change(e, call, keys=()) for e in _with_owner(mapping))
    if change := next(filter(None, changes), None):
        if method == "keys" and not as_set and all(_suits_a_dict(project, use) for use in uses):
            description = (
                "The dict itself is kept in place of the view, which saw later changes as it does."
            )
            return Fix(description, partial(keep_the_dict, call))
        raise Unsafe(
            f"The view follows later changes to the dict ({where(change)}), and a copy would not. "
            f"Keep `{brief(mapping)}` itself, and call `.{method}()` where it is used."
        )
    others = [use for use in uses if not _is_order_free(use)]
    if as_set and (method != "keys" or others):
        raise Unsafe(
            f"It is used as a set ({where(as_set)}), which a list can't be. "
            f"Keep `{brief(mapping)}` itself, and call `.{method}()` where it is used."
        )
    # A list would make each `in` a scan of the whole vocabulary.
    is_searched = method == "keys" and any(map(_is_searched, uses))
    if as_set or (is_searched and not others):
        kind = "set"
    elif is_searched and all(_suits_a_dict(project, use) for use in uses):
        kind = "dict.fromkeys"
    else:
        kind = "list"
    description = f"The view becomes a copy, made by `{kind}`; the dict does not change afterwards."
    return Fix(description, partial(copy_view, call, kind))


def _with_owner(mapping: ast.expr) -> list[ast.expr]:
    """Setting an attribute of `x` changes `vars(x)`."""
    match mapping:
        case ast.Attribute(owner, "__dict__") | ast.Call(ast.Name("vars"), [owner]):
            return [mapping, owner]
    return [mapping]


def _is_searched(node: ast.expr) -> bool:
    owner = parent(node)
    return (
        isinstance(owner, ast.Compare)
        and isinstance(owner.ops[0], ast.In | ast.NotIn)
        and owner.comparators[0] is node
    )


def _is_set_operand(node: ast.expr) -> bool:
    owner = parent(node)
    if isinstance(owner, ast.BinOp | ast.AugAssign):
        return isinstance(owner.op, ast.BitAnd | ast.BitOr | ast.BitXor | ast.Sub)
    if isinstance(owner, ast.Compare):
        return not isinstance(owner.ops[0], ast.In | ast.NotIn | ast.Is | ast.IsNot)
    called = method_call_on(node)
    return bool(called and called[0] == "isdisjoint")


def _is_order_free(node: ast.expr) -> bool:
    call = call_taking(node)
    if call and isinstance(call.func, ast.Name) and not owner_of(call.func):
        return dotted(call.func) in ("len", "set", "frozenset", "bool") or (
            dotted(call.func) == "sorted" and not call.keywords
        )
    is_test = isinstance(parent(node), ast.If | ast.IfExp | ast.UnaryOp | ast.Compare)
    return is_test or _is_searched(node) or (_is_set_operand(node) and _has_set_beside(node))


def _has_set_beside(node: ast.expr) -> bool:
    """A view combines with any iterable, but a set only with a set or another view."""
    owner = parent(node)
    if not isinstance(owner, ast.BinOp):
        return not isinstance(owner, ast.AugAssign)
    other = owner.right if owner.left is node else owner.left
    if isinstance(other, ast.Call):
        name = dotted(other.func) or ""
        return name in ("set", "frozenset") or name.endswith(".keys")
    return isinstance(other, ast.Set | ast.SetComp)


def _suits_a_dict(project: Project, node: ast.expr) -> bool:
    """Whether a dict does here what its keys() does."""
    return _is_order_free(node) or project.callers.iterates(node)
