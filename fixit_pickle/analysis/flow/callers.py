"""Who calls this function, class or library name?"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..library.boundaries import LOCAL_CALLBACKS, Callback, Kind
from ..library.objects import ITERATORS, SEQUENCES
from ..syntax.nodes import (
    DEFINITIONS,
    call_of,
    call_taking,
    defaults,
    dotted,
    last_name,
    method_call_on,
    parameters,
    parent,
    positional_parameters,
)
from ..syntax.scopes import Scope, inner_scope, method_of_self, reference_to, scope_of
from .calls import direct_argument
from .classes import definition_of
from .memo import Part, query
from .values import (
    Argument,
    Class,
    External,
    Function,
    Instance,
    Invocation,
    Passing,
    frame_of,
    invocation_of,
    is_unknown,
    may_be_same,
)

_ITERATING = SEQUENCES | ITERATORS | {f"builtins.{n}" for n in ("enumerate", "zip", "next", "sum")}
_IMPLICIT = ("__call__", "forward", "__getitem__", "__iter__", "__next__", "__len__", "__enter__")


class CallSite(NamedTuple):
    invocation: Invocation
    # Whether `self` is supplied without being among the arguments.
    is_bound: bool = False
    # A library makes the call, as for `partial(f)` or `Thread(target=f)`.
    is_indirect: bool = False
    # ...and makes it in another process.
    is_remote: bool = False

    @property
    def node(self) -> ast.expr:
        return self.invocation.node


class Callers(Part):
    @query([])
    def of(self, function: Scope) -> list[CallSite]:
        cls = function.owner_class
        if cls and function.name == "__init__":
            return self._of_initializer(function, cls)
        references = self.project.references.of_definition(function)
        if function.is_property:
            return [CallSite(Invocation(node, ()), True) for node in references]
        sites = [
            site._replace(is_bound=self._binds(node, function))
            for node in references
            for site in self._calls_through(node)
        ]
        if cls and function.name in _IMPLICIT:
            sites += self._implicit(function, cls)
        elif cls:
            for node in self._triggers(function, cls):
                sites.append(CallSite(_opaque(node), True, is_indirect=True))
        for made in self.classes_made_by(function):
            sites += (CallSite(each, True) for each in self.constructions(made))
        # Of several overrides, a call reaches only those that can take its arguments.
        return [
            s
            for s in sites
            if not cls or s.is_indirect or _fits(s.invocation, function, s.is_bound)
        ]

    @query([])
    def on(self, method: Scope, instance: Instance) -> list[CallSite]:
        """The calls of a method that may have this object as their receiver."""
        project, sites = self.project, []
        lineage = project.classes.mro(instance.cls.scope)
        is_init, built = method.name == "__init__", None
        for site in self.of(method):
            node, frame = site.node, frame_of(instance)
            func = node.func if isinstance(node, ast.Call) else None
            if caller := _delegating_method(site):
                if caller.owner_class not in lineage:
                    continue
                frame = project.calls.method_frame(caller, instance)
            elif is_init:
                if instance.invocation:
                    continue
                built = built or {each.node for each in self.constructions(instance.cls.scope)}
                if node not in built:
                    continue
            elif isinstance(func, ast.Attribute) and site.is_bound and not site.is_indirect:
                receivers = project.flow.values(func.value, frame)
                if not any(is_unknown(r) or may_be_same(r, instance) for r in receivers):
                    continue
            sites.append(site._replace(invocation=site.invocation._replace(frame=frame)))
        return sites

    @query([])
    def constructions(self, cls: Scope) -> list[Invocation]:
        """The calls that make an object of this very class."""
        nodes = list(self.project.references.of_definition(cls))
        for base in self.project.classes.mro(cls):
            for method in base.children:
                if "classmethod" in method.decorators and method.receiver_parameter:
                    nodes += self.project.references.reads(method.receiver_parameter)
        guesses = () if cls.is_local else self.project.lookups.of(cls)
        found = [
            site.invocation
            for node in nodes
            for site in self._calls_through(node)
            if not (node in guesses and self.project.calls.would_recurse(Class(cls), site.node))
        ]
        return found or self._blind_constructions(cls)

    def _blind_constructions(self, cls: Scope) -> list[Invocation]:
        """A dataset or loader that no code builds is named in a configuration file."""
        project = self.project
        is_data = "__getitem__" in cls.bindings or any(
            word in cls.name.lower() for word in ("data", "load")
        )
        initializer = project.classes.method(cls, "__init__") if is_data else None
        if not initializer or project.classes.subclasses(cls):
            return []
        sites = (s for node in project.lookups.blind() for s in self._calls_through(node))
        return [site.invocation for site in sites if _fits(site.invocation, initializer, True)]

    def classes_made_by(self, method: Scope) -> list[Scope]:
        """A `__new__` makes its own class's objects, and a metaclass's `__call__` its users'."""
        classes, cls = self.project.classes, method.owner_class
        roots = [cls] if cls and method.name == "__new__" else []
        if cls and method.name == "__call__":
            is_meta = not {"builtins.type", "abc.ABCMeta"}.isdisjoint(classes.library_bases(cls))
            uses = map(parent, self.project.references.of_definition(cls) if is_meta else ())
            users = (parent(each) for each in uses if getattr(each, "arg", "") == "metaclass")
            roots = [inner_scope(each) for each in users if isinstance(each, ast.ClassDef)]
        return [each for root in roots for each in (root, *classes.subclasses(root))]

    def _of_initializer(self, initializer: Scope, cls: Scope) -> list[CallSite]:
        classes, sites = self.project.classes, []
        for each in (cls, *classes.subclasses(cls)):
            if classes.method(each, "__init__") is initializer:
                sites += [CallSite(invocation, True) for invocation in self.constructions(each)]
            for call in _initializer_calls(each) if each is not cls else ():
                for callee in self.project.flow.values(call.func):
                    if isinstance(callee, Function) and callee.scope is initializer:
                        sites.append(CallSite(invocation_of(call), callee.receiver is not None))
                        break
        return sites

    def _objects_with(self, method: Scope, cls: Scope) -> Iterator[Invocation]:
        """The calls that make an object of the class, or of a subclass that keeps this method."""
        classes = self.project.classes
        for each in (cls, *classes.subclasses(cls)):
            if classes.method(each, method.name) is method:
                yield from self.constructions(each)

    def _implicit(self, method: Scope, cls: Scope) -> Iterator[CallSite]:
        """`obj(...)`, `obj[i]`, `len(obj)`, `with obj` and `for x in obj`."""
        classes = self.project.classes
        nodes = [
            use.node
            for invocation in self._objects_with(method, cls)
            for use in self.project.uses.of(invocation.node).in_read_code()
            if not use.inside
        ]
        for base in classes.mro(cls):
            for other in base.children:
                if other.receiver_parameter:
                    nodes += self.project.references.reads(other.receiver_parameter)
        for node in dict.fromkeys(nodes):
            if invocation := self._implicit_call(node, method.name):
                yield CallSite(invocation, True, is_indirect=invocation.node is node)

    def _implicit_call(self, node: ast.expr, method: str) -> Invocation | None:
        owner = parent(node)
        if method in ("__call__", "forward"):
            return invocation_of(call) if (call := call_of(node)) else None
        if method == "__getitem__" and isinstance(owner, ast.Subscript) and owner.value is node:
            return Invocation(owner, (Argument(owner.slice),))
        if method == "__len__":
            is_called = isinstance(owner, ast.Call) and dotted(owner.func) == "len"
        elif method == "__enter__":
            is_called = isinstance(owner, ast.withitem)
        else:
            is_called = self.iterates(node)
        return _opaque(node) if is_called else None

    def _triggers(self, hook: Scope, cls: Scope) -> Iterator[ast.expr]:
        """What makes Python run a dataclass's `__post_init__`, `__init_subclass__` or a setter."""
        classes, references = self.project.classes, self.project.references
        if hook.name == "__post_init__":
            yield from (invocation.node for invocation in self._objects_with(hook, cls))
        elif hook.name == "__init_subclass__":
            for each in classes.subclasses(cls):
                yield from definition_of(each).bases[:1]
        elif "setter" in hook.decorators:
            family = classes.family(cls)
            stores = references.attribute_stores(hook.name)
            yield from (each for each in stores if references.may_be_of(each.value, family, False))

    def iterates(self, node: ast.expr) -> bool:
        """Whether the code around an expression loops over it."""
        owner = parent(node)
        if isinstance(owner, ast.For | ast.comprehension):
            return owner.iter is node
        if method := method_call_on(node):
            return method[0] in ("__iter__", "__next__")
        if isinstance(owner, ast.Call) and owner.func is not node:
            return not _ITERATING.isdisjoint(self.project.flow.names(owner.func))
        return isinstance(owner, ast.YieldFrom | ast.Starred)

    def _binds(self, reference: ast.expr, function: Scope) -> bool:
        if not function.receiver_parameter or not isinstance(reference, ast.Attribute):
            return False
        holders = self.project.flow.values(reference.value)
        through_class = bool(holders) and all(isinstance(holder, Class) for holder in holders)
        return "classmethod" in function.decorators or not through_class

    @query([])
    def _calls_through(self, reference: ast.expr) -> list[CallSite]:
        if call := call_of(reference):
            return [CallSite(invocation_of(call))]
        if site := _decoration(reference):
            return [site]
        sites = []
        for use in self.project.uses.of(reference).in_read_code():
            if use.inside:
                continue
            if call := call_of(use.node):
                sites.append(CallSite(invocation_of(call)))
            elif site := _decoration(use.node):
                sites.append(site)
            elif call := call_taking(use.node):
                sites += self._called_back(use.node, call)
        return sites

    def _called_back(self, function: ast.expr, call: ast.Call) -> Iterator[CallSite]:
        invocation = invocation_of(call)
        for name, callback, is_remote in self.callbacks(call):
            given = direct_argument(invocation, callback.function)
            if not given or given.node is not function:
                continue
            arguments = tuple(_callback_arguments(invocation, callback))
            later = self._calls_through(call) if name == "functools.partial" else []
            for site in later:
                yield site._replace(invocation=site.invocation.after(arguments))
            if not later:
                yield CallSite(Invocation(call, arguments), is_indirect=True, is_remote=is_remote)

    def callbacks(self, call: ast.Call) -> Iterator[tuple[str, Callback, bool]]:
        """The library's name, how it calls a function back, and whether in another process."""
        for name in sorted(self.project.flow.names(call.func)):
            if name in LOCAL_CALLBACKS:
                yield name, LOCAL_CALLBACKS[name], False
            elif boundary := self.project.library.call(name).boundary:
                is_remote = boundary.kind in (Kind.LOADER, Kind.PROCESS) and not boundary.may_stay
                yield from ((name, callback, is_remote) for callback in boundary.callbacks)

    @query([], is_table=True)
    def of_library(self, name: str) -> list[Invocation]:
        """The calls of `torch.save`, or of a method such as `multiprocessing.Pool().map`.

        For a class, this includes the calls by which the repository's subclasses initialise it.
        """
        project, (maker, is_method, method) = self.project, name.rpartition("().")
        package = name.partition(".")[0]
        if package != "builtins" and not any(
            map(project.mentioning, project.library.packages(package))
        ):
            return []
        if is_method:
            calls = list(self._method_calls(self.of_library(maker), method))
            # Other calls than the class itself may give such objects.
            givers = [each for each, call in project.library.calls.items() if call.returns == maker]
            if givers and any(self.of_library(each) for each in (maker, *givers) if each != name):
                named = map(call_of, project.references.of_library(name))
                calls += (invocation_of(call) for call in named if call)
            return list(dict.fromkeys(calls))
        references = self.memo.each(self.project.references.of_library(name))
        found = [site.invocation for node in references for site in self._calls_through(node)]
        for cls in self.memo.each(self.project.classes.derived_from(name)):
            if not self.project.classes.method(cls, "__init__"):
                found += self.constructions(cls)
            for call in _initializer_calls(cls):
                callees = self.project.flow.names(call.func)
                # A base of the repository's that comes later does not hide the library's.
                is_first = self.project.classes.bases(cls)[:1] == [External(name)]
                if f"{name}().__init__" in callees or (is_first and _is_on_super(call)):
                    found.append(invocation_of(call))
                elif f"{name}.__init__" in callees:
                    found.append(Invocation(call, invocation_of(call).arguments[1:]))
        return list(dict.fromkeys(found))

    def _method_calls(self, makers: Iterable[Invocation], method: str) -> Iterator[Invocation]:
        found = (
            self.project.uses.of(maker.node).in_read_code() for maker in self.memo.each(makers)
        )
        for use in {use: None for uses in found for use in uses}:
            called = method_call_on(use.node)
            if called and called[0] == method and not use.inside:
                yield invocation_of(called[1])


