"""Does this value get pickled, and by which steps? A walk from each boundary, as pickle's own."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property, partial
from typing import NamedTuple

from ..flow.gaps import Answer, Gap, watched
from ..flow.memo import SPARED
from ..flow.values import (
    External,
    Flow,
    Instance,
    Step,
    StepKind,
    Value,
    origin,
    route,
    without_context,
)
from ..library.boundaries import TO_WORKERS, Kind, Pickler
from ..syntax.nodes import last_name
from ..syntax.scopes import Module, module_of
from .crossings import Shipment
from .holdings import Held as Held
from .holdings import Holding, is_replaced
from .part import ProcessPart

# The objects that one expression makes are told apart in this many calling contexts. Past that,
# one object stands for those of every caller.
_MAX_CONTEXTS = 8
# Without fuel: the steps for each question, by how many of the repository's objects lie around
# the value. Each one further in is less likely to be sent at all, and past these none is opened.
_STEPS_BY_DEPTH = (110, 110, 25, 20, 20)


class Pickled(NamedTuple):
    """One value that gets pickled, and one way in which it does."""

    shipment: Shipment
    holder: Pickled | None
    # The rest are the fields of a `Holding`.
    value: Value
    held: Held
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
        kind = StepKind.LEFT_TO_USERS if self.shipment.is_up_to_users else kind
        return [*steps, Step(self.shipment.node, self.shipment.note, kind=kind)]


# Much quicker than the class's own constructor, which is written in Python.
_pickled = partial(tuple.__new__, Pickled)


class _Opened:
    """What has been looked into for one kind of boundary."""

    def __init__(self) -> None:
        self.values: set[Value] = set()
        self.makers: dict[object, int] = defaultdict(int)


class _Reached(NamedTuple):
    """What the walk came to in an earlier snapshot."""

    makers: set[ast.AST | None]
    modules: Mapping[str, Module]

    def lacks(self, value: Value) -> bool:
        maker = _maker(value)
        if not maker or maker in self.makers:
            return False
        return self.modules.get(module_of(maker).path) is module_of(maker)


def _maker(value: Value) -> ast.AST | None:
    return origin(value) or (value.cls.scope.node if type(value) is Instance else None)


class Pickling(ProcessPart):
    _earlier: _Reached | None = None
    _presumed: Collection[ast.AST] = ()

    def follow(self, earlier: Pickling) -> None:
        """Without fuel, go no further than before an edit: only kept answers would lead there."""
        self._earlier = earlier._earlier
        if "_walk" in vars(earlier) and self.memo.has_run_out:
            makers = {_maker(each.value) for each in earlier._walk[0]}
            self._earlier = _Reached(makers, earlier.project.modules)
        earlier.forget()

    def forget(self) -> None:
        """Free the walk of a snapshot that is past: the garbage collector is off."""
        for name, member in vars(Pickling).items():
            if isinstance(member, cached_property):
                vars(self).pop(name, None)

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
        return self._to_workers

    @cached_property
    def _to_workers(self) -> list[Pickled]:
        return [each for each in self.all if each.shipment.kind in TO_WORKERS]

    def of(self, made: ast.AST) -> list[Pickled]:
        """The ways in which what one node makes gets pickled."""
        return self._by_origin.get(made, [])

    @cached_property
    def _by_origin(self) -> dict[ast.AST | None, list[Pickled]]:
        found = defaultdict(list)
        for each in self.all:
            found[origin(each.value)].append(each)
        return found

    @cached_property
    def sent_to_workers(self) -> Answer[list[Pickled]]:
        """By dill and cloudpickle too."""
        gaps = (gap for shipment, gap in self.gaps if not shipment or shipment.kind in TO_WORKERS)
        sent = [each for each in self._walk[0] if each.shipment.kind in TO_WORKERS]
        return Answer(sent, max(gaps, key=lambda gap: gap.cause, default=None))

    @cached_property
    def _walk(self) -> tuple[list[Pickled], list[tuple[Shipment | None, Gap]]]:
        with self.memo.task("what is sent"):
            shipments = watched(self.project.crossings.shipments)
        gaps: list[tuple[Shipment, Gap]] = []
        self._presumed = {each.node for each in shipments.so_far if each.is_assumed}
        with self.memo.task("what that holds"):
            found = list(self.held_by(shipments.so_far, gaps, self._earlier))
        found += self._left_to_users(found)
        return found, [*gaps, *([(None, shipments.gap)] if shipments.gap else [])]

    def _left_to_users(self, found: list[Pickled]) -> list[Pickled]:
        """Only what the package itself makes and does not send, so that no repair waits on it."""
        published = self.project.published
        if not (shipments := published.shipments()):
            return []
        sent = {_maker(each.value) for each in found}

        def is_wanted(value: Value) -> bool:
            maker = _maker(value)
            return not maker or (maker not in sent and published.is_installed(module_of(maker)))

        with self.memo.task("what a package's objects keep"):
            return list(self.held_by(shipments, is_wanted=is_wanted))

    def parts_of(
        self, flow: Flow, at: ast.AST, is_wanted: Callable[[Value], bool] | None = None
    ) -> list[Pickled]:
        """Some values and all that they hold, as if they were sent. A lost trail is not noted."""
        return list(self.held_by([Shipment(Kind.PROCESS, at, "", flow)], is_wanted=is_wanted))

    def held_by(
        self,
        shipments: list[Shipment],
        gaps: list[tuple[Shipment, Gap]] | None = None,
        earlier: _Reached | None = None,
        is_wanted: Callable[[Value], bool] | None = None,
    ) -> Iterator[Pickled]:
        """Walks only as far as it is read, and adds to `gaps` where a trail is lost."""
        gaps = [] if gaps is None else gaps
        gaps += [(each, each.gap) for each in shipments if each.gap]
        opened: dict[tuple[Kind, Pickler], _Opened] = defaultdict(_Opened)
        for is_assumed in (False, True):
            pending = [
                (Pickled(shipment, None, value, Held.SENT, shipment.node, step), seen, 0)
                for shipment in shipments
                if shipment.is_assumed == is_assumed
                for seen in [opened[shipment.kind, shipment.pickler]]
                for value, step in shipment.flow.items()
                if not is_replaced(value)
            ]
            for pickled, seen, depth in pending:
                shipment, value = pickled.shipment, pickled.value
                if earlier and self.memo.is_thrifty and earlier.lacks(value):
                    gaps.append((shipment, SPARED._replace(node=pickled.place)))
                    continue
                if is_wanted and not is_wanted(value):
                    continue
                yield pickled
                if type(value) is not External and value not in seen.values:
                    depth += type(value) is Instance
                    held = watched(partial(self._held_in, pickled, seen, depth))
                    fields = [(shipment, pickled, *each) for each in held.so_far]
                    pending += [(each, seen, depth) for each in map(_pickled, fields)]
                    gaps += [(shipment, held.gap)] if held.gap else []

    def _held_in(self, pickled: Pickled, seen: _Opened, depth: int) -> list[Holding]:
        is_remote = depth >= len(_STEPS_BY_DEPTH) or (depth > 1 and self._is_covered(pickled.value))
        if is_remote and self.memo.spares(pickled.place):
            return []
        if not (made := self._first(pickled.value, seen)):
            return []
        as_dataset = pickled.shipment.is_dataset and pickled.held is Held.SENT
        steps = _STEPS_BY_DEPTH[min(depth, len(_STEPS_BY_DEPTH) - 1)]
        held = self.memo.without_fuel(steps, partial(self.project.holdings.of, made, as_dataset))
        self.memo.charge(len(held))
        return held

    def _is_covered(self, value: Value) -> bool:
        """Whether any object of its class counts as sent, and this one is given no lambda."""
        if type(value) is not Instance or value.cls.scope.node not in self._presumed:
            return False
        given = value.invocation.arguments if value.invocation else ()
        return not any(isinstance(each.node, ast.Lambda) for each in given)

    def _first(self, value: Value, seen: _Opened) -> Value | None:
        """The value to look into, unless one that stands for it has been."""
        seen.values.add(value)
        maker = origin(value), value.cls.scope if type(value) is Instance else None
        seen.makers[maker] += 1
        if not maker[0] or seen.makers[maker] <= (1 if self.memo.is_thrifty else _MAX_CONTEXTS):
            return value
        general = without_context(value)
        if general != value and general in seen.values:
            return None
        seen.values.add(general)
        return general
