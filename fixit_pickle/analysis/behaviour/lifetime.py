"""Whether a closure, and all that is built from it, is used up before a variable changes."""

import ast

from ..flow.containers import is_container
from ..flow.values import Function, Instance, Made
from ..library.calls import Keeps
from ..library.effects import Effect
from ..syntax.nodes import (
    LOOPS,
    ancestors,
    call_of,
    call_taking,
    contains,
    end,
    last_name,
    method_call_on,
    parameters,
    parent,
    positional_parameters,
    start,
)
from ..syntax.reaching import reaching
from ..syntax.scopes import Scope, method_of_self, owner_of, scope_of
from .layer import BehaviourLayer

_KEEPS_FOR_LATER = {"append", "extend", "insert", "add", "update", "setdefault", "put", "setattr"}
_KEEPING_VERBS = ("set_", "add_", "register")
_RUNS_LATER = {"submit", "apply_async", "map_async", "Thread"}
_CONSUMERS = {"starmap", "apply", "len", "print"}
_DRAINS = {"list", "tuple", "sorted", "sum", "min", "max", "next"}
_HOLDERS = (ast.List, ast.ListComp, ast.Tuple, ast.Set, ast.Dict, ast.IfExp, ast.BoolOp)
_ENDS = (ast.Expr, ast.Compare, ast.If, ast.UnaryOp, ast.Assert, ast.FormattedValue)


def dies_within(project: BehaviourLayer, closure: ast.AST, limit: ast.AST) -> bool:
    """The limit is a loop, for one pass of it, or else a store that comes later."""
    return _Trail(project, limit, set()).ends(closure)


class _Trail:
    def __init__(self, project: BehaviourLayer, limit: ast.AST | None, seen: set[ast.AST]) -> None:
        """Without a limit, it follows a parameter to the end of its function."""
        self.project = project
        self.limit = limit
        self.seen = seen

    def ends(self, carrier: ast.AST) -> bool:
        if carrier in self.seen:
            return True
        self.seen.add(carrier)
        is_stored = isinstance(getattr(carrier, "ctx", None), ast.Store)
        if is_stored or not isinstance(carrier, ast.expr):
            return self._ends_in(carrier)
        owner = parent(carrier)
        if call := call_taking(carrier):
            return self._ends_as_argument(carrier, call)
        if isinstance(owner, ast.Assign):
            return all(map(self.ends, owner.targets))
        if isinstance(owner, _HOLDERS):
            return self.ends(owner)
        if isinstance(owner, ast.For | ast.comprehension):
            if self._is_container(carrier) and not self.ends(owner.target):
                return False
            taker = call_taking(parent(owner))
            is_eager = bool(taker and last_name(taker.func) in _DRAINS)
            is_lazy = isinstance(parent(owner), ast.GeneratorExp) and not is_eager
            return not self.limit or not (is_lazy or contains(owner, self.limit))
        if isinstance(owner, ast.Attribute | ast.Subscript | ast.Call):
            # As in `dataset.transform`, `module.loader()`, or an instance of a local class.
            result = call_of(owner) or owner
            return not self._may_carry(result) or self.ends(result)
        # The caller follows what a function returns.
        return isinstance(owner, _ENDS) or (not self.limit and isinstance(owner, ast.Return))

    def _ends_in(self, binding: ast.AST) -> bool:
        if isinstance(binding, ast.Attribute):
            method = method_of_self(binding.value)
            return not self.limit and bool(method and method.name == "__init__")
        if isinstance(binding, ast.Tuple | ast.List):
            return all(map(self.ends, binding.elts))
        if isinstance(binding, ast.Subscript | ast.Starred):
            return False
        if isinstance(binding, ast.Name) and binding.id in scope_of(binding).declared:
            return False
        reads = self.project.references.reads(binding)
        if not all(self._is_in_time(read, binding) for read in reads):
            return False
        # A Process has its own copy once it has started.
        if any((called := method_call_on(read)) and called[0] == "start" for read in reads):
            return True
        return all(map(self.ends, reads))

    def _is_in_time(self, read: ast.AST, binding: ast.AST) -> bool:
        limit = self.limit
        if scope_of(read).function is not scope_of(binding).function:
            return False
        if not limit:
            return True
        if start(read) < end(binding):
            return False
        if not isinstance(limit, LOOPS):
            loops = (a for a in ancestors(read) if isinstance(a, LOOPS) and contains(a, limit))
            return end(read) < start(limit) and all(contains(loop, binding) for loop in loops)
        if not isinstance(read, ast.Name) or not contains(limit, read):
            return False
        # Otherwise it may be what an earlier pass left.
        owner = owner_of(read) or scope_of(read)
        stores = [store for store in owner.bindings.get(read.id, ()) if contains(limit, store)]
        return not reaching(stores, read, owner).from_entry

    def _ends_as_argument(self, argument: ast.expr, call: ast.Call) -> bool:
        project, name = self.project, last_name(call.func)
        targets = list(filter(None, map(project.calls.target_of, project.flow.values(call.func))))
        if targets:
            inside = _Trail(project, None, self.seen)
            taking = (p for target in targets for p in _taking(argument, call, *target))
            return all(map(inside.ends, taking)) and (not self._may_carry(call) or self.ends(call))
        if name in _RUNS_LATER:
            awaited = method_call_on(call)
            return bool(awaited and awaited[0] in ("result", "get"))
        if name == "iter" and self._is_container(argument):
            return False
        if name in _KEEPS_FOR_LATER or name.startswith(_KEEPING_VERBS):
            return False
        is_eager = name == "map" and any("Pool()" in n for n in project.flow.names(call.func))
        if name in _CONSUMERS or is_eager or (name in _DRAINS and not self._is_container(argument)):
            return True
        return Effect.UNKNOWN not in project.effects.of_library_call(call) and self.ends(call)

    def _is_container(self, node: ast.expr) -> bool:
        """Of functions or objects, that is."""
        flow = {v: step for v, step in self.project.flow.values(node).items() if is_container(v)}
        return any(map(self._holds_code, self.project.containers.item(flow, None)))

    def _may_carry(self, node: ast.expr) -> bool:
        """Whether a result is an object that may hold the closure, and not a number or a batch."""
        flow = self.project.flow.values(node)
        is_kept = isinstance(parent(node), ast.Assign) and not self._is_own_call(node)
        return is_kept or self._is_container(node) or any(map(self._holds_code, flow))

    def _is_own_call(self, node: ast.expr) -> bool:
        """Then the analysis sees what it returns."""
        callees = self.project.flow.values(node.func) if isinstance(node, ast.Call) else {}
        return any(map(self.project.calls.target_of, callees))

    def _holds_code(self, value: object) -> bool:
        if isinstance(value, Made):
            keeps = self.project.library.call(value.name).keeps
            return keeps is Keeps.ARGUMENTS or value.name.rpartition(".")[2][:1].isupper()
        return isinstance(value, Function | Instance)


def _taking(argument: ast.expr, call: ast.Call, function: Scope, bound: int) -> list[ast.arg]:
    """The parameters that may receive an argument."""
    every, owner = parameters(function.definition), parent(argument)
    if isinstance(owner, ast.keyword):
        return [parameter for parameter in every if parameter.arg == owner.arg] or every[bound:]
    if any(isinstance(each, ast.Starred) for each in call.args):
        return every[bound:]
    position = bound + call.args.index(argument)
    return positional_parameters(function.definition)[position : position + 1] or every[bound:]
