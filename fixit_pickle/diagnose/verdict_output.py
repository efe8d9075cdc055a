"""What `verify` prints."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path

import typer

from ..errors import counted, printable
from .comparison import Comparison, NotCompared
from .faults import Fault
from .keeper import Fate, FileChange
from .probe.pools import MAX_RESULTS
from .problems import Cause, Culprit, Kind, Problem
from .run import Run
from .verification import Outcome, Verdict

VERSION = 1
_MAX_ERROR_LINES = 6
_MAX_FILES = 10


def verdict_text(verdict: Verdict) -> str:
    colour = "green" if verdict.outcome is Outcome.PASSED else "red"
    blocks = ["\n".join(_problem_lines(problem)) for problem in verdict.problems]
    if verdict.files:
        blocks.append("\n".join(map(printable, _file_lines(verdict.files))))
    message = typer.style(printable(verdict.message), fg=colour, bold=True)
    blocks.append(f"{message}\n{_seen(verdict.run)}")
    return "\n\n".join(blocks)


def _file_lines(files: tuple[FileChange, ...]) -> Iterator[str]:
    yield "Files:"
    for fate in Fate:
        alike = [each for each in files if each.fate is fate]
        # Whatever is not as it was is named.
        limit = len(alike) if fate in (Fate.LEFT, Fate.LOST) else _MAX_FILES
        yield from (f"  {each}" for each in alike[:limit])
        if alike[limit:]:
            yield f"  and {len(alike) - limit} more like it; `--format json` lists them all"
    aside = [each.other_version for each in files if each.fate is not Fate.LEFT]
    for path in list(filter(None, aside))[:1]:
        yield f"  What was replaced or set aside stays for a week in {Path(path).parents[1]}"


def _seen(run: Run) -> str:
    seen = [counted(run.workers, "worker"), counted(len(run.of("batch")), "batch", "batches")]
    if results := len(run.of("result")):
        at_least = "at least " if results >= MAX_RESULTS else ""
        seen.append(at_least + counted(results, "pool result"))
    seen.append(counted(len(run.of("saved")), "save"))
    return f"Saw {', '.join(seen)}."


def _problem_lines(problem: Problem) -> Iterator[str]:
    place = f"{typer.style(printable(str(problem.place)), bold=True)}: " if problem.place else ""
    yield place + printable(problem.message)
    if problem.error and not problem.culprits:
        lines = problem.error.splitlines()
        if len(lines) > _MAX_ERROR_LINES:
            lines[_MAX_ERROR_LINES - 2 : -1] = ["..."]
        yield from (f"  {printable(line)}" for line in lines)
    if problem.cause is Cause.OTHER:
        yield "  This has nothing to do with the start method."
    elif problem.cause is Cause.SPAWN and problem.kind in (Kind.CRASH, Kind.WORKER_ERROR):
        yield "  This does not happen under fork."
    if problem.fault:
        yield f"  {problem.fault.why}"
        yield from _remedy(problem.fault, "  ")
    for _, alike in groupby(
        problem.culprits, lambda each: replace(each, path="", more=0, links=())
    ):
        yield ""
        yield from _culprit_lines(list(alike))


def _culprit_lines(alike: list[Culprit]) -> Iterator[str]:
    culprit = alike[0]
    name = f" {culprit.name}" if culprit.name and culprit.name != culprit.type else ""
    for each in alike:
        more = f", and {each.more} more like it" if each.more else ""
        path = typer.style(printable(each.path), fg="cyan", bold=True)
        yield f"  {path}: {printable(culprit.type + name)}{more}"
    facts = [
        f"defined at {culprit.defined}" if culprit.defined else "",
        f"assigned at {culprit.assigned}" if culprit.assigned else "",
        f"its holder is defined at {culprit.holder}"
        if culprit.holder and not culprit.assigned
        else "",
        f"sent as {culprit.sent_as}" if not culprit.path.startswith(culprit.sent_as) else "",
    ]
    if any(facts):
        yield printable(f"    {'; '.join(filter(None, facts))}")
    yield printable(f"    {culprit.error}")
    yield from _remedy(culprit.fault, "    ")


def _remedy(fault: Fault, indent: str) -> Iterator[str]:
    if fault.rule:
        rule = f"{fault.rule} (`fixit-pickle apply --select {fault.rule}`)"
        yield f"{indent}{typer.style('rule:', fg='green')} {rule}"
    yield f"{indent}{typer.style('advice:', fg='yellow')} {fault.advice}"


def verdict_data(verdict: Verdict) -> dict[str, object]:
    result = verdict.comparison
    return {
        "version": VERSION,
        "outcome": verdict.outcome,
        "message": verdict.message,
        "start_method": verdict.run.method,
        "ending": verdict.run.ending,
        "exit_status": verdict.run.status,
        "workers": verdict.run.workers,
        "batches": len(verdict.run.of("batch")),
        "pool_results": len(verdict.run.of("result")),
        "saves": len(verdict.run.of("saved")),
        "comparison": {"batches": result.batches, "equal": not result.difference}
        if isinstance(result, Comparison)
        else None,
        "not_compared": result if isinstance(result, NotCompared) else None,
        "files": [asdict(each) for each in verdict.files],
        "problems": [_problem_data(problem) for problem in verdict.problems],
    }


def _problem_data(problem: Problem) -> dict[str, object]:
    return {
        **asdict(problem),
        **_fault_data(problem.fault),
        "culprits": [asdict(each) | _fault_data(each.fault) for each in problem.culprits],
    }


def _fault_data(fault: Fault | None) -> dict[str, object]:
    return {
        "fault": fault and fault.name,
        "rule": fault and fault.rule,
        "advice": fault and fault.advice,
    }
