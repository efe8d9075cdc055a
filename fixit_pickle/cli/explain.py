import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from ..errors import Refusal
from .options import warn_skipped


def explain(
    file: Annotated[
        str, typer.Argument(metavar="FILE|-", help="The pasted output; - reads it from stdin.")
    ],
    repo: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Find the culprit's line in this repository."),
    ] = None,
) -> None:
    """Turn a traceback into its cause. Exits 1 if it is not recognised.

    The text may come from any machine, with other output around it. Nothing is run.

    \b
    Examples:
      fixit-pickle explain error.txt --repo ./repo
      python train.py 2>&1 | fixit-pickle explain -
    """
    from ..diagnose import explanation, matching, pasted, reading
    from ..source.runs import warn_of_other_runs

    if repo and not repo.is_dir():
        raise Refusal(f"{repo} is not a folder" if repo.exists() else f"{repo} does not exist")
    with nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as stream:
        data, is_cut = pasted.read_ends(stream)
    if is_cut:
        ends = f"the first and the last {pasted.MAX_MEGABYTES} MB"
        typer.echo(f"warning: the text is long, and only {ends} were read", err=True)
    found = reading.read(pasted.decode(data))
    if not found:
        typer.echo(explanation.NOT_RECOGNISED)
        raise typer.Exit(1)
    where = explanation.NEXT_STEP
    if repo:
        warn_of_other_runs(repo)
        match = matching.match(found, repo)
        warn_skipped(match.skipped)
        where = explanation.match_text(match, repo)
    typer.echo(f"{explanation.cause_text(found)}\n\n{where}")
