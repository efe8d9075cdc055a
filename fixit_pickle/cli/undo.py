from pathlib import Path
from typing import Annotated

import typer

from .options import Quiet, after_writing


def undo(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="What `apply` was given.")] = Path(),
    quiet: Quiet = False,
) -> None:
    """Take the last `apply` back. Refuses if that would lose a later edit.

    \b
    Examples:
      fixit-pickle undo ./repo
    """
    from ..output.applied import undone_text
    from ..vcs.undo import undo_last

    undone = undo_last(path)
    if not quiet:
        with after_writing("the undo is done"):
            typer.echo(undone_text(undone))
