"""`verify`: what a run proves, and whether fork and spawn give the same batches."""

import multiprocessing
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from ..errors import Refusal
from . import faults
from .problems import Problem, innermost, problems_of
from .run import Ending, Event, Limits, Run, run

# Path, digest, and how it is shown.
Leaf = list[str]


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNVERIFIED = "unverified"
    TIMED_OUT = "timed-out"


@dataclass(frozen=True)
class Comparison:
    batches: int
    is_equal: bool


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    message: str
    run: Run
    problems: tuple[Problem, ...] = ()
    comparison: Comparison | None = None

    @property
    def workers(self) -> int:
        """Those that got as far as running, by the method in question."""
        started = self.run.of("started")
        skipped = {e["child"] for e in started if e["method"] == "fork" != self.run.method}
        return sum(event["pid"] not in skipped for event in self.run.of("ready"))

    @property
    def batches(self) -> int:
        return len(self.run.of("batch"))

    @property
    def results(self) -> int:
        return len(self.run.of("result"))

    @property
    def saves(self) -> int:
        return len(self.run.of("saved"))


def verify(
    command: Sequence[str],
    method: str,
    limits: Limits,
    compare: bool = False,
    announce: Callable[[str], None] = lambda _: None,
) -> Verdict:
    """`announce` is given the start method before each run."""
    for needed in (method, "fork") if compare else (method,):
        if needed not in multiprocessing.get_all_start_methods():
            asker = "--compare" if needed == "fork" else "--start-method"
            raise Refusal(f"{asker} needs {needed}, which this platform does not have")

    def under(start_method: str) -> Verdict:
        announce(start_method)
        return _judge(run(command, start_method, limits, compare), limits)

    verdict = under(method)
    if compare and verdict.outcome is Outcome.PASSED:
        return _compare(verdict, under)
    return verdict


def _judge(done: Run, limits: Limits) -> Verdict:
    if done.of("no-such-method"):
        raise Refusal(f"the command's Python has no start method {done.method}")
    problems = tuple(problems_of(done))
    if done.ending is Ending.TIMED_OUT:
        message = f"Timed out after {limits.timeout:g} s under {done.method}.{_hint(done)}"
        return Verdict(Outcome.TIMED_OUT, message, done, problems)
    if problems:
        return Verdict(Outcome.FAILED, f"Fails under {done.method}.", done, problems)
    if done.status:
        how = f"signal {-done.status}" if done.status < 0 else f"status {done.status}"
        message = f"The command ended with {how} under {done.method}; no pickling failure was seen."
        return Verdict(Outcome.FAILED, message, done)
    stopped = " It was stopped early." if done.ending is Ending.STOPPED else ""
    verdict = Verdict(Outcome.PASSED, f"Works under {done.method}.{stopped}", done)
    if not verdict.workers and not verdict.saves:
        message = f"Nothing was verified: no worker process ran and nothing was saved.{_hint(done)}"
        return Verdict(Outcome.UNVERIFIED, message, done)
    return verdict


def _hint(done: Run) -> str:
    if not done.of("loaded"):
        return (
            " No Python was seen to start: it must be 3.6 or later, run without -E, -I or -S, "
            "and keep the PYTHONPATH that it is given."
        )
    if done.of("no-workers") and not done.of("batch"):
        return " A DataLoader ran with num_workers=0; give it workers."
    return ""


def _compare(spawned: Verdict, under: Callable[[str], Verdict]) -> Verdict:
    method = spawned.run.method

    def undecided(why: str, problems: tuple[Problem, ...] = ()) -> Verdict:
        message = f"Runs under {method}, but nothing was compared: {why}."
        return Verdict(Outcome.UNVERIFIED, message, spawned.run, problems)

    if not _batches(spawned.run):
        return undecided("no DataLoader with workers, Pool or executor delivered anything")
    forked = under("fork")
    if forked.outcome is not Outcome.PASSED:
        return undecided("the second run, under fork, did not pass", forked.problems)
    if not any(event["method"] == "fork" for event in forked.run.of("started")):
        return undecided("the program chooses its own start method, so it never forked")
    pairs = _pairs(forked.run, spawned.run)
    different = [(a, b) for a, b in pairs if _first_difference(a, b)]
    if not pairs:
        return undecided("the two runs have no batch in common")
    if not different and not _ends_sooner(forked.run, spawned.run):
        message = f"Works under {method}, with batches equal to fork's ({len(pairs)} compared)."
        return replace(spawned, message=message, comparison=Comparison(len(pairs), True))
    # Before spawn takes the blame, fork must agree with itself.
    again = under("fork")
    repeated = _pairs(forked.run, again.run)
    if not repeated or any(_first_difference(a, b) for a, b in repeated):
        return undecided("two runs under fork with the same seeds differ too")
    problem = _difference(*different[0], method) if different else _shortfall(forked, spawned)
    message = f"Runs under {method}, but its batches differ from those under fork."
    return Verdict(Outcome.FAILED, message, spawned.run, (problem,), Comparison(len(pairs), False))


def _batches(done: Run) -> dict[tuple[object, ...], Event]:
    return {tuple(event["key"]): event for event in done.of("batch", "result") if "key" in event}


def _pairs(first: Run, second: Run) -> list[tuple[Event, Event]]:
    others = _batches(second)
    return [(event, others[key]) for key, event in _batches(first).items() if key in others]


def _ends_sooner(first: Run, second: Run) -> bool:
    """Whether one run came to its end with fewer batches than the other had."""
    return any(
        a.ending is Ending.EXITED and len(_batches(a)) < len(_batches(b))
        for a, b in ((first, second), (second, first))
    )


def _shortfall(forked: Verdict, spawned: Verdict) -> Problem:
    counts = [len(_batches(each.run)) for each in (forked, spawned)]
    method = spawned.run.method
    message = f"The batches number {counts[0]} under fork and {counts[1]} under {method}."
    return Problem("different-batches", message, fault=faults.STALE_STATE)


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
    return Problem("different-batches", message, innermost(spawned), shown, faults.STALE_STATE)
