from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from . import options

if TYPE_CHECKING:
    from ..engine.plan import Plan

Target = Annotated[
    Path, typer.Argument(metavar="PATH", help="The repository, or a folder or file in it.")
]


def diff(
    path: Target = Path(),
    output: options.Output = None,
    select: options.Select = None,
    ignore: options.Ignore = None,
    trust_checkpoints: options.TrustCheckpoints = False,
    quiet: options.Quiet = False,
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
    rules = options.rule_names(select), options.rule_names(ignore)
    print_patch(plan_path(path, *rules, trust_checkpoints), output, quiet)


def print_patch(plan: Plan, output: Path | None, quiet: bool) -> NoReturn:
    from ..output.patch import unified_diff
    from ..output.text import plan_summary
    from ..source.worktree import prefix_of

    options.warn_skipped(plan.skipped)
    options.write_result(unified_diff(plan.before, plan.after, prefix_of(plan.root)), output)
    if not quiet:
        typer.echo(plan_summary(plan, "Would rewrite"), err=True)
    raise typer.Exit(1 if plan.commits else 0)
