"""Sorts what gets pickled into the kinds of value that this rule knows."""

import ast
from collections.abc import Callable, Iterator
from functools import partial

from fixit_pickle.analysis.flow.values import Instance, Made, Step, origin
from fixit_pickle.analysis.library.boundaries import Kind
from fixit_pickle.analysis.library.values import ADAPTERS, CONSUME_ARGUMENT, MODULE_MAKERS
from fixit_pickle.analysis.processes.pickling import Held, Pickled
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import brief
from fixit_pickle.engine.decision import decided
from fixit_pickle.engine.rule import Finding, Fix

from .bound_methods import binding_finding
from .delegation import failing_hook, fix_hook
from .iterators import fix_iterator
from .kinds import kind_of_iterator
from .modules import is_module, is_module_dict
from .rebuilding import rebuild_finding
from .views import fix_view, is_view


def check(project: Project) -> Iterator[Finding]:
    modules: list[Pickled] = []
    found: dict[ast.AST, Finding] = {}
    for pickled in filter(_is_ours, project.pickling.all):
        if is_module(project, pickled):
            is_by_path = getattr(pickled.value, "name", "") in MODULE_MAKERS
            modules += [pickled] * (is_by_path or not pickled.shipment.is_inherited)
        elif isinstance(pickled.value, Instance):
            if finding := _unpickling(project, pickled, pickled.value):
                found.setdefault(finding.node, finding)
        elif isinstance(node := origin(pickled.value), ast.expr) and node not in found:
            if finding := _lazy_value(project, pickled, node) or binding_finding(project, pickled):
                found[node] = finding
    yield from found.values()
    if modules:
        from .stored_modules import module_findings

        yield from module_findings(project, modules)


def _is_ours(pickled: Pickled) -> bool:
    """What a closure captures is pickled only once `local-callable` has hoisted it."""
    while pickled.holder and pickled.held is not Held.CAPTURE:
        pickled = pickled.holder
    return not pickled.holder


def _unpickling(project: Project, pickled: Pickled, instance: Instance) -> Finding | None:
    failure = failing_hook(project, instance.cls.scope)
    if not failure:
        return rebuild_finding(project, instance.cls.scope, pickled)
    hook, read = failure
    message = f"`__getattr__` needs `{brief(read)}`, which is not set yet during unpickling."
    steps = [Step(read, "read before it is set"), *pickled.steps()]
    return Finding(hook.node, message, steps, fix_hook(hook), kind="getattr")


def _lazy_value(project: Project, pickled: Pickled, node: ast.expr) -> Finding | None:
    holder = pickled.holder and pickled.holder.value
    if isinstance(holder, Made) and holder.name in ADAPTERS:
        # `map` holds only an iterator over its argument, and is judged as a whole.
        return None
    if isinstance(holder, Made) and holder.name in CONSUME_ARGUMENT:
        return None
    if is_module_dict(project, pickled.value):
        message = f"`{brief(node)}` holds a module's imports, which can't be pickled."
        advice = "Copy only the settings: leave out modules, and names that start with `__`."
        return Finding(node, message, pickled.steps(), advice=advice, kind="module")
    fixer: Callable[[], Fix]
    if isinstance(node, ast.Call) and is_view(project, pickled.value):
        kind, title, fixer = "dict-view", "a dict view", partial(fix_view, project, node)
    elif pickled.shipment.kind is not Kind.CHECKPOINT and (
        iterator := kind_of_iterator(project, pickled.value)
    ):
        kind, title, fixer = "generator", iterator, partial(fix_iterator, project, node, pickled)
    else:
        return None
    message = f"`{brief(node)}` is {title}, which can't be pickled."
    return decided(node, message, pickled.steps(), fixer, kind)
