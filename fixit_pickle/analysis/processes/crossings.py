"""The places where objects leave the process: loaders, pools, pickles and checkpoints."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

from ..flow.gaps import Gap, watched
from ..flow.memo import query
from ..flow.values import Class, Flow, Instance, Invocation, Made, constants, is_unknown
from ..library.boundaries import DATASET, PROCESS, Boundary, Kind, Slot
from ..library.objects import is_dataset
from ..syntax.nodes import call_of, call_taking, dotted, last_name, parent
from ..syntax.scopes import Scope, inner_scope
from ..syntax.spellings import BUILTIN_EVAL
from .part import ProcessPart

_BY_NAME = ("import_module", "__import__", "__subclasses__", "instantiate", "locate", "metaclass")
_READ_IN_PLACE = "len print enumerate iter isinstance list zip tqdm tqdm.tqdm".split()
_REPACKAGING = ("random_split", "Subset", "ConcatDataset", "ChainDataset")


class Crossing(NamedTuple):
    """One call of a boundary from the library table."""

    name: str
    boundary: Boundary
    invocation: Invocation

    @property
    def node(self) -> ast.expr:
        return self.invocation.node

    @property
    def kind(self) -> Kind:
        return self.boundary.kind


class Shipment(NamedTuple):
    """Values that get pickled at one place."""

    kind: Kind
    # The call; for an object that only counts as sent, its class or its construction.
    node: ast.AST
    note: str
    flow: Flow
    is_dataset: bool = False
    is_assumed: bool = False
    # Where the search for its values stopped short.
    gap: Gap | None = None
    # It goes through `worker_state`, which carries modules by their names.
    is_inherited: bool = False


_NOTES = {
    Kind.LOADER: "sent to workers here",
    Kind.PROCESS: "sent to another process here",
    Kind.PICKLE: "pickled here",
    Kind.CHECKPOINT: "saved here",
}


def _may_spawn(strategy: Flow) -> bool:
    names = map(str, constants(strategy))
    return any(map(is_unknown, strategy)) or any("spawn" in n or n == "ddp_cpu" for n in names)


class Crossings(ProcessPart):
    @property
    @query([], is_table=True)
    def all(self) -> list[Crossing]:
        return [
            Crossing(name, boundary, invocation)
            for name, boundary in self.memo.each(self.project.library.boundaries.items())
            for invocation in self.project.callers.of_library(name)
        ]

    @property
    @query([], is_table=True)
    def active(self) -> list[Crossing]:
        """Without the loaders that have no workers."""
        return [each for each in self.all if each.kind is not Kind.LOADER or self.has_workers(each)]

    @query(True, is_table=True)
    def has_workers(self, loader: Crossing) -> bool:
        """A literal 0 counts: it is the usual workaround. So does a count that is out of sight."""
        slot, calls = loader.boundary.workers, self.project.calls
        return bool(slot and watched(lambda: calls.argument(loader.invocation, slot)).so_far.flow)

    def shipments(self) -> list[Shipment]:
        """Those that were traced come first, and so supply the evidence."""
        traced = []
        for crossing in self.active:
            sent = watched(partial(self.sent_by, crossing))
            traced += [shipment._replace(gap=sent.gap) for shipment in sent.so_far]
        return [
            *traced,
            *self.project.inheritance.shipments(),
            *self._process_objects(),
            *self._lightning_modules(),
            *self._assumed_datasets(),
        ]

    def sent_by(self, crossing: Crossing) -> list[Shipment]:
        return list(self._arguments_sent(crossing))

    def _arguments_sent(self, crossing: Crossing) -> Iterator[Shipment]:
        calls, kind = self.project.calls, crossing.kind
        if crossing.boundary.sends_all:
            for _, flow in calls.all_arguments(crossing.invocation):
                yield Shipment(kind, crossing.node, _NOTES[kind], flow)
            return
        for slot in crossing.boundary.sends:
            flow = calls.argument(crossing.invocation, slot).flow
            yield Shipment(kind, crossing.node, _NOTES[kind], flow, is_dataset=slot is DATASET)
        if kind is Kind.LOADER:
            attributes = self.project.attributes
            for store in attributes.all_stores(Made(crossing.name, crossing.invocation)):
                if store.name in (slot.keyword for slot in crossing.boundary.sends):
                    yield Shipment(kind, crossing.node, _NOTES[kind], attributes.stored(store))

    def _process_objects(self) -> Iterator[Shipment]:
        for cls in self.project.classes.derived_from(PROCESS):
            note = "a Process is pickled whole when it starts"
            yield Shipment(Kind.PROCESS, cls.node, note, {Instance(Class(cls)): None})

    def _lightning_modules(self) -> Iterator[Shipment]:
        """A Trainer's spawn strategies pickle the model, which often comes from a registry."""
        project = self.project
        strategies = (
            project.calls.argument(trainer, Slot(None, keyword)).flow
            for trainer in project.callers.of_library("pytorch_lightning.Trainer")
            for keyword in ("strategy", "accelerator", "distributed_backend")
        )
        if any(map(_may_spawn, strategies)):
            for cls in project.classes.derived_from("pytorch_lightning.LightningModule"):
                note = "a Trainer whose strategy spawns processes pickles its model"
                yield Shipment(
                    Kind.PROCESS, cls.node, note, {Instance(Class(cls)): None}, False, True
                )

    @cached_property
    def _has_untraced_dataset(self) -> bool:
        loaders = (crossing for crossing in self.active if crossing.kind is Kind.LOADER)
        argument = self.project.calls.argument
        flows = watched(lambda: [argument(e.invocation, DATASET).flow for e in loaders]).so_far
        return any(not flow or any(map(is_unknown, flow)) for flow in flows)

    def _assumed_datasets(self) -> Iterator[Shipment]:
        """Registries hide the link from a dataset to its loader."""
        for shipment in self.all_datasets(self._has_untraced_dataset):
            stays_home = watched(partial(self._stays_home, inner_scope(shipment.node)))
            if stays_home.gap or not stays_home.so_far:
                yield shipment
        if self._has_untraced_dataset:
            yield from self._library_datasets()

    def all_datasets(self, duck_typed: bool = True) -> Iterator[Shipment]:
        """Each dataset class of the repository, as if it were sent."""
        candidates = [
            *self.project.classes.datasets,
            *(self._duck_typed_datasets() if duck_typed else ()),
        ]
        for cls in dict.fromkeys(candidates):
            note = f"`{cls.name}` is a dataset, which a loader pickles for its workers"
            yield Shipment(Kind.LOADER, cls.node, note, {Instance(Class(cls)): None}, True, True)

    def _duck_typed_datasets(self) -> Iterator[Scope]:
        classes = self.project.classes
        for module in self.project.mentioning("__getitem__"):
            for scope in module.index.scopes:
                if "__getitem__" in scope.bindings and scope.name.lower().endswith("dataset"):
                    yield from (scope, *classes.subclasses(scope))

    def _library_datasets(self) -> Iterator[Shipment]:
        for module in self.project.mentioning("datasets"):
            for call in (call for scope in module.index.scopes for call in scope.calls):
                if last_name(call.func)[:1].isupper() and any(
                    map(is_dataset, self.project.flow.names(call.func))
                ):
                    flow = {
                        v: s
                        for v, s in self.project.flow.values(call).items()
                        if isinstance(v, Made)
                    }
                    note = "a dataset, which a loader pickles for its workers"
                    yield Shipment(Kind.LOADER, call, note, dict(flow.items()), True, True)

    def _stays_home(self, cls: Scope) -> bool:
        """Whether every object of a dataset class is accounted for without the assumption."""
        project = self.project
        constructions = project.callers.constructions(cls)
        if not constructions:
            # A base class that is never built is covered through its subclasses.
            return bool(project.classes.subclasses(cls)) and not self._is_registered(cls)
        if (self._has_untraced_dataset and self._builds_by_name()) or self._is_registered(cls):
            return False
        return all(self._is_accounted_for(each.node) for each in constructions)

    def _builds_by_name(self) -> bool:
        """Whether the repository may build objects that no visible call accounts for."""
        project = self.project
        return any(map(project.mentioning, _BY_NAME)) or bool(
            project.spelling("eval", BUILTIN_EVAL)
        )

    def _is_registered(self, cls: Scope) -> bool:
        if cls.decorators - {"dataclass"}:
            return True
        references = self.project.references.of_definition(cls)
        return any(self.project.uses.of(node).gap for node in references)

    @query(True, False)
    def _is_accounted_for(self, dataset: ast.expr) -> bool:
        """Whether it reaches only loaders that are in sight, if any."""
        reach = self.project.uses.of(dataset)
        loaders = {crossing.node for crossing in self.all}
        for use in reach.so_far:
            call = call_taking(use.node)
            if isinstance(operation := parent(use.node), ast.BinOp):
                if not self._is_accounted_for(operation):
                    return False
            elif call and call not in loaders and not call_of(use.node):
                if last_name(call.func) in _REPACKAGING:
                    continue
                if dotted(call.func) not in _READ_IN_PLACE and "Sampler" not in last_name(
                    call.func
                ):
                    return False
        return not reach.gap
