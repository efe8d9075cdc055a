"""Code that gets at a module by other means than an import and a dot."""

import ast
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from ..flow.gaps import watched
from ..flow.imports import stem_of
from ..flow.layer import FlowLayer
from ..flow.strings import ANY, overlap, patterns
from ..flow.values import Invocation, RepoModule
from ..library.boundaries import NAME_LOADERS, PATH_LOADERS
from ..library.inheritance import INHERIT
from ..syntax.nodes import call_of, call_taking, constant_key, last_name, member_of, parent
from ..syntax.scopes import Module, module_of, scope_of

_LISTING = ("vars", "dir", "getmembers")


def is_listed(project: FlowLayer, module: Module) -> bool:
    """Whether its globals are gone through, as in `vars(config)` or `globals().items()`."""
    return any(_is_listed_itself(project, each) for each in project.imports.star_reach(module))


def _is_listed_itself(project: FlowLayer, module: Module) -> bool:
    for word in ("globals", "vars", "locals", "dir"):
        for name in module.index.names.get(word, ()):
            call = call_of(name)
            if call and not call.args and not isinstance(parent(call), ast.Subscript | ast.Compare):
                taker = call_taking(call)
                if taker and INHERIT in project.flow.names(taker.func):
                    continue
                if word == "globals" or not scope_of(call).function:
                    return True
    if any(lists_names(node) for node in uses_of_module(project, module)):
        return True
    return any(
        lists_names(node)
        for each in imports_at_run_time(project, module)
        for node in project.uses.of_itself(each.node).so_far
    )


def lists_names(node: ast.expr) -> bool:
    call = call_taking(node)
    return last_name(parent(node)) == "__dict__" or bool(call and last_name(call.func) in _LISTING)


def uses_of_module(project: FlowLayer, module: Module) -> list[ast.expr]:
    """The expressions in other files that hold the module object and do something with it."""
    found: dict[ast.expr, None] = {}
    for alias in project.imports.importers(module):
        for read in project.references.reads(alias):
            # `import package.module` binds the package.
            while not _holds(project, read, module) and isinstance(
                owner := parent(read), ast.Attribute
            ):
                read = owner
            if _holds(project, read, module):
                found |= dict.fromkeys(project.uses.of_itself(read).in_read_code())
    return list(found)


def _holds(project: FlowLayer, node: ast.expr, module: Module) -> bool:
    return any(isinstance(v, RepoModule) and v.module is module for v in project.flow.values(node))


class RunTimeImport(NamedTuple):
    node: ast.expr
    # False if its name or path is only known to fit.
    is_certain: bool
    # What is taken from the result, and whether that is also used as a whole.
    members: list[ast.Attribute]
    is_handed_on: bool


def imports_at_run_time(project: FlowLayer, module: Module) -> Iterator[RunTimeImport]:
    """The calls in other files that may import a module by a name or a path in a string."""
    parts = stem_of(module).split("/")
    names = [".".join(parts[index:]) for index in range(len(parts))]
    for loader, slot in (NAME_LOADERS | PATH_LOADERS).items():
        for call in project.callers.of_library(loader):
            given = watched(partial(project.calls.argument, call, slot)).so_far.flow
            texts = watched(partial(patterns, project, given)).so_far
            if loader in PATH_LOADERS:
                fits = [t for t in texts if overlap(t.rpartition("/")[2], f"{parts[-1]}.py")]
            else:
                fits = [t for t in texts if any(overlap(t.lstrip("."), name) for name in names)]
            importer = module_of(call.node)
            if fits == [ANY] and not _is_near(importer, module, steps_up=1):
                continue
            if fits == [f".{ANY}"] and _is_relative_to_itself(call):
                fits *= _is_near(importer, module, steps_up=0)
            is_script = any(constant_key(each.node) == "__main__" for each in call.arguments)
            if not fits or is_script or importer is module:
                continue
            found = _taken_from(
                project, call.node, any(ANY not in t.rpartition("/")[2] for t in fits)
            )
            own = module.scope.bindings
            if found.is_certain or all(each.attr in own for each in found.members):
                yield found


def _is_near(importer: Module, module: Module, steps_up: int) -> bool:
    """A name that may be anything is taken to mean a file in or beside the importer's folder."""
    return module.path.startswith("/".join(importer.path.split("/")[: -1 - steps_up]))


def _is_relative_to_itself(call: Invocation) -> bool:
    return any(last_name(each.node) in ("__name__", "__package__") for each in call.arguments[1:])


def _taken_from(project: FlowLayer, call: ast.expr, is_certain: bool) -> RunTimeImport:
    results = [call]
    if last_name(getattr(call, "func", call)) in ("spec_from_file_location", "SourceFileLoader"):
        makers = ("module_from_spec", "load_module")
        results = [each for each in scope_of(call).calls if last_name(each.func) in makers]
    found = watched(lambda: [n for r in results for n in project.uses.of_itself(r).in_read_code()])
    uses = found.everywhere() if is_certain else found.so_far
    members = [m for m in map(member_of, uses) if m and not m.attr.startswith("__")]
    others = [n for n in uses if not member_of(n) and not isinstance(parent(n), ast.Expr)]
    others += (n for n in uses if last_name(parent(n)) in ("__dict__", "__version__"))
    is_handed_on = bool(found.gap) or any(
        last_name(getattr(call_taking(n), "func", n)) != "exec_module" for n in others
    )
    return RunTimeImport(call, is_certain, members, is_handed_on)
