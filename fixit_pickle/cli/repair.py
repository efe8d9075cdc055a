from pathlib import Path
from typing import Annotated

import typer

from ..errors import printable, warn
from .options import Quiet, TrustCheckpoints, after_writing
from .verify import Batches, Command, Timeout, options_for


def repair(
    command: Command,
    branch: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The review branch, if not fixit-pickle/rewrites."),
    ] = None,
    batches: Batches = 4,
    timeout: Timeout = 300,
    trust_checkpoints: TrustCheckpoints = False,
    quiet: Quiet = False,
) -> None:
    """Run your command under spawn, and fix what fails until it runs.

    This RUNS YOUR CODE several times, for a few batches each, and puts back the files that it
    changes. It commits on a review branch, which `undo` takes back. Exits 0 if the command now runs
    and gives the batches that it gave under fork, or says why those were not compared; else 1.

    \b
    Examples:
      fixit-pickle repair -- python train.py --workers 2
    """
    from ..diagnose import repair as loop
    from ..diagnose.keeper import Restore
    from ..diagnose.verdict_output import verdict_text
    from ..output.applied import next_steps
    from ..output.text import findings_text
    from ..vcs.apply import recover

    def tell(text: str) -> None:
        if not quiet:
            typer.echo(printable(text), err=True)

    options = options_for(command, "spawn", batches, timeout, None, Restore.ALL, quiet)
    if recover(Path()):
        warn("an earlier run was interrupted; it is taken back, and this one starts afresh")
    try:
        done = loop.repair(command, options, branch, trust_checkpoints, tell)
    except KeyboardInterrupt:
        typer.echo("Interrupted. Any commits are whole, and `undo` takes them back.", err=True)
        raise typer.Exit(130) from None
    plan = done.plan
    blocks = [findings_text(plan.left), verdict_text(done.verdict)]
    blocks += [
        f"Stopped after {loop.MAX_ROUNDS} rounds. Run it again to go on."
    ] * done.is_cut_short
    if done.applied:
        blocks.append("\n".join(["Rewrites:", *(f"  {each.subject}" for each in plan.commits)]))
        added = plan.after.keys() - plan.before.keys()
        blocks.append(next_steps(done.applied, Path(), added, was_run=True))
    with after_writing("the command was run"):
        typer.echo(
            "\n\n".join(filter(None, [*blocks, "Nothing was changed." * (not done.applied)]))
        )
    raise typer.Exit(0 if done.has_succeeded else 1)
