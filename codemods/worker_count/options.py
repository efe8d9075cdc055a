"""The options that a DataLoader refuses when it has no workers, and how they give way."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from fixit_pickle.analysis.flow.values import constants
from fixit_pickle.analysis.library.boundaries import WORKER_ONLY_OPTIONS, Slot
from fixit_pickle.analysis.syntax.nodes import dotted, parent
from fixit_pickle.analysis.syntax.scopes import scope_of

from .counts import Counts, Sources, conditions
from .entries import entries
from .find import Loader
from .limits import Limit

_TIMEOUT_POSITION = 9


class Option(NamedTuple):
    name: str
    value: ast.expr
    # The loader's count as it is spelt beside the option, if it is.
    beside: ast.expr | None


def options_of(loader: Loader, counts: Counts) -> Iterator[Option]:
    """Those that are set, and do not yet depend on the count that is being overridden."""
    if loader.limit is Limit.AT_LEAST_ONE:
        return
    project = loader.project
    followed: Sources = {
        source: None
        for site, count in loader.sites.items()
        if site is count
        for source in counts.sources_of(site)
    }
    spelt = {dotted(entry) for entry in loader.entries if entry not in loader.sites} - {None}
    for name in WORKER_ONLY_OPTIONS:
        is_positional = name == "timeout" and loader.slot.position == 5
        slot = Slot(_TIMEOUT_POSITION if is_positional else None, name)
        for value in entries(project, loader.crossing.invocation, slot):
            flow = project.flow.values(value)
            if sum(not constant for constant in constants(flow)) == len(flow):
                continue
            parts = [value, *filter(None, counts.sources(flow))]
            parts += [test for part in parts for test in conditions(part)]
            is_adaptive = any(
                counts.depends_on(part, followed) or spelt & set(map(dotted, ast.walk(part)))
                for part in parts
            )
            if not is_adaptive:
                yield Option(name, value, _count_beside(value, loader))


def _count_beside(value: ast.expr, loader: Loader) -> ast.expr | None:
    together = [entry for entry in loader.entries if _holder(entry) is _holder(value)]
    if together:
        return together[0]
    if len(loader.entries) == 1:
        (entry,) = loader.entries
        if isinstance(entry, ast.Name) and entry not in loader.sites:
            owner = scope_of(value).owner_of(entry.id)
            bindings = owner.bindings[entry.id] if owner else []
            if owner is scope_of(entry).owner_of(entry.id) and len(bindings) == 1:
                return entry if getattr(bindings[0], "lineno", 0) < value.lineno else None
    return None


def _holder(node: ast.expr) -> ast.AST:
    owner = parent(node)
    return parent(owner) if isinstance(owner, ast.keyword) else owner
