"""The code that workers run."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property, partial

from ..behaviour.reachable import Reachable
from ..flow.gaps import Answer, watched
from ..flow.values import Class, Function
from ..library.boundaries import TO_WORKERS, Kind, Pickler
from ..syntax.nodes import call_of
from ..syntax.scopes import Module
from .part import ProcessPart
from .pickling import Held, Pickled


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
        code = self.run_by(sent)
        others = [each for each in sent if each.shipment.pickler is not Pickler.CLOUDPICKLE]
        if len(others) < len(sent):
            # A script's own globals go along with its functions.
            for home, name in code.globals.keys() - self.run_by(others).globals.keys():
                if not self.project.imports.is_imported(home):
                    del code.globals[home, name]
        return code

    def at_most(self, script: Module) -> Reachable:
        """Past a lost trail, workers may run all but the functions that the script only calls."""
        if not self.reachable.gap:
            return self.reachable.so_far
        if self.memo.spares(script.scope.node):
            return self.reachable.so_far
        modules, imports = self.project.modules.values(), self.project.imports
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
