"""Telling what spawn broke from what is broken anyway."""

import re
from dataclasses import replace

from . import faults
from .problems import WORKER_RAISED, Cause, Kind, Problem, problems_of
from .run import Ending, Run


def with_cause(problem: Problem, spawned: Run, forked: Run | None) -> Problem:
    """An error that says nothing of its cause is looked for under fork."""
    if problem.cause is not Cause.UNKNOWN:
        return problem
    order = [event["event"] for event in spawned.of("started", "uncaught", "exited")]
    is_before_workers = problem.kind is Kind.CRASH and order[:1] != ["started"]
    if forked and (is_before_workers or forked.has_forked):
        there = problems_of(forked)
        if _identity(problem) in map(_identity, there):
            if problem.kind is Kind.MISSING_GLOBAL:
                problem = replace(
                    problem, kind=Kind.WORKER_ERROR, message=WORKER_RAISED, fault=None
                )
            return replace(problem, cause=Cause.OTHER)
        if not there and forked.ending is not Ending.TIMED_OUT:
            stale = faults.STALE_STATE if problem.kind is Kind.WORKER_ERROR else None
            return replace(problem, cause=Cause.SPAWN, fault=problem.fault or stale)
    if problem.kind is Kind.MISSING_GLOBAL or problem.fault is faults.START_METHOD:
        return replace(problem, cause=Cause.SPAWN)
    return replace(problem, cause=Cause.OTHER) if is_before_workers and not forked else problem


def _identity(problem: Problem) -> tuple[object, ...]:
    """Without addresses and process ids, or the line, which an edit since the baseline moves."""
    text = (problem.error or problem.message).replace("__mp_main__", "__main__")
    return problem.place and problem.place.path, re.sub(r"0x\w+|\d+", "", text)
