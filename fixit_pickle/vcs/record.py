"""The undo record: what one `apply` replaced. docs/guarantees.md describes the format."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import stat
from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import NamedTuple

from ..errors import Refusal
from ..source.runs import GIT_STORE, STORE, Step, interruption, is_unfinished
from ..source.walk import SUFFIXES
from ..source.worktree import git_folder, top_of
from .files import copy_owner, digest, write_durably
from .swap import clear_beside, put_back

VERSION = 2
_SCRAP = ".tmp"
_ORIGINALS = "originals"
_COMMIT = re.compile(r"[0-9a-f]{40,64}")


@dataclass(frozen=True)
class BranchMove:
    branch: str
    # Where the branch was; None if it is new.
    old_tip: str | None
    tip: str
    # Where HEAD was; the branch is None if it was detached.
    base: str
    base_branch: str | None


class Digests(NamedTuple):
    # None for a file that the run added.
    before: str | None
    after: str


class Store(NamedTuple):
    folder: Path
    # The paths in its records start here.
    root: Path

    @classmethod
    def in_place(cls, root: Path) -> Store:
        return cls(root / STORE, root)

    @classmethod
    def in_git(cls, top: Path) -> Store:
        return cls((git_folder(top) or top / ".git") / GIT_STORE, top)

    def record_folders(self) -> list[Path]:
        if self.folder.is_symlink():
            raise Refusal(f"{self.folder} is a link, and must be a folder; remove it")
        folders = self.folder.iterdir() if self.folder.is_dir() else ()
        return [each for each in folders if each.name.isdecimal() and not each.is_symlink()]

    def create(self) -> None:
        if not self.folder.exists():
            self.folder.mkdir(0o700)
            copy_owner(self.folder.parent, self.folder)
        self._restrict()
        if not (ignore := self.folder / ".gitignore").exists():
            write_durably(ignore, b"*\n")
            with contextlib.suppress(OSError):
                ignore.chmod(self.folder.stat().st_mode & 0o644)

    def _restrict(self) -> None:
        """Each record is its owner's. Only those who can write to the tree may add theirs."""
        with contextlib.suppress(OSError):
            above = self.folder.parent.stat().st_mode
            shared = (0o070 if above & stat.S_IWGRP else 0) | (0o007 if above & stat.S_IWOTH else 0)
            self.folder.chmod(0o700 | shared | above & (stat.S_ISGID | stat.S_ISVTX))
        for record in self.record_folders():
            with contextlib.suppress(OSError):
                record.chmod(0o700)

    def tidy(self) -> None:
        """Remove what a killed run left half written, and the folder once it holds no record."""
        records = self.record_folders()
        for scrap in self.folder.glob(f"[0-9]*{_SCRAP}"):
            if os.access(scrap, os.W_OK):
                shutil.rmtree(scrap)
        if records:
            self._restrict()
        elif self.folder.is_dir():
            (self.folder / ".gitignore").unlink(missing_ok=True)
            if not any(self.folder.iterdir()):
                self.folder.rmdir()


@dataclass(frozen=True)
class Record:
    store: Store
    folder: Path
    files: Mapping[str, Digests]
    # None for files that were rewritten in place.
    move: BranchMove | None

    @property
    def originals(self) -> Path:
        return self.folder / _ORIGINALS

    @property
    def added(self) -> set[str]:
        return {path for path, digests in self.files.items() if digests.before is None}

    @property
    def unfinished(self) -> Step | None:
        return next((step for step in reversed(Step) if (self.folder / step).exists()), None)

    def concerns(self, target: Path) -> bool:
        return any((self.store.root / path).is_relative_to(target) for path in self.files)

    def begin(self, step: Step) -> None:
        (self.folder / step).touch(0o600)

    def end(self) -> None:
        for step in Step:
            (self.folder / step).unlink(missing_ok=True)

    def original(self, path: str) -> bytes:
        file = _original(self.folder, path)
        data = file.read_bytes() if file.is_file() else None
        if data is None or digest(data) != self.files[path].before:
            raise _damaged(self.folder, f"its copy of {path} is missing or altered")
        return data

    def put_back_missing(self) -> list[Path]:
        return [file for file in self._on_disk() if put_back(file)]

    def clear_beside_files(self) -> None:
        for file, digests in self._on_disk().items():
            clear_beside(file, digests)

    def _on_disk(self) -> dict[Path, Digests]:
        files = ((self.store.root / path, digests) for path, digests in self.files.items())
        return {file: digests for file, digests in files if file.resolve() == file}

    def discard(self) -> None:
        self.clear_beside_files()
        self.store.tidy()
        self.folder.rename(self.folder.with_suffix(_SCRAP))
        self.store.tidy()


