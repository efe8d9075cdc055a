"""The review branch: whether a plan may go on it, and the steps that put it there."""

from collections.abc import Mapping, Sequence

from ..engine.commit import TRAILER, Commit
from ..errors import Refusal
from ..signals import Held
from ..source.git import has_identity, require_branch_name
from .commits import build_commits
from .files import named
from .record import BranchMove
from .repository import HEADS, Repository
from .swap import replacing

DEFAULT_BRANCH = "fixit-pickle/rewrites"
_APPLIED = "fixit-pickle: apply"
_IN_PLACE = "or rewrite the files in place with --no-commit"


def choose_branch(repo: Repository, wanted: str | None) -> str:
    """The branch to commit on. Refuses unless the repository is ready for commits."""
    current = repo.current_branch()
    on_review_branch = current is not None and _is_review_branch(repo, current)
    branch = wanted if wanted is not None else current if on_review_branch else None
    branch = DEFAULT_BRANCH if branch is None else branch
    require_branch_name(branch)
    repo.require_idle(branch)
    if not repo.resolve("HEAD"):
        raise Refusal(f"the repository has no commit yet; make the first one, {_IN_PLACE}")
    if not has_identity(repo.top):
        raise Refusal(
            "git has no identity to commit with; set one with `git config user.name NAME` "
            f"and `git config user.email ADDRESS`, {_IN_PLACE}"
        )
    if branch == current and not on_review_branch:
        raise Refusal(f"{branch} is your own branch, which never moves; give --branch a new name")
    for other in repo.run("for-each-ref", "--format=%(refname:strip=2)", HEADS).split("\n"):
        # On Windows and macOS, to move `Main` is to move `main`.
        a, b = f"{branch}/".casefold(), f"{other}/".casefold()
        if other != branch and (a.startswith(b) or b.startswith(a)):
            raise Refusal(f"the branch {other} blocks the name {branch}; choose one with --branch")
        if other == branch != current and not _ends_in_a_rewrite(repo, branch):
            raise _taken(branch, "other work")
    return branch


def prepare_move(
    repo: Repository, branch: str, commits: Sequence[Commit], prefix: str
) -> BranchMove:
    """Writes objects only."""
    base = repo.run("rev-parse", "HEAD")
    paths = {prefix + path for commit in commits for path in commit.after}
    _require_committed(repo, base, paths, {prefix + path for c in commits for path in c.added})
    current, old_tip = repo.current_branch(), repo.resolve(HEADS + branch)
    tip = build_commits(repo.top, commits, base, prefix)
    if old_tip and branch != current:
        repo.require_not_checked_out(branch)
        same_result = repo.resolve(f"{old_tip}^{{tree}}") == repo.resolve(f"{tip}^{{tree}}")
        if same_result and repo.contains(old_tip, base):
            tip = old_tip
        elif not repo.contains(base, old_tip):
            raise _taken(branch, "earlier rewrites that are not merged")
    return BranchMove(branch, old_tip, tip, base, current)


def switch_forward(
    repo: Repository,
    move: BranchMove,
    before: Mapping[str, bytes],
    after: Mapping[str, bytes],
    signals: Held,
) -> None:
    """In place of `git checkout`, which a kill leaves with empty files. HEAD moves last."""
    if (repo.current_branch(), repo.resolve("HEAD")) != (move.base_branch, move.base):
        raise Refusal("HEAD moved while fixit-pickle was running; run it again")
    if move.branch != move.base_branch:
        repo.move_branch(move.branch, move.old_tip, move.tip, _APPLIED)
    with replacing(repo.top, before, after):
        repo.stage(repo.committed(move.tip, after))
        signals.stop_if_received()
        if move.branch == move.base_branch:
            repo.move_branch(move.branch, move.old_tip, move.tip, _APPLIED)
        else:
            repo.move_head(move.branch, move.tip)


def _is_review_branch(repo: Repository, branch: str) -> bool:
    if branch == DEFAULT_BRANCH:
        return True
    if not repo.resolve(HEADS + branch):
        return False
    log = repo.run("log", "--walk-reflogs", "--format=%gs", HEADS + branch, "--")
    return _APPLIED in log.split("\n")


def _ends_in_a_rewrite(repo: Repository, branch: str) -> bool:
    return f"\n{TRAILER}: " in repo.run("cat-file", "commit", HEADS + branch)


def _taken(branch: str, by: str) -> Refusal:
    return Refusal(
        f"the branch {branch} holds {by}; choose another name with --branch, "
        f"or rename it with `git branch -m {branch} NAME`"
    )


def _require_committed(repo: Repository, base: str, paths: set[str], added: set[str]) -> None:
    committed, staged = repo.committed(base, paths), repo.staged(paths)
    if untracked := paths.difference(added, committed, staged):
        raise Refusal(f"cannot rewrite the untracked {named(untracked)}; commit first, {_IN_PLACE}")
    edited = {path for path in paths if staged.get(path) != committed.get(path)}
    if edited := edited.union(repo.differing(base, committed)):
        raise Refusal(
            f"there are uncommitted edits in {named(edited)}; commit or stash them, {_IN_PLACE}"
        )
