"""The places where objects leave the process: loaders, pools, pickles and checkpoints."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

from ..flow.calls import direct_argument
from ..flow.containers import is_mapping
from ..flow.gaps import Gap, watched
from ..flow.memo import query
from ..flow.values import (
    Class,
    External,
    Flow,
    Invocation,
    Made,
    Passing,
    constants,
    files_shown,
    invocation_of,
    is_unknown,
    may_be_true,
)
from ..library.boundaries import Boundary, Condition, Kind, Pickler, Slot
from ..library.calls import UNKNOWN_CALL
from ..library.framework_calls import KERAS_SEQUENCE, SPELLINGS, Spelling
from ..syntax.nodes import last_name
from .part import ProcessPart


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
    pickler: Pickler = Pickler.PICKLE
    # Nothing in the repository pickles it, but those who install it may.
    is_up_to_users: bool = False


_STEPS_FOR_WHAT_IS_SENT = 500
NOTES = {
    Kind.LOADER: "sent to workers here",
    Kind.PROCESS: "sent to another process here",
    Kind.PICKLE: "pickled here",
    Kind.CHECKPOINT: "saved here",
}


class Crossings(ProcessPart):
    @property
    @query([], is_table=True)
    def all(self) -> list[Crossing]:
        known = [
            Crossing(name, call.boundary, invocation)
            for name, call in self.memo.each(self.project.library.calls.items())
            if call.boundary
            for invocation in self.project.callers.of_library(name)
        ]
        return [*known, *self._by_spelling()]

    def _by_spelling(self) -> Iterator[Crossing]:
        words = dict.fromkeys(each.keyword for each in SPELLINGS)
        for module in {m: None for word in words for m in self.project.mentioning(word)}:
            calls = (c for scope in module.index.scopes for c in scope.calls if c.keywords)
            spellings = [each for each in SPELLINGS if module.mentions(each.keyword)]
            for call in self.memo.each(calls):
                given, word = {each.arg for each in call.keywords}, last_name(call.func)
                for each in spellings:
                    is_given = each.keyword in given or (None in given and each.boundary.starts)
                    if is_given and re.fullmatch(each.pattern, word):
                        if name := self._library_behind(call, each):
                            yield Crossing(name, each.boundary, invocation_of(call))
                            break

    def _library_behind(self, call: ast.Call, spelling: Spelling) -> str | None:
        """The name of what is called, unless that is the repository's own or in the table."""
        project = self.project
        for value in project.flow.quick_values(call.func).so_far:
            if spelling.boundary.sends_result:
                bases = project.classes.library_bases(value.scope) if type(value) is Class else ()
                if base := next(filter(partial(re.fullmatch, KERAS_SEQUENCE), bases), None):
                    return base
            elif isinstance(value, External):
                is_unlisted = project.library.call(value.name) is UNKNOWN_CALL
                if spelling.on_any_object or (is_unlisted and not is_unknown(value)):
                    return value.name
        return None

    @property
    @query([], is_table=True)
    def active(self) -> list[Crossing]:
        """Without those that stay in one process, such as a loader that has no workers."""
        found = [each for each in self.all if self._is_active(each)]
        names = {each.name for each in found}
        return [e for e in found if not e.boundary.only_with or names & {*e.boundary.only_with}]

    @cached_property
    def queued(self) -> set[ast.expr]:
        """The calls of a pool's methods. What they are given is copied under fork too."""
        return {each.node for each in self.active if "()." in each.name}

    @property
    def loaders(self) -> list[Crossing]:
        return [each for each in self.active if each.kind is Kind.LOADER]

    @query(True, is_table=True)
    def _is_active(self, crossing: Crossing) -> bool:
        """A count of 0 is the usual workaround, and counts. So does one that is out of sight."""
        slot, conditions = crossing.boundary.workers, crossing.boundary.only_if
        if slot:
            call = crossing.invocation
            return bool(direct_argument(call, slot) or self._given(call, slot)) or any(
                each.passing is Passing.DOUBLE_STAR and not self._is_dict_in_sight(each.node)
                for each in call.arguments
            )
        return not conditions or any(self._holds(each, crossing.invocation) for each in conditions)

    def _is_dict_in_sight(self, node: ast.expr) -> bool:
        return any(map(is_mapping, self.project.flow.quick_values(node).so_far))

    def _given(self, call: Invocation, slot: Slot) -> Flow:
        return watched(lambda: self.project.calls.argument(call, slot)).so_far.flow

    def _holds(self, condition: Condition, call: Invocation) -> bool:
        given = self._given(call, condition.slot)
        if condition.is_rare and not direct_argument(call, condition.slot):
            return any(constants(given))
        if condition.among:
            words = [*map(str, constants(given)), *(getattr(each, "name", "") for each in given)]
            return any(wanted in word for wanted in condition.among for word in words)
        if not condition.option:
            return may_be_true(given)
        if self.project.references.attribute_stores(condition.option):
            return True
        return any(
            not isinstance(each, Made)
            or not each.name.endswith(("Arguments", "Config"))
            or may_be_true(self._given(each.invocation, Slot(None, condition.option)))
            for each in given
        )

    def shipments(self) -> list[Shipment]:
        """Those that were traced come first, and so supply the evidence."""
        project, traced = self.project, []
        for crossing in self.active:
            sent = watched(partial(self.sent_by, crossing))
            traced += [shipment._replace(gap=sent.gap) for shipment in sent.so_far]
        others = (project.inheritance, project.presumed, project.namesakes, project.sightings)
        return [*traced, *(e for part in others for e in part.shipments())]

    @query([], is_table=True)
    def sent_by(self, crossing: Crossing) -> list[Shipment]:
        calls, attributes = self.project.calls, self.project.attributes
        kind, boundary = crossing.kind, crossing.boundary
        if boundary.sends_result:
            flows = [self.project.flow.values(crossing.node)]
        elif boundary.sends_all:
            flows = [flow for _, flow in calls.all_arguments(crossing.invocation)]
        else:
            slots = self.memo.each(boundary.sends)
            given = (calls.argument(crossing.invocation, slot).flow for slot in slots)
            flows = self.memo.without_fuel(_STEPS_FOR_WHAT_IS_SENT, lambda: list(given))
        method = getattr(crossing.node, "func", None)
        if boundary.sends_receiver and "()." in crossing.name and type(method) is ast.Attribute:
            flows = [*flows, self.project.flow.values(method.value)]
        if kind is Kind.LOADER:
            stores = attributes.all_stores(Made(crossing.name, crossing.invocation))
            keywords = [slot.keyword for slot in boundary.sends]
            flows += (attributes.stored(store) for store in stores if store.name in keywords)
        each = Shipment(kind, crossing.node, NOTES[kind], {}, pickler=self._pickler(crossing))
        self.memo.rest_only_on(lambda: files_shown(crossing, *(tuple(f.items()) for f in flows)))
        return [
            each._replace(flow=flow, is_dataset=kind is Kind.LOADER and index == 0)
            for index, flow in enumerate(flows)
        ]

    def _pickler(self, crossing: Crossing) -> Pickler:
        slot = crossing.boundary.pickle_module
        given = self._given(crossing.invocation, slot) if slot else {}
        names = {getattr(value, "name", "") for value in given}
        return next((each for each in Pickler if names == {each.value}), crossing.boundary.pickler)
