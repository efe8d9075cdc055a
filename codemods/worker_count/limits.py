"""The worker counts with which a loader still gives the same samples."""

import ast
from collections.abc import Iterator
from enum import Enum

from fixit_pickle.analysis.flow.gaps import Gap, inherit, watched
from fixit_pickle.analysis.flow.uses import Use
from fixit_pickle.analysis.flow.values import (
    UNKNOWN,
    Flow,
    Function,
    Instance,
    Made,
    Value,
    is_unknown,
    may_be_true,
    origin,
)
from fixit_pickle.analysis.library.boundaries import WORKER_ONLY_OPTIONS, Slot
from fixit_pickle.analysis.library.effects import Effect, effect_of
from fixit_pickle.analysis.processes.crossings import Crossing, Shipment
from fixit_pickle.analysis.processes.pickling import Held, Pickled
from fixit_pickle.analysis.processes.reachable import Reachable
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    brief,
    call_taking,
    dotted,
    is_none,
    last_name,
    member_of,
    parent,
    positional_parameters,
)
from fixit_pickle.analysis.syntax.scopes import Scope, module_of, scope_of, where
from fixit_pickle.engine.rule import Unsafe

from .first_worker import needs_no_workers
from .harmless import is_harmless
from .state import changed_while_loading, changes_given_samples, kept_state
from .streams import is_split, is_stream

_MAP_STYLE_OPTIONS = ("shuffle", "sampler", "batch_sampler")
_DROP_LAST = Slot(8, "drop_last")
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
        flow = project.calls.argument(loader.invocation, Slot(None, "worker_init_fn")).flow
        targets = (target for value in flow for target in project.calls.targets(value))
        initializers = self._with_callees([target[0] for target in targets if target])
        code = project.worker_code.run_by(e for e in sent if not _is_initializer(e, initializers))
        if entry := _entry_by_worker_id([*initializers, *code.functions], initializers[:1]):
            raise Unsafe(
                f"`{brief(entry)}` ({where(entry)}) takes one entry for each worker, so another "
                "count would miss or overrun some. Split by `get_worker_info().num_workers`."
            )
        limits = set(self._limits(loader, code, held, datasets, initializers, is_zero))
        if changes_given_samples(project, loader, datasets):
            limits.add(Limit.AT_LEAST_ONE)
        watched_objects = [each.value for each in sent] if is_zero else datasets
        if change := changed_while_loading(project, loader, watched_objects, code):
            raise Unsafe(
                f"`{brief(change)}` ({where(change)}) changes the dataset while it is being read, "
                "which only a loader without workers sees. Change it between two passes."
            )
        for member in filter(None, map(member_of, project.uses.of_itself(loader.node).so_far)):
            if member.attr == "num_workers" and not _may_follow_count(member):
                raise Unsafe(
                    f"{where(member)} works with the loader's count, and would change too."
                )
        if module_of(loader.node).mentions("_shutdown_workers"):
            limits.add(Limit.AT_LEAST_ONE)
        is_fixed = is_zero and (limits or needs_no_workers(project, loader, sent, code))
        if is_fixed or len(limits) > 1:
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
        """A dataset that is shuffled or sampled is indexed, unless it is a DataPipe."""
        project = self.project
        options = (
            project.calls.argument(loader.invocation, Slot(None, o)) for o in _MAP_STYLE_OPTIONS
        )
        is_pipe = any("datapipe" in getattr(each, "name", "").lower() for each in datasets)
        if not (is_zero or is_pipe) and any(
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

    def _limits(
        self,
        loader: Crossing,
        code: Reachable,
        held: list[Scope],
        datasets: list[Value],
        initializers: list[Scope],
        is_zero: bool,
    ) -> Iterator[Limit]:
        project = self.project
        classes = [value.cls.scope for value in datasets if isinstance(value, Instance)]
        drops_last = may_be_true(project.calls.argument(loader.invocation, _DROP_LAST).flow)
        for cls in (cls for cls in classes if is_stream(project, cls)):
            methods = (project.classes.method(cls, name) for name in ("__iter__", "__next__"))
            run = self._with_callees([*filter(None, methods)]) + initializers
            if not is_split(run, drops_last) or is_zero:
                yield Limit.AT_MOST_ONE
        if any(_assumes_a_worker(project, f) or _seeds_torch(f) for f in code.functions):
            yield Limit.AT_LEAST_ONE
        if any(_sets_up_state(project, function) for function in initializers):
            yield Limit.AT_LEAST_ONE
        for kept in kept_state(project, code, held, is_zero):
            if not kept.is_of_sample:
                raise Unsafe(_KEPT.format(brief(kept.node), where(kept.node)))
            yield Limit.AT_LEAST_ONE

    def _with_callees(self, functions: list[Scope]) -> list[Scope]:
        return self.project.call_graph.functions_run_by(functions).in_read_code()


def _may_follow_count(read: ast.Attribute) -> bool:
    """It is shown, or given to another loader that has no option which needs workers."""
    given = {each.arg for each in getattr(call_taking(read), "keywords", ())}
    is_count = getattr(parent(read), "arg", "") == "num_workers"
    return (is_count and given.isdisjoint(WORKER_ONLY_OPTIONS)) or is_harmless(Use(read, ()))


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


def _assumes_a_worker(project: Project, function: Scope) -> bool:
    """Whether it uses `get_worker_info()` without a thought for None."""
    asked = [call for call in function.calls if last_name(call.func) == "get_worker_info"]
    owners = [parent(use.node) for call in asked for use in project.uses.of(call).in_repository()]
    return (
        bool(owners)
        and all(isinstance(owner, ast.Attribute) for owner in owners)
        and not any(isinstance(node, ast.Try) for node in ast.walk(function.node))
    )


def _seeds_torch(function: Scope) -> bool:
    """Without a worker, that would seed the generator of the training loop."""
    names = {dotted(call.func) for call in function.calls}
    return function.name != "__init__" and bool(
        names & {"torch.manual_seed", "torch.random.manual_seed"}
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
