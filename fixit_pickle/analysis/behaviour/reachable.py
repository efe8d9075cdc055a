"""The code that some functions and objects may run, and the globals that it reads."""

import ast
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from ..flow.gaps import watched
from ..flow.layer import FlowLayer
from ..flow.references import may_name_module
from ..flow.strings import ANY, Patterns, overlap, patterns_of
from ..flow.values import Class, Flow, Function, Instance, RepoModule
from ..library.framework_calls import ENVIRONMENT_METHODS, ENVIRONMENTS
from ..syntax.nodes import last_name, parent
from ..syntax.scopes import Module, Scope, method_of_self

_OF_WITH = ("__enter__", "__exit__")
_CALLED_BY_LIBRARIES = frozenset({"forward", "apply", "get", "len", "_transform"})


def is_called_by_libraries(method: str) -> bool:
    return method in _CALLED_BY_LIBRARIES or (method.endswith("__") and method not in _OF_WITH)


class Reachable:
    """Everything that some functions and classes may run. Methods are matched by name."""

    def __init__(
        self, project: FlowLayer, functions: Iterable[Scope], objects: Iterable[Scope]
    ) -> None:
        """`objects` are classes whose instances already exist, so `__init__` does not run."""
        self._project = project
        self.functions: dict[Scope, None] = {}
        # Each with whether its `__init__` runs.
        self.classes: dict[Scope, bool] = {}
        self.attribute_names: set[str] = set(_CALLED_BY_LIBRARIES)
        # Each global that is read, as `name` or `module.name`, with the places that read it.
        self.globals: dict[tuple[Module, str], list[ast.expr]] = defaultdict(list)
        self._waiting: dict[str, list[Scope]] = defaultdict(list)
        self._added: set[tuple[Scope, bool]] = set()
        self._pending: list[Scope] = []
        for cls in objects:
            self._add_class(cls, is_constructed=False)
        for function in functions:
            self._add(function)
        for function in self._pending:
            self._scan(function)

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
        # A library calls these, as Process does.
        bases = classes.library_bases(cls)
        is_environment = any(base.startswith(ENVIRONMENTS) for base in bases)
        for name in ("run", *ENVIRONMENT_METHODS * is_environment) if bases else ():
            if called := classes.method(cls, name):
                self._add(called)
        for base in classes.mro(cls):
            if self.classes.get(base) in (True, is_constructed):
                continue
            self.classes[base] = is_constructed
            factories = (k for c in base.calls for k in c.keywords if k.arg == "default_factory")
            keywords = (*getattr(base.node, "keywords", ()), *factories)
            for keyword in keywords if is_constructed else ():
                self._add_definitions(self._project.flow.values(keyword.value))
            for method in base.children:
                if method.name in ("__init__", "__post_init__"):
                    if is_constructed:
                        self._add(method)
                elif method.name in self.attribute_names or is_called_by_libraries(method.name):
                    self._add(method)
                else:
                    self._waiting[method.name].append(method)

    def _scan(self, function: Scope) -> None:
        for scope in function.walk():
            self.functions[scope] = None
            for read, owner in scope.global_reads:
                if owner or scope.module.has_star_import:
                    if not owner or not owner.outer:
                        self.globals[scope.module, read.id].append(read)
                    self._follow(read)
        for decorator in getattr(function.node, "decorator_list", ()):
            # What runs is the wrapper that it returns.
            for value in self._project.flow.values(decorator):
                if isinstance(value, Function):
                    for wrapper in value.scope.children:
                        self._add(wrapper)
        for name in function.attribute_names:
            if name != "__init__":
                self._add_methods(name)
        for call in (call for scope in function.walk() for call in scope.calls):
            word = last_name(call.func)
            if word == "getattr" and call.args[1:]:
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
                self._add_definitions(self._project.flow.exported(module, name))

    def _add_methods(self, name: str) -> None:
        self.attribute_names.add(name)
        for method in self._waiting.pop(name, ()):
            self._add(method)

    def _follow(self, node: ast.expr) -> None:
        if _is_first_argument_of_super(node):
            return
        flow = self._project.flow.values(node)
        self._add_definitions(flow)
        if isinstance(member := parent(node), ast.Attribute):
            modules = [value for value in flow if isinstance(value, RepoModule)]
            for value in modules:
                if value.module:
                    self.globals[value.module, member.attr].append(member)
            if modules and isinstance(member.ctx, ast.Load):
                self._follow(member)
        elif isinstance(member, ast.Subscript):
            self._add_definitions(self._project.containers.item(flow, None))

    def _add_definitions(self, flow: Flow) -> None:
        for value in flow:
            if isinstance(value, Function | Class):
                self._add(value.scope)
            elif isinstance(value, Instance):
                self._add_class(value.cls.scope, is_constructed=False)


def _is_first_argument_of_super(node: ast.expr) -> bool:
    call = parent(node)
    return isinstance(call, ast.Call) and getattr(call.func, "id", "") == "super"
