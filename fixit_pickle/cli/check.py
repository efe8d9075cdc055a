import io
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..errors import counted
from .options import Ignore, Output, Quiet, Select, rule_names, warn_skipped, write_result


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"
    GITHUB = "github"


class FailOn(StrEnum):
    ADVICE = "advice"
    ERROR = "error"


def check(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH", help="Files and folders; the current folder if none."),
    ] = None,
    form: Annotated[
        Format, typer.Option("--format", "--output-format", help="How to print.")
    ] = Format.TEXT,
    output: Output = None,
    fail_on: Annotated[
        FailOn | None,
        typer.Option(help="The mildest finding that makes it exit 1.  [default: advice]"),
    ] = None,
    select: Select = None,
    ignore: Ignore = None,
    quiet: Quiet = False,
) -> None:
    """List what fails under spawn. Exits 1 if there is any, or a file cannot be analysed.

    The whole project is analysed, whichever of its files are named.

    \b
    Examples:
      fixit-pickle check ./repo
      fixit-pickle check data/lsun.py --select lazy-handle
      fixit-pickle check --format sarif --output findings.sarif
    """
    from ..engine.targets import check_paths
    from ..output import formats, text
    from ..source.runs import warn_of_other_runs

    warn_of_other_runs(*paths or [Path()])
    report = check_paths(paths or [Path()], rule_names(select), rule_names(ignore), fail_on)
    shown = formats.for_terminal(report)
    warn_skipped(shown.skipped)
    match form:
        case Format.TEXT:
            printed = text.findings_text(shown.findings) if quiet else text.report_text(shown)
        case Format.JSON:
            printed = formats.as_json(report)
        case Format.SARIF:
            printed = formats.as_sarif(report)
        case Format.GITHUB:
            printed = formats.as_github(report)
    printed += "\n" * bool(printed)
    if output or form is not Format.TEXT:
        typer.echo(printed, plain := io.StringIO(), nl=False, color=False)
        write_result(plain.getvalue().encode(), output)
    else:
        typer.echo(printed, nl=False)
    if report.unread:
        typer.echo(
            f"error: {counted(len(report.unread), 'file')} could not be analysed; to pass "
            "even so, list each in `exclude` under [tool.fixit-pickle] in pyproject.toml",
            err=True,
        )
    raise typer.Exit(1 if report.fails else 0)
