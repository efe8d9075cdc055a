"""Which assignments may be the last one before a given point of a function or module."""

import ast
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from .nodes import (
    DEFINITIONS,
    LOOPS,
    ancestors,
    block_of,
    parent,
    start,
    statement_of,
    top_statement,
)
from .scopes import Module, Scope, owner_of, scope_of

_JUMPS = (ast.Return, ast.Raise, ast.Continue, ast.Break)
_TRIES = (ast.Try, ast.TryStar)


class Reaching(NamedTuple):
    stores: list[ast.AST]
    # Whether some path gets there without passing any of the stores.
    from_entry: bool


def bindings_of(name: ast.Name) -> list[ast.AST]:
    """The bindings that a read of a variable may see."""
    owner = owner_of(name)
    if owner is None:
        return []
    bindings = owner.bindings[name.id]
    if len(bindings) == 1:
        return bindings
    if "bindings" not in (known := vars(name)):
        known["bindings"] = _reaching_bindings(name, owner, bindings)
    return known["bindings"]  # type: ignore[no-any-return]


def _reaching_bindings(name: ast.Name, owner: Scope, bindings: list[ast.AST]) -> list[ast.AST]:
    if getattr(parent(name), "reference", None) is name:
        # What a decorator is given: see `reference_to`.
        return [parent(name)]
    if owner.function is not scope_of(name).function:
        if _import_is_rebound(name, owner):
            return [binding for binding in bindings if not isinstance(binding, ast.alias)]
        return bindings
    if not isinstance(owner.node, (ast.Module, *DEFINITIONS)):
        return bindings
    own = [b for b in bindings if scope_of(b) is owner and not isinstance(b, ast.arg)]
    found = reaching(own, name, owner)
    return found.stores + [
        b for b in bindings if b not in own and (found.from_entry or not isinstance(b, ast.arg))
    ]


def reads_by_binding(module: Module, name: str) -> dict[ast.AST, list[ast.Name]]:
    """The file's own reads of variables with this name."""
    known = module.index.reads_by_binding
    if name not in known:
        known[name] = {}
        for node in module.index.names.get(name, ()):
            for binding in bindings_of(node):
                known[name].setdefault(binding, []).append(node)
    return known[name]


def _import_is_rebound(read: ast.Name, owner: Scope) -> bool:
    """`import model`, then `model = model.Net()`: functions that run later don't see the module."""
    own = [each for each in owner.bindings[read.id] if scope_of(each) is owner]
    definition = top_statement(read)
    if owner.outer or not isinstance(definition, DEFINITIONS) or definition.decorator_list:
        return False
    if not _has_import(own) or _has_import(surviving(own, owner)):
        return False
    own.sort(key=start)
    ends = (s for n, s in enumerate(own, 1) if not _has_import(surviving(own[:n], owner)))
    rebinding = start(top_statement(next(ends)))
    # Whatever calls the function before the name is rebound has to name it further up.
    mentions = owner.module.index.names.get(definition.name, ())
    return all(start(top_statement(each)) > rebinding for each in mentions)


def _has_import(bindings: list[ast.AST]) -> bool:
    return any(isinstance(binding, ast.alias) for binding in bindings)


def reaching(stores: Sequence[ast.AST], point: ast.AST, scope: Scope) -> Reaching:
    search = _Search(stores)
    from_entry = not search.before(point, scope)
    return Reaching(search.found(), from_entry)


def surviving(stores: Sequence[ast.AST], scope: Scope) -> list[ast.AST]:
    """The stores that may be the last one when the scope's code has finished."""
    if len(stores) < 2 or isinstance(scope.node, ast.Lambda):
        return list(stores)
    search = _Search(stores)
    search.through(getattr(scope.node, "body", []))
    for statement in scope.returns:
        search.before(statement, scope)
    return search.found()


class _Search:
    """Walks backwards. Each method says whether every path met a store."""

    def __init__(self, stores: Sequence[ast.AST]) -> None:
        self.seen: set[ast.AST] = set()
        self.within: dict[ast.AST, list[ast.AST]] = defaultdict(list)
        for store in stores:
            for node in (store, *ancestors(store)):
                self.within[node].append(store)

    def found(self) -> list[ast.AST]:
        return sorted(self.seen, key=start)

    def before(self, point: ast.AST, scope: Scope) -> bool:
        node: ast.AST = statement_of(point)
        self.seen.update(
            store
            for store in self.within.get(node, ())
            if isinstance(node, ast.While)
            or (
                isinstance(parent(store), ast.NamedExpr | ast.withitem)
                and start(store) < start(point)
            )
        )
        while node is not scope.node and not isinstance(node, ast.Module):
            if isinstance(node, ast.stmt):
                block = block_of(node)
                if self.through(block[: block.index(node)]):
                    return True
            owner = parent(node)
            if owner is not scope.node and self._entering(owner, node):
                return True
            node = owner
        return False

    def _entering(self, owner: ast.AST, child: ast.AST) -> bool:
        if owner not in self.within:
            return False
        if isinstance(owner, ast.For | ast.AsyncFor) and child in owner.body:
            if self._take(owner.target):
                return True
        elif isinstance(owner, ast.With | ast.AsyncWith):
            return any(self._take(item) for item in reversed(owner.items))
        elif isinstance(owner, ast.If):
            self._take(owner.test)
        elif isinstance(owner, ast.match_case):
            return self._take(owner.pattern)
        elif isinstance(owner, ast.ExceptHandler) and owner in self.within[owner]:
            self.seen.add(owner)
            return True
        elif isinstance(owner, _TRIES) and child in owner.orelse:
            return self.through(owner.body)
        if isinstance(owner, LOOPS) or (isinstance(owner, _TRIES) and child not in owner.body):
            self._take(owner)
        return False

    def through(self, block: list[ast.stmt]) -> bool:
        if block and isinstance(block[-1], _JUMPS):
            return True
        return any(self._leaving(s) for s in reversed(block) if s in self.within)

    def _leaving(self, statement: ast.stmt) -> bool:
        if isinstance(statement, ast.If):
            either = [self.through(statement.body), self.through(statement.orelse)]
            return all(either) or self._take(statement.test)
        if isinstance(statement, ast.With | ast.AsyncWith):
            return self.through(statement.body) or self._entering(statement, statement.body[0])
        if isinstance(statement, _TRIES):
            if self.through(statement.finalbody):
                return True
            paths = [statement.body + statement.orelse, *(h.body for h in statement.handlers)]
            met = [self.through(path) for path in paths]
            if all(met):
                return True
        self._take(statement)
        return not isinstance(statement, (*LOOPS, *_TRIES, ast.Match))

    def _take(self, node: ast.AST) -> bool:
        self.seen.update(self.within.get(node, ()))
        return node in self.within
