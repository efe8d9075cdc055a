"""Classes and functions that are picked from a module by a name known only at run time."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator

from ..syntax.nodes import constant_key, parent
from ..syntax.scopes import Module, Scope
from ..syntax.spellings import RUN_TIME_LOOKUP
from .memo import Part, query, shared_step
from .references import may_name_module
from .values import Class, Function, Made, RepoModule, Value

_DYNAMIC_IMPORTS = ("importlib.import_module", "builtins.__import__")


class Lookups(Part):
    def of(self, definition: Scope) -> list[ast.expr]:
        """The `getattr(module, name)` and `globals()[name]` that may give a class or function."""
        # Nearly every answer comes through here: rest on the lookups, not on their targets.
        for word in ("getattr", "globals"):
            self.project.spelling(word, RUN_TIME_LOOKUP)
        lookups = self.memo.untracked(self._by_module).get(definition.module, ())
        return [node for node in lookups if definition in self._given_by(node)]

    @shared_step
    def _given_by(self, node: ast.expr) -> set[Scope]:
        return {v.scope for v in self.project.flow.values(node) if isinstance(v, Class | Function)}

    @query({}, is_table=True)
    def _by_module(self) -> dict[Module, list[ast.expr]]:
        """Under each module whose members they may give."""
        project = self.project
        found: dict[Module, list[ast.expr]] = defaultdict(list)
        for module in project.spelling("getattr", RUN_TIME_LOOKUP):
            for call in self.memo.each(_getattr_calls(module)):
                for holder in project.flow.values(call.args[0]):
                    for home in self._homes_of_members(holder):
                        found[home].append(call)
        for module in project.spelling("globals", RUN_TIME_LOOKUP):
            for node in self.memo.each(_in_globals(module)):
                for home in self._homes_of_members(project.imports.value_of(module)):
                    found[home].append(node)
        return found

    def _homes_of_members(self, holder: Value) -> dict[Module, None]:
        members = self.project.calls.any_member(holder) if isinstance(holder, RepoModule) else ()
        return {each.scope.module: None for each in members if isinstance(each, Class | Function)}

    @query([], is_table=True)
    def blind(self) -> list[ast.expr]:
        """Each `getattr(import_module(a), b)` with both names unknown. It may give any class."""
        return [
            call
            for word in ("import_module", "__import__")
            for module in self.project.mentioning(word)
            for call in _getattr_calls(module)
            if any(
                isinstance(holder, Made) and holder.name in _DYNAMIC_IMPORTS
                for holder in self.project.flow.values(call.args[0])
            )
        ]


def _getattr_calls(module: Module) -> Iterator[ast.Call]:
    for name in module.index.names.get("getattr", ()) if module.finds(RUN_TIME_LOOKUP) else ():
        call = parent(name)
        if isinstance(call, ast.Call) and len(call.args) >= 2:
            if constant_key(call.args[1]) is None and may_name_module(call.args[0]):
                yield call


def _in_globals(module: Module) -> Iterator[ast.expr]:
    for name in module.index.names.get("globals", ()):
        lookup = parent(parent(name))
        if isinstance(lookup, ast.Subscript) and isinstance(lookup.ctx, ast.Load):
            yield lookup
