"""Telling names for hoisted code."""

import ast
import re

from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.flow.roles import role_of_class
from fixit_pickle.analysis.flow.values import Class, Instance
from fixit_pickle.analysis.library.objects import READS_NAME
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    ancestors,
    call_taking,
    constant_key,
    defaults,
    last_name,
    parent,
    positional_parameters,
)
from fixit_pickle.analysis.syntax.scopes import Scope, scope_of

from .obstacles import attribute_read

_SAYS_NOTHING = {"", "f", "fn", "func", "function", "target", "lambd", "default", "image", "args"}
_WRAPPING_CALLS = {"list", "tuple", "int", "float", "array", "asarray", "tensor", "Tensor", "str"}
_OPERATORS = {
    ast.Mult: "scale",
    ast.Div: "scale",
    ast.Add: "shift",
    ast.Sub: "shift",
    ast.Pow: "power",
}


def names_for_lambda(scope: Scope) -> list[str]:
    """In order of preference."""
    node = scope.node
    assert isinstance(node, ast.Lambda)
    parameters = [parameter.arg for parameter in positional_parameters(node)]
    role, action = _role(node), _action(node.body, parameters)
    subject = _word(parameters[0]) if parameters and len(parameters[0]) > 1 else ""
    home = _word(_enclosing(scope))
    if action == "identity":
        words = [action, f"{action}_{role or home}"]
    elif role:
        words = [role, f"{role}_{action}" if action else f"{home}_{role}", f"{home}_{role}"]
    elif action:
        words = (
            [f"{action}_{subject}", f"apply_{action}"] if subject else [action, f"apply_{action}"]
        )
    else:
        words = [f"transform_{subject}" if parameters else f"{home}_value"]
    return [f"_{_word(word)}" for word in words]


def names_for_definition(scope: Scope) -> list[str]:
    name, home = scope.name.lstrip("_"), _word(_enclosing(scope))
    if scope.is_class:
        return [f"_{home.title().replace('_', '')}{name}"]
    return [f"_{name}", f"_inner_{name}" if home in ("", name) else f"_{home}_{name}"]


def names_for_factory(scope: Scope) -> list[str]:
    name = _word(scope.name) + "_class" * scope.is_class
    return [f"_make_{name}", f"_make_{_word(_enclosing(scope))}_{name}"]


def is_name_read(project: Project, scope: Scope) -> bool:
    """Whether the program may look at the `__name__` of a function or class."""
    family = project.classes.mro(scope) if scope.is_class else []
    if any(getattr(n, "attr", "") == "__name__" for cls in family for n in ast.walk(cls.node)):
        return True
    # A model prints it.
    if family and role_of_class(project, scope):
        return True
    if not family:
        # Keeping a name is always safe, so a search that gives up need not hold back the edit.
        uses = watched(project.uses.of_itself(scope.node).in_read_code)
        if uses.gap:
            return bool(project.mentioning(".__name__"))
        return any(may_give_name(project, each) for each in uses.so_far)
    for module in project.mentioning(".__name__"):
        for read in module.index.attributes.get("__name__", ()):
            holder = read.value
            if isinstance(holder, ast.Call) and last_name(holder.func) == "type" and holder.args:
                holder = holder.args[0]
            elif isinstance(holder, ast.Attribute) and holder.attr == "__class__":
                holder = holder.value
            found = project.flow.quick_values(holder)
            if found.gap:
                return True
            for value in found.so_far:
                definition = value.cls if isinstance(value, Instance) else value
                if isinstance(definition, Class) and definition.scope is scope:
                    return True
    return False


def may_give_name(project: Project, function: ast.expr) -> bool:
    """To the code around it, or to a library that labels a column or a metric with it."""
    call = call_taking(function)
    return attribute_read(function) == "__name__" or bool(
        call and any(map(READS_NAME.fullmatch, project.flow.names(call.func)))
    )


def _word(text: str) -> str:
    snake = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", text).lower()
    return re.sub(r"[^a-z0-9]+", "_", snake).strip("_")[:40]


def _enclosing(scope: Scope) -> str:
    outer = scope.outer
    while outer and (not outer.name.isidentifier() or outer.name.startswith("__")):
        outer = outer.outer
    return outer.name if outer else ""


def _role(node: ast.expr) -> str:
    """What the code around it calls it: a keyword, a variable or a dict key."""
    call = call_taking(node)
    if call and last_name(call.func) == "defaultdict":
        targets = (_target(a) for a in ancestors(node) if isinstance(a, ast.Assign))
        return f"default_{next(targets, '') or 'value'}"
    owner = parent(node)
    if call and last_name(call.func) == "Lambda":
        return _role(call)
    if isinstance(owner, ast.IfExp | ast.BoolOp):
        return _role(owner)
    role = ""
    if isinstance(owner, ast.keyword):
        role = owner.arg or ""
    elif isinstance(owner, ast.arguments):
        role = next(p.arg for p, d in defaults(scope_of(owner).definition).items() if d is node)
    elif isinstance(owner, ast.Assign):
        role = _target(owner)
    elif isinstance(owner, ast.Dict) and node in owner.values:
        role = str(constant_key(owner.keys[owner.values.index(node)]) or "")
    return "" if _word(role) in _SAYS_NOTHING or len(role) < 2 else _word(role)


def _target(assignment: ast.Assign) -> str:
    target = assignment.targets[0]
    return (
        str(constant_key(target.slice) or "")
        if isinstance(target, ast.Subscript)
        else last_name(target)
    )


def _action(body: ast.expr, parameters: list[str]) -> str:
    """What it does, as far as its outermost operation tells."""
    match body:
        case ast.Name(name) if parameters == [name]:
            return "identity"
        case ast.Call(func, [ast.Call() | ast.ListComp() as inner]) if (
            last_name(func) in _WRAPPING_CALLS
        ):
            return _action(inner, parameters) or _word(last_name(func))
        case ast.Call(ast.Call() as maker):
            return _action(maker, parameters)
        case ast.Call(func, [ast.ListComp(ast.Call() as inner), *_]):
            return _action(inner, parameters)
        case ast.Call(func):
            return _word(last_name(func))
        case ast.ListComp(element) | ast.IfExp(body=element) | ast.Tuple([element, *_]):
            action = _action(element, parameters)
            return "" if action == "identity" else action
        case ast.BinOp(op=operator):
            return _OPERATORS.get(type(operator), "")
        case ast.JoinedStr():
            return "format"
        case ast.Subscript(ast.Call() as call):
            return _action(call, parameters)
        case ast.Subscript():
            return "select"
    return ""
