"""Which values are modules, and what a worker must be given in place of each."""

import ast
import sys
from collections.abc import Iterable, Iterator

from fixit_pickle.analysis.behaviour.introspection import uses_of_module
from fixit_pickle.analysis.behaviour.mutations import certain
from fixit_pickle.analysis.flow.uses import Use
from fixit_pickle.analysis.flow.values import (
    Built,
    Class,
    External,
    Function,
    Instance,
    Made,
    RepoModule,
    StepKind,
    Value,
    is_unknown,
    route,
)
from fixit_pickle.analysis.library.effects import Effect, effect_of
from fixit_pickle.analysis.library.names import WELL_KNOWN
from fixit_pickle.analysis.library.values import (
    IMPORTERS,
    MODULE_MAKERS,
    PLAIN_RESULTS,
    SUBMODULES,
)
from fixit_pickle.analysis.processes.pickling import Pickled
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    assigned_expression,
    call_of,
    call_taking,
    last_name,
    method_call_on,
    parent,
)
from fixit_pickle.analysis.syntax.scopes import Module, module_of, scope_of, where
from fixit_pickle.engine.rule import Unsafe

from .transport import Transport
from .views import is_view


def is_module(project: Project, pickled: Pickled) -> bool:
    value = pickled.value
    if isinstance(value, Made):
        return value.name in IMPORTERS or value.name in MODULE_MAKERS
    if isinstance(value, External):
        is_imported = any(step.kind is StepKind.IMPORTED for step in route(pickled.step))
        return is_imported or _is_library_module(project, value.name)
    return isinstance(value, RepoModule)


def is_module_dict(project: Project, value: Value) -> bool:
    """`vars(config)`, of a module that has imported another."""
    if not isinstance(value, Made) or value.name != "builtins.vars":
        return False
    return any(
        isinstance(each, RepoModule) and each.module and _has_plain_import(each.module)
        for _, flow in project.calls.all_arguments(value.invocation)
        for each in flow
    )


def _has_plain_import(module: Module) -> bool:
    return any(isinstance(statement, ast.Import) for statement in module.source.tree.body)


def _is_library_module(project: Project, name: str) -> bool:
    if name.startswith(("?", "builtins.")) or "(" in name:
        return False
    if "." not in name or name in SUBMODULES:
        return True
    # `import a.b` and `from a.b import c`, anywhere in the repository, show that `a.b` is one.
    return any(
        project.imports.source_of(alias) == External(name) and not _is_named_after_it(alias, name)
        for module in project.mentioning("." + name.rpartition(".")[2])
        if f"import {name}" in module.source.text or f"from {name} " in module.source.text
        for alias in module.index.aliases
    )


def _is_named_after_it(alias: ast.alias, module: str) -> bool:
    """After `from a.b import b`, the package's own `a.b` is often that function."""
    return isinstance(parent(alias), ast.ImportFrom) and module.endswith("." + alias.name)


def name_of(value: Value) -> str:
    if isinstance(value, RepoModule):
        return f"the module `{value.stem.replace('/', '.')}`"
    return f"the module `{value.name}`" if isinstance(value, External) else "a module"


def transport_for(project: Project, modules: list[Pickled], uses: list[ast.expr]) -> Transport:
    """One way that suits all the modules at a place. `uses` are those of the stored value."""
    members = [owner for use in uses if isinstance(owner := parent(use), ast.Attribute)]
    ways = {each.value: _travel(project, each, members) for each in modules}
    found = set(ways.values())
    if len(found) == 1:
        return found.pop()
    if found == {Transport.COPY, Transport.COPY_DATA}:
        return Transport.COPY_DATA
    if Transport.COPY_DATA in found or any(
        isinstance(value, External) and way is Transport.IMPORT for value, way in ways.items()
    ):
        raise Unsafe(
            "It may be a module that a worker must import, or one whose settings must be copied. "
            "Keep the two in separate attributes."
        )
    return Transport.IMPORT_AND_COPY