def _opaque(node: ast.expr) -> Invocation:
    return Invocation(node, (Argument(node, None, Passing.OPAQUE),))


def _decoration(node: ast.expr) -> CallSite | None:
    """`@register` calls its function with the definition, which a registry may then hand out."""
    definition = parent(node)
    if not isinstance(definition, DEFINITIONS) or node not in definition.decorator_list:
        return None
    return CallSite(Invocation(node, (Argument(reference_to(definition)),)), is_indirect=True)


def _fits(invocation: Invocation, method: Scope, is_bound: bool) -> bool:
    """Whether a call's arguments may suit a method's parameters."""
    function, signature = method.definition, method.definition.args
    if method.decorators - {"staticmethod", "classmethod"}:
        return True
    positional = [parameter.arg for parameter in positional_parameters(function)[is_bound:]]
    plain = [a for a in invocation.arguments if a.passing is Passing.PLAIN]
    count = sum(not argument.keyword for argument in plain)
    given = {*positional[:count], *(argument.keyword for argument in plain if argument.keyword)}
    known = {parameter.arg for parameter in parameters(function)}
    required = set(positional) - {parameter.arg for parameter in defaults(function)}
    return (
        bool(count <= len(positional) or signature.vararg)
        and bool(given <= known or signature.kwarg)
        and (len(plain) < len(invocation.arguments) or required <= given)
    )


