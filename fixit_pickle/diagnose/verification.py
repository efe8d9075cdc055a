"""`verify`: what a run under spawn proves, alone and beside one under fork."""

import functools
import multiprocessing
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from .. import signals
from ..errors import Refusal, counted
from .blame import with_cause
from .comparison import Comparison, NotCompared, compare
from .keeper import FileChange, Keeper, Restore, shown
from .problems import Cause, Problem, problems_of
from .run import Ending, Limits, Run, run
from .store import keeping

_WHY_NOT = {
    NotCompared.NOT_ASKED: "--no-compare was given",
    NotCompared.NO_FORK: "this platform has no fork",
    NotCompared.NO_BATCHES: "no DataLoader with workers, Pool or executor delivered anything",
    NotCompared.FORK_FAILED: "the run under fork did not get as far as these batches",
    NotCompared.NEVER_FORKED: "the program chooses its own start method, so it never forked",
    NotCompared.NOT_REPEATABLE: "two runs under fork with the same seeds differ too",
}


@dataclass(frozen=True)
class Options:
    method: str = "spawn"
    limits: Limits = field(default_factory=Limits)
    # None compares with fork if that is possible; True makes it a condition of passing.
    compare: bool | None = None
    restore: Restore = Restore.EXISTING
    # Is given the start method before each run.
    announce: Callable[[str], None] = lambda _: None


@dataclass(frozen=True)
class Baseline:
    """Runs under fork. The second tells whether the program repeats itself."""

    runs: tuple[Run, ...]
    files: tuple[FileChange, ...]


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNVERIFIED = "unverified"
    TIMED_OUT = "timed-out"


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    message: str
    run: Run
    problems: tuple[Problem, ...] = ()
    # None if the run did not get that far.
    comparison: Comparison | NotCompared | None = None
    files: tuple[FileChange, ...] = ()


def record_baseline(command: Sequence[str], options: Options) -> Baseline | None:
    """What the code does under fork now, for a `verify` after it has changed. None without fork."""
    if _obstacle(options):
        return None
    with signals.as_interrupts(), keeping(options.restore) as keeper:
        runs = [_run(command, "fork", options, keeper, overrun=True)]
        runs += [_run(command, "fork", options, keeper, overrun=True)] if runs[0].compared else runs
        keeper.remove_new()
    return Baseline(tuple(runs), keeper.take_changes())


def verify(command: Sequence[str], options: Options, baseline: Baseline | None = None) -> Verdict:
    """Run the command in the current folder, and up to twice under fork if there is no baseline."""
    obstacle = _obstacle(options)
    with signals.as_interrupts(), keeping(options.restore) as keeper:
        spawned = _run(command, options.method, options, keeper)
        if spawned.of("no-such-method"):
            raise Refusal(f"the command's Python has no start method {options.method}")
        problems = problems_of(spawned)

        @functools.cache
        def under_fork(index: int) -> Run:
            if baseline:
                return baseline.runs[index]
            return _run(command, "fork", options, keeper, overrun=bool(problems))

        verdict = _inconclusive(spawned, problems, options.limits)
        if not verdict:
            is_unclear = any(each.cause is Cause.UNKNOWN for each in problems)
            forked = under_fork(0) if is_unclear and not obstacle else None
            problems = [with_cause(each, spawned, forked) for each in problems]
            result: Comparison | NotCompared | None = None
            if all(each.cause is Cause.OTHER for each in problems):
                result = obstacle or NotCompared.NO_BATCHES
                if not obstacle and (baseline or spawned.of("result", "iterating")):
                    result = compare(spawned, under_fork(0), lambda: under_fork(1))
            if isinstance(result, Comparison) and result.difference:
                problems.append(result.difference)
            outcome, message = (
                (Outcome.FAILED, _failure(spawned, problems, forked))
                if problems
                else _success(spawned, result, options)
            )
            verdict = Verdict(outcome, message, spawned, tuple(problems), result)
    return replace(verdict, files=keeper.take_changes())


def _obstacle(options: Options) -> NotCompared | None:
    methods = multiprocessing.get_all_start_methods()
    for needed in (options.method, "fork") if options.compare else (options.method,):
        if needed not in methods:
            asker = "--compare" if needed == "fork" else "--start-method"
            raise Refusal(f"{asker} needs {needed}, which this platform does not have")
    if options.compare is False:
        return NotCompared.NOT_ASKED
    return None if "fork" in methods else NotCompared.NO_FORK


def _run(
    command: Sequence[str], method: str, options: Options, keeper: Keeper, overrun: bool = False
) -> Run:
    options.announce(method)
    settings = {"method": method, "compare": not _obstacle(options), "overrun": overrun}
    return run(command, settings, options.limits, keeper)


def _inconclusive(done: Run, problems: list[Problem], limits: Limits) -> Verdict | None:
    for event in done.of("cannot-keep"):
        # A database that was made read-only matters only if the program then wrote to it.
        if event.get("is_last") or any("readonly" in str(p.error).lower() for p in problems):
            message = (
                f"Not verified: the program was not allowed to change {shown(event['path'])}, "
                f"which cannot be kept ({event['why']}). Pass `--restore none` to allow it."
            )
            return Verdict(Outcome.UNVERIFIED, message, done, tuple(problems))
    if done.ending is Ending.TIMED_OUT:
        message = f"Timed out after {limits.timeout:g} s under {done.method}.{_hint(done)}"
        return Verdict(Outcome.TIMED_OUT, message, done, tuple(problems))
    if not problems and not done.workers:
        message = f"Not verified: no worker process ran.{_hint(done)}"
        return Verdict(Outcome.UNVERIFIED, message, done)
    return None


def _hint(done: Run) -> str:
    if not done.of("loaded"):
        return (
            " No Python was seen to start: it must be 3.6 or later, run without -E, -I or -S, "
            "and keep the PYTHONPATH that it is given."
        )
    if done.of("no-workers") and not done.of("batch"):
        return " A DataLoader ran with num_workers=0, and so was not tried; give it workers."
    return ""


def _success(
    done: Run, result: Comparison | NotCompared | None, options: Options
) -> tuple[Outcome, str]:
    notes = (" It was stopped early." if done.ending is Ending.STOPPED else "") + _hint(done)
    if isinstance(result, Comparison):
        equal = f"with batches equal to fork's ({result.batches} compared)"
        return Outcome.PASSED, f"Works under {done.method}, {equal}.{notes}"
    why = _WHY_NOT[result or NotCompared.NO_BATCHES]
    message = f"Runs under {done.method}, but was not compared with fork: {why}.{notes}"
    return Outcome.UNVERIFIED if options.compare else Outcome.PASSED, message


def _failure(done: Run, problems: list[Problem], forked: Run | None) -> str:
    causes = {each.cause for each in problems}
    if causes & {Cause.SPAWN, Cause.PICKLING}:
        return f"Fails under {done.method}."
    if Cause.UNKNOWN in causes:
        why = "a run under fork did not settle it" if forked else "it was not run under fork"
        return f"Fails under {done.method}, perhaps for another reason: {why}."
    sign = "under fork too" if forked else "before it starts a worker"
    batches = len(done.of("batch"))
    loaded = f" Its loaders gave {counted(batches, 'batch', 'batches')}." if batches else ""
    return f"Fails {sign}, so {done.method} is not the cause.{loaded}"
