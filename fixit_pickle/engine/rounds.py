"""One pass of one rule over one snapshot: its findings, and the fixes that get through the gate."""

import ast
import posixpath
from dataclasses import dataclass, field
from functools import partial

from ..analysis.flow.gaps import watched
from ..analysis.flow.memo import with_deep_stack
from ..analysis.project import Project
from ..analysis.syntax.nodes import start
from ..analysis.syntax.scopes import Module, module_of
from ..editing.editor import Editor
from ..editing.edits import Overlap, Unsafe
from ..errors import Refusal
from ..progress import announce
from .decision import crash_text, gap_text, if_certain
from .diagnostic import Diagnostic, Place, describe
from .gate import checked_result
from .rule import Finding, Fix, Rule, Severity
from .suppression import Suppressions

# The files that no fix may edit, and the folders (with a slash) that it may not add to, each
# with the reason.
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
            describe(self.rule, finding, self.withdrawn.get(finding.fix) if finding.fix else None)
            for finding in self.findings
            if only is None or finding.fix is only
        ]


def run_round(rule: Rule, project: Project, frozen: Frozen) -> Round:
    """Takes the fixes of the earliest stage that has any. No fix may edit a frozen file."""
    announce(f"Checking {rule.name}")
    suppressions = Suppressions(rule.name, project)
    read_only = {
        source.path: f"it must also edit {source.path}, which is {source.read_only}"
        for source in project.tree.readers
    }
    findings = [f for f in _findings(rule, project) if module_of(f.node).path not in read_only]
    result = Round(rule, sorted(findings, key=lambda f: (module_of(f.node).path, start(f.node))))
    if suppressions:
        _suppress(result, suppressions)
    fixes = [fix for fix in _fixes_of(result) if fix not in result.withdrawn]
    for stage in sorted({fix.stage for fix in fixes}):
        _take(result, [fix for fix in fixes if fix.stage == stage], frozen | read_only, project)
        if result.taken:
            break
    return result


def _findings(rule: Rule, project: Project) -> list[Finding]:
    """If the rule crashes, those up to there, and one that says so."""
    found: list[Finding] = []
    try:
        with project.memo.task(rule.name):
            watched(
                partial(with_deep_stack, lambda: found.extend(map(_checked, rule.check(project))))
            )
    except Refusal:
        raise
    except Exception as error:
        message = f"The check stopped here, and may have missed more: {crash_text(error)}"
        advice = f"`--ignore {rule.name}` runs only the other rules."
        node = _node_at_fault(error, project)
        return [*found, Finding(node, message, advice=advice, severity=Severity.ERROR)]
    return found


def _checked(finding: Finding) -> Finding:
    if not isinstance(finding, Finding):
        raise TypeError(f"check() must give Findings, not {type(finding).__name__}")
    return finding


def _node_at_fault(error: Exception, project: Project) -> ast.AST:
    """The code that the rule was looking at, as far as its variables tell."""
    import traceback

    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)][1:]
    held = (getattr(v, "node", v) for frame in reversed(frames) for v in frame.f_locals.values())
    own = [project.modules[source.path] for source in project.tree.files]
    nodes = (
        n for n in held if isinstance(n, ast.AST) and hasattr(n, "scope") and module_of(n) in own
    )
    if node := next(nodes, None) or (own and own[0].scope.node):
        return node
    raise error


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
    except Exception:
        # It fails again when it is tried, and is reported for that reason.
        return None


def _take(result: Round, fixes: list[Fix], frozen: Frozen, project: Project) -> None:
    """Gate the fixes together, which is quick; only if that fails, one at a time."""
    for gate_each in (False, True):
        editor = Editor(partial(_may_import, project))
        result.taken.clear()
        for fix in fixes:
            _try(result, fix, editor, frozen, project if gate_each else None)
        # An edit to a file of an earlier snapshot would undo what came between.
        assert all(project.modules.get(f.module.path, f.module) is f.module for f in editor.files())
        try:
            modules = [checked_result(file, project) for file in editor.files()]
        except Exception:
            if gate_each:
                raise
            continue
        old = {file.module.path: file.module.source.data for file in editor.files()}
        result.changed = {m.path: m for m in modules if m.source.data != old[m.path]}
        return


def _may_import(project: Project, module: Module, name: str, source: str) -> bool:
    """If that can't be told, the editor spells the import another way, which is always safe."""
    return bool(if_certain(partial(project.exports.may_import, module, name, source)))


def _try(result: Round, fix: Fix, editor: Editor, frozen: Frozen, gate: Project | None) -> None:
    try:
        if gap := watched(lambda: fix.edit(editor)).gap:
            raise Unsafe(gap_text(gap).removesuffix("."))
        paths = {file.module.path for file in editor.touched()}
        folders = {posixpath.join(posixpath.dirname(f.module.path), "") for f in editor.added()}
        if barred := (paths | folders) & frozen.keys():
            raise Unsafe(frozen[min(barred)])
        if gate:
            for file in editor.touched():
                checked_result(file, gate)
    except Overlap:
        editor.roll_back()
    except Unsafe as reason:
        editor.roll_back()
        result.withdrawn[fix] = f"Not rewritten: {reason}."
    except Refusal:
        raise
    except Exception as error:
        editor.roll_back()
        result.withdrawn[fix] = f"Not rewritten: {crash_text(error)}"
    else:
        editor.keep()
        result.taken[fix] = paths
