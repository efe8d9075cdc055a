"""What `verify` prints."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import groupby

import typer

from ..errors import counted, printable
from .faults import Fault
from .probe.pools import MAX_RESULTS
from .problems import Culprit, Problem
from .verification import Outcome, Verdict

VERSION = 1
_MAX_ERROR_LINES = 6


def verdict_text(verdict: Verdict) -> str:
    colour = "green" if verdict.outcome is Outcome.PASSED else "red"
    blocks = ["\n".join(_problem_lines(problem)) for problem in verdict.problems]
    message = typer.style(printable(verdict.message), fg=colour, bold=True)
    blocks.append(f"{message}\n{_seen(verdict)}")
    return "\n\n".join(blocks)


def _seen(verdict: Verdict) -> str:
    seen = [counted(verdict.workers, "worker"), counted(verdict.batches, "batch", "batches")]
    if verdict.results:
        at_least = "at least " if verdict.results >= MAX_RESULTS else ""
        seen.append(at_least + counted(verdict.results, "pool result"))
    seen.append(counted(verdict.saves, "save"))
    return f"Saw {', '.join(seen)}."


def _problem_lines(problem: Problem) -> Iterator[str]:
    place = f"{typer.style(printable(str(problem.place)), bold=True)}: " if problem.place else ""
    yield place + printable(problem.message)
    if problem.error and not problem.culprits:
        lines = problem.error.splitlines()
        if len(lines) > _MAX_ERROR_LINES:
            lines[_MAX_ERROR_LINES - 2 : -1] = ["..."]
        yield from (f"  {printable(line)}" for line in lines)
    if problem.fault:
        yield f"  {problem.fault.why}"
        yield from _remedy(problem.fault, "  ")
    for _, alike in groupby(problem.culprits, lambda each: replace(each, path="", more=0)):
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
    comparison = verdict.comparison
    return {
        "version": VERSION,
        "outcome": verdict.outcome,
        "message": verdict.message,
        "start_method": verdict.run.method,
        "ending": verdict.run.ending,
        "exit_status": verdict.run.status,
        "workers": verdict.workers,
        "batches": verdict.batches,
        "pool_results": verdict.results,
        "saves": verdict.saves,
        "comparison": comparison and {"batches": comparison.batches, "equal": comparison.is_equal},
        "problems": [_problem_data(problem) for problem in verdict.problems],
    }


def _problem_data(problem: Problem) -> dict[str, object]:
    return {
        "kind": problem.kind,
        "message": problem.message,
        "place": problem.place and asdict(problem.place),
        "error": problem.error,
        **_fault_data(problem.fault),
        "culprits": [asdict(each) | _fault_data(each.fault) for each in problem.culprits],
    }


def _fault_data(fault: Fault | None) -> dict[str, object]:
    return {
        "fault": fault and fault.name,
        "rule": fault and fault.rule,
        "advice": fault and fault.advice,
    }
