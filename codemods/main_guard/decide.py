"""Decide which top-level statements go under the guard."""

import ast
from collections.abc import Iterable
from functools import partial
from itertools import dropwhile
from typing import NamedTuple

from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.flow.values import Class, Function, RepoModule, Value
from fixit_pickle.analysis.library.effects import Effect
from fixit_pickle.analysis.library.inheritance import Setting
from fixit_pickle.analysis.library.objects import CLASS_FACTORIES
from fixit_pickle.analysis.processes.inheritance import Variable
from fixit_pickle.analysis.processes.pickling import Held
from fixit_pickle.analysis.processes.prerequisites import Script
from fixit_pickle.analysis.processes.reordering import imports_quietly, may_exit
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    IMPORTS,
    constant_key,
    contains,
    dotted,
    evaluated_nodes,
    is_docstring,
    last_name,
    parent,
    root_name,
    start,
    top_statement,
    under_main_guard,
)
from fixit_pickle.analysis.syntax.reaching import bindings_of
from fixit_pickle.analysis.syntax.scopes import BUILTINS, inner_scope, module_of, scope_of
from fixit_pickle.engine.decision import decide
from fixit_pickle.engine.rule import Unsafe

from ..carrying.decide import BY_HAND, Handover, place_helper
from ..carrying.find import IsParentOnly, is_lost, lost_seed, settings_made
from .find import ImportTimeFault, runs_at_exit
from .needs import (
    Need,
    conceivable_worker_needs,
    imported_to_run,
    importer_needs,
    may_change_unseen,
    possible_importer_needs,
    possible_worker_needs,
    worker_needs,
)
from .prints import separable_prints

# A worker inherits the environment, and has no use for the rest.
_NOT_FOR_WORKERS = ("os.environ", "torch.backends", "cudnn", "sys.std", "plt.", "mpl.")
_LOGGING = {"basicConfig", "setLevel", "addHandler", "setFormatter"}


class Division(NamedTuple):
    guarded: list[ast.stmt]
    # What workers need of the guarded work.
    handover: Handover


def divide(fault: ImportTimeFault) -> Division:
    """Raises Unsafe, with advice, if no division of the script is right."""
    script = fault.script
    if fault.only:
        return Division(fault.only, Handover())
    if script.module.path.endswith("__init__.py"):
        raise Unsafe(
            "A package's __init__.py is only ever imported. Move this work into a function."
        )
    if runner := imported_to_run(script):
        raise Unsafe(
            f"{module_of(runner).path} imports this file in order to run it, which a guard would "
            "stop. Move the work into a main() function, and call that from there under a guard."
        )
    division = _Partition(script).divide()
    if fault.is_only_costly and script.statement_at(fault.node) not in division.guarded:
        raise Unsafe("Other code needs it at import. Build it in a function, on first use.")
    return division


