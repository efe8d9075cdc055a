"""Taking an `apply` back, whether it finished or not. Each step can be repeated."""

from collections.abc import Collection
from pathlib import Path

from ..errors import Refusal
from .files import (
    content_of,
    digest,
    named,
    remove_drafts,
    replace_files,
    require_writable,
)
from .lock import writing_to
from .record import BranchMove, Record, Step, records_around, stores_around
from .repository import HEADS, Repository


def undo_last(path: Path) -> tuple[Record, list[str]]:
    """Take back the last `apply` in a folder, or of a file. Returns it, and what was restored."""
    if not path.exists():
        raise Refusal(f"{path} does not exist")
    target = path.resolve()
    root = target if target.is_dir() else target.parent
    with writing_to(root):
        for store in stores_around(root):
            store.tidy()
        records = [record for record in records_around(root) if record.concerns(target)]
        if not records:
            raise Refusal(f"nothing to undo in {path}; give the PATH that `apply` was given")
        return records[-1], take_back(records[-1])


def settle(record: Record) -> bool:
    """Deal with an unfinished record. Returns whether it had to be taken back."""
    move, step = record.move, record.unfinished
    if move and step:
        repo = Repository(record.store.root)
        # HEAD moves last in an `apply`; an `undo` has been overtaken if the user moved it on.
        is_undoing_here = step is Step.UNDOING and repo.current_branch() == move.branch
        if repo.contains("HEAD", move.tip) and not is_undoing_here:
            remove_drafts(record.store.root, record.files)
            record.end()
            return False
    take_back(record)
    return True


def take_back(record: Record, keep_edits: bool = False) -> list[str]:
    """Refuses if a file was edited since; with `keep_edits`, leaves that file as it is."""
    if record.move:
        restored = _leave_branch(record, record.move, keep_edits)
    else:
        restored, edited = _sort_files(record, record.files)
        if edited and not keep_edits:
            raise _would_lose(record, edited)
        _restore(record, restored)
    remove_drafts(record.store.root, record.files)
    record.discard()
    return restored


def _sort_files(record: Record, paths: Collection[str]) -> tuple[list[str], list[str]]:
    """The files that are as `apply` left them, and those that someone has edited since."""
    rewritten, edited = [], []
    for path in paths:
        data = content_of(record.store.root, path)
        now = None if data is None else digest(data)
        if now == record.files[path].after:
            rewritten.append(path)
        elif now != record.files[path].before:
            edited.append(path)
    return rewritten, edited


def _would_lose(record: Record, edited: Collection[str]) -> Refusal:
    originals = record.originals
    if record.unfinished:
        return Refusal(
            f"an earlier run was interrupted, and {named(edited)} changed since; compare your "
            f"files with the copies in {originals}, keep what you want, and delete {record.folder}"
        )
    way_out = "stash them first" if record.move else f"the originals are in {originals}"
    return Refusal(f"undo would lose the edits made to {named(edited)} since `apply`; {way_out}")


def _restore(record: Record, paths: Collection[str]) -> None:
    root = record.store.root
    originals = {path: record.original(path) for path in paths}
    require_writable(root, paths)
    current = {path: (root / path).read_bytes() for path in paths}
    record.begin(Step.UNDOING)
    replace_files(root, current, originals)


def _leave_branch(record: Record, move: BranchMove, keep_edits: bool) -> list[str]:
    repo = Repository(record.store.root)
    repo.require_idle(move.branch)
    tip, on_branch = repo.resolve(HEADS + move.branch), repo.current_branch() == move.branch
    is_built_on = tip not in (None, move.tip, move.old_tip)
    if is_built_on and record.unfinished:
        # The user has moved on since the interruption: only the stray files are still ours.
        return _restore_checkout(repo, record, move, keep_edits)
    if is_built_on:
        raise Refusal(
            f"undo would lose the commits made on {move.branch} since `apply`; "
            f"to keep them and drop the rewrites, run {_revert(move)}"
        )
    _require_way_back(repo, move, tip, on_branch)
    restored = []
    if record.unfinished or (on_branch and tip == move.tip):
        restored = _restore_checkout(repo, record, move, keep_edits)
    record.begin(Step.UNDOING)
    if on_branch and move.branch != move.base_branch:
        repo.move_head(move.base_branch, move.base)
    if tip == move.tip != move.old_tip:
        repo.move_branch(move.branch, tip, move.old_tip, "fixit-pickle: undo")
    return restored


def _revert(move: BranchMove) -> str:
    return f"`git revert {move.base[:12]}..{move.tip[:12]}`"


def _require_way_back(repo: Repository, move: BranchMove, tip: str | None, on_branch: bool) -> None:
    if not on_branch:
        if repo.contains("HEAD", move.tip):
            raise Refusal(f"the rewrites are merged already; take them back with {_revert(move)}")
        repo.require_not_checked_out(move.branch)
    elif move.base_branch and move.base_branch != move.branch:
        if repo.resolve(HEADS + move.base_branch) != move.base or tip != move.tip:
            raise Refusal(
                f"{move.base_branch} or {move.branch} has moved since `apply`; "
                "switch to the branch that you want with `git switch`, and run this again"
            )
        repo.require_not_checked_out(move.base_branch)


def _restore_checkout(
    repo: Repository, record: Record, move: BranchMove, keep_edits: bool
) -> list[str]:
    """Put the files and their index entries back."""
    old = repo.committed(move.base, record.files)
    if repo.resolve("HEAD") != move.tip:
        # What was committed after an interruption is the user's now.
        head = repo.committed("HEAD", old)
        old = {path: entry for path, entry in old.items() if head.get(path) == entry}
    # Unreferenced commits of an interrupted run may have been collected.
    new = repo.committed(move.tip, old) if repo.resolve(f"{move.tip}^{{commit}}") else old
    rewritten, unknown = _sort_files(record, old)
    # A checkout since then may have changed the line ends and nothing else.
    edited = set(repo.differing({path: new[path] for path in unknown}))
    rewritten += set(unknown) - edited
    staged = repo.staged(old)
    restaged = {path for path in old if staged.get(path) not in (old[path], new[path])}
    if (edited or restaged) and not keep_edits:
        raise _would_lose(record, edited | restaged)
    _restore(record, rewritten)
    if entries := {p: e for p, e in old.items() if p not in restaged and staged[p] != e}:
        repo.stage(entries)
    return sorted(rewritten)
