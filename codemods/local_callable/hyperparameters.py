"""Lightning leaves what can't be pickled out of its checkpoints. Once repaired, it would go in."""

import ast
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.flow.values import Class, Function, origin
from fixit_pickle.analysis.library.boundaries import Kind
from fixit_pickle.analysis.processes.crossings import Shipment
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import call_of, constant_key, last_name, parameters
from fixit_pickle.analysis.syntax.scopes import scope_of, where


def saved_hyperparameters(project: Project) -> dict[ast.AST | None, str]:
    """By the node that makes each value that a checkpoint would take: why it must stay local."""
    loads = project.references.attribute_loads("save_hyperparameters")
    shipments = [
        Shipment(Kind.CHECKPOINT, call, parameter.arg, flow.so_far)
        for call in filter(None, map(call_of, loads))
        for parameter in _saved_by(call)
        for flow in [watched(partial(project.flow.bound, parameter))]
    ]
    return {
        origin(each.value): f"{where(each.shipment.node)} would then put it into every checkpoint, "
        f'which `load_from_checkpoint` refuses. Add `ignore=["{each.shipment.note}"]` there, and '
        "run this again."
        for each in project.pickling.held_by(shipments)
        if isinstance(each.value, Function | Class)
    }


def _saved_by(call: ast.Call) -> Iterator[ast.arg]:
    method = scope_of(call).function
    named = {constant_key(each) or last_name(each) for each in call.args}
    ignored = {constant_key(n) for k in call.keywords if k.arg == "ignore" for n in ast.walk(k)}
    for parameter in parameters(method.definition)[1:] if method else ():
        if parameter.arg not in ignored and (not named or parameter.arg in named):
            yield parameter
