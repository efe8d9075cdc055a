"""Whether a variable can be copied to workers, and where the call that says so goes."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fixit_pickle.analysis.behaviour.introspection import is_listed
from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.flow.imports import helper_in
from fixit_pickle.analysis.flow.placement import Home, place_module
from fixit_pickle.analysis.flow.values import Class, Function, RepoModule
from fixit_pickle.analysis.library.inheritance import WORKER_MODULE
from fixit_pickle.analysis.processes.inheritance import Variable
from fixit_pickle.analysis.processes.prerequisites import key_read
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.layout import neighbour, stands_alone
from fixit_pickle.analysis.syntax.nodes import (
    IMPORTS,
    ancestors,
    assigned_expression,
    dotted,
    is_docstring,
    is_main_guard,
    mangled,
    parent,
    start,
    top_statement,
)
from fixit_pickle.analysis.syntax.scopes import Module, module_of, owner_of, scope_of
from fixit_pickle.engine.rule import Unsafe

BY_HAND = "Let each worker make its own, in the pool's initializer or the `worker_init_fn`."


class Line(NamedTuple):
    """The place of a call of `inherit`."""

    # It goes below this statement; if `is_above`, above it.
    statement: ast.stmt
    # The first argument; empty for `inherit_random_state`.
    owner: str
    is_above: bool = False


@dataclass
class Handover:
    lines: dict[Line, list[str]] = field(default_factory=dict)
    # The calls and the assignments that make a library's settings.
    settings: list[ast.Call | ast.Attribute] = field(default_factory=list)
    homes: dict[ast.AST, Home] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.lines or self.settings)

    def add(self, project: Project, variable: Variable, reads: Sequence[ast.AST]) -> None:
        """`reads` are those of the workers. Raises Unsafe if it can't be copied."""
        found = [(variable, reads)]
        for each, its_reads in found:
            require_copyable(project, each, its_reads[0])
            found += [e for e in _built_on(project, each) if e[0] not in dict(found)]
        for each, its_reads in found:
            if each not in project.inheritance.handed:
                names = self.lines.setdefault(self._line(project, each, its_reads), [])
                names += [each.name] * (each.name not in names)

    def add_random_state(self, above: ast.stmt) -> None:
        """Under its guard, if it has one: a program that only imports the file has its own."""
        if (
            isinstance(above, ast.If)
            and is_main_guard(above)
            and isinstance(above.test, ast.Compare)
        ):
            self.lines[Line(above.body[0], "", is_above=True)] = []
        else:
            self.lines[_below_imports(above, "")] = []

    def _line(self, project: Project, variable: Variable, reads: Sequence[ast.AST]) -> Line:
        new = _line_for(project, variable, reads)
        place = (module_of(new.statement), new.owner)
        return next((e for e in self.lines if (module_of(e.statement), e.owner) == place), new)

    def users(self) -> list[ast.AST]:
        """The nodes above which the helper must be imported."""
        below = (
            line.statement if line.is_above else neighbour(line.statement, 1) or line.statement
            for line in self.lines
        )
        return [*below, *self.settings]


def helper_homes(
    project: Project, users: Sequence[ast.AST], name: str = WORKER_MODULE
) -> dict[ast.AST, Home]:
    return place_module(project, name, users, lambda module: helper_in(module) == name)


def place_helper(project: Project, handovers: Sequence[Handover]) -> None:
    """Find each its copy of the helper module: as few as serve them all."""
    homes = helper_homes(project, [node for each in handovers for node in each.users()])
    for handover in handovers:
        handover.homes = homes


def require_copyable(project: Project, variable: Variable, at: ast.AST) -> None:
    inheritance = project.inheritance
    found = watched(lambda: inheritance.hindrance(inheritance.values(variable), at)).so_far
    if found and found.is_certain:
        raise Unsafe(
            f"`{variable.name}` can't be copied to them, as it holds {found.what}. {BY_HAND}"
        )


def _built_on(project: Project, variable: Variable) -> Iterator[tuple[Variable, list[ast.expr]]]:
    """The workers' other globals that may hold this one, as an optimizer holds a model's weights.

    Made anew by a worker's import, they would hold that import's object, and not the copy.
    """
    owner = variable.owner
    for (home, name), reads in project.worker_code.reachable.so_far.globals.items():
        if not isinstance(owner, RepoModule) or home is not owner.module or name == variable.name:
            continue
        for binding in home.scope.bindings.get(name, ()):
            value = assigned_expression(binding)
            if not value or scope_of(binding).outer or project.mutations.is_mutable(value) is False:
                continue
            sources = (n for n in ast.walk(value) if getattr(n, "id", "") == variable.name)
            if any(
                key_read(each) is None and project.mutations.is_mutable(each) is not False
                for each in sources
                if scope_of(each).function is None
            ):
                yield Variable(owner, name), reads


def _line_for(project: Project, variable: Variable, reads: Sequence[ast.AST]) -> Line:
    """In a file whose code reads it, so that no module of settings gets a new name."""
    owner = variable.owner
    if isinstance(owner, Class | Function):
        scope = owner.scope
        *path, _ = (scope.node, *ancestors(scope.node))
        if not all(isinstance(each, ast.ClassDef) for each in path[1:]):
            raise Unsafe(f"Define `{scope.name}` at module level, and run this again.")
        if scope.is_function and scope.decorators - {"staticmethod"}:
            raise Unsafe(f"A decorator hides `{scope.name}`. Keep that value in a global instead.")
        names = (mangled(getattr(each, "name", ""), parent(each)) for each in reversed(path))
        return Line(top_statement(scope.node), ".".join(names))
    assert isinstance(owner, RepoModule) and owner.module
    reads = sorted(reads, key=lambda read: (module_of(read).path, start(read)))
    if own := [read for read in reads if module_of(read) is owner.module]:
        return _below_imports(top_statement(own[0]), "globals()")
    for read in reads:
        # A name is the module itself, as in `vars(config)`.
        holder = read.value if isinstance(read, ast.Attribute) else read
        if _is_imported_above(holder) and not module_of(read).source.read_only:
            if isinstance(holder, ast.Name) and owner in project.flow.values(holder):
                return _below_imports(top_statement(read), dotted(holder) or "")
    if is_listed(project, owner.module) or not owner.module.source.tree.body:
        raise Unsafe(f"Import {owner.module.path} at the top of the file, and run this again.")
    return _below_imports(owner.module.source.tree.body[-1], "globals()")


def _is_imported_above(node: ast.AST) -> bool:
    owner = owner_of(node) if isinstance(node, ast.Name) else None
    bindings = owner.bindings[dotted(node) or ""] if owner else []
    return bool(bindings) and all(
        isinstance(each, ast.alias)
        and isinstance(parent(parent(each)), ast.Module)
        and start(each) < start(node)
        for each in bindings
    )


def _below_imports(limit: ast.stmt, owner: str) -> Line:
    module: Module = module_of(limit)
    body = module.source.tree.body
    imports = [each for each in body[: body.index(limit)] if isinstance(each, IMPORTS)]
    if owner in ("", "globals()"):
        # Nothing can go between the statements of `import warnings; warnings.simplefilter(...)`.
        imports = list(filter(stands_alone, imports))
    if imports:
        return Line(imports[-1], owner)
    return Line(body[is_docstring(body[0]) and len(body) > 1], owner, is_above=True)
