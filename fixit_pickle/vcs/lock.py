"""Keeps two runs from writing to one tree at once."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..errors import Refusal
from ..source.worktree import top_of
from .files import digest, disk_errors_refused


@contextlib.contextmanager
def writing_to(root: Path) -> Iterator[None]:
    """The system releases the lock when the process ends, however it ends."""
    from filelock import FileLock, Timeout

    tree = top_of(root) or root
    user, name = (digest(os.fsencode(each))[:16] for each in (os.path.expanduser("~"), tree))
    with disk_errors_refused():
        # Not in the tree: the file systems of clusters often cannot lock.
        folder = Path(tempfile.gettempdir(), f"fixit-pickle-locks-{user}")
        folder.mkdir(mode=0o700, exist_ok=True)
        try:
            held = FileLock(folder / name).acquire(timeout=0)
        except Timeout as error:
            raise Refusal(f"another fixit-pickle is writing to {tree}; let it finish") from error
        with held:
            yield
