"""`check --format json`."""

from ..engine.diagnostic import Diagnostic, Place
from ..engine.report import Report

VERSION = 1


def report_data(report: Report) -> dict[str, object]:
    return {
        "version": VERSION,
        "findings": [finding_data(finding) for finding in report.findings],
        "skipped": [{"path": each.path, "reason": each.reason} for each in report.skipped],
        "unread": list(report.unread),
    }


def finding_data(finding: Diagnostic) -> dict[str, object]:
    return {
        "rule": finding.rule,
        **_place_data(finding.place),
        "column": finding.place.column,
        "severity": finding.severity.value,
        "message": finding.message,
        "fixable": finding.fixable,
        "advice": finding.advice,
        "evidence": [{**_place_data(place), "note": place.note} for place in finding.evidence],
    }


def _place_data(place: Place) -> dict[str, object]:
    return {"path": place.path, "line": place.line, **({"cell": place.cell} if place.cell else {})}