class _Partition:
    def __init__(self, script: Script) -> None:
        self.script = script
        self.outside: set[ast.stmt] = set()
        # What would leave a worker with a later value of a global than it saw under fork.
        self.too_late: set[ast.stmt] = set()
        # What sets a global that may be read, but can't be kept whole. Missing, it fails loudly.
        self.withheld: set[ast.stmt] = set()
        # Prints within a statement that stays outside. Each gets a guard of its own.
        self.nested: list[ast.stmt] = []
        self.handover = Handover()
        self.last_start = max(map(script.position.__getitem__, script.starts), default=0)

    def divide(self) -> Division:
        script, copied = self.script, []
        for need in (*importer_needs(script), *worker_needs(script)):
            if (need.is_seen and self._is_better_copied(need)) or not self._try_to_keep(need):
                copied.append(need)
        for need in possible_importer_needs(script):
            self._keep_whole(need, cheap_only=False)
        for need in possible_worker_needs(script):
            if (need.home, need.name) not in {(each.home, each.name) for each in copied}:
                self._keep_whole(need, cheap_only=True)
        for statement in script.statements:
            if self._is_late_work(statement):
                continue
            if self._makes_class(statement):
                self._keep_if([statement], cheap_only=False)
            elif _adds_overload(statement) and script.position[statement] < self.last_start:
                *earlier, _ = script.closure([statement])
                self._keep_if(earlier, cheap_only=False)
                self.outside.update([statement] * self.outside.issuperset(earlier))
            elif _is_declaration(statement):
                self._keep_if([statement], cheap_only=isinstance(statement, DEFINITIONS))
            elif self._configures(statement) and not self._is_only_logging(statement):
                self._keep_if([statement], cheap_only=False)
        if clash := self.outside & self.too_late:
            line = min(statement.lineno for statement in clash)
            raise Unsafe(
                f"Line {line} changes a global after workers have read it, but cannot go under a "
                "guard. Pass that value to the workers as an argument, then add the guard."
            )
        work = self._work()
        known = {(each.home, each.name) for each in copied}
        for need in conceivable_worker_needs(script):
            if (need.home, need.name) not in known and self._would_be_stale(need, work):
                copied += [need] * watched(partial(self._may_be_copied, need)).so_far
        self._hand_over(copied, lambda statement: statement in work or under_main_guard(statement))
        return Division([*work, *sorted(self.nested, key=start)], self.handover)

    def _would_be_stale(self, need: Need, work: list[ast.stmt]) -> bool:
        """Whether the work changes what a worker's import sets, or would if that stayed outside."""
        writers = watched(partial(self._writers, need, only_certain=True)).so_far
        early = [s for s in writers if self.script.position[s] <= self.last_start]
        is_set_on_import = any(s not in work or s in self.withheld for s in early[:-1])
        if is_set_on_import and any(s in work for s in early[1:]):
            return True
        return any(s not in work for s in early) and may_change_unseen(self.script, need)

    def _is_better_copied(self, need: Need) -> bool:
        """Than made again by each worker's import. That is left to flags, paths and tables."""
        script, project = self.script, self.script.project
        values = watched(lambda: project.inheritance.values(need.variable(project))).so_far
        if any(map(_goes_by_name, values)):
            return False
        found = watched(lambda: self._writers(need))
        if _is_library_name(need):
            return any(each in script.starts for each in found.so_far)
        if not (found.so_far or found.gap):
            return False
        hindrance = project.inheritance.hindrance(values, need.reads[0])
        if hindrance and hindrance.is_certain:
            return False
        closure = watched(lambda: script.closure(found.so_far))
        if found.gap or closure.gap or self._changes_between_starts(need, found.so_far):
            return True
        if hindrance:
            return any(map(script.obstacle, closure.so_far))
        # An optimizer changes a tensor without naming it.
        is_tensor = any(getattr(each, "name", "").lower().endswith("tensor") for each in values)
        work = (each for each in closure.so_far if not _is_declaration(each))
        return is_tensor or not all(map(script.is_cheap, work))

    def _hand_over(self, copied: list[Need], is_guarded: IsParentOnly) -> None:
        script, project, handover = self.script, self.script.project, self.handover
        for need in copied:
            handover.add(project, need.variable(project), need.reads)
        may_fork = not watched(lambda: project.startup.never_forks(script.module)).so_far
        for setting in watched(lambda: list(settings_made(project))).so_far:
            lost = watched(partial(is_lost, setting, script, is_guarded))
            # To hand one over is right whether or not this script makes it.
            is_unsure = may_fork and lost.gap and setting.kind is Setting.OF_RESULTS
            is_near = project.imports.is_loaded_by(module_of(setting.node), script.module)
            if lost.so_far or (is_unsure and is_near and scope_of(setting.node).function):
                handover.settings.append(setting.node)
        seed = watched(partial(lost_seed, script, is_guarded, is_wary=True))
        if seed.so_far or (may_fork and seed.gap):
            handover.add_random_state(top_statement(min(script.starts, key=start)))
        place_helper(project, [handover])

    def _writers(self, need: Need, only_certain: bool = False) -> list[ast.stmt]:
        writers = self.script.writers(need.name, need.keys, need.home, only_certain)
        return [s for s in writers if not under_main_guard(s) and s not in self.too_late]

    def _changes_between_starts(self, need: Need, writers: list[ast.stmt]) -> bool:
        script, position = self.script, self.script.position
        is_own = need.home is script.module
        early = [s for n, s in enumerate(writers) if position[s] <= self.last_start or n < is_own]
        first = position[early[0]] if early and is_own else -1
        return bool(early) and any(
            first < position[s] <= position[early[-1]] for s in script.starts
        )

    def _try_to_keep(self, need: Need) -> bool:
        """False if what sets it can't stay outside, but a copy of it will do."""
        before = {*self.outside}, {*self.too_late}, [*self.nested]
        refusal = decide(partial(self._require, need))
        if refusal and watched(partial(self._may_be_copied, need)).so_far:
            self.outside, self.too_late, self.nested = before
            return False
        if refusal:
            raise Unsafe(refusal.advice)
        return True

    def _may_be_copied(self, need: Need) -> bool:
        """A definition or an import would go by its name, without what was done to it."""
        project, bindings = self.script.project, need.home.scope.bindings.get(need.name, ())
        if not (need.by_workers and need.reads) or {*map(type, bindings)} != {ast.Name}:
            return False
        values = project.inheritance.values(need.variable(project))
        if any(map(_goes_by_name, values)):
            changes = project.mutations.of_global(need.home, need.name, need.keys)
            if changes.gap or not all(each.is_binding for each in changes.so_far):
                return False
        if need.home is not self.script.module and not need.is_seen:
            # Other scripts would send it too. Of a registry, it is the change that is in doubt.
            parts = project.pickling.parts_of(values, need.reads[0])
            is_code = any(_goes_by_name(p.value) and p.held is not Held.CLASS for p in parts)
            if is_code or not project.imports.is_imported(need.home):
                return False
        return not project.inheritance.hindrance(values, need.reads[0])

    def _require(self, need: Need) -> None:
        script, position = self.script, self.script.position
        # Another file's class is not taken to change because a library is given a part of it.
        values = watched(lambda: script.project.flow.exported(need.home, need.name)).so_far
        is_class = any(type(v) is Class and v.scope.module is not script.module for v in values)
        writers = self._writers(need, only_certain=is_class)
        if need.by_workers:
            if self._changes_between_starts(need, writers) and self._copy_members(need):
                writers = writers[:1]
            elif self._changes_between_starts(need, writers):
                raise Unsafe(
                    f"Workers read `{need.name}`, which changes between their starts, and can't "
                    f"be copied to them. {BY_HAND} Then add the guard."
                )
            # Until a variable hides it, the name is a builtin's.
            own = writers[need.home is script.module and need.name not in BUILTINS :]
            self.too_late.update(s for s in own if position[s] > self.last_start)
            writers = [s for s in writers if s not in self.too_late]
        for statement in script.closure(writers):
            if under_main_guard(statement) or statement in self.outside:
                continue
            obstacle = script.obstacle(statement)
            if obstacle and not self._guard_prints_inside(statement):
                why, cure = "", "Compute it in a function."
                if need.by_workers:
                    why, cure = ", which can't be copied to them", BY_HAND
                raise Unsafe(
                    f"{need.reader} `{need.name}`{why}, so line {statement.lineno} would have to "
                    f"stay outside the guard, but it {obstacle.reason}. {cure} Then add the guard."
                )
            self.outside.add(statement)

    def _copy_members(self, need: Need) -> bool:
        """Of a script's class of settings, those that it assigns to, as in `CFG.fold = fold`."""
        project, bindings = self.script.project, need.home.scope.bindings.get(need.name, [])
        if need.home is not self.script.module or list(map(type, bindings)) != [ast.ClassDef]:
            return False
        found = project.mutations.of_global(need.home, need.name).in_read_code()
        stores = [each.node for each in found if not each.is_binding]
        if not need.is_seen or any(dotted(getattr(s, "value", s)) != need.name for s in stores):
            return False
        for store in stores:
            variable = Variable(Class(inner_scope(bindings[0])), last_name(store))
            self.handover.add(project, variable, need.reads)
        return True

    def _guard_prints_inside(self, statement: ast.stmt) -> bool:
        """For `if debug: n = 1; print(...)`, where only the print stands in the way."""
        prints = separable_prints(self.script, statement)
        self.nested += [each for each in prints if each not in self.nested]
        return bool(prints)

    def _keep_whole(self, need: Need, cheap_only: bool) -> None:
        found = watched(lambda: self._writers(need))
        writers = found.so_far
        if not found.gap and not watched(lambda: self.script.closure(writers)).gap:
            self._keep_if(writers, cheap_only)
        early = [s for s in writers if self.script.position[s] <= self.last_start]
        if not self.outside.issuperset(early):
            self.withheld.update(early)

    def _keep_if(self, statements: Iterable[ast.stmt], cheap_only: bool) -> None:
        """Keep statements outside, unless what they depend on must not be repeated."""
        script = self.script
        closure = watched(partial(script.closure, list(statements)))
        for statement in (each for each in closure.so_far if each not in self.outside):
            if under_main_guard(statement) or statement in self.too_late:
                return
            if _is_declaration(statement) and statement not in script.starts:
                continue
            if script.obstacle(statement) or (cheap_only and not script.is_cheap(statement)):
                return
        self.outside.update(closure.everywhere())

    def _is_only_logging(self, statement: ast.stmt) -> bool:
        """And rests on more than can be followed. Under the guard, it costs only lines of a log."""
        script = self.script
        causes = (c for e, c in script.project.effects.causes(statement) if e is Effect.CONFIGURES)
        words = {last_name(getattr(cause, "func", cause)) for cause in causes}
        is_logging = bool(words) and words <= _LOGGING
        return is_logging and bool(watched(lambda: script.closure([statement])).gap)

    def _is_late_work(self, statement: ast.stmt) -> bool:
        """An import or a class after the last start, which a worker would run too early."""
        script, position = self.script, self.script.position[statement]
        if not script.starts or position <= self.last_start:
            return False
        if isinstance(statement, ast.ClassDef | ast.Import | ast.ImportFrom):
            if any(map(may_exit, script.statements[self.last_start : position])):
                return True
        return isinstance(statement, IMPORTS) and not all(
            alias.name == "*" or imports_quietly(script, alias) for alias in statement.names
        )

    def _makes_class(self, statement: ast.stmt) -> bool:
        """As in `Row = namedtuple(...)`, which pickle looks up by name."""
        value = statement.value if isinstance(statement, ast.Assign) else None
        if not isinstance(value, ast.Call) or len(value.args) < 2:
            return False
        names = self.script.project.flow.names(value.func)
        return any(name in CLASS_FACTORIES or name.startswith("enum.") for name in names)

    def _configures(self, statement: ast.stmt) -> bool:
        """Whether it changes a module or a class in a way that forked workers inherited."""
        script = self.script
        if statement in map(parent, script.project.inheritance.handed.values()):
            return True
        if script.position[statement] > self.last_start:
            return False
        effects = script.project.effects.of(statement)
        if Effect.CONFIGURES in effects and effects.keys().isdisjoint(
            (Effect.WORKS, Effect.UNKNOWN)
        ):
            return True
        nodes = evaluated_nodes(statement)
        if any(isinstance(n, ast.Attribute) and dotted(n) == "sys.path" for n in nodes):
            return True
        return any(map(self._changes_import, nodes))

    @staticmethod
    def _changes_import(node: ast.AST) -> bool:
        if not isinstance(node, ast.Attribute | ast.Subscript) or isinstance(node.ctx, ast.Load):
            return False
        root = root_name(node)
        if not root or (dotted(node) or dotted(node.value) or "").startswith(_NOT_FOR_WORKERS):
            return False
        return any(isinstance(b, ast.alias | ast.ClassDef) for b in bindings_of(root))

    def _work(self) -> list[ast.stmt]:
        """Flags, paths and tables at the top of the file stay as they are."""
        script = self.script
        rest = [statement for statement in script.statements if statement not in self.outside]
        work = dropwhile(lambda s: not under_main_guard(s) and self._is_harmless(s), rest)
        return [statement for statement in work if not under_main_guard(statement)]

    def _is_harmless(self, statement: ast.stmt) -> bool:
        script = self.script
        if statement in self.too_late | self.withheld or not script.is_cheap(statement):
            return False
        if runs_at_exit(statement) or _sets_variable_again(statement):
            return False
        # Only a DataLoader seeds its workers anew, after their import.
        has_pools = any(step.kind is None for step in script.starts.values())
        if has_pools and Effect.SEEDS in script.project.effects.of(statement):
            return False
        for call in (node for node in evaluated_nodes(statement) if isinstance(node, ast.Call)):
            builds = any(isinstance(v, Class) for v in script.project.flow.values(call.func))
            if builds or last_name(call.func) == "set_start_method":
                return False
        return True


