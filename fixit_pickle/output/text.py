"""Findings and summaries for a terminal."""

from collections.abc import Iterator, Sequence
from unicodedata import combining, east_asian_width

import typer

from ..engine.diagnostic import Diagnostic, Place
from ..engine.plan import Plan
from ..engine.report import Report
from ..engine.rule import Rule, Severity
from ..errors import counted, printable

_MAX_SOURCE_WIDTH = 160


def remedy(finding: Diagnostic) -> str:
    """What to do about a finding, without colour."""
    fixable = "Fixable by `fixit-pickle apply`." if finding.fixable else ""
    return " ".join(filter(None, [fixable, finding.advice]))


def finding_text(finding: Diagnostic) -> str:
    place = finding.place
    gutter = " " * len(str(place.line))
    source, caret = _excerpt(place)
    lines = [
        f"{typer.style(printable(f'{place}:{place.column}'), bold=True)}: "
        f"{_label(finding)} {printable(finding.message)}",
        f"  {typer.style(f'{place.line} |', fg='blue')} {source}",
        f"  {typer.style(f'{gutter} |', fg='blue')} {' ' * caret}"
        f"{typer.style('^', fg='red', bold=True)}",
        *(
            f"  {typer.style(printable(f'-> {step}'), fg='cyan')}: {printable(step.note)}"
            for step in finding.evidence
        ),
    ]
    if finding.fixable:
        lines.append(f"  {typer.style('fixable', fg='green')} by `fixit-pickle apply`")
    if finding.advice:
        lines.append(f"  {typer.style('advice:', fg='yellow')} {printable(finding.advice)}")
    return "\n".join(lines) + "\n"


def _label(finding: Diagnostic) -> str:
    if finding.severity is Severity.ERROR:
        return typer.style(finding.rule, fg="red", bold=True)
    return typer.style(f"{finding.rule} (advice)", fg="yellow", bold=True)


def _excerpt(place: Place) -> tuple[str, int]:
    """The part of the source line to show, and how many terminal cells precede the column."""
    source = place.source.replace("\t", " ")
    start = len(source) - len(source.lstrip())
    if len(source) - start > _MAX_SOURCE_WIDTH:
        start = max(start, place.column - _MAX_SOURCE_WIDTH // 2)
    before = printable(source[start : place.column - 1])
    caret = sum(2 if east_asian_width(c) in "WF" else 1 for c in before if not combining(c))
    return printable(source[start : start + _MAX_SOURCE_WIDTH]), caret


def findings_text(findings: Sequence[Diagnostic]) -> str:
    return "\n".join(map(finding_text, findings)).removesuffix("\n")


def report_text(report: Report) -> str:
    tally = "No findings."
    if report.findings:
        fixable = sum(finding.fixable for finding in report.findings)
        tally = f"{counted(len(report.findings), 'finding')}, {fixable} fixable."
    if report.skipped:
        tally += f" {counted(len(report.skipped), 'file')} skipped."
    return "\n".join([*map(finding_text, report.findings), tally])


def plan_summary(plan: Plan, verb: str) -> str:
    """What was rewritten and what is left. It cannot know that the program now works."""
    return "\n".join(_summary_lines(plan, verb))


def _summary_lines(plan: Plan, verb: str) -> Iterator[str]:
    if plan.commits:
        fixed = counted(sum(len(commit.fixed) for commit in plan.commits), "finding")
        yield typer.style(f"{verb} {fixed} in {counted(len(plan.after), 'file')}:", bold=True)
        width = max(len(commit.rule) for commit in plan.commits)
        for commit in plan.commits:
            yield f"  {typer.style(commit.rule.ljust(width), fg='green')}  {commit.subject}"
    else:
        yield "Nothing to rewrite."
    if plan.left:
        yield typer.style(f"\nLeft for you, {counted(len(plan.left), 'finding')}:", bold=True)
        for finding in plan.left:
            place, message = printable(str(finding.place)), printable(finding.message)
            yield f"  {place}: {_label(finding)} {message}"
            if finding.advice:
                yield f"      {printable(finding.advice)}"
    if plan.skipped:
        yield f"\nNot analysed: {counted(len(plan.skipped), 'file')}, named above."


def rules_text(rules: Sequence[Rule]) -> str:
    width = max(len(rule.name) for rule in rules)
    return "\n".join(
        f"{typer.style(rule.name.ljust(width), bold=True)}  {rule.summary}" for rule in rules
    )


def rule_text(rule: Rule) -> str:
    sections = [f"{typer.style(rule.name, bold=True)}: {rule.summary}"]
    for title, body in (
        ("Cures", "\n".join(rule.errors)),
        ("Before", rule.before),
        ("After", rule.after),
    ):
        if body:
            indented = "\n".join(f"    {line}".rstrip() for line in body.splitlines())
            sections.append(f"{typer.style(title, bold=True)}\n{indented}")
    return "\n\n".join(sections)
