import io
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..errors import counted
from .options import Ignore, Output, Quiet, Select, rule_names, warn_skipped, write_result


def check(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH", help="Files and folders; the current folder if none."),
    ] = None,
    form: Annotated[
        Literal["text", "json", "sarif", "github"], typer.Option("--format", help="How to print.")
    ] = "text",
    output: Output = None,
    fail_on: Annotated[
        Literal["advice", "error"] | None,
        typer.Option(help="The mildest finding that makes it exit 1.  [default: advice]"),
    ] = None,
    quick: Annotated[
        bool,
        typer.Option(
            "--quick",
            help="In a large project, read only what is near the named files. Misses more.",
        ),
    ] = False,
    select: Select = None,
    ignore: Ignore = None,
    quiet: Quiet = False,
) -> None:
    """List what fails under spawn. Exits 1 if there is any, or a file cannot be analysed.

    The whole project is analysed, whichever of its files are named, unless --quick is given.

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
    report = check_paths(paths or [Path()], rule_names(select), rule_names(ignore), fail_on, quick)
    shown = formats.for_terminal(report)
    warn_skipped(shown.skipped)
    if form == "text":
        printed = text.findings_text(shown.findings) if quiet else text.report_text(shown)
    else:
        printed = formats.FOR_PROGRAMS[form](report)
    # echo takes the colours out of what goes to a file.
    plain = io.StringIO() if output or form != "text" else None
    typer.echo(printed, plain, nl=bool(printed), color=False if plain else None)
    if plain:
        write_result(plain.getvalue().encode(), output)
    if report.unread:
        typer.echo(
            f"error: {counted(len(report.unread), 'file')} could not be analysed; to pass "
            "even so, list each in `exclude` under [tool.fixit-pickle] in pyproject.toml",
            err=True,
        )
    raise typer.Exit(1 if report.fails else 0)
