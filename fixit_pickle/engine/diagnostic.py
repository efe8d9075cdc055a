"""A finding as plain data, free of the snapshot in which it was found."""

import ast
from dataclasses import dataclass, field, replace

from ..analysis.flow.values import StepKind
from ..analysis.syntax.nodes import end, start
from ..analysis.syntax.scopes import module_of
from ..source.file import SourceFile
from .rule import Finding, Rule, Severity

_MAX_EVIDENCE = 12


@dataclass(frozen=True)
class Place:
    path: str
    # Both count from 1. In a notebook, the line counts within the cell.
    line: int
    column: int
    source: str
    note: str = ""
    cell: int | None = None
    kind: StepKind | None = None
    # The line and column just past its last character.
    end: tuple[int, int] = field(default=(1, 1), compare=False)

    def __str__(self) -> str:
        return f"{self.path}:{f'cell {self.cell}:' if self.cell else ''}{self.line}"


@dataclass(frozen=True)
class Diagnostic:
    rule: str
    place: Place
    message: str
    fixable: bool
    advice: str | None
    evidence: tuple[Place, ...]
    severity: Severity
    kind: str = ""

    def sort_key(self) -> tuple[bool, str, int, int, int, str]:
        """Errors first."""
        place = self.place
        return (
            self.severity is not Severity.ERROR,
            place.path,
            place.cell or 0,
            place.line,
            place.column,
            self.rule,
        )


def place_of(node: ast.AST, note: str = "") -> Place:
    source = module_of(node).source
    line, offset = start(node)
    line = max(line, 1)
    place = place_at(source, line, source.column(line, offset), note)
    last, stop = end(node)
    # A block stands for its first line, not for all that it holds.
    if not last or isinstance(getattr(node, "body", None), list):
        return place
    return replace(place, end=(place.line + last - line, source.column(last, stop) + 1))


def place_at(source: SourceFile, line: int, characters_before: int, note: str = "") -> Place:
    """From there to the end of the line."""
    cell, shown = source.cells[line - 1] if source.cells else (None, line)
    text = source.lines[line - 1].rstrip() if source.lines else ""
    return Place(
        source.path, shown, characters_before + 1, text, note, cell, end=(shown, len(text) + 1)
    )


def describe(rule: Rule, finding: Finding, withdrawn: str | None = None) -> Diagnostic:
    places = (replace(place_of(step.node, step.note), kind=step.kind) for step in finding.evidence)
    evidence = list({(str(place), place.note): place for place in places}.values())
    if len(evidence) > _MAX_EVIDENCE:
        evidence = evidence[: _MAX_EVIDENCE // 2] + evidence[-_MAX_EVIDENCE // 2 :]
    fixable = finding.fix is not None and withdrawn is None
    advice = withdrawn or finding.advice
    place, severity = place_of(finding.node), Severity(finding.severity or rule.severity)
    if any(step.kind is StepKind.LEFT_TO_USERS for step in finding.evidence):
        severity = Severity.ADVICE
    return Diagnostic(
        rule.name, place, finding.message, fixable, advice, tuple(evidence), severity, finding.kind
    )
