"""The saves and loads that must change together."""

import ast
from dataclasses import dataclass, field

from fixit_pickle.analysis.library.checkpoints import Role
from fixit_pickle.analysis.project import Project

from .loads import Load, Usage, nodes_at, usage_of
from .pairing import Pair, Pairing
from .saves import Entry, Keys


@dataclass(eq=False)
class Read:
    """An expression that takes a whole object out of a checkpoint."""

    node: ast.expr
    keys: Keys
    usage: Usage
    loads: list[Load] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    # Whether it can only get what this very run has saved.
    is_read_back: bool = True

    @property
    def role(self) -> Role:
        return self.entries[0].role


@dataclass(eq=False)
class Group:
    entries: list[Entry]
    pairs: list[Pair]
    reads: list[Read]


def find_groups(project: Project, pairing: Pairing) -> list[Group]:
    entries = [entry for save in pairing.saves for entry in save.entries]
    reads: dict[ast.expr, Read] = {}
    for save, load, _, is_read_back in pairing.pairs if entries else ():
        for entry in save.entries:
            for node in nodes_at(project, load, entry.keys):
                read = reads.setdefault(node, Read(node, entry.keys, usage_of(project, [node])))
                read.is_read_back &= is_read_back
                read.loads += [] if load in read.loads else [load]
                read.entries += [] if entry in read.entries else [entry]
    ties: dict[object, list[Entry]] = {read: read.entries for read in reads.values()}
    for entry in entries:
        # Objects in one file may share parameters. An average holds copies, and goes by itself.
        for key in (entry.node, (entry.save, entry.role is Role.EMA)):
            ties.setdefault(key, []).append(entry)
    sets: list[set[Entry]] = []
    for tied in map(set, ties.values()):
        touching = [each for each in sets if each & tied]
        sets = [*(each for each in sets if each not in touching), tied.union(*touching)]
    return [
        Group(
            [entry for entry in entries if entry in members],
            [pair for pair in pairing.pairs if not members.isdisjoint(pair.save.entries)],
            [read for read in reads.values() if read.entries[0] in members],
        )
        for members in sets
    ]
