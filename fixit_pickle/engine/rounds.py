"""One pass of one rule over one snapshot: its findings, and the fixes that get through the gate."""

from dataclasses import dataclass, field

from ..analysis.project import Project
from ..analysis.scopes import Module, module_of
from ..analysis.syntax import start
from ..editing.editor import Editor, Overlap
from ..editing.text import Unsafe
from .diagnostic import Diagnostic, describe
from .gate import checked_result
from .rule import Finding, Fix, Rule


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


def run_round(rule: Rule, project: Project, frozen: frozenset[str] = frozenset()) -> Round:
    """Takes the fixes of the earliest stage that has any. No fix may edit a frozen file."""
    findings = sorted(rule.check(project), key=lambda f: (module_of(f.node).path, start(f.node)))
    result = Round(rule, findings)
    fixes = list(dict.fromkeys(finding.fix for finding in findings if finding.fix))
    for stage in sorted({fix.stage for fix in fixes}):
        _take(result, [fix for fix in fixes if fix.stage == stage], frozen)
        if result.taken:
            break
    return result


def _take(result: Round, fixes: list[Fix], frozen: frozenset[str]) -> None:
    """Gate the fixes together, which is quick; only if that fails, one at a time."""
    for gate_each in (False, True):
        editor = Editor()
        result.taken.clear()
        for fix in fixes:
            _try(result, fix, editor, frozen, gate_each)
        try:
            modules = [checked_result(file) for file in editor.files()]
        except Unsafe:
            continue
        old = {file.module.path: file.source.data for file in editor.files()}
        result.changed = {m.path: m for m in modules if m.source.data != old[m.path]}
        return


def _try(result: Round, fix: Fix, editor: Editor, frozen: frozenset[str], gate: bool) -> None:
    try:
        fix.edit(editor)
        paths = {file.module.path for file in editor.touched()}
        if paths & frozen:
            raise Unsafe("you declined it")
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
