"""The plan for a PATH: its whole project is analysed, and only what PATH names is rewritten."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import Refusal
from ..source.project_root import is_catch_all
from ..source.settings import load_settings
from ..source.walk import SUFFIXES, find_sources
from .commit import Commit
from .focus import Focus
from .plan import Approve, Plan, make_plan
from .report import Report
from .targets import analysed_root


def folder_of(path: Path) -> Path:
    """The folder that a PATH is, or that holds it. Refuses what cannot be rewritten."""
    if path.is_dir():
        return path
    if not path.exists():
        raise Refusal(f"{path} does not exist")
    if path.is_symlink():
        raise Refusal(f"{path} is a link; give the file that it leads to")
    if path.suffix not in (*SUFFIXES, ""):
        raise Refusal(f"{path} is not a folder, a Python file or a notebook")
    return path.parent


def plan_path(
    path: Path,
    select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    trust_checkpoints: bool = False,
    approve: Approve | None = None,
    focus: Focus | None = None,
) -> Plan:
    """The plan's root is `folder_of(path)`. Commit messages keep the project's own paths."""
    folder, target = folder_of(path).resolve(), path.resolve()
    root = analysed_root(target)
    settings = load_settings(root).with_flags(select, ignore, trust_checkpoints)
    if root == target:
        return make_plan(root, settings, approve, focus=focus)
    if is_catch_all(root):
        settings = replace(settings, exclude=(*settings.exclude, "/*/"))
    only = target.relative_to(root).as_posix()
    if target != folder and only not in find_sources(root, settings).paths:
        raise Refusal(
            f"{path} is excluded by the settings, ignored by git, or not part of the project"
        )
    prefix = "".join(f"{part}/" for part in folder.relative_to(root).parts)

    def shortened(files: Mapping[str, bytes]) -> dict[str, bytes]:
        return {name.removeprefix(prefix): data for name, data in files.items()}

    def moved(commit: Commit) -> Commit:
        return replace(commit, before=shortened(commit.before), after=shortened(commit.after))

    plan = make_plan(
        root, settings, approve and (lambda commit: approve(moved(commit))), only, focus
    )
    skipped = tuple(each for each in plan.skipped if (root / each.path).is_relative_to(target))
    report = Report(root, plan.left, skipped).relative_to(folder)
    return Plan(folder, tuple(map(moved, plan.commits)), report.findings, report.skipped)
