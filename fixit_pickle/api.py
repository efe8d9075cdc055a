"""`check`, `diff` and `apply` as functions. They raise `Refusal` for exit 2, `HalfWay` for 3."""

import os
from collections.abc import Sequence
from pathlib import Path

from .engine.diagnostic import Diagnostic, Place
from .engine.plan import Plan
from .engine.report import Report
from .engine.selection import plan_path
from .engine.targets import check_paths
from .errors import HalfWay, Refusal
from .source.runs import warn_of_other_runs
from .vcs.apply import Applied, apply_plan

__all__ = [
    "Applied",
    "Diagnostic",
    "HalfWay",
    "Place",
    "Plan",
    "Refusal",
    "Report",
    "apply",
    "check",
    "plan",
]

_Path = str | os.PathLike[str]


def check(
    *paths: _Path,
    select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    fail_on: str | None = None,
) -> Report:
    """The findings in these files and folders, or in the current folder. Writes nothing."""
    targets = [*map(Path, paths)] or [Path()]
    warn_of_other_runs(*targets)
    return check_paths(targets, _names(select), _names(ignore), fail_on)


def plan(
    path: _Path = ".",
    *,
    select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    trust_checkpoints: bool = False,
) -> Plan:
    """Work out the rewrites that `diff PATH` would print. Writes nothing."""
    warn_of_other_runs(Path(path))
    return plan_path(Path(path).absolute(), _names(select), _names(ignore), trust_checkpoints)


def apply(plan: Plan, *, branch: str | None = None, commit: bool = True) -> Applied | None:
    """Write all of a plan or none of it. None if it has nothing to write."""
    return apply_plan(plan, branch, commit)


def _names(rules: Sequence[str]) -> Sequence[str]:
    """To a type checker, one name passes for a sequence of them."""
    return [rules] if isinstance(rules, str) else rules
