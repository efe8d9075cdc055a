"""Write a plan: on a review branch where git manages the files, else in place."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..engine.commit import Commit
from ..engine.plan import Approve, Plan
from ..errors import Refusal
from ..source.worktree import prefix_of, top_of
from .branch import choose_branch, prepare_move, switch_forward
from .files import replace_files, require_unchanged, require_writable
from .lock import writing_to
from .record import Record, Store, save_record, unfinished_records
from .repository import Repository
from .undo import settle, take_back


@dataclass(frozen=True)
class Applied:
    # The review branch, the commit that the rewrites follow, and the branch that the user was on.
    # All are None for files that were rewritten in place.
    branch: str | None
    base: str | None
    base_branch: str | None
    # The folder that holds a copy of each file as it was.
    originals: Path


def recover(root: Path) -> bool:
    """Take back what an interrupted run left half done, if anything. Call it before planning."""
    if not unfinished_records(root):
        return False
    with writing_to(root.resolve()):
        taken_back = [settle(record) for record in unfinished_records(root)]
    return any(taken_back)


def checking_first(approve: Approve, root: Path, branch: str | None, commit: bool) -> Approve:
    """Refuse before the first question, not after the last, if the repository is not ready."""
    _require_one_mode(branch, commit)
    is_checked = not commit

    def checked(proposed: Commit) -> bool:
        nonlocal is_checked
        if not is_checked and (repo := _repository(root, list(proposed.after), branch)):
            choose_branch(repo, branch)
        is_checked = True
        return approve(proposed)

    return checked


def apply_plan(plan: Plan, branch: str | None = None, commit: bool = True) -> Applied | None:
    """Does all of it or none. Without `branch`, the current review branch or the default one."""
    _require_one_mode(branch, commit)
    if not plan.commits:
        return None
    root = plan.root.resolve()
    with writing_to(root):
        if unfinished_records(root):
            raise Refusal("an earlier run was interrupted; run `fixit-pickle undo` first")
        require_unchanged(root, plan.before)
        require_writable(root, plan.after)
        repo = _repository(root, list(plan.after), branch) if commit else None
        return _on_branch(plan, root, repo, branch) if repo else _in_place(plan, root)


def _require_one_mode(branch: str | None, commit: bool) -> None:
    if branch is not None and not commit:
        raise Refusal("--branch and --no-commit exclude each other; give one of them")


def _repository(root: Path, paths: list[str], branch: str | None) -> Repository | None:
    top, prefix = top_of(root), prefix_of(root)
    repo = Repository(top) if top else None
    if repo and not (prefix and repo.ignores_all(prefix + path for path in paths)):
        return repo
    if branch is not None:
        raise Refusal(f"git does not manage {root}, so it can have no branch; leave --branch out")
    return None


def _in_place(plan: Plan, root: Path) -> Applied:
    record = save_record(Store.in_place(root), root, plan.before, plan.after)
    with _all_or_nothing(record):
        replace_files(root, plan.before, plan.after)
    return Applied(None, None, None, record.originals)


def _on_branch(plan: Plan, root: Path, repo: Repository, wanted: str | None) -> Applied:
    prefix = prefix_of(root)
    move = prepare_move(repo, choose_branch(repo, wanted), plan.commits, prefix)
    before = {prefix + path: data for path, data in plan.before.items()}
    after = {prefix + path: data for path, data in plan.after.items()}
    # Signing can wait a long time for a passphrase.
    require_unchanged(repo.top, before)
    record = save_record(Store.in_git(repo.top), root, before, after, move)
    with _all_or_nothing(record):
        switch_forward(repo, move, before, after)
    return Applied(move.branch, move.base, move.base_branch, record.originals)


@contextlib.contextmanager
def _all_or_nothing(record: Record) -> Iterator[None]:
    try:
        yield
        record.end()
    except BaseException as error:
        try:
            take_back(record, keep_edits=True)
        except (Refusal, OSError):
            raise Refusal(
                f"stopped half way ({str(error) or 'interrupted'}); nothing is lost: "
                "run `fixit-pickle apply` again to finish, or `fixit-pickle undo` to go back"
            ) from error
        raise
