"""Lightning leaves what can't be pickled out of its checkpoints. Once repaired, it would go in."""

import ast
from collections.abc import Iterator

from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.flow.values import origin
from fixit_pickle.analysis.library.boundaries import Kind
from fixit_pickle.analysis.processes.crossings import Shipment
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import call_of, constant_key, last_name, parameters
from fixit_pickle.analysis.syntax.scopes import Scope, scope_of, where
from fixit_pickle.engine.rule import Unsafe


def require_not_hyperparameter(project: Project, definition: Scope) -> None:
    for call in filter(
        None, map(call_of, project.references.attribute_loads("save_hyperparameters"))
    ):
        for parameter in _saved_by(call):
            flow = watched(lambda: project.flow.bound(parameter)).so_far  # noqa: B023
            held = project.pickling.held_by([Shipment(Kind.CHECKPOINT, call, "", flow)])
            if any(origin(each.value) is definition.node for each in held):
                raise Unsafe(
                    f"{where(call)} would then put it into every checkpoint, which "
                    f'`load_from_checkpoint` refuses. Add `ignore=["{parameter.arg}"]` there, and '
                    "run this again."
                )


def _saved_by(call: ast.Call) -> Iterator[ast.arg]:
    method = scope_of(call).function
    named = {constant_key(each) or last_name(each) for each in call.args}
    ignored = {constant_key(n) for k in call.keywords if k.arg == "ignore" for n in ast.walk(k)}
    for parameter in parameters(method.definition)[1:] if method else ():
        if parameter.arg not in ignored and (not named or parameter.arg in named):
            yield parameter
