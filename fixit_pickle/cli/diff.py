from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from .options import (
    Ignore,
    Output,
    Quiet,
    Select,
    TrustCheckpoints,
    rule_names,
    warn_skipped,
    write_result,
)

if TYPE_CHECKING:
    from ..engine.plan import Plan

Target = Annotated[
    Path, typer.Argument(metavar="PATH", help="The repository, or a folder or file in it.")
]


def diff(
    path: Target = Path(),
    output: Output = None,
    select: Select = None,
    ignore: Ignore = None,
    trust_checkpoints: TrustCheckpoints = False,
    quiet: Quiet = False,
) -> None:
    """Print the patch that `apply` would commit. Exits 1 unless it is empty.

    \b
    Examples:
      fixit-pickle diff ./repo
      fixit-pickle diff --select main-guard --output guard.patch
    """
    from ..engine.selection import plan_path
    from ..source.runs import warn_of_other_runs

    warn_of_other_runs(path)
    plan = plan_path(path, rule_names(select), rule_names(ignore), trust_checkpoints)
    print_patch(plan, output, quiet)


def print_patch(plan: Plan, output: Path | None, quiet: bool) -> NoReturn:
    from ..output.patch import unified_diff
    from ..output.text import plan_summary
    from ..source.worktree import prefix_of

    warn_skipped(plan.skipped)
    write_result(unified_diff(plan.before, plan.after, prefix_of(plan.root)), output)
    if not quiet:
        typer.echo(plan_summary(plan, "Would rewrite"), err=True)
    raise typer.Exit(1 if plan.commits else 0)
