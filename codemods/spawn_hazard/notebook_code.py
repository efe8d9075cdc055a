"""Which definitions leave a notebook for modules that workers can import, and what they need."""

import ast
import posixpath
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from fixit_pickle.analysis.behaviour.mutations import certain
from fixit_pickle.analysis.flow.placement import Home
from fixit_pickle.analysis.library.boundaries import Kind
from fixit_pickle.analysis.library.effects import Effect
from fixit_pickle.analysis.processes.inheritance import Variable
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    brief,
    call_of,
    import_statement,
    package_of,
    parent,
    start,
    statement_of,
)
from fixit_pickle.analysis.syntax.reaching import bindings_of
from fixit_pickle.analysis.syntax.scopes import BUILTINS, WORD, Module, owner_of, scope_of, where
from fixit_pickle.engine.rule import Unsafe

from ..carrying.decide import helper_homes, require_copyable
from .notebook_imports import changes_folder, is_set_up_between, repeatable, stars_above

MOVE_IT = "Move it into a .py module that workers can import, and import it from there."
_OF_IPYTHON = ("display", "get_ipython")
_RUN_LATER = ("__call__", "__getitem__", "forward", "wrapper")
_TIED = ("globals", "eval", "exec", "__file__", "__name__")


@dataclass
class Needs:
    """Of one definition."""

    imports: list[ast.alias] = field(default_factory=list)
    # The reads of other definitions that move too.
    moved: dict[ast.Name, ast.stmt] = field(default_factory=dict)
    # The reads of what stays in the notebook.
    remote: list[ast.Name] = field(default_factory=list)


@dataclass
class NewModule:
    name: str
    statements: list[ast.stmt] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)
    remote: list[ast.Name] = field(default_factory=list)
    # Those of the remote names that workers read, and where `inherit` comes from.
    handed: list[str] = field(default_factory=list)
    helper: Home | None = None


