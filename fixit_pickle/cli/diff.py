from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from .options import Ignore, Quiet, Select, TrustCheckpoints, rule_names, warn_skipped

if TYPE_CHECKING:
    from ..engine.plan import Plan

Target = Annotated[
    Path, typer.Argument(metavar="PATH", help="The repository, or a folder or file in it.")
]


def diff(
    path: Target = Path(),
    select: Select = None,
    ignore: Ignore = None,
    trust_checkpoints: TrustCheckpoints = False,
    quiet: Quiet = False,
) -> None:
    """Print the patch that `apply` would commit. Exits 1 unless it is empty.

    \b
    Examples:
      fixit-pickle diff ./repo
      fixit-pickle diff --select main-guard > guard.patch
    """
    from ..engine.selection import plan_path
    from ..source.runs import warn_of_other_runs

    warn_of_other_runs(path)
    print_patch(plan_path(path, rule_names(select), rule_names(ignore), trust_checkpoints), quiet)


def print_patch(plan: Plan, quiet: bool) -> NoReturn:
    from ..output.patch import unified_diff
    from ..output.text import plan_summary
    from ..source.worktree import prefix_of

    warn_skipped(plan.skipped)
    sys.stdout.buffer.write(unified_diff(plan.before, plan.after, prefix_of(plan.root)))
    sys.stdout.buffer.flush()
    if not quiet:
        typer.echo(plan_summary(plan, "Would rewrite"), err=True)
    raise typer.Exit(1 if plan.commits else 0)
