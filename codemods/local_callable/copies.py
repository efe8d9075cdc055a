"""deepcopy shares what a closure reads, but would copy what a plain partial binds."""

import ast

from fixit_pickle.analysis.flow.gaps import Cause, Gap, inherit, watched
from fixit_pickle.analysis.flow.roles import role_of
from fixit_pickle.analysis.flow.values import Function, Instance, Made, origin
from fixit_pickle.analysis.library.boundaries import Kind
from fixit_pickle.analysis.library.objects import DEEP_COPIES
from fixit_pickle.analysis.processes.crossings import Shipment
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import member_of
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self

from .find import is_left_to_users

_WORDS = tuple(name.rpartition(".")[2] for name in DEEP_COPIES)
_CHANGING = ("torch.", "multiprocessing.")


def must_stay_shared(
    project: Project, code: Scope, captures: list[str], pinned: dict[ast.arg, ast.expr]
) -> bool:
    """Whether its holder is deep-copied and a capture changes. One of the two may be unknown."""
    is_published = is_left_to_users(project, code)
    has_copies = any(map(project.mentioning, _WORDS))
    if not (is_published or has_copies or project.tree.unread):
        return False
    reads = [r for r in code.captured_reads() if r.id in captures or method_of_self(r)]
    defaults = [each for each in pinned.values() if isinstance(each, ast.Name)]
    reads, captures = reads + defaults, [*captures, *(each.id for each in defaults)]
    reads += (read for read in code.reads if read.id in {each.arg for each in pinned})
    with project.memo.task("what is copied"):
        changes = watched(lambda: any(_changes(project, r, code, captures) for r in reads))
        if changes.so_far and is_published:
            return True
        if project.memo.has_run_out:
            return changes.so_far and has_copies
        copied = watched(lambda: _is_copied(project, code))
        if changes.so_far:
            return copied.so_far or bool(copied.gap and copied.gap.cause > Cause.OUTSIDE)
        if not copied.so_far:
            return False
        may_change = watched(lambda: any(_may_change(project, read, code) for read in reads))
        return may_change.so_far or bool(may_change.gap or changes.gap)


def _subject(read: ast.Name) -> ast.expr:
    """Of `self`, the attribute that is read."""
    return (member_of(read) if method_of_self(read) else None) or read


def _changes(project: Project, read: ast.Name, code: Scope, captures: list[str]) -> bool:
    """A whole `self`, a bound method, a model, a tensor and what processes share are taken to."""
    subject, method, mutations = _subject(read), method_of_self(read), project.mutations
    if method and read.id in captures:
        return True
    return (
        any(
            value.receiver
            if isinstance(value, Function)
            else role_of(project, value) or getattr(value, "name", "").startswith(_CHANGING)
            for value in project.flow.quick_values(subject).so_far
            if isinstance(value, Function | Instance | Made)
        )
        or any(each.is_certain for each in mutations.at(subject))
        or bool(mutations.later_change(subject, code.node, only_certain=True))
    )


def _may_change(project: Project, read: ast.Name, code: Scope) -> bool:
    subject, mutations = _subject(read), project.mutations
    return any(mutations.at(subject)) or bool(mutations.later_change(subject, code.node))


def _is_copied(project: Project, code: Scope) -> bool:
    project.unread.check_words(_WORDS, code.node)
    copies = [
        Shipment(Kind.PICKLE, call.node, "", flow)
        for name in DEEP_COPIES
        for call in project.callers.of_library(name)
        for _, flow in project.calls.all_arguments(call)
    ]
    gaps: list[tuple[Shipment, Gap]] = []
    is_seen = any(origin(e.value) is code.node for e in project.pickling.held_by(copies, gaps))
    for _, gap in gaps:
        inherit(gap)
    return is_seen
