"""The expressions that make a handle which gets pickled."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from fixit_pickle.analysis.flow.values import Flow, Made, origin
from fixit_pickle.analysis.library import handles
from fixit_pickle.analysis.library.boundaries import Kind
from fixit_pickle.analysis.library.handles import Handle
from fixit_pickle.analysis.processes.pickling import Held, Pickled
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    dotted,
    is_none,
    parent,
    replaces_its_argument,
    statement_of,
)
from fixit_pickle.analysis.syntax.scopes import scope_of

from .lookups import is_archive, names_member
from .uses import HandleUses, uses_of

_STARTS_WITH_PROCESS = frozenset({"Process", "Pool", "ProcessPoolExecutor", "spawn"})


@dataclass(eq=False)
class Site:
    project: Project
    node: ast.expr
    name: str
    handle: Handle
    # For a transaction, cursor or member: the handles that it may have come from.
    sources: list[Site] = field(default_factory=list)
    # Empty if only something derived from it is pickled.
    pickled: list[Pickled] = field(default_factory=list)

    @cached_property
    def uses(self) -> HandleUses:
        return uses_of(self.project, self.node)

    @property
    def receiver(self) -> ast.expr | None:
        """The `x` of `x.method()` or `x[key]`, for a derived handle."""
        return receiver_of(self.node) if self.sources else None

    @property
    def method(self) -> str:
        return self.name.rpartition(".")[2]


class Sites:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._by_node: dict[ast.expr, Site | None] = {}

    def groups(self) -> list[list[Site]]:
        """Each handle with what is derived from it. They are rewritten together or not at all."""
        found: dict[Site, None] = {}
        for pickled in self.project.pickling.all:
            site = self._of(pickled.value) if isinstance(pickled.value, Made) else None
            if site and self._fails(site, pickled):
                site.pickled.append(pickled)
                found[site] = None
        groups: list[list[Site]] = []
        for site in found:
            lineage = _with_sources(site)
            tied = [group for group in groups if not set(group).isdisjoint(lineage)]
            merged = dict.fromkeys([*(each for group in tied for each in group), *lineage])
            groups = [*(group for group in groups if group not in tied), list(merged)]
        return groups

    def _fails(self, site: Site, pickled: Pickled) -> bool:
        if pickled.held is Held.SENT and pickled.shipment.kind in (Kind.PICKLE, Kind.CHECKPOINT):
            # Behind `*args`, the file that is written to looks like the object that is saved.
            return site.handle is not handles.FILE
        if site.handle is handles.CACHE and replaces_its_argument(site.node):
            return False
        if site.handle is handles.PROCESS_HANDLE:
            # The one that is being started pickles well.
            cls, others = (
                scope_of(site.node).owner_class,
                self.project.callers.of_library(site.name),
            )
            has_sibling = cls and sum(scope_of(e.node).owner_class is cls for e in others) > 1
            is_own = pickled.held is not Held.ITEM and pickled.shipment.node is site.node
            return bool(has_sibling) or not is_own
        if site.name.startswith(("queue.", "threading.")) and self._has_counterpart(pickled):
            return False
        if site.handle is not handles.INHERITED_ONLY:
            return True
        if pickled.shipment.kind is not Kind.PROCESS:
            return False
        crossings = self.project.crossings.all
        names = [each.name for each in crossings if each.node is pickled.shipment.node]
        return any(name.rpartition(".")[2] not in _STARTS_WITH_PROCESS for name in names)

    def _has_counterpart(self, pickled: Pickled) -> bool:
        """Whether the other branch of its `if` sets the attribute for processes."""
        store, made = pickled.place, origin(pickled.value)
        if made and isinstance(either := parent(made), ast.IfExp):
            values = self.project.flow.values(either)
            return any(getattr(each, "name", "").startswith("multiprocessing.") for each in values)
        choice = parent(statement_of(store)) if isinstance(store, ast.Attribute) else None
        if not store or not isinstance(choice, ast.If):
            return False
        other = choice.orelse if statement_of(store) in choice.body else choice.body
        return any(
            getattr(value, "name", "").startswith("multiprocessing.")
            for statement in other
            for target in getattr(statement, "targets", ())
            if dotted(target) == dotted(store)
            for value in self.project.flow.bound(target)
        )

    def _of(self, made: Made) -> Site | None:
        root = made.name.partition("().")[0]
        is_known = any(self.project.library.call(name).handle for name in (made.name, root))
        is_known |= bool(self.project.sightings.handle_of(made))
        if not is_known and not _opens_path(self.project, made):
            return None
        if made.node not in self._by_node:
            self._by_node[made.node] = None
            self._by_node[made.node] = self._make(made)
        return self._by_node[made.node]

    def _make(self, made: Made) -> Site | None:
        project = self.project
        if handle := project.library.call(made.name).handle:
            site = Site(project, made.node, made.name, handle)
            return site if handle is not handles.NPZ or is_archive(project, site.node) else None
        if _opens_path(project, made):
            return Site(project, made.node, made.name, handles.PATH_FILE)
        if not project.library.call(made.name.partition("().")[0]).handle:
            seen = project.sightings.handle_of(made)
            return seen and Site(project, made.node, made.name, seen)
        receiver, method = receiver_of(made.node), made.name.rpartition(".")[2]
        if not receiver:
            return None
        values = project.flow.values(receiver) | project.flow.values(
            receiver, made.invocation.frame
        )
        candidates = dict.fromkeys(self._of(v) for v in values if isinstance(v, Made))
        sources = [each for each in candidates if each and method in each.handle.derives]
        if not sources:
            return None
        handle = sources[0].handle.derives[method]
        may_be_dataset = all(source.handle is handles.HDF5_MEMBER for source in sources)
        if may_be_dataset and isinstance(made.node, ast.Subscript):
            if not names_member(project, made.node, [source.node for source in sources]):
                return None
        return Site(project, made.node, made.name, handle, sources)


def receiver_of(node: ast.expr) -> ast.expr | None:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return node.func.value
    return node.value if isinstance(node, ast.Subscript) else None


def is_only(flow: Flow, sites: Iterable[Site]) -> bool:
    """Whether an expression holds nothing but these handles, or None."""
    nodes = {site.node for site in sites}
    return all(origin(value) in nodes or is_none(origin(value)) for value in flow)


def _with_sources(site: Site) -> list[Site]:
    """Sources come first."""
    return [*(each for source in site.sources for each in _with_sources(source)), site]


def _opens_path(project: Project, made: Made) -> bool:
    """`path.open()`, on a pathlib path or on `folder / name`."""
    receiver = receiver_of(made.node)
    if not receiver or not made.name.endswith(".open"):
        return False
    joins = (origin(value) for value in project.flow.values(receiver))
    return made.name.startswith("pathlib.") or any(
        isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div) for node in joins
    )
