from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from .options import Ignore, Root, Select, settings_for, warn_skipped


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


def check(
    path: Root = Path(),
    output: Annotated[Format, typer.Option("--format", help="How to print.")] = Format.TEXT,
    select: Select = None,
    ignore: Ignore = None,
) -> None:
    """List what fails under spawn. Exits 1 if there is any."""
    import json

    from ..engine import plan
    from ..output.json_report import report_data
    from ..output.text import report_text

    report = plan.check(path, settings_for(path, select, ignore))
    warn_skipped(report.skipped)
    is_json = output is Format.JSON
    typer.echo(json.dumps(report_data(report), indent=2) if is_json else report_text(report))
    raise typer.Exit(1 if report.findings else 0)