def _initializer_calls(cls: Scope) -> list[ast.Call]:
    definitions = [b for b in cls.bindings.get("__init__", ()) if isinstance(b, ast.FunctionDef)]
    calls = (call for definition in definitions for call in inner_scope(definition).calls)
    return [call for call in calls if last_name(call.func) == "__init__"]


def _is_on_super(call: ast.Call) -> bool:
    receiver = getattr(call.func, "value", None)
    return isinstance(receiver, ast.Call) and dotted(receiver.func) == "super"


def _delegating_method(site: CallSite) -> Scope | None:
    """If the call is `self.m()`, `super().m()` or `Base.m(self)`: the method that makes it."""
    call = site.node
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute):
        return None
    receiver = call.func.value
    if _is_on_super(call):
        return scope_of(call).function
    if not site.is_bound and call.args:
        return method_of_self(call.args[0])
    return method_of_self(receiver)


def _callback_arguments(invocation: Invocation, callback: Callback) -> Iterator[Argument]:
    yield from [Argument(invocation.node, None, Passing.OPAQUE)] * callback.leading
    if callback.forwards_rest:
        yield from invocation.arguments[1:]
    if callback.args and (given := direct_argument(invocation, callback.args)):
        yield Argument(given.node, None, Passing.EACH if callback.args.each else Passing.STAR)
    if callback.kwargs and (given := direct_argument(invocation, callback.kwargs)):
        yield Argument(given.node, None, Passing.DOUBLE_STAR)
