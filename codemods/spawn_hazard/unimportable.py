"""Code that pickles by name, in a file that a worker cannot import under that name."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from fixit_pickle.analysis.flow.values import Class, Function, Invocation, Made, Step, constants
from fixit_pickle.analysis.library.boundaries import PATH_LOADERS
from fixit_pickle.analysis.library.objects import CLASS_FACTORIES
from fixit_pickle.analysis.processes.pickling import Pickled
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import constant_key, parent, statement_of, under_main_guard
from fixit_pickle.analysis.syntax.scopes import Module, Scope, module_of, scope_of
from fixit_pickle.engine.decision import Declined, decide
from fixit_pickle.engine.rule import Finding, Fix

_MOVE_IT = "Move it into a .py module that workers can import, and import it from there."
_IN_CELL = "is defined in a notebook cell, which workers cannot import."
_MOVED = "It now lives in a module beside the notebook. Restart the kernel after you edit that."
_WRITTEN = (
    "A `%%writefile` cell now writes it to a module, so the notebook still runs by itself. "
    "Restart the kernel after you edit that cell."
)


def unimportable_code(project: Project) -> Iterator[Finding]:
    sent: dict[Scope, Pickled] = {}
    for pickled in project.pickling.to_workers():
        if isinstance(pickled.value, Function | Class) and not pickled.value.scope.owner_class:
            sent.setdefault(pickled.value.scope, pickled)
    in_cells: dict[Module, list[Finding]] = {}
    for variable, pickled in _made_classes_in_cells(project).items():
        finding = Finding(variable, f"`{variable.id}` {_IN_CELL}", pickled.steps())
        in_cells.setdefault(module_of(variable), []).append(finding)
    for scope, pickled in sent.items():
        module, steps = scope.module, pickled.steps()
        title = f"`{scope.name}`" if scope.name.isidentifier() else "This lambda"
        if module.source.is_notebook:
            # `local-callable` reports lambdas, and a dataset counts only next to a loader.
            has_loader = any(module_of(c.node) is module for c in project.crossings.active)
            if scope.name.isidentifier() and not scope.is_local:
                if has_loader or not pickled.shipment.is_assumed:
                    finding = Finding(scope.node, f"{title} {_IN_CELL}", steps)
                    in_cells.setdefault(module, []).append(finding)
        elif module.path.endswith("/__main__.py") and not pickled.shipment.is_assumed:
            message = f"{title} is defined in a package's __main__.py, which workers do not import."
            yield Finding(scope.node, message, steps, advice=_MOVE_IT)
        elif loader := _loaded_by_path(project, module):
            message = f"{title} is in a file that is loaded by path, which workers cannot import."
            evidence = [*steps, Step(loader, "the file is loaded by path here")]
            yield Finding(scope.node, message, evidence, advice=_MOVE_IT, kind="missing-module")
    for notebook, findings in in_cells.items():
        yield from _moved_out(project, notebook, findings)


def _made_classes_in_cells(project: Project) -> dict[ast.Name, Pickled]:
    """The `Row` of a cell's `Row = namedtuple("Row", ...)`."""
    found: dict[ast.Name, Pickled] = {}
    for pickled in project.pickling.to_workers():
        value = pickled.value
        if isinstance(value, Made) and value.name in CLASS_FACTORIES:
            match parent(value.node):
                case ast.Assign([ast.Name() as name], ast.Call(args=[ast.Constant(title), _])):
                    if scope_of(name).module.source.is_notebook and title == name.id:
                        found |= {} if scope_of(name).outer else {name: pickled}
    return found


def _moved_out(project: Project, notebook: Module, findings: list[Finding]) -> Iterator[Finding]:
    """Those that can move share one fix, and as few modules as may be."""
    from .notebook_code import Mover, Needs
    from .notebook_edit import move_to_modules

    mover, moving, movable = Mover(project, notebook), dict[ast.stmt, Needs](), []
    for finding in findings:
        needs = decide(partial(mover.with_all_it_needs, statement_of(finding.node)))
        if isinstance(needs, Declined):
            yield replace(finding, advice=needs.advice)
        else:
            moving |= needs
            movable.append(finding)
    modules = decide(partial(mover.modules, moving))
    if isinstance(modules, Declined):
        yield from (replace(finding, advice=modules.advice) for finding in movable)
        return
    description = _WRITTEN if notebook.source.runs_alone else _MOVED
    fix = Fix(
        description,
        partial(move_to_modules, modules),
        subject="Move workers' code to a module",
        stage=-1,
    )
    yield from (replace(finding, fix=fix) for finding in movable)


def _loaded_by_path(project: Project, module: Module) -> ast.expr | None:
    if project.imports.is_imported(module) or module.path.endswith("__init__.py"):
        return None
    for name, slot in PATH_LOADERS.items():
        for invocation in project.callers.of_library(name):
            # A worker runs the script's top level again, and so repeats a load that stands there.
            entries = project.call_graph.entries(invocation.node)
            if entries and not any(map(under_main_guard, entries)):
                continue
            paths = _file_names(project, invocation, slot.position or 0)
            if any(module.path.endswith(path) for path in paths):
                return invocation.node
            if not paths and _has_members_used(project, module):
                return invocation.node
    return None


def _file_names(project: Project, invocation: Invocation, position: int) -> list[str]:
    names: list[object] = []
    for argument in invocation.arguments[position:]:
        names += constants(project.flow.values(argument.node))
        names += map(constant_key, ast.walk(argument.node))
    paths = [name for name in names if isinstance(name, str) and len(name) > 3]
    return [path.rpartition("/")[2] for path in paths if path.endswith(".py")]


def _has_members_used(project: Project, module: Module) -> bool:
    """With a path from the command line: whether this file has what is taken from the result."""
    if module.mentions("__main__"):
        return False
    members = {
        member.attr
        for name in ("importlib.util.module_from_spec", "imp.load_source")
        for invocation in project.callers.of_library(name)
        for use in project.uses.of(invocation.node).so_far
        if isinstance(member := parent(use.node), ast.Attribute)
        and not member.attr.startswith("__")
    }
    return bool(members) and members <= module.scope.bindings.keys()
