"""The worker counts with which a loader still gives the same samples."""

import ast
from collections.abc import Iterator
from enum import Enum

from fixit_pickle.analysis.behaviour.reachable import Reachable
from fixit_pickle.analysis.flow.gaps import Gap, inherit, watched
from fixit_pickle.analysis.flow.values import (
    UNKNOWN,
    Flow,
    Function,
    Instance,
    Made,
    Value,
    is_unknown,
    origin,
)
from fixit_pickle.analysis.library.boundaries import Slot
from fixit_pickle.analysis.library.effects import Effect, effect_of
from fixit_pickle.analysis.library.objects import WORKER_METHODS
from fixit_pickle.analysis.processes.crossings import Crossing, Shipment
from fixit_pickle.analysis.processes.pickling import Held, Pickled
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    brief,
    constant_key,
    is_none,
    last_name,
    parent,
    positional_parameters,
)
from fixit_pickle.analysis.syntax.scopes import Module, Scope, scope_of, where
from fixit_pickle.engine.rule import Unsafe

from .state import changed_while_loading, kept_state

_ITERABLE = "torch.utils.data.IterableDataset"
_MAP_STYLE_OPTIONS = ("shuffle", "sampler", "batch_sampler")
_KEPT = (
    "Each worker has a copy of what `{}` ({}) changes, so another count would give other samples. "
    "Make each sample depend on its index alone, then run this again."
)


class Limit(Enum):
    NONE = ""
    AT_MOST_ONE = "Each worker would yield the whole dataset, so use one at most."
    AT_LEAST_ONE = "The samples would differ without a worker, so use at least one."


class LimitFinder:
    def __init__(self, project: Project) -> None:
        self.project = project

    def of(self, loader: Crossing, is_zero: bool) -> Limit:
        """Raises Unsafe if no other count is known to give the same samples.

        A 0 is often deliberate, so there every doubt counts.
        """
        project = self.project
        traced = watched(lambda: self._sent_by(loader))
        sent = traced.everywhere()
        if traced.gap and project.memo.is_thrifty:
            # The gap holds the edit back, and more work could only add a second reason.
            return Limit.NONE
        held = [each.value.cls.scope for each in sent if isinstance(each.value, Instance)]
        datasets = _datasets(project, sent)
        self._require_known(loader, datasets, is_zero)
        if is_zero and any(map(self._is_in_dataset, project.call_graph.leading_to(loader.node))):
            raise Unsafe("It may run inside another loader's workers, which can't start their own.")
        flow = project.calls.argument(loader.invocation, Slot(None, "worker_init_fn")).flow
        targets = (target for value in flow for target in project.calls.targets(value))
        initializers = self._with_callees([target[0] for target in targets if target])
        code = project.worker_code.run_by(e for e in sent if not _is_initializer(e, initializers))
        if entry := _entry_by_worker_id([*initializers, *code.functions], initializers[:1]):
            raise Unsafe(
                f"`{brief(entry)}` ({where(entry)}) takes one entry for each worker, so another "
                "count would miss or overrun some. Split by `get_worker_info().num_workers`."
            )
        limits = set(self._limits(code, held, datasets, initializers))
        if change := changed_while_loading(project, loader, datasets):
            raise Unsafe(
                f"`{brief(change)}` ({where(change)}) changes the dataset while it is being read, "
                "which only a loader without workers sees. Change it between two passes."
            )
        if len(limits) > 1 or (is_zero and (Limit.AT_LEAST_ONE in limits or _uses_gpu(code))):
            raise Unsafe("Only this count is known to give these samples.")
        return limits.pop() if limits else Limit.NONE

    def _sent_by(self, loader: Crossing) -> list[Pickled]:
        """A dataset that can't be traced may be any of the repository's."""
        shipments = self.project.crossings.sent_by(loader)
        if any(each.is_dataset and _is_untraced(each.flow) for each in shipments):
            shipments = [*shipments, *self.project.presumed.all_datasets()]
        gaps: list[tuple[Shipment, Gap]] = []
        found = list(self.project.pickling.held_by(shipments, gaps))
        for _, gap in gaps:
            inherit(gap)
        return found

    def _require_known(self, loader: Crossing, datasets: list[Value], is_zero: bool) -> None:
        """A dataset that is shuffled or sampled is indexed, and so is no stream."""
        project = self.project
        options = (
            project.calls.argument(loader.invocation, Slot(None, o)) for o in _MAP_STYLE_OPTIONS
        )
        if not is_zero and any(
            not is_none(n) and getattr(n, "value", True)
            for o in options
            for n in map(origin, o.flow)
        ):
            return
        if is_zero and all(map(is_unknown, datasets)):
            raise Unsafe("Its dataset is out of sight.")
        for value in datasets:
            names = [value.name] if isinstance(value, Made) and not is_unknown(value) else []
            if isinstance(value, Instance):
                names = project.classes.library_bases(value.cls.scope)
            for name in (name for name in names if name != UNKNOWN.name):
                if not project.library.is_dataset(name) and effect_of(name) is Effect.UNKNOWN:
                    raise Unsafe(
                        f"Its dataset comes from `{name}`, and may be a stream that each worker "
                        "would repeat. If it is not, read the count from a flag or the environment."
                    )

    def _is_in_dataset(self, code: Scope | Module) -> bool:
        cls = code.owner_class if isinstance(code, Scope) else None
        if not cls or WORKER_METHODS.isdisjoint(cls.bindings):
            return False
        return "__getitem__" in cls.bindings or cls in self.project.classes.datasets

    def _limits(
        self, code: Reachable, held: list[Scope], datasets: list[Value], initializers: list[Scope]
    ) -> Iterator[Limit]:
        project = self.project
        classes = [value.cls.scope for value in datasets if isinstance(value, Instance)]
        for cls in (cls for cls in classes if _is_stream(project, cls)):
            methods = (project.classes.method(cls, name) for name in ("__iter__", "__next__"))
            yield from _limit_of_stream(self._with_callees([*filter(None, methods)]) + initializers)
        if any(_assumes_a_worker(project, function) for function in code.functions):
            yield Limit.AT_LEAST_ONE
        if any(_sets_up_state(project, function) for function in initializers):
            yield Limit.AT_LEAST_ONE
        for kept in kept_state(project, code, held):
            if not kept.is_of_sample:
                raise Unsafe(_KEPT.format(brief(kept.node), where(kept.node)))
            yield Limit.AT_LEAST_ONE

    def _with_callees(self, functions: list[Scope]) -> list[Scope]:
        return self.project.call_graph.functions_run_by(functions).in_read_code()


