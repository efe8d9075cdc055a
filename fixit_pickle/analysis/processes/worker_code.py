"""The code that workers run."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property, partial

from ..flow.gaps import Answer, Gap, watched
from ..flow.imports import helper_in
from ..flow.values import Class, Function
from ..library.boundaries import TO_WORKERS, Kind, Pickler
from ..syntax.nodes import call_of, last_name
from ..syntax.scopes import Module, module_of
from .crossings import Shipment
from .part import ProcessPart
from .pickling import Held, Pickled
from .presumed import is_of_any_class
from .reachable import Reachable


class WorkerCode(ProcessPart):
    @property
    def reachable(self) -> Answer[Reachable]:
        return self.of_kinds(frozenset(TO_WORKERS))

    def of_kinds(self, kinds: frozenset[Kind]) -> Answer[Reachable]:
        """What the workers of loaders run, or those of pools and processes."""
        if kinds not in self._by_kinds:
            with self.memo.task("what workers run"):
                self._by_kinds[kinds] = watched(partial(self._reachable, kinds))
        return self._by_kinds[kinds]

    @cached_property
    def _by_kinds(self) -> dict[frozenset[Kind], Answer[Reachable]]:
        return {}

    def _reachable(self, kinds: frozenset[Kind]) -> Reachable:
        sent = self.project.pickling.sent_to_workers.in_read_code()
        sent = [each for each in sent if each.shipment.kind in kinds]
        if sent and Kind.PROCESS in kinds:
            sent += filter(_goes_through_queue, self.project.pickling.all)
        code = self.run_by(sent)
        others = [each for each in sent if each.shipment.pickler is not Pickler.CLOUDPICKLE]
        if len(others) < len(sent):
            # A script's own globals go along with its functions.
            for home, name in code.globals.keys() - self.run_by(others).globals.keys():
                if not self.project.imports.is_imported(home):
                    del code.globals[home, name]
        return code

    def of_script(self, script: Module) -> Reachable | None:
        """If a trail is lost, but only elsewhere: what the workers of this script run."""
        if self.reachable.gap and script not in self._by_script:
            with self.memo.task("what one script sends"):
                found = watched(partial(self._sent_by, script))
            self._by_script[script] = None if found.gap else found.so_far
        return self._by_script.get(script)

    @cached_property
    def _by_script(self) -> dict[Module, Reachable | None]:
        return {}

    def _sent_by(self, script: Module) -> Reachable | None:
        """For a script that itself makes each loader and process which it starts."""
        project = self.project
        if not project.startup.makes_what_it_starts(script):
            return None
        crossings = project.crossings
        own = (e for e in crossings.active if module_of(e.node) is script and e.kind in TO_WORKERS)
        gaps: list[tuple[Shipment, Gap]] = []
        held = list(project.pickling.held_by([s for e in own for s in crossings.sent_by(e)], gaps))
        is_lost = gaps or not held or any(is_of_any_class(each.value) for each in held)
        return None if is_lost else self.run_by(held)

    def at_most(self, script: Module) -> Reachable:
        """Past a lost trail, workers may run all but the functions that the script only calls."""
        if not self.reachable.gap:
            return self.reachable.so_far
        imports = self.project.imports
        modules = (each for each in self.project.modules.values() if not helper_in(each))
        tops = [s for m in modules if imports.is_loaded_by(m, script) for s in m.scope.children]
        handed_on = {n.id for s in script.index.scopes for n in s.reads if not call_of(n)}
        others = [
            s for s in tops if s.is_function and (s.module is not script or s.name in handed_on)
        ]
        functions = [*self.reachable.so_far.functions, *others]
        objects = [s for s in tops if s.is_class]
        return watched(lambda: Reachable(self.project, functions, objects)).so_far

    def run_by(self, sent: Iterable[Pickled]) -> Reachable:
        code = [
            (each.value.scope, each.held)
            for each in sent
            if isinstance(each.value, Function | Class)
        ]
        functions = dict.fromkeys(scope for scope, held in code if held is not Held.CLASS)
        objects = dict.fromkeys(scope for scope, held in code if held is Held.CLASS)
        return Reachable(self.project, functions, objects)


def _goes_through_queue(pickled: Pickled) -> bool:
    call = pickled.shipment.node
    is_sent = last_name(getattr(call, "func", call)) in ("put", "send")
    return is_sent and pickled.shipment.kind is Kind.PICKLE
