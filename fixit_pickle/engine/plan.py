"""The one plan behind `check`, `diff`, `apply` and `bulk`. It never writes."""

import contextlib
import gc
import posixpath
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ..analysis.processes.sightings import Evidence
from ..analysis.project import Project
from ..analysis.syntax.scopes import Module, module_of
from ..progress import announce
from ..source.file import Skipped
from ..source.settings import Settings
from ..source.tree import read_tree
from .commit import Change, Commit, subject_for
from .diagnostic import Diagnostic
from .focus import Focus
from .registry import selected_rules
from .report import Report
from .rounds import Frozen, Round, run_round
from .rule import Rule, Severity

# A fix can uncover another, as a lambda inside a lambda does, but not without end.
_MAX_ROUNDS = 12
_MAX_PASSES = 6
_UNFINISHED = "Fixes kept uncovering others, and this run stopped. Run it again to go on."
_ENDLESS = "the fixes in this file did not cure their findings, which is a fault in the rule"
_RECURSION_LIMIT = 6000

Approve = Callable[[Commit], bool]


@dataclass(frozen=True)
class Plan:
    root: Path
    commits: tuple[Commit, ...]
    # What a person still has to do. Its lines are those of the rewritten files.
    left: tuple[Diagnostic, ...]
    skipped: tuple[Skipped, ...]

    @property
    def before(self) -> Mapping[str, bytes]:
        first = {path: c for c in reversed(self.commits) for path in c.after}
        return {path: c.before[path] for path, c in first.items() if path in c.before}

    @property
    def after(self) -> Mapping[str, bytes]:
        return {path: data for commit in self.commits for path, data in commit.after.items()}


def check(root: Path, settings: Settings) -> Report:
    rules = selected_rules(settings)
    with _analysing(root, settings, is_edited=False) as project:
        found: list[Diagnostic] = []
        for rule in rules:
            result = run_round(rule, project, {})
            found += result.diagnostics()
            if rule.prepares and result.changed:
                project = project.with_modules(result.changed)
        return Report(root, _in_order(found), tuple(project.tree.skipped))


def make_plan(
    root: Path,
    settings: Settings,
    approve: Approve | None = None,
    only: str = "",
    focus: Focus | None = None,
) -> Plan:
    """With `only`, a file or folder below `root`, the rest is analysed but never edited."""
    rules = selected_rules(settings)
    rules = [focus.narrowed(rule) for rule in rules] if focus else rules
    with _analysing(root, settings, focus and focus.evidence) as project:
        outside = {
            path: f"it must also edit {path}, outside {only}; run this on the whole project"
            for path in project.modules
            if not _within(path, only)
        }
        outside |= {
            posixpath.join(folder, ""): f"it must also add a file outside {only}"
            for folder in map(posixpath.dirname, outside)
            if only not in project.modules or folder != posixpath.dirname(only)
            if not _within(folder, only)
        }
        planner = _Planner(project, approve, outside)
        left = planner.run(rules)
        left = [each for each in left if _within(each.place.path, only)]
        return Plan(root, tuple(planner.commits), _in_order(left), tuple(project.tree.skipped))


@contextlib.contextmanager
def _analysing(
    root: Path, settings: Settings, evidence: Evidence | None = None, is_edited: bool = True
) -> Iterator[Project]:
    # Syntax trees are millions of objects that all stay alive: collecting only costs time.
    was_collecting, limit = gc.isenabled(), sys.getrecursionlimit()
    gc.disable()
    try:
        tree = read_tree(root.resolve(), settings)
        sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
        yield Project.of(tree, settings, evidence, is_edited)
    finally:
        announce("")
        sys.setrecursionlimit(limit)
        if was_collecting:
            gc.enable()


def _within(path: str, only: str) -> bool:
    return not only or f"{path}/".startswith(f"{only}/")


def _in_order(diagnostics: list[Diagnostic]) -> tuple[Diagnostic, ...]:
    return tuple(sorted(dict.fromkeys(diagnostics), key=Diagnostic.sort_key))