def _is_untraced(flow: Flow) -> bool:
    return not flow or any(map(is_unknown, flow))


def _is_initializer(sent: Pickled, initializers: list[Scope]) -> bool:
    return isinstance(sent.value, Function) and sent.value.scope in initializers[:1]


def _datasets(project: Project, sent: list[Pickled]) -> list[Value]:
    """A loader's dataset, and the datasets inside it."""
    found = []
    for each in (each for each in sent if each.shipment.is_dataset):
        value = each.value
        is_inner = isinstance(value, Instance) and value.cls.scope in project.classes.datasets
        found += [value] * (each.held is Held.SENT or is_inner)
    return list(dict.fromkeys(found))


def _is_stream(project: Project, cls: Scope) -> bool:
    return _ITERABLE in project.classes.library_bases(cls)


def _uses_gpu(code: Reachable) -> bool:
    """A forked worker can't use the parent's CUDA."""
    return not code.attribute_names.isdisjoint(("cuda", "device")) or any(
        last_name(node) == "device" or constant_key(node) == "cuda"
        for function in code.functions
        if function.name != "__init__"
        for node in ast.walk(function.node)
    )


def _limit_of_stream(code: list[Scope]) -> Iterator[Limit]:
    nodes = [node for function in code for node in ast.walk(function.node)]
    words = {last_name(node) for node in nodes}
    if "get_worker_info" in words:
        if words & {"num_workers", "seed", "manual_seed", "default_rng", "RandomState", "Random"}:
            return
        # Yielding the id along with each sample splits nothing.
        if any(last_name(n) == "id" and not _is_yielded(n) for n in nodes):
            raise Unsafe(
                "The dataset picks its share by worker id without asking how many workers there "
                "are. Another count would lose or repeat samples: split the data by "
                "`get_worker_info().num_workers`, then run this again."
            )
    yield Limit.AT_MOST_ONE


def _entry_by_worker_id(code: list[Scope], initializers: list[Scope]) -> ast.Subscript | None:
    """As in `shards[worker_id]`, unless that is a cache which the code fills itself."""
    entries = []
    for function in code:
        given = positional_parameters(function.definition) if function in initializers else []
        ids = {parameter.arg for parameter in given[-1:]}
        if any(last_name(call.func) == "get_worker_info" for call in function.calls):
            ids |= {"id", "worker_id"}
        nodes = ast.walk(function.node) if ids else ()
        entries += [n for n in nodes if isinstance(n, ast.Subscript) and last_name(n.slice) in ids]
    filled = {last_name(each.value) for each in entries if isinstance(each.ctx, ast.Store)}
    return next((each for each in entries if last_name(each.value) not in filled), None)


def _is_yielded(node: ast.AST) -> bool:
    while isinstance(node := parent(node), ast.Tuple | ast.List | ast.Dict | ast.IfExp):
        pass
    return isinstance(node, ast.Yield)


def _assumes_a_worker(project: Project, function: Scope) -> bool:
    """Whether it uses `get_worker_info()` without a thought for None."""
    asked = [call for call in function.calls if last_name(call.func) == "get_worker_info"]
    owners = [parent(use.node) for call in asked for use in project.uses.of(call).in_repository()]
    return (
        bool(owners)
        and all(isinstance(owner, ast.Attribute) for owner in owners)
        and not any(isinstance(node, ast.Try) for node in ast.walk(function.node))
    )


def _sets_up_state(project: Project, function: Scope) -> bool:
    """Whether what a `worker_init_fn` runs sets more than a seed. Without workers it never runs."""
    stores: list[ast.AST] = [*function.attribute_stores]
    stores += (
        b for name in function.declared for b in function.module.scope.bindings.get(name, ())
    )
    asked = [call for call in function.calls if last_name(call.func) == "get_worker_info"]
    if asked and any(last_name(node) == "dataset" for node in ast.walk(function.node)):
        return True
    for node in function.free_reads():
        stores += (c.node for c in project.mutations.at(node) if "seed" not in brief(c.node, 200))
    return function.name != "__init__" and any(scope_of(store) is function for store in stores)
