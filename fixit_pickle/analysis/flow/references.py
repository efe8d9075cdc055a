"""Where a variable, attribute or library name is read, across files."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from ..library.effects import Effect, effect_of
from ..syntax.by_name import Access, accesses_by_name, reads, writes
from ..syntax.nodes import (
    assigned_expression,
    bound_name,
    call_of,
    constant_key,
    dotted,
    last_name,
    member_of,
    parent,
    root_name,
)
from ..syntax.reaching import bindings_of, reaching, reads_by_binding
from ..syntax.scopes import Module, Scope, method_of_self, module_of, owner_of, scope_of
from ..syntax.spellings import (
    COMPUTED_WRITES,
    IMPORTED_NAME,
    READ_FROM_OUTSIDE,
    STORED_ATTRIBUTE,
    STORED_FROM_OUTSIDE,
)
from .gaps import lose, watched
from .memo import Part, query
from .strings import ANY, Patterns, overlap, patterns
from .values import (
    Class,
    External,
    Function,
    Instance,
    Made,
    RepoModule,
    Super,
    Value,
    is_unknown,
    may_be_same,
    origin,
    without_context,
)
from .variables import exported_bindings

# On a receiver of unknown type, these are far likelier a library's than the repository's.
_COMMON_METHODS = frozenset(
    name for kind in (dict, list, set, str) for name in dir(kind)
) | frozenset(
    "open close read write load save step train eval to cuda cpu forward apply start run next "
    "state_dict load_state_dict reset size view mean sum map put seek resize crop convert".split()
)
# With a name in more files than this, it is quicker to follow the objects than to ask each reader.
_MAX_FILES_TO_ASK, _MAX_FILES_IF_COMMON = 128, 6
_IMPORTERS = ("import_module", "__import__")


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
        found: list[ast.expr] = [*reads_by_binding(module, name).get(binding, ())]
        if owner and owner.is_class:
            found += self.member_reads(owner, name)
        elif owner is module.scope and binding in exported_bindings(module, name):
            if self.project.mentioning(name)[1:] or name in module.index.attributes:
                found += self.imported_reads(module, name)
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
        passed_on = self._reads_once_passed_on(module) if self._is_read_from_object(name) else {}
        return [
            *self._imports_of(name).get(module, ()),
            *passed_on.get(name, ()),
            *self.project.imports.star_importers(module),
        ]

    @query(True, is_table=True)
    def _is_read_from_object(self, name: str) -> bool:
        """Whether there is an `x.name` in which `x` is no import."""
        modules = self.project.spelling(name, READ_FROM_OUTSIDE)
        loads = (node for module in modules for node in module.index.attributes.get(name, ()))
        return not all(_is_on_import(node) or method_of_self(node.value) for node in loads)

    @query(True, is_table=True)
    def is_passed_on(self, package: RepoModule) -> bool:
        """Whether code may hold the module itself under another name. It goes by spelling."""
        module, word = package.module, package.stem.rpartition("/")[2]
        if not module or module.source.is_notebook or not self.project.imports.is_imported(module):
            return bool(module)
        for alias in self.project.imports.binders(module):
            for node in module_of(alias).index.names.get(bound_name(alias), ()):
                top: ast.expr = node
                while not alias.asname and last_name(top) != word and (inner := member_of(top)):
                    top = inner
                if not member_of(top) and not _is_looked_into(top):
                    return True
        return False

    @query({})
    def _reads_once_passed_on(self, module: Module) -> dict[str, list[ast.Attribute]]:
        """The `opt.name` of code that was handed the module itself."""
        project, itself = self.project, self.project.imports.value_of(module)
        passed = []
        for alias in project.imports.binders(module) if self.is_passed_on(itself) else ():
            for node in self.reads(alias):
                while itself not in project.flow.values(node) and (member := member_of(node)):
                    node = member
                if not member_of(node) and itself in project.flow.values(node):
                    passed.append(node)
        return {} if passed and self.memo.spares(passed[0]) else self._members_used(passed)

    def _members_used(self, objects: Iterable[ast.expr]) -> dict[str, list[ast.Attribute]]:
        found = defaultdict(list)
        for use in {
            use: None for node in objects for use in self.project.uses.of(node).in_read_code()
        }:
            if not use.inside and (member := member_of(use.node)) and _is_load(member):
                found[member.attr].append(member)
        return found

    @query({}, is_table=True)
    def _imports_of(self, name: str) -> dict[Module, list[ast.AST]]:
        found: dict[Module, list[ast.AST]] = defaultdict(list)
        imports = self.project.imports
        for module in self.project.spelling(name, IMPORTED_NAME):
            for alias in self._aliases_named(module, name):
                for source in imports.meanings(imports.source_of(alias)):
                    if source.module:
                        found[source.module].append(alias)
        for node in self.memo.each(self._outside_loads(name)):
            if _is_on_import(node):
                for value in self.project.flow.values(node.value):
                    for holder in imports.meanings(value):
                        if holder.module:
                            found[holder.module].append(node)
        return found

    @staticmethod
    def _aliases_named(module: Module, name: str) -> list[ast.alias]:
        aliases = module.aliases_by_word.get(name, ())
        return [a for a in aliases if a.name == name and isinstance(parent(a), ast.ImportFrom)]

    @query([], is_table=True)
    def attribute_loads(self, name: str) -> list[ast.Attribute]:
        """Every read of `x.name` in the repository, whatever `x` is."""
        return [
            node
            for module in self.project.mentioning(f".{name}")
            for node in module.index.attributes.get(name, ())
            if _is_load(node)
        ]

    @query([], is_table=True)
    def attribute_stores(self, name: str, outside: bool = False) -> list[ast.Attribute]:
        """Every assignment to `x.name`; with `outside`, only where `x` is not `self`."""
        pattern = STORED_FROM_OUTSIDE if outside else STORED_ATTRIBUTE
        return [
            node
            for module in self.project.spelling(name, pattern)
            for node in module.index.attributes.get(name, ())
            if isinstance(node.ctx, ast.Store) and not (outside and method_of_self(node.value))
        ]

    @query([], is_table=True)
    def _outside_loads(self, name: str) -> list[ast.Attribute]:
        """Every read of `x.name` where `x` is not `self`."""
        return [
            node
            for module in self.project.spelling(name, READ_FROM_OUTSIDE)
            for node in module.index.attributes.get(name, ())
            if _is_load(node) and not method_of_self(node.value)
        ]

    def _is_widespread(self, name: str) -> bool:
        limit = _MAX_FILES_IF_COMMON if name in _COMMON_METHODS else _MAX_FILES_TO_ASK
        return len(self.project.spelling(name, READ_FROM_OUTSIDE)) > limit

    @query([])
    def member_reads(self, cls: Scope, name: str) -> list[ast.Attribute]:
        """Reads of an attribute of a class or of its instances.

        One on a receiver of unknown type counts, unless it calls a method that libraries have.
        """
        family = self.project.classes.family(cls)
        found = [
            node
            for module in dict.fromkeys(each.module for each in family)
            for node in module.index.attributes.get(name, ())
            if _is_load(node) and (m := method_of_self(node.value)) and m.owner_class in family
        ]
        if self.memo.is_thrifty and len(self.project.spelling(name, READ_FROM_OUTSIDE)) > 1:
            self.memo.spares(cls.node)
        elif self._is_widespread(name):
            if name not in _COMMON_METHODS:
                lose(cls.node, f"more than {_MAX_FILES_TO_ASK} files read a `.{name}`")
            found += (node for each in family for node in self._members_of(each).get(name, ()))
        else:
            by_class = self._loads_by_class(name)
            found += (node for each in (*family, None) for node in by_class.get(each, ()))
        return list(dict.fromkeys(found))

    @query([])
    def reads_by_name(self, cls: Scope | None, name: str) -> list[ast.expr]:
        """Each `getattr(x, key)` and `x.__dict__[key]` that may read that attribute."""
        family = self.project.classes.family(cls) if cls else []
        return [
            access.node
            for access in self._by_name(family, name, [], reads)
            if self.may_be_of(access.holder, family, constant_key(access.key) is not None)
        ]

    def writes_by_name(self, family: list[Scope], name: str) -> Iterator[Access]:
        """What may set an attribute of this name through a string, on whatever object."""
        computing = [m for each in COMPUTED_WRITES.items() for m in self.project.spelling(*each)]
        return self._by_name(family, name, computing, writes)

    def _by_name(
        self, family: list[Scope], name: str, others: list[Module], wanted: Callable[[Access], bool]
    ) -> Iterator[Access]:
        project = self.project
        homes = (each.module for each in family)
        others = [*project.mentioning(name), *others]
        if others[_MAX_FILES_IF_COMMON:] and self.memo.spares():
            others = []
        for module in dict.fromkeys([*homes, *others]):
            for access in filter(wanted, self._accesses(module)):
                method = method_of_self(access.holder)
                if not method or method.owner_class in family:
                    if any(overlap(each, name) for each in self._names(access.key)):
                        yield access

    @query([], is_table=True)
    def _accesses(self, module: Module) -> list[Access]:
        return list(accesses_by_name(module))

    @query(frozenset({ANY}))
    def _names(self, key: ast.expr) -> Patterns:
        """A name that is too tangled to work out may be any, so that leaves no gap."""
        found = watched(lambda: patterns(self.project, self.project.flow.quick_values(key).so_far))
        return frozenset({ANY}) if found.gap else found.so_far

    def may_be_of(self, holder: ast.expr, family: list[Scope], if_unknown: bool) -> bool:
        """Whether an expression may be one of these classes, or an object of theirs."""
        if method := method_of_self(holder):
            return method.owner_class in family
        return any(each in family if each else if_unknown for each in self._classes_of(holder))

    @query({})
    def _members_of(self, cls: Scope) -> dict[str, list[ast.Attribute]]:
        """What is read from the class, from its `self`, and from the objects that it makes."""
        objects = [each.node for each in self.project.callers.constructions(cls)]
        objects += self.reads(cls.node)
        for method in cls.children:
            objects += self.reads(method.receiver_parameter) if method.receiver_parameter else ()
            objects += (call for call in method.calls if last_name(call.func) == "super")
        return self._members_used(objects)

    @query({})
    def _loads_by_class(self, name: str) -> dict[Scope | None, list[ast.Attribute]]:
        found: dict[Scope | None, list[ast.Attribute]] = defaultdict(list)
        for node in self._outside_loads(name):
            for cls in dict.fromkeys(self._classes_of(node.value)):
                if cls or name not in _COMMON_METHODS or not call_of(node):
                    found[cls].append(node)
        return found

    def _classes_of(self, receiver: ast.expr) -> Iterator[Scope | None]:
        """None stands for any class, which also covers a search that gave up."""
        for value in self.project.flow.quick_values(receiver).so_far:
            if isinstance(value, Super):
                yield value.after
            elif isinstance(value, Instance | Class):
                yield value.scope if isinstance(value, Class) else value.cls.scope
            elif _may_be_handed_back(value):
                yield None

    @query([])
    def reads_of_store(self, store: ast.Attribute) -> list[ast.Attribute]:
        """The expressions that may read what `x.name = ...` stores."""
        method, flow = method_of_self(store.value), self.project.flow
        if method and method.owner_class:
            reads = self.member_reads(method.owner_class, store.attr)
            return [read for read in reads if not _is_overwritten_before(store, read)]
        holders = dict.fromkeys(map(without_context, flow.values(store.value)))
        loads = scope_of(store).module.index.attributes[store.attr]
        found = [n for n in loads if scope_of(n) is scope_of(store) and dotted(n) == dotted(store)]
        if self.memo.spares(store):
            return list(filter(_is_load, found))
        if len(self.project.mentioning(f".{store.attr}")) <= _MAX_FILES_TO_ASK:
            # Only an instance can be the same as a value that another node makes.
            instances = [each for each in holders if type(each) is Instance]
            makers = set(map(origin, holders))
            for node in self.attribute_loads(store.attr):
                receivers = flow.quick_values(node.value).in_read_code()
                if any(
                    may_be_same(a, b)
                    for a in receivers
                    for b in (holders if origin(a) in makers else instances)
                ):
                    found.append(node)
            return list(dict.fromkeys(filter(_is_load, found)))
        for holder in holders:
            made = origin(holder)
            if isinstance(holder, Instance):
                found += self.member_reads(holder.cls.scope, store.attr)
            elif isinstance(holder, RepoModule) and holder.module:
                imported = self.imported_as(holder.module, store.attr)
                found += (node for node in imported if isinstance(node, ast.Attribute))
            elif isinstance(made, ast.expr):
                found += self._members_used([made]).get(store.attr, ())
        return list(dict.fromkeys(filter(_is_load, found)))

    @query([], is_table=True)
    def of_library(self, name: str) -> list[ast.expr]:
        """The expressions that spell a library name, such as `lmdb.open`, under any alias."""
        found: list[ast.expr] = []
        for word in sorted(self.project.library.spellings(name)):
            found += self.attribute_loads(word)
            for module in self._may_have_variable(word, name.startswith("builtins.")):
                found += module.index.names.get(word, ())
                for alias in self._aliases_named(module, word):
                    found += self.reads(alias) if alias.asname else ()
        # Few programs keep a module in a variable, and many objects have a `.copy` or a `.save`.
        on_objects = {n for n in found if type(n) is ast.Attribute and not may_name_module(n.value)}
        spared = set() if self.project.library.is_of_result(name) else on_objects
        # A library is reached through an import, which takes few steps however tangled the rest.
        quick, nodes = self.project.flow.quick_values, self.memo.each(dict.fromkeys(found))
        asked = (node for node in nodes if not (node in spared and self.memo.is_thrifty))
        return [node for node in asked if External(name) in quick(node).so_far]

    def _may_have_variable(self, word: str, is_builtin: bool) -> Iterator[Module]:
        """The files in which a library's member may be a variable of its own name."""
        for module in self.project.mentioning(word):
            is_taken = module.mentions(f".{word}") or word in module.finds(IMPORTED_NAME)
            if is_builtin or is_taken or module.has_star_import:
                yield module

    def of_definition(self, scope: Scope) -> list[ast.expr]:
        """Every expression that may evaluate straight to a function or class."""
        if isinstance(scope.node, ast.Lambda):
            return [scope.node]
        found = self.reads(scope.node)
        if scope.owner_class:
            return [node for node in found if self._may_mean(node, scope)]
        return found if scope.is_local else found + self.project.lookups.of(scope)

    def _may_mean(self, node: ast.expr, method: Scope) -> bool:
        if method.is_property or not isinstance(node, ast.Attribute):
            return True
        return any(
            is_unknown(value) or (isinstance(value, Function) and value.scope is method)
            for value in self.project.flow.quick_values(node).so_far
        )