class _Planner:
    def __init__(self, project: Project, approve: Approve | None, frozen: Frozen) -> None:
        self.frozen = frozen
        self.project = project
        self.approve = approve
        self.commits: list[Commit] = []
        # By rule: the files that it may no longer edit.
        self.barred: dict[str, Frozen] = defaultdict(dict)

    def run(self, rules: list[Rule]) -> list[Diagnostic]:
        """Go round until no rule has anything to do, so that a second run changes nothing."""
        settled: dict[str, tuple[Project, list[Diagnostic]]] = {}
        fresh = self.project
        for _ in range(_MAX_PASSES):
            # Without the kept answers, a new run may get further or settle a doubt otherwise.
            left = [each for _, found in settled.values() for each in found]
            has_fault = any(each.severity is Severity.ERROR for each in left)
            if self.project is not fresh and (self.project.memo.has_run_out or has_fault):
                fresh = self.project = self.project.afresh()
            for rule in rules:
                if rule.name not in settled or settled[rule.name][0] is not self.project:
                    left = self._exhaust(rule)
                    settled[rule.name] = (self.project, left)
        left = []
        for rule in rules:
            project, found = settled[rule.name]
            is_current = project is self.project
            left += found if is_current else self._round(rule, self.project).diagnostics()
        return [replace(each, advice=_UNFINISHED) if each.fixable else each for each in left]

    def _exhaust(self, rule: Rule) -> list[Diagnostic]:
        current = self._round(rule, self.project)
        for _ in range(_MAX_ROUNDS):
            if not current.changed:
                break
            current = self._stage(current)
        return current.diagnostics()

    def _round(self, rule: Rule, project: Project) -> Round:
        return run_round(rule, project, self.frozen | self.barred[rule.name])

    def _stage(self, current: Round) -> Round:
        """Commit all the rounds of one stage together, and return the round after them."""
        rule, project = current.rule, self.project
        rounds: list[Round] = []
        while current.changed and len(rounds) < _MAX_ROUNDS:
            if rounds and _stage_of(current) != _stage_of(rounds[0]):
                break
            rounds.append(current)
            project = project.with_modules(current.changed)
            # A second run would have fuel for the fixes that this round could not pay for.
            project.memo.refuel(rule.name)
            current = self._round(rule, project)
        if len(rounds) == _MAX_ROUNDS and (stuck := _stuck_files(rounds[1], current)):
            self.barred[rule.name] |= dict.fromkeys(stuck, _ENDLESS)
            self.project = self.project.with_modules({})
            return self._round(rule, self.project)
        kept: dict[str, Module] = {}
        commits = list(_commits(rounds, self.project, project))
        announce("")
        for commit in commits:
            if not self.approve or self.approve(commit):
                self.commits.append(commit)
                kept |= {path: project.modules[path] for path in commit.after}
            else:
                self.barred[rule.name] |= dict.fromkeys(commit.after, "you declined it")
        if len(kept) < sum(len(commit.after) for commit in commits):
            project = self.project.with_modules(kept)
            current = self._round(rule, project)
        self.project = project
        return current


def _stuck_files(early: Round, late: Round) -> set[str]:
    """Those that are still being edited, although they have no fewer findings."""
    before, after = (Counter(module_of(f.node).path for f in r.findings) for r in (early, late))
    return {path for path in late.changed if after[path] >= before[path]}


def _stage_of(current: Round) -> int:
    return next(iter(current.taken)).stage


def _commits(rounds: list[Round], old: Project, new: Project) -> Iterator[Commit]:
    """One for each file, or for each set of files that fixes tie together."""
    rule = rounds[0].rule
    taken = [(each, fix, paths) for each in rounds for fix, paths in each.taken.items()]
    groups: list[set[str]] = []
    for _, _, paths in taken:
        tied = [group for group in groups if rule.one_commit or group & paths]
        groups = [*(group for group in groups if group not in tied), paths.union(*tied)]
    for group in sorted(groups, key=sorted):
        before = {path: old.modules[path].source.data for path in group & old.modules.keys()}
        edited = sorted(p for p in group if before.get(p) != new.modules[p].source.data)
        fixes = [(each, fix) for each, fix, paths in taken if paths & group]
        if edited:
            yield Commit(
                rule.name,
                subject_for(fixes[0][1].subject or rule.subject, edited),
                tuple(Change(fix.description, tuple(each.diagnostics(fix))) for each, fix in fixes),
                {path: before[path] for path in edited if path in before},
                {path: new.modules[path].source.data for path in edited},
            )
