"""The saves and loads that must change together."""

import ast
from dataclasses import dataclass, field

from fixit_pickle.analysis.flow.values import origin
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.reaching import bindings_of
from fixit_pickle.analysis.syntax.scopes import module_of

from . import trust
from .contexts import argument_for
from .loads import Load
from .objects import is_loaded
from .pairing import Pairing
from .saves import Save


@dataclass(eq=False)
class Group:
    # Each save, with the expression that it would convert; None if that is not spelt out.
    saves: dict[Save, ast.expr | None] = field(default_factory=dict)
    loads: dict[Load, None] = field(default_factory=dict)

    @property
    def load_calls(self) -> list[ast.expr]:
        return list(dict.fromkeys(load.node for load in self.loads))


def find_groups(project: Project, pairing: Pairing) -> list[Group]:
    """A whole object starts a group, and so does other content that a load refuses."""
    refused = {
        p.save for p in pairing.pairs if p.is_evident and trust.is_restricted(project, p.load)
    }
    wanted = [s for s in pairing.saves if s.entries or (s.foreign and s in refused)]
    sites = {save: _site(project, save, pairing.saves, wanted) for save in pairing.saves}
    groups: list[Group] = []
    for first in wanted:
        if not any(first in group.saves for group in groups):
            groups.append(_grown_from(first, pairing, wanted, sites))
    return groups


def _grown_from(
    first: Save, pairing: Pairing, wanted: list[Save], sites: dict[Save, ast.expr | None]
) -> Group:
    group, pending = Group(), [first]
    for save in pending:
        group.saves[save] = sites[save]
        group.loads |= dict.fromkeys(pairing.readers(save))
        calls = set(group.load_calls)
        pending += [
            other
            for other in pairing.saves
            if other not in pending
            and _is_editable(other)
            and (
                (sites[other] and sites[other] is sites[save])
                or (other in wanted and any(e.node in calls for e in pairing.readers(other)))
                # It writes back a checkpoint that one of these loads has made whole again.
                or any(
                    is_loaded(v) and "(" not in v.name and origin(v) in calls for v in other.flow
                )
            )
        ]
    return group


def _is_editable(save: Save) -> bool:
    source = module_of(save.node).source
    return not (source.runs_alone or source.read_only)


def _site(project: Project, save: Save, saves: list[Save], wanted: list[Save]) -> ast.expr | None:
    """The argument of `torch.save`; that of its caller, if others give it only plain data."""
    if not (given := save.given):
        return None
    if any(other.node is save.node and other not in wanted for other in saves):
        while isinstance(given[0], ast.Name) and given[1]:
            bindings = bindings_of(given[0])
            if len(bindings) != 1 or not isinstance(binding := bindings[0], ast.arg):
                break
            passed = argument_for(project, binding, given[1])
            if not passed or project.references.reads(binding) != [given[0]]:
                break
            given = passed
    return given[0]
