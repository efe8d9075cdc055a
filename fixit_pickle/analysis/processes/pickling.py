"""Does this value get pickled, and by which steps? A walk from each boundary, as pickle's own."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

from ..flow.gaps import Answer, Gap, watched
from ..flow.values import (
    Instance,
    Step,
    StepKind,
    Value,
    origin,
    route,
    without_context,
)
from ..library.boundaries import TO_WORKERS, Kind, Pickler
from ..library.handles import LEFT_BEHIND, OBJECTS_MODULE, SENT_AS_COPY
from ..syntax.nodes import (
    call_taking,
    last_name,
)
from .crossings import Shipment
from .holdings import Held as Held
from .part import ProcessPart

# The objects that one expression makes are told apart in this many calling contexts. Past that,
# one object stands for those of every caller.
_MAX_CONTEXTS = 8


class Pickled(NamedTuple):
    """One value that gets pickled, and one way in which it does."""

    value: Value
    shipment: Shipment
    holder: Pickled | None
    held: Held
    # Where the holder takes it: an attribute store, an argument, a captured name.
    place: ast.AST | None
    step: Step | None

    def lineage(self) -> Iterator[Pickled]:
        """Itself, then what holds it, out to the boundary."""
        current: Pickled | None = self
        while current:
            yield current
            current = current.holder

    def nearest_attribute(self) -> Pickled | None:
        """Itself or the closest container around it that is an attribute of something."""
        for each in self.lineage():
            if each.held is not Held.ITEM:
                return each if each.held is Held.ATTRIBUTE else None
        return None

    def steps(self) -> list[Step]:
        """The evidence: from where the value was made to the boundary."""
        steps = []
        for each in self.lineage():
            steps += route(each.step)
            if each.place and each.holder and each.held in (Held.ARGUMENT, Held.CAPTURE):
                keeper = origin(each.holder.value)
                name = last_name(keeper.func) if isinstance(keeper, ast.Call) else ""
                note = f"kept by `{name}`" if name else "captured here"
                steps.append(Step(keeper if keeper and name else each.place, note))
        kind = StepKind.SAVED if self.shipment.kind is Kind.CHECKPOINT else None
        return [*steps, Step(self.shipment.node, self.shipment.note, kind=kind)]


class Pickling(ProcessPart):
    @property
    def all(self) -> list[Pickled]:
        """Breadth first, so each comes with its shortest chain, once for each kind of boundary.

        A local function's captures are included: once it is hoisted, they are pickled.
        It shows what is pickled, and `gaps` shows where more may be.
        """
        return self._by_pickle

    @cached_property
    def _by_pickle(self) -> list[Pickled]:
        return [each for each in self._walk[0] if each.shipment.pickler is Pickler.PICKLE]

    @property
    def gaps(self) -> list[tuple[Shipment | None, Gap]]:
        """Where a trail was lost, with the boundary that it came from, if it had one."""
        return self._walk[1]

    def to_workers(self) -> list[Pickled]:
        return [each for each in self.all if each.shipment.kind in TO_WORKERS]

    @cached_property
    def sent_to_workers(self) -> Answer[list[Pickled]]:
        """By dill and cloudpickle too."""
        gaps = (gap for shipment, gap in self.gaps if not shipment or shipment.kind in TO_WORKERS)
        sent = [each for each in self._walk[0] if each.shipment.kind in TO_WORKERS]
        return Answer(sent, next(gaps, None))

    @cached_property
    def _walk(self) -> tuple[list[Pickled], list[tuple[Shipment | None, Gap]]]:
        with self.memo.task("what is sent"):
            shipments = watched(self.project.crossings.shipments)
        with self.memo.task("what that holds"):
            found, gaps = self.held_by(shipments.so_far)
        return found, [*gaps, *([(None, shipments.gap)] if shipments.gap else [])]

    def held_by(
        self, shipments: list[Shipment]
    ) -> tuple[list[Pickled], list[tuple[Shipment, Gap]]]:
        found: list[Pickled] = []
        gaps = [(each, each.gap) for each in shipments if each.gap]
        seen: dict[object, set[Value]] = {}
        for is_assumed in (False, True):
            pending = [
                Pickled(value, shipment, None, Held.SENT, shipment.node, step)
                for shipment in shipments
                if shipment.is_assumed == is_assumed
                for value, step in shipment.flow.items()
                if not _is_replaced(origin(value))
            ]
            for pickled in pending:
                children = watched(partial(self._children, pickled, seen))
                pending += children.so_far
                self.memo.charge(len(children.so_far))
                gaps += [(pickled.shipment, children.gap)] if children.gap else []
            found += pending
        return found, gaps

    def _children(self, pickled: Pickled, seen: dict[object, set[Value]]) -> list[Pickled]:
        made = pickled.value
        source = made.cls.scope if isinstance(made, Instance) else None
        shipment = pickled.shipment
        contexts = seen.setdefault((origin(made), source, shipment.kind, shipment.pickler), set())
        limit = 1 if self.memo.is_thrifty else _MAX_CONTEXTS
        if made not in contexts and len(contexts) >= limit and origin(made):
            made = without_context(made)
        if made in contexts:
            return []
        contexts.add(made)
        as_dataset = pickled.shipment.is_dataset and pickled.held is Held.SENT
        return [
            Pickled(value, pickled.shipment, pickled, part.held, part.place, step)
            for part in self.project.holdings.of(made, as_dataset)
            for value, step in part.flow.items()
            if _is_of_interest(origin(value))
        ]


def _is_replaced(made: ast.AST | None) -> bool:
    """Whether the added module sends something else in its place."""
    call = call_taking(made) if isinstance(made, ast.Call) else None
    return bool(call and f"{OBJECTS_MODULE}.{last_name(call.func)}" in (LEFT_BEHIND, SENT_AS_COPY))


def _is_of_interest(made: ast.AST | None) -> bool:
    return not isinstance(made, ast.Constant) and not _is_replaced(made)
