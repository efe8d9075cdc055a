"""Which statements of a script a worker or an importer must run to get some globals right."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ..behaviour.mutations import Mutation
from ..flow.gaps import watched
from ..flow.strings import ANY, overlap, patterns_of
from ..library.effects import Effect
from ..syntax.nodes import (
    DEFINITIONS,
    Key,
    ancestors,
    assigned_expression,
    brief,
    call_of,
    constant_key,
    evaluated_nodes,
    is_main_guard,
    keys_match,
    last_name,
    parent,
    start,
    under_main_guard,
)
from ..syntax.reaching import bindings_of
from ..syntax.scopes import Module, inner_scope, module_of, owner_of, scope_of, where

if TYPE_CHECKING:
    from ..project import Project

_LISTINGS = ("listdir", "scandir", "glob", "iterdir")
_REASONS = {
    Effect.WRITES: "has an effect that must happen once",
    Effect.VARIES: "gives another result in each process",
    Effect.PRINTS: "would print again in each worker",
    Effect.UNKNOWN: "makes a call that may have an effect, or another result, in each worker",
}


class Obstacle(NamedTuple):
    """A statement that is needed, but cannot run a second time."""

    node: ast.AST
    reason: str


def key_read(read: ast.AST) -> Key:
    """The one attribute or constant key of a variable that an expression looks at."""
    owner = parent(read)
    if isinstance(owner, ast.Attribute) and not call_of(owner):
        return owner.attr
    if isinstance(owner, ast.Subscript) and owner.value is read:
        return constant_key(owner.slice)
    return None


def is_parent_only(node: ast.AST) -> bool:
    """For top-level code: whether a worker's import leaves it out."""
    module = module_of(node)
    is_imported = not module.source.is_notebook and not module.path.endswith("/__main__.py")
    return not is_imported or under_main_guard(node)


