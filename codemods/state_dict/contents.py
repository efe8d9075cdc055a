"""What else spoils a checkpoint: things that can't be written, or can't be read back."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from fixit_pickle.analysis.flow.values import (
    Built,
    Generator,
    Instance,
    Made,
    Step,
    Value,
    origin,
    route,
)
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.library.boundaries import Kind
from fixit_pickle.analysis.processes.pickling import Held
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import last_name
from fixit_pickle.analysis.syntax.scopes import module_of
from fixit_pickle.engine.rule import Finding

from .objects import role_of, where
from .pairing import Pair
from .saves import Save


class Foreign(NamedTuple):
    """Something in a checkpoint, other than a model, that `weights_only=True` refuses."""

    value: Value
    name: str
    evidence: list[Step]


def foreign_in(project: Project, save: Save) -> Iterator[Foreign]:
    for value, step in save.others.items():
        name = _refused(project, value)
        if name and (made := origin(value)):
            steps = [Step(made, "made here"), *route(step), Step(save.node, "saved here")]
            yield Foreign(value, name, steps)


def _refused(project: Project, value: Value) -> str | None:
    if role_of(project, value):
        return None
    if isinstance(value, Instance):
        return f"an object of the class `{value.cls.scope.name}`"
    return facts.refused_by_default(value.name) if isinstance(value, Made) else None


def classes_of_main(project: Project, pairs: list[Pair]) -> Iterator[Finding]:
    """Pickle names such a class `__main__.Name`, which means nothing in another script."""
    seen = set()
    for save, load, is_evident, _ in pairs:
        is_only = sum(pair.load is load for pair in pairs) == 1
        whole = [core.value for entry in save.entries for core in entry.built]
        for value in (*whole, *(each.value for each in foreign_in(project, save))):
            if not isinstance(value, Instance) or not (is_evident or (value in whole and is_only)):
                continue
            cls, reader = value.cls.scope, module_of(load.nodes[-1])
            home = cls.module
            if cls in seen or cls.is_local or reader is home or reader.mentions(cls.name):
                continue
            if reader.has_star_import or project.imports.importers(reader):
                continue
            if home.source.is_notebook or not project.imports.importers(home):
                if home is not module_of(save.node) and not home.mentions("__main__"):
                    continue
                seen.add(cls)
                yield Finding(
                    cls.node,
                    f"`{cls.name}` is saved as `__main__.{cls.name}`, which {reader.path} can't "
                    "find when it loads the checkpoint (AttributeError).",
                    [Step(save.node, "saved here"), Step(load.node, "loaded here")],
                    advice=f"Move `{cls.name}` into a module that both scripts import, or save "
                    "plain data in its place. Files that exist already still name `__main__`.",
                )


def iterators(project: Project, saves: list[Save]) -> Iterator[Finding]:
    """Those that also go to workers are `stored-value`'s."""
    values = [value for save in saves for value in save.others]
    if not any(isinstance(value, Instance) or _is_iterator(project, value) for value in values):
        if not any(save.entries for save in saves):
            return
    pickled = [
        each
        for each in project.pickling.all
        if each.held is not Held.CAPTURE and _is_iterator(project, each.value)
    ]
    seen = {origin(each.value) for each in pickled if each.shipment.kind is not Kind.CHECKPOINT}
    for each in pickled:
        node = origin(each.value)
        if node and node not in seen:
            seen.add(node)
            yield Finding(
                node,
                f"This iterator ends up in the checkpoint at {where(each.shipment.node)}, and "
                "can't be pickled.",
                each.steps(),
                advice="Leave it out of the checkpoint. A list can be saved, but is not used up "
                "as the iterator is, so code that now finds it empty would start to see its items.",
            )


def _is_iterator(project: Project, value: Value) -> bool:
    node = origin(value)
    if isinstance(value, Generator) or (
        isinstance(value, Built) and isinstance(node, ast.GeneratorExp)
    ):
        return True
    if not isinstance(value, Made) or not isinstance(node, ast.Call):
        return False
    if value.name.startswith("torch.nn.") and last_name(node.func) in facts.PARAMETER_ITERATORS:
        return True
    # These pickle if what they hold does.
    return value.name in facts.ITERATOR_MAKERS and any(
        isinstance(given, ast.Lambda | ast.GeneratorExp)
        or last_name(getattr(given, "func", given)) in facts.PARAMETER_ITERATORS
        or any(getattr(v, "name", "").endswith("DataLoader") for v in project.flow.values(given))
        for given in node.args
    )
