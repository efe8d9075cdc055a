"""The worker counts with which a loader still gives the same samples."""

import ast
from collections.abc import Iterator
from enum import Enum

from fixit_pickle.analysis.flow.values import Flow, Function, Instance
from fixit_pickle.analysis.library.boundaries import DATASET
from fixit_pickle.analysis.processes.crossings import Crossing
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import assigned_expression, is_none, last_name, parent
from fixit_pickle.analysis.syntax.scopes import Scope, scope_of

_ITERABLE = "torch.utils.data.IterableDataset"
_MAX_FUNCTIONS = 12
_MAX_VALUES = 40


class Limit(Enum):
    NONE = ""
    AT_MOST_ONE = "Each worker would yield the whole dataset, so use one at most."
    AT_LEAST_ONE = "This data can only be loaded inside a worker, so use at least one."
    EXACT = "The dataset picks its share by worker id without asking how many workers there are."
    NESTED = "The loader runs inside another loader's workers, which can't start their own."


def limit_of(project: Project, loader: Crossing) -> Limit:
    if not any(map(project.mentioning, ("IterableDataset", "get_worker_info", "worker_init_fn"))):
        return Limit.NONE
    flows = {
        slot.keyword: project.calls.argument(loader.invocation, slot).flow
        for slot in loader.boundary.sends
    }
    datasets = _datasets(project, flows[DATASET.keyword])
    initializers = [v.scope for v in flows["worker_init_fn"] if isinstance(v, Function)]
    collators = [v.scope for v in flows["collate_fn"] if isinstance(v, Function)]
    streams = [cls for cls in datasets if _ITERABLE in project.classes.library_bases(cls)]
    if streams:
        iterating = [m for cls in streams for m in _methods(project, cls, "__iter__", "__next__")]
        if limit := _limit_of_stream(_with_callees(project, iterating + initializers)):
            return limit
    entered = [m for cls in datasets for m in _methods(project, cls, "__getitem__", "__iter__")]
    if any(_assumes_a_worker(project, f) for f in _with_callees(project, entered + collators)):
        return Limit.AT_LEAST_ONE
    if any(_sets_up_state(project, function, datasets) for function in initializers):
        return Limit.AT_LEAST_ONE
    return Limit.NONE


def is_nested(project: Project, loader: Crossing, others: list[Crossing]) -> bool:
    """Whether it is made by the dataset of another loader."""
    method = scope_of(loader.node).function
    cls = method.owner_class if method else None
    if cls is None or not {"__getitem__", "__iter__"} & cls.bindings.keys():
        return False
    return any(
        cls in project.classes.mro(dataset)
        for other in others
        if other is not loader
        for dataset in _datasets(project, project.calls.argument(other.invocation, DATASET).flow)
    )


def _datasets(project: Project, given: Flow) -> list[Scope]:
    """The classes of a loader's dataset, and of the datasets inside it."""
    found: dict[Scope, None] = {}
    pending = list(given)
    for value in pending:
        if isinstance(value, Instance):
            cls = value.cls.scope
            if cls in found or not (value in given or cls in project.classes.datasets):
                continue
            found[cls] = None
            if _ITERABLE not in project.classes.library_bases(cls):
                continue
        for part in project.pickling.parts(value, True) if len(pending) < _MAX_VALUES else ():
            pending += [each for each in part.flow if each not in pending]
    return list(found)


def _methods(project: Project, cls: Scope, *names: str) -> list[Scope]:
    return [method for name in names if (method := project.classes.method(cls, name))]


def _with_callees(project: Project, functions: list[Scope]) -> list[Scope]:
    found = list(dict.fromkeys(functions))
    if not project.mentioning("get_worker_info"):
        return found
    for function in found:
        for call in (call for scope in function.walk() for call in scope.calls):
            for callee in project.flow.values(call.func) if len(found) < _MAX_FUNCTIONS else ():
                if isinstance(callee, Function) and callee.scope not in found:
                    found.append(callee.scope)
    return found


def _limit_of_stream(code: list[Scope]) -> Limit | None:
    nodes = [node for function in code for node in ast.walk(function.node)]
    words = {last_name(node) for node in nodes}
    if "get_worker_info" not in words:
        return Limit.AT_MOST_ONE
    if words & {"num_workers", "seed", "manual_seed", "default_rng", "RandomState", "Random"}:
        return None
    # Yielding the id along with each sample splits nothing.
    if any(isinstance(n, ast.Attribute) and n.attr == "id" and not _is_yielded(n) for n in nodes):
        return Limit.EXACT
    return Limit.AT_MOST_ONE


def _is_yielded(node: ast.AST) -> bool:
    while isinstance(node := parent(node), ast.Tuple | ast.List | ast.Dict | ast.IfExp):
        pass
    return isinstance(node, ast.Yield)


def _assumes_a_worker(project: Project, function: Scope) -> bool:
    """Whether it uses `get_worker_info()` without a thought for None."""
    asked = [call for call in function.calls if last_name(call.func) == "get_worker_info"]
    owners = [parent(use.node) for call in asked for use in project.uses.of(call).uses]
    return (
        bool(owners)
        and all(isinstance(owner, ast.Attribute) for owner in owners)
        and not any(isinstance(node, ast.Try) for node in ast.walk(function.node))
    )


def _sets_up_state(project: Project, initializer: Scope, datasets: list[Scope]) -> bool:
    """Whether a `worker_init_fn` gives a value to something that has none without it."""
    functions = [initializer]
    for cls in datasets:
        called = _methods(project, cls, *(last_name(call.func) for call in initializer.calls))
        functions += [method for method in called if not _is_called_within(method, cls)]
    return any(
        not any(
            _gives_a_value(project, store) for store in stores if scope_of(store) not in functions
        )
        for stores in _rival_stores(project, functions, datasets)
    )


def _gives_a_value(project: Project, store: ast.AST) -> bool:
    function = scope_of(store).function
    runs = not function or function.name.endswith("__") or project.callers.of(function)
    return bool(runs) and not is_none(assigned_expression(store))


def _is_called_within(method: Scope, cls: Scope) -> bool:
    return any(last_name(c.func) == method.name for scope in cls.walk() for c in scope.calls)


def _rival_stores(
    project: Project, functions: list[Scope], datasets: list[Scope]
) -> Iterator[list[ast.AST]]:
    """For each global or dataset attribute that the functions set, all that set it."""
    classes = [each for cls in datasets for each in project.classes.mro(cls)]
    for function in functions:
        for name in function.declared:
            if bindings := function.module.scope.bindings.get(name):
                yield bindings
        for store in function.attribute_stores if classes else ():
            if any(store.attr in cls.module.index.attributes for cls in classes):
                own = [
                    s for c in classes for s in project.classes.self_stores(c).get(store.attr, ())
                ]
                yield [*own, *(b for cls in classes for b in cls.bindings.get(store.attr, ()))]
