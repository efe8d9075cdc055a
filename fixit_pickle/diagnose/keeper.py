"""Putting files back after a run. What stands in their way is set aside, not deleted."""

import contextlib
import filecmp
import json
import math
import os
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from .. import signals
from . import snapshot
from .probe.originals import signature

Record = dict[str, Any]

REPLACED = "replaced"
# A look may come between the claim of a file and its opening.
_OPENING_S = 1
# These would corrupt the database that is put back beside them.
_JOURNALS = ("-wal", "-shm", "-journal")


class Restore(StrEnum):
    EXISTING = "existing"
    ALL = "all"
    NONE = "none"


class Fate(StrEnum):
    PUT_BACK = "put-back"
    NEW = "new"
    SET_ASIDE = "set-aside"
    LEFT = "left"
    LOST = "lost"


_WORDS = {
    Fate.PUT_BACK: "put back",
    Fate.NEW: "new",
    Fate.SET_ASIDE: "new, and set aside",
    Fate.LEFT: "changed, perhaps not by the command, and left so; the earlier version is {}",
    Fate.LOST: "changed in place, perhaps not by the command, and too large to have been copied",
}


@dataclass(frozen=True)
class FileChange:
    path: str
    fate: Fate
    # Where the version that is not at `path` is kept.
    other_version: str | None = None

    def __str__(self) -> str:
        return f"{self.path}: {_WORDS[self.fate].format(self.other_version)}"


def shown(path: str) -> str:
    """From the current folder, if it is below that."""
    whole, here = Path(path), Path.cwd()
    return (whole.relative_to(here) if whole.is_relative_to(here) else whole).as_posix()


class Keeper:
    """For the runs of one `verify`. Without a store, it does nothing."""

    def __init__(self, root: Path, store: Path | None) -> None:
        self._root, self._store, self._is_on = root, store or Path(), store is not None
        # What the probe saw the program about to change, and what merely was there.
        self._claimed, self._snapshot = self._store / "claimed", self._store / "snapshot"
        # When its open files were listed, and the last time at which each was among them.
        self._looks: list[float] = []
        self._open_at: dict[str, float] = {}
        self._new: list[str] = []
        self._changes: dict[str, FileChange] = {}

    @contextlib.contextmanager
    def guarding(self) -> Iterator[str]:
        """For one run, which starts as the first did. Gives the probe's folder, if any."""
        if not self._is_on:
            yield ""
            return
        self.remove_new()
        self._looks, self._open_at = [], {}
        try:
            self._claimed.mkdir()
            self._snapshot.mkdir()
            snapshot.take(self._root, self._snapshot)
            yield str(self._claimed)
        finally:
            with signals.ignored():
                self.put_back()

    def note_open(self, paths: Iterable[str]) -> None:
        """`paths` are those that the program may be writing now."""
        listed = list(paths)
        self._looks.append(time.time())
        self._open_at.update(dict.fromkeys(listed, self._looks[-1]))

    def put_back(self, is_stale: bool = False) -> None:
        """Long after the run, any file that is there may be the user's work."""
        claimed = _records(self._claimed)
        own = {p for p, each in claimed.items() if not is_stale and self._is_own(p, each["at"])}
        new = {path for path in own if not claimed[path]["was"]}
        moved = {tuple(each["was"]) for each in claimed.values() if each["was"]}
        for path in new:
            is_unfinished = path in self._open_at and self._open_at[path] == self._looks[-1]
            if is_unfinished or path.endswith(_JOURNALS) or tuple(signature(path) or ()) in moved:
                self._remove(path)
        # A folder comes before what it holds.
        for path, record in sorted(claimed.items()):
            self._restore(record, path in own)
        for path, record in _records(self._snapshot).items():
            if signature(path) != record["was"]:
                # Only Linux tells writing from reading.
                is_written = sys.platform == "linux" and path in self._open_at.keys() - claimed
                self._restore(record, path in new or (is_written and self._is_own(path, 0)))
            new.discard(path)
        self._new = sorted((p for p in new if Path(p).is_relative_to(self._root)), reverse=True)
        for path in self._new:
            if _is_folder(path):
                self._remove(path)
            elif os.path.lexists(path):
                self._note(path, Fate.NEW)
        for folder in (self._claimed, self._snapshot):
            shutil.rmtree(folder, ignore_errors=True)

    def _is_own(self, path: str, claimed_at: float) -> bool:
        """What was written after the program was seen to have closed it is someone else's."""
        last_sign = max(claimed_at, self._open_at.get(path, 0))
        closed_by = next((each for each in self._looks if each > last_sign + _OPENING_S), math.inf)
        return not os.path.isfile(path) or os.lstat(path).st_mtime <= closed_by

    def _restore(self, record: Record, is_own: bool) -> None:
        path, entry, is_folder = record["path"], record["entry"], stat.S_ISDIR(record["mode"])
        if _is_folder(path) if is_folder else not os.path.lexists(entry):
            return
        is_intact = signature(entry) == record["kept"]
        # After an error, the report says where the earlier version is.
        with contextlib.suppress(OSError):
            if _are_alike(path, entry):
                if not is_intact:
                    self._note(path, Fate.LOST)
                elif is_own and os.lstat(entry).st_ino == record["inode"]:
                    # The program had a copy, which lacks the file's owner and other links.
                    os.replace(entry, path)
                return
            if is_own or not os.path.lexists(path):
                aside = self._set_aside(path, path, REPLACED)
                os.makedirs(os.path.dirname(path), exist_ok=True)
                if is_folder:
                    os.mkdir(path, stat.S_IMODE(record["mode"]))
                else:
                    shutil.move(entry, path)
                    self._note(path, Fate.PUT_BACK if is_intact else Fate.LOST, aside)
                return
        if earlier := self._set_aside(entry, path, "earlier"):
            self._note(path, Fate.LEFT, earlier)

    def remove_new(self) -> None:
        """Those below the working folder. Elsewhere they are mostly a library's downloads."""
        for path in self._new:
            self._remove(path)
        self._new = []

    def _remove(self, path: str) -> None:
        """A folder goes only if it is empty."""
        with contextlib.suppress(OSError):
            if _is_folder(path):
                os.rmdir(path)
            elif aside := self._set_aside(path, path, REPLACED):
                self._note(path, Fate.SET_ASIDE, aside)

    def _set_aside(self, source: str, path: str, shelf: str) -> str | None:
        if not os.path.lexists(source):
            return None
        (self._store / shelf).mkdir(exist_ok=True)
        folder = tempfile.mkdtemp(prefix="", dir=self._store / shelf)
        return str(shutil.move(source, os.path.join(folder, os.path.basename(path))))

    def _note(self, path: str, fate: Fate, other_version: str | None = None) -> None:
        if path not in self._changes or self._changes[path].fate not in (Fate.LEFT, Fate.LOST):
            self._changes[path] = FileChange(shown(path), fate, other_version)

    def take_changes(self) -> tuple[FileChange, ...]:
        return tuple(self._changes.pop(path) for path in sorted(self._changes))


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _are_alike(path: str, entry: str) -> bool:
    if os.path.islink(path) and os.path.islink(entry):
        return os.readlink(path) == os.readlink(entry)
    are_files = all(os.path.isfile(each) and not os.path.islink(each) for each in (path, entry))
    return are_files and filecmp.cmp(path, entry)


def _records(folder: Path) -> dict[str, Record]:
    records = (
        {**json.loads(f.read_bytes()), "entry": str(f.with_suffix("")), "at": f.stat().st_mtime}
        for f in folder.glob("*.json")
    )
    return {record["path"]: record for record in records}
