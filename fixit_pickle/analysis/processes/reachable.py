"""The code that some functions and objects may run, and the globals that it reads."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from ..behaviour.introspection import lists_names
from ..flow.gaps import watched
from ..flow.references import may_name_module
from ..flow.strings import ANY, Patterns, overlap, patterns_of
from ..flow.values import (
    Class,
    External,
    Flow,
    Function,
    Generator,
    Instance,
    RepoModule,
    Value,
    origin,
)
from ..library.framework_calls import ENVIRONMENT_METHODS, ENVIRONMENTS
from ..syntax.nodes import assigned_expression, defaults, is_scalar, last_name, member_of, parent
from ..syntax.scopes import Module, Scope, is_own_class, method_of_self, module_of
from .holdings import Held

if TYPE_CHECKING:
    from ..project import Project

_OF_WITH = ("__enter__", "__exit__")
_CALLED_BY_LIBRARIES = frozenset({"forward", "apply", "get", "len", "_transform"})


def is_called_by_libraries(method: str) -> bool:
    return method in _CALLED_BY_LIBRARIES or (method.endswith("__") and method not in _OF_WITH)


class Reachable:
    """Everything that some functions and classes may run. Methods are matched by name."""

    def __init__(
        self, project: Project, functions: Iterable[Scope], objects: Iterable[Scope]
    ) -> None:
        """`objects` are classes whose instances already exist, so `__init__` does not run."""
        self._project = project
        self.functions: dict[Scope, None] = {}
        # Each with whether its `__init__` runs.
        self.classes: dict[Scope, bool] = {}
        self.attribute_names: set[str] = set(_CALLED_BY_LIBRARIES)
        # Each global that is read, as `name` or `module.name`, with the places that read it.
        self.globals: dict[tuple[Module, str], list[ast.expr]] = defaultdict(list)
        # Methods and the values of class variables, until some code spells their name.
        self._waiting: dict[str, list[Scope | ast.expr]] = defaultdict(list)
        self._opened: set[Value] = set()
        # Those that code has under another name, and the attributes that may be theirs.
        self._loose_modules: dict[Module, None] = {}
        self._members: dict[str, list[ast.Attribute]] = defaultdict(list)
        self._added: set[tuple[Scope, bool]] = set()
        self._pending: list[Scope] = []
        for cls in objects:
            self._add_class(cls, is_constructed=False)
        for function in functions:
            self._add(function)
        for function in self._pending:
            self._scan(function)
            if function is self._pending[-1]:
                self._read_loose_modules()

    def _add(self, scope: Scope) -> None:
        if scope.is_class:
            self._add_class(scope, is_constructed=True)
        elif scope not in self.functions:
            self.functions[scope] = None
            self._pending.append(scope)

    def _add_class(self, cls: Scope, is_constructed: bool) -> None:
        if (cls, is_constructed) in self._added:
            return
        self._added.add((cls, is_constructed))
        classes = self._project.classes
        bases = classes.library_bases(cls)
        is_environment = any(base.startswith(ENVIRONMENTS) for base in bases)
        hooks = ["run", *ENVIRONMENT_METHODS * is_environment] if bases else []
        if not all(map(self._project.library.is_dataset, classes.foreign_bases(cls))):
            # What the repository never calls is there for the library, as `apply_to_mask` is.
            names = (method.name for base in classes.mro(cls) for method in base.children)
            hooks += (n for n in names if n != "__init__" and not self._project.mentioning(f".{n}"))
        for hook in filter(None, (classes.method(cls, name) for name in hooks)):
            self._add(hook)
        for base in classes.mro(cls):
            if self.classes.get(base) in (True, is_constructed):
                continue
            self.classes[base] = is_constructed
            factories = (k for c in base.calls for k in c.keywords if k.arg == "default_factory")
            keywords = (*getattr(base.node, "keywords", ()), *factories)
            for keyword in keywords if is_constructed else ():
                self._add_held(self._project.flow.values(keyword.value), keyword)
            for method in base.children:
                if method.name in ("__init__", "__post_init__"):
                    if is_constructed:
                        self._add(method)
                elif method.name in self.attribute_names or is_called_by_libraries(method.name):
                    self._add(method)
                else:
                    self._waiting[method.name].append(method)
            members = map(member_of, base.module.index.names.get(base.name, ()))
            for store in (*(b for each in base.bindings.values() for b in each), *members):
                if store and isinstance(getattr(store, "ctx", None), ast.Store):
                    if value := assigned_expression(store):
                        self._waiting[last_name(store)].append(value)
                    if last_name(store) in self.attribute_names:
                        self._add_methods(last_name(store))

    def _scan(self, function: Scope) -> None:
        for scope in function.walk():
            self.functions[scope] = None
            for read, owner in scope.global_reads:
                if owner or scope.module.has_star_import:
                    if not owner or not owner.outer:
                        self.globals[scope.module, read.id].append(read)
                    self._follow(read)
            for member in scope.attributes:
                self._members[member.attr].append(member)
        for default in defaults(function.definition).values() if function.is_function else ():
            self._add_value(default)
        for decorator in getattr(function.node, "decorator_list", ()):
            # What runs is the wrapper that it returns.
            for value in self._project.flow.values(decorator):
                if isinstance(value, Function):
                    for wrapper in value.scope.children:
                        self._add(wrapper)
                elif isinstance(value, Class):
                    self._add_class(value.scope, is_constructed=False)
        for name in function.attribute_names:
            if name != "__init__":
                self._add_methods(name)
        for call in (call for scope in function.walk() for call in scope.calls):
            word = last_name(call.func)
            if cls := _class_made_again(call):
                self._add(cls)
            elif word == "getattr" and call.args[1:]:
                self._look_up(call)
            elif word == "import_module":
                self._follow(call)
            elif word == "globals" and isinstance(item := parent(call), ast.Subscript):
                self._take_from(function.module, self._names_in(item.slice), item)

    def _names_in(self, key: ast.expr) -> Patterns:
        return watched(partial(patterns_of, self._project, key)).so_far

    def _look_up(self, call: ast.Call) -> None:
        holder, names = call.args[0], self._names_in(call.args[1])
        for pattern in names if method_of_self(holder) or ANY not in names else ():
            waiting = list(self._waiting) if ANY in pattern else [pattern]
            for name in (n for n in waiting if n in self._waiting and overlap(pattern, n)):
                self._add_methods(name)
        if ast.unparse(holder).endswith("modules[__name__]"):
            self._take_from(module_of(call), names, call)
        for value in self._project.flow.values(holder) if may_name_module(holder) else ():
            if isinstance(value, RepoModule) and value.module:
                self._take_from(value.module, names, call)

    def _take_from(self, module: Module, names: Patterns, read: ast.expr) -> None:
        """The globals that a name in a string may pick."""
        for name in module.scope.bindings:
            if any(overlap(pattern, name) for pattern in names):
                # A name that may be any is taken to pick code.
                if ANY not in names:
                    self.globals[module, name].append(read)
                self._add_held(self._project.flow.exported(module, name), read)

    def _add_methods(self, name: str) -> None:
        self.attribute_names.add(name)
        for member in self._waiting.pop(name, ()):
            self._add(member) if isinstance(member, Scope) else self._add_value(member)

    def _follow(self, node: ast.expr) -> None:
        if _is_first_argument_of_super(node):
            return
        flow, member = self._project.flow.values(node), member_of(node)
        modules = [each.module for each in flow if isinstance(each, RepoModule) and each.module]
        if lists_names(node):
            for module in modules:
                for name in module.scope.bindings:
                    self.globals[module, name].append(node)
        elif member and any(isinstance(each, RepoModule) for each in flow):
            for module in modules:
                self.globals[module, member.attr].append(member)
            if isinstance(member.ctx, ast.Load):
                self._follow(member)
            flow = {value: step for value, step in flow.items() if type(value) is not RepoModule}
        elif isinstance(parent(node), ast.Subscript):
            self._add_held(self._project.containers.item(flow, None), node)
        self._add_held(flow, node)

    def _add_value(self, node: ast.expr) -> None:
        """With what it is made of, as `property(getter)` is."""
        given = node.args if isinstance(node, ast.Call) else []
        for each in (node, *(name for name in given if isinstance(name, ast.Name))):
            if not is_scalar(each):
                self._add_held(self._project.flow.quick_values(each).so_far, node)

    def _add_held(self, flow: Flow, at: ast.AST) -> None:
        """The code of some values and of all that they hold, as a pipeline holds its steps."""
        for value in (each for each in flow if type(each) is not External):
            if value not in self._opened and not is_scalar(origin(value)):
                parts = watched(partial(self._unopened_parts, value, at))
                for each in (value, *parts.so_far):
                    self._opened.add(each)
                    self._add_code(each)

    def _unopened_parts(self, value: Value, at: ast.AST) -> list[Value]:
        """Many values hold the same objects, which need only one walk."""
        parts = self._project.pickling.parts_of({value: None}, at, lambda v: v not in self._opened)
        return [each.value for each in parts if each.held is not Held.CLASS]

    def _add_code(self, value: Value) -> None:
        if isinstance(value, Function | Class):
            self._add(value.scope)
        elif isinstance(value, Instance):
            self._add_class(value.cls.scope, is_constructed=False)
        elif isinstance(value, Generator):
            self._add(value.frame.scope)
        elif isinstance(value, RepoModule) and value.module:
            self._loose_modules[value.module] = None

    def _read_loose_modules(self) -> None:
        """As by the `opt.size` of a function that is given the module `opt`."""
        flow = self._project.flow
        for module in list(self._loose_modules):
            for name in module.scope.bindings:
                for member in self._members.get(name, ()):
                    holders = flow.quick_values(member.value).so_far
                    if any(getattr(each, "module", None) is module for each in holders):
                        if member not in self.globals[module, name]:
                            self.globals[module, name].append(member)
                            self._add_held(flow.exported(module, name), member)


def _class_made_again(call: ast.Call) -> Scope | None:
    """By `cls(...)`, `type(self)(...)`, `self.__class__(...)` or `self.__init__(...)`."""
    match call.func:
        case ast.Call(ast.Name("type"), [own]) | ast.Attribute(own, "__class__" | "__init__"):
            method = method_of_self(own)
        case own:
            method = method_of_self(own) if is_own_class(own) else None
    return method.owner_class if method else None


def _is_first_argument_of_super(node: ast.expr) -> bool:
    call = parent(node)
    return isinstance(call, ast.Call) and getattr(call.func, "id", "") == "super"
