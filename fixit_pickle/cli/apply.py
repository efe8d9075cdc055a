from pathlib import Path
from typing import Annotated

import typer

from ..errors import Refusal, as_half_way, warn
from . import options
from .diff import Target, print_patch


def apply(
    path: Target = Path(),
    branch: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The review branch, if not fixit-pickle/rewrites."),
    ] = None,
    no_commit: Annotated[
        bool, typer.Option("--no-commit", help="Rewrite the files in place; save the originals.")
    ] = False,
    interactive: Annotated[
        bool, typer.Option("--interactive", "-i", help="Show each rewrite, and ask.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="The same as `diff`.")] = False,
    output: options.Output = None,
    select: options.Select = None,
    ignore: options.Ignore = None,
    trust_checkpoints: options.TrustCheckpoints = False,
    quiet: options.Quiet = False,
) -> None:
    """Commit each rewrite on a review branch. Exits 1 if findings are left for a person.

    A folder that git does not manage is rewritten in place. `undo` takes either back.

    \b
    Examples:
      fixit-pickle apply ./repo
      fixit-pickle apply ./repo --interactive --branch spawn-safe
      fixit-pickle apply data/lsun.py --no-commit
    """
    from ..engine.plan import Approve
    from ..engine.selection import folder_of, plan_path
    from ..output.applied import next_steps
    from ..output.prompt import Prompt
    from ..output.text import plan_summary
    from ..source.runs import warn_of_other_runs
    from ..vcs.apply import apply_plan, checking_first, recover

    if output and not dry_run:
        raise Refusal("--output takes the patch of a dry run; add --dry-run")
    folder = folder_of(path)
    approve: Approve | None = Prompt() if interactive else None
    is_taken_back = not dry_run and recover(path)
    if is_taken_back:
        warn("an earlier run was interrupted; it is taken back, and this one starts afresh")
    with as_half_way(is_taken_back, "the interrupted run is taken back, and nothing else changed"):
        if dry_run:
            warn_of_other_runs(path)
        elif approve:
            approve = checking_first(approve, folder, branch, commit=not no_commit)
        rules = options.rule_names(select), options.rule_names(ignore)
        plan = plan_path(path, *rules, trust_checkpoints, approve)
        if dry_run:
            print_patch(plan, output, quiet)
        options.warn_skipped(plan.skipped)
        applied = apply_plan(plan, branch, commit=not no_commit)
    if not quiet:
        outcome = "the rewrites were made" if applied else "there was nothing to rewrite"
        with options.after_writing(outcome):
            typer.echo(plan_summary(plan, "Rewrote"))
            if applied:
                typer.echo(f"\n{next_steps(applied, path, plan.after.keys() - plan.before.keys())}")
    raise typer.Exit(1 if plan.left else 0)
