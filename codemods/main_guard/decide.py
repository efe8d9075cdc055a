"""Decide which top-level statements go under the guard."""

import ast
from collections.abc import Iterable
from itertools import dropwhile

from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.flow.values import Class
from fixit_pickle.analysis.library.effects import SETTINGS_OF_RESULTS, Effect
from fixit_pickle.analysis.library.objects import CLASS_FACTORIES
from fixit_pickle.analysis.processes.prerequisites import Script
from fixit_pickle.analysis.processes.reordering import imports_quietly
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    IMPORTS,
    brief,
    dotted,
    evaluated_nodes,
    is_docstring,
    last_name,
    root_name,
    start,
    under_main_guard,
)
from fixit_pickle.analysis.syntax.reaching import bindings_of
from fixit_pickle.analysis.syntax.scopes import module_of, where
from fixit_pickle.engine.rule import Unsafe

from .find import ImportTimeFault
from .needs import (
    Need,
    imported_to_run,
    importer_needs,
    possible_importer_needs,
    possible_worker_needs,
    worker_needs,
)
from .prints import separable_prints
from .seeds import seeds_to_repeat

# A worker inherits the environment, and has no use for the rest.
_NOT_FOR_WORKERS = ("os.environ", "torch.backends", "cudnn", "sys.std", "plt.", "mpl.")


def guarded_statements(fault: ImportTimeFault) -> list[ast.stmt]:
    """Raises Unsafe, with advice, if no division of the script is right."""
    script = fault.script
    if fault.only:
        return fault.only
    if script.module.path.endswith("__init__.py"):
        raise Unsafe(
            "A package's __init__.py is only ever imported. Move this work into a function."
        )
    if runner := imported_to_run(script):
        raise Unsafe(
            f"{module_of(runner).path} imports this file in order to run it, which a guard would "
            "stop. Move the work into a main() function, and call that from there under a guard."
        )
    return _Partition(script).guarded()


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
        self.last_start = max(map(script.position.__getitem__, script.starts), default=0)

    def guarded(self) -> list[ast.stmt]:
        script = self.script
        for need in (*importer_needs(script), *worker_needs(script)):
            self._require(need)
        for need in possible_importer_needs(script):
            self._keep_whole(need, cheap_only=False)
        for need in possible_worker_needs(script):
            self._keep_whole(need, cheap_only=True)
        for statement in script.statements:
            if self._is_late_work(statement):
                continue
            if self._makes_class(statement):
                self._keep_if([statement], cheap_only=False)
            elif _is_declaration(statement) or self._configures(statement):
                self._keep_if([statement], cheap_only=isinstance(statement, DEFINITIONS))
        self.outside.update(seeds_to_repeat(script, self.outside))
        self._require_settings_kept()
        if clash := self.outside & self.too_late:
            line = min(statement.lineno for statement in clash)
            raise Unsafe(
                f"Line {line} changes a global after workers have read it, but cannot go under a "
                "guard. Pass that value to the workers as an argument, then add the guard."
            )
        return [*self._work(), *sorted(self.nested, key=start)]

    def _writers(self, need: Need) -> list[ast.stmt]:
        writers = self.script.writers(need.name, need.keys, need.home)
        return [s for s in writers if not under_main_guard(s) and s not in self.too_late]

    def _require(self, need: Need) -> None:
        script, position = self.script, self.script.position
        writers = self._writers(need)
        if need.by_workers and writers:
            late = [
                s for s in writers[need.home is script.module :] if position[s] > self.last_start
            ]
            self.too_late.update(late)
            writers = [s for s in writers if s not in late]
            first = position[writers[0]] if need.home is script.module else -1
            if writers and any(first < position[s] <= position[writers[-1]] for s in script.starts):
                raise Unsafe(
                    f"Workers read `{need.name}`, which line {writers[-1].lineno} changes between "
                    "their starts. With a guard alone they would silently see another value. Keep "
                    "it on the dataset or pass it as an argument, then add the guard."
                )
        for statement in script.closure(writers):
            if under_main_guard(statement) or statement in self.outside:
                continue
            obstacle = script.obstacle(statement)
            if obstacle and not self._guard_prints_inside(statement):
                reader = (
                    need.reader[0].upper() + need.reader[1:] if need.by_workers else need.reader
                )
                cure = (
                    "Pass it to them as an argument"
                    if need.by_workers
                    else "Compute it in a function"
                )
                raise Unsafe(
                    f"{reader} `{need.name}`, so line {statement.lineno} would have to stay "
                    f"outside the guard, but it {obstacle.reason}. {cure}, then add the guard."
                )
            self.outside.add(statement)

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

    def _require_settings_kept(self) -> None:
        script, flow = self.script, self.script.project.flow
        for statement in script.statements[: self.last_start + 1]:
            if statement in self.outside or under_main_guard(statement):
                continue
            causes = script.project.effects.causes(statement)
            calls = (c for e, c in causes if e is Effect.CONFIGURES and isinstance(c, ast.Call))
            found: list[ast.AST] = [c for c in calls if flow.names(c.func) & SETTINGS_OF_RESULTS]
            if isinstance(statement, ast.Assign):
                found += (target for target in statement.targets if _changes_library(target))
            if found:
                raise Unsafe(
                    f"Forked workers inherit `{brief(found[0])}` ({where(found[0])}), which can't "
                    "stay outside a guard there. Set it by itself at the top of the script."
                )

    def _keep_if(self, statements: Iterable[ast.stmt], cheap_only: bool) -> None:
        """Keep statements outside, unless what they depend on must not be repeated."""
        script, wanted = self.script, list(statements)
        closure = [s for s in script.closure(wanted) if s not in self.outside]
        for statement in closure:
            if under_main_guard(statement) or statement in self.too_late:
                return
            if _is_declaration(statement) and statement not in script.starts:
                continue
            if script.obstacle(statement) or (cheap_only and not script.is_cheap(statement)):
                return
        self.outside.update(closure)

    def _is_late_work(self, statement: ast.stmt) -> bool:
        """An import after the last start, which a worker would run too early."""
        script = self.script
        return (
            isinstance(statement, IMPORTS)
            and bool(script.starts)
            and script.position[statement] > self.last_start
            and not all(a.name == "*" or imports_quietly(script, a) for a in statement.names)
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
        for call in (node for node in evaluated_nodes(statement) if isinstance(node, ast.Call)):
            builds = any(isinstance(v, Class) for v in script.project.flow.values(call.func))
            if builds or last_name(call.func) == "set_start_method":
                return False
        return True


def _changes_library(target: ast.expr) -> bool:
    """As in `ImageFile.LOAD_TRUNCATED_IMAGES = ...`, a constant that a library's own code reads."""
    return _Partition._changes_import(target) and last_name(target).isupper()


def _is_declaration(statement: ast.stmt) -> bool:
    """An import or definition, or an `if` or `try` that only chooses among those."""
    if isinstance(statement, (*IMPORTS, *DEFINITIONS)):
        return True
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
