"""Whether a run under fork and one under spawn gave the same batches."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from . import faults
from .problems import Cause, Kind, Problem, innermost, problems_of
from .run import Ending, Event, Run

# Path, digest, and how it is shown.
Leaf = list[str]


class NotCompared(StrEnum):
    NOT_ASKED = "not-asked"
    NO_FORK = "no-fork"
    NO_BATCHES = "no-batches"
    FORK_FAILED = "fork-failed"
    NEVER_FORKED = "never-forked"
    NOT_REPEATABLE = "not-repeatable"


@dataclass(frozen=True)
class Comparison:
    batches: int
    # None if they are equal.
    difference: Problem | None


def compare(spawned: Run, forked: Run, fork_again: Callable[[], Run]) -> Comparison | NotCompared:
    pairs = _pairs(forked, spawned)
    if not pairs and not _ends_sooner(forked, spawned):
        return NotCompared.FORK_FAILED if spawned.compared else NotCompared.NO_BATCHES
    if not forked.has_forked:
        return NotCompared.NEVER_FORKED
    different = [(a, b) for a, b in pairs if _first_difference(a, b)]
    if not different and not _ends_sooner(forked, spawned):
        return Comparison(len(pairs), None)
    # Before spawn takes the blame, fork must agree with itself.
    again = fork_again()
    repeated = _pairs(forked, again)
    is_alike = bool(repeated) or not forked.compared
    if not is_alike or _ends_sooner(forked, again) or any(_first_difference(*p) for p in repeated):
        return NotCompared.NOT_REPEATABLE
    if different:
        return Comparison(len(pairs), _difference(*different[0], spawned.method))
    counts = [len(each.compared) for each in (forked, spawned)]
    message = f"The batches number {counts[0]} under fork and {counts[1]} under {spawned.method}."
    problem = Problem(Kind.DIFFERENT_BATCHES, message, fault=faults.STALE_STATE, cause=Cause.SPAWN)
    return Comparison(len(pairs), problem)


def _pairs(first: Run, second: Run) -> list[tuple[Event, Event]]:
    others = second.compared
    return [(event, others[key]) for key, event in first.compared.items() if key in others]


def _ends_sooner(first: Run, second: Run) -> bool:
    """Whether one run came to its proper end with fewer batches than the other had."""
    return any(
        a.ending is Ending.EXITED and not problems_of(a) and len(a.compared) < len(b.compared)
        for a, b in ((first, second), (second, first))
    )


def _first_difference(first: Event, second: Event) -> tuple[Leaf, ...]:
    # Both lists end in the same catch-all, so a difference in length shows within the shorter.
    leaves = zip(first["leaves"], second["leaves"], strict=False)
    return next(((a, b) for a, b in leaves if a[:2] != b[:2]), ())


def _difference(forked: Event, spawned: Event, method: str) -> Problem:
    _, source, index = forked["key"]
    ours, theirs = _first_difference(forked, spawned)
    width = len(method) + 1
    shown = "\n".join(
        f"{f'{name}:':<{width}} batch{leaf[0]} = {leaf[2]}"
        for name, leaf in (("fork", ours), (method, theirs))
    )
    message = f"Batch {index + 1} from {source} differs."
    place, fault = innermost(spawned), faults.STALE_STATE
    return Problem(Kind.DIFFERENT_BATCHES, message, place, shown, fault, cause=Cause.SPAWN)
