"""The classes and functions that a checkpoint may name.

The list need not be complete: the save itself warns of one that is missing, and loses nothing.
"""

import ast
import posixpath
import re
from collections.abc import Iterator

from fixit_pickle.analysis.flow.placement import import_names
from fixit_pickle.analysis.flow.roles import role_of, role_of_class
from fixit_pickle.analysis.flow.values import (
    Class,
    External,
    Function,
    Instance,
    Made,
    StepKind,
    Value,
    is_unknown,
    origin,
    route,
)
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.library.boundaries import Kind
from fixit_pickle.analysis.library.objects import CLASS_FACTORIES
from fixit_pickle.analysis.processes.crossings import Shipment
from fixit_pickle.analysis.processes.pickling import Held, Pickled
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import last_name
from fixit_pickle.analysis.syntax.scopes import Module, module_of

from .objects import is_loaded
from .saves import Save


def names_in(project: Project, saves: list[Save]) -> list[str]:
    shipments = [Shipment(Kind.CHECKPOINT, save.node, "", save.flow) for save in saves]
    held = [each.value for each in project.pickling.held_by(shipments) if _is_likely(each)]
    classes = (value.cls.scope.module for value in held if isinstance(value, Instance))
    homes = dict.fromkeys([*classes, *(module_of(n) for save in saves for n in save.callers)])
    held += (value for module in homes for value in _out_of_sight(project, module))
    found = {name for value in held for name in _names_of(project, value)}
    models = [core.value for save in saves for entry in save.entries for core in entry.built]
    if models:
        found |= set(_layer_packages(project, saves, models))
    return sorted(found)


def _is_likely(pickled: Pickled) -> bool:
    is_guess = any(step.kind is StepKind.GUESSED for step in route(pickled.step))
    return pickled.held is not Held.CLASS and not (is_guess and isinstance(pickled.value, Function))


def _out_of_sight(project: Project, module: Module) -> Iterator[Value]:
    """Hooks and enum members, which get into a model by ways that are not followed."""
    for scope in module.index.scopes:
        if scope.is_class and any(
            b.startswith("enum.") for b in project.classes.library_bases(scope)
        ):
            yield Class(scope)
        for call in scope.calls:
            if re.fullmatch(r"register_(forward|full_backward).*hook", last_name(call.func)):
                yield from (v for each in call.args for v in project.flow.values(each))


def _names_of(project: Project, value: Value) -> Iterator[str]:
    if isinstance(value, Instance | Class | Function):
        scope = value.cls.scope if isinstance(value, Instance) else value.scope
        is_layer = scope.is_class and role_of_class(project, scope)
        if scope.outer is scope.module.scope and scope.name.isidentifier() and not is_layer:
            yield from (f"{name}.{scope.name}" for name in import_names(project, scope.module))
    elif isinstance(value, Made) and value.name.removesuffix("()") in CLASS_FACTORIES:
        if isinstance(value.node, ast.Call) and value.name.endswith("()"):
            for maker in filter(None, map(origin, project.flow.values(value.node.func))):
                name = last_name(value.node.func)
                yield from (f"{each}.{name}" for each in import_names(project, module_of(maker)))
    elif isinstance(value, Made | External) and "(" not in value.name and not is_unknown(value):
        package, name = value.name.partition(".")[0], value.name.rpartition(".")[2]
        if package in ("torch", "mock") or project.imports.is_standard(package):
            return
        if role_of(project, value) is facts.Role.MODEL:
            yield from facts.PARTS_OF_MODELS.get(package, [f"{package}.*"])
        elif name.startswith("from_") and value.name.split(".")[-2][:1].isupper():
            yield f"{package}.*"
        elif name[:1].isupper() or (isinstance(value, External) and name != package):
            # A library defines a class deeper down than where it offers it.
            yield f"{package}*.{name}"


def _layer_packages(project: Project, saves: list[Save], models: list[Value]) -> Iterator[str]:
    """Layers are put together in too many ways to follow, so each package of them counts."""
    loaded = _modules_of_program(project, {module_of(n) for save in saves for n in save.callers})
    for module in loaded:
        classes = (scope for scope in module.scope.children if scope.is_class)
        if any("forward" in cls.bindings or role_of_class(project, cls) for cls in classes):
            yield from (f"{n.partition('.')[0]}.*" for n in import_names(project, module))
    for value in (each for each in models if not is_loaded(each)):
        names = [getattr(value, "name", "?")]
        if isinstance(value, Instance):
            names = project.classes.library_bases(value.cls.scope)
        for package in {name.partition(".")[0] for name in names} - {"?", "torch", "builtins"}:
            yield from facts.PARTS_OF_MODELS.get(package, [f"{package}.*"])
    for package, parts in facts.PARTS_OF_MODELS.items():
        words = ("models", "resnet", "vgg") if package == "torchvision" else (package,)
        if any(m.mentions(package) and m.mentions(word) for m in loaded for word in words):
            yield from parts


def _modules_of_program(project: Project, savers: set[Module]) -> list[Module]:
    """What the savers and their importers import, and what a registry beside them may."""
    imports = project.imports
    found = sorted(savers, key=str)
    for module in found:
        importers = dict.fromkeys(map(module_of, imports.importers(module)))
        found += [each for each in importers if each not in found]
    folders = tuple(posixpath.join(posixpath.dirname(each.path), "") for each in found)
    for module in project.modules.values():
        if module.path.startswith(folders) and module.mentions("forward"):
            if not module.mentions("__main__") and not imports.is_imported(module):
                found += [module] * (module not in found and not module.source.is_notebook)
    for module in found:
        imported = (m for alias in module.index.aliases for m in imports.imported_by(alias))
        found += [each for each in dict.fromkeys(imported) if each not in found]
    return found
