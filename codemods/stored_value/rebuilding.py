"""Classes whose objects pickle, but that a worker fails to put together again."""

import ast
from collections.abc import Callable
from functools import partial

from fixit_pickle.analysis.flow.classes import definition_of
from fixit_pickle.analysis.processes.pickling import Pickled
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    assigned_expression,
    defaults,
    is_docstring,
    last_name,
    positional_parameters,
)
from fixit_pickle.analysis.syntax.scopes import Scope, inner_scope, method_of_self
from fixit_pickle.editing.editor import Editor
from fixit_pickle.engine.rule import Finding, Fix

from .edit import Content, add_reduce, define_getattr, refuse_pickle_names

_HOOKS = ("__reduce__", "__reduce_ex__", "__getnewargs__", "__getnewargs_ex__")
_STATE_HOOKS = ("__getstate__", "__setstate__", "__slots__")
_VALUES = ("tuple", "frozenset", "int", "float", "bytes", "str")
_MAPPINGS = ("dict", "OrderedDict", "defaultdict", "Counter")
# Their own `__reduce__` calls the class, with this many arguments.
_CALLS_THE_CLASS = {"OrderedDict": 0, "defaultdict": 1, "Counter": 1, "set": 1, "deque": 0}


def rebuild_finding(project: Project, cls: Scope, pickled: Pickled) -> Finding | None:
    classes = project.classes
    if any(classes.lookup(cls, name) for name in _HOOKS):
        return None
    for binding in (b for base in classes.mro(cls) for b in base.bindings.get("__getattr__", ())):
        edit = _guarding_of(project, cls, binding)
        if edit and not any(classes.lookup(cls, name) for name in _STATE_HOOKS):
            message = "Before Python 3.11, pickle takes this `__getattr__`'s answer for a method."
            fix = Fix("It now refuses the names that pickle looks for.", edit)
            return Finding(binding, message, pickled.steps(), fix, kind="getattr")
    bases = classes.library_bases(cls) or ["builtins.object"]
    package, _, base = bases[0].rpartition(".")
    if bases[1:] or package not in ("builtins", "collections"):
        return None
    if not (fault := _fault(project, cls, base)):
        return None
    method, problem = fault
    message = f"A worker can't rebuild this object: {problem}."
    content = _content(base)
    if (
        not content
        or not method.owner_class
        or _needs_constructor(method.owner_class)
        or any(hook in each.bindings for each in classes.family(cls) for hook in _STATE_HOOKS)
    ):
        advice = "Give the class a `__reduce__` that returns the constructor's arguments."
        return Finding(method.node, message, pickled.steps(), advice=advice)
    description = "A `__reduce__` rebuilds it from its content, without the class's own methods."
    fix = Fix(
        description, partial(add_reduce, definition_of(method.owner_class), bases[0], content)
    )
    return Finding(method.node, message, pickled.steps(), fix)


def _needs_constructor(cls: Scope) -> bool:
    """Its objects are their own `__dict__`, or `__new__` keeps a table of them."""
    stores = (store for method in cls.children for store in method.attribute_stores)
    nodes = (node for new in cls.bindings.get("__new__", ()) for node in ast.walk(new))
    return any(store.attr == "__dict__" for store in stores) or any(
        isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store) for node in nodes
    )


def _guarding_of(project: Project, cls: Scope, hook: ast.AST) -> Callable[[Editor], None] | None:
    """The edit for a dict's `__getattr__` that answers every name with an item."""
    if "builtins.dict" not in project.classes.library_bases(cls):
        return None
    match assigned_expression(hook) or hook:
        case ast.Attribute(_, "__getitem__" | "get") as lookup:
            return partial(define_getattr, lookup)
        case ast.FunctionDef(body=[*before, ast.Return(item)]) if all(map(is_docstring, before)):
            match item:
                case ast.Subscript(table) | ast.Call(ast.Attribute(table, "get")):
                    if method_of_self(table) and not project.classes.lookup(cls, "__getitem__"):
                        return partial(refuse_pickle_names, inner_scope(hook))
    return None


def _fault(project: Project, cls: Scope, base: str) -> tuple[Scope, str] | None:
    new, init = (project.classes.method(cls, name) for name in ("__new__", "__init__"))
    given = int(base in _VALUES and base != "frozenset") if base not in _CALLS_THE_CLASS else 0
    if new and not _takes(new, given + (base == "frozenset")):
        return new, "pickle calls `__new__` with other arguments than it takes"
    if init and base in _CALLS_THE_CLASS and not _takes(init, _CALLS_THE_CLASS[base]):
        return init, f"pickle calls a {base}'s `__init__` with other arguments than it takes"
    if init and base == "defaultdict" and not _passes_first_on(init):
        if positional_parameters(init.definition)[1:]:
            return init, "pickle gives `__init__` the factory in place of its own argument"
    fillers = ("__setitem__",) if base in _MAPPINGS else ("extend", "append") * (base == "list")
    for method in filter(None, (project.classes.method(cls, name) for name in fillers)):
        if base not in _CALLS_THE_CLASS and (name := _own_attribute(project, cls, method)):
            return method, f"pickle calls `{method.name}` before `self.{name}` is set"
    return None


def _takes(method: Scope, count: int) -> bool:
    function = method.definition
    positional, optional = positional_parameters(function)[1:], defaults(function)
    required = [
        each for each in (*positional[count:], *function.args.kwonlyargs) if each not in optional
    ]
    return not required and (count <= len(positional) or bool(function.args.vararg))


def _passes_first_on(init: Scope) -> bool:
    first = [each.arg for each in positional_parameters(init.definition)[1:2]]
    calls = (call for call in init.calls if last_name(call.func) == "__init__")
    return any(last_name(argument) in first for call in calls for argument in call.args)


def _own_attribute(project: Project, cls: Scope, method: Scope) -> str | None:
    """One that the method reads, and that only an initialised object has."""
    classes = project.classes
    stored = {name for each in classes.mro(cls) for name in classes.self_stores(each)}
    nodes = list(ast.walk(method.node))
    if any(
        last_name(node) in ("hasattr", "getattr") or isinstance(node, ast.Try) for node in nodes
    ):
        return None
    reads = (n for n in nodes if isinstance(n, ast.Attribute) and method_of_self(n.value))
    names = (n.attr for n in reads if n.attr in stored and not classes.lookup(cls, n.attr))
    return next(names, None) if not classes.lookup(cls, "__getattr__") else None


def _content(base: str) -> Content | None:
    if base in _VALUES:
        return Content.VALUE
    return {"object": Content.NONE, "list": Content.LIST}.get(base) or (
        Content.MAPPING if base in _MAPPINGS else None
    )
