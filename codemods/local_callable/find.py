"""The functions and classes that get pickled, but that pickle cannot find by name."""

import ast
from collections.abc import Iterator

from fixit_pickle.analysis.flow.values import Class, Function, Made
from fixit_pickle.analysis.library.boundaries import TO_WORKERS, Kind
from fixit_pickle.analysis.processes.holdings import recipe_of
from fixit_pickle.analysis.processes.pickling import Held, Pickled
from fixit_pickle.analysis.processes.presumed import is_in_test
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    last_name,
    replaces_its_argument,
    top_statement,
    under_main_guard,
)
from fixit_pickle.analysis.syntax.scopes import Scope, module_of
from fixit_pickle.engine.rule import Finding

from .mangled import unmangling
from .wrappers import bare_wrappers

_FATES = {
    Kind.LOADER: "is sent to DataLoader workers",
    Kind.PROCESS: "is sent to another process",
    Kind.PICKLE: "is pickled",
    Kind.CHECKPOINT: "is saved by torch.save",
}


def fate_of(pickled: Pickled) -> str:
    shipment = pickled.shipment
    return "goes along with its holder" if shipment.is_up_to_users else _FATES[shipment.kind]


def is_left_to_users(project: Project, code: Scope) -> bool:
    """Then code out of sight has its holder, and may copy that or set its public attributes."""
    return any(each.shipment.is_up_to_users for each in project.pickling.of(code.node))


def unpicklable_definitions(project: Project) -> dict[Scope, Pickled]:
    found: dict[Scope, Pickled] = {}
    for pickled in project.pickling.all:
        value = pickled.value
        if not isinstance(value, Function | Class) or _is_inside_iterator(pickled):
            continue
        scope = value.scope
        if pickled.held is Held.CLASS and _is_left_out_by_reduce(project, scope):
            continue
        if (scope.is_class and recipe_of(scope)) or _has_taken_a_name(value):
            continue
        # A test that had its own code pickled would fail on every platform.
        is_elsewhere = module_of(pickled.shipment.node) is not scope.module
        if is_elsewhere and pickled.shipment.kind not in TO_WORKERS and is_in_test(scope.node):
            continue
        if isinstance(scope.node, ast.Lambda):
            if not (isinstance(value, Function) and value.receiver):
                found.setdefault(scope, pickled)
            continue
        while scope.outer and scope.outer.is_class:
            scope = scope.outer
        if recipe_of(scope) and getattr(value, "receiver", None):
            continue
        to_workers = pickled.shipment.kind in (Kind.LOADER, Kind.PROCESS)
        if scope.is_local or (to_workers and _is_amid_work(project, scope)):
            found.setdefault(scope, pickled)
    return found


def _has_taken_a_name(value: Function | Class) -> bool:
    made = value.closure.invocation if value.closure else None
    return "wraps" in value.scope.decorators and bool(made and replaces_its_argument(made.node))


def _is_left_out_by_reduce(project: Project, cls: Scope) -> bool:
    """Whether its objects tell pickle how to rebuild them without naming their class."""
    hook = project.classes.method(cls, "__reduce_ex__") or project.classes.method(cls, "__reduce__")
    words = set(map(last_name, ast.walk(hook.node))) if hook else None
    return words is not None and words.isdisjoint(
        (cls.name, "type", "__class__", "__reduce__", "__reduce_ex__")
    )


def _is_amid_work(project: Project, scope: Scope) -> bool:
    """Under the main guard, or in a block that must go there because it starts processes."""
    block = top_statement(scope.node)
    starts = (
        project.startup.by_module.so_far.get(scope.module, ()) if block is not scope.node else ()
    )
    return under_main_guard(scope.node) or any(top_statement(each) is block for each in starts)


def _is_inside_iterator(pickled: Pickled) -> bool:
    """`stored-value` turns a stored map or filter into a list, which drops the function."""
    holder = pickled.holder.value if pickled.holder else None
    return isinstance(holder, Made) and holder.name in ("builtins.map", "builtins.filter")


def describe(scope: Scope, pickled: Pickled) -> str:
    fate = fate_of(pickled)
    if isinstance(scope.node, ast.Lambda):
        return f"This lambda {fate}, but a lambda cannot be pickled."
    kind = "class" if scope.is_class else "function"
    subject = "An instance of the class" if pickled.held is Held.CLASS else f"The {kind}"
    if not scope.is_local:
        place = "under the main guard" if under_main_guard(scope.node) else "in the script's work"
        return f"{subject} `{scope.name}` {fate}, but exists only {place}."
    return f"{subject} `{scope.name}` {fate}, but a local {kind} cannot be pickled."


def unreachable_by_name(project: Project) -> Iterator[Finding]:
    """Kinds that no move would cure."""
    yield from bare_wrappers(project)
    seen: set[ast.AST] = set()
    for pickled in project.pickling.all:
        value, fate = pickled.value, fate_of(pickled)
        if isinstance(value, Function) and value.scope.node not in seen:
            name, is_method = value.scope.name, value.receiver or value.scope.owner_class
            if is_method and name.startswith("__") and not name.endswith("__"):
                seen.add(value.scope.node)
                message = f"The method `{name}` {fate}, but pickle can't find its mangled name."
                if fix := unmangling(project, value.scope):
                    yield Finding(value.scope.node, message, pickled.steps(), fix)
                else:
                    advice = "Give it a name that does not begin with two underscores."
                    yield Finding(value.scope.node, message, pickled.steps(), advice=advice)
