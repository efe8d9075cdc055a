"""Taking an `apply` back, whether it finished or not. Each step can be repeated."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ..errors import HalfWay, Refusal, as_half_way, quoted
from ..source.runs import Step, folders_around
from .copies import require_no_copies
from .files import content_of, digest, named, require_writable
from .lock import writing_to
from .record import BranchMove, Record, records_around, stores_around, unfinished_records
from .repository import HEADS, NO_FILE, Entry, Repository
from .swap import replacing

_UNDONE = "fixit-pickle: undo"


class Undone(NamedTuple):
    restored: list[str]
    removed: list[str]
    # The review branch under the name that it has now, if that was moved back or removed.
    move: BranchMove | None


class _WayBack(NamedTuple):
    # The files to restore, with the very bytes that were found to be ours.
    files: Mapping[str, bytes]
    git_steps: list[Callable[[], None]]
    move: BranchMove | None = None


def undo_last(path: Path) -> Undone:
    """Take back the last `apply` in a folder, or of a file."""
    if not path.exists():
        raise Refusal(f"{path} does not exist")
    target = path.resolve()
    root = target if target.is_dir() else target.parent
    with writing_to(root, folders_around(target)) as signals:
        for store in stores_around(root):
            store.tidy()
        records = unfinished_records(root) or [
            record for record in reversed(records_around(root)) if record.concerns(target)
        ]
        if not records:
            raise Refusal(
                f"nothing to undo in {path}; give the PATH that `apply` was given, as the same user"
            )
        undone = _take_back(records[0])
        signals.outcome = "the undo was finished first"
        return undone


def settle(record: Record) -> bool:
    """Deal with an unfinished record. Returns whether it had to be taken back."""
    move, step = record.move, record.unfinished
    if move and step:
        repo = Repository(record.store.root)
        # HEAD moves last in an `apply`; an `undo` has been overtaken if the user moved it on.
        is_undoing_here = step is Step.UNDOING and repo.current_branch() == move.branch
        if repo.contains("HEAD", move.tip) and not is_undoing_here:
            record.clear_beside_files()
            record.end()
            return False
    _take_back(record)
    return True


def roll_back(record: Record) -> None:
    """What is left to do when an `apply` has failed. A file that someone edited stays as it is."""
    _follow(record, _way_back(record, keep_edits=True))


def _take_back(record: Record) -> Undone:
    with as_half_way(bool(record.put_back_missing())):
        if record.move:
            Repository(record.store.root).require_idle(record.move.branch)
        way = _way_back(record, keep_edits=False)
        _follow(record, way)
    with as_half_way():
        record.discard()
    removed = way.files.keys() & record.added
    return Undone(sorted(way.files.keys() - removed), sorted(removed), way.move)


def _follow(record: Record, way: _WayBack) -> None:
    """If it fails, it has changed nothing, or raises HalfWay."""
    root, was_finished = record.store.root, not record.unfinished
    originals = {path: record.original(path) for path in way.files if record.files[path].before}
    require_writable(root, way.files)
    if way.files or way.git_steps:
        record.begin(Step.UNDOING)
    has_changed = False
    try:
        with replacing(root, way.files, originals):
            for step in way.git_steps:
                step()
                has_changed = True
            has_changed = True
    except Exception as error:
        with as_half_way():
            if has_changed or isinstance(error, HalfWay):
                raise
            if was_finished:
                record.end()
        raise


def _way_back(record: Record, keep_edits: bool) -> _WayBack:
    """Changes nothing. Without `keep_edits`, refuses if a file was edited since."""
    if record.move:
        return _way_off_branch(Repository(record.store.root), record, record.move, keep_edits)
    rewritten, edited = _sort_files(record, record.files)
    if edited and not keep_edits:
        raise _would_lose(record, edited)
    return _WayBack(rewritten, [])


def _sort_files(
    record: Record, paths: Collection[str]
) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """The files that are as `apply` left them, and those that someone has edited since."""
    rewritten, edited = {}, {}
    for path in paths:
        data, (before, after) = content_of(record.store.root, path), record.files[path]
        if data is None:
            if before or os.path.lexists(record.store.root / path):
                edited[path] = b""
        elif digest(data) == after:
            rewritten[path] = data
        elif digest(data) != before:
            edited[path] = data
    return rewritten, edited


def _would_lose(record: Record, edited: Collection[str]) -> Refusal:
    originals = record.originals
    if new := [p for p in record.added if p in edited and os.path.lexists(record.store.root / p)]:
        return Refusal(
            f"{named(new)} is not as `apply` writes it, and would be removed to take that run "
            "back; move it away, and run this again"
        )
    if record.unfinished:
        return Refusal(
            f"an earlier run was interrupted, and {named(edited)} changed since; compare your "
            f"files with the copies in {originals}, keep what you want, and delete {record.folder}"
        )
    way_out = "stash them first" if record.move else f"the originals are in {originals}"
    return Refusal(f"undo would lose the edits made to {named(edited)} since `apply`; {way_out}")


def _way_off_branch(
    repo: Repository, record: Record, move: BranchMove, keep_edits: bool
) -> _WayBack:
    branch = repo.name_now(move.branch, move.tip)
    base_branch = move.base_branch and repo.name_now(move.base_branch, move.base)
    if move.base_branch == move.branch:
        move = replace(move, branch=branch, base_branch=branch)
    # Renamed over the user's own branch, the review branch is as good as merged.
    elif branch != base_branch:
        move = replace(move, branch=branch, base_branch=base_branch)
    tip, on_branch = repo.resolve(HEADS + move.branch), repo.current_branch() == move.branch
    if not record.unfinished or (not on_branch and repo.contains("HEAD", move.tip)):
        require_no_copies(repo, record, move)
    files: Mapping[str, bytes] = {}
    steps: list[Callable[[], None]] = []
    if record.unfinished or (on_branch and tip == move.tip):
        files, steps, _ = _way_out_of_checkout(repo, record, move, keep_edits)
    if tip != move.tip:
        # What the user has since made of the branch is theirs.
        return _WayBack(files, steps)
    if not on_branch:
        repo.require_not_checked_out(move.branch)
    elif move.branch != move.base_branch:
        _require_way_to_base(repo, move)
        steps.append(partial(repo.move_head, move.base_branch, move.base))
    if tip != move.old_tip:
        steps.append(partial(repo.move_branch, move.branch, tip, move.old_tip, _UNDONE))
    return _WayBack(files, steps, move)


def _require_way_to_base(repo: Repository, move: BranchMove) -> None:
    if not move.base_branch:
        return
    now, name = repo.resolve(HEADS + move.base_branch), quoted(move.base_branch)
    if not now:
        raise Refusal(
            f"{move.base_branch}, the branch to go back to, no longer exists; "
            f"make it anew with `git branch {name} {move.base[:12]}`, and run this again"
        )
    if now != move.base:
        raise Refusal(
            f"{move.base_branch} has moved since `apply`; "
            f"go there with `git switch {name}`, and run this again"
        )
    repo.require_not_checked_out(move.base_branch)


def _way_out_of_checkout(
    repo: Repository, record: Record, move: BranchMove, keep_edits: bool
) -> _WayBack:
    """For the files and their index entries."""
    # git wants a well-formed id even to remove an entry.
    absent = dict.fromkeys(record.added, Entry(NO_FILE, "0" * len(move.base)))
    old = absent | repo.committed(move.base, record.files)
    if repo.resolve("HEAD") != move.tip:
        # What was committed after an interruption is the user's now.
        head = absent | repo.committed("HEAD", old)
        old = {path: entry for path, entry in old.items() if head.get(path) == entry}
    # Unreferenced commits of an interrupted run may have been collected.
    tip = move.tip if repo.resolve(f"{move.tip}^{{commit}}") else move.base
    new, staged = absent | repo.committed(tip, old), absent | repo.staged(old)
    rewritten, unknown = _sort_files(record, old)
    # A checkout since then may have changed the line ends and nothing else.
    edited = set(repo.differing(tip, unknown))
    edited.update(p for p, data in unknown.items() if content_of(repo.top, p) != data)
    # git would not see an edit that a filter strips, or any once the commits are collected.
    for path in unknown.keys() - edited:
        lines = unknown[path].replace(b"\r\n", b"\n")
        if record.files[path].after not in map(digest, (lines, lines.replace(b"\n", b"\r\n"))):
            if path in absent or not repo.checks_out_as(tip, path, lines):
                edited.add(path)
    rewritten |= {path: data for path, data in unknown.items() if path not in edited}
    restaged = {path for path in old if staged.get(path) not in (old[path], new[path])}
    if (edited or restaged) and not keep_edits:
        raise _would_lose(record, edited | restaged)
    entries = {p: e for p, e in old.items() if p not in restaged and staged[p] != e}
    return _WayBack(rewritten, [partial(repo.stage, entries)] if entries else [])