def _sets_variable_again(statement: ast.stmt) -> bool:
    """One of the environment that has two values. A worker's import would put this one back."""
    items = map(parent, module_of(statement).index.attributes.get("environ", ()))
    stores = [n for n in items if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store)]
    own = {constant_key(each.slice) for each in stores if contains(statement, each)}
    return any(constant_key(e.slice) in own for e in stores if not contains(statement, e))


def _adds_overload(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name() as function, "register"))):
            decorators = (getattr(each, "decorator_list", ()) for each in bindings_of(function))
            return any(last_name(d) == "singledispatch" for each in decorators for d in each)
    return False


def _goes_by_name(value: Value) -> bool:
    return isinstance(value, RepoModule | Class | Function)


def _is_library_name(need: Need) -> bool:
    bindings = need.home.scope.bindings.get(need.name, ())
    return any(isinstance(parent(binding), ast.Import) for binding in bindings)


def _is_declaration(statement: ast.stmt) -> bool:
    """An import or definition, or an `if` or `try` that only chooses among those."""
    if isinstance(statement, (*IMPORTS, *DEFINITIONS)):
        return not runs_at_exit(statement)
    if is_docstring(statement):
        return statement.lineno == 1 or statement is module_of(statement).source.tree.body[0]
    if not isinstance(statement, ast.If | ast.Try):
        return False
    inner = [node for node in _own_statements(statement) if not isinstance(node, ast.If | ast.Try)]
    declarations = [node for node in inner if _is_declaration(node)]
    fallbacks = [
        n for n in inner if isinstance(n, ast.Pass | ast.Raise) or _is_simple(n, statement)
    ]
    return bool(declarations) and len(declarations) + len(fallbacks) == len(inner)


def _own_statements(statement: ast.AST) -> Iterable[ast.stmt]:
    for child in ast.iter_child_nodes(statement):
        if isinstance(child, ast.stmt):
            yield child
        if isinstance(child, ast.If | ast.Try | ast.ExceptHandler):
            yield from _own_statements(child)


def _is_simple(node: ast.stmt, owner: ast.stmt) -> bool:
    if isinstance(node, ast.Assign):
        return not any(isinstance(each, ast.Call) for each in ast.walk(node))
    return isinstance(owner, ast.Try) and isinstance(node, ast.Expr) and not is_docstring(node)
