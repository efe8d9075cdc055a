"""A decorator whose wrapper does not take the name of the function that it replaces."""

import ast
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.flow.values import Function
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import call_taking, last_name, parent, positional_parameters
from fixit_pickle.analysis.syntax.scopes import Scope, inner_scope
from fixit_pickle.engine.rule import Finding, Fix

from .naming import is_name_read

_DESCRIPTION = "functools.wraps gives the wrapper the name under which pickle finds it."


def bare_wrappers(project: Project) -> Iterator[Finding]:
    seen: set[Scope] = set()
    for pickled in project.pickling.all:
        if not isinstance(pickled.value, Function) or pickled.value.scope.is_local:
            continue
        function = pickled.value.scope
        for decorator in getattr(function.node, "decorator_list", ()):
            for wrapper in _wrappers_of(project, decorator):
                if wrapper in seen:
                    continue
                seen.add(wrapper)
                message = (
                    f"`{function.name}` is pickled, but its decorator has replaced it with the "
                    f"local function `{wrapper.name}`."
                )
                if any(_is_inspected(project, each) for each in _decorated(project, wrapper)):
                    advice = "Add @functools.wraps. It changes a name or signature that you read."
                    yield Finding(wrapper.node, message, pickled.steps(), advice=advice)
                else:
                    from .edit import add_wraps

                    fix = Fix(_DESCRIPTION, partial(add_wraps, wrapper))
                    yield Finding(wrapper.node, message, pickled.steps(), fix)


def _decorated(project: Project, wrapper: Scope) -> list[Scope]:
    assert wrapper.outer
    owners = (parent(site.node) for site in project.callers.of(wrapper.outer))
    return [inner_scope(each) for each in owners if isinstance(each, ast.FunctionDef)]


def _is_inspected(project: Project, function: Scope) -> bool:
    calls = filter(None, map(call_taking, project.uses.of_itself(function.node).so_far))
    return is_name_read(project, function) or any(last_name(c.func) == "signature" for c in calls)


def _wrappers_of(project: Project, decorator: ast.expr) -> Iterator[Scope]:
    for value in project.flow.values(decorator):
        if (
            not isinstance(value, Function)
            or len(positional_parameters(value.scope.definition)) != 1
        ):
            continue
        maker = value.scope
        words = {last_name(node) for node in ast.walk(maker.node)}
        if words & {"wraps", "update_wrapper", "__qualname__"}:
            continue
        for statement in maker.returns:
            name = statement.value.id if isinstance(statement.value, ast.Name) else ""
            for binding in maker.bindings.get(name, ()):
                if isinstance(binding, ast.FunctionDef) and not binding.decorator_list:
                    yield inner_scope(binding)
