"""Options and messages that several subcommands share."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import Refusal, printable, warn
from ..progress import listener
from .status_line import StatusLine

if TYPE_CHECKING:
    from ..source.file import Skipped


def complete_rule(incomplete: str) -> list[str]:
    from ..engine.registry import installed_rules

    done, comma, _ = incomplete.rpartition(",")
    choices = (done + comma + rule.name for rule in installed_rules())
    return [choice for choice in choices if choice.startswith(incomplete)]


Select = Annotated[
    list[str] | None,
    typer.Option(metavar="RULE,...", help="Run only these rules.", autocompletion=complete_rule),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="RULE,...", help="Leave these rules out.", autocompletion=complete_rule),
]


def _choose_progress(quiet: bool) -> bool:
    listener.set(StatusLine() if sys.stderr.isatty() and not quiet else None)
    return quiet


Quiet = Annotated[
    bool,
    typer.Option(
        "--quiet", "-q", callback=_choose_progress, help="Print no progress and no summary."
    ),
]
TrustCheckpoints = Annotated[
    bool,
    typer.Option(
        "--trust-checkpoints",
        help="Add weights_only=False to loads of whole objects. Such a file can run code.",
    ),
]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write the result's exact bytes to FILE."),
]


def write_result(data: bytes, output: Path | None) -> None:
    """These very bytes. A console would re-encode them, and so would PowerShell's `>`."""
    if output and output != Path("-"):
        output.write_bytes(data)
    else:
        typer.echo(data, nl=False)


def rule_names(values: list[str] | None) -> tuple[str, ...]:
    names = tuple(",".join(values or ()).replace(",", " ").split())
    # `--select "$RULES"` with the variable unset must not run every rule.
    if values and not names:
        raise Refusal("--select and --ignore need the name of a rule")
    return names


def warn_skipped(skipped: Iterable[Skipped]) -> None:
    for each in skipped:
        typer.echo(printable(f"warning: skipped {each.path}: {each.reason}"), err=True)


@contextlib.contextmanager
def after_writing(outcome: str) -> Iterator[None]:
    """For the summary of work that is done: whatever fails now, exit 2 would be untrue."""
    try:
        yield
    except Exception as error:
        warn(f"{outcome}, but the summary could not be written: {error}")
