"""The loaders, and the place at which each one's count can be overridden."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from fixit_pickle.analysis.calls import direct_argument
from fixit_pickle.analysis.crossings import Crossing
from fixit_pickle.analysis.introspection import is_listed
from fixit_pickle.analysis.library.boundaries import Kind, Slot
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.scopes import method_of_self, module_of
from fixit_pickle.analysis.syntax import (
    ancestors,
    assigned_expression,
    call_taking,
    dotted,
    is_none,
    last_name,
    parent,
)
from fixit_pickle.analysis.uses import Use
from fixit_pickle.analysis.values import Passing, is_unknown

from .counts import Counts, Sources, is_zero
from .entries import entries
from .limits import Limit, limit_of

_REPORTING = frozenset(
    "print pprint debug info warning log log_params add_text dump dumps safe_dump save".split()
)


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
    def limit(self) -> Limit:
        return limit_of(self.project, self.crossing)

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
        for loader in self.loaders:
            if not module_of(loader.crossing.node).source.is_notebook:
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
            obstacle = self._obstacle(count, loader)
            if obstacle is None:
                loader.sites[count] = count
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
                # Any other such literal is one setting among many, which its caller chooses.
                if _replaces_a_flag(count):
                    loader.stuck[count] = obstacle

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
                if any(other.limit is not loader.limit for other in self._taking[use.node]):
                    return use.node
            elif not _is_harmless(use) and not self._is_sent_along(use, loader):
                return use.node
        return None

    def _is_sent_along(self, use: Use, loader: Loader) -> bool:
        """Whether it goes, with the other options, to a process that builds the loader."""
        return use.inside[-1:] == (loader.slot.keyword,) and any(
            each.node is call_taking(use.node) for each in self.project.crossings.all
        )

    def _uses(self, node: ast.expr) -> Iterator[Use | None]:
        """None where the trail is lost."""
        starts = [node, *self._untraced_reads(node)]
        for start in starts:
            reach = self.project.uses.of(start)
            if not reach.is_complete:
                yield None
            for use in reach.uses:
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


def _is_harmless(use: Use) -> bool:
    """Whether it reports the count, or adapts to there being no workers."""
    node, owner = use.node, parent(use.node)
    for outer in ancestors(node):
        if isinstance(outer, ast.Assert):
            return False
        if isinstance(outer, ast.Call) and last_name(outer.func) in _REPORTING:
            return _is_only_formatted(node, outer)
        if isinstance(outer, ast.stmt):
            break
    if use.inside:
        return call_taking(node) is None
    if isinstance(owner, ast.Compare):
        other = owner.comparators[0]
        is_one = isinstance(other, ast.Constant) and other.value == 1
        at_least = is_one and isinstance(owner.ops[0], ast.GtE | ast.Lt)
        return is_zero(other) or is_none(other) or at_least
    if isinstance(owner, ast.Call):
        return dotted(owner.func) == "bool"
    return isinstance(owner, ast.If | ast.IfExp | ast.Expr) or (
        isinstance(owner, ast.UnaryOp) and isinstance(owner.op, ast.Not)
    )


def _is_only_formatted(node: ast.AST, report: ast.Call) -> bool:
    for owner in ancestors(node):
        if owner is report:
            break
        if isinstance(owner, ast.BinOp):
            if not (isinstance(owner.op, ast.Mod | ast.Add) and _has_text(owner.left)):
                return False
        elif isinstance(owner, ast.Call):
            if last_name(owner.func) not in ("format", "str"):
                return False
        elif isinstance(owner, ast.Subscript):
            return False
    return True


def _has_text(node: ast.expr) -> bool:
    return any(isinstance(n, ast.Constant) and isinstance(n.value, str) for n in ast.walk(node))
