"""What a piece of code calls, and what leads to it, however many calls lie between."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..flow.callers import CallSite
from ..flow.gaps import Answer, Cause, lose, watched
from ..flow.memo import Part, query
from ..flow.values import UNKNOWN, External, Flow, Function, Made, Step, Value, is_partial
from ..library.boundaries import Slot
from ..library.calls import Keeps, LibraryCall
from ..library.effects import Effect, effect_of
from ..syntax.nodes import evaluated_nodes, last_name
from ..syntax.scopes import Module, Scope, module_of, scope_of

_MAX_ENTRIES = 400
_FEW_FUNCTIONS = 20
_NEVER_CALL = ("append", "isinstance", "super", "setattr", "hasattr", "getattr")
# What Python calls on an object for `x[i]` and `for _ in x`.
_INDEXING, _ITERATING = ("__getitem__",), ("__iter__", "__next__", "__getitem__")


class CallGraph(Part):
    @query([UNKNOWN], is_table=True)
    def callees(self, call: ast.Call) -> list[Value]:
        """What a call runs: its function, and those that a library is given and may call."""
        project = self.project
        called = self._unwrapped(project.flow.values(call.func))
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        names = (each.name for each in called if isinstance(each, External))
        if any(_calls_back(name, self.project.library.call(name)) for name in names):
            for node in filter(_may_be_function, given):
                values = self._unwrapped(project.flow.quick_values(node).so_far)
                called += filter(_is_function, values)
        return called or [UNKNOWN]

    def _unwrapped(self, flow: Flow) -> list[Value]:
        found = list(flow)
        for value in found:
            if is_partial(value):
                assert isinstance(value, Made)
                inner = self.project.calls.argument(value.invocation, Slot(0, None)).flow
                found += [each for each in inner if each not in found]
        return [value for value in found if not is_partial(value)]

    def code_run_by(self, root: ast.AST | Scope, is_shallow: bool) -> tuple[list[ast.AST], bool]:
        """The calls and loops that running some code may reach, and whether those are all."""
        found: list[ast.AST] = []
        pending, seen = [root], {root}
        for each in pending[:1] if is_shallow else pending:
            if len(seen) > _FEW_FUNCTIONS and self.memo.is_thrifty:
                return found, False
            nodes, functions = self._step(each)
            found += nodes
            pending += [function for function in functions if function not in seen]
            seen.update(functions)
        return found, True

    def functions_run_by(self, roots: list[Scope]) -> Answer[list[Scope]]:
        """Those functions, and all that they may call."""

        def search() -> list[Scope]:
            found = list(dict.fromkeys(roots))
            seen = set(found)
            for function in found:
                called = self._step(function)[1]
                found += [each for each in called if each not in seen]
                seen.update(called)
            return found

        return watched(search)

    def functions_reached_by(self, statement: ast.stmt) -> Answer[list[Scope]]:
        return watched(lambda: self.functions_run_by(self._step(statement)[1]).everywhere())

    @query(([], []), is_table=True)
    def _step(self, root: ast.AST | Scope) -> tuple[list[ast.AST], list[Scope]]:
        """Its own calls and loops, and the repository's functions that it runs directly."""
        body: ast.AST | list[ast.stmt] = root.node if isinstance(root, Scope) else root
        if isinstance(root, Scope) and root.is_function:
            body = root.definition.body
        parts = body if isinstance(body, list) else [body]
        nodes = [node for part in parts for node in evaluated_nodes(part)]
        functions = dict.fromkeys(f for node in self.memo.each(nodes) for f in self._entered(node))
        kinds = (ast.Call, ast.For, ast.comprehension, ast.Starred)
        return [node for node in nodes if isinstance(node, kinds)], list(functions)

    def _entered(self, node: ast.AST) -> Iterator[Scope]:
        methods_of = self.project.classes.methods_of
        if isinstance(node, ast.Call):
            targets = map(self.project.calls.target_of, self.callees(node))
            yield from (target[0] for target in targets if target)
            if last_name(node.func) in ("list", "tuple", "next", "iter", "sorted", "enumerate"):
                yield from (m for each in node.args[:1] for m in methods_of(each, *_ITERATING))
        elif isinstance(node, ast.For | ast.comprehension):
            yield from methods_of(node.iter, *_ITERATING)
        # Inside functions nearly every subscript and attribute is of plain data, and costly to ask.
        elif isinstance(node, ast.Subscript) and not scope_of(node).function:
            yield from methods_of(node.value, *_INDEXING)
        elif isinstance(node, ast.Attribute) and not scope_of(node).function:
            yield from (m for m in methods_of(node.value, node.attr) if m.is_property)

    def callers(self, function: Scope) -> Answer[list[CallSite]]:
        """Its calls, with a gap if Python, a library or a computed name may make others."""
        return watched(lambda: self._callers(function))

    def _callers(self, function: Scope) -> list[CallSite]:
        project, name, cls = self.project, function.name, function.owner_class
        project.unread.check_call(function, function.node)
        sites = project.callers.of(function)
        if cls and name.startswith("__") and name.endswith("__"):
            lose(function.node, f"Python itself calls `{name}`", Cause.OUTSIDE)
        elif cls:
            seen = {getattr(site.node, "func", site.node) for site in sites}
            for load in project.references.attribute_loads(name):
                if load not in seen and project.references.may_be_of(load.value, [], True):
                    lose(load, f"this may be a call of `{name}`", Cause.OUTSIDE)
            for lookup in project.references.reads_by_name(cls, name):
                lose(lookup, f"`{name}` may be looked up by its name", Cause.OUTSIDE)
        return sites

    def entries(self, node: ast.AST) -> dict[ast.AST, Step | None]:
        """The module-level expressions whose evaluation may run a node, with the calls between."""
        function = scope_of(node).function
        return self._entries(function) if function else {node: None}

    @query({})
    def _entries(self, function: Scope) -> dict[ast.AST, Step | None]:
        found: dict[ast.AST, Step | None] = {}
        for site in self.project.callers.of(function):
            if len(found) >= _MAX_ENTRIES:
                lose(function.node, f"more than {_MAX_ENTRIES} places lead to `{function.name}`")
            elif not site.is_remote:
                note = f"calls `{function.name}`"
                for entry, step in self.entries(site.node).items():
                    if entry not in found and self._may_pass_on(entry, function, site):
                        found[entry] = Step(site.node, note, step)
        return found

    def _may_pass_on(self, entry: ast.AST, function: Scope, site: CallSite) -> bool:
        """A helper that many scripts give a function calls, for each, only what that one loads."""
        is_named = last_name(getattr(site.node, "func", site.node)) == function.name
        if is_named or function.owner_class or module_of(site.node) is function.module:
            return True
        return self.project.imports.is_loaded_by(function.module, module_of(entry))

    def leading_to(self, point: ast.AST) -> dict[Scope | Module, list[ast.AST]]:
        """A point, and the calls that lead to it, by the function or module that they are in."""
        found: dict[Scope | Module, list[ast.AST]] = {}
        pending = [point]
        for node in pending:
            function = scope_of(node).function
            if function and function not in found:
                pending += (site.node for site in self.project.callers.of(function))
            found.setdefault(function or module_of(node), []).append(node)
        return found


def _calls_back(name: str, call: LibraryCall) -> bool:
    """False for what only keeps a function, or runs it in another process."""
    is_kept = call.keeps is Keeps.ARGUMENTS and not name.startswith("builtins.")
    is_stored = name.rpartition(".")[2] in _NEVER_CALL
    is_sent = call.boundary and not call.boundary.may_stay
    return not (is_stored or is_sent) and (not is_kept or name == "collections.defaultdict")


def _may_be_function(node: ast.expr) -> bool:
    return isinstance(node, ast.Name | ast.Attribute | ast.Lambda) or (
        isinstance(node, ast.Call) and last_name(node.func) == "partial"
    )


def _is_function(value: Value) -> bool:
    """A library's name may just as well be a constant, so it counts only by a listed effect."""
    if isinstance(value, External):
        return bool(effect_of(value.name) & (Effect.DRAWS | Effect.VARIES))
    return isinstance(value, Function)
