"""`check` for any files and folders: analyse the projects that hold them, report on them alone."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import Refusal
from ..source.file import Skipped
from ..source.project_root import is_catch_all, project_root
from ..source.settings import Settings, load_settings
from ..source.walk import SUFFIXES, find_sources, is_link
from . import plan
from .diagnostic import Diagnostic
from .report import Report
from .rule import Severity

_NOT_READ = "excluded by the settings, ignored by git, or not part of the project"


def check_paths(
    paths: Sequence[Path],
    select: Sequence[str],
    ignore: Sequence[str],
    fail_on: str | None = None,
    is_quick: bool = False,
) -> Report:
    """The report's root is the one folder that was named, or else that of the whole project."""
    if fail_on not in (None, *Severity):
        raise Refusal(f"unknown severity {fail_on!r}; choose from advice, error")
    targets = list(dict.fromkeys(map(_located, paths)))
    if not any(target.is_dir() or target.suffix in SUFFIXES for target in targets):
        raise Refusal(f"{paths[0]} is not a folder, a Python file or a notebook")
    if is_quick and any(target.is_dir() for target in targets):
        raise Refusal("--quick takes files, not a folder: it reads only what is near them")
    by_project: dict[Path, list[Path]] = {}
    for target in targets:
        by_project.setdefault(analysed_root(target), []).append(target)
    is_one_folder = len(targets) == 1 and targets[0].is_dir()
    base = targets[0] if is_one_folder else _shared_folder(list(by_project))
    reports = []
    for root, inside in by_project.items():
        settings = load_settings(root).with_flags(select, ignore)
        if is_quick:
            named = frozenset(each.relative_to(root).as_posix() for each in inside)
            settings = replace(settings, only_near=named)
        reports.append(_check(root, inside, settings, fail_on).relative_to(base))
    findings = dict.fromkeys(finding for report in reports for finding in report.findings)
    skipped = {each.path: each for report in reports for each in report.skipped}
    return Report(
        base,
        tuple(sorted(findings, key=Diagnostic.sort_key)),
        tuple(skipped.values()),
        tuple(dict.fromkeys(path for report in reports for path in report.unread)),
        any(report.fails for report in reports),
    )


def _located(path: Path) -> Path:
    if not path.exists():
        raise Refusal(f"{path} does not exist")
    # A file that is a link belongs to the project that holds the link.
    return path.resolve() if path.is_dir() else path.absolute().parent.resolve() / path.name


def _shared_folder(folders: list[Path]) -> Path:
    try:
        return Path(os.path.commonpath(folders))
    except ValueError as error:
        raise Refusal("the paths are on different drives; check one drive at a time") from error


def analysed_root(target: Path) -> Path:
    """The folder to analyse for an absolute file or folder."""
    if not target.is_dir():
        return project_root(target.parent)
    root = project_root(target)
    if root == target:
        return root
    # A folder that its project leaves out is still checked when it is named, by itself.
    prefix = target.relative_to(root).as_posix() + "/"
    paths = find_sources(root, load_settings(root)).paths
    return root if any(path.startswith(prefix) for path in paths) else target


def _check(root: Path, targets: list[Path], settings: Settings, fail_on: str | None) -> Report:
    if root not in targets and is_catch_all(root):
        settings = replace(settings, exclude=(*settings.exclude, "/*/"))
    whole = plan.check(root, settings)
    named = {target.relative_to(root) for target in targets}

    def is_named(path: str) -> bool:
        return not named.isdisjoint([Path(path), *Path(path).parents])

    skipped = [each for each in whole.skipped if is_named(each.path)]
    files = [t.relative_to(root).as_posix() for t in targets if not t.is_dir()]
    unread = []
    if skipped or files:
        listing = find_sources(root, settings)
        own = {*listing.paths, *(each.path for each in listing.closed)}
        # A link to a folder is mostly a data set's.
        unread = [
            each.path
            for each in skipped
            if each.path in own or (each.path.endswith(SUFFIXES) and is_link(root / each.path))
        ]
        known = own.union(each.path for each in skipped)
        skipped += [
            Skipped(path, _NOT_READ if path.endswith(SUFFIXES) else "not a Python file")
            for path in files
            if path not in known
        ]
    findings = tuple(finding for finding in whole.findings if is_named(finding.place.path))
    failing = (Severity.ERROR, fail_on or settings.fail_on)
    fails = bool(unread) or any(finding.severity in failing for finding in findings)
    return Report(root, findings, tuple(skipped), tuple(unread), fails)