def records_around(root: Path) -> list[Record]:
    """Those of a folder and of its work tree. The newest is last."""
    records = (_load(store, folder) for store, folder in _readable_around(root))
    return sorted(records, key=lambda record: int(record.folder.name))


def unfinished_records(root: Path) -> list[Record]:
    """The newest is first. A damaged record of a finished run is in nobody's way."""
    folders = sorted(_readable_around(root), key=lambda each: -int(each[1].name))
    marked = [_load(store, f) for store, f in folders if any((f / step).exists() for step in Step)]
    for store in stores_around(root):
        # Another user's, which only they can take back.
        if not marked and is_unfinished(store.root):
            raise Refusal(interruption(store.root))
    return marked


def stores_around(root: Path) -> list[Store]:
    top = top_of(root)
    return [Store.in_place(root.resolve()), *([Store.in_git(top)] if top else [])]


def _folders_around(root: Path) -> list[tuple[Store, Path]]:
    return [(store, folder) for store in stores_around(root) for folder in store.record_folders()]


def _readable_around(root: Path) -> list[tuple[Store, Path]]:
    return [each for each in _folders_around(root) if os.access(each[1], os.R_OK)]


def save_record(
    store: Store,
    root: Path,
    before: Mapping[str, bytes],
    after: Mapping[str, bytes],
    move: BranchMove | None = None,
) -> Record:
    """It appears whole or not at all, and marked as `applying`."""
    taken = [int(folder.name) for _, folder in _folders_around(root)]
    folder = store.folder / f"{max(taken, default=0) + 1:04}"
    old = {path: digest(data) for path, data in before.items()}
    files = {path: Digests(old.get(path), digest(after[path])) for path in sorted(after)}
    content = {
        # The lowest that will do, so that an older release can still undo the run.
        "version": 1 if all(p in old and p.endswith(".py") for p in files) else VERSION,
        "files": {path: digests._asdict() for path, digests in files.items()},
        "git": asdict(move) if move else None,
    }
    draft = folder.with_suffix(_SCRAP)
    store.tidy()
    try:
        store.create()
        draft.mkdir(0o700)
        for path in before:
            for each in reversed(_original(Path(), path).parents):
                (draft / each).mkdir(0o700, exist_ok=True)
            write_durably(_original(draft, path), before[path])
        write_durably(draft / "record.json", json.dumps(content, indent=2).encode() + b"\n")
        (draft / Step.APPLYING).touch(0o600)
        draft.rename(folder)
    finally:
        store.tidy()
    return Record(store, folder, files, move)


def _original(folder: Path, path: str) -> Path:
    # The suffix keeps linters and test runners away from it.
    return folder / _ORIGINALS / f"{path}.orig"


def _load(store: Store, folder: Path) -> Record:
    try:
        content = json.loads((folder / "record.json").read_bytes())
        if content["version"] not in (1, VERSION):
            raise Refusal(
                f"the undo record {folder} has format version {content['version']}, and this "
                f"fixit-pickle reads up to {VERSION}; upgrade it, or delete that folder"
            )
        files = {path: Digests(d["before"], d["after"]) for path, d in content["files"].items()}
        move = BranchMove(**content["git"]) if content["git"] else None
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise _damaged(folder, f"record.json cannot be read: {error}") from error
    # A record can arrive with a download, so it must not steer a write out of its own folder.
    for path in files:
        if Path(path).anchor or ".." in Path(path).parts or not _may_be_source(path):
            raise _damaged(folder, f"it names {path}")
    if move and not _is_sound(move, store):
        raise _damaged(folder, "its `git` entry is not valid")
    return Record(store, folder, files, move)


def _may_be_source(path: str) -> bool:
    """A script may lack a suffix, but so do git's hooks. `GIT~1` is `.git` on Windows."""
    return path.endswith(SUFFIXES) or not re.search(r"(^|[/\\])\.|~|\.[^/]*$", path)


def _is_sound(move: BranchMove, store: Store) -> bool:
    commits = (move.base, move.tip, move.old_tip or move.base)
    return (
        store == Store.in_git(store.root)
        and all(isinstance(value, str | None) for value in astuple(move))
        and all(commit and _COMMIT.fullmatch(commit) for commit in commits)
        and bool(move.branch)
    )


def _damaged(folder: Path, how: str) -> Refusal:
    return Refusal(f"the undo record {folder} is damaged ({how}); delete that folder to go on")
