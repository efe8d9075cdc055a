"""`check --format github`: the workflow commands that annotate a pull request."""

from collections.abc import Iterator

from ..engine.report import Report
from ..engine.rule import Severity
from ..errors import printable
from .text import remedy

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(report: Report) -> Iterator[str]:
    for finding in report.findings:
        place = finding.place
        # The job's log shows only the message, so that names the place too.
        lines = [
            f"{place}:{place.column}: {finding.rule} {finding.message}",
            *(f"-> {step}: {step.note}" for step in finding.evidence),
            remedy(finding),
        ]
        position = {} if place.cell else {"line": place.line, "col": place.column}
        title = f"fixit-pickle ({finding.rule})"
        yield _command(
            "error" if finding.severity is Severity.ERROR else "notice",
            "\n".join(map(printable, lines)).rstrip(),
            title=title,
            file=place.path,
            **position,
        )
    for each in report.skipped:
        message = printable(f"skipped {each.path}: {each.reason}")
        level = "error" if each.path in report.unread else "warning"
        yield _command(level, message, title="fixit-pickle", file=each.path)


def _command(level: str, message: str, **properties: object) -> str:
    listed = ",".join(f"{k}={str(v).translate(_IN_PROPERTY)}" for k, v in properties.items())
    return f"::{level} {printable(listed)}::{message.translate(_IN_MESSAGE)}"
