"""Write a plan: on a review branch where git manages the files, else in place."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..engine.commit import Commit
from ..engine.plan import Approve, Plan
from ..engine.selection import folder_of
from ..errors import HalfWay, Refusal, as_half_way
from ..signals import Held
from ..source import runs
from ..source.git import GitError
from ..source.worktree import prefix_of, top_of
from .branch import choose_branch, prepare_move, switch_forward
from .files import require_free, require_unchanged, require_writable
from .lock import writing_to
from .record import Record, Store, save_record, unfinished_records
from .repository import Repository, ignores_all, require_addable
from .swap import replacing
from .undo import roll_back, settle


@dataclass(frozen=True)
class Applied:
    # The review branch, the commit that the rewrites follow, and the branch that the user was on.
    # All are None for files that were rewritten in place.
    branch: str | None
    base: str | None
    base_branch: str | None
    # The folder that holds a copy of each file as it was.
    originals: Path


def recover(path: Path) -> bool:
    """Take back what an interrupted run left half done, if anything. Call it before planning."""
    root, around = folder_of(path).resolve(), runs.folders_around(path)
    has_claims = runs.claims_in(runs.claim_folder(root))
    if not (has_claims or any(map(runs.is_unfinished, around))):
        return False
    is_taken_back = False
    with writing_to(root, around) as signals:
        for record in unfinished_records(root):
            with as_half_way(is_taken_back):
                is_taken_back |= settle(record)
            signals.outcome = "the interrupted run before it is dealt with"
    return is_taken_back


def checking_first(approve: Approve, root: Path, branch: str | None, commit: bool) -> Approve:
    """Refuse before the first question, not after the last, if the repository is not ready."""
    _require_one_mode(branch, commit)
    is_checked = not commit

    def checked(proposed: Commit) -> bool:
        nonlocal is_checked
        if not is_checked and (repo := _repository(root, proposed.before, branch)):
            choose_branch(repo, branch)
        is_checked = True
        return approve(proposed)

    return checked


def require_ready(root: Path, branch: str | None) -> None:
    """Refuse before a long run, and not after it, if no review branch could be made."""
    if repo := _repository(root, (), branch):
        choose_branch(repo, branch)


def apply_plan(plan: Plan, branch: str | None = None, commit: bool = True) -> Applied | None:
    """Does all of it or none. Without `branch`, the current review branch or the default one."""
    _require_one_mode(branch, commit)
    if not plan.commits:
        return None
    root = plan.root.resolve()
    around = sorted({each for path in plan.after for each in runs.folders_above(root / path)})
    with writing_to(root, around) as signals:
        with signals.allowed():
            if unfinished := unfinished_records(root):
                raise Refusal(runs.interruption(unfinished[0].store.root))
            require_unchanged(root, plan.before)
            require_free(root, added := sorted(plan.after.keys() - plan.before.keys()))
            require_writable(root, plan.after)
            repo = _repository(root, plan.before, branch) if commit else None
            # A rewrite in place needs no git that works.
            with contextlib.nullcontext() if repo else contextlib.suppress(GitError):
                if added and _is_managed(root, plan.before):
                    require_addable(root, added)
        if repo:
            applied = _on_branch(plan, root, repo, branch, signals)
        else:
            applied = _in_place(plan, root, signals)
        signals.outcome = "the rewrites were all written first"
        return applied


def _require_one_mode(branch: str | None, commit: bool) -> None:
    if branch is not None and not commit:
        raise Refusal("--branch and --no-commit exclude each other; give one of them")


def _is_managed(root: Path, edited: Collection[str]) -> bool:
    """By git. A new file has no say: that git ignores it is a reason to refuse."""
    top, prefix = top_of(root), prefix_of(root)
    return bool(top and not (prefix and ignores_all(top, (prefix + p for p in edited or [""]))))


def _repository(root: Path, edited: Collection[str], branch: str | None) -> Repository | None:
    repo = Repository(top) if (top := top_of(root)) else None
    if _is_managed(root, edited):
        return repo
    if branch is not None:
        raise Refusal(f"git does not manage {root}, so it can have no branch; leave --branch out")
    return None


def _in_place(plan: Plan, root: Path, signals: Held) -> Applied:
    record = save_record(Store.in_place(root), root, plan.before, plan.after)
    with _all_or_nothing(record), replacing(root, plan.before, plan.after):
        signals.stop_if_received()
    return Applied(None, None, None, record.originals)


def _on_branch(
    plan: Plan, root: Path, repo: Repository, wanted: str | None, signals: Held
) -> Applied:
    prefix = prefix_of(root)
    with signals.allowed():
        move = prepare_move(repo, choose_branch(repo, wanted), plan.commits, prefix)
    before = {prefix + path: data for path, data in plan.before.items()}
    after = {prefix + path: data for path, data in plan.after.items()}
    # Signing can wait a long time for a passphrase.
    require_unchanged(repo.top, before)
    record = save_record(Store.in_git(repo.top), root, before, after, move)
    with _all_or_nothing(record):
        switch_forward(repo, move, before, after, signals)
    return Applied(move.branch, move.base, move.base_branch, record.originals)


@contextlib.contextmanager
def _all_or_nothing(record: Record) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        try:
            roll_back(record)
            # A file was edited after its rewrite, so the original is still needed.
            if not isinstance(error, HalfWay):
                record.discard()
        except Exception as second:
            if not isinstance(error, HalfWay):
                raise HalfWay(str(error) or str(second)) from error
        raise
    with as_half_way():
        record.end()