class Script:
    """A module's top level as a list of statements, with those under its main guards spliced in."""

    def __init__(self, project: Project, module: Module) -> None:
        self.project = project
        self.module = module
        self.statements = [
            each
            for statement in module.scope.node.body  # type: ignore[attr-defined]
            for each in (statement.body if is_main_guard(statement) else [statement])
        ]
        self.position: dict[ast.AST, int] = {s: n for n, s in enumerate(self.statements)}
        entries = project.startup.by_module.so_far.get(module, {})
        self.starts = {s: step for e, step in entries.items() if (s := self.statement_at(e))}

    def statement_at(self, node: ast.AST) -> ast.stmt | None:
        found = next((n for n in (node, *ancestors(node)) if n in self.position), None)
        return found if isinstance(found, ast.stmt) else None

    def writers(
        self, name: str, keys: set[Key], home: Module | None = None, only_certain: bool = False
    ) -> dict[ast.stmt, Mutation]:
        """The statements that set a global or may change those parts of it, in order."""
        found: dict[ast.stmt, Mutation] = {}
        changes = self.project.mutations.of_global(home or self.module, name, keys)
        may_run_unread = self.project.unread.is_imported()
        for change in changes.in_repository() if may_run_unread else changes.in_read_code():
            is_wanted = change.is_certain or not only_certain
            if not is_wanted or not any(keys_match(change.key, key) for key in keys):
                continue
            for entry in self.project.call_graph.entries(change.node):
                if module_of(entry) is self.module and (statement := self.statement_at(entry)):
                    found.setdefault(statement, change)
        return dict(sorted(found.items(), key=lambda item: self.position[item[0]]))

    def reads(self, statement: ast.stmt) -> list[ast.Name]:
        """The globals that running a statement reads, also through the file's functions."""
        top = self.module.scope
        found = [
            node
            for node in evaluated_nodes(statement)
            if isinstance(node, ast.Name) and _is_read(node) and owner_of(node) is top
        ]
        if isinstance(statement, ast.ClassDef) and any(map(_is_enum, statement.bases)):
            found += (n for n in inner_scope(statement).free_reads() if owner_of(n) is top)
        called: set[ast.AST] = set()
        inherited: set[ast.AST] = set()
        for read in found:
            if read in inherited or self._may_run(read):
                for binding in (each for each in top.bindings[read.id] if each not in called):
                    called.add(binding)
                    later = [n for n in _read_on_use(binding) if owner_of(n) is top]
                    inherited.update(later)
                    found += later
        return found

    def _may_run(self, read: ast.Name) -> bool:
        """Of a base class, only a hook runs when it is subclassed."""
        owner = parent(read)
        is_base = isinstance(owner, ast.ClassDef) and read in owner.bases
        return not is_base or self.project.classes.has_hook(inner_scope(owner))

    def closure(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        """These statements and all that they depend on, in order."""
        found = dict.fromkeys(statements)
        pending = list(found)
        for statement in pending:
            for earlier in self._dependencies(statement):
                if earlier not in found:
                    found[earlier] = None
                    pending.append(earlier)
        return sorted(found, key=self.position.__getitem__)

    def _dependencies(self, statement: ast.stmt) -> Iterator[ast.stmt]:
        limit = self.position[statement]
        for read in self.reads(statement):
            seen = bindings_of(read)
            first = min(map(start, seen), default=(0, 0)) if not scope_of(read).function else (0, 0)
            for writer, change in self.writers(read.id, {key_read(read)}).items():
                is_overwritten = start(change.node) < first and not scope_of(change.node).function
                if self.position[writer] < limit and not is_overwritten:
                    yield writer
        if Effect.DRAWS in self.project.effects.of(statement):
            yield from self._seeding(statement)

    def _seeding(self, draw: ast.stmt) -> list[ast.stmt]:
        """The seeds before a random draw, and the draws since; none if there is no seed."""
        effects = self.project.effects
        found: list[ast.stmt] = []
        for earlier in self.statements[: self.position[draw]]:
            has = effects.of(earlier)
            if Effect.SEEDS in has or (found and (Effect.DRAWS in has or earlier in self.starts)):
                found.append(earlier)
        return found

    def obstacle(self, statement: ast.stmt, ignoring: Effect = Effect.NONE) -> Obstacle | None:
        if statement in self.starts:
            return Obstacle(statement, "starts processes")
        effects = self.project.effects.of(statement)
        for effect, reason in _REASONS.items():
            # A decorator makes a definition, as every import does.
            causes = self.project.effects.causes(statement) if effect in effects else ()
            decorators = {n for d in getattr(statement, "decorator_list", ()) for n in ast.walk(d)}
            found = (c for e, c in causes if e is effect and c not in decorators)
            if effects.keys().isdisjoint((Effect.OBSERVES, Effect.READS)):
                # The parent has got past it, on the same flags.
                found = (each for each in found if brief(_callee(each)) != "sys.exit")
            if effect not in ignoring and (cause := next(found, None)):
                return Obstacle(statement, f"{reason} (`{_named(cause)}`, {where(cause)})")
        if (cause := effects.get(Effect.DRAWS)) and not self._is_seeded(statement, cause):
            return Obstacle(statement, f"draws other random numbers each time (`{_named(cause)}`)")
        if (cause := effects.get(Effect.OBSERVES)) and self._decides_what_is_written(statement):
            return Obstacle(
                statement, f"looks at files that the script changes (`{_named(cause)}`)"
            )
        for effect, cause in self.project.effects.causes(statement):
            if effect in (Effect.READS, Effect.OBSERVES) and self._is_changed_later(
                statement, cause
            ):
                return Obstacle(statement, f"would find another file by then (`{brief(cause)}`)")
        return None

    def _is_changed_later(self, reader: ast.stmt, read: ast.expr) -> bool:
        """Whether the file, or the folder that its path is relative to, changes before a start."""
        last_start = max(map(self.position.__getitem__, self.starts), default=0)
        for later in self.statements[self.position[reader] + 1 : last_start + 1]:
            for effect, write in self.project.effects.causes(later):
                if effect is Effect.WRITES and isinstance(write, ast.Call):
                    if last_name(write.func) == "chdir" or self._share_a_path(read, write):
                        return True
        return False

    def _share_a_path(self, read: ast.expr, write: ast.Call) -> bool:
        """Spelt alike, or with names that match by more than their unknown parts."""
        assert isinstance(read, ast.Call)
        path, written = _path_of(read), [_path_of(write), *write.args]
        if any(ast.dump(path) in ast.dump(each) for each in written):
            return True
        names = (watched(partial(patterns_of, self.project, e)).so_far for e in (path, *written))
        first, *others = ({n for n in each if ANY not in n.rpartition("/")[2]} for each in names)
        return any(overlap(a, b) for a in first for each in others for b in each)

    def _is_seeded(self, statement: ast.stmt, draw: ast.expr) -> bool:
        flow, effects = self.project.flow, self.project.effects
        libraries = {
            name.partition(".")[0].removesuffix("vision") for name in flow.names(_callee(draw))
        }
        for earlier in (*self._seeding(statement), statement):
            if Effect.SEEDS not in effects.of(earlier):
                continue
            seeder = scope_of(effects.of(earlier)[Effect.SEEDS])
            calls = seeder.calls if seeder.function else evaluated_nodes(earlier)
            for call in calls:
                names = flow.names(call.func) if isinstance(call, ast.Call) and call.args else set()
                for name in (name for name in names if "seed" in name):
                    if name.endswith("everything") or name.partition(".")[0] in libraries:
                        return True
        return False

    def _decides_what_is_written(self, observer: ast.stmt) -> bool:
        """As in `run = len(listdir(root))`, followed by making that folder."""
        for later in self.statements[self.position[observer] + 1 :]:
            if (
                _makes_folder(later)
                and later not in self.starts
                and observer in self.closure([later])
            ):
                return True
        return False

    def makes_new_folder(self, statement: ast.stmt) -> bool:
        """One whose name would be another if the script ran again."""
        if not _makes_folder(statement):
            return False
        for earlier in self.closure([statement]):
            effects = self.project.effects.of(earlier)
            listing = effects.get(Effect.OBSERVES)
            if Effect.VARIES in effects or (listing and last_name(_callee(listing)) in _LISTINGS):
                return True
        return False

    def is_cheap(self, statement: ast.stmt) -> bool:
        """Harmless to repeat, like flags, paths and tables."""
        harmless = {Effect.CONFIGURES, Effect.SEEDS}
        return (
            statement not in self.starts and self.project.effects.of(statement).keys() <= harmless
        )


def _makes_folder(statement: ast.stmt) -> bool:
    calls = (node for node in evaluated_nodes(statement) if isinstance(node, ast.Call))
    return any("mkdir" in last_name(c.func) or "makedirs" in last_name(c.func) for c in calls)


def _callee(cause: ast.expr) -> ast.expr:
    return cause.func if isinstance(cause, ast.Call) else cause


def _named(cause: ast.expr) -> str:
    return brief(_callee(cause))


def _path_of(call: ast.Call) -> ast.expr:
    is_method = last_name(call.func).endswith(("_text", "_bytes")) or not call.args
    return getattr(call.func, "value", call.func) if is_method else call.args[0]


def _is_read(name: ast.Name) -> bool:
    return not isinstance(name.ctx, ast.Store) or isinstance(parent(name), ast.AugAssign)


def _is_enum(base: ast.expr) -> bool:
    """Its members are made when it is defined."""
    return last_name(base).endswith(("Enum", "Flag"))


def _read_on_use(binding: ast.AST) -> Iterator[ast.Name]:
    """The names that a later use of a variable may read: in its code, or in code that it holds."""
    if isinstance(binding, DEFINITIONS):
        yield from inner_scope(binding).free_reads()
        bases = (node for base in getattr(binding, "bases", ()) for node in ast.walk(base))
        yield from (node for node in bases if isinstance(node, ast.Name))
    elif (value := assigned_expression(binding)) and not scope_of(binding).outer:
        for node in (each for each in ast.walk(value) if isinstance(each, ast.Name)):
            is_deferred = isinstance(scope_of(node).node, ast.Lambda | ast.GeneratorExp)
            is_code = any(isinstance(each, DEFINITIONS) for each in bindings_of(node))
            # What a function returns is mostly data, but an object has its class's methods.
            is_spent = call_of(node) and ast.ClassDef not in map(type, bindings_of(node))
            if is_deferred or (is_code and not is_spent):
                yield node
