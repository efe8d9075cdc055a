"""What may change an object, a global or an attribute."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, NamedTuple

from ..flow.containers import is_container
from ..flow.gaps import Answer, watched
from ..flow.memo import Part, query
from ..flow.values import (
    Built,
    Class,
    External,
    Function,
    Made,
    RepoModule,
    Value,
    origin,
)
from ..library.effects import (
    ALIASING,
    MUTATING_METHODS,
    MUTATING_VERBS,
    SEEDABLE,
    SHALLOW_COPIES,
    Effect,
    is_immutable_result,
)
from ..syntax.by_name import accesses_by_name, writes
from ..syntax.nodes import (
    Key,
    assigned_expression,
    call_of,
    call_taking,
    constant_key,
    dotted,
    keys_match,
    last_name,
    parent,
    statement_of,
)
from ..syntax.reaching import bindings_of
from ..syntax.scopes import Module, Scope, method_of_self, module_of, scope_of
from .in_place import is_output, works_in_place
from .introspection import uses_of_module

if TYPE_CHECKING:
    from .layer import BehaviourLayer

_IMMUTABLE = (ast.Constant, ast.JoinedStr, ast.Compare, ast.UnaryOp)
_NUMBERING = ("len", "__len__", "next", "__next__")
_KEEP_AN_ARRAY = ("reshape", "astype", "copy", "clone", "view", "to", "float", "cpu", "numpy")
_ANY_PART = frozenset({None})


class Mutation(NamedTuple):
    node: ast.AST
    # The attribute or key that changes; None for the whole.
    key: Key = None
    is_binding: bool = False
    # False if it only may be one: an unknown call, or a store on an object of unknown type.
    is_certain: bool = True


def certain(changes: Answer[list[Mutation]]) -> list[Mutation]:
    """For a finding. An edit that rests on there being no change needs them all."""
    return [change for change in changes.so_far if change.is_certain]


class Mutations(Part):
    project: BehaviourLayer

    def of_value(
        self, source: ast.AST, keys: Collection[Key] = _ANY_PART
    ) -> Answer[list[Mutation]]:
        """Of what an expression gives or a binding receives, and of its parts with those keys."""
        return watched(lambda: self._of_value(source, frozenset(keys)))

    def later_change(
        self,
        node: ast.expr,
        point: ast.AST,
        keys: Collection[Key] = _ANY_PART,
        only_stores: bool = False,
        only_certain: bool = False,
    ) -> ast.AST | None:
        """What may change the object that an expression gives, under any name, after a point.

        With `only_stores`, only what may give one of those keys another value.
        """
        for made in dict.fromkeys(self._sources(node)):
            for change in self._of_value(made, frozenset(() if only_stores else keys)):
                if only_stores and not any(keys_match(change.key, key) for key in keys):
                    continue
                if only_certain and not change.is_certain:
                    continue
                if self.project.order.may_follow(change.node, point, made):
                    return change.node
        return None if only_stores else self._later_change_of_entry(node, point)

    def _later_change_of_entry(self, node: ast.expr, point: ast.AST) -> ast.AST | None:
        """Of what a library has built, as `config["weights"]` is, each lookup is a value apart."""
        key = constant_key(node.slice) if isinstance(node, ast.Subscript) else None
        if key is None or node not in map(origin, self.project.flow.values(node)):
            return None
        assert isinstance(node, ast.Subscript)
        for made in dict.fromkeys(self._sources(node.value)):
            for change in self._of_value(made, frozenset({key})):
                is_inside = change.key == key and change.is_certain
                if is_inside and self.project.order.may_follow(change.node, point, made):
                    return change.node
        return self._later_change_of_entry(node.value, point)

    def _sources(self, node: ast.expr) -> Iterator[ast.AST]:
        references = self.project.references
        for value in self.project.flow.values(node):
            if made := origin(value):
                yield from [made] * (not isinstance(made, ast.Constant))
            elif isinstance(node, ast.Name):
                yield from bindings_of(node)
            elif isinstance(node, ast.Attribute):
                stores = references.attribute_stores(node.attr)
                yield from (store for store in stores if node in references.reads_of_store(store))
                yield from (
                    n for n in references.attribute_loads(node.attr) if dotted(n) == dotted(node)
                )

    def of_attribute(self, cls: Scope, name: str) -> Answer[list[Mutation]]:
        """What sets or deletes that attribute of a class or of its objects."""
        return watched(lambda: self._of_attribute(cls, name))

    @query([], is_table=True)
    def _of_attribute(self, cls: Scope, name: str) -> list[Mutation]:
        project, references = self.project, self.project.references
        family = project.classes.family(cls)
        project.unread.check_member(cls, name, cls.node)
        stores: list[tuple[ast.AST, ast.expr]] = [
            (node, node.value)
            for module in project.mentioning(f".{name}")
            for node in module.index.attributes.get(name, ())
            if not isinstance(node.ctx, ast.Load)
        ]
        stores += ((a.node, a.holder) for a in references.writes_by_name(family, name))
        return [
            Mutation(node, name, True, references.may_be_of(holder, family, False))
            for node, holder in self.memo.each(stores)
            if references.may_be_of(holder, family, True)
        ]

    def of_global(
        self, module: Module, name: str, keys: Collection[Key] = _ANY_PART
    ) -> Answer[list[Mutation]]:
        """In any file. For a name that is imported, those of the global that it stands for."""
        return watched(lambda: self._of_global(module, name, frozenset(keys)))

    @query([], is_table=True)
    def _of_global(self, module: Module, name: str, keys: frozenset[Key]) -> list[Mutation]:
        project = self.project
        found = []
        for binding in self.memo.each(module.scope.bindings.get(name, ())):
            found.append(Mutation(binding, is_binding=True))
            if isinstance(binding, ast.alias):
                found += self._of_imported(binding, binding.name, keys)
            elif not isinstance(binding, ast.FunctionDef) and not _is_plain_enum(binding):
                for each in self._names_for(binding):
                    found += self._of_value(each, keys)
        is_variable = any(isinstance(c.node, ast.Name) and c.is_binding for c in found)
        if is_variable:
            found += self._wholesale(module)
        if is_variable or not (found or module.has_star_import):
            is_setting = all(map(self.is_setting, module.scope.bindings.get(name, ())))
            for node, key in watched(lambda: self._set_by_name(module)).so_far:
                if key in (name, None):
                    found.append(Mutation(node, None, True, is_setting or bool(key)))
        for table in filter(None, map(call_of, module.index.names.get("globals", ()))):
            found += (
                Mutation(c.node, is_binding=True)
                for c in self.at(table, frozenset())
                if c.key == name
            )
        if not found:
            found += [m for a in module.star_imports for m in self._of_imported(a, name, keys)]
        for store in project.attributes.stores_named(project.imports.value_of(module), name):
            found.append(Mutation(store.node, is_binding=True))
        return list(dict.fromkeys(found))

    def is_setting(self, binding: ast.AST) -> bool:
        """Whether it holds plain data, which is what a `setattr` by a computed name is for."""
        for node in ast.walk(assigned_expression(binding) or binding):
            names = self.project.flow.names(node.func) if isinstance(node, ast.Call) else ()
            if isinstance(node, ast.Lambda) or not all(map(is_immutable_result, names)):
                return False
        return True

    def _names_for(self, binding: ast.AST) -> Iterator[ast.AST]:
        """The binding and, as for `cfg = _C`, where an import makes the object that it shares."""
        yield binding
        value, others = assigned_expression(binding), getattr(parent(binding), "targets", [])[1:]
        is_shared = others or isinstance(value, ast.Name | ast.Attribute | ast.Subscript)
        if value and is_shared and not scope_of(value).outer:
            for each in self.project.flow.quick_values(value).so_far:
                made = origin(getattr(each, "receiver", None) or each)
                if isinstance(made, ast.expr) and not isinstance(made, _IMMUTABLE):
                    yield from [made] * (not scope_of(made).outer)

    @query([], is_table=True)
    def _set_by_name(self, module: Module) -> list[tuple[ast.AST, Key]]:
        """As by `setattr(config, key, value)`, each with its key if that is a constant."""
        project = self.project
        files = dict.fromkeys(map(module_of, project.imports.binders(module)))
        holders: list[ast.expr] = []
        if any(each.mentions("__dict__") for each in files) or project.references.is_passed_on(
            project.imports.value_of(module)
        ):
            holders += uses_of_module(project, module)
        for node in module.index.attributes.get("modules", ()):
            if last_name(getattr(parent(node), "slice", node)) == "__name__":
                holders += project.uses.of_itself(parent(node)).so_far
        files = dict.fromkeys(map(module_of, holders))
        found = (a for each in files for a in accesses_by_name(each) if a.holder in holders)
        return [(each.node, constant_key(each.key)) for each in found if writes(each)]

    @query([])
    def _wholesale(self, module: Module) -> list[Mutation]:
        """What may set any variable: `globals().update(...)`, or `exec` of a file of settings."""
        found = []
        for call in filter(None, map(call_of, module.index.names.get("globals", ()))):
            changes = self._of_value(call, frozenset())
            found += [Mutation(c.node) for c in changes if c.key is None and c.is_certain]
        for call in filter(None, map(call_of, module.index.names.get("exec", ()))):
            found += [Mutation(call)] * (len(call.args) == 1 and not scope_of(call).outer)
        return found

    def sets_any_global(self, module: Module) -> bool:
        """Whether code replaces a module's variables by their names, as from flags or a file."""
        keys = (key for _, key in self._set_by_name(module))
        return bool(self._wholesale(module)) or None in keys

    def _of_imported(self, alias: ast.alias, name: str, keys: frozenset[Key]) -> list[Mutation]:
        """Rebinding the original does not reach a copy that a from-import has made."""
        source = self.project.imports.source_of(alias)
        if isinstance(parent(alias), ast.Import) or not isinstance(source, RepoModule):
            return []
        changes = self._of_global(source.module, name, keys) if source.module else []
        return [change for change in changes if not change.is_binding]

    @query([])
    def _of_value(self, source: ast.AST, keys: frozenset[Key]) -> list[Mutation]:
        if self.memo.spares(source):
            return []
        if self.is_mutable(source) is False:
            return list(self.at(source, keys)) if isinstance(source, ast.expr) else []
        if keys and _is_table_of_constants(source) and not self._of_value(source, frozenset()):
            return []
        uses = self.project.uses.of(source).in_repository()
        if isinstance(source, ast.ClassDef):
            # What its constructor does to it is found where that names it.
            uses = [use for use in uses if not call_of(use.node)]
        found = [c for use in uses if not use.inside for c in self.at(use.node, keys)]
        return list(dict.fromkeys(found))

    def at(self, node: ast.expr, keys: frozenset[Key] = _ANY_PART) -> Iterator[Mutation]:
        """The changes that the code around an expression makes to what it gives."""
        owner, classes = parent(node), self.project.classes
        if isinstance(owner, ast.Attribute) and (call := call_of(owner)):
            yield from self._by_method(owner, call)
            if owner.attr in ALIASING or owner.attr.startswith("add_"):
                yield from self._of_part(call, None, keys)
        elif isinstance(owner, ast.Attribute | ast.Subscript) and owner.value is node:
            key = owner.attr if isinstance(owner, ast.Attribute) else constant_key(owner.slice)
            if not isinstance(owner.ctx, ast.Load):
                # A property's setter may change any part.
                is_set_by_code = isinstance(owner, ast.Attribute) and any(
                    "setter" in each.decorators for each in classes.methods_of(node, owner.attr)
                )
                yield Mutation(owner, None if is_set_by_code else key)
                return
            if isinstance(owner, ast.Subscript):
                yield from self._by_lookup(owner)
            elif isinstance(parent(owner), ast.Assign | ast.Call):
                yield from self._by_kept_method(owner)
            if key == "__dict__":
                yield from self._of_value(owner, keys)
            elif key not in ("__name__", "__qualname__"):
                yield from self._of_part(owner, key, keys)
        elif isinstance(owner, ast.AugAssign) and owner.target is node:
            if (is_mutable := self.is_mutable(node)) is not False:
                yield Mutation(node, is_certain=bool(is_mutable))
        elif isinstance(owner, ast.For | ast.comprehension) and owner.iter is node:
            for name in (each for each in ast.walk(owner.target) if isinstance(each, ast.Name)):
                yield from self._of_part(name, None, keys)
        elif isinstance(owner, ast.Assign) and _is_held(node):
            names = getattr(owner.targets[0], "elts", ())
            for name in (each for each in names if isinstance(each, ast.Name)):
                yield from (c for c in self._of_part(name, None, keys) if c.is_certain)
        elif isinstance(owner, ast.withitem):
            methods = classes.methods_of(node, "__enter__")
            if any(change.is_certain for each in methods for change in self.of_self(each)):
                yield Mutation(node)
        elif call := call_of(node):
            yield from self._by_method(node, call)
        elif call := call_taking(node):
            yield from self._by_function(node, call, keys)

    def _by_lookup(self, lookup: ast.Subscript) -> Iterator[Mutation]:
        """A table that numbers its keys is indexed in order to change it."""
        for each in self.project.flow.quick_values(lookup.value).so_far:
            if isinstance(each, Made) and each.name == "collections.defaultdict":
                yield Mutation(lookup, constant_key(lookup.slice), is_certain=_numbers(each.node))
        for method in self.project.classes.methods_of(lookup.value, "__getitem__", "__missing__"):
            changes = (c.node for c in self.of_self(method) if c.is_certain)
            if _numbers(method.node) and any(_numbers(statement_of(each)) for each in changes):
                yield Mutation(lookup)

    def _by_kept_method(self, method: ast.Attribute) -> Iterator[Mutation]:
        """As in `add = rows.append`, or `map(rows.append, ...)`."""
        values = self.project.flow.quick_values(method.value).so_far
        is_method = (method.attr in MUTATING_METHODS and any(map(is_container, values))) or any(
            not each.is_property
            for each in self.project.classes.methods_of(method.value, method.attr)
        )
        for use in self.project.uses.of(method).so_far if is_method else ():
            taker = call_taking(use.node)
            call = taker if taker and last_name(taker.func) == "map" else call_of(use.node)
            if call and not use.inside:
                yield from (c for c in self._by_method(method, call) if c.is_certain)

    def _of_part(self, part: ast.expr, key: Key, keys: frozenset[Key]) -> Iterator[Mutation]:
        """Most parts are numbers or strings, so only a mutable one may be changed by a library."""
        if any(keys_match(key, each) for each in keys):
            for change in self._of_value(part, _ANY_PART):
                is_handed_on = isinstance(change.node, ast.Call) and not change.is_certain
                if not is_handed_on or self.is_mutable(part):
                    yield change._replace(key=key)

    def _by_function(
        self, node: ast.expr, call: ast.Call, keys: frozenset[Key]
    ) -> Iterator[Mutation]:
        names = self.project.flow.names(call.func)
        is_first = call.args[:1] == [node]
        if is_first and any(map(works_in_place, names)):
            yield Mutation(
                call, constant_key(call.args[1]) if "builtins.setattr" in names else None
            )
        elif is_output(node, call, names):
            yield Mutation(call)
        elif is_first and dotted(call.func) in SHALLOW_COPIES and _is_held(node):
            inner = [c for c in self._of_part(call, None, keys) if c.is_certain]
            own = {c.node for c in self._of_value(call, frozenset())} if inner else set()
            yield from (c for c in inner if c.node not in own)
        elif last_name(call.func) == "vars":
            yield from self._of_value(call, keys)
        elif last_name(call.func) == "iter" and self._starts_anew(node):
            yield from (
                c for c in self._of_part(call, None, keys) if call_taking(call) is not c.node
            )
        elif last_name(call.func) in ALIASING:
            yield from self._of_part(call, None, keys)
        elif Effect.UNKNOWN in self.project.effects.of_library_call(call):
            yield Mutation(call, is_certain=False)

    def _starts_anew(self, iterable: ast.expr) -> bool:
        """Whether each pass over it has a position of its own, unlike one over an iterator."""
        values = self.project.flow.quick_values(iterable).so_far
        return bool(values) and all(
            getattr(each, "name", "").endswith("DataLoader")
            or isinstance(origin(each), ast.List | ast.Dict | ast.Set | ast.Tuple)
            for each in values
        )

    def _by_method(self, method: ast.expr, call: ast.Call) -> Iterator[Mutation]:
        """`method` may also be the object itself, which is called."""
        project, name = self.project, getattr(method, "attr", "")
        values = project.flow.values(method)
        if any(isinstance(value, Class) for value in values):
            return
        own = [target for target in map(project.calls.target_of, values) if target]
        # `Base.__init__(self)` changes its argument, and not the class.
        inner = [change for each, is_bound in own if is_bound for change in self.of_self(each)]
        in_place = (name.endswith("_") and not name.endswith("__")) or any(
            each.arg == "inplace" and constant_key(each.value) for each in call.keywords
        )
        is_command = isinstance(parent(call), ast.Expr) and name.partition("_")[0] in MUTATING_VERBS
        draws = any(each.partition("()")[0] in SEEDABLE for each in project.flow.names(method))
        if own:
            if inner:
                yield Mutation(call, is_certain=any(change.is_certain for change in inner))
        elif in_place or name in MUTATING_METHODS or is_command or draws:
            yield Mutation(call)
        elif Effect.UNKNOWN in project.effects.of_library_call(call):
            if not all(map(self._only_reads, project.flow.names(method) or {""})):
                yield Mutation(call, is_certain=False)

    def _only_reads(self, method: str) -> bool:
        maker, _, name = method.rpartition("().")
        handle = self.project.library.call(maker).handle
        return bool(handle and name in handle.reads)

    @query([])
    def of_self(self, method: Scope) -> list[Mutation]:
        """What a method does to its own object."""
        reads = (read for scope in method.walk() for read in scope.reads)
        return [c for read in reads if method_of_self(read) is method for c in self.at(read)]

    def is_made_by(self, call: ast.Call) -> bool:
        """Whether a call may change its receiver or an argument."""
        subjects = [call.func.value] if isinstance(call.func, ast.Attribute) else []
        return any(c.node is call for node in (*subjects, *call.args) for c in self.at(node))

    @query(None)
    def is_mutable(self, node: ast.AST) -> bool | None:
        """None if that is not known."""
        flow = self.project.flow
        if (
            isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", None), ast.Store)
        ) or (isinstance(node, ast.Name) and isinstance(parent(node), ast.AugAssign)):
            values = flow.quick_values(node).so_far
        else:
            values = watched(lambda: flow.bound(node)).so_far
        kinds = {_mutability(value) for value in values}
        return True if True in kinds else False if kinds == {False} else None


