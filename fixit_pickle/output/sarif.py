"""`check --format sarif`: SARIF 2.1.0, which code scanning services and editors read."""

import os
import re
from collections.abc import Sequence
from urllib.parse import quote

from ..engine.diagnostic import Diagnostic, Place
from ..engine.report import Report
from ..engine.rule import Rule, Severity
from .fingerprints import fingerprints
from .text import remedy

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_ROOT = "SRCROOT"
_LEVELS = {Severity.ERROR: "error", Severity.ADVICE: "note"}

Json = dict[str, object]


def sarif_log(report: Report, rules: Sequence[Rule], version: str) -> Json:
    indexes = {rule.name: index for index, rule in enumerate(rules)}
    notifications = [
        {
            "level": "error" if each.path in report.unread else "warning",
            "message": {"text": _plain(f"Skipped {each.path}: {each.reason}")},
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
        "results": [
            _result(finding, indexes[finding.rule], fingerprint)
            for finding, fingerprint in zip(report.findings, fingerprints(report), strict=True)
        ],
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
        "defaultConfiguration": {"level": _LEVELS[rule.severity]},
    }


def _result(finding: Diagnostic, rule_index: int, fingerprint: str) -> Json:
    place, steps = finding.place, list(enumerate(finding.evidence, 1))
    where = f"Cell {place.cell}, line {place.line}: " if place.cell else ""
    lines = [
        _plain(where + finding.message),
        # Code scanning shows only the related locations that the message links to.
        *(f"[{_escaped(str(step))}]({number}): {_plain(step.note)}" for number, step in steps),
        _plain(remedy(finding)),
    ]
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": _LEVELS[finding.severity],
        "message": {"text": "\n".join(lines).rstrip()},
        "locations": [_location(place)],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
        "relatedLocations": [
            {"id": number, **_location(step), "message": {"text": _plain(step.note)}}
            for number, step in steps
        ],
        "properties": {"fixable": finding.fixable},
    }


def _plain(text: str) -> str:
    # Unescaped, the code `fns[0](1)` would read as a link to a related location.
    return _escaped(text) if "](" in text else text


def _escaped(text: str) -> str:
    return re.sub(r"[][\\]", r"\\\g<0>", text)


def _location(place: Place) -> Json:
    # A region counts lines of the file, and those of a notebook are JSON.
    edges = (1, 1, 1, 2) if place.cell else (place.line, place.column, *place.end)
    region = dict(zip(("startLine", "startColumn", "endLine", "endColumn"), edges, strict=True))
    in_cell = {"properties": {"cell": place.cell, "line": place.line}} if place.cell else {}
    return {"physicalLocation": {**_file(place.path), "region": region}, **in_cell}


def _file(path: str) -> Json:
    return {"artifactLocation": {"uri": quote(os.fsencode(path)), "uriBaseId": _ROOT}}
