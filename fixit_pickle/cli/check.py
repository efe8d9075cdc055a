from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from .options import Ignore, Quiet, Select, rule_names, warn_skipped


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"
    GITHUB = "github"


def check(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH", help="Files and folders; the current folder if none."),
    ] = None,
    output: Annotated[
        Format, typer.Option("--format", "--output-format", help="How to print.")
    ] = Format.TEXT,
    select: Select = None,
    ignore: Ignore = None,
    quiet: Quiet = False,
) -> None:
    """List what fails under spawn. Exits 1 if there is any.

    The whole project is analysed, whichever of its files are named.

    \b
    Examples:
      fixit-pickle check ./repo
      fixit-pickle check data/lsun.py --select lazy-handle
      fixit-pickle check --format sarif > findings.sarif
    """
    from ..engine.targets import check_paths
    from ..output import formats, text
    from ..source.runs import warn_of_other_runs

    warn_of_other_runs(*paths or [Path()])
    report = check_paths(paths or [Path()], rule_names(select), rule_names(ignore))
    shown = formats.for_terminal(report)
    warn_skipped(shown.skipped)
    match output:
        case Format.TEXT:
            printed = text.findings_text(shown.findings) if quiet else text.report_text(shown)
        case Format.JSON:
            printed = formats.as_json(report)
        case Format.SARIF:
            printed = formats.as_sarif(report)
        case Format.GITHUB:
            printed = formats.as_github(report)
    if printed:
        typer.echo(printed)
    raise typer.Exit(1 if report.findings else 0)
