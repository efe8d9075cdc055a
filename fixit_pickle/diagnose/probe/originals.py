"""Keeping a file as it is now, so that it can be put back. `verify` uses this too.

An entry is the file itself, by a hard link if possible, and a `.json` that says where it belongs.
"""

import contextlib
import hashlib
import json
import os
import shutil
import stat
import time
from typing import Callable, List, Optional

# What is about to happen: the name goes, the content goes, or the content may change.
MOVE, TRUNCATE, UPDATE = "move", "truncate", "update"
# For one process. More than this is a data set.
MAX_COPIED = 512 << 20
_LOCK_S = 120
_copied = 0


def signature(path: str) -> Optional[List[int]]:
    with contextlib.suppress(OSError):
        found = os.lstat(path)
        return [found.st_size, found.st_mtime_ns]
    return None


def entry_for(folder: str, path: str) -> str:
    digest = hashlib.sha256(os.fsencode(os.path.normcase(path))).hexdigest()
    return os.path.join(folder, digest[:24])


def keep(folder: str, path: str, how: str) -> None:
    """After this, `how` cannot harm what was at `path`. Raises OSError if it could."""
    entry, deadline = entry_for(folder, path), time.monotonic() + _LOCK_S
    # Workers open one file at once.
    while True:
        with contextlib.suppress(FileExistsError, PermissionError):
            os.mkdir(entry + ".lock")
            break
        if time.monotonic() > deadline:
            raise OSError("another process did not finish keeping it")
        time.sleep(0.005)
    try:
        if not os.path.exists(entry + ".json"):
            record(entry, path, _link_or_copy)
        # Not only this entry may share its content: the file may have been renamed to `path`.
        if how != MOVE and os.path.isfile(path) and os.stat(path).st_nlink > 1:
            _detach(entry, path, how)
        # This tells `verify` when the program last meant to change it.
        os.utime(entry + ".json")
    finally:
        os.rmdir(entry + ".lock")


def record(entry: str, path: str, copy: Callable[[str, str], object]) -> None:
    was = signature(path)
    mode, inode = os.lstat(path)[:2] if was else (0, 0)
    if stat.S_ISLNK(mode):
        shutil.copy2(path, entry, follow_symlinks=False)
    elif stat.S_ISREG(mode):
        copy(path, entry)
    fields = {"path": path, "was": was, "mode": mode, "inode": inode, "kept": signature(entry)}
    with open(entry + ".part", "w") as file:
        json.dump(fields, file)
    os.replace(entry + ".part", entry + ".json")


def _link_or_copy(path: str, entry: str) -> None:
    # An empty file is often a lock, which must stay the one file that it is.
    if os.path.getsize(path):
        with contextlib.suppress(OSError):
            return os.link(path, entry)
    return _copy(path, entry)


def _detach(entry: str, path: str, how: str) -> None:
    """Give the program a file of its own to write to."""
    spare = entry + ".spare"
    if how == TRUNCATE:
        open(spare, "wb").close()
        shutil.copymode(path, spare)
    else:
        _copy(path, spare)
    try:
        os.replace(spare, path)
    except OSError:
        # Windows replaces no open file, and a folder may be read-only: keep a copy instead.
        if not os.path.exists(entry) or not os.path.samefile(entry, path):
            raise
        if how == TRUNCATE:
            _copy(path, spare)
        os.replace(spare, entry)


def _copy(path: str, target: str) -> None:
    global _copied
    if _copied + os.path.getsize(path) > MAX_COPIED:
        raise OSError(f"that would take copies of over {MAX_COPIED >> 20} MB")
    _copied += os.path.getsize(path)
    shutil.copy2(path, target)
