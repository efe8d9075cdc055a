"""What is done with a value, also inside the function that a `partial` or a process runs."""

import ast

from fixit_pickle.analysis.flow.uses import Reach
from fixit_pickle.analysis.flow.values import Function, Value, may_be_same
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import call_taking, parameters


def reach_of(project: Project, start: ast.AST, value: Value) -> Reach:
    """Only the uses of the value itself, not of a container around it."""
    starts, uses, is_complete = [start], [], True
    for each in starts:
        reach = project.uses.of(each)
        is_complete &= reach.is_complete
        for use in reach.uses:
            call = call_taking(use.node)
            received = _receivers(project, call, value) if call else []
            starts += [parameter for parameter in received if parameter not in starts]
            if not use.inside and not received:
                uses.append(use)
            is_complete &= not (use.inside and call and not received)
    return Reach(uses, is_complete)


def uses_of(project: Project, start: ast.AST, value: Value) -> list[ast.expr]:
    return [use.node for use in reach_of(project, start, value).uses]


def _receivers(project: Project, call: ast.Call, value: Value) -> list[ast.arg]:
    """The parameters that get the value, of a function that is passed in the same call."""
    return [
        parameter
        for argument in [*call.args, *(keyword.value for keyword in call.keywords)]
        for function in project.flow.values(argument)
        if isinstance(function, Function)
        for parameter in parameters(function.scope.definition)
        if any(may_be_same(value, each) for each in project.flow.bound(parameter))
    ]
