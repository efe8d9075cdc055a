"""Does this code run in the parent, or only in workers?"""

from __future__ import annotations

import ast

from ..flow.memo import query
from ..library.boundaries import PROCESS, Kind
from ..library.objects import WORKER_METHODS
from ..syntax.scopes import Scope, scope_of
from .part import ProcessPart

_CALLED_PER_SAMPLE = WORKER_METHODS | {"__call__", "forward"}


class WorkerOnly(ProcessPart):
    def only_in_workers(self, node: ast.AST) -> bool:
        """For the code of an object that is sent: whether it runs only after the sending."""
        function = scope_of(node).function
        return function is not None and self._only_in_workers(function)

    @query(True, False)
    def _only_in_workers(self, function: Scope) -> bool:
        cls = function.owner_class
        if cls and function.name in ("__init__", "__len__", "__post_init__"):
            return False
        if function in self._senders():
            return False
        if cls and function.name == "run" and PROCESS in self.project.classes.library_bases(cls):
            return True
        sites = self.project.callers.of(function)
        if not all(site.is_remote or self.only_in_workers(site.node) for site in sites):
            return False
        if sites or (cls and function.name in _CALLED_PER_SAMPLE):
            return True
        return function.is_local and self.only_in_workers(function.node)

    @query(frozenset(), is_table=True)
    def _senders(self) -> frozenset[Scope]:
        """What leads to a loader or a process is a parent, even as one rank of `mp.spawn`."""
        project = self.project
        nodes = [c.node for c in project.crossings.active if c.kind in (Kind.LOADER, Kind.PROCESS)]
        found: set[Scope] = set()
        for node in self.memo.each(nodes):
            function = scope_of(node).function
            if function and function not in found and function.name not in _CALLED_PER_SAMPLE:
                found.add(function)
                nodes += (site.node for site in project.callers.of(function) if not site.is_remote)
        return frozenset(found)
