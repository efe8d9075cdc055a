"""The loaders, and the place at which each one's count can be overridden."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

from fixit_pickle.analysis.behaviour.introspection import is_listed
from fixit_pickle.analysis.flow.calls import direct_argument
from fixit_pickle.analysis.flow.gaps import Cause, watched
from fixit_pickle.analysis.flow.uses import Use
from fixit_pickle.analysis.flow.values import Passing, is_unknown, origin
from fixit_pickle.analysis.library.boundaries import Kind, Slot
from fixit_pickle.analysis.processes.crossings import Crossing
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    assigned_expression,
    call_taking,
    dotted,
    last_name,
    parent,
)
from fixit_pickle.analysis.syntax.scopes import method_of_self, module_of, scope_of
from fixit_pickle.engine.decision import Declined, decide

from .counts import Counts, Sources, is_zero
from .entries import entries
from .harmless import is_harmless
from .limits import Limit, LimitFinder


@dataclass(eq=False)
class Loader:
    project: Project
    crossing: Crossing
    slot: Slot
    sources: Sources
    # The expressions to override, each with the hard-coded count that it holds.
    sites: dict[ast.expr, ast.expr] = field(default_factory=dict)
    # Hard-coded counts for which there is no such expression, each with its other use.
    stuck: dict[ast.expr, ast.AST] = field(default_factory=dict)

    @cached_property
    def limit(self) -> Limit | Declined:
        return decide(partial(LimitFinder(self.project).of, self.crossing, self.is_zero))

    @property
    def is_zero(self) -> bool:
        return all(map(is_zero, self.sources))

    @property
    def is_at_most_one(self) -> bool:
        return all(getattr(source, "value", None) in (0, 1) for source in self.sources)

    @cached_property
    def entries(self) -> list[ast.expr]:
        return entries(self.project, self.crossing.invocation, self.slot)


class Placement:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.counts = Counts(project)
        self.loaders: list[Loader] = []
        # The argument through which a loader takes its count: the count, `*args` or `**kwargs`.
        self._taking: dict[ast.expr, list[Loader]] = {}
        for crossing in project.crossings.all:
            if crossing.kind is Kind.LOADER and (slot := crossing.boundary.workers):
                self._add(crossing, slot)
        # A loader that is sent to another's workers can't start any of its own.
        sent = (each for each in project.pickling.all if each.shipment.kind is Kind.LOADER)
        inner = {origin(each.value) for each in sent if each.holder}
        for loader in self.loaders:
            node = loader.crossing.node
            if not module_of(node).source.is_notebook and not (node in inner and loader.is_zero):
                self._place(loader)

    def _add(self, crossing: Crossing, slot: Slot) -> None:
        flow = self.project.calls.argument(crossing.invocation, slot).flow
        loader = Loader(self.project, crossing, slot, self.counts.sources(flow))
        self.loaders.append(loader)
        direct = direct_argument(crossing.invocation, slot)
        packs = [a for a in crossing.invocation.arguments if a.passing is not Passing.PLAIN]
        for argument in [direct] if direct else packs:
            self._taking.setdefault(argument.node, []).append(loader)

    def _place(self, loader: Loader) -> None:
        for count in filter(None, self.counts.hard_coded(loader.sources)):
            # Such a count is never too high, and is likely there for this very reason.
            if loader.is_at_most_one and isinstance(loader.limit, Declined):
                if not loader.limit.is_unsure:
                    return
            obstacle = self._obstacle(count, loader)
            if obstacle is None:
                loader.sites[count] = count
                continue
            if use := self._use_in_dataset(count):
                loader.stuck[count] = use
                continue
            held = self.counts.sources_of(count)
            for candidates in (loader.entries, self._reads(count)):
                later = [
                    node
                    for node in candidates
                    if self.counts.is_fixed(node)
                    and not held.keys().isdisjoint(self.counts.sources_of(node))
                    and self._feeds(node, loader)
                    and self._obstacle(node, loader) is None
                ]
                if later:
                    loader.sites |= dict.fromkeys(later, count)
                    break
            else:
                # Beside a flag, any other literal is a setting that its caller has chosen.
                if _replaces_a_flag(count) or self.counts.are_fixed(loader.sources):
                    loader.stuck[count] = obstacle

    def _use_in_dataset(self, count: ast.expr) -> ast.AST | None:
        """A dataset that works with the number may share out its samples by it.

        So may one beyond the place where the trail is lost.
        """
        for use in self._uses(count):
            if use and not use.inside and use.node not in self._taking and not is_harmless(use):
                if scope_of(use.node).owner_class in self.project.classes.datasets:
                    return use.node
        gap = self.project.uses.of(count).gap
        return (gap.node or count) if gap and gap.cause is not Cause.OUTSIDE else None

    def _reads(self, count: ast.expr) -> list[ast.expr]:
        owner, references = parent(count), self.project.references
        targets = owner.targets if isinstance(owner, ast.Assign) else []
        targets = [owner.target] if isinstance(owner, ast.AnnAssign) else targets
        found: list[ast.expr] = []
        for target in targets:
            if isinstance(target, ast.Name):
                found += references.reads(target)
            elif isinstance(target, ast.Attribute):
                found += references.reads_of_store(target)
        return found

    def _feeds(self, node: ast.expr, loader: Loader) -> bool:
        uses = (use for use in self._uses(node) if use)
        return node in loader.entries or any(loader in self._taking.get(u.node, ()) for u in uses)

    def _obstacle(self, node: ast.expr, loader: Loader) -> ast.AST | None:
        """What else an override of this expression would change."""
        found = watched(partial(self._other_use, node, loader))
        return found.so_far or (found.gap and (found.gap.node or node))

    def _other_use(self, node: ast.expr, loader: Loader) -> ast.AST | None:
        if node in self._taking:
            return None
        if is_listed(self.project, module_of(node)) and "os" not in module_of(node).scope.bindings:
            # A new import would show up among its settings.
            return node
        for use in self._uses(node):
            if use is None:
                if node not in loader.entries:
                    return node
            elif use.node in self._taking:
                if any(other.limit != loader.limit for other in self._taking[use.node]):
                    return use.node
            elif not is_harmless(use) and not self._stays_an_option(use, loader):
                return use.node
        return None

    def _stays_an_option(self, use: Use, loader: Loader) -> bool:
        """Whether it only joins the other options, or goes with them to another process."""
        call = call_taking(use.node)
        if call and last_name(call.func) == "setdefault":
            return use.node in loader.entries
        return use.inside[-1:] == (loader.slot.keyword,) and any(
            each.node is call for each in self.project.crossings.all
        )

    def _uses(self, node: ast.expr) -> Iterator[Use | None]:
        """None where the trail is lost."""
        starts = [node, *self._untraced_reads(node)]
        for start in starts:
            reach = self.project.uses.of(start)
            if reach.gap:
                yield None
            for use in reach.so_far:
                owner = parent(use.node)
                if isinstance(owner, ast.Call) and self.counts.converted(owner):
                    starts += [] if owner in starts else [owner]
                else:
                    yield use

    def _untraced_reads(self, node: ast.expr) -> list[ast.expr]:
        """For `args.workers = 4`: each `x.workers` whose `x` is unknown, so may be `args`."""
        owner = parent(node)
        targets = owner.targets if isinstance(owner, ast.Assign) else []
        return [
            read
            for target in targets
            if isinstance(target, ast.Attribute) and assigned_expression(target) is node
            for read in self.project.references.attribute_loads(target.attr)
            if dotted(read) and any(map(is_unknown, self.project.flow.values(read.value)))
        ]


def _replaces_a_flag(count: ast.expr) -> bool:
    owner = parent(count)
    targets = owner.targets if isinstance(owner, ast.Assign) else []
    return any(
        isinstance(target, ast.Attribute)
        and isinstance(target.value, ast.Name)
        and not method_of_self(target.value)
        for target in targets
    )
