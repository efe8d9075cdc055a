"""What a saved or loaded value is, and what it is wrapped in."""

import ast
from collections.abc import Iterator
from typing import NamedTuple, TypeGuard

from fixit_pickle.analysis.flow.gaps import lose
from fixit_pickle.analysis.flow.values import (
    Flow,
    Instance,
    Made,
    RepoModule,
    Step,
    Value,
    is_unknown,
    origin,
)
from fixit_pickle.analysis.library.boundaries import Slot
from fixit_pickle.analysis.library.checkpoints import LOAD, MODEL_WRAPPERS
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.reaching import bindings_of

_MAX_WRAPPERS = 3


class Core(NamedTuple):
    """A value without its DataParallel, DDP or torch.compile wrappers."""

    value: Value
    # Outermost first.
    wrappers: tuple[Made, ...]
    step: Step | None


def cores(project: Project, flow: Flow, around: tuple[Made, ...] = ()) -> Iterator[Core]:
    for value, step in flow.items():
        if isinstance(value, Made) and value.name in MODEL_WRAPPERS:
            if len(around) == _MAX_WRAPPERS and value not in around:
                lose(value.node, f"a model is wrapped more than {_MAX_WRAPPERS} times")
            elif value not in around:
                inner = project.calls.argument(value.invocation, Slot(0, "module")).flow
                yield from cores(project, inner, (*around, value))
        elif not _is_phantom(project, value):
            yield Core(value, around, step)


def _is_phantom(project: Project, value: Value) -> bool:
    """`model.Net()` read as a method of a model that is loaded into that global later."""
    called = getattr(origin(value), "func", None) if is_loaded(value) else None
    return isinstance(called, ast.Attribute) and is_of_module(project, called)


def class_of(value: Value) -> object:
    """Equal for two objects of one class."""
    return value.cls.scope if isinstance(value, Instance) else getattr(value, "name", None)


def is_loaded(value: Value) -> TypeGuard[Made]:
    """Whether it comes out of `torch.load`, alone or as an item."""
    return isinstance(value, Made) and value.name.partition("(")[0] == LOAD


def is_of_module(project: Project, member: ast.Attribute) -> bool:
    """`model = model.Net()`, where the global is an imported module until then."""
    name = member.value
    if not isinstance(name, ast.Name) or not any(
        isinstance(b, ast.alias) for b in bindings_of(name)
    ):
        return False
    modules = (v for v in project.flow.values(name) if isinstance(v, RepoModule))
    return any(each.module and member.attr in each.module.scope.bindings for each in modules)


def is_state_dict(value: Value) -> bool:
    return isinstance(value, Made) and value.name.endswith(".state_dict")


def library_names(project: Project, call: ast.Call) -> set[str]:
    """What a call may mean in a library; `?.name` for a method of something unknown."""
    names = project.flow.names(call.func)
    if isinstance(call.func, ast.Attribute) and not any(
        not is_unknown(value) for value in project.flow.values(call.func)
    ):
        names.add(f"?.{call.func.attr}")
    return names
