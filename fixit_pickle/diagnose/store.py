"""The folder in which files are kept during a `verify`, and what a killed one left there."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from ..errors import Refusal, warn
from ..source.project_root import working_folder
from .keeper import REPLACED, Fate, Keeper, Restore
from .probe.originals import entry_for

_REPLACED_S = 7 * 24 * 3600


@contextlib.contextmanager
def keeping(restore: Restore) -> Iterator[Keeper]:
    root = working_folder()
    if restore is Restore.NONE:
        yield Keeper(root, None)
        return
    store = _store_for(root)
    keeper, lock = Keeper(root, store), filelock.FileLock(store / "lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        # Each would take the other's output for the files that were there before.
        raise Refusal("another verify is running in this folder; wait for it to end") from None
    try:
        keeper.put_back(is_stale=True)
        _tell(keeper, "an earlier verify was killed")
        yield keeper
        if restore is Restore.ALL:
            keeper.remove_new()
    except BaseException:
        _tell(keeper, "the run was cut short")
        raise
    finally:
        lock.release()
        _tidy(store)


def _store_for(root: Path) -> Path:
    """Out of the program's sight if possible, but a hard link needs the same file system."""
    state = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA")
    home = Path(state or os.path.expanduser("~/.local/state"), "fixit-pickle-kept").absolute()
    store = root / ".fixit-pickle-kept"
    with contextlib.suppress(OSError):
        home.mkdir(parents=True, exist_ok=True)
        is_near = home.stat().st_dev == root.stat().st_dev
        if os.access(home, os.W_OK) and (is_near or not os.access(root, os.W_OK)):
            store = Path(entry_for(str(home), str(root)))
    store.mkdir(mode=0o700, exist_ok=True)
    (store / ".gitignore").write_text("*\n")
    return store


def _tell(keeper: Keeper, why: str) -> None:
    for change in keeper.take_changes():
        if change.fate is not Fate.NEW:
            warn(f"{why}; {change}")


def _tidy(store: Path) -> None:
    """What the program wrote expires. The user's earlier versions stay until they delete them."""
    with contextlib.suppress(OSError):
        for folder in store.glob(f"{REPLACED}/*"):
            if time.time() - folder.stat().st_mtime > _REPLACED_S:
                shutil.rmtree(folder)
        if set(os.listdir(store)) <= {".gitignore", "lock"}:
            shutil.rmtree(store)