def _is_plain_enum(binding: ast.AST) -> bool:
    """Its members are constants, and Python refuses to replace them."""
    return (
        isinstance(binding, ast.ClassDef)
        and not {"Enum", "IntEnum", "StrEnum"}.isdisjoint(map(last_name, binding.bases))
        and all(isinstance(getattr(each, "value", None), _IMMUTABLE) for each in binding.body)
    )


def _is_table_of_constants(binding: ast.AST) -> bool:
    """Unless it is changed itself, it has no part that could be."""
    table = (
        assigned_expression(binding)
        if isinstance(getattr(binding, "ctx", None), ast.Store)
        else None
    )
    items = table.values if isinstance(table, ast.Dict) else getattr(table, "elts", None)
    return bool(items) and all(isinstance(each, _IMMUTABLE) for each in items or ())


def _mutability(value: Value) -> bool | None:
    if isinstance(value, Built):
        if isinstance(value.node, ast.BinOp):
            leaves = [n for n in ast.walk(value.node) if isinstance(n, ast.expr)]
            texts = (isinstance(constant_key(n), str) for n in (value.node.left, value.node.right))
            is_plain = all(isinstance(n, (*_IMMUTABLE, ast.BinOp)) for n in leaves) or any(texts)
            return False if is_plain else None
        if isinstance(value.node, ast.Tuple):
            return False if all(isinstance(n, _IMMUTABLE) for n in value.node.elts) else None
        return False if isinstance(value.node, _IMMUTABLE) else is_container(value) or None
    if isinstance(value, Made | External):
        if is_immutable_result(value.name):
            return False
        is_array = "(" not in value.name or value.name.rpartition(".")[2] in _KEEP_AN_ARRAY
        is_object = value.name.startswith(("torch.", "numpy.")) and is_array
        return (isinstance(value, Made) and (is_container(value) or is_object)) or None
    return not isinstance(value, Function)


def _is_held(node: ast.expr) -> bool:
    """Whether something else keeps its items, unlike those of what a call has just made."""
    return not isinstance(node, ast.Call) or last_name(node.func) in ALIASING


def _numbers(code: ast.AST) -> bool:
    return any(last_name(node) in _NUMBERING for node in ast.walk(code))