class Mover:
    def __init__(self, project: Project, notebook: Module) -> None:
        self.project, self.notebook = project, notebook
        read = project.worker_code.reachable.so_far.globals
        self.worker_reads = {r for (home, _), rs in read.items() if home is notebook for r in rs}

    def with_all_it_needs(self, definition: ast.stmt) -> dict[ast.stmt, Needs]:
        if changes_folder(self.project, self.notebook):
            raise Unsafe(f"The notebook changes its folder, which its imports go by. {MOVE_IT}")
        found, pending = {}, [definition]
        for each in pending:
            self._require_movable(each)
            found[each] = self._needs(each)
            pending += [s for s in dict.fromkeys(found[each].moved.values()) if s not in pending]
        _require_ready_at_import(found)
        self._require_not_extended(found)
        self.modules(found)
        return found

    def _require_not_extended(self, moving: dict[ast.stmt, Needs]) -> None:
        """As by `@add_to_class(Data)`, `@show.register`, or `@patch` with `self: Data`."""
        names = set(map(name_of, moving))
        for other in self.notebook.source.tree.body:
            if isinstance(other, ast.FunctionDef) and other.decorator_list and other not in moving:
                own = [a.annotation for a in other.args.args if a.arg == "self" and a.annotation]
                nodes = (node for part in (*other.decorator_list, *own) for node in ast.walk(part))
                reads = (n for n in nodes if isinstance(n, ast.Name) and n.id in names)
                if read := next((n for n in reads if not _is_called(n)), None):
                    raise Unsafe(f"{where(other)} adds to `{read.id}`, and would stay. {MOVE_IT}")

    def _require_movable(self, statement: ast.stmt) -> None:
        project, title = self.project, f"`{name_of(statement)}`"
        if not isinstance(parent(statement), ast.Module):
            raise Unsafe(f"{title} is defined inside a block ({where(statement)}). {MOVE_IT}")
        for effect, cause in project.effects.of(statement).items():
            if effect is not Effect.WORKS:
                raise Unsafe(f"Each worker would run `{brief(cause)}` ({where(cause)}). {MOVE_IT}")
        for node in ast.walk(statement):
            if isinstance(node, ast.Global) or getattr(node, "id", "") in _TIED:
                raise Unsafe(f"{where(node)} depends on being in the notebook. {MOVE_IT}")
        for each in project.pickling.all:
            is_saved = each.shipment.kind is Kind.CHECKPOINT or each.shipment.note == "pickled here"
            if is_saved and getattr(getattr(each.value, "scope", None), "node", None) is statement:
                raise Unsafe(f"{where(each.shipment.node)} saves {title} by name. {MOVE_IT}")

    def _needs(self, statement: ast.stmt) -> Needs:
        needs, top = Needs(), self.notebook.scope
        needs.imports += (a for a in self.notebook.index.aliases if package_of(a) == "__future__")
        for word in _quoted_types(statement):
            needs.imports += (b for b in top.bindings.get(word, ()) if isinstance(b, ast.alias))
        for read in ast.walk(statement):
            if not isinstance(read, ast.Name) or not isinstance(read.ctx, ast.Load):
                continue
            if owner_of(read) is top:
                self._add_global(needs, read, statement)
            elif not owner_of(read) and read.id not in (*BUILTINS, *_OF_IPYTHON):
                if not self.notebook.star_imports or b"%run" in self.notebook.source.data:
                    raise Unsafe(f"No cell in sight defines `{read.id}`. {MOVE_IT}")
                needs.imports += stars_above(statement) or self.notebook.star_imports
        # A star import may also replace a builtin, or what an earlier import gave.
        needs.imports += stars_above(statement)
        return needs

    def _add_global(self, needs: Needs, read: ast.Name, statement: ast.stmt) -> None:
        is_run_at_once = not scope_of(read).function
        bindings = bindings_of(read) if is_run_at_once else self.notebook.scope.bindings[read.id]
        if is_run_at_once:
            changes = self.project.mutations.of_global(self.notebook, read.id)
            if change := next((c for c in certain(changes) if not c.is_binding), None):
                if start(change.node) < start(read):
                    raise Unsafe(f"It needs `{read.id}` as {where(change.node)} left it. {MOVE_IT}")
        if aliases := repeatable(self.project, read, bindings, statement):
            needs.imports += aliases
        elif bindings == [statement] and not is_run_at_once:
            return
        elif len(bindings) == 1 and isinstance(only := bindings[0], DEFINITIONS):
            if is_run_at_once or read in self.worker_reads:
                needs.moved[read] = only
            else:
                needs.remote.append(read)
        elif read.id in BUILTINS and all(start(each) > start(read) for each in bindings):
            raise Unsafe(f"A later cell hides the builtin `{read.id}`. Rename that variable.")
        elif not is_run_at_once:
            needs.remote.append(read)
        elif constant := self._constant(read):
            needs.moved[read] = constant
        else:
            raise Unsafe(
                f"{where(read)} reads the variable `{read.id}` when it is defined. Pass that as an "
                "argument where it is used, and run this again."
            )

    def _constant(self, read: ast.Name) -> ast.stmt | None:
        """Its assignment, if that is the only one and can move along."""
        only, *others = self.notebook.scope.bindings[read.id]
        statement = statement_of(only)
        if others or self.notebook.source.runs_alone or getattr(statement, "targets", 0) != [only]:
            return None
        assert isinstance(statement, ast.Assign)
        changes = self.project.mutations.of_global(self.notebook, read.id)
        is_changed = any(not each.is_binding for each in certain(changes))
        return None if is_changed or self.project.effects.of(statement) else statement

    def modules(self, moving: dict[ast.stmt, Needs]) -> list[NewModule]:
        """One, unless a name is defined twice or a definition must wait for a later import."""
        names, found = self._free_names(), list[NewModule]()
        for statement in sorted(moving, key=start):
            if not found or not self._may_join(found[-1], statement, moving[statement]):
                found.append(NewModule(next(names)))
            found[-1].statements.append(statement)
        homes = {each: module for module in found for each in module.statements}
        for index, module in enumerate(found):
            own = [moving[statement] for statement in module.statements]
            aliases = sorted({alias for needs in own for alias in needs.imports}, key=start)
            module.imports = [import_statement(alias) for alias in aliases]
            words = {getattr(n, "id", "") for each in module.statements for n in ast.walk(each)}
            if "display" in words and "display" not in self.notebook.scope.bindings:
                module.imports.append("from IPython.display import display")
            module.remote = [read for needs in own for read in needs.remote]
            for read, source in (item for needs in own for item in needs.moved.items()):
                if homes[source] in found[:index]:
                    module.imports.append(f"from {homes[source].name} import {read.id}")
                elif homes[source] is not module:
                    module.remote.append(read)
            self._hand_over(module)
        return found

    def _may_join(self, module: NewModule, statement: ast.stmt, needs: Needs) -> bool:
        first, cells = module.statements[0], self.notebook.source.cells or []
        if self.notebook.source.runs_alone:
            if cells[first.lineno - 1][0] != cells[statement.lineno - 1][0]:
                return False
        if is_set_up_between(first, statement):
            return False
        earlier = (a for a in self.notebook.index.aliases if start(a) < start(first))
        loaded = {*map(package_of, earlier), *sys.stdlib_module_names}
        is_taken = name_of(statement) in map(name_of, module.statements)
        return not is_taken and loaded.issuperset(map(package_of, needs.imports))

    def _hand_over(self, module: NewModule) -> None:
        project = self.project
        reads = sorted(self.worker_reads.intersection(module.remote), key=start)
        module.handed = list(dict.fromkeys(getattr(read, "id", "") for read in reads))
        for name in module.handed:
            require_copyable(
                project, Variable(project.imports.value_of(self.notebook), name), reads[0]
            )
        if reads:
            module.helper = helper_homes(project, module.statements[:1]).get(module.statements[0])
            if not module.helper:
                raise Unsafe(
                    f"Workers read its variable `{module.handed[0]}`, and the notebook may run "
                    "without the files beside it. Pass that as an argument, and run this again."
                )

    def _free_names(self) -> Iterator[str]:
        folder, file = posixpath.split(self.notebook.path)
        stem = re.sub(r"[^a-z0-9]+", "_", file.removesuffix(".ipynb").lower())
        stem = f"{stem.lstrip('0123456789_').rstrip('_') or 'notebook'}_workers"
        taken = {*self.project.modules, *(each.path for each in self.project.tree.unread)}
        for name in (stem + f"_{number}" * (number > 1) for number in count(1)):
            if posixpath.join(folder, f"{name}.py") not in taken and not self.project.mentioning(
                name
            ):
                yield name


def _is_called(read: ast.Name) -> bool:
    return bool(call_of(read)) or read in getattr(parent(read), "decorator_list", ())


def _require_ready_at_import(moving: dict[ast.stmt, Needs]) -> None:
    """What a default or a decorator calls runs before a worker has the notebook's variables."""
    reads = (item for needs in moving.values() for item in needs.moved.items())
    called = [each for read, each in reads if not scope_of(read).function and _is_called(read)]
    for each in called:
        called += [other for other in moving[each].moved.values() if other not in called]
        for read in moving[each].remote:
            if getattr(scope_of(read).function, "name", "") not in _RUN_LATER:
                raise Unsafe(f"{where(read)} reads `{read.id}` while it is defined. {MOVE_IT}")


def _quoted_types(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
        for part in ast.walk(annotation) if annotation else ():
            yield from WORD.findall(str(part.value)) if isinstance(part, ast.Constant) else ()


def name_of(statement: ast.stmt) -> str:
    return statement.name if isinstance(statement, DEFINITIONS) else brief(statement).split()[0]