def _travel(project: Project, pickled: Pickled, members: list[ast.Attribute]) -> Transport:
    value = pickled.value
    if isinstance(value, RepoModule):
        for member in members:
            _require_unchanged_namespace(project, member)
            if any(is_view(project, each) for each in project.flow.values(member)):
                raise Unsafe(f"Its `{member.attr}` is a dict view. Make that a list first.")
        if not value.module:
            return Transport.IMPORT
        return _Settings(project, value.module, pickled, members).transport()
    if isinstance(value, External):
        top = value.name.partition(".")[0]
        is_library = top in sys.stdlib_module_names or top in WELL_KNOWN
        stores = (each for each in members if is_library and isinstance(each.ctx, ast.Store))
        if store := next((s for s in stores if not project.worker_only.only_in_workers(s)), None):
            raise Unsafe(f"A new import would lack what {where(store)} sets. Set it in the worker.")
        # It may be a config file that is not in the repository.
        is_set = not is_library and _stores_on(project, value, {m.attr for m in members})
        return Transport.IMPORT_AND_COPY if is_set else Transport.IMPORT
    assert isinstance(value, Made)
    if value.name in IMPORTERS:
        is_code = (
            all(map(call_of, members))
            and not project.mutations.of_value(value.node, ()).in_repository()
        )
        return Transport.IMPORT if members and is_code else Transport.IMPORT_AND_COPY
    if called := next(filter(call_of, members), None):
        raise Unsafe(
            f"A worker can't import a module that was loaded by path, and `{called.attr}` is "
            f"called at {where(called)}. Keep the path, and load the module on first use."
        )
    return Transport.COPY_DATA


def _stores_on(project: Project, module: Value, names: set[str]) -> list[ast.Attribute]:
    return [
        store
        for name in sorted(names)
        for store in project.references.attribute_stores(name)
        if module in project.flow.values(store.value)
    ]


def _require_unchanged_namespace(project: Project, member: ast.Attribute | ast.Name) -> None:
    """A class or module inside the module travels by name, without what was set on it."""
    for value in project.flow.values(member):
        if not isinstance(value, Class | RepoModule):
            continue
        home = value.scope.module if isinstance(value, Class) else None
        owners = (parent(use.node) for use in project.uses.of(member).in_repository())
        names = {owner.attr for owner in owners if isinstance(owner, ast.Attribute)}
        for store in _stores_on(project, value, names):
            if module_of(store) is not home or scope_of(store).function:
                raise Unsafe(
                    f"`{last_name(member)}.{store.attr}` is set at {where(store)}, which a worker "
                    "would not see. Keep the values that the worker needs, not the module."
                )


