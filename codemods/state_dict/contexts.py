"""The calls of a helper, told apart: each may save or load a different file."""

import ast

from fixit_pickle.analysis.flow.calls import direct_argument
from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.flow.values import (
    Class,
    Frame,
    Function,
    Instance,
    Passing,
    invocation_of,
)
from fixit_pickle.analysis.library.boundaries import Slot
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import defaults, parameters, positional_parameters
from fixit_pickle.analysis.syntax.scopes import Scope, scope_of

# An expression, and the frame in which it is evaluated.
Given = tuple[ast.expr, Frame | None]
_MAX_DEPTH = 3
_MAX_CONTEXTS = 48


def contexts(project: Project, node: ast.AST, depth: int = _MAX_DEPTH) -> list[Frame | None]:
    """A frame for each chain of calls that leads to the node; None stands for all of them."""
    function = scope_of(node).function
    if not function or not depth or function.name == "__init__":
        return [None]
    if len(parameters(function.definition)) <= bool(function.receiver_parameter):
        return [None]
    found = watched(lambda: project.callers.of(function))
    sites = [] if found.gap else found.so_far
    calls = [s.node for s in sites if isinstance(s.node, ast.Call) and not s.is_indirect]
    frames = [
        frame_for(project, function, call, outer)
        for call in dict.fromkeys(calls)
        for outer in contexts(project, call, depth - 1)
    ]
    if not frames or len(calls) < len(sites) or None in frames:
        return [None]
    return frames if len(frames) <= _MAX_CONTEXTS else contexts(project, node, depth - 1)


def frame_for(
    project: Project, function: Scope, call: ast.Call, outer: Frame | None
) -> Frame | None:
    """The frame in which a call runs a function; None if it gets there in some other way."""
    invocation = invocation_of(call, outer)
    callees = project.flow.values(call.func, outer)
    found = [c for c in callees if isinstance(c, Function) and c.scope is function]
    if not found:
        return None
    receiver = found[0].receiver
    if len(found) > 1 and isinstance(receiver, Instance) and function.owner_class:
        if len({getattr(each.receiver, "cls", None) for each in found}) > 1:
            return None
        receiver = Instance(Class(receiver.cls.scope))
    return project.calls.frame(function, invocation, receiver, found[0].closure)


def argument_for(project: Project, parameter: ast.arg, frame: Frame | None) -> Given | None:
    """The one expression that a parameter receives, with its frame."""
    function = scope_of(parameter)
    own = frame if frame and frame.scope is function else None
    invocations = list(project.calls.invocations(function, own))
    signature = function.definition.args
    if len(invocations) != 1 or parameter in (signature.vararg, signature.kwarg):
        return None
    invocation, bound = invocations[0]
    positional = positional_parameters(function.definition)
    index = positional.index(parameter) - bound if parameter in positional else None
    if given := direct_argument(invocation, Slot(index, parameter.arg)):
        return (given.node, invocation.frame) if given.passing is Passing.PLAIN else None
    default = defaults(function.definition).get(parameter)
    if default and all(each.passing is Passing.PLAIN for each in invocation.arguments):
        return default, None
    return None
