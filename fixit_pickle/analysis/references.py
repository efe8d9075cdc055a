"""Where a variable, attribute or library name is read, across files."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from .flow import exported_bindings
from .memo import Part, query
from .reaching import bindings_of
from .scopes import Module, Scope, method_of_self, module_of, owner_of, scope_of
from .syntax import bound_name, constant_key, dotted, last_name, parent
from .values import (
    Class,
    External,
    Function,
    Instance,
    Made,
    RepoModule,
    Super,
    is_unknown,
    may_be_same,
)

# On a receiver of unknown type, these are far likelier a library's than the repository's.
_COMMON_METHODS = frozenset(
    name for kind in (dict, list, set, str) for name in dir(kind)
) | frozenset(
    "open close read write load save step train eval to cuda cpu forward apply start run next "
    "state_dict load_state_dict reset size view mean sum map put seek resize crop convert".split()
)
_MAX_NAMESAKES = 24
_DYNAMIC_IMPORTS = ("importlib.import_module", "builtins.__import__")


def name_bound_by(binding: ast.AST) -> str:
    if isinstance(binding, ast.alias):
        return bound_name(binding)
    return (
        binding.arg
        if isinstance(binding, ast.arg)
        else getattr(binding, "name", last_name(binding))
    )


class References(Part):
    @query([])
    def reads(self, binding: ast.AST) -> list[ast.expr]:
        """The expressions that may read what a binding binds, in any file."""
        name, module = name_bound_by(binding), module_of(binding)
        owner = scope_of(binding).owner_of(name)
        found: list[ast.expr] = [*self._local_reads(module, name).get(binding, ())]
        if owner and owner.is_class:
            found += self.member_reads(owner, name)
        elif owner is module.scope and binding in exported_bindings(module, name):
            found += self.imported_reads(module, name)
        return found

    @query({})
    def _local_reads(self, module: Module, name: str) -> dict[ast.AST, list[ast.Name]]:
        found = defaultdict(list)
        for node in module.index.names.get(name, ()):
            for binding in bindings_of(node):
                found[binding].append(node)
        return found

    @query([])
    def imported_reads(self, module: Module, name: str) -> list[ast.expr]:
        """Reads of a module's global through an import, however often re-exported."""
        found: list[ast.expr] = []
        for node in self.imported_as(module, name):
            if isinstance(node, ast.expr):
                found.append(node)
            elif isinstance(node, ast.alias) and node.name != "*":
                found += self.reads(node)
            else:
                importer = module_of(node)
                found += [n for n in importer.index.names.get(name, ()) if not owner_of(n)]
                if name not in importer.scope.bindings:
                    found += self.imported_reads(importer, name)
        return found

    def imported_as(self, module: Module, name: str) -> list[ast.AST]:
        """Each `module.name`, `from module import name` and `from module import *`."""
        return [*self._imports_of(name).get(module, ()), *self._star_imports.get(module, ())]

    @query({})
    def _imports_of(self, name: str) -> dict[Module, list[ast.AST]]:
        found: dict[Module, list[ast.AST]] = defaultdict(list)
        for module in self.project.mentioning(name):
            for alias in self._aliases_named(module, name):
                source = self.project.imports.source_of(alias)
                if isinstance(source, RepoModule) and source.module:
                    found[source.module].append(alias)
        for node in self.attribute_loads(name):
            if dotted(node.value) and not method_of_self(node.value):
                for holder in self.project.flow.values(node.value):
                    if isinstance(holder, RepoModule) and holder.module:
                        found[holder.module].append(node)
        return found

    @staticmethod
    def _aliases_named(module: Module, name: str) -> list[ast.alias]:
        aliases = module.index.aliases
        return [a for a in aliases if a.name == name and isinstance(parent(a), ast.ImportFrom)]

    @cached_property
    def _star_imports(self) -> dict[Module, list[ast.alias]]:
        found = defaultdict(list)
        for module in self.project.modules.values():
            if module.has_star_import:
                for alias in module.star_imports:
                    source = self.project.imports.source_of(alias)
                    if isinstance(source, RepoModule) and source.module:
                        found[source.module].append(alias)
        return found

    @query([])
    def attribute_loads(self, name: str) -> list[ast.Attribute]:
        """Every read of `x.name` in the repository, whatever `x` is."""
        return [
            node
            for module in self.project.mentioning(f".{name}")
            for node in module.index.attributes.get(name, ())
            if isinstance(node.ctx, ast.Load) or isinstance(parent(node), ast.AugAssign)
        ]

    @query([])
    def attribute_stores(self, name: str) -> list[ast.Attribute]:
        """Every assignment to `x.name` in the repository, whatever `x` is."""
        return [
            node
            for module in self.project.mentioning(f".{name}")
            for node in module.index.attributes.get(name, ())
            if isinstance(node.ctx, ast.Store)
        ]

    @query([])
    def member_reads(self, cls: Scope, name: str) -> list[ast.Attribute]:
        """Reads of an attribute of a class or of its instances.

        One on a receiver of unknown type counts, unless the name is too common to tell.
        """
        by_class = self._loads_by_class(name)
        found = [n for each in self.project.classes.family(cls) for n in by_class.get(each, ())]
        if name not in _COMMON_METHODS and len(by_class) <= _MAX_NAMESAKES:
            found += by_class.get(None, ())
        return list(dict.fromkeys(found))

    @query({})
    def _loads_by_class(self, name: str) -> dict[Scope | None, list[ast.Attribute]]:
        found: dict[Scope | None, list[ast.Attribute]] = defaultdict(list)
        for node in self.attribute_loads(name):
            for cls in dict.fromkeys(self._receiver_classes(node.value)):
                found[cls].append(node)
        return found

    def _receiver_classes(self, receiver: ast.expr) -> Iterator[Scope | None]:
        if method := method_of_self(receiver):
            yield method.owner_class
            return
        for value in self.project.flow.values(receiver):
            if isinstance(value, Super):
                yield value.after
            elif isinstance(value, Instance | Class):
                yield value.scope if isinstance(value, Class) else value.cls.scope
            elif is_unknown(value):
                yield None

    @query([])
    def reads_of_store(self, store: ast.Attribute) -> list[ast.Attribute]:
        """The expressions that may read what `x.name = ...` stores."""
        method, flow = method_of_self(store.value), self.project.flow
        if method and method.owner_class:
            return self.member_reads(method.owner_class, store.attr)
        holders = flow.values(store.value)
        return [
            node
            for node in self.attribute_loads(store.attr)
            if (scope_of(node) is scope_of(store) and dotted(node) == dotted(store))
            or any(may_be_same(a, b) for a in flow.values(node.value) for b in holders)
        ]

    @query([])
    def of_library(self, name: str) -> list[ast.expr]:
        """The expressions that spell a library name, such as `lmdb.open`, under any alias."""
        found: list[ast.expr] = []
        for word in sorted(self.project.library.spellings(name)):
            found += self.attribute_loads(word)
            for module in self.project.mentioning(word):
                found += module.index.names.get(word, ())
                for alias in self._aliases_named(module, word):
                    found += self.reads(alias) if alias.asname else ()
        values = self.project.flow.values
        return [node for node in dict.fromkeys(found) if External(name) in values(node)]

    def dynamic_lookups(self, definition: Scope) -> list[ast.expr]:
        """The `getattr(module, name)` and `globals()[name]` that may give a class or function."""
        return self._dynamic_lookups().get(definition, [])

    @query({})
    def _dynamic_lookups(self) -> dict[Scope, list[ast.expr]]:
        found = defaultdict(list)
        for module in self.project.modules.values():
            for node in _lookups_in(module):
                for value in self.project.flow.values(node):
                    if isinstance(value, Class | Function):
                        found[value.scope].append(node)
        return found

    @query([])
    def blind_lookups(self) -> list[ast.expr]:
        """Each `getattr(import_module(a), b)` with both names unknown. It may give any class."""
        return [
            node
            for word in ("import_module", "__import__")
            for module in self.project.mentioning(word)
            for node in _lookups_in(module)
            if isinstance(node, ast.Call)
            and any(
                isinstance(holder, Made) and holder.name in _DYNAMIC_IMPORTS
                for holder in self.project.flow.values(node.args[0])
            )
        ]

    def of_definition(self, scope: Scope) -> list[ast.expr]:
        """Every expression that may evaluate straight to a function or class."""
        if isinstance(scope.node, ast.Lambda):
            return [scope.node]
        found = self.reads(scope.node)
        if scope.owner_class:
            return [node for node in found if self._may_mean(node, scope)]
        return found if scope.is_local else found + self.dynamic_lookups(scope)

    def _may_mean(self, node: ast.expr, method: Scope) -> bool:
        if method.is_property or not isinstance(node, ast.Attribute):
            return True
        return any(
            is_unknown(value) or (isinstance(value, Function) and value.scope is method)
            for value in self.project.flow.values(node)
        )


_LOOKUP = re.compile(r"getattr\(\s*(?!self\b)[\w.]+(?:\(.*\))?,\s*[^'\"\s]|globals\(\)\[")


def _lookups_in(module: Module) -> Iterator[ast.expr]:
    if not module.matches(_LOOKUP):
        return
    for name in module.index.names.get("getattr", ()):
        call = parent(name)
        if (
            isinstance(call, ast.Call)
            and len(call.args) >= 2
            and constant_key(call.args[1]) is None
        ):
            holder = call.args[0]
            while isinstance(holder, ast.Attribute):
                holder = holder.value
            bindings = bindings_of(holder) if isinstance(holder, ast.Name) else []
            if not any(isinstance(binding, ast.arg) for binding in bindings):
                yield call
    for name in module.index.names.get("globals", ()):
        lookup = parent(parent(name))
        if isinstance(lookup, ast.Subscript) and isinstance(lookup.ctx, ast.Load):
            yield lookup
