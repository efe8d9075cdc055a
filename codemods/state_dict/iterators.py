"""An iterator in a checkpoint, which can't be written at all."""

import ast
from collections.abc import Iterator

from fixit_pickle.analysis.flow.values import (
    Built,
    Generator,
    Instance,
    Made,
    Value,
    origin,
)
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.library.boundaries import Kind
from fixit_pickle.analysis.processes.pickling import Held, Pickled
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import last_name, parent, statement_of
from fixit_pickle.analysis.syntax.scopes import where
from fixit_pickle.engine.rule import Finding

from .saves import Save


def iterators(project: Project, saves: list[Save]) -> Iterator[Finding]:
    """Those that also go to workers are `stored-value`'s."""
    values = [value for save in saves for value in save.others]
    if not any(isinstance(value, Instance) or _is_iterator(project, value) for value in values):
        if not any(save.entries for save in saves):
            return
    pickled = [
        each
        for each in project.pickling.all
        if each.held is not Held.CAPTURE
        and _is_iterator(project, each.value)
        and not _is_sorted_out(each)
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


def _is_sorted_out(pickled: Pickled) -> bool:
    """As in `if isinstance(x, Parameter): x = [x]`, which an iterator never enters."""
    holder = origin(pickled.holder.value) if pickled.holder else None
    test = (
        getattr(parent(statement_of(holder)), "test", None)
        if isinstance(holder, ast.List)
        else None
    )
    return isinstance(test, ast.Call) and last_name(test.func) == "isinstance"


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
