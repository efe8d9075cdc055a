from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import Refusal
from .console import for_log
from .options import Quiet, after_writing

if TYPE_CHECKING:
    from ..diagnose.verification import Options


class StartMethod(StrEnum):
    SPAWN = "spawn"
    FORKSERVER = "forkserver"


class Restore(StrEnum):
    EXISTING = "existing"
    ALL = "all"
    NONE = "none"


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


Timeout = Annotated[float, typer.Option(metavar="S", help="Give up on a run after S seconds.")]
Batches = Annotated[
    int, typer.Option(min=1, metavar="N", help="Stop once workers have sent N batches.")
]
Command = Annotated[
    list[str], typer.Argument(metavar="-- COMMAND...", help="As you would type it yourself.")
]


def verify(
    command: Command,
    start_method: Annotated[
        StartMethod, typer.Option(help="The default start method for this run.")
    ] = StartMethod.SPAWN,
    batches: Batches = 4,
    timeout: Timeout = 300,
    compare: Annotated[
        bool | None,
        typer.Option(
            "--compare/--no-compare",
            help="Insist on comparing the batches with those under fork, or never run under fork. "
            "By default they are compared if that is possible.",
            show_default=False,
        ),
    ] = None,
    restore: Annotated[
        Restore,
        typer.Option(help="Put back the files that existed; also remove new ones; or do neither."),
    ] = Restore.EXISTING,
    output: Annotated[Format, typer.Option("--format", help="How to print.")] = Format.TEXT,
    quiet: Quiet = False,
) -> None:
    """Run your command under spawn, and name what fails.

    This RUNS YOUR CODE for a few batches, and again under fork to compare. Files that it
    overwrites or deletes are put back. Its output goes to stderr. Exits 0 if it works, and 1 if
    any of its processes fails, or it times out or never starts a worker.

    \b
    Examples:
      fixit-pickle verify -- python train.py --workers 2
      fixit-pickle verify --no-compare --format json -- python train.py
    """
    from ..diagnose import verification
    from ..diagnose.verdict_output import verdict_data, verdict_text
    from ..output.formats import json_text

    options = options_for(command, start_method.value, batches, timeout, compare, restore, quiet)
    try:
        verdict = verification.verify(command, options)
    except KeyboardInterrupt:
        typer.echo("Interrupted. The command and its workers have been ended.", err=True)
        raise typer.Exit(130) from None
    is_json = output is Format.JSON
    with after_writing("the command was run"):
        typer.echo(json_text(verdict_data(verdict)) if is_json else verdict_text(verdict))
    raise typer.Exit(0 if verdict.outcome is verification.Outcome.PASSED else 1)


def options_for(
    command: list[str],
    method: str,
    batches: int,
    timeout: float,
    compare: bool | None,
    restore: str,
    quiet: bool,
) -> "Options":
    import shlex

    from ..diagnose import keeper
    from ..diagnose.run import Limits
    from ..diagnose.verification import Options
    from ..source.project_root import is_catch_all, working_folder
    from ..source.runs import warn_of_other_runs

    def announce(method: str) -> None:
        if not quiet:
            typer.echo(f"Running under {method}: {shlex.join(map(for_log, command))}", err=True)

    if not timeout > 0:
        raise Refusal("--timeout must be more than 0 seconds")
    here = [] if is_catch_all(working_folder()) else [Path()]
    warn_of_other_runs(*here, *(Path(word) for word in command if word.endswith(".py")))
    return Options(method, Limits(batches, timeout), compare, keeper.Restore(restore), announce)
