"""`check --format sarif`: SARIF 2.1.0, which code scanning services and editors read."""

import os
from collections.abc import Sequence
from urllib.parse import quote

from ..engine.diagnostic import Diagnostic, Place
from ..engine.report import Report
from ..engine.rule import Rule, Severity
from .text import remedy

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_ROOT = "SRCROOT"

Json = dict[str, object]


def sarif_log(report: Report, rules: Sequence[Rule], version: str) -> Json:
    indexes = {rule.name: index for index, rule in enumerate(rules)}
    notifications = [
        {
            "level": "warning",
            "message": _message(f"Skipped {each.path}: {each.reason}"),
            "locations": [{"physicalLocation": _file(each.path)}],
        }
        for each in report.skipped
    ]
    driver = {"name": "fixit-pickle", "version": version, "rules": [*map(_rule, rules)]}
    run = {
        "tool": {"driver": driver},
        "originalUriBaseIds": {_ROOT: {"uri": report.root.as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": [_result(finding, indexes[finding.rule]) for finding in report.findings],
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(rule: Rule) -> Json:
    summary = rule.summary or rule.name
    cures = ["It cures these errors:", *rule.errors] if rule.errors else []
    return {
        "id": rule.name,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": summary},
        "help": {"text": "\n".join([summary, *cures])},
    }


def _result(finding: Diagnostic, rule_index: int) -> Json:
    place = finding.place
    where = f"Cell {place.cell}, line {place.line}: " if place.cell else ""
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": "error" if finding.severity is Severity.ERROR else "note",
        "message": _message(f"{where}{finding.message}\n{remedy(finding)}".rstrip()),
        "locations": [_location(place)],
        "relatedLocations": [
            {"id": number, **_location(step), "message": _message(step.note)}
            for number, step in enumerate(finding.evidence, 1)
        ],
        "properties": {"fixable": finding.fixable},
    }


def _message(text: str) -> Json:
    # Unescaped, the code `fns[0](1)` would read as a link to a related location.
    if "](" in text:
        text = text.replace("[", "\\[").replace("]", "\\]")
    return {"text": text}


def _location(place: Place) -> Json:
    if place.cell:
        # A region counts lines of the file, and those of a notebook are JSON.
        return {
            "physicalLocation": {**_file(place.path), "region": {"startLine": 1}},
            "properties": {"cell": place.cell, "line": place.line},
        }
    region = {"startLine": place.line, "startColumn": place.column}
    return {"physicalLocation": {**_file(place.path), "region": region}}


def _file(path: str) -> Json:
    return {"artifactLocation": {"uri": quote(os.fsencode(path)), "uriBaseId": _ROOT}}
