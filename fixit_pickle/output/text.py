"""Findings and summaries for a terminal."""

from collections.abc import Iterator, Sequence

import typer

from ..engine.diagnostic import Diagnostic
from ..engine.plan import Plan, Report
from ..engine.rule import Rule

_MAX_SOURCE_WIDTH = 160


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def finding_text(finding: Diagnostic) -> str:
    place = finding.place
    gutter = " " * len(str(place.line))
    source = place.source.replace("\t", " ")
    hidden = max(len(source) - len(source.lstrip()), place.column - _MAX_SOURCE_WIDTH // 2)
    lines = [
        f"{typer.style(f'{place}:{place.column}', bold=True)}: "
        f"{typer.style(finding.rule, fg='red', bold=True)} {finding.message}",
        f"  {typer.style(f'{place.line} |', fg='blue')} {source[hidden:][:_MAX_SOURCE_WIDTH]}",
        f"  {typer.style(f'{gutter} |', fg='blue')} {' ' * (place.column - 1 - hidden)}"
        f"{typer.style('^', fg='red', bold=True)}",
        *(f"  {typer.style(f'-> {step}', fg='cyan')}: {step.note}" for step in finding.evidence),
    ]
    if finding.fixable:
        lines.append(f"  {typer.style('fixable', fg='green')} by `fixit-pickle apply`")
    if finding.advice:
        lines.append(f"  {typer.style('advice:', fg='yellow')} {finding.advice}")
    return "\n".join(lines) + "\n"


def report_text(report: Report) -> str:
    return "\n".join([*map(finding_text, report.findings), _tally(report.findings)])


def _tally(findings: Sequence[Diagnostic]) -> str:
    if not findings:
        return "No findings."
    fixable = sum(finding.fixable for finding in findings)
    return f"{counted(len(findings), 'finding')}, {fixable} fixable."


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
            yield f"  {finding.place}: {typer.style(finding.rule, fg='red')} {finding.message}"
            if finding.advice:
                yield f"      {finding.advice}"
    if plan.skipped:
        yield f"\nNot analysed: {counted(len(plan.skipped), 'file')}, named above."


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
