"""The work on one repository. These functions run in a sandbox, and take and return plain data."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..source.git import git
from . import clone as clones
from .entry import Entry, Push, Rewrite, Status
from .failure import Failure
from .files import replacing
from .remote import Base, Remote
from .repository import Repository
from .seal import TRAILER, is_sealed, sealed
from .workdir import Workdir

if TYPE_CHECKING:
    from ..engine.commit import Commit
    from ..engine.diagnostic import Diagnostic
    from ..source.file import Skipped

# In raw commits: ids, dates, the lines of a signature, and the seal.
_DEPENDS_ON_TIME = re.compile(
    rf"^(commit|parent) .*\n?|(?<=>) \d+ [-+]\d+$|^ (?!   ).*\n|^    {TRAILER}: .*", re.MULTILINE
)


@dataclass(frozen=True)
class Recipe:
    """The same for every repository of a run."""

    branch: str
    trusted_server: str
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    trust_checkpoints: bool = False
    dry_run: bool = False


class Analysis(NamedTuple):
    """It holds no `Path`: one from a Linux worker cannot be unpickled on Windows."""

    base: Base
    commits: tuple[Commit, ...]
    left: tuple[Diagnostic, ...]
    skipped: tuple[Skipped, ...]
    patch: bytes


def analyse(repository: Repository, recipe: Recipe, scratch: Path) -> Analysis | None:
    """A cluster worker's share, which leaves nothing on its disk. None for an empty repository."""
    remote = Remote(repository.url, recipe.trusted_server)
    with clones.temporary_clone(scratch) as clone:
        base = remote.base(clone, recipe.branch)
        return base and _analyse(clone, _check_out(clone, remote, base), recipe)


def migrate(
    repository: Repository, recipe: Recipe, workdir: Workdir, analysis: Analysis | None
) -> Entry:
    """Analyse, unless a worker has; then write the patch, and commit in the clone."""
    # A worker's path need not be the repository that has that path here.
    if analysis and not repository.is_local and (recipe.dry_run or not analysis.commits):
        return _record(repository, analysis, workdir)
    remote = Remote(repository.url, recipe.trusted_server)
    # A dry run must not take away the commits of an earlier run.
    place = None if recipe.dry_run else workdir.clone(repository.key)
    with clones.temporary_clone(workdir.scratch, place) as clone:
        base = remote.base(clone, recipe.branch)
        if not base:
            return Entry.of(repository, "skipped", "empty")
        base = _check_out(clone, remote, base)
        if not analysis or analysis.base != base:
            analysis = _analyse(clone, base, recipe)
        entry = _record(repository, analysis, workdir)
        if place:
            entry.head = _commit(clone, analysis, recipe.branch)
            entry.branch = recipe.branch if entry.head else None
            clones.describe_origin(clone, repository.shown_url, base)
            clones.put_in_place(clone, place)
            entry.clone = place.relative_to(workdir.root).as_posix()
        return entry


def _check_out(clone: Path, remote: Remote, base: Base) -> Base:
    clones.adopt_hash_of(clone, base)
    # The branch may have moved since it was listed.
    commit = remote.fetch(clone, base.branch)
    git(clone, "checkout", "-q", "--force", "--detach", commit)
    return Base(base.branch, commit)


def _analyse(clone: Path, base: Base, recipe: Recipe) -> Analysis:
    from ..engine.plan import make_plan
    from ..errors import Refusal
    from ..output.patch import unified_diff
    from ..source.settings import load_settings
    from ..vcs.repository import require_addable

    try:
        own = load_settings(clone)
        settings = own.with_flags(recipe.select, recipe.ignore, recipe.trust_checkpoints)
        plan = make_plan(clone, settings)
        require_addable(clone, (path for commit in plan.commits for path in commit.added))
        patch = unified_diff(plan.before, plan.after)
        return Analysis(base, plan.commits, plan.left, plan.skipped, patch)
    except Refusal as refusal:
        # The scratch folder will be gone when the message is read.
        raise Failure(str(refusal).replace(str(clone / "_")[:-1], "")) from refusal


def _record(repository: Repository, analysis: Analysis, workdir: Workdir) -> Entry:
    from ..output.json_report import finding_data

    base, commits, left, skipped, patch = analysis
    status: Status = "changed" if commits else "manual" if left or skipped else "clean"
    entry = Entry.of(repository, status)
    entry.base_branch, entry.base = base
    entry.left = [finding_data(finding) for finding in left]
    entry.skipped = [{"path": each.path, "reason": each.reason} for each in skipped]
    entry.rewrites = [
        Rewrite(
            rule=commit.rule,
            subject=commit.subject,
            paths=sorted(commit.after),
            descriptions=list(dict.fromkeys(change.description for change in commit.changes)),
            findings=[finding_data(finding) for finding in commit.fixed],
        )
        for commit in commits
    ]
    if patch:
        with replacing(workdir.patch(repository.key)) as file:
            file.write(patch)
        entry.patch = workdir.patch(repository.key).relative_to(workdir.root).as_posix()
        entry.diff = patch.decode(errors="replace")
    return entry


def _commit(clone: Path, analysis: Analysis, branch: str) -> str | None:
    base, commits = analysis.base, analysis.commits
    if not commits:
        git(clone, "update-ref", "-d", f"refs/heads/{branch}")
        return None
    # Windows and macOS keep `Main` and `main` in one file.
    if base.branch and base.branch.casefold() == branch.casefold():
        raise Failure(f"{base.branch} is its default branch; name another with --branch")
    from ..vcs.commits import build_commits

    head = sealed(clone, build_commits(clone, commits, base.commit))
    # Keep an earlier run's commits if only their dates differ: they may be on the remote.
    earlier = git(clone, "for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")
    if earlier and _timeless(clone, base, earlier) == _timeless(clone, base, head):
        head = earlier
    git(clone, "checkout", "-q", "--force", "-B", branch, head)
    return head


def _timeless(clone: Path, base: Base, tip: str) -> str:
    raw = git(clone, "rev-list", "--format=raw", f"{base.commit}..{tip}", "--")
    return _DEPENDS_ON_TIME.sub("", raw)


def push(repository: Repository, recipe: Recipe, clone: Path, head: str) -> Push:
    """What happened to the remote's review branch."""
    remote = Remote(repository.url, recipe.trusted_server)
    theirs = remote.tip(clone, recipe.branch)
    if not theirs:
        remote.push(clone, head, recipe.branch, expected=None)
        return "pushed"
    # To fetch a commit that is here already would cut off its history.
    if git(clone, "cat-file", "--batch-check", stdin=f"{theirs}\n").endswith("missing"):
        theirs = remote.fetch(clone, recipe.branch)
    their_tree, our_tree = git(clone, "rev-parse", f"{theirs}^{{tree}}", f"{head}^{{tree}}").split()
    if their_tree == our_tree:
        return "unchanged"
    if not is_sealed(clone, theirs):
        return "held"
    remote.push(clone, head, recipe.branch, expected=theirs)
    return "updated"
