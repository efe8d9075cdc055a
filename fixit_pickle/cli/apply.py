from pathlib import Path
from typing import Annotated

import typer

from .diff import diff
from .options import Ignore, Root, Select, TrustCheckpoints, settings_for, warn_skipped


def apply(
    path: Root = Path(),
    branch: Annotated[str, typer.Option(help="The review branch.")] = "fixit-pickle/rewrites",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="The same as `diff`.")] = False,
    select: Select = None,
    ignore: Ignore = None,
    trust_checkpoints: TrustCheckpoints = False,
) -> None:
    """Commit each rewrite on a review branch. Exits 1 if findings are left for a person."""
    if dry_run:
        diff(path, select, ignore, trust_checkpoints)
    from ..engine.plan import make_plan
    from ..output.text import plan_summary
    from ..vcs.apply import apply_plan

    plan = make_plan(path, settings_for(path, select, ignore, trust_checkpoints))
    warn_skipped(plan.skipped)
    applied = apply_plan(plan, branch) if plan.commits else None
    typer.echo(plan_summary(plan, "Rewrote"))
    if applied:
        typer.echo(f"\nReview: git log -p {applied.base[:12]}..{applied.branch}")
    raise typer.Exit(1 if plan.left else 0)
