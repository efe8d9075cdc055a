"""What running a piece of code does. What is not in the library tables is unknown, not harmless."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from ..flow.calls import direct_argument
from ..flow.gaps import watched
from ..flow.memo import Part, query
from ..flow.values import UNKNOWN, Class, External, Made, Value, invocation_of, origin
from ..library.boundaries import Slot
from ..library.effects import KEEP_ORDER, OPENERS, SEEDABLE, Effect, effect_of
from ..syntax.nodes import (
    ancestors,
    call_taking,
    constant_key,
    dotted,
    is_none,
    last_name,
    parent,
    statement_of,
)
from ..syntax.scopes import Scope

if TYPE_CHECKING:
    from .layer import BehaviourLayer

Effects = dict[Effect, ast.expr]
"""Each effect, with the call that has it or the set whose order shows."""

_IGNORE_ORDER = frozenset(
    "sorted sort unique len set frozenset sum min max any all isinstance bool print issubset "
    "issuperset isdisjoint union intersection difference".split()
)


class SideEffects(Part):
    project: BehaviourLayer

    @query({}, is_table=True)
    def of(self, code: ast.AST | Scope) -> Effects:
        """Of a statement, an expression or a function, with all that it calls.

        Code that could not be followed has the effect UNKNOWN, so the answer has no gap.
        """
        found: Effects = {}
        for effect, cause in self.causes(code):
            found.setdefault(effect, cause)
        return found

    def causes(
        self, code: ast.AST | Scope, is_shallow: bool = False
    ) -> Iterator[tuple[Effect, ast.expr]]:
        """If `is_shallow`, without the repository's functions that it calls."""
        search = partial(self.project.call_graph.code_run_by, code, is_shallow)
        nodes, is_whole = watched(search).so_far
        for node in nodes:
            yield from self._own(node)
        if not is_whole:
            call = next((node for node in nodes if isinstance(node, ast.Call)), None)
            yield from [(Effect.UNKNOWN, call)] if call else []

    @query([], is_table=True)
    def _own(self, node: ast.AST) -> list[tuple[Effect, ast.expr]]:
        found = [(Effect.VARIES, each) for each in _iterated(node) if self._shows_set_order(each)]
        if isinstance(node, ast.Call):
            found += ((effect, node) for effect in self.of_library_call(node))
        return found

    def of_library_call(self, call: ast.Call) -> Effect:
        """What a call does apart from the repository's code that it runs."""
        callees = watched(lambda: self.project.call_graph.callees(call))
        effect = Effect.UNKNOWN if callees.gap else Effect.NONE
        for callee in callees.so_far:
            for name in self._library_names(callee):
                effect |= library_effect(name, call)
        return effect

    def _library_names(self, callee: Value) -> list[str]:
        if isinstance(callee, External | Made):
            return [callee.name if isinstance(callee, External) else f"{callee.name}()"]
        if self.project.calls.target_of(callee) or is_none(origin(callee)):
            return []
        if isinstance(callee, Class):
            bases = self.project.classes.library_bases(callee.scope)
            return [f"{base}().__init__" for base in bases]
        return [UNKNOWN.name]

    def _shows_set_order(self, node: ast.expr) -> bool:
        """Strings hash differently in each spawned process, so a set of them has another order."""
        if not self._is_set_of_text(node):
            return False
        takers = (a for a in ancestors(node) if isinstance(a, ast.Call | ast.SetComp))
        if any(isinstance(t, ast.SetComp) or last_name(t.func) in _IGNORE_ORDER for t in takers):
            return False
        ordered = call_taking(node) or parent(parent(node))
        for use in self.project.uses.of(ordered).so_far if isinstance(ordered, ast.expr) else ():
            taker = call_taking(use.node)
            if last_name(taker.func if taker else parent(use.node)) in ("sort", "sorted"):
                return False
        return True

    def _is_set_of_text(self, node: ast.expr, seen: tuple[ast.AST, ...] = ()) -> bool:
        """Unless it visibly holds numbers."""
        for made in map(origin, self.project.flow.quick_values(node).so_far):
            if made and made not in seen:
                operands = _set_operands(made)
                if _spells_set_of_text(made) or any(
                    self._is_set_of_text(each, (*seen, made)) for each in operands
                ):
                    return True
        return False


def _iterated(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        is_pop = isinstance(node.func, ast.Attribute) and node.func.attr == "pop"
        if is_pop:
            return [node.func.value]  # type: ignore[attr-defined]
        return node.args if last_name(node.func) in KEEP_ORDER else []
    return [getattr(node, "iter", None) or node.value]  # type: ignore[attr-defined]


def _set_operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.BinOp(left, ast.BitOr() | ast.BitAnd() | ast.Sub() | ast.BitXor(), right):
            return [
                side for side in (left, right) if isinstance(side, ast.Name | ast.Call | ast.Set)
            ]
        case ast.Call(ast.Attribute(receiver, "union" | "intersection" | "difference")):
            return [receiver]
    return []


def _spells_set_of_text(node: ast.AST) -> bool:
    is_call = isinstance(node, ast.Call) and dotted(node.func) in ("set", "frozenset")
    if not (is_call or isinstance(node, ast.Set | ast.SetComp)):
        return False
    parts = list(ast.walk(node))
    if any(last_name(part) in ("range", "int", "len", "tolist") for part in parts):
        return False
    literals = [part.value for part in parts if isinstance(part, ast.Constant)]
    names = [part for part in parts if isinstance(part, ast.Name) and part.id != "set"]
    return bool(names) or not literals or any(isinstance(each, str) for each in literals)


def library_effect(name: str, call: ast.Call) -> Effect:
    keywords = {keyword.arg for keyword in call.keywords if not is_none(keyword.value)}
    if name in OPENERS or (name.startswith("pathlib.") and name.endswith(".open")):
        given = direct_argument(invocation_of(call), Slot(int(name in OPENERS), "mode"))
        mode = str(constant_key(given.node) or "") if given else ""
        if "w" in mode or "x" in mode:
            return Effect.WRITES | Effect.CLOBBERS
        if given and not mode:
            return Effect.UNKNOWN
        return Effect.WRITES if "a" in mode or "+" in mode else Effect.WORKS | Effect.READS
    if name in ("os.makedirs", "os.mkdir") or name.endswith(".mkdir"):
        is_checked = any(isinstance(a, ast.If | ast.Try) for a in ancestors(statement_of(call)))
        return Effect.NONE if "exist_ok" in keywords or is_checked else effect_of("os.mkdir")
    if name in ("logging.basicConfig", "logging.FileHandler"):
        modes = [k.value for k in call.keywords if k.arg in ("filemode", "mode")] + call.args[1:2]
        if any(str(constant_key(mode)).startswith("w") for mode in modes):
            return Effect.WRITES | Effect.CLOBBERS | Effect.CONFIGURES
        return Effect.WRITES if name.endswith("Handler") else Effect.CONFIGURES
    has_seed = keywords or not all(map(is_none, call.args))
    if name.partition("()")[0] in SEEDABLE:
        return Effect.NONE if "()" in name or has_seed else Effect.VARIES
    effect = effect_of(name)
    if Effect.SEEDS in effect and not has_seed:
        return Effect.VARIES
    if Effect.DRAWS in effect and keywords & {"random_state", "generator"}:
        return Effect.WORKS
    return effect
