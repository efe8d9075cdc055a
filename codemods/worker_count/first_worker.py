"""What works only while a loader has no workers. A 0 is often deliberate, so every doubt counts."""

import ast
import re

from fixit_pickle.analysis.flow.roles import role_of
from fixit_pickle.analysis.flow.values import Instance, Made, Value, origin
from fixit_pickle.analysis.library.boundaries import Slot
from fixit_pickle.analysis.library.checkpoints import Role
from fixit_pickle.analysis.library.objects import WORKER_METHODS
from fixit_pickle.analysis.processes.crossings import Crossing
from fixit_pickle.analysis.processes.pickling import Pickled
from fixit_pickle.analysis.processes.reachable import Reachable
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import constant_key, last_name
from fixit_pickle.analysis.syntax.scopes import Module, Scope, module_of

# A forked worker can't use the parent's CUDA, send a gradient, or start processes.
_NOT_IN_WORKERS = frozenset({"cuda", "device", "Parameter", "Pool"})
_WITH_GRADIENT = re.compile(r"requires_grad=True")
_SAMPLERS = (Slot(3, "sampler"), Slot(4, "batch_sampler"))


def needs_no_workers(
    project: Project, loader: Crossing, sent: list[Pickled], code: Reachable
) -> bool:
    leading = project.call_graph.leading_to(loader.node)
    # Neither a loader's worker nor a pool's can start processes of its own.
    if any(_is_in_dataset(project, each) for each in leading):
        return True
    if any(module_of(nodes[0]).mentions("Pool") for nodes in leading.values()):
        return True
    # A subclass may keep its workers from one pass to the next.
    if last_name(getattr(loader.node, "func", loader.node)) == "__init__":
        return True
    homes = {module_of(loader.node), *(cls.module for cls in code.classes)}
    if any(home.mentions("requires_grad_") or home.finds(_WITH_GRADIENT) for home in homes):
        return True
    per_sample = [each.node for each in code.functions if each.name != "__init__"]
    if any(isinstance(node, ast.Nonlocal) for each in per_sample for node in ast.walk(each)):
        return True
    made = filter(None, (origin(each.value) for each in sent if type(each.value) is Made))
    nodes = (node for each in (*per_sample, *made) for node in ast.walk(each))
    read = (v for reads in code.globals.values() for v in project.flow.values(reads[0]))
    return (
        not _NOT_IN_WORKERS.isdisjoint(last_name(node) or constant_key(node) for node in nodes)
        or any(_is_parents(project, value) for value in (*(each.value for each in sent), *read))
        or _has_changing_sampler(project, loader)
    )


def _is_in_dataset(project: Project, code: Scope | Module) -> bool:
    cls = code.owner_class if isinstance(code, Scope) else None
    if not cls or WORKER_METHODS.isdisjoint(cls.bindings):
        return False
    return "__getitem__" in cls.bindings or cls in project.classes.datasets


def _is_parents(project: Project, value: Value) -> bool:
    """A model, which goes on learning, or a handle, whose position workers would share."""
    name = getattr(value, "name", "")
    if isinstance(value, Made) and project.library.call(name).handle and name != "numpy.load":
        return True
    return not name.startswith("torchvision.") and role_of(project, value) is Role.MODEL


def _has_changing_sampler(project: Project, loader: Crossing) -> bool:
    """Workers make the loader draw indices ahead of the training loop."""
    given = (v for slot in _SAMPLERS for v in project.calls.argument(loader.invocation, slot).flow)
    classes = (value.cls.scope for value in given if isinstance(value, Instance))
    methods = (each for cls in classes for each in cls.children)
    changing = (each for each in methods if each.name not in ("__init__", "set_epoch"))
    return any(change.is_certain for each in changing for change in project.mutations.of_self(each))