def _is_overwritten_before(store: ast.Attribute, read: ast.Attribute) -> bool:
    scope, text = scope_of(store), dotted(store)
    if scope_of(read) is not scope or dotted(read) != text or isinstance(scope.node, ast.Lambda):
        return False
    stores = [s for s in scope.attribute_stores if dotted(s) == text]
    found = reaching([s for s in stores if not isinstance(parent(s), ast.AugAssign)], read, scope)
    return (
        not found.from_entry
        and store not in found.stores
        and not isinstance(parent(store), ast.AugAssign)
    )


def _may_be_handed_back(value: Value) -> bool:
    """Whether it may be an object of the repository's: unknown, or what a library gives out."""
    if not isinstance(value, External | Made) or is_unknown(value):
        return is_unknown(value)
    if isinstance(value, External):
        return "()." in value.name and (
            value.name.startswith("torch.utils.data.") or effect_of(value.name) is Effect.UNKNOWN
        )
    return effect_of(value.name) is Effect.UNKNOWN and value.name.rpartition(".")[2].islower()


def _is_looked_into(module: ast.expr) -> bool:
    call = parent(module)
    return isinstance(call, ast.Call) and last_name(call.func) in ("getattr", "hasattr", "dir")


def _is_load(node: ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Load) or isinstance(parent(node), ast.AugAssign)


def _is_on_import(node: ast.Attribute) -> bool:
    holder = node.value
    return _is_dynamic_import(holder) or (bool(dotted(holder)) and may_name_module(holder))


def may_name_module(node: ast.expr) -> bool:
    """Whether an expression is rooted in an import, which is quick to tell and to resolve."""
    root = root_name(node)
    if not root or isinstance(node, ast.Call):
        return _is_dynamic_import(node)
    bindings = bindings_of(root)
    return not bindings or any(
        isinstance(binding, ast.alias) or _is_dynamic_import(assigned_expression(binding))
        for binding in bindings
    )


def _is_dynamic_import(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Call) and last_name(node.func) in _IMPORTERS
