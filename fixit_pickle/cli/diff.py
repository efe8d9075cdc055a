import sys
from pathlib import Path

import typer

from .options import Ignore, Root, Select, TrustCheckpoints, settings_for, warn_skipped


def diff(
    path: Root = Path(),
    select: Select = None,
    ignore: Ignore = None,
    trust_checkpoints: TrustCheckpoints = False,
) -> None:
    """Print the patch that `apply` would commit. Exits 1 unless it is empty."""
    from ..engine.plan import make_plan
    from ..output.patch import unified_diff
    from ..output.text import plan_summary

    plan = make_plan(path, settings_for(path, select, ignore, trust_checkpoints))
    warn_skipped(plan.skipped)
    sys.stdout.buffer.write(unified_diff(plan.before, plan.after))
    sys.stdout.buffer.flush()
    typer.echo(plan_summary(plan, "Would rewrite"), err=True)
    raise typer.Exit(1 if plan.commits else 0)
