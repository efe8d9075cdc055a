"""Where a global is rebound, or the object in it is changed."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from ..flow.memo import Part, query
from ..flow.values import Function, RepoModule
from ..library.effects import MUTATING_FUNCTIONS, MUTATING_METHODS, MUTATING_VERBS, SEEDABLE
from ..syntax.nodes import Key, call_of, call_taking, constant_key, last_name, parent
from ..syntax.scopes import Module, Scope, method_of_self, scope_of

_MAX_NESTING = 3


class Mutation(NamedTuple):
    node: ast.AST
    # The attribute or key that changes; None for the whole.
    key: Key = None
    is_binding: bool = False


class Mutations(Part):
    @query([])
    def of_global(self, module: Module, name: str) -> list[Mutation]:
        """In any file. For a name that is imported, those of the global that it stands for."""
        project = self.project
        found = []
        for binding in module.scope.bindings.get(name, ()):
            found.append(Mutation(binding, is_binding=True))
            if isinstance(binding, ast.alias):
                found += self._of_imported(binding, binding.name)
            elif not isinstance(binding, ast.FunctionDef):
                found += self._of_value(binding, 0)
        if any(isinstance(change.node, ast.Name) and change.is_binding for change in found):
            found += self._wholesale(module)
        if not found:
            found += [m for alias in module.star_imports for m in self._of_imported(alias, name)]
        for store in project.attributes.stores_named(project.imports.value_of(module), name):
            found.append(Mutation(store.node, is_binding=True))
        return list(dict.fromkeys(found))

    @query([])
    def _wholesale(self, module: Module) -> list[Mutation]:
        """What may set any variable: `globals().update(...)`, or `exec` of a file of settings."""
        found = []
        for name in ("globals", "exec"):
            for call in filter(None, map(call_of, module.index.names.get(name, ()))):
                if name == "globals":
                    found += [
                        Mutation(change.node)
                        for change in self._through(call, 0)
                        if change.key is None
                    ]
                elif len(call.args) == 1 and not scope_of(call).outer:
                    found.append(Mutation(call))
        return found

    def of_read(self, read: ast.expr) -> list[Mutation]:
        """The changes to the object that an expression gives, wherever that goes."""
        return list(self._of_value(read, 0))

    def is_made_by(self, call: ast.Call) -> bool:
        """Whether a call changes its receiver or its first argument."""
        subjects = [call.func.value] if isinstance(call.func, ast.Attribute) else []
        changes = (m for node in (*subjects, *call.args[:1]) for m in self._through(node, 0))
        return any(change.node is call for change in changes)

    def _of_imported(self, alias: ast.alias, name: str) -> list[Mutation]:
        """Rebinding the original does not reach a copy that a from-import has made."""
        source = self.project.imports.source_of(alias)
        if isinstance(parent(alias), ast.Import) or not isinstance(source, RepoModule):
            return []
        changes = self.of_global(source.module, name) if source.module else []
        return [change for change in changes if not change.is_binding]

    def _of_value(self, source: ast.AST, depth: int) -> Iterator[Mutation]:
        for use in self.project.uses.of(source).uses:
            if not use.inside:
                yield from self._through(use.node, depth)

    def _through(self, node: ast.expr, depth: int) -> Iterator[Mutation]:
        owner = parent(node)
        if isinstance(owner, ast.Attribute) and (call := call_of(owner)):
            if self._changes_receiver(owner):
                yield Mutation(call)
                if owner.attr.startswith("add_") and depth < _MAX_NESTING:
                    yield from self._of_value(call, depth + 1)
        elif isinstance(owner, ast.Attribute | ast.Subscript) and owner.value is node:
            key = owner.attr if isinstance(owner, ast.Attribute) else constant_key(owner.slice)
            if not isinstance(owner.ctx, ast.Load):
                yield Mutation(owner, key)
            elif depth < _MAX_NESTING:
                yield from (m._replace(key=key) for m in self._through(owner, depth + 1))
        elif (call := call_taking(node)) and call.args and call.args[0] is node:
            names = self.project.flow.names(call.func)
            if names & MUTATING_FUNCTIONS or any(map(_works_in_place, names)):
                yield Mutation(call)
            elif last_name(call.func) == "vars" and depth < _MAX_NESTING:
                yield from self._of_value(call, depth + 1)

    def _changes_receiver(self, method: ast.Attribute) -> bool:
        own = [v.scope for v in self.project.flow.values(method) if isinstance(v, Function)]
        if own:
            return any(map(self._changes_self, own))
        in_place = method.attr.endswith("_") and not method.attr.endswith("__")
        if in_place or method.attr in MUTATING_METHODS:
            return True
        if isinstance(parent(parent(method)), ast.Expr):
            if method.attr.partition("_")[0] in MUTATING_VERBS:
                return True
        return any(name.partition("()")[0] in SEEDABLE for name in self.project.flow.names(method))

    @query(False)
    def _changes_self(self, method: Scope) -> bool:
        reads = [read for scope in method.walk() for read in scope.reads]
        selves = [read for read in reads if method_of_self(read) is method]
        return any(next(self._through(read, 0), None) for read in selves)


def _works_in_place(function: str) -> bool:
    if function.startswith("torch.nn.init."):
        return function.endswith("_")
    return function.endswith(".shuffle") and "random" in function
