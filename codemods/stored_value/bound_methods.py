"""A function that is bound to one object by hand. Pickle would look its name up on that object."""

import ast
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.flow.values import Function, Made
from fixit_pickle.analysis.processes.pickling import Pickled
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    brief,
    call_of,
    call_taking,
    is_none,
    last_name,
    member_of,
)
from fixit_pickle.analysis.syntax.scopes import where
from fixit_pickle.engine.decision import decided
from fixit_pickle.engine.rule import Finding, Fix, Unsafe

from .edit import bind_with_partial


def binding_finding(project: Project, pickled: Pickled) -> Finding | None:
    made = pickled.value
    if not isinstance(made, Made) or not isinstance(call := made.node, ast.Call):
        return None
    match call:
        case ast.Call(_, [function, receiver]) if made.name == "types.MethodType":
            pass
        case ast.Call(ast.Attribute(function, "__get__"), [receiver, *_]) if not is_none(receiver):
            pass
        case _:
            return None
    functions = [each for each in project.flow.values(function) if isinstance(each, Function)]
    if all(each.scope.owner_class for each in functions):
        return None
    message = f"`{brief(function)}` is bound by hand, so a worker would not find it by its name."
    return decided(call, message, pickled.steps(), partial(_fix, project, call, function, receiver))


def _fix(project: Project, call: ast.Call, function: ast.expr, receiver: ast.expr) -> Fix:
    uses = project.uses.of_itself(call).in_repository()
    # After `setattr`, for one, code finds it by a computed name.
    if any(map(call_taking, uses)):
        if test := next(_tests_for_methods(project), None):
            raise Unsafe(f"{where(test)} may need it as a real method. Define it in a subclass.")
        project.unread.check_words(("MethodType", "ismethod", "__self__", "__func__"), call)
    for use in uses:
        member, taker = member_of(use), call_taking(use)
        is_inspected = taker and last_name(taker.func) in ("ismethod", "isinstance")
        if is_inspected or (member and member.attr != "__call__"):
            raise Unsafe(f"{where(use)} needs a real method. Define it in a subclass.")
    edit = partial(bind_with_partial, call, function, receiver)
    return Fix("functools.partial now binds the object, and can be pickled.", edit)


def _tests_for_methods(project: Project) -> Iterator[ast.expr]:
    references = project.references
    yield from (node for node in references.of_library("types.MethodType") if not call_of(node))
    yield from references.of_library("inspect.ismethod")
    for name in ("__self__", "__func__"):
        yield from references.attribute_loads(name)
