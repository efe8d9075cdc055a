"""`repair`: run a command, fix what the run shows, and go on until it runs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..engine.plan import Plan
from ..engine.selection import plan_path
from ..errors import counted
from ..vcs.apply import Applied, apply_plan, require_ready
from ..vcs.undo import undo_last
from .evidence import focuses
from .keeper import Fate, FileChange
from .problems import Cause, Problem
from .verification import Options, Outcome, Verdict, record_baseline, verify

MAX_ROUNDS = 12
_MAX_ERROR = 200


@dataclass(frozen=True)
class Repair:
    # Every round's commits. What is `left` stands in the way of the last run.
    plan: Plan
    applied: Applied | None
    verdict: Verdict
    is_cut_short: bool

    @property
    def has_succeeded(self) -> bool:
        """A command that only saves a model starts no worker, and is repaired all the same."""
        verdict = self.verdict
        if verdict.outcome is Outcome.UNVERIFIED and not verdict.run.workers:
            return bool(self.applied) and not verdict.problems and not verdict.run.of("cannot-keep")
        return verdict.outcome is Outcome.PASSED


def repair(
    command: Sequence[str],
    options: Options,
    branch: str | None = None,
    trust_checkpoints: bool = False,
    tell: Callable[[str], None] = lambda _: None,
) -> Repair:
    """In the current folder. The commits so far are always one `apply`, for one `undo`."""
    here = Path()
    require_ready(here.resolve(), branch)
    baseline = record_baseline(command, options)
    files: dict[str, FileChange] = {each.path: each for each in baseline.files} if baseline else {}
    whole, applied = Plan(here.resolve(), (), (), ()), None
    for number in range(1, MAX_ROUNDS + 2):
        verdict = verify(command, options, baseline)
        files = _most_pressing(files, verdict.files)
        # A load that refuses a whole model fails under fork too, and has a rule all the same.
        problems = [p for p in verdict.problems if p.cause is not Cause.OTHER or _is_ours(p)]
        whole = replace(whole, left=())
        if not problems or number > MAX_ROUNDS:
            break
        plan = _plan_for(problems, command, trust_checkpoints)
        failures = tuple(dict.fromkeys(each for p in problems for each in _failures(p)))[:4]
        commits = tuple(replace(each, failures=failures) for each in plan.commits)
        whole = replace(plan, commits=whole.commits + commits)
        if not commits:
            break
        if applied:
            undo_last(here)
        applied = apply_plan(whole, branch)
        tell(f"Round {number}, {counted(len(commits), 'commit')}: {commits[0].subject}")
    verdict = replace(verdict, files=tuple(files.values()))
    return Repair(whole, applied, verdict, bool(problems) and number > MAX_ROUNDS)


def _is_ours(problem: Problem) -> bool:
    is_unparsed = "SyntaxError" in (problem.error or "")
    return is_unparsed or bool(problem.fault and problem.fault.rule)


def _most_pressing(
    earlier: dict[str, FileChange], later: Sequence[FileChange]
) -> dict[str, FileChange]:
    """A later run must not hide that a file is not as it was."""
    pressing = {path: each for path, each in earlier.items() if each.fate in (Fate.LEFT, Fate.LOST)}
    return earlier | {each.path: each for each in later} | pressing


def _plan_for(problems: list[Problem], command: Sequence[str], trust_checkpoints: bool) -> Plan:
    """The narrowest that has a commit. A culprit that was declined ends the search."""
    for focus in focuses(problems, command):
        plan = plan_path(Path(), trust_checkpoints=trust_checkpoints, focus=focus)
        if plan.commits or plan.left:
            break
    return plan


def _failures(problem: Problem) -> Iterator[str]:
    place = f"{problem.place}: " if problem.place and not Path(problem.place.path).anchor else ""
    causes = [f"{each.path}: {each.error}" for each in problem.culprits]
    for cause in causes or (problem.error or "").strip().splitlines()[:1] or [""]:
        yield f"{place}{problem.message} {cause[:_MAX_ERROR]}".rstrip()