class _Settings:
    """A module of the repository: settings, code, or both."""

    def __init__(
        self, project: Project, module: Module, pickled: Pickled, members: list[ast.Attribute]
    ) -> None:
        self.project, self.module, self.members = project, module, members
        self.uses = uses_of_module(project, module)
        for step in route(pickled.step):
            if step.kind is StepKind.IMPORTED:
                self.uses += [use.node for use in project.uses.of(step.node).in_repository()]
        self.stores = [
            owner
            for use in self.uses
            if isinstance(owner := parent(use), ast.Attribute) and isinstance(owner.ctx, ast.Store)
        ]
        self.variables = [
            binding
            for name, bindings in module.scope.bindings.items()
            for binding in bindings
            if isinstance(binding, ast.Name) and not name.startswith("__")
        ]

    def transport(self) -> Transport:
        if self._is_plain():
            return Transport.COPY
        for use in self.uses:
            if isinstance(getattr(parent(use), "ctx", None), ast.Del):
                raise Unsafe(
                    f"A new import would bring back what is deleted at {where(use)}. Set it to "
                    "None instead."
                )
        for read in self._globals_read_by_calls():
            _require_unchanged_namespace(self.project, read)
        if not any(self._changes()):
            return Transport.IMPORT
        for store in self.stores:
            is_read = any(m.attr == store.attr and m is not store for m in self.members)
            if is_read and any(map(_is_local, self.project.flow.bound(store))):
                raise Unsafe(
                    f"`{store.attr}` is given a local function or class at {where(store)}, which "
                    "can't be pickled. Define that at module level."
                )
        for variable in self.variables:
            made = self.project.flow.bound(variable)
            if self._is_left_out_but_changed(variable):
                raise Unsafe(
                    f"`{variable.id}` ({where(variable)}) changes, but holds a lambda or a module, "
                    "which a copy would lack. Keep the values that the worker needs."
                )
            if any(isinstance(each, Made) and each.name == "builtins.object" for each in made):
                raise Unsafe(
                    f"Its values must be copied, but a copy of the marker at {where(variable)} "
                    "would be another object. Keep the values that the worker needs."
                )
        return Transport.IMPORT_AND_COPY

    def _is_left_out_but_changed(self, variable: ast.Name) -> bool:
        project = self.project
        if scope_of(variable).function:
            return self._is_a_module(project.flow.bound(variable))
        parts = ast.walk(assigned_expression(variable) or variable)
        return any(isinstance(each, ast.Lambda) for each in parts) and any(
            self._runs_later(each.node) for each in certain(project.mutations.of_value(variable))
        )

    def _globals_read_by_calls(self) -> Iterator[ast.Name]:
        """The `x` of each `x.y` in those of the module's functions that are called through it."""
        for member in self.members:
            for value in self.project.flow.values(member):
                if isinstance(value, Function):
                    reads = value.scope.free_reads()
                    yield from (read for read in reads if isinstance(parent(read), ast.Attribute))

    def _is_plain(self) -> bool:
        """Whether a namespace with its data would do all that the module does."""
        flow, scope = self.project.flow, self.module.scope
        bindings = [binding for each in scope.bindings.values() for binding in each]
        if any(isinstance(binding, DEFINITIONS) for binding in bindings):
            return False
        if self.module.path.endswith("__init__.py") and not self.variables:
            return False
        # A worker's change would miss the module that its other code imports.
        changes = (c for use in self.uses for c in self.project.mutations.at(use) if c.is_certain)
        if any(self.project.worker_only.only_in_workers(each.node) for each in changes):
            return False
        for member in self.members:
            named = [v for v in flow.values(member) if isinstance(v, RepoModule | External)]
            if (
                member.attr in ("__name__", "__file__")
                or self._is_a_module(named)
                or (
                    any(isinstance(b, ast.alias) for b in scope.bindings.get(member.attr, ()))
                    and named
                )
            ):
                return False
        inherited = [b for star in self._starred() for b in _globals_of(star)]
        return all(
            self._is_data(flow.bound(each), set())
            for each in bindings + inherited + [*self.stores]
            if not _is_star(each)
        )

    def _is_a_module(self, values: Iterable[Value]) -> bool:
        names = (each for each in values if isinstance(each, RepoModule | External))
        return any(
            isinstance(each, RepoModule) or _is_library_module(self.project, each.name)
            for each in names
        )

    def _starred(self) -> Iterator[Module]:
        for alias in self.module.star_imports:
            source = self.project.imports.source_of(alias)
            if isinstance(source, RepoModule) and source.module:
                yield source.module

    def _is_data(self, values: Iterable[Value], seen: set[Value]) -> bool:
        for value in values:
            if isinstance(value, Instance) or _is_local(value):
                return False
            if isinstance(value, External) and value.name.startswith(("os.environ", "sys.std")):
                return False
            if isinstance(value, Made) and not is_unknown(value):
                if not value.name.startswith(PLAIN_RESULTS) and "parse_args()" not in value.name:
                    return False
            elif isinstance(value, Built) and value not in seen:
                seen.add(value)
                items = self.project.containers.item({value: None}, None)
                if isinstance(value.node, ast.GeneratorExp) or not self._is_data(items, seen):
                    return False
        return True

    def _changes(self) -> Iterator[object]:
        """Reasons for which a new import may not give the values that the parent has."""
        project = self.project
        yield self.stores
        for use in self.uses:
            call = call_taking(use)
            yield last_name(parent(use)) == "__dict__"
            yield call and last_name(call.func) in ("setattr", "vars", "reload")
        yield any(map(self.module.mentions, ("globals", ".modules", ".environ", ".getenv")))
        for variable in self.variables:
            yield scope_of(variable).function
            changes = project.mutations.of_value(variable)
            yield changes.gap or any(self._runs_later(each.node) for each in changes.so_far)
            effects = project.effects.of(assigned_expression(variable) or variable)
            yield effects.keys() & {Effect.VARIES, Effect.DRAWS, Effect.UNKNOWN}
            for value in project.flow.bound(variable):
                if isinstance(value, Instance | Made) and "logging" not in getattr(
                    value, "name", ""
                ):
                    yield any(
                        map(self._is_stateful_call, project.uses.of(variable).in_repository())
                    )
        for call in self.module.scope.calls:
            yield project.effects.of_library_call(call) & (Effect.VARIES | Effect.DRAWS)
        for star in self._starred():
            yield any(isinstance(each, ast.Name) for each in _globals_of(star))

    def _runs_later(self, node: ast.AST) -> bool:
        return module_of(node) is not self.module or scope_of(node).function is not None

    def _is_stateful_call(self, use: Use) -> bool:
        owner = parent(use.node)
        called = method_call_on(use.node)
        is_read = (
            not effect_of(f"?.{called[0]}") if called else not isinstance(owner, ast.Attribute)
        )
        return self._runs_later(use.node) and not is_read


def _globals_of(module: Module) -> list[ast.AST]:
    return [binding for each in module.scope.bindings.values() for binding in each]


def _is_star(binding: ast.AST) -> bool:
    return isinstance(binding, ast.alias) and binding.name == "*"


def _is_local(value: Value) -> bool:
    return isinstance(value, Function | Class) and (
        isinstance(value.scope.node, ast.Lambda) or value.scope.is_local
    )
