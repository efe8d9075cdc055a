"""What running a piece of code does, and so whether a worker may run it again."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..flow.calls import direct_argument
from ..flow.memo import Part, query
from ..flow.values import Class, External, Value, invocation_of, origin
from ..library.boundaries import Slot
from ..library.effects import OPENERS, SEEDABLE, Effect, effect_of
from ..syntax.nodes import (
    ancestors,
    call_taking,
    constant_key,
    dotted,
    evaluated_nodes,
    last_name,
    parent,
    statement_of,
)
from ..syntax.scopes import Scope

Effects = dict[Effect, ast.Call]
"""Each effect, with a call that has it."""

_KEEP_ORDER = frozenset(f"builtins.{name}" for name in ("list", "tuple", "enumerate", "zip"))
_IGNORE_ORDER = frozenset({"sorted", "sort", "unique", "len", "set", "sum", "min", "max"})


class SideEffects(Part):
    @query({})
    def of(self, node: ast.AST) -> Effects:
        """Of a statement or an expression, including the repository's functions that it calls."""
        return self._of_calls([n for n in evaluated_nodes(node) if isinstance(n, ast.Call)])

    def _of_calls(self, calls: list[ast.Call]) -> Effects:
        found: Effects = {}
        for call in calls:
            for callee in self.project.flow.values(call.func) or [External("?")]:
                for effect, cause in self._of_callee(callee, call):
                    found.setdefault(effect, cause)
        return found

    def _of_callee(self, callee: Value, call: ast.Call) -> Iterator[tuple[Effect, ast.Call]]:
        if target := self.project.calls.target_of(callee):
            yield from self.of_function(target[0]).items()
        if isinstance(callee, External):
            if callee.name in _KEEP_ORDER and self._exposes_set_order(call):
                yield Effect.VARIES, call
            yield from ((effect, call) for effect in library_effect(callee.name, call))
        elif not target or (
            isinstance(callee, Class) and self.project.classes.library_bases(callee.scope)
        ):
            yield Effect.WORKS, call

    def _exposes_set_order(self, call: ast.Call) -> bool:
        """Strings hash differently in each spawned process, so a set of them has another order."""
        flow = self.project.flow
        if not any(_is_set_of_text(v) for each in call.args for v in flow.values(each)):
            return False
        takers = (a for a in ancestors(call) if isinstance(a, ast.Call))
        if any(last_name(taker.func) in _IGNORE_ORDER for taker in takers):
            return False
        for use in self.project.uses.of(call).uses:
            taker = call_taking(use.node)
            if last_name(taker.func if taker else parent(use.node)) in ("sort", "sorted"):
                return False
        return True

    @query({})
    def of_function(self, function: Scope) -> Effects:
        scopes = (scope for scope in function.walk() if scope.function is function)
        return self._of_calls([call for scope in scopes for call in scope.calls])


def _is_set_of_text(value: Value) -> bool:
    """Unless it visibly holds numbers."""
    node = origin(value)
    is_call = isinstance(node, ast.Call) and dotted(node.func) in ("set", "frozenset")
    if not node or not (is_call or isinstance(node, ast.Set | ast.SetComp)):
        return False
    parts = list(ast.walk(node))
    if any(last_name(part) in ("range", "int", "len", "tolist") for part in parts):
        return False
    literals = [part.value for part in parts if isinstance(part, ast.Constant)]
    names = [part for part in parts if isinstance(part, ast.Name) and part.id != "set"]
    return bool(names) or any(isinstance(literal, str) for literal in literals)


def library_effect(name: str, call: ast.Call) -> Effect:
    keywords = {keyword.arg for keyword in call.keywords}
    if name in OPENERS:
        given = direct_argument(invocation_of(call), Slot(1, "mode"))
        mode = str(constant_key(given.node) or "") if given else ""
        if "w" in mode or "x" in mode:
            return Effect.WRITES | Effect.CLOBBERS
        return Effect.WRITES if "a" in mode or "+" in mode else Effect.WORKS | Effect.READS
    if name in ("os.makedirs", "os.mkdir") or name.endswith(").mkdir"):
        is_checked = any(isinstance(a, ast.If | ast.Try) for a in ancestors(statement_of(call)))
        return Effect.NONE if "exist_ok" in keywords or is_checked else effect_of("os.mkdir")
    if name == "logging.basicConfig":
        modes = [constant_key(k.value) for k in call.keywords if k.arg == "filemode"]
        return Effect.WRITES | Effect.CLOBBERS if "w" in modes else Effect.CONFIGURES
    if name.partition("()")[0] in SEEDABLE:
        return Effect.NONE if "()" in name or call.args or keywords else Effect.VARIES
    if "random_state" in keywords or "generator" in keywords:
        return effect_of(name) & ~Effect.DRAWS | Effect.WORKS
    return effect_of(name)
