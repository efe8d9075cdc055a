"""One pass of one rule over one snapshot: its findings, and the fixes that get through the gate."""

from dataclasses import dataclass, field

from ..analysis.project import Project
from ..analysis.syntax.nodes import start
from ..analysis.syntax.scopes import Module, module_of
from ..editing.editor import Editor, Overlap
from ..editing.text import Unsafe
from ..errors import Refusal, summary_of
from ..progress import announce
from .diagnostic import Diagnostic, Place, describe
from .gate import checked_result
from .rule import Finding, Fix, Rule
from .suppression import Suppressions

# The files that no fix may edit, each with the reason.
Frozen = dict[str, str]


@dataclass
class Round:
    rule: Rule
    findings: list[Finding]
    # Each fix that was taken, with the files that it edits.
    taken: dict[Fix, set[str]] = field(default_factory=dict)
    withdrawn: dict[Fix, str] = field(default_factory=dict)
    changed: dict[str, Module] = field(default_factory=dict)

    def diagnostics(self, only: Fix | None = None) -> list[Diagnostic]:
        return [
            describe(
                self.rule.name, finding, self.withdrawn.get(finding.fix) if finding.fix else None
            )
            for finding in self.findings
            if only is None or finding.fix is only
        ]


def run_round(rule: Rule, project: Project, frozen: Frozen | None = None) -> Round:
    """Takes the fixes of the earliest stage that has any. No fix may edit a frozen file."""
    announce(f"Checking {rule.name}")
    suppressions = Suppressions(rule.name, project)
    try:
        return _run(rule, project, suppressions, frozen or {})
    except Refusal:
        raise
    except Exception as error:
        raise Refusal(
            f"the rule {rule.name} failed: {summary_of(error)}. Nothing was changed; "
            f"run the others with `--ignore {rule.name}`"
        ) from error


def _run(rule: Rule, project: Project, suppressions: Suppressions, frozen: Frozen) -> Round:
    findings = sorted(rule.check(project), key=lambda f: (module_of(f.node).path, start(f.node)))
    result = Round(rule, findings)
    if suppressions:
        _suppress(result, suppressions)
    fixes = [fix for fix in _fixes_of(result) if fix not in result.withdrawn]
    for stage in sorted({fix.stage for fix in fixes}):
        _take(result, [fix for fix in fixes if fix.stage == stage], frozen, project)
        if result.taken:
            break
    return result


def _fixes_of(result: Round) -> list[Fix]:
    return list(dict.fromkeys(finding.fix for finding in result.findings if finding.fix))


def _suppress(result: Round, suppressions: Suppressions) -> None:
    """Drop the hidden findings. A fix goes whole if any part of it is suppressed."""
    hidden = [(finding, suppressions.hiding(finding.node)) for finding in result.findings]
    result.findings = [finding for finding, comment in hidden if not comment]
    answering = {finding.fix: comment for finding, comment in hidden if comment}
    for fix in _fixes_of(result):
        if comment := answering.get(fix) or _comment_against(fix, suppressions):
            result.withdrawn[fix] = (
                f"Not rewritten: the comment at {comment} suppresses part of the fix, which is "
                "made whole or not at all. Remove that comment, or suppress this finding too."
            )


def _comment_against(fix: Fix, suppressions: Suppressions) -> Place | None:
    editor = Editor()
    try:
        fix.edit(editor)
        return next(filter(None, map(suppressions.forbidding, editor.files())), None)
    except (Overlap, Unsafe):
        # It fails again when it is tried, and is reported for that reason.
        return None


def _take(result: Round, fixes: list[Fix], frozen: Frozen, project: Project) -> None:
    """Gate the fixes together, which is quick; only if that fails, one at a time."""
    for gate_each in (False, True):
        editor = Editor()
        result.taken.clear()
        for fix in fixes:
            _try(result, fix, editor, frozen, gate_each)
        # An edit to a file of an earlier snapshot would undo what came between.
        assert all(project.modules[f.module.path] is f.module for f in editor.files())
        try:
            modules = [checked_result(file) for file in editor.files()]
        except Unsafe:
            continue
        old = {file.module.path: file.source.data for file in editor.files()}
        result.changed = {m.path: m for m in modules if m.source.data != old[m.path]}
        return


def _try(result: Round, fix: Fix, editor: Editor, frozen: Frozen, gate: bool) -> None:
    try:
        fix.edit(editor)
        paths = {file.module.path for file in editor.touched()}
        if barred := paths & frozen.keys():
            raise Unsafe(frozen[min(barred)])
        for file in editor.touched() if gate else ():
            checked_result(file)
    except Overlap:
        editor.roll_back()
    except Unsafe as reason:
        editor.roll_back()
        result.withdrawn[fix] = f"Not rewritten: {reason}."
    else:
        editor.keep()
        result.taken[fix] = paths
