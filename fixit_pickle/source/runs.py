"""Signs of other runs in a tree: one that is writing now, or one that stopped half way.

It only reads, since every command asks. vcs/lock.py and vcs/record.py leave the signs.
"""

import contextlib
import os
import stat
import sys
from enum import StrEnum
from pathlib import Path

from ..errors import Refusal, quoted, warn
from .project_root import is_catch_all, project_root
from .settings import load_settings
from .walk import find_sources
from .worktree import git_folder, top_of

STORE = ".fixit-pickle"
GIT_STORE = "fixit-pickle"
CLAIM = ".fixit-pickle-lock-"


class Step(StrEnum):
    """An empty file of this name marks an undo record while the step is under way."""

    APPLYING = "applying"
    UNDOING = "undoing"


def folders_above(file: Path) -> list[Path]:
    """Each folder in which a run that writes the file may have started. The nearest is first."""
    found, top = [file.parent], top_of(file.parent)
    for above in file.parent.parents:
        # Anyone can leave a file in a sticky folder such as /tmp.
        if top in found or above.stat().st_mode & stat.S_ISVTX:
            break
        found.append(above)
    return found


def folders_around(*paths: Path) -> list[Path]:
    """Each folder in which a run on the same project as one of the paths may have started."""
    starts = {(path if os.path.isdir(path) else path.parent).resolve() for path in paths}
    found: set[Path] = set()
    for start in sorted(starts):
        # A command that needs the settings refuses faulty ones itself, and `undo` needs none.
        with contextlib.suppress(Refusal):
            # A folder that its project ignores is a project of its own.
            for root in (project_root(start), start) if start not in found else ():
                # A lone script in a home folder has nothing to do with all that lies below.
                is_project = not is_catch_all(root) or root in map(Path.resolve, paths)
                if is_project and root not in found:
                    found |= _source_folders(root)
    return sorted(found.union(*(folders_above(start / STORE) for start in starts)))


def _source_folders(root: Path) -> set[Path]:
    below = {Path(name).parent for name in find_sources(root, load_settings(root)).paths}
    return {root, *(root / each for folder in below for each in (folder, *folder.parents))}


def claim_folder(folder: Path) -> Path:
    """Where a run that writes in this folder keeps its claim."""
    top = top_of(folder)
    return (top and git_folder(top)) or folder


def claims_in(folder: Path) -> list[Path]:
    return [folder / name for name in _names_in(folder) if name.startswith(CLAIM)]


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def lock(descriptor: int, probe: bool) -> None:
    """Raises OSError unless it gets the lock. The system frees it when the process ends."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if probe else msvcrt.LK_LOCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB if probe else fcntl.LOCK_EX)


def machine() -> str:
    import platform
    import zlib

    return f"{zlib.crc32(os.fsencode(platform.node())):08x}"


def claimant(claim: Path, tree: Path) -> str | None:
    """What to tell of the run that made a claim. None only if that run has surely ended."""
    unsure = (
        f"another fixit-pickle is writing to {tree}, or was interrupted there; "
        f"once you know that it has ended, delete {claim}"
    )
    try:
        with claim.open("rb") as file:
            try:
                lock(file.fileno(), probe=True)
            except (BlockingIOError, PermissionError):
                return f"another fixit-pickle is writing to {tree}; let it finish"
    except FileNotFoundError:
        return None
    except OSError:
        return unsure
    # On some network file systems a lock holds only within one machine.
    return None if claim.name.startswith(CLAIM + machine()) else unsure


def is_unfinished(folder: Path) -> bool:
    """Whether a record that is kept for this very folder is marked."""
    own = git_folder(folder)
    stores = [folder / STORE, *([own / GIT_STORE] if own else [])]
    records = [store / name for store in stores for name in _names_in(store) if name.isdecimal()]
    if any(os.path.exists(record / step) for record in records for step in Step):
        return True
    # Another user's records are private, but a run of theirs that did not finish left its claim.
    if any(os.path.isdir(each) and not os.access(each, os.R_OK) for each in (*stores, *records)):
        theirs = (each for each in claims_in(claim_folder(folder)) if not os.access(each, os.W_OK))
        return any(not claimant(claim, folder) for claim in theirs)
    return False


def interruption(folder: Path) -> str:
    where = quoted(str(folder))
    return (
        f"an earlier run was interrupted, and stopped half way; whoever started it can finish "
        f"with `fixit-pickle apply {where}`, or go back with `fixit-pickle undo {where}`"
    )


def other_run(folder: Path) -> str | None:
    """What to tell of a run that has files of this very folder half rewritten, if one has."""
    if not is_unfinished(folder):
        return None
    live = (claimant(claim, folder) for claim in claims_in(claim_folder(folder)))
    if message := next(filter(None, live), None):
        return message
    # It may have finished between the two looks.
    return interruption(folder) if is_unfinished(folder) else None


def warn_of_other_runs(*paths: Path) -> None:
    for message in filter(None, map(other_run, folders_around(*filter(os.path.exists, paths)))):
        warn(message)
